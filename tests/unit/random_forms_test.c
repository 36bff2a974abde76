/* Any latent Gaussian form that is found in a random program must have the model's derivatives.
 * Arguments, if given, are the first seed and the number of seeds, for a longer search. */
#include "compiler/model/compile.h"
#include "tests/support/form_check.h"
#include "tests/support/random_program.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    uint64_t first, count;
} seed_range;

typedef struct {
    job *job;
    uint64_t seed;
    random_stream random;
    random_program program;
    const model *model;
    size_t checked_count;
} trial;

#define PICK(t, ...)                                                                               \
    ((const char *const[]){__VA_ARGS__})[random_below(                                             \
        &(t)->random, sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *))]

static const char *series(trial *t) {
    return PICK(t, "h = z;", "h = tau * cumulative_sum(z);", "h = z - mean(z);",
                "h = cumulative_sum(cumulative_sum(z)) / N^1.5;", "h = s * tau;",
                "h = cumulative_sum(s) / 9;", "h = cumulative_sum(reverse(z)) / 9 + z;",
                "h = tau * z + x * b; for (n in 2:N) h[n] += rho * (h[n - 1] - a);",
                "h = z; for (n in 2:N) h[n] += rho^w[n] * h[n - 1] + u[g[n]];",
                "h = z; for (n in 3:N) h[n] += rho * h[n - 1] - 0.3 * h[n - 2];",
                "h = z; for (n in 2:N) h[n] += rho * h[n - 1] + 0.3 * z[n - 1];",
                "h = z; for (n in 2:N) if (g[n] == g[n - 1] || hit[n]) h[n] += rho * h[n - 1];",
                "h = z; for (n in 2:N) if (tau > 1) h[n] += rho * h[n - 1];",
                "h = z; for (n in 2:N) h[n] += rho * tanh(h[n - 1]);",
                "h = x; for (n in 2:N) h[n] = rho * h[n - 1] + (hit[n] ? z[n] : 0);",
                ("{ real level = a; real slope = b; for (n in 1:N) { slope += 0.01 * z[n];"
                 "  level += slope / N + 0.1 * s[n]; h[n] = level; } }"));
}

/* The last few of each list are near misses. */
static const char *part(trial *t) {
    return PICK(t, "a", "b * x", "u[g]", "tau * u[g]", "h", "h", "0.5 * h + a", "X * c",
                "X * (tau * c)", "(b + u[g]) .* x", "log(w)", "rho * x", "exp(rho * x) .* u[g]",
                "(diag_pre_multiply([tau, sigma], L) * v)[1, g]'", "(rho > 0.5 ? u[g] : h)",
                "mdivide_left_tri_low(L, v)[2, g]'", "sum(z) / N", "0 * square(h)",
                "1e-6 * square(u[g])", "positive[g]", "b * u[g]", "fmin(h, 0.1)");
}

static const char *likelihood(trial *t) {
    const char *scale = PICK(t, "sigma", "sigma", "2", "sigma * w", "exp(rho * x)", "sigma + tau",
                             "exp(0.1 * eta)", "exp(0.1 * h)");
    const char *family = PICK(t, "normal(", "normal(", "student_t(3 + tau, ", "logistic(");
    if (random_below(&t->random, 2))
        return job_format(t->job, "y ~ %seta, %s);", family, scale);
    return PICK(t, "hit ~ bernoulli_logit(eta);", "k ~ poisson_log(eta / 4);",
                "k ~ neg_binomial_2_log(eta, sigma);", "k ~ binomial_logit(30, eta);",
                "(k[1] % 3 + 1) ~ ordered_logistic(eta, [-tau, sigma]');",
                "for (n in 1:N) if (hit[n]) k[n] ~ poisson(w[n] * exp(eta[n] / 4));",
                "for (n in 1:N) y[n] ~ normal(eta[n], sigma) T[-9, 9];",
                ("{ real total = 0; for (n in 1:N) total += w[n] * eta[n] - log1p_exp(eta[n]);"
                 "  target += tau * total; }"),
                "for (n in 1:N) if (eta[n] > y[n]) target += -square(eta[n] - y[n]);",
                "target += -dot_product(eta, eta - h) / sigma;");
}

static const char *prior(trial *t) {
    return PICK(t, "u ~ normal(0, tau);", "u ~ normal(a, tau);", "z ~ std_normal();",
                "z[2:N] ~ normal(rho * z[1:N - 1], tau);", "sum(z) ~ normal(0, 0.1);",
                "sum(h) ~ normal(0, 1);", "dot_product(w, z) ~ cauchy(b, tau);",
                "c ~ student_t(3, 0, 2.5);", "target += -dot_self(s[2:N] - s[1:N - 1]);",
                "for (j in 1:G) v[:, j] ~ multi_normal_cholesky([a, 0]', L);",
                "positive ~ gamma(tau, sigma);", "for (j in 1:G) u[j] ~ normal(0, tau) T[-9, ];",
                "u ~ normal(0, exp(b));");
}

