/* The embedded library: the text of its files, and an index of their definitions by name, and the
 * facts that they state. */
#pragma once

#include "grammar/ast.h"

/* Entries hold offsets, as pointers would all have to be relocated when the program starts. */
typedef struct {
    uint32_t file, begin, end, name_begin, name_end, facts;
} library_entry;

/* The build writes these. Entries are sorted by name; overloads keep the order of their files. */
extern const source library_files[];
extern const library_entry library_entries[];
extern const size_t library_entry_count;
/* Lists of facts. Each fact is the byte of its kind and a string, and a zero byte ends a list. */
extern const char library_fact_lists[];

typedef enum {
    FACT_END,
#define FACT(name, word) FACT_##name,
#include "compiler/library/facts.def"
#undef FACT
} fact_kind;

/* The first entry with this name, and how many there are. */
const library_entry *library_find(const char *name, size_t *count);
const char *library_name(job *job, const library_entry *entry);
/* Whether a parameter is complex, which it tells with no parsing. */
bool library_takes_complex(const library_entry *entry);
/* The definition, unchecked. */
ast_function *library_parse(job *job, const library_entry *entry);
/* That of _FAMILY_PART, such as _gamma_lower; or NULL. */
const ast_function *library_parse_part(job *job, const char *family, const char *part);

/* The facts of a name, or NULL if the library does not define it. */
const char *library_facts(const char *name);
/* The text of the first fact of this kind, which may be empty; or NULL. The list may be NULL. */
const char *fact_find(const char *facts, fact_kind kind);
/* The same among those that follow a fact's text. */
const char *fact_next(const char *text, fact_kind kind);
bool fact_has_word(const char *facts, fact_kind kind, const char *word);
