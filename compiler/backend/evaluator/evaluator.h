/* The evaluator: IR as register bytecode, which is ready at once and needs no C compiler. */
#pragma once

#include "compiler/backend/machine/machine_state.h"

typedef struct evaluator_routine evaluator_routine;
/* The registers of one call. They are kept between calls, so constants are set only once. */
typedef struct evaluator_frame evaluator_frame;

const evaluator_routine *evaluator_prepare(job *job, const ir_function *function);

/* Takes a frame from the routine's list of spare ones, or makes one, and puts it back after. */
run_status evaluator_run(const evaluator_routine *routine, evaluator_frame **spare,
                         machine *machine, void *const *arguments);
void evaluator_free_frames(evaluator_frame *spare);
