/* Runs a density on symbolic values. */
#pragma once

#include "compiler/forms/latent/term_sorter.h"

/* Hands every term that reads a latent element to the sorter. Gives up if an index or the length of
 * a loop that such a term needs depends on parameters. */
void symbolic_run(term_sorter *sorter, const ir_function *density, const engine *engine,
                  const bool *is_hyper, size_t dimension);
