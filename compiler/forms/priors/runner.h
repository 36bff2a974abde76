/* Running a small function a few times, which is over before optimising it would be. */
#pragma once

#include "compiler/backend/engine/engine.h"
#include "compiler/lower/lowering.h"

/* Ends the function, which is number 0. The machine is muted, and lasts as long as the job. */
machine *runner_finish(lowering *l, size_t call_count);
