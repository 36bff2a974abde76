#include "compiler/check/names.h"

#include <string.h>
#include <xxhash.h>

enum { FIRST_CAPACITY = 16 };

static name_entry *find_entry(const name_table *table, const char *name) {
    for (size_t i = XXH3_64bits(name, strlen(name));; i++) {
        name_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->name || strcmp(entry->name, name) == 0)
            return entry;
    }
}

void *names_get(const name_table *table, const char *name) {
    return table->count ? find_entry(table, name)->value : NULL;
}

void names_set(job *job, name_table *table, const char *name, void *value) {
    if (2 * table->count >= table->capacity) {
        name_table old = *table;
        table->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
        table->entries = JOB_ARRAY(job, name_entry, table->capacity);
        for (size_t i = 0; i < old.capacity; i++)
            if (old.entries[i].name)
                *find_entry(table, old.entries[i].name) = old.entries[i];
    }
    name_entry *entry = find_entry(table, name);
    table->count += !entry->name;
    *entry = (name_entry){name, value};
}
