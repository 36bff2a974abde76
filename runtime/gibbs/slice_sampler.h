/* Slice sampling of one coordinate, by stepping out and shrinking (Neal, 2003). The first interval
 * is placed at random and the step limit split at random, so the move is reversible for any
 * width. */
#pragma once

#include "base/random.h"

typedef double slice_density(void *context, double x);

/* Returns the new point, which is the last that it gave to the density. The start is at this log
 * density, which must be finite. */
double slice_move(slice_density *density, void *context, double start, double start_density,
                  double width, random_stream *random);
