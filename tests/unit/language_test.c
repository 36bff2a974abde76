/* What statements and expressions mean. Each case runs twice: on constants, which lowering may
 * fold, and on a parameter, which it cannot. */
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdio.h>

/* The body sees the real `one` and the int `two`, and leaves its answers in the vector `r`. */
static void expect(const char *path, const char *functions, const char *body, const double *wanted,
                   size_t count) {
    static const char *const starts[] = {"real one = 1; int two = 2;",
                                         "real one = p; int two = (p > 0) + (p < 5);"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        char program[4096];
        (void)snprintf(program, sizeof program,
                       "functions { %s } parameters { real p; }"
                       "transformed parameters { vector[%zu] r; { %s %s } }"
                       "model { for (i in 1:size(r)) target += sqrt(i) * r[i]; }",
                       functions, count, starts[i], body);
        test_model *m = compiling_require(path, program, NULL);
        if (compiling_output(m, (double[]){1}) != RUN_OK)
            fail_msg("%s", m->model->explain(m->work));
        double total = 0;
        for (size_t k = 0; k < count; k++) {
            assert_near(compiling_values(m, "r")[k], wanted[k], 1e-6);
            total += sqrt((double)k + 1) * wanted[k];
        }
        compiling_check_gradient(m, (double[]){1}, 1e-4);
        assert_near(m->lp, total, 1e-5);
        compiling_close(m);
    }
}

#define EXPECT(functions, body, ...)                                                               \
    expect("case.stan", functions, body, (double[]){__VA_ARGS__},                                  \
           sizeof((double[]){__VA_ARGS__}) / sizeof(double))

static void integers_divide_towards_zero(void **state) {
    (void)state;
    EXPECT("", "r = [-7 %/% two, -7 % two, 7 / two, two ^ 3, -two, !two]';", -3, -1, 3, 8, -2, 0);
}

static void indices_read_slices_and_lists(void **state) {
    (void)state;
    const char *make = "matrix[2, 3] m = one * [[1, 2, 3], [4, 5, 6]];";
    char body[512];
    (void)snprintf(body, sizeof body,
                   "%s r[1:3] = m[two]'; r[4:5] = m[, two + 1]; r[6:7] = m'[{3, 1}, two];"
                   "r[8] = m[{2, 1}, two:][1, 2]; r[9] = size(m[1, 3:two]); r[10] = (m + m)[2, 1];",
                   make);
    EXPECT("", body, 4, 5, 6, 3, 6, 6, 4, 6, 0, 8);
    EXPECT("",
           "array[2] matrix[2, 2] a = {one * [[1, 2], [3, 4]], [[5, 6], [7, 8]]};"
           "r = to_vector(to_array_1d(a[:, two, :]));",
           3, 4, 7, 8);
}

static void indices_write_slices_and_lists(void **state) {
    (void)state;
    EXPECT("",
           "matrix[2, 3] m = rep_matrix(0, 2, 3); m[{2, 1}, two:3] = one * [[1, 2], [3, 4]];"
           "m[:, 1] = [8, 9]'; m[1][two] = 7 * one; r = to_vector(m);",
           8, 9, 7, 1, 4, 2);
    EXPECT("", "r = rep_vector(one, 3); r[{1, 1, two}] += [10, 20, 30]';", 21, 31, 1);
}

static void overlapping_sides_are_copied(void **state) {
    (void)state;
    EXPECT("", "r = one * [1, 2, 3, 4]'; r[two:4] = r[1:3];", 1, 1, 2, 3);
    EXPECT("", "r = one * [1, 2, 3, 4]'; r[two:4] += r[1:3];", 1, 3, 5, 7);
    EXPECT("", "r = one * [1, 2, 3]'; r = r[{3, 1, two}] * r[1];", 3, 1, 2);
    EXPECT("", "matrix[2, 2] m = one * [[1, 2], [3, 4]]; m = m'; r = to_vector(m);", 1, 2, 3, 4);
    expect("case.model", "", "array[3] int k = {two, 3, 1}; k[k] = {7, 8, 9}; r = to_vector(k);",
           (double[]){9, 7, 8}, 3);
    EXPECT("", "r = one * [1, 2]'; vector[2] before = r; r[1] = 5; r[2] = before[1];", 5, 1);
    EXPECT("vector same(vector x) { return x; }",
           "r = one * [1, 2]'; vector[2] before = same(r); r[1] = 5; r[2] = before[1];", 5, 1);
}

static void compound_assignments_update(void **state) {
    (void)state;
    EXPECT("", "r = one * [2, 4]'; r *= 3; r .*= r; r -= one; r[1] /= 5; r[two] += r[1];", 7, 150);
    EXPECT("", "int n = two; n *= 5; n -= 1; r[1] = n;", 9);
}

static void tuples_nest_and_unpack(void **state) {
    (void)state;
    EXPECT("tuple(real, vector) pair(real x) { return (x, [x, 2 * x]'); }",
           "array[2] tuple(real, vector[2]) a = {pair(one), pair(3 * one)}; a[1].2[two] = 9;"
           "a[two].1 = 4; real x; vector[2] v; (x, v) = a[1]; (x, r[1]) = (a[2].1, x);"
           "r[2] = x; r[3:4] = v; r[5] = a[{2, 1}][1].2[2];",
           1, 4, 1, 9, 6);
    EXPECT("", "r = one * [1, 2]'; real a = 5; real b = 6; (a, b) = (b, a); r += [a, b]';", 7, 7);
}

