/* A climb brackets a peak by doubling steps, and then closes in on it until the parabola through
 * the bracket spans only a few standard deviations. */
#include "runtime/collapsed/block_search.h"

enum { MOST_DOUBLINGS = 16, MOST_REFINEMENTS = 12 };
/* In the hyperparameter's unconstrained value. */
#define MOST_STEP 2.0
#define MOST_WIDTH 2.0
#define REACH 12.0
#define LEAST_GAP 0.5
/* In log density. */
#define CLOSE_DROP 6.0
#define LEAST_VALLEY 0.5
/* Of the fall in log density, which is far more than its rounding error. */
#define VALLEY_SHARE 1e-6

typedef struct {
    block_mover *mover;
    double *hypers;
    size_t index;
} line;

typedef struct {
    double at, height;
} line_point;

static line_point probe(line along, double at) {
    along.hypers[along.index] = at;
    return (line_point){at, block_mover_marginal(along.mover, along.hypers)};
}

/* Minus the second derivative of the parabola through three points. */
static double curvature_of(line_point low, line_point top, line_point high) {
    return 2 *
           ((top.height - low.height) / (top.at - low.at) +
            (top.height - high.height) / (high.at - top.at)) /
           (high.at - low.at);
}

double block_search_climb(block_mover *mover, double *hypers, size_t index, double width) {
    line along = {mover, hypers, index};
    double step = fmin(2 * width, MOST_STEP);
    line_point top = probe(along, hypers[index]);
    line_point low = probe(along, top.at - step), high = probe(along, top.at + step);
    for (int k = 0; k < MOST_DOUBLINGS && fmax(low.height, high.height) > top.height; k++) {
        step = fmin(2 * step, MOST_STEP);
        bool is_up = high.height > low.height;
        line_point *ahead = is_up ? &high : &low;
        *(is_up ? &low : &high) = top;
        top = *ahead;
        *ahead = probe(along, top.at + (is_up ? step : -step));
    }
    for (int k = 0; k < MOST_REFINEMENTS && top.height - fmin(low.height, high.height) > CLOSE_DROP;
         k++) {
        bool is_up = high.height < low.height;
        line_point *steeper = is_up ? &high : &low;
        line_point between = probe(along, top.at + (steeper->at - top.at) / 3);
        if (between.height > top.height) {
            *(is_up ? &low : &high) = top;
            top = between;
        } else {
            *steeper = between;
        }
    }
    hypers[index] = top.at;
    double curvature = curvature_of(low, top, high);
    return curvature > 0 && isfinite(curvature) ? fmin(1 / sqrt(curvature), MOST_WIDTH) : width;
}

bool block_search_finds_valley(block_mover *mover, double *hypers, size_t index) {
    line along = {mover, hypers, index};
    line_point start = probe(along, hypers[index]);
    bool is_found = false;
    for (int side = -1; side <= 1; side += 2) {
        double top = start.height, bottom = top, distance = 0;
        while (!is_found && distance < REACH && isfinite(bottom)) {
            distance += LEAST_GAP + distance / 8;
            double height = probe(along, start.at + side * distance).height;
            double least = LEAST_VALLEY + VALLEY_SHARE * (top - bottom);
            is_found = top - bottom > least && height - bottom > least;
            bottom = height > top ? height : fmin(bottom, height);
            top = fmax(top, height);
        }
    }
    hypers[index] = start.at;
    return is_found;
}
