/* Loops in lanes: near to the scalar loops that they came from, and the same bits in every engine.
 */
#include "compiler/backend/special/special.h"
#include "compiler/passes/pass.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT, X, OUT, MOST_ROUNDS = 600, GROUPS = 7, MOST_VALUES = 64 };

/* Its argument X has one real for each round, and OUT has three and then some. */
typedef struct {
    ir_builder b;
    ir_node *count, *xs, *out, *sums, *i, *x;
} loop;

static size_t out_size(int64_t count) {
    return 3 * (size_t)count + 2 * GROUPS;
}

/* With a count of -1, the caller gives it. */
static loop begin_loop(job *job, int64_t count) {
    ir_argument arguments[] = {{"count", IR_INT, IR_INPUT, 1},
                               {"x", IR_REAL, IR_INPUT, -1},
                               {"out", IR_REAL, IR_OUTPUT, -1}};
    loop l = {.b = ir_begin_function(job, "loop", arguments, COUNT_OF(arguments))};
    l.count = count >= 0 ? ir_int(&l.b, count)
                         : ir_load(&l.b, ir_argument_buffer(&l.b, COUNT), ir_int(&l.b, 0));
    l.xs = ir_argument_buffer(&l.b, X);
    l.out = ir_argument_buffer(&l.b, OUT);
    l.sums = ir_alloc(&l.b, IR_REAL, ir_int(&l.b, 1), IR_FILL_ZERO, NULL);
    l.i = ir_begin_for(&l.b, l.count);
    l.x = ir_load(&l.b, l.xs, l.i);
    return l;
}

static const ir_function *end_loop(loop *l) {
    ir_end(&l->b);
    return ir_end_function(&l->b);
}

static ir_node *scaled(loop *l, ir_node *index, int64_t factor, int64_t offset) {
    ir_node *product = ir_binary(&l->b, IR_IMUL, index, ir_int(&l->b, factor));
    return ir_binary(&l->b, IR_IADD, product, ir_int(&l->b, offset));
}

static ir_node *group_of_round(loop *l, bool is_sorted) {
    int64_t *groups = JOB_BLOCK(l->b.job, int64_t, MOST_ROUNDS);
    for (int64_t i = 0; i < MOST_ROUNDS; i++)
        groups[i] = is_sorted ? i * GROUPS / MOST_ROUNDS : (i / 2 * (i / 2) + i / 3) % GROUPS;
    const ir_data *data = ir_data_new(l->b.job, IR_INT, groups, MOST_ROUNDS, "group");
    return ir_load(&l->b, ir_data_buffer(&l->b, data), l->i);
}

static void count_lanes(void *context, ir_node *node) {
    *(int *)context += node->op == IR_FOR && node->detail.in_lanes;
}

static bool has_lanes(const ir_function *function) {
    int count = 0;
    ir_walk(function->body, count_lanes, &count);
    return count > 0;
}

/* The arrays are no longer than they must be, so that a sanitizer sees any overrun. */
static double *run(machine *machine, size_t function, int64_t count) {
    double *x = malloc((size_t)MAX(count, 1) * sizeof *x);
    double *out = malloc(out_size(count) * sizeof *out);
    for (int64_t i = 0; i < count; i++)
        x[i] = 2 * sin(1.7 * (double)(i + count));
    for (size_t i = 0; i < out_size(count); i++)
        out[i] = 1 / (1 + (double)i);
    assert_int_equal(machine_call(machine, function, (void *[]){&count, x, out}), RUN_OK);
    free(x);
    return out;
}

/* Each function runs with its own count or, where that is -1, with counts that end in every way. */
static void assert_engines_agree(job *job, const ir_function **functions, const int64_t *counts,
                                 size_t function_count) {
    static const int64_t any_count[] = {0,  1,  2,  3,  4,   5,   6,   7,   8,   9,   10, 11,
                                        12, 13, 14, 15, 127, 128, 129, 255, 256, 261, 600};
    machine *scalar = engines_start(job, engines_program(job, functions, function_count), 0);
    for (size_t f = 0; f < function_count; f++)
        functions[f] = engines_finish(job, functions[f]);
    const ir_program *program = engines_program(job, functions, function_count);
    machine *machines[] = {engines_start(job, program, 0), engines_start(job, program, 2),
                           engines_start(job, program, 4), engines_start(job, program, 8)};
    for (size_t f = 0; f < function_count; f++) {
        for (size_t c = 0; c < (counts[f] < 0 ? COUNT_OF(any_count) : 1); c++) {
            int64_t count = counts[f] < 0 ? any_count[c] : counts[f];
            double *want = run(scalar, f, count), *got = run(machines[0], f, count);
            for (size_t i = 0; i < out_size(count); i++)
                assert_near(got[i], want[i], 1e-11 * (1 + fabs(want[i])));
            for (size_t m = 1; m < COUNT_OF(machines); m++) {
                double *native = run(machines[m], f, count);
                assert_memory_equal(native, got, out_size(count) * sizeof *got);
                free(native);
            }
            free(want);
            free(got);
        }
    }
}

