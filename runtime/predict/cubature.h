/* The integral of a peaked function of several variables, from the terms of its logarithm. */
#pragma once

#include "base/job.h"
#include "base/random.h"

enum { CUBATURE_MOST_VARIABLES = 128, CUBATURE_MOST_COLOURS = 32 };

/* Which variables each term reads. No term reads two of the same colour. */
typedef struct {
    size_t count, term_count, colour_count;
    const size_t *starts; /* Of each term's variables in the next member, and of the end. */
    const uint8_t *reads;
    const uint8_t *colours;
    bool is_quadratic; /* The logarithm is known to be, so the integral has a closed form. */
} term_pattern;

/* Fills in the colours. Returns false if there are too many. */
bool cubature_colour(job *job, term_pattern *pattern);

typedef struct {
    const term_pattern *pattern;
    /* A term that is not finite makes the function zero. */
    void (*fill_terms)(const void *context, const double *x, double *terms);
    const void *context;
} term_sum;

/* How many numbers the functions below need as their scratch. */
size_t cubature_room(const term_pattern *pattern);

/* Both climb from x, leave the mode there, and give NaN if they find none. */

/* The log of an unbiased estimate of the integral. */
double cubature_integrate(const term_sum *f, double *x, double *scratch, random_stream *random);
/* Given a draw x from the function as a density, minus the log of an unbiased estimate of the
 * integral's reciprocal. */
double cubature_normalise(const term_sum *f, double *x, double *scratch);
