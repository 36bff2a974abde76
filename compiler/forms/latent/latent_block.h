/* Proves the latent Gaussian form of a density. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "runtime/model/latent_form.h"

/* The density must be one that is yet to be differentiated, and the engine one that has its
 * callbacks. Returns NULL if it has no such form, or if finding it would cost too much. */
const latent_form *latent_block_find(job *job, const ir_function *density, const engine *engine,
                                     const bool *is_hyper, size_t dimension);
