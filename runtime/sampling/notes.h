/* What a run says of how it was sampled. */
#pragma once

#include "runtime/sampling/run.h"
#include "runtime/sampling/sampling.h"

/* Adds to the ensemble's notes, which are printed, and its details, which are only saved. */
void notes_write(const run *run);
