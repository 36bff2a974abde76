#include "compiler/check/names.h"

#include <string.h>
#include <xxhash.h>

static bool has_name(const void *entries, size_t number, const void *name) {
    return strcmp(((const name_entry *)entries)[number].name, name) == 0;
}

void *names_get(const name_table *table, const char *name) {
    size_t number = hash_find(&table->numbers, XXH3_64bits(name, strlen(name)), has_name,
                              table->entries.items, name);
    return number == HASH_ABSENT ? NULL : table->entries.items[number].value;
}

void names_set(job *job, name_table *table, const char *name, void *value) {
    uint64_t hash = XXH3_64bits(name, strlen(name));
    size_t number = hash_find(&table->numbers, hash, has_name, table->entries.items, name);
    if (number != HASH_ABSENT) {
        table->entries.items[number] = (name_entry){name, value};
        return;
    }
    LIST_PUSH(job, table->entries, (name_entry){name, value});
    hash_add(job, &table->numbers, hash, table->entries.count - 1);
}
