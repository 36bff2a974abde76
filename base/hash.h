/* A hash table that finds the number of an item in an array which the caller keeps. A zeroed table
 * is empty.
 *
 * A search starts at the slot that the top bits of the hash choose, and goes on to the first empty
 * one. Nothing is removed and at most half of the slots are used, so that passes every item with
 * the hash, and soon ends. Slots keep those bits, so a table grows without reading the items. */
#pragma once

#include "base/job.h"

#include <stdint.h>

#define HASH_ABSENT SIZE_MAX

typedef struct {
    uint32_t hash;
    uint32_t successor; /* The item's number plus one, or zero in an empty slot. */
} hash_slot;

typedef struct {
    hash_slot *slots;
    size_t count, capacity;
} hash_table;

/* Whether the item with this number is the one that the key describes. */
typedef bool hash_matches(const void *items, size_t number, const void *key);

/* Hashes a few words, one at a time, from zero. Use XXH3 for text or long arrays. This is Knuth's
 * multiplicative hash, whose top bits depend on all the bits of each word. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    return (hash + word) * 0x9E3779B97F4A7C15U;
}

static inline size_t hash_first_slot(const hash_table *table, uint32_t hash) {
    return hash * (uint64_t)table->capacity >> 32;
}

/* Returns the item's number, or HASH_ABSENT. It is inline so that the comparison is too. */
static inline size_t hash_find(const hash_table *table, uint64_t hash, hash_matches *matches,
                               const void *items, const void *key) {
    if (!table->slots)
        return HASH_ABSENT;
    for (size_t at = hash_first_slot(table, hash >> 32);; at = (at + 1) & (table->capacity - 1)) {
        hash_slot slot = table->slots[at];
        if (!slot.successor)
            return HASH_ABSENT;
        if (slot.hash == hash >> 32 && matches(items, slot.successor - 1, key))
            return slot.successor - 1;
    }
}

static inline void hash_place(hash_table *table, hash_slot slot) {
    size_t at = hash_first_slot(table, slot.hash);
    while (table->slots[at].successor)
        at = (at + 1) & (table->capacity - 1);
    table->slots[at] = slot;
}

/* Makes room for so many items in all, which saves growing by steps. */
void hash_reserve(job *job, hash_table *table, size_t count);

/* For an item that is absent. */
static inline void hash_add(job *job, hash_table *table, uint64_t hash, size_t number) {
    if (2 * table->count == table->capacity)
        hash_reserve(job, table, table->count + 1);
    hash_place(table, (hash_slot){hash >> 32, (uint32_t)number + 1});
    table->count++;
}

/* Empties the table, and gives its memory back. */
void hash_clear(job *job, hash_table *table);
