#include "base/hash.h"

enum { FIRST_CAPACITY = 32 };

void hash_reserve(job *job, hash_table *table, size_t count) {
    if (count > UINT32_MAX / 2)
        job_fail(job, "error: there are too many distinct values");
    hash_table grown = {.count = table->count, .capacity = MAX(table->capacity, FIRST_CAPACITY)};
    while (grown.capacity < 2 * count)
        grown.capacity *= 2;
    grown.slots = JOB_ZEROED_BLOCK(job, hash_slot, grown.capacity);
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].successor)
            hash_place(&grown, table->slots[i]);
    job_block_free(job, table->slots);
    *table = grown;
}

void hash_clear(job *job, hash_table *table) {
    job_block_free(job, table->slots);
    *table = (hash_table){0};
}
