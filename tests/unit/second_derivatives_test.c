/* Exact products of the Hessian against differences of the exact gradient. The library's cases are
 * those in tests/reference/, whose values and gradients the end-to-end tests check. */
#include "runtime/chain/derivatives.h"
#include "runtime/chain/hierarchy.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ARGUMENTS = 9, MOST_ROWS = 100 };

/* Parts of the calls that reach a special function or a kernel with no second derivative. */
static const char *const differenced[] = {
    "cdf(",        "trigamma(",  "_factorial(", "gamma_p(", "gamma_q(",
    "inc_beta(",   "bessel_",    "von_mises",   "hmm_",     "crossprod",
    "quad_form(",  "matrix_exp", "mdivide",     "\\",       "inverse(",
    "determinant", "eigen",      "qr",          "svd",      "singular_values"};

/* Densities switch to such functions for arguments above the first of these. Beyond the second, a
 * second derivative can leave the range of a double on the way. */
#define LARGE 1e4
#define HUGE_SIZE 1e50

typedef struct {
    size_t counts[HESSIAN_WRONG + 1];
} tally;

static bool is_differenced(const char *call) {
    for (size_t i = 0; i < COUNT_OF(differenced); i++)
        if (strstr(call, differenced[i]))
            return true;
    return false;
}

static void check(tally *t, test_model *m, const char *call, const double *position,
                  const double *direction, bool is_large) {
    hessian_outcome outcome =
        compiling_check_hessian(m->job, m->model, m->work, position, direction);
    if (outcome == HESSIAN_NOT_EXACT && !is_large && !is_differenced(call)) {
        print_error("there is no exact rule\n");
        outcome = HESSIAN_WRONG;
    }
    if (outcome == HESSIAN_WRONG)
        print_error("    in %s\n", call);
    t->counts[outcome]++;
}

static void expect_agreement(const tally *t) {
    assert_int_equal(t->counts[HESSIAN_WRONG], 0);
    assert_true(t->counts[HESSIAN_UNCHECKED] <= t->counts[HESSIAN_AGREES] / 20);
}

static char *read_reference(job *job, const char *name) {
    const char *path = job_format(job, "%s/reference/%s", TESTS_FOLDER, name);
    return job_format(job, "%s", source_read(job, path)->text);
}

/* Cuts off the text before the separator, or all that is left. */
static char *take(char **rest, const char *separator) {
    char *taken = *rest, *end = strstr(taken, separator);
    *rest = end ? end + strlen(separator) : taken + strlen(taken);
    if (end)
        *end = 0;
    return taken;
}

/* The first parameter picks the row. Its integers are data, and its reals are the other parameters.
 */
static void check_scalar_call(job *job, tally *t, char *call, char **lines) {
    double points[MOST_ROWS][1 + MOST_ARGUMENTS] = {0};
    const char *names[MOST_ROWS];
    double largest[MOST_ROWS] = {0};
    text integers[MOST_ARGUMENTS] = {0}, expression = {0};
    size_t rows = 0, reals = 0;
    for (; **lines == '\t'; rows++) {
        assert_true(rows < MOST_ROWS);
        char *line = take(lines, "\n") + 1, *words = take(&line, "\t");
        names[rows] = job_format(job, "%s at %s", call, words);
        points[rows][reals = 0] = (double)rows + 1;
        for (size_t k = 0; *words; k++) {
            const char *word = take(&words, " ");
            double size = fabs(strtod(word, NULL));
            largest[rows] = fmax(largest[rows], size > 0 && size < 1 / HUGE_SIZE ? 1 / size : size);
            if (strpbrk(word, ".e"))
                points[rows][++reals] = strtod(word, NULL);
            else
                text_append(job, &integers[k], "%s%s", rows ? ", " : "", word);
        }
    }
    for (size_t k = 0, real = 0; strstr(call, "{}"); k++) {
        text_append(job, &expression, "%s", take(&call, "{}"));
        if (*text_string(&integers[k]))
            text_append(job, &expression, "{%s}[i]", text_string(&integers[k]));
        else
            text_append(job, &expression, "x[%zu]", ++real);
    }
    const char *program = job_format(job,
                                     "parameters { real row; vector[%zu] x; } model {"
                                     "  for (i in 1:%zu) if (row == i) target += %s%s; }",
                                     reals, rows, text_string(&expression), call);
    test_model *m = compiling_require("m.model", program, NULL);
    for (size_t row = 0; row < rows; row++)
        for (size_t k = 1; k <= reals && largest[row] <= HUGE_SIZE; k++) {
            double direction[1 + MOST_ARGUMENTS] = {0};
            direction[k] = points[row][k] == 0 ? 1 : points[row][k];
            check(t, m, names[row], points[row], direction, largest[row] > LARGE);
        }
    compiling_close(m);
}

static void scalar_functions_and_distributions(void **state) {
    char *lines = read_reference(*state, "scalar_values.tsv");
    tally t = {0};
    for (take(&lines, "\n"); *lines;)
        check_scalar_call(*state, &t, take(&lines, "\n"), &lines);
    expect_agreement(&t);
}

