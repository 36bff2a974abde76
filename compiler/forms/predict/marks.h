/* Numbers that a term gives each element of its outcome, such as a weight. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/pieces.h"

typedef struct {
    size_t count;    /* Of the numbers for each element. */
    double unmarked; /* Where no term gives any. */
    bool (*applies)(const term *term);
    /* The piece is the whole term, and its companions are the places of the numbers. */
    void (*mark)(lowering *l, const term *term, density_piece whole);
} marking;

/* It has the columns of the predictions once for each number. NULL if no term applies. */
const draw_function *marks_function(const outcome_tables *all, marking marking);
