/* A table from names to pointers, in a job's memory. A zeroed table is empty. */
#pragma once

#include "base/job.h"

typedef struct {
    const char *name;
    void *value;
} name_entry;

typedef struct {
    name_entry *entries;
    size_t count, capacity;
} name_table;

/* NULL if the name has no value. */
void *names_get(const name_table *table, const char *name);
void names_set(job *job, name_table *table, const char *name, void *value);
