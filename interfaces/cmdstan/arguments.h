/* CmdStan's tree of arguments: reading it from the command line, and writing it out again. */
#pragma once

#include "interfaces/cmdstan/tools.h"

typedef enum {
    ARGUMENT_GROUP,
    ARGUMENT_CHOICE, /* Its value names one of the groups beneath it. */
    ARGUMENT_FLAG,
    ARGUMENT_COUNT,
    ARGUMENT_REAL, /* It is positive, unless its default is zero. */
    ARGUMENT_TEXT
} argument_kind;

typedef struct {
    int depth;
    const char *name;
    argument_kind kind;
    const char *usual;
    double least, most; /* Of a count. A real also has the second. */
    /* If set, why a group cannot be chosen, or why a value cannot be any but the usual one. */
    const char *refusal;
} argument_row;

/* Each row is followed by those beneath it. The last has no name. */
extern const argument_row argument_table[];

typedef struct {
    job *job;
    const char **values; /* For each row. */
    bool *is_given;
} arguments;

/* Fails at an argument that is unknown, misplaced or invalid, or that we cannot honour. */
arguments arguments_read(job *job, const char *const *words);

/* An argument is named by enough of the names that lead to it, as in "adapt delta". */
const char *argument_text(const arguments *all, const char *names);
double argument_number(const arguments *all, const char *names);
bool argument_is(const arguments *all, const char *names, const char *value);
bool argument_is_given(const arguments *all, const char *names);
/* Whether it has CmdStan's default value, given or not. */
bool argument_is_usual(const arguments *all, const char *names);
/* Replaces the value that is shown. */
void argument_set(const arguments *all, const char *names, const char *value);

/* The arguments in force, a line each, after the prefix. */
const char *arguments_as_text(const arguments *all, const char *prefix);
void arguments_as_json(const arguments *all, json_object *document);
void arguments_print_help(void);
