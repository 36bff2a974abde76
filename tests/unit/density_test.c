/* Densities, parameters and draws, against closed forms. */
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <math.h>

static double normal(double x, double mean, double scale) {
    double z = (x - mean) / scale;
    return -0.5 * z * z - log(scale) - 0.5 * log(2 * M_PI);
}

static double below(double z) {
    return 0.5 * erfc(-z / M_SQRT2);
}

static test_model *evaluated(const char *name, const char *program, const char *data,
                             const double *position) {
    test_model *m = compiling_require(name, program, data);
    compiling_check_gradient(m, position, 1e-6);
    assert_int_equal(compiling_output(m, position), RUN_OK);
    return m;
}

static void the_jacobian_is_kept_apart(void **state) {
    (void)state;
    test_model *m = evaluated(
        "m.stan",
        "functions { real grow_jacobian(real x) { jacobian += x; return exp(x); }"
        "  void prior_lp(real x, int n) { if (n > 0) { x ~ normal(n, 1); prior_lp(x, n - 1); } } }"
        "parameters { real<lower=1> a; real b; }"
        "transformed parameters { real c = grow_jacobian(b); }"
        "model { prior_lp(a, 1 + (a > 0)); target += [c, 2]; }",
        NULL, (double[]){0.5, -1});
    double a = 1 + exp(0.5);
    assert_near(m->lp, normal(a, 1, 1) + normal(a, 2, 1) + exp(-1) + 2, 1e-12);
    assert_near(m->lp_jacobian - m->lp, 0.5 - 1, 1e-12);
    compiling_close(m);
}

static void the_target_can_be_read(void **state) {
    (void)state;
    test_model *m = evaluated("m.stan",
                              "parameters { real<lower=0> a; }"
                              "model { target += a; target += a + target(); }",
                              NULL, (double[]){0.5});
    assert_near(m->lp_jacobian, 3 * exp(0.5) + 2 * 0.5, 1e-12);
    compiling_close(m);
}

static void truncation_renormalises_each_element(void **state) {
    (void)state;
    test_model *m = evaluated("m.stan",
                              "data { vector[2] y; } parameters { real mu; }"
                              "model { y ~ normal(mu, 1) T[0, 3]; }",
                              "{\"y\": [1, 2]}", (double[]){0.5});
    assert_near(m->lp, normal(1, 0.5, 1) + normal(2, 0.5, 1) - 2 * log(below(2.5) - below(-0.5)),
                1e-12);
    compiling_close(m);
}

