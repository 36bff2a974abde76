/* Kernels: heavy work on whole buffers, with hand-written adjoints. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/ir/primitives.h"

const kernel_info *kernel_find(const char *name);
