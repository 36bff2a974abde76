/* Usage: index_library OUTPUT FILE...
 * Writes the tables that compiler/library/library.h declares. It only finds where each definition
 * starts and ends, its name and its facts; the real parser reads it when a program uses it. */
#include "base/list.h"
#include "base/source.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    const char *owner; /* Definitions with one owner share their facts. */
    text facts;        /* As C string literals. */
    size_t fact_bytes;
    size_t order, file, begin, end, name_begin;
} library_definition;

typedef struct {
    job *job;
    char **paths;
    size_t path_count;
    const char *output_path;
    LIST(library_definition) definitions;
    text out;
} indexer;

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

/* The length of the comment, fact, string, word or single character that starts here. */
static size_t token_length(const char *at) {
    if (strncmp(at, "//", 2) == 0 || *at == '@')
        return strcspn(at, "\n");
    const char *close = strncmp(at, "/*", 2) == 0 ? strstr(at + 2, "*/") : NULL;
    if (close)
        return (size_t)(close - at) + 2;
    close = *at == '"' ? strchr(at + 1, '"') : NULL;
    if (close)
        return (size_t)(close - at) + 1;
    size_t length = 1;
    while (is_word_character(at[0]) && is_word_character(at[length]))
        length++;
    return length;
}

static void write_escaped(job *job, text *out, const char *characters, size_t length) {
    for (const char *at = characters; at < characters + length; at++) {
        unsigned char byte = (unsigned char)*at;
        if (byte == '\n')
            text_append(job, out, "\\n\"\n\"");
        else if (isprint(byte) && !strchr("\"\\?", byte))
            text_append(job, out, "%c", byte);
        else
            text_append(job, out, "\\%03o", byte);
    }
}

static void add_fact(job *job, library_definition *definition, span line) {
    static const char *const words[] = {
#define FACT(name, word) word,
#include "compiler/library/facts.def"
    };
    const char *at = line.source->text + line.begin + 1;
    const char *word = job_string(job, at, strcspn(at, " \n"));
    size_t kind = 0;
    while (strcmp(words[kind++], word) != 0)
        if (kind == COUNT_OF(words))
            span_fail(job, line, "facts.def has no fact '%s'", word);
    at += strlen(word) + (at[strlen(word)] == ' ');
    text_append(job, &definition->facts, "\"\\%03zo", kind);
    write_escaped(job, &definition->facts, at, strcspn(at, "\n"));
    text_append(job, &definition->facts, "\\000\"\n");
    definition->fact_bytes += strcspn(at, "\n") + 2;
}

static const char *owner_of(job *job, const char *name) {
    const char *suffix = strrchr(name, '_');
    bool is_part = suffix && strstr("_lpmf _lcdf _lccdf ", job_format(job, "%s ", suffix));
    return is_part ? job_format(job, "%.*s_lpdf", (int)(suffix - name), name) : name;
}

static void find_definitions(indexer *indexer, const source *file, size_t number) {
    library_definition next = {0};
    bool has_begun = false;
    int depth = 0;
    for (size_t at = 0, length = 0; at < file->length; at += length) {
        char first = file->text[at];
        length = token_length(file->text + at);
        if (isspace((unsigned char)first) || first == '/')
            continue;
        if (first == '@') {
            add_fact(indexer->job, &next, (span){file, (uint32_t)at, (uint32_t)(at + length)});
            continue;
        }
        next.begin = has_begun ? next.begin : at;
        has_begun = true;
        /* The name is the last word outside all brackets, as the result type comes before it. */
        if (depth == 0 && is_word_character(first)) {
            next.name = job_string(indexer->job, file->text + at, length);
            next.name_begin = at;
        }
        depth += (first == '(' || first == '{') - (first == ')' || first == '}');
        if (depth == 0 && next.name && (first == ';' || first == '}')) {
            next.end = at + 1;
            next.file = number;
            next.order = indexer->definitions.count;
            next.owner = owner_of(indexer->job, next.name);
            LIST_PUSH(indexer->job, indexer->definitions, next);
            has_begun = false;
            next = (library_definition){0};
        }
    }
    if (has_begun || next.fact_bytes)
        span_fail(indexer->job, (span){file, (uint32_t)next.begin, (uint32_t)next.begin},
                  "this definition does not end; check its brackets");
}

static void write_file(indexer *indexer, const source *file) {
    job *job = indexer->job;
    text_append(job, &indexer->out, "{\"%s\",\n\"", file->path);
    write_escaped(job, &indexer->out, file->text, file->length);
    text_append(job, &indexer->out, "\", %zu, true, NULL, NULL},\n", file->length);
}

static int compare_definitions(const void *first, const void *second) {
    const library_definition *a = first, *b = second;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static void write_index(void *argument) {
    indexer *indexer = argument;
    job *job = indexer->job;
    text *out = &indexer->out;
    text_append(job, out, "#include \"compiler/library/library.h\"\n");
    text_append(job, out, "const source library_files[] = {\n");
    for (size_t i = 0; i < indexer->path_count; i++) {
        const source *file = source_read(job, indexer->paths[i]);
        write_file(indexer, file);
        find_definitions(indexer, file, i);
    }
    size_t count = indexer->definitions.count;
    if (count == 0)
        job_fail(job, "the library has no definitions");
    qsort(indexer->definitions.items, count, sizeof(library_definition), compare_definitions);
    text_append(job, out, "};\nconst library_entry library_entries[] = {\n");
    /* The empty list comes first. */
    text lists = {0};
    size_t size = 1;
    for (const library_definition *all = indexer->definitions.items, *entry = all;
         entry < all + count; entry++) {
        size_t start = size;
        for (const library_definition *other = all; other < all + count; other++) {
            if (!other->fact_bytes || strcmp(other->owner, entry->owner) != 0)
                continue;
            text_append(job, &lists, "%s", text_string(&other->facts));
            size += other->fact_bytes;
        }
        text_append(job, out, "{%zu, %zu, %zu, %zu, %zu, %zu},\n", entry->file, entry->begin,
                    entry->end, entry->name_begin, entry->name_begin + strlen(entry->name),
                    size > start ? start : 0);
        if (size > start) {
            text_append(job, &lists, "\"\\000\"\n");
            size++;
        }
    }
    text_append(job, out, "};\nconst size_t library_entry_count = %zu;\n", count);
    text_append(job, out, "const char library_fact_lists[] = \"\\000\"\n%s;\n",
                text_string(&lists));

    FILE *output = fopen(indexer->output_path, "w");
    bool is_written = output && fputs(text_string(out), output) >= 0;
    if (!output || fclose(output) != 0 || !is_written)
        job_fail(job, "%s: %s", indexer->output_path, strerror(errno));
}

int main(int count, char **arguments) {
    job *job = count > 2 ? job_new() : NULL;
    if (!job) {
        (void)fputs("usage: index_library OUTPUT FILE...\n", stderr);
        return EXIT_FAILURE;
    }
    indexer indexer = {.job = job,
                       .paths = arguments + 2,
                       .path_count = (size_t)count - 2,
                       .output_path = arguments[1]};
    bool succeeded = job_run(job, write_index, &indexer);
    if (!succeeded)
        (void)fprintf(stderr, "%s\n", job_error(job));
    job_free(job);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
