#include "tests/support/engines.h"

#include "compiler/passes/lanes/lanes.h"
#include "tests/support/testing.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void *path) {
    nftw(path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
}

int engines_set_up(void **state) {
    job *job = *state = job_new();
    char *folder = job_format(job, "%s/mcmcc-test-XXXXXX", P_tmpdir);
    if (!mkdtemp(folder))
        return 1;
    job_defer(job, remove_folder, folder);
    return setenv("XDG_CACHE_HOME", folder, true);
}

int engines_tear_down(void **state) {
    job_free(*state);
    return 0;
}

ir_program *engines_program(job *job, const ir_function *const *functions, size_t count) {
    ir_program *program = JOB_NEW(job, ir_program);
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(job, program->entries, (ir_entry){.function = functions[i]});
    return program;
}

static void free_machine(void *machine) {
    machine_free(machine);
}

machine *engines_machine(job *job, const engine *engine) {
    machine *result = machine_new(engine);
    assert_non_null(result);
    job_defer(job, free_machine, result);
    return result;
}

machine *engines_start(job *job, const ir_program *program, int width) {
    if (!width)
        return engines_machine(job, engine_new(job, program));
    engine *engine = engine_new_with_width(job, program, width);
    engine_start_native(engine);
    const char *problem = engine_await_native(engine);
    if (problem)
        fail_msg("%s", problem);
    return engines_machine(job, engine);
}

const ir_function *engines_finish(job *job, const ir_function *function) {
    optimiser *o = JOB_NEW(job, optimiser);
    *o = (optimiser){.job = job, .columns = {.job = job}};
    return lanes_demand(o,
                        lanes_contract(o, lanes_carry(o, lanes_pool(o, lanes_mark(o, function)))));
}
