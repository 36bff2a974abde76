/* The block routines of every instruction set that this processor can run. */
#include "base/random.h"
#include "compiler/backend/vector/routines.h"
#include "tests/support/testing.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { SIZE = LANES_LARGEST_BLOCK };

static const double EDGES[] = {0,      -0.0,    1,       -1,       0.5,    -0.5,  2,     699.9,
                               -699.9, 709.7,   710,     -708,     -745,   -746,  1e300, -1e300,
                               1e-300, DBL_MIN, DBL_MAX, INFINITY, 5e-324, 1e-17, NAN,   -INFINITY};

/* Edges, then numbers of every size, moderate ones, and ones close to 1 and -1. */
static void fill(double *x, random_stream *random, int round) {
    for (size_t i = 0; i < SIZE; i++) {
        double u = 2 * random_uniform(random) - 1, v = random_uniform(random);
        x[i] = round == 0 && i < COUNT_OF(EDGES) ? EDGES[i]
               : round % 4 == 0                  ? u * exp2(2000 * v - 1000)
               : round % 4 == 1                  ? u * exp2(20 * v - 10)
               : round % 4 == 2                  ? 2 * u
                                                 : copysign(1, u) + u * exp2(-50 * v);
    }
}

static void maths_is_close_to_libm(void **state) {
    (void)state;
    for (int width = 2; width <= LANES; width *= 2) {
        const lanes_routines *routines = lanes_routines_up_to(width);
        for (ir_op op = 0; op < IR_OP_COUNT; op++) {
            random_stream random = random_seeded(op, 0, RANDOM_DATA);
            bool is_elementary = op == IR_EXP || op == IR_EXPM1 || op == IR_LOG || op == IR_LOG1P;
            for (int round = 0; routines->maths[op] && round < (is_elementary ? 400 : 8); round++) {
                double a[SIZE], b[SIZE], out[SIZE];
                fill(a, &random, round);
                fill(b, &random, round + 1);
                routines->maths[op](out, a, b, NULL, SIZE);
                for (size_t i = 0; i < SIZE; i++) {
                    ir_scalar operands[] = {{.real = a[i]}, {.real = b[i]}};
                    double want = ir_fold(op, (ir_detail){0}, operands, 2).real;
                    double unit = fabs(want) - nextafter(fabs(want), 0) + DBL_TRUE_MIN;
                    bool is_close = isfinite(want) && fabs(out[i] - want) <= 4 * unit;
                    if (!is_close && out[i] != want && !(isnan(want) && isnan(out[i])))
                        fail_msg("%s(%a, %a) is %a, not %a", ir_ops[op].name, a[i], b[i], out[i],
                                 want);
                }
            }
        }
    }
}

static void a_result_does_not_depend_on_its_neighbours(void **state) {
    (void)state;
    const lanes_routines *routines = lanes_routines_up_to(LANES);
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    for (ir_op op = 0; op < IR_OP_COUNT; op++) {
        if (!routines->maths[op])
            continue;
        double a[SIZE], mixed[SIZE], whole[SIZE];
        int64_t need[SIZE];
        fill(a, &random, 1);
        fill(mixed, &random, 0);
        for (size_t i = 0; i < SIZE; i++) {
            need[i] = -(random_uniform(&random) < 0.2);
            mixed[i] = need[i] ? a[i] : mixed[i];
        }
        routines->maths[op](whole, a, a, NULL, SIZE);
        routines->maths[op](mixed, mixed, mixed, need, SIZE);
        for (size_t i = 0; i < SIZE; i++)
            assert_true(!need[i] || mixed[i] == whole[i] || (isnan(mixed[i]) && isnan(whole[i])));
    }
}

static void assert_padding_is_idle(lanes_maths *routine, const double *a, size_t count) {
    double whole[LANES], padded[LANES];
    routine(whole, a, a, NULL, LANES);
    for (size_t k = 0; k < COUNT_OF(EDGES); k++) {
        for (size_t i = 0; i < LANES; i++)
            padded[i] = i < count ? a[i] : EDGES[k];
        routine(padded, padded, padded, NULL, count);
        for (size_t i = 0; i < count; i++)
            assert_true(padded[i] == whole[i] || (isnan(padded[i]) && isnan(whole[i])));
    }
}

/* The lanes past the count may never have been written, and Valgrind reports a branch on them. */
static void a_result_does_not_depend_on_the_padding(void **state) {
    (void)state;
    random_stream random = random_seeded(3, 0, RANDOM_DATA);
    for (int width = 2; width <= LANES; width *= 2) {
        const lanes_routines *routines = lanes_routines_up_to(width);
        for (ir_op op = 0; op < IR_OP_COUNT; op++)
            for (int round = 0; routines->maths[op] && round < 4; round++) {
                double a[SIZE];
                fill(a, &random, round);
                for (size_t count = 1; count < LANES; count++)
                    assert_padding_is_idle(routines->maths[op], a, count);
            }
    }
}

static ir_scalar operand(ir_type type, random_stream *random) {
    static const int64_t integers[] = {0, 1, -1, 2, 7, INT64_MAX, INT64_MIN, (1LL << 53) + 1};
    uint64_t bits = random_bits(random);
    if (type == IR_REAL)
        return (ir_scalar){.real = bits % 4 ? EDGES[bits / 4 % COUNT_OF(EDGES)]
                                            : random_normal(random)};
    return (ir_scalar){.integer = type == IR_INT ? integers[bits % 8] : -(int64_t)(bits % 2)};
}

static void assert_same_as_scalar(ir_op op, ir_scalar got, ir_scalar *operands) {
    for (int k = 0; k < 3; k++)
        operands[k].integer &= ir_ops[op].operands[k] == IR_BOOL ? 1 : -1;
    ir_scalar want = ir_fold(op, (ir_detail){0}, operands, 3);
    if (ir_ops[op].result == IR_REAL && isnan(want.real))
        assert_true(isnan(got.real));
    else
        assert_int_equal(got.integer, ir_ops[op].result == IR_BOOL ? -want.integer : want.integer);
}

static void arithmetic_has_the_scalar_bits(void **state) {
    (void)state;
    random_stream random = random_seeded(2, 0, RANDOM_DATA);
    for (int width = 2; width <= LANES; width *= 2) {
        for (ir_op op = 0; op < IR_OP_COUNT; op++) {
            lanes_arithmetic *routine = lanes_routines_up_to(width)->arithmetic[op];
            if (!routine)
                continue;
            ir_scalar x[3][SIZE], out[SIZE];
            for (size_t i = 0; i < 3 * (size_t)SIZE; i++)
                x[i % 3][i / 3] = operand(ir_ops[op].operands[i % 3], &random);
            routine(out, &(lanes_operand){x[0], LANES}, &(lanes_operand){x[1], LANES},
                    &(lanes_operand){x[2], LANES}, SIZE);
            for (size_t i = 0; i < SIZE; i++)
                assert_same_as_scalar(op, out[i], (ir_scalar[]){x[0][i], x[1][i], x[2][i]});
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maths_is_close_to_libm),
        cmocka_unit_test(a_result_does_not_depend_on_its_neighbours),
        cmocka_unit_test(a_result_does_not_depend_on_the_padding),
        cmocka_unit_test(arithmetic_has_the_scalar_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
