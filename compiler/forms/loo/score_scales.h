/* What the statements say about the scale of their log densities. Fits are ranked only on one. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

/* How the terms of a row follow a change of its outcome's scale. */
typedef enum {
    SCALES_AS_DENSITY,
    SCALES_UNEVENLY, /* As a censored or weighted row does. */
    SCALES_ALREADY,  /* The program adds a Jacobian itself. */
} scaling_kind;

/* For an outcome that transformed data make from the column. */
scaling_kind score_scales_kind(const model_info *info, const ast_variable *outcome,
                               const ast_variable *column);

/* A hash of the expressions, such as log(y), that stand for outcomes; zero if there are none. Those
 * that are scored on the outcome's own scale count only `as_written`. */
uint64_t score_scales_hash(const outcome_tables *all, bool as_written);

bool score_scales_are_weighted(const outcome_tables *all);