static void positions_and_rows_follow_stans_orders(void **state) {
    (void)state;
    test_model *m = evaluated(
        "m.stan", "parameters { array[2] matrix[2, 2] a; array[2] tuple(real, vector[2]) t; }",
        NULL, (double[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14});
    const double row[] = {1, 5, 2, 6, 3, 7, 4, 8, 9, 12, 10, 13, 11, 14};
    assert_int_equal(m->model->output_count, COUNT_OF(row));
    assert_memory_equal(m->row, row, sizeof row);
    assert_string_equal(m->model->variables[2].name, "t:2");
    compiling_close(m);
}

typedef struct {
    test_model *m;
    const char *const *assignments;
    size_t count;
    double *position;
} point;

static void unconstrain(void *argument) {
    point *p = argument;
    data_options options = {.assignments = p->assignments, .assignment_count = p->count};
    compiled_unconstrain(p->m->job, p->m->compiled, data_open(p->m->job, &options), false,
                         p->position, NULL);
}

static void constrained_values_come_back(void **state) {
    (void)state;
    test_model *m = compiling_require(
        "m.model",
        "parameters { real a; real<lower=a, upper=9> b; array[2] simplex[2] w; cov_matrix[2] S;"
        "  real<offset=b, multiplier=2> c; }"
        "priors { real<upper=0> d ~ normal(0, 1); ordered[2] e ~ gamma(2, 1); }",
        NULL);
    double position[11] = {2};
    const char *given[] = {"b=3",    "w=[[0.2,0.8],[0.6,0.4]]", "S=[[2,1],[1,3]]", "c=4", "d=-5",
                           "e=[1,7]"};
    point p = {m, given, COUNT_OF(given), position};
    if (!job_run(m->job, unconstrain, &p))
        fail_msg("%s", job_error(m->job));
    assert_int_equal(compiling_output(m, position), RUN_OK);
    const double row[] = {2, 3, 0.2, 0.6, 0.8, 0.4, 2, 1, 1, 3, 4, -5, 1, 7};
    for (size_t i = 0; i < COUNT_OF(row); i++)
        assert_near(m->row[i], row[i], 1e-12);
    given[0] = "b=1";
    assert_false(job_run(m->job, unconstrain, &p));
    assert_contains(job_error(m->job), "b is 1, but it must be at least 2");
    compiling_close(m);
}

static void blank_outcomes_add_nothing(void **state) {
    (void)state;
    test_model *m = evaluated("m.model",
                              "data { column real x; column real y; } priors { b ~ normal(0, 1); }"
                              "likelihood { y ~ normal(b * x, sd(y));"
                              "  for (i in 2:size(y)) y[i] ~ normal(mean(y), 1); }",
                              "x,y\n1,2\n2,\n3,4\n", (double[]){0.5});
    assert_near(m->lp,
                normal(0.5, 0, 1) + normal(2, 0.5, M_SQRT2) + normal(4, 1.5, M_SQRT2) +
                    normal(4, 3, 1),
                1e-12);
    compiling_close(m);
}

static void a_modelled_predictor_is_imputed(void **state) {
    (void)state;
    test_model *m = evaluated("m.model",
                              "data { column real x; column real y; }"
                              "priors { b ~ normal(0, 1); }"
                              "likelihood { x ~ exponential(1); y ~ normal(b * x, 1); }",
                              "x,y\n1,2\n,3\n", (double[]){log(4), 0.5});
    assert_near(m->lp, normal(0.5, 0, 1) - 1 - 4 + normal(2, 0.5, 1) + normal(3, 2, 1), 1e-12);
    assert_near(compiling_values(m, "x_missing")[0], 4, 1e-12);
    assert_string_equal(m->model->variables[1].shape.labels[0]->labels[0], "2");
    compiling_close(m);
}

static void factors_label_pair_and_take_a_reference(void **state) {
    (void)state;
    test_model *m = evaluated("m.model",
                              "data { factor g; factor h; column real y; }"
                              "priors { b[g] ~ reference(normal(0, 1)); c[g, h] ~ normal(0, 1); }"
                              "likelihood { y ~ normal(b[g] + c[g, h], 1); }"
                              "generated quantities { last = b[\"v\"]; }",
                              "g,h,y\nu,q,1\nv,p,2\n", (double[]){0.5, 1, 2, 3, 4});
    double priors = normal(0.5, 0, 1);
    for (int i = 1; i <= 4; i++)
        priors += normal(i, 0, 1);
    assert_near(m->lp, priors + normal(1, 3, 1) + normal(2, 2.5, 1), 1e-12);
    assert_near(compiling_values(m, "b")[0], 0, 0);
    assert_near(compiling_values(m, "last")[0], 0.5, 0);
    assert_string_equal(m->model->variables[1].shape.labels[1]->labels[1], "q");
    compiling_close(m);
}

static void discrete_parameters_start_at_their_lower_bounds(void **state) {
    (void)state;
    test_model *m = evaluated("m.model",
                              "data { column int day; }"
                              "priors { k ~ discrete_range(2, max(day)); x ~ normal(k, 1); }",
                              "day\n1\n5\n", (double[]){0});
    assert_near(m->lp, -log(4) + normal(0, 2, 1), 1e-12);
    assert_near(m->model->variables[0].upper, 5, 0);
    compiled_set_discrete(m->work, (int64_t[]){5});
    assert_int_equal(compiling_density(m, (double[]){0}), RUN_OK);
    assert_near(m->lp, -log(4) + normal(0, 5, 1), 1e-12);
    compiled_set_discrete(m->work, (int64_t[]){6});
    assert_int_equal(compiling_density(m, (double[]){0}), RUN_REJECT);
    compiling_close(m);
}

static void transformed_data_gives_sizes_and_contents(void **state) {
    (void)state;
    test_model *m = evaluated(
        "m.stan",
        "data { array[3] int k; array[0] real none; }"
        "transformed data { int n = 0; for (i in k) n += i > 1; array[n] tuple(int, real) t;"
        "  for (i in 1:n) t[i] = (i, 0.5 * i); }"
        "parameters { vector[n + max(k)] v; } model { target += t[2].2 * v[t[2].1]; }",
        "{\"k\": [1, 2, 3]}", (double[]){1, 2, 3, 4, 5});
    assert_int_equal(m->model->dimension, 5);
    assert_near(m->lp, 2, 0);
    compiling_close(m);
}

static void terms_name_what_they_read(void **state) {
    (void)state;
    test_model *m = compiling_require(
        "m.stan",
        "data { real y; } parameters { real a; real b; real c; } transformed parameters { real d = "
        "b; }"
        "model { target += normal_lpdf(y | d, 1); if (a > 0) c ~ normal(0, 1); target += -a^2; }",
        "{\"y\": 1}");
    const model_term *terms = m->model->terms;
    assert_int_equal(m->model->term_count, 3);
    assert_string_equal(terms[0].distribution, "normal");
    assert_true(terms[0].is_observed);
    assert_int_equal(terms[0].dependency_count, 1);
    assert_int_equal(terms[0].dependencies[0], 1);
    assert_string_equal(terms[1].variable, "c");
    assert_int_equal(terms[1].dependency_count, 2);
    assert_null(terms[2].distribution);
    compiling_close(m);
}

static void a_loop_reads_what_it_has_yet_to_overwrite(void **state) {
    (void)state;
    test_model *m = evaluated("m.stan",
                              "parameters { real a; }"
                              "model { vector[20] v; for (i in 1:20) v[i] = a * i;"
                              "  for (i in 1:20) { v[21 - i] = a; target += v[i]; } }",
                              NULL, (double[]){0.5});
    assert_near(m->lp, 0.5 * (55 + 10), 1e-12);
    compiling_close(m);
}

static void a_term_leaves_a_branch_that_also_uses_its_value(void **state) {
    (void)state;
    test_model *m = evaluated("m.stan",
                              "data { array[12] int g; } parameters { real a; vector[40] b; }"
                              "model { real c = exp(a); for (i in 1:12) if (g[i] == 1) {"
                              "  target += 2 * c * b[i]; for (k in 1:40) target += b[k] * c;"
                              "  target += c; } }",
                              "{\"g\": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0]}", (double[41]){0, 1});
    assert_near(m->lp, 2 + 2 * (1 + 1), 1e-12);
    compiling_close(m);
}

static void an_inner_loop_sees_the_running_total(void **state) {
    (void)state;
    test_model *m = evaluated("m.stan",
                              "data { array[6] int n; } parameters { real a; }"
                              "model { real total = 0; for (i in 1:6) { total += a;"
                              "  for (k in 1:n[i]) target += k * sin(total); } }",
                              "{\"n\": [1, 0, 0, 2, 0, 40]}", (double[]){0.5});
    assert_near(m->lp, sin(0.5) + 3 * sin(2) + 820 * sin(3), 1e-11);
    compiling_close(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_jacobian_is_kept_apart),
        cmocka_unit_test(the_target_can_be_read),
        cmocka_unit_test(truncation_renormalises_each_element),
        cmocka_unit_test(positions_and_rows_follow_stans_orders),
        cmocka_unit_test(constrained_values_come_back),
        cmocka_unit_test(blank_outcomes_add_nothing),
        cmocka_unit_test(a_modelled_predictor_is_imputed),
        cmocka_unit_test(factors_label_pair_and_take_a_reference),
        cmocka_unit_test(discrete_parameters_start_at_their_lower_bounds),
        cmocka_unit_test(transformed_data_gives_sizes_and_contents),
        cmocka_unit_test(terms_name_what_they_read),
        cmocka_unit_test(an_inner_loop_sees_the_running_total),
        cmocka_unit_test(a_loop_reads_what_it_has_yet_to_overwrite),
        cmocka_unit_test(a_term_leaves_a_branch_that_also_uses_its_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
