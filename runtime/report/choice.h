/* Which columns a page shows when it cannot show them all. */
#pragma once

#include "runtime/fit/fit.h"

typedef struct {
    /* The columns that may be shown. The worst few come first. Then the variables contribute their
     * worst elements round-robin, so that a long one cannot crowd out the rest. Constants come
     * last. */
    size_t *columns, count;
    size_t varying_count; /* So many of the first can be plotted. */
    const char *rule;     /* The order, in words. */
    bool *is_kept;        /* For each variable. */
} column_choice;

/* Keep is NULL or lists names. For each variable, declared has that of the model or NULL. */
column_choice choice_make(job *job, const fit *fit, const char *keep,
                          const model_variable *const *declared);

/* The first so many, in the order of the draws. With troubled_first, those lead, from the worst. */
size_t *choice_leading(job *job, const fit *fit, const column_choice *choice, size_t count,
                       bool troubled_first);

bool choice_is_troubled(const fit *fit, const column_summary *summary);
