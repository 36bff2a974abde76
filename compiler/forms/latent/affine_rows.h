/* Expands affine values into rows of entries. Until the form is assembled, an entry's unknown is a
 * node, with 0 for the constant, and its factor is a node of the hyperparameters' graph. */
#pragma once

#include "compiler/forms/latent/symbolic.h"

typedef struct {
    job *job;
    LIST(size_t) starts;
    LIST(latent_entry) entries;
} row_list;

row_list row_list_new(job *job);

static inline size_t row_list_count(const row_list *rows) {
    return rows->starts.count - 1;
}

/* Ends the row that has been pushed onto the entries, and returns its number. */
int32_t row_list_end_row(row_list *rows);

typedef struct {
    latent_graph *g;
    /* Deep nodes before this one stay in the rows, until their uses are known. */
    size_t deep_limit;
    size_t kept_deep; /* How often one has. */
    /* By node, if set: the row of the definitions that takes its place, or 0. An unknown's is used
     * only if replaces_unknowns is set. */
    const int32_t *defined_by;
    const row_list *definitions;
    bool replaces_unknowns;

    LIST(symbolic) pending;
    LIST(uint32_t) places;  /* By node: where in its row it last went. */
    LIST(uint32_t) earlier; /* By place: the one before with the same unknown, plus one. */
    size_t steps;
} expander;

/* Adds a value to the row that is being built. Like entries are merged. */
void expander_add(expander *e, row_list *rows, symbolic value);
/* Ends it, without the entries that have cancelled. */
int32_t expander_end_row(expander *e, row_list *rows);

static inline symbolic symbolic_of_entry(latent_entry entry) {
    return symbolic_of(entry.number, entry.factor, entry.unknown);
}
