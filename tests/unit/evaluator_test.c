#include "compiler/ir/build.h"
#include "compiler/kernels/kernel.h"
#include "tests/support/testing.h"

static void sums(void **state) {
    (void)state;
    job *job = job_new();
    ir_argument arguments[] = {{"x", IR_REAL, IR_ACTIVE, 3}, {"total", IR_REAL, IR_SUM, 1}};
    ir_builder b = ir_begin_function(job, "f", arguments, 2);
    ir_node *i = ir_begin_for(&b, ir_int(&b, 3));
    ir_node *x = ir_load(&b, ir_argument_buffer(&b, 0), i);
    ir_accumulate(&b, ir_argument_buffer(&b, 1), ir_int(&b, 0), ir_binary(&b, IR_MUL, x, x));
    ir_end(&b);
    ir_program program = {0};
    LIST_PUSH(job, program.entries, (ir_entry){.function = ir_end_function(&b)});
    machine *m = machine_new(engine_new(job, &program));
    double xs[] = {1, 2, 3}, total = 0;
    assert_int_equal(machine_call(m, 0, (void *[]){xs, &total}), RUN_OK);
    assert_near(total, 14, 0);
    machine_free(m);
    job_free(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
