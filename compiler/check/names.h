/* A table from names to pointers, in a job's memory. A zeroed table is empty. */
#pragma once

#include "base/hash.h"
#include "base/list.h"

typedef struct {
    const char *name;
    void *value;
} name_entry;

typedef struct {
    LIST(name_entry) entries; /* In the order in which they were first set. */
    hash_table numbers;
} name_table;

/* NULL if the name has no value. */
void *names_get(const name_table *table, const char *name);
void names_set(job *job, name_table *table, const char *name, void *value);
