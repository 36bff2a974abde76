#include "compiler/passes/passes.h"

ir_program *passes_run(job *job, const ir_program *program, pass_session *session) {
    (void)session;
    return job_copy(job, program, 1, sizeof *program);
}
