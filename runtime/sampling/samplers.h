/* Gives the chains the kernel that the options ask for, and tunes it. */
#pragma once

#include "runtime/sampling/warmup.h"

/* These return false after an interrupt. Otherwise every kernel is left fixed. */
bool samplers_tune(warmup *warmup);
/* Tunes again after sampling has gone badly. */
bool samplers_retry(warmup *warmup);
