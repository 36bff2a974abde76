/* Tunes a random walk: each element's scale, then their covariance, then the size of the step. */
#pragma once

#include "runtime/sampling/warmup.h"

/* Returns false after an interrupt. Otherwise every kernel is left fixed. */
bool walk_warmup_run(warmup *warmup);
