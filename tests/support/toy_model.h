/* Models written by hand, for testing samplers without the compiler. */
#pragma once

#include "runtime/sampling/sampling.h"

typedef struct toy_model toy_model;

/* Its one parameter vector is x, and it generates one standard normal draw, named noise. */
struct toy_model {
    model model;
    model_variable variables[2];
    /* Adds to lp and the gradient, which start at zero. */
    run_status (*density)(const toy_model *toy, const double *x, double *lp, double *gradient);
    const void *data;
    run_status output_status; /* What writing the output returns when the noise is above 2. */
};

toy_model *toy_model_new(job *job, size_t dimension,
                         run_status (*density)(const toy_model *, const double *, double *,
                                               double *));

/* Gives a workspace's toy, and room to list one term for each element. */
const toy_model *toy_of(workspace *work, location_scale **terms);

/* The defaults, with a seed and one thread. */
sampling_options toy_options(uint64_t seed);

/* Fails unless a column's mean and standard deviation are within five Monte Carlo standard errors
 * of these. */
void toy_expect_moments(const sampling_result *result, size_t column, double mean, double sd);

/* Among the notes or the details. */
bool toy_has_note(const sampling_result *result, const char *part);

/* For CMocka: each test's state is a job. */
int toy_set_up(void **state);
int toy_tear_down(void **state);
#define TOY_TEST(name) cmocka_unit_test_setup_teardown(name, toy_set_up, toy_tear_down)

/* Bit for bit. */
void toy_expect_same_draws(const draws *first, const draws *second);

/* Stops a run of up to four chains at a number of calls of the density. Those of the start, which a
 * resumed run repeats, do not count. */
typedef struct {
    sampling_progress progress[4];
    atomic_bool stop;
    long calls, most_calls;
    bool has_checkpoint;
} toy_budget;

sampling_options toy_short_options(sampler_kind sampler);
/* Samples a density with two peaks, going on from any checkpoint in the options' folder. */
sampling_result toy_run_peaks(job *job, size_t dimension, sampling_options options,
                              toy_budget *budget);

run_status toy_standard_normal(const toy_model *toy, const double *x, double *lp, double *gradient);