static void loops_break_and_continue(void **state) {
    (void)state;
    EXPECT("",
           "r = rep_vector(0, 4);"
           "for (i in 1:10) { if (i == two) continue; if (i > 2 * two) break; r[1] += one * i; }"
           "int n = 0; while (1) { n += 1; if (n > two) { if (n == 5) break; } r[2] += n; }"
           "for (i in 1:3) for (j in 1:3) { if (j > i) break; r[3] += square(one); }"
           "for (x in [[1, 2], [3, 4]]) r[4] = 10 * r[4] + x * one; for (i in two:1) r[4] = 0;",
           8, 10, 6, 1324);
}

static void functions_return_early(void **state) {
    (void)state;
    EXPECT("real find(vector x, real limit) {"
           "  for (i in 1:size(x)) for (j in 1:2) if (j * x[i] > limit) return j * x[i];"
           "  return -1; }"
           "real sign_of(real x) { if (x != 0) { if (x > 0) return x; } if (x < 0) return -x * x;"
           "  return 0; }",
           "r = [find(one * [1, 2, 9]', 3.5), find(one * [1]', 3), sign_of(one), sign_of(-3 * one),"
           "sign_of(two - 2)]';",
           4, -1, 1, -9, 0);
}

static void branches_may_give_different_sizes(void **state) {
    (void)state;
    EXPECT("vector above(vector x, real limit) { if (limit > 100) return x[1:1];"
           "  int n = 0; for (e in x) n += e > limit; vector[n] kept; n = 0;"
           "  for (e in x) if (e > limit) { n += 1; kept[n] = e * e; } return kept; }",
           "vector[3] x = one * [1, 2, 3]'; r[1:2] = above(x, 1.5 * one);"
           "r[3:3] = above(x, 200 * one); r[4] = sum(two > 1 ? x : x[1:2]);"
           "r[5] = sum(two < 1 ? x : x[1:2]);",
           4, 9, 1, 6, 3);
}

static void logic_evaluates_only_what_it_needs(void **state) {
    (void)state;
    EXPECT("",
           "array[1] int a = {1}; r = [two < 2 && a[two] == 1, two == 2 || a[two] == 1,"
           "two > 1 ? one : a[two], one < 0 ? sqrt(-one) : 0]';",
           0, 1, 1, 0);
}

static void overloads_choose_by_type(void **state) {
    (void)state;
    EXPECT("real f(int x) { return 1; } real f(real x) { return 2 * x; }"
           "real f(vector x) { return 3; }",
           "r = [f(two), f(one), f([one]')]';", 1, 2, 3);
}

static void functions_may_recurse(void **state) {
    (void)state;
    EXPECT(
        "real power(real x, int n) { return n == 0 ? 1 : x * power(x, n - 1); }"
        "int fibonacci(int n) { if (n < 2) return n; return fibonacci(n - 1) + fibonacci(n - 2); }"
        "vector count(real x, int n) { if (n == 0) return rep_vector(0, 0);"
        "  return append_row(count(x, n - 1), n * x); }",
        "r[1] = power(3 * one, two); r[2] = power(one, 50 * two); r[3] = fibonacci(6 * two);"
        "r[4:6] = count(square(one), two + 1);",
        9, 1, 144, 1, 2, 3);
}

static void solvers_call_back(void **state) {
    (void)state;
    const char *functions =
        "vector decay(real t, vector y, real rate, array[] real w, int k) { return -rate * w[k] * "
        "y; }"
        "vector cube(vector y, vector c) { return y .* y .* y - c; }"
        "real ramp(real x, real xc, array[] real a, array[] real d, array[] int k) {"
        "  return a[1] * x * d[1]; }";
    EXPECT(functions,
           "r[1] = ode_rk45_tol(decay, [one]', 0, {1.0}, 1e-10, 1e-10, 9999, one, {9.0, 2.0}, "
           "two)[1, 1];"
           "r[2] = ode_bdf(decay, [3]', 0, {0.5}, one, {9.0, 2.0}, 2)[1, 1];"
           "r[3] = solve_newton(cube, [1]', [8 * one]')[1];"
           "r[4] = integrate_1d(ramp, 0, 2 * one, {one}, {3.0}, {1});",
           exp(-2), 3 * exp(-1), 2, 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_divide_towards_zero),
        cmocka_unit_test(indices_read_slices_and_lists),
        cmocka_unit_test(indices_write_slices_and_lists),
        cmocka_unit_test(overlapping_sides_are_copied),
        cmocka_unit_test(compound_assignments_update),
        cmocka_unit_test(tuples_nest_and_unpack),
        cmocka_unit_test(loops_break_and_continue),
        cmocka_unit_test(functions_return_early),
        cmocka_unit_test(branches_may_give_different_sizes),
        cmocka_unit_test(logic_evaluates_only_what_it_needs),
        cmocka_unit_test(overloads_choose_by_type),
        cmocka_unit_test(functions_may_recurse),
        cmocka_unit_test(solvers_call_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