static ir_node *pick(random_stream *random, ir_node **values, size_t count) {
    return values[count - 1 - random_bits(random) % MIN(count, (size_t)5)];
}

/* Every value stays finite and moderate, and no choice turns on a rounded value. */
static ir_node *random_value(loop *l, random_stream *random, ir_node *x, ir_node *y) {
    ir_builder *b = &l->b;
    ir_node *positive = ir_binary(b, IR_ADD, ir_unary(b, IR_FABS, x), ir_real(b, 0.3));
    ir_node *is_low = ir_binary(b, IR_LT, l->x, ir_real(b, 4 * random_uniform(random) - 2));
    ir_node *is_first = ir_binary(b, IR_ILT, group_of_round(l, true), ir_int(b, 2));
    ir_detail lgamma = {.special = special_find("lgamma")};
    switch (random_bits(random) % 13) {
    case 0: return ir_binary(b, IR_SUB, ir_binary(b, IR_MUL, x, l->x), y);
    case 1: return ir_binary(b, IR_SUB, y, ir_binary(b, IR_MUL, x, ir_real(b, 0.37)));
    case 2: return ir_binary(b, IR_DIV, y, positive);
    case 3: return ir_unary(b, IR_EXP, ir_unary(b, IR_NEG, positive));
    case 4: return ir_select(b, is_low, ir_unary(b, IR_LOG, positive), y);
    case 5: return ir_select(b, is_first, y, ir_emit(b, IR_SPECIAL, IR_REAL, lgamma, &positive, 1));
    case 6: return ir_binary(b, IR_FMAX, ir_unary(b, IR_SQRT, positive), y);
    case 7: return ir_binary(b, IR_POW, positive, ir_real(b, 0.3));
    case 8: return ir_load(b, l->xs, ir_binary(b, IR_ISUB, scaled(l, l->count, 1, -1), l->i));
    case 11: return ir_load(b, l->xs, ir_binary(b, IR_IMIN, group_of_round(l, false), l->i));
    case 9: return ir_binary(b, IR_ADD, x, ir_unary(b, IR_TO_REAL, group_of_round(l, false)));
    case 10: return ir_select(b, ir_binary(b, IR_OR, is_low, is_first), x, ir_unary(b, IR_ERF, y));
    default: return ir_unary(b, IR_LOG1P, positive);
    }
}

static const ir_function *random_loop(job *job, uint64_t seed, int64_t count) {
    random_stream random = random_seeded(seed, 0, RANDOM_DATA);
    loop l = begin_loop(job, count);
    ir_node *values[MOST_VALUES] = {l.x, ir_load(&l.b, l.xs, ir_int(&l.b, 0))};
    size_t made = 2;
    for (; made < 14; made++)
        values[made] =
            random_value(&l, &random, pick(&random, values, made), pick(&random, values, made));
    for (int writes = 0; writes < 4; writes++) {
        ir_node *places[] = {ir_int(&l.b, (int64_t)(random_bits(&random) % 3)),
                             scaled(&l, l.i, 1, (int64_t)(random_bits(&random) % 3)),
                             scaled(&l, l.i, 3, 1),
                             scaled(&l, group_of_round(&l, true), 2, 1),
                             group_of_round(&l, false),
                             ir_binary(&l.b, IR_ISUB, l.count, l.i)};
        ir_node *place = places[writes ? random_bits(&random) % COUNT_OF(places) : 0];
        ir_accumulate(&l.b, l.out, place, pick(&random, values, made));
    }
    return end_loop(&l);
}

