/* The proposal that an exploration suggests, before any chain has moved. */
#pragma once

#include "runtime/marginal/exploration.h"
#include "runtime/surrogate/t_mixture.h"

/* Fills a mixture that has only its dimension. Returns false if some peak has no shape, or a
 * latent value has a heavy tail. */
bool first_mixture_fill(job *job, t_mixture *mixture, const exploration *exploration,
                        random_stream *random);
