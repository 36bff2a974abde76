#include "compiler/library/library.h"

#include "grammar/parse.h"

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

bool library_takes_complex(const library_entry *entry) {
    const char *parameters = library_files[entry->file].text + entry->name_end;
    return memmem(parameters, strcspn(parameters, "{;"), "complex", strlen("complex"));
}

ast_function *library_parse(job *job, const library_entry *entry) {
    ast_function *parsed =
        parse_definition(job, (span){&library_files[entry->file], entry->begin, entry->end});
    parsed->facts = library_fact_lists + entry->facts;
    return parsed;
}

const ast_function *library_parse_part(job *job, const char *family, const char *part) {
    size_t count = 0;
    const library_entry *entry = library_find(job_format(job, "_%s_%s", family, part), &count);
    return count ? library_parse(job, entry) : NULL;
}

const char *library_facts(const char *name) {
    size_t count = 0;
    const library_entry *entry = library_find(name, &count);
    return count ? library_fact_lists + entry->facts : NULL;
}

const char *fact_find(const char *facts, fact_kind kind) {
    for (; facts && *facts; facts += strlen(facts) + 1)
        if (*facts == (char)kind)
            return facts + 1;
    return NULL;
}

const char *fact_next(const char *text, fact_kind kind) {
    return fact_find(text + strlen(text) + 1, kind);
}

bool fact_has_word(const char *facts, fact_kind kind, const char *word) {
    for (const char *at = fact_find(facts, kind); at && *at; at += *at == ' ') {
        size_t length = strcspn(at, " ");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return true;
        at += length;
    }
    return false;
}