static void random_loops_agree(void **state) {
    static const int64_t counts[] = {-1, -1, -1, -1, -1, -1, 7, 8, 30, 257, 599, 600};
    const ir_function *functions[COUNT_OF(counts)];
    for (size_t f = 0; f < COUNT_OF(counts); f++)
        functions[f] = random_loop(*state, f, counts[f]);
    assert_engines_agree(*state, functions, counts, COUNT_OF(counts));
    for (size_t f = 0; f < COUNT_OF(counts); f++)
        assert_true(has_lanes(functions[f]));
}

/* out[write_stride * i + write_offset] = out[read_stride * i + read_offset] + exp(x[i]) */
static void only_independent_rounds_run_in_lanes(void **state) {
    static const struct {
        int64_t write_stride, write_offset, read_stride, read_offset;
        bool is_independent;
    } cases[] = {
        {1, 0, 1, 0, true},   {1, 1, 1, 0, false}, {1, 0, 1, 1, false},   {1, 41, 1, 0, true},
        {1, 40, 1, 0, false}, {2, 1, 2, 0, true},  {2, 2, 2, 0, false},   {1, 1, 0, 0, true},
        {1, 0, 0, 5, false},  {0, 0, 1, 1, false}, {-1, 40, 1, 0, false}, {-1, 81, 1, 0, true},
    };
    const ir_function *functions[COUNT_OF(cases)];
    int64_t counts[COUNT_OF(cases)];
    for (size_t f = 0; f < COUNT_OF(cases); f++) {
        loop l = begin_loop(*state, counts[f] = 41);
        ir_node *old =
            ir_load(&l.b, l.out, scaled(&l, l.i, cases[f].read_stride, cases[f].read_offset));
        ir_store(&l.b, l.out, scaled(&l, l.i, cases[f].write_stride, cases[f].write_offset),
                 ir_binary(&l.b, IR_ADD, old, ir_unary(&l.b, IR_EXP, l.x)));
        functions[f] = end_loop(&l);
    }
    assert_engines_agree(*state, functions, counts, COUNT_OF(cases));
    for (size_t f = 0; f < COUNT_OF(cases); f++)
        assert_int_equal(has_lanes(functions[f]), cases[f].is_independent);
}

/* out[i + 2] += 0.5 out[i + lag] + x[i], forwards or backwards, and perhaps with a stray write. */
static const ir_function *recurrence(job *job, int64_t direction, int64_t lag, bool has_stray) {
    loop l = begin_loop(job, 0);
    ir_end(&l.b);
    ir_node *state = ir_alloc(&l.b, IR_REAL, ir_int(&l.b, 44), IR_FILL_ZERO, NULL);
    ir_node *i = ir_begin_for(&l.b, ir_int(&l.b, 40));
    int64_t first = direction > 0 ? 0 : 43;
    ir_node *old = ir_load(&l.b, state, scaled(&l, i, direction, first + lag * direction));
    ir_node *half = ir_binary(&l.b, IR_MUL, old, ir_real(&l.b, 0.5));
    ir_accumulate(&l.b, state, scaled(&l, i, direction, first + 2 * direction),
                  ir_binary(&l.b, IR_ADD, half, ir_load(&l.b, l.xs, i)));
    if (has_stray)
        ir_store(&l.b, state, ir_int(&l.b, 20), half);
    ir_accumulate(&l.b, l.out, i, old);
    return end_loop(&l);
}

static void recurrences_carry_their_last_values(void **state) {
    const ir_function *functions[16];
    int64_t counts[COUNT_OF(functions)];
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        functions[f] = recurrence(*state, f & 4 ? -1 : 1, (int64_t)f % 4, f & 8);
        counts[f] = 40;
    }
    assert_engines_agree(*state, functions, counts, COUNT_OF(functions));
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        text printed = {0};
        ir_print(*state, &printed, functions[f]);
        assert_int_equal(strstr(text_string(&printed), "carried") != NULL, f == 1 || f == 5);
    }
}

/* One busy loop, a loop too small to be worth building, and then enough code for several parts,
 * the last of which uses the values and buffers of the first. */
