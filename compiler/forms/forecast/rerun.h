/* The whole program again, on longer or changed columns.
 *
 * Unlike the clones of clones.h, these twins may relate one row to another, as a lag or a
 * recurrence does. What stays the fit's is each summary of rows: a call that pools them, such as
 * mean(x); a total made in a loop; a count of rows that is used as a number; and a single entry,
 * such as x[1], in arithmetic with every row. Each twin statement goes just before the fit's own,
 * which gives those values. Where no twin can be right there is a poison, as in clones.h. */
#pragma once

#include "compiler/forms/predict/clones.h"

typedef struct {
    /* By slot, the data that get twins: containers with their axes, and ints that count rows. A
     * parameter with an axis here gets one too. */
    const row_form *data;
    size_t row_count;           /* The fit's. */
    const size_t *level_counts; /* As in clone_request. */
    const row_clones *clones;   /* A process is taken to new inputs as these take it. */
} rerun_request;

typedef struct {
    ast_variable **twins;             /* By slot, or NULL. */
    ast_statements preparation, body; /* The first is for transformed data. */
    term_list terms;                  /* The twins of the distributions that have any. */
    ast_statements preparation_guards, guards;
} rerun_program;

rerun_program rerun_make(const model_info *info, rerun_request request);
