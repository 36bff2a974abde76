/* What the files behind changes.h share. */
#pragma once

#include "compiler/forms/predict/changes.h"

#define WHOLE SIZE_MAX

/* Where the model keeps a table's column, or other data. */
typedef struct {
    const ast_variable *variable;
    size_t column;              /* Of a matrix, or WHOLE. */
    const char *header;         /* NULL unless it is one named column. */
    const label_set *indicated; /* NULL, or the levels whose indicators start at that column. */
    size_t part;                /* 0, or its place from 1 among a combined factor's columns. */
} data_place;

typedef LIST(data_place) data_places;

typedef enum { CHANGE_REPLACES, CHANGE_CONTRASTS, CHANGE_IS_IDLE } change_kind;

typedef struct {
    change_kind kind;
    data_places places; /* The one that it names, and then any others of the same column. */
    span name, value;
    const ast_expression *expression; /* NULL for a label or a date, */
    int64_t code;                     /* which is this. */
    bool *reads;                      /* For each name. */
    const data_value *codes;          /* Once it is made, if it names indicators. */
} column_change;

struct column_changes {
    job *job;
    const model_info *info;
    ast_variables names;  /* As the checker sees them. */
    data_places meanings; /* For each name. */
    data_places places;   /* Every one that has a header. */
    LIST(column_change) list;
    bool *is_set, *is_read; /* By slot. */
    const data_value **results;
    const label_dictionary *levels; /* As given to changes_apply. */
};

static inline const data_value *changes_fitted(const column_changes *c,
                                               const ast_variable *variable) {
    return model_info_global(c->info, variable)->data;
}

/* change_places.c */

/* The text, less any quotes around it. */
const char *changes_unquoted(job *job, span where);
/* Those that a change to the named data must go to. */
data_places changes_find_places(const column_changes *c, span name);
