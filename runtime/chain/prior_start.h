/* Starting points that are drawn from the prior. */
#pragma once

#include "runtime/model/model.h"

typedef struct prior_starts prior_starts;

/* Never NULL. It costs nothing until the first draw, and lasts as long as the job. */
prior_starts *prior_starts_new(job *job, const model *model);

/* Fills the position with a rough draw from the prior, which keeps to its central part, parents
 * before children. A parameter with a flat or unknown prior is left NaN, unless another's prior
 * reads it or some of its own elements have a prior; then it is drawn from (-2, 2). The draw
 * depends only on the stream, and the density need not be finite there.
 *
 * Returns false, with every element NaN, if there is no prior to draw from. Call it on the job's
 * thread. */
bool prior_starts_draw(prior_starts *starts, random_stream *random, double *position);