static void a_long_function_is_built_in_parts(void **state) {
    loop l = begin_loop(*state, 600);
    ir_builder *b = &l.b;
    ir_node *zero = ir_int(b, 0), *value = l.x;
    for (int step = 0; step < 60; step++)
        value = ir_unary(b, IR_SQRT, ir_unary(b, IR_FABS, ir_binary(b, IR_ADD, value, l.x)));
    ir_accumulate(b, l.out, zero, value);
    ir_end(b);
    ir_node *given = ir_load(b, ir_argument_buffer(b, COUNT), zero);
    ir_node *buffers[] = {ir_alloc(b, IR_REAL, ir_int(b, 7), IR_FILL_ZERO, NULL),
                          ir_alloc(b, IR_REAL, given, IR_FILL_ZERO, NULL)};
    ir_node *first = value = ir_load(b, l.xs, zero), *i = ir_begin_for(b, ir_int(b, 7));
    for (size_t k = 0; k < COUNT_OF(buffers); k++)
        ir_store(b, buffers[k], i, ir_binary(b, IR_MUL, first, ir_load(b, l.xs, i)));
    ir_end(b);
    for (int64_t k = 0; k < 400; k++) {
        ir_node *x = ir_load(b, l.xs, ir_int(b, k));
        value = ir_select(b, ir_binary(b, IR_LT, x, first), ir_unary(b, IR_COS, value), x);
        ir_store(b, l.out, ir_int(b, k + 2), value);
    }
    for (size_t k = 0; k < COUNT_OF(buffers); k++)
        ir_accumulate(b, l.out, ir_int(b, 1), ir_load(b, buffers[k], ir_int(b, 6)));
    const ir_function *function = ir_end_function(b);
    assert_engines_agree(*state, &function, (int64_t[]){600}, 1);
    const char *code =
        engine_emit(*state, engine_new(*state, engines_program(*state, &function, 1)));
    assert_contains(code, "part_0_3");
    assert_contains(code, "known->evaluate(");
}

static void additions_to_few_groups_go_through_runs(void **state) {
    const ir_function *functions[2];
    for (int is_sorted = 0; is_sorted < 2; is_sorted++) {
        loop l = begin_loop(*state, MOST_ROUNDS);
        ir_accumulate(&l.b, l.out, scaled(&l, group_of_round(&l, is_sorted), 2, 1), l.x);
        functions[is_sorted] = end_loop(&l);
    }
    assert_engines_agree(*state, functions, (int64_t[]){MOST_ROUNDS, MOST_ROUNDS}, 2);
    for (int is_sorted = 0; is_sorted < 2; is_sorted++) {
        text printed = {0};
        ir_print(*state, &printed, functions[is_sorted]);
        assert_contains(text_string(&printed), "add_runs");
        assert_int_equal(strstr(text_string(&printed), "slots") == NULL, is_sorted);
    }
}

static void a_stride_of_zero_keeps_the_order_of_writes(void **state) {
    loop l = begin_loop(*state, -1);
    ir_node *stride = ir_binary(&l.b, IR_IMOD, l.count, ir_int(&l.b, 2));
    ir_store(&l.b, l.out, ir_binary(&l.b, IR_IMUL, l.i, stride), l.x);
    ir_accumulate(&l.b, l.sums, ir_int(&l.b, 0), l.x);
    const ir_function *function = end_loop(&l);
    assert_engines_agree(*state, &function, (int64_t[]){-1}, 1);
    assert_true(has_lanes(function));
}

static void a_row_may_pick_from_its_own_short_vector(void **state) {
    loop l = begin_loop(*state, MOST_ROUNDS);
    ir_node *multiples = ir_alloc(&l.b, IR_REAL, ir_int(&l.b, GROUPS), IR_FILL_NAN, NULL);
    for (int k = 0; k < GROUPS; k++)
        ir_store(&l.b, multiples, ir_int(&l.b, k), ir_binary(&l.b, IR_MUL, l.x, ir_real(&l.b, k)));
    ir_store(&l.b, l.out, l.i, ir_load(&l.b, multiples, group_of_round(&l, false)));
    const ir_function *functions[2] = {end_loop(&l)};
    optimiser o = {.job = *state, .session = &(pass_session){0}, .columns = {.job = *state}};
    functions[1] = engines_finish(*state, pass_promote(&o, pass_pick(&o, functions[0])));
    assert_true(has_lanes(functions[1]));
    machine *machine = engines_start(*state, engines_program(*state, functions, 2), 0);
    double *want = run(machine, 0, MOST_ROUNDS), *got = run(machine, 1, MOST_ROUNDS);
    assert_memory_equal(got, want, MOST_ROUNDS * sizeof *got);
    free(want);
    free(got);
}

