/* Gives the chains the kernel that the options ask for, and tunes it. */
#pragma once

#include "runtime/sampling/warmup.h"

/* Returns false after an interrupt. Otherwise every kernel is left fixed. */
bool samplers_tune(warmup *warmup);
