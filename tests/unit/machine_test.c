/* Scalar code, memory and effects, in the evaluator and in native code. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/backend/special/special.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

#include <math.h>

enum { INTS, REALS, INTS_OUT, REALS_OUT, ARGUMENT_COUNT, NATIVE = 2 };

#define EACH_ENGINE(width) for (int width = 0; width <= NATIVE; width += NATIVE)

typedef struct {
    ir_scalar values[ARGUMENT_COUNT][IR_OP_COUNT];
} arguments;

static ir_builder begin(job *job) {
    static const ir_argument declared[] = {{"ints", IR_INT, IR_INPUT, -1},
                                           {"reals", IR_REAL, IR_INPUT, -1},
                                           {"*/ ints\n", IR_INT, IR_OUTPUT, -1},
                                           {"1 \"reals", IR_REAL, IR_OUTPUT, -1}};
    return ir_begin_function(job, "*/ #error", declared, ARGUMENT_COUNT);
}

static ir_node *given(ir_builder *b, ir_type type, int64_t index) {
    ir_node *buffer = ir_argument_buffer(b, type == IR_REAL ? REALS : INTS);
    return ir_convert(b, ir_load(b, buffer, ir_int(b, index)), type);
}

static void give(ir_builder *b, int64_t index, ir_node *value) {
    bool is_real = value->type == IR_REAL;
    ir_store(b, ir_argument_buffer(b, is_real ? REALS_OUT : INTS_OUT), ir_int(b, index),
             is_real ? value : ir_convert(b, value, IR_INT));
}

static const ir_program *end(ir_builder *b) {
    const ir_function *function = ir_end_function(b);
    return engines_program(b->job, &function, 1);
}

static run_status call(machine *machine, arguments *a) {
    return machine_call(machine, 0,
                        (void *[]){a->values[0], a->values[1], a->values[2], a->values[3]});
}

static void assert_folds_alike(const arguments *a, ir_op op) {
    ir_scalar operands[3];
    for (int k = 0; k < ir_ops[op].arity; k++) {
        operands[k] = a->values[ir_ops[op].operands[k] == IR_REAL ? REALS : INTS][k];
        if (ir_ops[op].operands[k] == IR_BOOL)
            operands[k].integer = operands[k].integer != 0;
    }
    ir_scalar want = ir_fold(op, (ir_detail){0}, operands, (size_t)ir_ops[op].arity);
    bool is_real = ir_ops[op].result == IR_REAL;
    ir_scalar got = a->values[is_real ? REALS_OUT : INTS_OUT][op];
    if (got.integer != want.integer && !(is_real && isnan(got.real) && isnan(want.real)))
        fail_msg("%s differs from its folded value", ir_ops[op].name);
}

static void every_operation_matches_constant_folding(void **state) {
    static const double reals[] = {0.3, -2.5, 0, 7, INFINITY, NAN, 1e300};
    static const int64_t ints[] = {0, -1, 1, 7, -9, INT64_MIN, INT64_MAX};
    ir_builder b = begin(*state);
    for (ir_op op = 0; ir_ops[op].class != IR_CLASS_OTHER; op++) {
        ir_node *operands[3];
        for (int k = 0; k < ir_ops[op].arity; k++)
            operands[k] = given(&b, ir_ops[op].operands[k], k);
        give(
            &b, op,
            ir_emit(&b, op, ir_ops[op].result, (ir_detail){0}, operands, (size_t)ir_ops[op].arity));
    }
    const ir_program *program = end(&b);
    EACH_ENGINE (width) {
        machine *machine = engines_start(*state, program, width);
        for (size_t n = 0; n < (size_t)7 * 7 * 7; n++) {
            arguments a = {0};
            for (size_t k = 0, rest = n; k < 3; k++, rest /= 7) {
                a.values[REALS][k].real = reals[rest % 7];
                a.values[INTS][k].integer = ints[rest % 7];
            }
            assert_int_equal(call(machine, &a), RUN_OK);
            for (ir_op op = 0; ir_ops[op].class != IR_CLASS_OTHER; op++)
                assert_folds_alike(&a, op);
        }
    }
}