static void a_check_sees_every_round_and_no_more(void **state) {
    const ir_message message = {(const char *[]){"too large"}, .failure = RUN_REJECT};
    loop l = begin_loop(*state, -1);
    ir_check(&l.b, ir_binary(&l.b, IR_LT, l.x, ir_real(&l.b, 1)), &message, NULL, 0);
    const ir_function *function = engines_finish(*state, end_loop(&l));
    assert_true(has_lanes(function));
    for (int width = 0; width <= 8; width += 4) {
        machine *machine = engines_start(*state, engines_program(*state, &function, 1), width);
        for (int64_t bad = 0; bad < 300; bad += bad < 20 ? 1 : 31) {
            double x[320] = {0};
            x[bad] = NAN;
            for (int64_t count = MAX(bad - 9, 0); count < bad + 9; count++)
                assert_int_equal(machine_call(machine, 0, (void *[]){&count, x, NULL}),
                                 bad < count ? RUN_REJECT : RUN_OK);
        }
        assert_string_equal(machine_failure(machine, NULL), "too large");
    }
}

static void pooled_logarithms_keep_their_accuracy(void **state) {
    static const double sizes[] = {1e-300, 1e-17, -1e-17, 0.05, -0.06, -0.999, 1e17, 1e300};
    for (ir_op op = IR_LOG; op <= IR_LOG1P; op++) {
        loop l = begin_loop(*state, 301);
        ir_accumulate(&l.b, l.out, ir_int(&l.b, 0), ir_unary(&l.b, op, l.x));
        const ir_function *function = engines_finish(*state, end_loop(&l));
        text printed = {0};
        ir_print(*state, &printed, function);
        assert_contains(text_string(&printed), "pooled");
        machine *machine = engines_start(*state, engines_program(*state, &function, 1), 0);
        for (size_t s = 0; s < COUNT_OF(sizes); s++) {
            double x[301], got = 0;
            long double want = 0;
            for (size_t i = 0; i < COUNT_OF(x); i++) {
                x[i] = (op == IR_LOG ? fabs(sizes[s]) : sizes[s]) * (1 - (double)i / 1000);
                want += op == IR_LOG ? logl(x[i]) : log1pl(x[i]);
            }
            assert_int_equal(machine_call(machine, 0, (void *[]){NULL, x, &got}), RUN_OK);
            assert_near(got, (double)want, 1e-14 * fabs((double)want));
            x[200] = op == IR_LOG ? 0 : -1;
            machine_call(machine, 0, (void *[]){NULL, x, &got});
            assert_near(got, -INFINITY, 0);
        }
    }
}

static int special_calls;

static double counted(const double *x) {
    special_calls++;
    return 2 * x[0];
}

static void a_call_is_made_only_where_a_select_needs_it(void **state) {
    static const special_info special = {"counted", 1, counted, NULL};
    for (int64_t count = 2; count < 300; count += 297) {
        loop l = begin_loop(*state, count);
        ir_node *rare =
            ir_emit(&l.b, IR_SPECIAL, IR_REAL, (ir_detail){.special = &special}, &l.x, 1);
        ir_node *is_negative = ir_binary(&l.b, IR_LT, l.x, ir_real(&l.b, 0));
        ir_accumulate(&l.b, l.out, ir_int(&l.b, 0), ir_select(&l.b, is_negative, rare, l.x));
        const ir_function *function = engines_finish(*state, end_loop(&l));
        for (int width = 0; width <= 4; width += 4) {
            machine *machine = engines_start(*state, engines_program(*state, &function, 1), width);
            double x[300] = {5, -1}, sum = 0;
            special_calls = 0;
            assert_int_equal(machine_call(machine, 0, (void *[]){NULL, x, &sum}), RUN_OK);
            assert_near(sum, 3, 0);
            assert_int_equal(special_calls, 1);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_loops_agree),
        cmocka_unit_test(only_independent_rounds_run_in_lanes),
        cmocka_unit_test(recurrences_carry_their_last_values),
        cmocka_unit_test(a_long_function_is_built_in_parts),
        cmocka_unit_test(additions_to_few_groups_go_through_runs),
        cmocka_unit_test(a_stride_of_zero_keeps_the_order_of_writes),
        cmocka_unit_test(a_row_may_pick_from_its_own_short_vector),
        cmocka_unit_test(a_check_sees_every_round_and_no_more),
        cmocka_unit_test(pooled_logarithms_keep_their_accuracy),
        cmocka_unit_test(a_call_is_made_only_where_a_select_needs_it),
    };
    return cmocka_run_group_tests(tests, engines_set_up, engines_tear_down);
}