static double *random_vector(test_model *m, uint64_t seed, double scale) {
    random_stream random = random_seeded(seed, 0, RANDOM_START);
    double *values = JOB_ARRAY(m->job, double, m->model->dimension);
    for (size_t i = 0; i < m->model->dimension; i++)
        values[i] = scale * random_normal(&random);
    return values;
}

/* The sines make even a linear function's tangent matter. */
static void check_expression(job *job, tally *t, const char *prelude, const char *data,
                             const char *expression, double scale) {
    const char *program = job_format(job,
                                     "%s values = to_array_1d({%s}); for (i in 1:size(values))"
                                     "  target += cos(i) * values[i] + sin(i + atan(values[i])); }",
                                     prelude, expression);
    test_model *m = compiling_require("m.model", program, data);
    check(t, m, expression, random_vector(m, 1, scale), random_vector(m, 2, 1), false);
    compiling_close(m);
}

static const char *container_data(job *job, int n) {
    text data = {0};
    text_append(job, &data, "{\"n\": %d, \"k\": [1", n);
    for (int i = 1; i < n; i++)
        text_append(job, &data, ", %d", 2 * i % 4 + 1);
    for (int i = 0; i < (n + 2) * n; i++)
        text_append(job, &data, "%s%g",
                    i == 0  ? "], \"D\": [["
                    : i % n ? ", "
                            : "], [",
                    sin(i * i));
    return job_format(job, "%s]]}", text_string(&data));
}

/* Matrices of this size are worked on in line, where the library has such a form. */
static void containers_algebra_and_multivariate_distributions(void **state) {
    char *lines = read_reference(*state, "container_values.txt");
    const char *prelude = take(&lines, "\n\n"), *data = container_data(*state, 3);
    tally t = {0};
    while (*lines) {
        char *line = take(&lines, "\n");
        if (*line)
            check_expression(*state, &t, prelude, data, take(&line, " == "), 0.7);
    }
    expect_agreement(&t);
}

/* Zero is where a formula that is written with fabs changes sides. */
static void transforms(void **state) {
    char *types = job_format(
        *state, "vector<lower=2>[2]; vector<upper=-1>[2]; vector<lower=-1, upper=3>[2]; "
                "vector<offset=1, multiplier=3>[2]; ordered[3]; positive_ordered[3]; simplex[4]; "
                "unit_vector[3]; sum_to_zero_vector[4]; column_stochastic_matrix[3, 2]; "
                "row_stochastic_matrix[2, 3]; cholesky_factor_corr[4]; corr_matrix[4]; "
                "cholesky_factor_cov[4, 3]; cov_matrix[4]");
    tally t = {0};
    while (*types) {
        const char *prelude = job_format(*state, "parameters { %s x; } model {", take(&types, ";"));
        check_expression(*state, &t, prelude, NULL, "x", 1);
        if (!strstr(prelude, "unit_vector"))
            check_expression(*state, &t, prelude, NULL, "x", 0);
    }
    expect_agreement(&t);
}

static const struct {
    const char *expression;
    double x, second;
} known_values[] = {
    {"log_inv_logit(x)", 0, -0.25},
    {"log1m_inv_logit(x)", 0, -0.25},
    {"log1p_exp(x)", 0, 0.25},
    {"log1m_exp(x)", -M_LN2, -2},
    {"hypergeometric_2F1(1, 1, 2, x)", 0, 2.0 / 3},
    {"inv_logit(x)", 0, 0},
    {"log_inv_logit(x)", -40, -4.248354255291589e-18},
    {"log_sum_exp(x, 2)", 2, 0.25},
    {"log_sum_exp(2 * x, x)", 0, 0.25},
    {"log_sum_exp([x, 0, 0])", 0, 2.0 / 9},
    {"log_mix(0.5, x, 0)", 0, 0.25},
    {"bernoulli_logit_lpmf(1 | x) + bernoulli_logit_lpmf(0 | x)", 0, -0.5},
    {"binomial_logit_lpmf(3 | 8, x)", 0, -2},
    {"logistic_lpdf(x | 0, 1)", 0, -0.5},
    {"std_normal_lcdf(x)", 0, -2 / M_PI},
    {"cauchy_lcdf(x | 0, 1)", 0, -4 / (M_PI * M_PI)},
    {"lgamma(x)", 1, M_PI *M_PI / 6},
    {"gamma_lpdf(1 | x, 1)", 2, 1 - M_PI *M_PI / 6},
    {"variance([x, 0])", 3, 1},
    {"x > 0 ? sqrt(x) : square(x)", -1, 2},
    {"exp(x) + expm1(x) + log1p(x) + cos(x) + cosh(x)", 0, 1},
    {"pow(x, x)", 1, 2},
};

static double second_derivative(test_model *m, double x) {
    chain *chain = chain_new(m->job, m->model, 1, 0, 1);
    *chain->here->position = x;
    *chain->scratch[0] = 1;
    assert_true(chain_evaluate(chain, chain->here));
    assert_true(derivative_of_gradient(chain, chain->here, chain->scratch[0], chain->here + 1,
                                       chain->scratch[1]));
    return *chain->scratch[1];
}

