/* Outcomes that transformed data make from a column, such as z = standardize(y). */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

typedef struct {
    /* By unit, what turns a log density of the scored outcomes into one of their columns. NULL if
     * no outcome is a one-to-one function of a column. */
    double *shifts;
    const double **columns; /* For each outcome: NULL, or the values of that column. */
    bool is_uneven; /* Some such outcome keeps its own scale, as it is censored or weighted. */
} outcome_scales;

/* Without `may_shift`, only a program that adds the Jacobian itself is on the column's scale. */
outcome_scales outcome_scales_find(const outcome_tables *all, bool may_shift);
