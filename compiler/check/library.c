#include "compiler/check/library.h"

#include <string.h>

static int compare_name(const library_entry *entry, const char *name) {
    size_t length = entry->name_end - entry->name_begin;
    int order = strncmp(library_files[entry->file].text + entry->name_begin, name, length);
    return order ? order : -(name[length] != '\0');
}

const library_entry *library_find(const char *name, size_t *count) {
    size_t first = 0;
    for (size_t end = library_entry_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (compare_name(&library_entries[middle], name) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t end = first;
    while (end < library_entry_count && compare_name(&library_entries[end], name) == 0)
        end++;
    *count = end - first;
    return &library_entries[first];
}

const char *library_name(job *job, const library_entry *entry) {
    return job_string(job, library_files[entry->file].text + entry->name_begin,
                      entry->name_end - entry->name_begin);
}

span library_text(const library_entry *entry) {
    return (span){&library_files[entry->file], entry->begin, entry->end};
}