/* The last group has no rows, and two columns of the design are equal. */
static random_program structured_program(trial *t) {
    text out = {0};
    text_append(t->job, &out,
                "transformed data { int N = %s; int G = %s;\n"
                "  vector[N] y; vector[N] x; vector[N] w; matrix[N, %s] X;\n"
                "  array[N] int g; array[N] int k; array[N] int hit;\n",
                random_below(&t->random, 2) ? "90" : "17", t->seed % 2 ? "3" : "9",
                t->seed % 3 ? "3" : "35");
    text_append(
        t->job, &out, "%s",
        "  for (n in 1:N) { y[n] = normal_rng(0, 1); x[n] = discrete_range_rng(-1, 2) / 2.0;\n"
        "    w[n] = uniform_rng(0.5, 2); g[n] = discrete_range_rng(1, G - 1);\n"
        "    k[n] = poisson_rng(1); hit[n] = bernoulli_rng(0.7);\n"
        "    for (j in 1:cols(X)) X[n, j] = bernoulli_rng(0.3) * normal_rng(0, 0.5); }\n"
        "  X[:, 2] = X[:, 1]; }\n"
        "parameters { real<lower=0> tau; real<lower=0> sigma; real<lower=0, upper=1> rho;\n"
        "  cholesky_factor_corr[2] L; real a; real b; vector[cols(X)] c; vector[G] u;\n"
        "  matrix[2, G] v; vector[N] z; sum_to_zero_vector[N] s; vector<lower=0>[G] positive; }\n"
        "model { vector[N] h; vector[N] eta = rep_vector(0, N);\n");
    text_append(t->job, &out, "  %s\n", series(t));
    for (uint64_t left = 1 + random_below(&t->random, 3); left; left--)
        text_append(t->job, &out, "  eta += %s;\n", part(t));
    for (uint64_t left = random_below(&t->random, 4); left; left--)
        text_append(t->job, &out, "  %s\n", prior(t));
    text_append(t->job, &out, "  %s\n}\n", likelihood(t));
    return (random_program){.text = text_string(&out)};
}

static void compile(void *argument) {
    trial *t = argument;
    source text = {.path = "a.stan", .text = t->program.text, .length = strlen(t->program.text)};
    size_t count;
    const char *const *passes = passes_optional(t->job, &count);
    compile_options options = {
        .source = JOB_KEEP(t->job, text),
        .data = {.assignments = t->program.assignments,
                 .assignment_count = t->program.assignment_count},
        .seed = t->seed,
        .skipped_passes = t->seed % 3 ? NULL : passes[random_below(&t->random, count)],
        .takes_few_as_many = t->seed % 4 == 0,
    };
    t->model = compiled_as_model(compile_model(t->job, &options));
}

/* Running values lose digits, since their elements are differences, and more where those have huge
 * weights. */
static double tolerance_of(const latent_form *form) {
    const latent_rows *rows = &form->elements;
    double tolerance = rows->count ? 1e-6 : 1e-10;
    for (size_t i = 0; rows->count && i < rows->starts[rows->count]; i++)
        tolerance = fmax(tolerance, 1e-14 * fabs(rows->entries[i].number));
    return tolerance;
}

/* Huge data round the gradient too coarsely for its differences, and a difference may cross a kink.
 */
static void check(trial *t, const bool *is_hyper) {
    const latent_form *form = t->model->find_latent_form(t->job, t->model, is_hyper);
    if (!form)
        return;
    form_errors errors = form_check(t->job, t->model, form, is_hyper, &t->random);
    bool has_huge_data = strstr(t->program.text, "far ~");
    double tolerance = has_huge_data ? 1e-5 : tolerance_of(form);
    double of_differences = has_huge_data ? INFINITY : 1e-4;
    if (!errors.is_hessian_exact && errors.hessian > of_differences)
        errors = form_check(t->job, t->model, form, is_hyper, &t->random);
    if (errors.gradient > tolerance ||
        errors.hessian > (errors.is_hessian_exact ? tolerance : of_differences))
        job_fail(t->job, "the errors are %g and %g", errors.gradient, errors.hessian);
    t->checked_count += !isnan(errors.gradient);
}

static void check_splits(void *argument) {
    trial *t = argument;
    const model *model = t->model;
    check(t, form_check_hyperparameters(t->job, model));
    for (int round = 0; round < 3; round++) {
        bool *is_hyper = JOB_ARRAY(t->job, bool, model->dimension), is_held = false;
        for (size_t i = 0; i < model->dimension; i++) {
            const model_variable *variable = variable_holding(model->variables, i);
            if (i == variable->position_offset || round == 2)
                is_held = variable_is_bounded(variable) || random_uniform(&t->random) < 0.4 * round;
            is_hyper[i] = is_held || strcmp(variable->name, "L") == 0;
        }
        check(t, is_hyper);
    }
}

static void try_seeds(seed_range seeds, bool is_structured) {
    size_t failure_count = 0, checked_count = 0;
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        trial t = {job_new(), seed, .random = random_seeded(seed, 0, RANDOM_START)};
        t.program = is_structured ? structured_program(&t) : random_program_new(t.job, seed);
        /* The general programs may have an index out of range on purpose. */
        if (job_run(t.job, compile, &t) ? !job_run(t.job, check_splits, &t) : is_structured) {
            print_error("seed %d: %s\n", (int)seed, job_error(t.job));
            print_error("%s\n", strstr(t.program.text, "model {"));
            failure_count++;
        }
        checked_count += t.checked_count;
        job_free(t.job);
    }
    assert_int_equal(failure_count, 0);
    assert_true(checked_count >= seeds.count);
}

static void forms_of_structured_programs_are_right(void **state) {
    try_seeds(*(seed_range *)*state, true);
}

static void forms_of_general_programs_are_right(void **state) {
    try_seeds(*(seed_range *)*state, false);
}

int main(int count, char **words) {
    seed_range seeds = {1, 200};
    if (count == 3)
        seeds = (seed_range){strtoull(words[1], NULL, 10), strtoull(words[2], NULL, 10)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(forms_of_structured_programs_are_right, &seeds),
        cmocka_unit_test_prestate(forms_of_general_programs_are_right, &seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
