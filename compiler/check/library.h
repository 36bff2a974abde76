/* The embedded library: the text of its files, and an index of their definitions by name. */
#pragma once

#include "base/source.h"

/* Entries hold offsets, as pointers would all have to be relocated when the program starts. */
typedef struct {
    uint32_t file, begin, end, name_begin, name_end;
} library_entry;

/* The build writes these. Entries are sorted by name; overloads keep the order of their files. */
extern const source library_files[];
extern const library_entry library_entries[];
extern const size_t library_entry_count;

/* The first entry with this name, and how many there are. */
const library_entry *library_find(const char *name, size_t *count);
const char *library_name(job *job, const library_entry *entry);
span library_text(const library_entry *entry);
