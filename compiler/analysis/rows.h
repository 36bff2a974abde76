/* The row analysis: how an expression treats the rows of a table, or the levels of a factor.
 *
 * A caller gives each variable a form, and takes a step for each node, from the leaves up. The
 * findings say where entries are not treated one by one, and each caller accepts those that it can:
 * dropping a row allows whatever ignores their order, sharding allows sums, and prediction keeps
 * the fit's value for anything else. */
#pragma once

#include "compiler/analysis/functions.h"

/* What a dimension runs over. A caller that follows several tables adds the slot of a column to
 * AXIS_ROWS, and the levels of a factor are AXIS_LEVELS plus its slot. AXIS_FLAT is a flag for an
 * axis that has been run together with other dimensions. */
typedef uint32_t row_axis;
enum { AXIS_NONE, AXIS_ROWS, AXIS_LEVELS = 1 << 28, AXIS_FLAT = 1 << 29 };

typedef struct {
    row_axis axes[SHAPE_MAX_RANK];
    row_axis counts;             /* For an int that is the length of an axis. */
    row_axis position;           /* For the variable of a loop over all of an axis. */
    bool is_one;                 /* The integer 1, where such a loop starts. */
    const ast_expression *total; /* For the checker: a density of a whole column that it holds. */
} row_form;

/* What an expression takes one of its parts for. */
typedef enum {
    PART_VALUE,
    PART_LENGTH,   /* That of an axis. */
    PART_POSITION, /* Along an axis. */
    PART_SAMPLE
} part_role;

typedef struct {
    row_use use;
    row_axis axis;
    size_t part; /* The number of the part concerned, as for walk_part. */
    /* For ROWS_PAIRED, the dimension of that part that meets the axis, and what it runs over. */
    int dimension;
    row_axis other;
} row_finding;

typedef struct {
    row_form form;
    row_axis summed;  /* What a density adds a term for each entry of. */
    part_role *roles; /* For each part. */
    LIST(row_finding) findings;
} row_step;

/* Takes the form of each part, zeroed for one that is NULL. The expression is no variable. */
row_step rows_step(job *job, const ast_expression *e, const row_form *parts);

/* How many dimensions run over this axis or, for AXIS_NONE, over any. */
int rows_count_axes(const row_form *form, row_axis wanted);

static inline bool rows_have_axis(const row_form *form) {
    return rows_count_axes(form, AXIS_NONE) > 0;
}

static inline bool rows_have_same_axes(const row_form *a, const row_form *b) {
    return __builtin_memcmp(a->axes, b->axes, sizeof a->axes) == 0;
}

/* The axis whose every entry a `for` with these ends visits, or AXIS_NONE. */
static inline row_axis rows_of_loop(const row_form *first, const row_form *last) {
    return first->is_one ? last->counts : AXIS_NONE;
}
