#include "runtime/gibbs/slice_sampler.h"

#include <math.h>

enum { MOST_STEPS = 32, MOST_SHRINKS = 200 };

double slice_move(slice_density *density, void *context, double start, double start_density,
                  double width, random_stream *random) {
    double level = start_density + log(random_uniform(random));
    double left = start - width * random_uniform(random), right = left + width;
    int left_steps = (int)(MOST_STEPS * random_uniform(random));
    for (int step = 0; step < left_steps && density(context, left) > level; step++)
        left -= width;
    for (int step = left_steps + 1; step < MOST_STEPS && density(context, right) > level; step++)
        right += width;
    for (int shrinks = 0; shrinks < MOST_SHRINKS; shrinks++) {
        double x = left + (right - left) * random_uniform(random);
        if (density(context, x) >= level)
            return x;
        *(x < start ? &left : &right) = x;
    }
    density(context, start);
    return start;
}