/* Pushes 0, 1, ..., and pops them into a buffer that outlives a larger one in each round. */
static void the_tape_and_the_stack_grow(void **state) {
    ir_builder b = begin(*state);
    ir_node *count = given(&b, IR_INT, 0), *zero = ir_int(&b, 0);
    ir_node *kept = ir_alloc(&b, IR_INT, count, IR_FILL_NAN, "kept");
    give(&b, 1, ir_load(&b, kept, zero));
    ir_node *i = ir_begin_for(&b, count);
    ir_emit(&b, IR_PUSH, IR_VOID, (ir_detail){0}, &i, 1);
    ir_end(&b);
    i = ir_begin_for(&b, count);
    ir_node *size = ir_binary(&b, IR_IADD, ir_binary(&b, IR_IMUL, i, ir_int(&b, 5)), count);
    ir_node *brief = ir_alloc(&b, IR_INT, size, IR_FILL_ZERO, "brief");
    ir_node *popped = ir_emit(&b, IR_POP, IR_INT, (ir_detail){0}, NULL, 0);
    ir_store(&b, kept, i, ir_binary(&b, IR_IADD, popped, ir_load(&b, brief, i)));
    ir_store(&b, brief, zero, count);
    ir_end(&b);
    give(&b, 0, ir_load(&b, kept, zero));
    const ir_program *program = end(&b);
    EACH_ENGINE (width) {
        machine *machine = engines_start(*state, program, width);
        arguments a = {{{{.integer = (int64_t)1 << 50}}}};
        assert_int_equal(call(machine, &a), RUN_FATAL);
        assert_contains(machine_failure(machine, NULL), "not enough memory");
        for (int64_t n = 1; n < 4000; n *= 5) {
            a.values[INTS][0].integer = n;
            assert_int_equal(call(machine, &a), RUN_OK);
            assert_int_equal(a.values[INTS_OUT][0].integer, n - 1);
            assert_int_equal(a.values[INTS_OUT][1].integer, INT32_MIN);
        }
    }
}

/* Records the Collatz sequence from the given number, which never ends from 0. */
static const ir_program *collatz(job *job) {
    ir_builder b = begin(job);
    ir_node *zero = ir_int(&b, 0), *one = ir_int(&b, 1), *two = ir_int(&b, 2);
    ir_node *variable = ir_alloc(&b, IR_INT, one, IR_FILL_NONE, "n");
    ir_node *goes_on = ir_alloc(&b, IR_INT, one, IR_FILL_NONE, NULL);
    ir_store(&b, variable, zero, given(&b, IR_INT, 0));
    ir_store(&b, goes_on, zero, one);
    ir_begin_while(&b, goes_on);
    ir_node *n = ir_load(&b, variable, zero);
    ir_emit(&b, IR_RECORD, IR_VOID, (ir_detail){.number = 2}, &n, 1);
    ir_begin_if(&b, ir_binary(&b, IR_IEQ, ir_binary(&b, IR_IMOD, n, two), zero));
    ir_store(&b, variable, zero, ir_binary(&b, IR_IDIV, n, two));
    ir_begin_else(&b);
    ir_store(&b, variable, zero,
             ir_binary(&b, IR_IADD, ir_binary(&b, IR_IMUL, n, ir_int(&b, 3)), one));
    ir_end(&b);
    ir_store(&b, goes_on, zero, ir_binary(&b, IR_ISUB, n, one));
    ir_end(&b);
    return end(&b);
}

static void loops_branch_record_and_can_be_interrupted(void **state) {
    EACH_ENGINE (width) {
        engine *engine = engine_new(*state, collatz(*state));
        atomic_bool stop = false;
        engine_set_interrupt(engine, &stop);
        if (width)
            engine_start_native(engine);
        assert_null(engine_await_native(engine));
        machine *machine = engines_machine(*state, engine);
        assert_int_equal(call(machine, &(arguments){{{{.integer = 6}}}}), RUN_OK);
        size_t count;
        const ir_scalar *log = machine_log(machine, 2, &count);
        assert_int_equal(count, 9);
        assert_memory_equal(log, ((int64_t[]){6, 3, 10, 5, 16, 8, 4, 2, 1}), count * sizeof *log);
        stop = true;
        assert_int_equal(call(machine, &(arguments){0}), RUN_FATAL);
        assert_contains(machine_failure(machine, NULL), "interrupted");
    }
}

