/* Brings two fits under one rule for relabelling, where either has recorded one. */
#pragma once

#include "runtime/fit/fit.h"

typedef struct {
    const fit *fits[2]; /* One in which some draw had to move is a new fit, judged afresh. */
    const char *rule;   /* In words, or NULL if none was applied. */
    name_list left_out; /* Variables that the rule cannot relabel from the saved columns. */
} relabelled_pair;

relabelled_pair relabelled_make(job *job, const fit *const fits[2], const char *const names[2],
                                size_t threads);

/* Applies the fit's rule, if it has one, to a row with its fields. What the rule would draw anew
 * becomes NaN. */
void relabelled_apply(job *job, const fit *fit, double *row);
