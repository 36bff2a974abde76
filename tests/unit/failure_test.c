/* What a model says when it cannot be compiled for its data, or fails as it runs. */
#include "tests/support/compiling.h"
#include "tests/support/engines.h"
#include "tests/support/testing.h"

#include <stdio.h>

typedef struct {
    const char *statements;
    run_status status;
    const char *message;
} run_case;

static const run_case RUN_CASES[] = {
    {"target += v[four];", RUN_FATAL, "index 4 is out of range: 'v' has 3 elements"},
    {"target += v[four - 4];", RUN_FATAL, "index 0 is out of range"},
    {"target += v[{1, four}];", RUN_FATAL, "index 4 is out of range"},
    {"target += v[2:four];", RUN_FATAL, "the range 2:4 is out of bounds: 'v' has 3 elements"},
    {"target += v[9223372036854775807:-four];", RUN_FATAL, "is out of bounds"},
    {"matrix[2, 2] m; m[1, four] = 1;", RUN_FATAL, "'m' has 2 columns"},
    {"vector[four] w = v;", RUN_FATAL, "'w' has 4 elements, but its initial value has 3"},
    {"target += v + v[1:four - 2];", RUN_FATAL, "has 3 elements, but another has 2"},
    {"v ~ normal(v[four - 2:], 1);", RUN_FATAL, "'v' has 3 elements, but argument 2 of normal"},
    {"vector[-four] w;", RUN_FATAL, "a size of 'w' is -4"},
    {"matrix[four * 20000, 80000] w;", RUN_FATAL, "too large; the limit is 2147483647"},
    {"target += 4611686018427387904 * four;", RUN_FATAL, "integer overflow"},
    {"for (i in -9223372036854775807:four) target += i;", RUN_FATAL, "integer overflow"},
    {"target += 1 %/% (four - 4);", RUN_REJECT, "divided by zero"},
    {"v ~ normal(0, -v[2]);", RUN_REJECT, "must be positive"},
    {"if (v[1] > 0) reject(\"v is \", v, \" at \", (four, 0.5));", RUN_REJECT,
     "v is [1,2,3] at (4,0.5)"},
    {"if (v[1] > 0) fatal_error(\"stop {} %s\");", RUN_FATAL, "stop {} %s"},
    {"if (v[1] > 0) reject(\"first\"); target += v[2 * four];", RUN_REJECT, "first"},
    {"target += deep(four);", RUN_FATAL, "nested more than"},
    {"v[1] ~ normal(0, 1);\nv ~ uniform(0, 2.5);", RUN_OK,
     "3:1: error: this adds -inf to the log density, for the value 3 from uniform(0, 2.5)"},
    {"v ~ normal(0, 1);\ntarget += sqrt(abs(v[2] - 2) + v[1] - 1) + cbrt(v[3] - 3);\nv ~ "
     "std_normal();",
     RUN_OK, "3:1: error: the derivative of this term by 'v'"},
};

static void check_run_case(const run_case *c, engine_choice engine) {
    char program[1024];
    (void)snprintf(
        program, sizeof program,
        "functions { int deep(int n) { return n < 0 ? 0 : deep(n + 1); } }"
        "parameters { vector[3] v; } model { int four = 9 * (v[1] > 0) - 5 * (v[2] > 0);\n%s }",
        c->statements);
    test_model *m = compiling_require("m.model", program, NULL);
    compiled_choose_engine(m->compiled, engine);
    run_status status = compiling_density(m, (double[]){1, 2, 3});
    assert_contains(m->model->explain(m->work), c->message);
    assert_int_equal(status, c->status);
    compiling_close(m);
}

static void the_evaluator_names_the_cause(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(RUN_CASES); i++)
        check_run_case(&RUN_CASES[i], ENGINE_EVALUATOR);
}

static void native_code_names_the_cause(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(RUN_CASES); i += 2)
        check_run_case(&RUN_CASES[i], ENGINE_NATIVE);
}

static void declared_constraints_reject_a_draw(void **state) {
    (void)state;
    test_model *m = compiling_require(
        "m.stan",
        "parameters { real p; } transformed parameters { array[2] real<lower=0> a = {1, p}; }"
        "generated quantities { simplex[2] w = [p, p]'; }",
        NULL);
    assert_int_equal(compiling_density(m, (double[]){-2}), RUN_REJECT);
    assert_contains(m->model->explain(m->work), "a[2] is -2, but it must be at least 0");
    assert_int_equal(compiling_output(m, (double[]){0.5}), RUN_OK);
    assert_int_equal(compiling_output(m, (double[]){2}), RUN_REJECT);
    assert_contains(m->model->explain(m->work), "w: a simplex must sum to 1, but it sums to 4");
    compiling_close(m);
}