static void a_failed_check_gives_its_values_and_place(void **state) {
    const ir_message start = {.pieces = (const char *[]){"%s[", "]"}};
    const ir_message rest = {(const char *[]){" is ", ", not below 1"}, .failure = RUN_REJECT};
    const source text = {.path = "model", .text = "x < 1", .length = 5};
    ir_builder b = begin(*state);
    b.where = (span){&text, 2, 3};
    ir_node *index = given(&b, IR_INT, 0), *x = given(&b, IR_REAL, 0);
    ir_emit(&b, IR_PRINT, IR_VOID, (ir_detail){.message = &start}, &index, 1);
    ir_check(&b, ir_binary(&b, IR_LT, x, ir_real(&b, 1)), &rest, &x, 1);
    const ir_program *program = end(&b);
    EACH_ENGINE (width) {
        machine *machine = engines_start(*state, program, width);
        span where;
        assert_int_equal(call(machine, &(arguments){{{{.integer = 4}}, {{M_PI}}}}), RUN_REJECT);
        assert_string_equal(machine_failure(machine, &where), "%s[4] is 3.14159, not below 1");
        assert_int_equal(where.begin, 2);
        assert_int_equal(call(machine, &(arguments){{{{0}}, {{1.00000001}}}}), RUN_REJECT);
        assert_string_equal(machine_failure(machine, NULL), "%s[0] is 1.00000001, not below 1");
    }
}

static run_status call_with_one_less(machine *machine, const kernel_operand *x) {
    int64_t *less = machine_scratch(machine, 100, sizeof *less);
    if (!less)
        return RUN_FATAL;
    *less = x[1].integer - 1;
    return machine_call(machine, (size_t)x[0].integer, (void *[]){less, NULL, x[2].integers, NULL});
}

/* f(n) = n + f(n - 1) */
static void kernels_call_back_to_the_stated_depth(void **state) {
    static const kernel_info kernel = {"one_less", "fiO", .run = call_with_one_less};
    ir_builder b = begin(*state);
    ir_node *n = given(&b, IR_INT, 0), *zero = ir_int(&b, 0);
    ir_node *inner = ir_alloc(&b, IR_INT, ir_int(&b, 1), IR_FILL_ZERO, NULL);
    ir_begin_if(&b, ir_binary(&b, IR_ILT, zero, n));
    ir_node *self = ir_emit(&b, IR_FUNCTION, IR_VOID, (ir_detail){0}, NULL, 0);
    ir_emit(&b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = &kernel}, (ir_node *[]){self, n, inner},
            3);
    ir_end(&b);
    give(&b, 0, ir_binary(&b, IR_IADD, n, ir_load(&b, inner, zero)));
    const ir_program *program = end(&b);
    EACH_ENGINE (width) {
        machine *machine = engines_start(*state, program, width);
        arguments a = {{{{.integer = MACHINE_MOST_DEPTH}}}};
        assert_int_equal(call(machine, &a), RUN_FATAL);
        assert_contains(machine_failure(machine, NULL), "nested");
        int64_t deepest = --a.values[INTS][0].integer;
        assert_int_equal(call(machine, &a), RUN_OK);
        assert_int_equal(a.values[INTS_OUT][0].integer, deepest * (deepest + 1) / 2);
    }
}

static void draws_come_from_the_machines_stream(void **state) {
    ir_builder b = begin(*state);
    ir_detail uniform = {.special = special_find("uniform_draw")};
    give(&b, 0, ir_emit(&b, IR_RANDOM, IR_REAL, uniform, NULL, 0));
    const ir_program *program = end(&b);
    EACH_ENGINE (width) {
        machine *machine = engines_start(*state, program, width);
        random_stream stream = random_seeded(1, 0, RANDOM_OUTPUT), copy = stream;
        arguments a = {0};
        assert_int_equal(call(machine, &a), RUN_FATAL);
        machine_set_random(machine, &stream);
        assert_int_equal(call(machine, &a), RUN_OK);
        assert_near(a.values[REALS_OUT][0].real, random_uniform(&copy), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_matches_constant_folding),
        cmocka_unit_test(the_tape_and_the_stack_grow),
        cmocka_unit_test(loops_branch_record_and_can_be_interrupted),
        cmocka_unit_test(a_failed_check_gives_its_values_and_place),
        cmocka_unit_test(kernels_call_back_to_the_stated_depth),
        cmocka_unit_test(draws_come_from_the_machines_stream),
    };
    return cmocka_run_group_tests(tests, engines_set_up, engines_tear_down);
}
