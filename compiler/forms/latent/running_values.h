/* Chooses the unknowns. */
#pragma once

#include "compiler/forms/latent/term_sorter.h"

typedef struct {
    int32_t *numbers; /* By node: the number of the unknown that it is, if it is one. */
    size_t *elements; /* By unknown: the number, among the latent elements, that it stands for. */
    row_list rows;    /* Those elements, or no rows if each unknown is its own. */
} unknown_choice;

/* Rewrites the sorter's rows and predictors so that they name only the chosen unknowns. */
unknown_choice running_values_choose(term_sorter *sorter);
