/* The collapsed Gibbs kernel, for crossed effects whose whole precision is too dear to factor. */
#pragma once

#include "runtime/ensemble/special_kernel.h"

extern const special_kernel collapsed_kernel;

/* Gives the chains the kernel and plans its first round, if it suits the model and the options. */
bool collapsed_plan(warmup *warmup);