static const struct {
    const char *program, *data, *message;
} COMPILE_CASES[] = {
    {"data { column int<lower=0> y; }", "y\n1\n-3\n", "the value is -3, but it must be at least 0"},
    {"data { vector[3] y; }", "{\"y\": [1, 2]}", "size 3, but its data has the size 2"},
    {"data { simplex[2] y; }", "{\"y\": [1, 2]}", "y: a simplex must sum to 1"},
    {"data { int n; } parameters { vector[n] v; }", "{\"n\": -1}", "a size of 'v' is -1"},
    {"parameters { matrix[65536, 32768] v; }", NULL, "the limit is 2147483647"},
    {"data { column int y; } priors { a ~ gamma(1, 1); } likelihood { y ~ poisson(a); }",
     "y\n1\n-3\n", "row 3, column 'y'"},
    {"data { array[2] int g; } parameters { vector[2] a; } model { target += a[g]; }",
     "{\"g\": [1, 0]}", "index 0 is out of range"},
    {"parameters { vector[2] a; } generated quantities { vector[3] b = a; }", NULL,
     "'b' has 3 elements, but its initial value has 2"},
    {"data { column real y; } priors { m[2] ~ exponential(1); }"
     "likelihood { y ~ dirichlet(m); }",
     "y,z\n1,1\n,1\n", "takes its outcome as a whole"},
    {"data { column real y; } transformed data { z = log(y); } likelihood { y ~ normal(z, 1); }",
     "y,z\n1,1\n,1\n", "the first is at"},
    {"priors { n ~ poisson(3); b[n] ~ normal(0, 1); }", NULL, "must not depend on parameters"},
    {"transformed data { real<upper=0> x = 2; }", NULL, "x is 2, but it must be at most 0"},
    {"priors { vector[3] x; x[1:2] ~ normal(0, 1); }", NULL, "x[3] has no prior"},
    {"priors { vector[3] x; for (i in 1:2) x[i:i + 1] ~ normal(0, 1); }", NULL,
     "x[2] has 2 priors"},
    {"data { factor g; } priors { p[g] ~ beta(1, 1); d = p[\"Nwe\"]; }", "g\nNew\nOld\n",
     "did you mean \"New\"?"},
    {"data { factor g; } priors { ordered[1] c ~ normal(0, 1); }"
     "likelihood { g ~ ordered_logistic(0, c); }",
     "g\nlow\nhigh\n", "its labels have no order"},
};

static void faults_that_the_data_show_stop_the_compilation(void **state) {
    (void)state;
    for (size_t i = 0; i < COUNT_OF(COMPILE_CASES); i++) {
        test_model *m = compiling_open("m.model", COMPILE_CASES[i].program, COMPILE_CASES[i].data);
        assert_contains(m->error ? m->error : "it compiled", COMPILE_CASES[i].message);
        compiling_close(m);
    }
}

/* A chain of functions, each of which calls the one before it as the body says. */
static void expect_of_chain(int length, const char *body, const char *message) {
    job *job = job_new();
    text program = {0};
    text_append(job, &program, "functions { real f0(real x) { return x; }\n");
    for (int i = 1; i <= length; i++) {
        text_append(job, &program, "real f%d(real x) { return ", i);
        for (const char *c = body; *c; c++)
            text_append(job, &program, *c == 'f' ? "f%d" : "%c", *c == 'f' ? i - 1 : *c);
        text_append(job, &program, "; }\n");
    }
    text_append(job, &program, "} parameters { real p; } model { target += f%d(p); }", length);
    test_model *m = compiling_open("m.stan", text_string(&program), NULL);
    assert_contains(m->error ? m->error : "it compiled", message);
    compiling_close(m);
    job_free(job);
}

static void inlining_has_limits(void **state) {
    (void)state;
    expect_of_chain(10, "f(f(x))", "it compiled");
    expect_of_chain(60, "f(f(x))", "more than 200000 calls");
    expect_of_chain(900, "f(x)", "it compiled");
    expect_of_chain(1100, "f(x)", "nested more than 2000 deep");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_evaluator_names_the_cause),
        cmocka_unit_test_setup_teardown(native_code_names_the_cause, engines_set_up,
                                        engines_tear_down),
        cmocka_unit_test(inlining_has_limits),
        cmocka_unit_test(declared_constraints_reject_a_draw),
        cmocka_unit_test(faults_that_the_data_show_stop_the_compilation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
