/* Peaks of the posterior, each with a normal approximation, and the mixture that they make. */
#pragma once

#include "base/list.h"
#include "runtime/chain/chain.h"

typedef struct {
    const double *centre;
    double lp;
    double *widths;            /* Marginal standard deviations; a guess until it is measured. */
    const metric *shape;       /* NULL unless it has been measured and is a true peak. */
    double log_mass;           /* Laplace's estimate; minus infinity with no shape. */
    double weight, log_height; /* In a mixture. */
} mode;

typedef LIST(mode) mode_list;

/* Sets the shape, widths and mass from the curvature at the centre. */
void mode_measure(job *job, chain *chain, mode *mode);

/* Whether a climb that has come here would end at the mode. */
bool mode_holds(const mode *mode, const point *point, size_t dimension);

/* Whether the density dips clearly on the line between the two. */
bool mode_is_apart(chain *chain, const mode *first, const mode *second);

void mode_transfer_list(archive *archive, mode_list *modes, size_t dimension);
