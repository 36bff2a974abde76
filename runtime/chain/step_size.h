/* Finding the step that gives a chosen mean acceptance. */
#pragma once

#include "runtime/chain/chain.h"

/* Dual averaging (Hoffman and Gelman, 2014), which shrinks towards the first step. */
typedef struct {
    double target, gain, log_centre, log_limit;
    double count, shortfall, log_average;
} step_tuner;

/* A gain near 10 explores widely; one near 2 refines a step that is nearly right. */
step_tuner step_tuner_new(const kernel *kernel, double target, double gain);

/* Takes one transition's acceptance, and returns the next step to try. */
double step_tuner_update(step_tuner *tuner, double accept);

double step_tuner_result(const step_tuner *tuner);

void step_tuner_transfer(archive *archive, step_tuner *tuner);

/* Scales the chain's step by powers of two until one leapfrog step is just accurate. */
void step_size_search(chain *chain);
