/* A smooth function through the places where a log density has been evaluated. */
#pragma once

#include "runtime/chain/history.h"
#include "runtime/surrogate/t_mixture.h"

typedef struct {
    student_t frame; /* It whitens the places. */
    size_t count;    /* Of knots; zero before the first fit. */
    double *knots;   /* A padded row for each whitened coordinate, and one for the weights. */
    double *quadratic;
    double top; /* The greatest log density that it has seen. */
} spline;

spline spline_new(job *job, size_t dimension);

/* The coefficients of a quadratic in that many variables. */
size_t spline_term_count(size_t dimension);

/* Fits the latest places and log densities in the window. Changes nothing if they are too few. */
void spline_fit(job *job, spline *spline, const window *evaluated);

typedef struct {
    double value;
    double gap; /* The squared whitened distance to the nearest knot, or to the frame's centre. */
} spline_estimate;

spline_estimate spline_at(const spline *spline, const double *place);

void spline_transfer(archive *archive, spline *spline);
