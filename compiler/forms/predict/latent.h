/* Summing each row's own discrete parameters out of its likelihood. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

typedef struct {
    const ast_variable *variable;
    const model_variable *described;
    size_t first_unit;
} latent;

typedef LIST(latent) latent_list;

/* Those with one value a row, a finite range, and no bearing on other rows. It warns of the other
 * discrete parameters that follow the rows. */
latent_list latents_find(const outcome_tables *all);
size_t latents_choices(const latent_list *latents);

/* From a function that gives each unit's log likelihood, and then the log prior of its latent
 * values, makes one that gives the marginal log likelihood. */
const draw_function *latents_sum_out(const model_info *info, const latent_list *latents,
                                     const draw_function *conditional);
