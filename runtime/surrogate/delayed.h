/* Delayed acceptance, for a few parameters whose density is costly. */
#pragma once

#include "runtime/ensemble/special_kernel.h"

extern const special_kernel delayed_kernel;

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. */
bool delayed_plan(warmup *warmup);
