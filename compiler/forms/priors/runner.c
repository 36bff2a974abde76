#include "compiler/forms/priors/runner.h"

#include "compiler/ir/cost.h"
#include "compiler/pipeline/passes.h"

/* In all the calls. The passes also move work on the data, such as a mean(y) among a prior's
 * arguments, out of the calls. */
#define OPERATIONS_TO_OPTIMISE 1e6

machine *runner_finish(lowering *l, size_t call_count) {
    function_end(l, false);
    const ir_program *program = &l->assembly->program;
    double work = ir_function_cost(program, program->entries.items->function) * (double)call_count;
    /* A solver needs the derivative of its callback. */
    if (program->entries.count > 1 || work > OPERATIONS_TO_OPTIMISE)
        program = passes_run(l->job, program, &(pass_session){0});
    return machine_for_program(l->job, program, NULL);
}
