/* Many random draws at once. Each has the distribution of its special, though not its numbers. */
#pragma once

#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/special/special.h"

/* NULL if the special has no such form. The kernel takes a buffer for the draws, one for each of
 * the special's arguments, and their count. */
const kernel_info *batches_kernel(const special_info *special);
