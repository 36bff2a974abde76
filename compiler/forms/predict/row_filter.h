/* Which rows' terms a pointwise function takes, and where it adds them. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/pieces.h"

enum { FILTER_SKIPS = -1 };

typedef struct {
    /* By unit, a column or FILTER_SKIPS. After the units come, for each again, the columns for the
     * log prior of its latent values, and for the outcomes that are not scored. */
    const int64_t *columns;
    size_t width;
    const int64_t *cases; /* By unit, as in a fold. */
    bool takes_given;     /* It takes the given rows, and otherwise those that are scored. */
    bool blanks_others;   /* The outcomes that are not scored are given only in the given rows. */
    bool is_total;        /* All goes to the first column, times the weight. */
    double weight;
    const ir_term *marks; /* NULL, or what a density marks the elements of the term with. */
} row_filter;

/* A filter within one function. It is zeroed if every unit has a column of its own. */
typedef struct {
    const row_filter *filter;
    ir_node *columns, *cases;
} lowered_filter;

/* The filter may be NULL. */
lowered_filter row_filter_lower(lowering *l, const row_filter *filter, size_t unit_count);
/* Opens a branch that runs if the unit is taken, and returns its column. */
ir_node *row_filter_begin(lowering *l, const lowered_filter *f, ir_node *unit);
/* Adds the value to that column, and closes the branch. */
void row_filter_end(lowering *l, const lowered_filter *f, ir_node *values, ir_node *column,
                    ir_node *value);

/* Whether the term is about an outcome that is scored. */
bool row_filter_scores(const outcome_tables *all, const term *term);

/* Whether the term is a multivariate normal or t whose elements are rows. */
bool row_filter_is_joint(job *job, const term *term);
/* Adds the rows of such a term. The units and the blanks, which may be NULL, go with its outcome.
 */
void row_filter_add_joint(lowering *l, const lowered_filter *f, const term *term, ir_node *values,
                          const value *units, size_t first_unit, const value *blanks,
                          bool only_counts);