static test_model *function_of_x(job *job, const char *expression) {
    const char *program =
        job_format(job, "parameters { real x; } model { target += %s; }", expression);
    return compiling_require("m.model", program, NULL);
}

static void custom_slopes_hold_to_second_order_where_they_change_form(void **state) {
    for (size_t i = 0; i < COUNT_OF(known_values); i++) {
        test_model *m = function_of_x(*state, known_values[i].expression);
        double second = known_values[i].second;
        assert_near(second_derivative(m, known_values[i].x), second, 1e-13 * fabs(second));
        compiling_close(m);
    }
}

static void operations(void **state) {
    tally t = {0};
    char *calls = job_format(
        *state, "exp(a); expm1(a); log(a); log1p(a); sqrt(a); cbrt(a); pow(a, b); sin(a); cos(a); "
                "tan(a); asin(a); acos(a); atan(a); atan2(a, b); sinh(a); cosh(a); tanh(a); "
                "asinh(a); acosh(1 + a); atanh(a); erf(a); erfc(a); fabs(-a); fmin(a, b); "
                "fmax(a, b); fmod(7 * a, b); fma(a, b, a); a / b; a * floor(9 * b); fdim(a, b); "
                "inv(a); inv_sqrt(a); inv_square(a)");
    while (*calls)
        check_expression(*state, &t, "parameters { real<lower=0, upper=1> a, b; } model {", NULL,
                         take(&calls, ";"), 1);
    expect_agreement(&t);
}

static void differences_stand_in_for_a_missing_rule(void **state) {
    static const struct {
        const char *expression;
        double x, second;
    } cases[] = {
        {"trigamma(x)", 1, M_PI * M_PI * M_PI * M_PI / 15},
        {"eigenvalues_sym([[0, x], [x, 2]])[2]", 0, 1},
        {"generalized_inverse([[x]])[1, 1]", 2, 0.25},
        /* The first step is far too long for this. */
        {"eigenvalues_sym([[-cosh(1e6 * x)]])[1]", 0, -1e12},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        test_model *m = function_of_x(*state, cases[i].expression);
        assert_int_equal(
            compiling_check_hessian(m->job, m->model, m->work, &cases[i].x, (double[]){1}),
            HESSIAN_NOT_EXACT);
        assert_near(second_derivative(m, cases[i].x), cases[i].second,
                    1e-7 * fabs(cases[i].second));
        compiling_close(m);
    }
}

static void a_summed_out_model_has_exact_products(void **state) {
    test_model *m = compiling_require("m.model",
                                      "priors { x ~ normal(0, 1); z ~ bernoulli(0.5); }"
                                      "likelihood { target += z * x; }",
                                      NULL);
    m->model = m->model->sum_out(m->job, m->model);
    assert_near(second_derivative(m, 0), 0.25 - 1, 1e-15);
    compiling_close(m);
    (void)state;
}

/* The slope of the location is 2 * exp(2 * mu). The second form has a kernel with no rule. */
static void a_hierarchy_has_exact_slopes(void **state) {
    const char *locations[] = {"exp(2 * mu)", "eigenvalues_sym([[exp(2 * mu)]])[1]"};
    for (size_t k = 0; k < COUNT_OF(locations); k++) {
        const char *program = job_format(*state,
                                         "parameters { real mu; real<lower=0> tau; real theta; }"
                                         "model { theta ~ normal(%s, square(tau)); }",
                                         locations[k]);
        test_model *m = compiling_require("m.model", program, NULL);
        centring map = hierarchy_find(m->job, chain_new(m->job, m->model, 1, 0, 1));
        assert_int_equal(map.link_count, 1);
        assert_near(map.links->location.inputs[0].weight, 2, k ? 1e-4 : 1e-15);
        assert_near(map.links->log_scale.inputs[0].weight, 2, k ? 1e-9 : 1e-15);
        compiling_close(m);
    }
}

typedef struct {
    const model *model;
    workspace *work;
    double product;
} first_call;

static void *multiply(void *argument) {
    first_call *call = argument;
    call->model->hessian_product(call->work, (double[]){0}, (double[]){1}, &call->product);
    return NULL;
}

static void threads_may_ask_for_the_first_product_at_once(void **state) {
    test_model *m = function_of_x(*state, "log_inv_logit(x)");
    first_call calls[4];
    pthread_t threads[COUNT_OF(calls)];
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        calls[i] = (first_call){m->model, model_workspace_in_job(m->job, m->model), 0};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, multiply, &calls[i]), 0);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        pthread_join(threads[i], NULL);
        assert_near(calls[i].product, -0.25, 0);
    }
    compiling_close(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(operations),
        TOY_TEST(scalar_functions_and_distributions),
        TOY_TEST(containers_algebra_and_multivariate_distributions),
        TOY_TEST(transforms),
        TOY_TEST(custom_slopes_hold_to_second_order_where_they_change_form),
        TOY_TEST(differences_stand_in_for_a_missing_rule),
        TOY_TEST(a_summed_out_model_has_exact_products),
        TOY_TEST(a_hierarchy_has_exact_slopes),
        TOY_TEST(threads_may_ask_for_the_first_product_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
