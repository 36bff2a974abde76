/* Which spellings of a model have a latent Gaussian form, how sparse it is, and that its
 * derivatives are the model's own. */
#include "tests/support/compiling.h"
#include "tests/support/form_check.h"
#include "tests/support/testing.h"

#include <string.h>

typedef enum { NO_FORM, NORMAL, GENERAL } outcome;

/* Group 5 has no rows, and the last column of D repeats the first. */
static const char data_block[] =
    "transformed data { int N = 300; int G = 12;"
    "  vector[N] y; vector[N] x; vector[N] w; matrix[N, 3] X; matrix[N, 40] Z; matrix[N, 4] D;"
    "  array[N] int g; array[N] int k; array[N] int hit; array[N] int grade; array[20] real t;"
    "  for (n in 1:N) {"
    "    y[n] = normal_rng(0, 1); x[n] = normal_rng(0, 1); w[n] = uniform_rng(0.5, 2);"
    "    for (j in 1:3) X[n, j] = normal_rng(0, 1);"
    "    for (j in 1:40) Z[n, j] = abs(j - n % 40) < 2 ? uniform_rng(0, 1) : 0;"
    "    g[n] = discrete_range_rng(1, G); if (g[n] == 5) g[n] = 6;"
    "    k[n] = poisson_rng(1.5); hit[n] = bernoulli_rng(0.4);"
    "    grade[n] = discrete_range_rng(1, 4); }"
    "  D = append_col(X, X[:, 1]);"
    "  for (i in 1:20) t[i] = i * 0.4; }";

typedef struct {
    size_t entries, longest_row, factors, predictors;
    bool has_running_values;
} form_size;

static void measure(form_size *size, const latent_rows *rows) {
    for (size_t r = 0; r < rows->count; r++) {
        size->entries += rows->starts[r + 1] - rows->starts[r];
        size->longest_row = MAX(size->longest_row, rows->starts[r + 1] - rows->starts[r]);
    }
}

typedef struct {
    test_model *m;
    const bool *is_hyper;
    const latent_form *form;
} finding_trial;

static void find_and_check(void *argument) {
    finding_trial *t = argument;
    const model *model = t->m->model;
    job *job = t->m->job;
    t->form = model->find_latent_form(job, model, t->is_hyper);
    random_stream random = random_seeded(1, 0, RANDOM_START);
    for (int round = 0; t->form && round < 3; round++) {
        form_errors errors = form_check(job, model, t->form, t->is_hyper, &random);
        if (!(errors.gradient < 1e-11 && errors.hessian < (errors.is_hessian_exact ? 1e-10 : 1e-6)))
            job_fail(job, "the errors are %g and %g", errors.gradient, errors.hessian);
    }
}

static const bool *flags_of(const test_model *m, const char *names) {
    bool *is_hyper = JOB_ARRAY(m->job, bool, m->model->dimension);
    name_list list = text_split(m->job, names);
    for (size_t i = 0; i < m->model->dimension; i++)
        is_hyper[i] = text_is_among(variable_holding(m->model->variables, i)->name, list);
    return is_hyper;
}

/* With no names, the hyperparameters are those that the default sampler chooses. */
static form_size expect_given(outcome expected, const char *hypers, const char *blocks) {
    job *job = job_new();
    test_model *m = compiling_require("a.stan", job_format(job, "%s %s", data_block, blocks), NULL);
    finding_trial t = {m, hypers ? flags_of(m, hypers) : form_check_hyperparameters(job, m->model),
                       NULL};
    if (!job_run(m->job, find_and_check, &t))
        fail_msg("%s, for %s", job_error(m->job), blocks);
    outcome found = !t.form ? NO_FORM : t.form->predictors.count ? GENERAL : NORMAL;
    if (found != expected)
        fail_msg("the outcome is %d, and not %d, for %s", found, expected, blocks);
    form_size size = {0};
    if (t.form) {
        size = (form_size){.factors = t.form->factor_count,
                           .predictors = t.form->predictors.count,
                           .has_running_values = t.form->elements.count > 0};
        measure(&size, &t.form->rows);
        measure(&size, &t.form->predictors);
    }
    compiling_close(m);
    job_free(job);
    return size;
}

static form_size expect(outcome expected, const char *blocks) {
    return expect_given(expected, NULL, blocks);
}

#define EFFECTS(more)                                                                              \
    "parameters { real a; real b; real<lower=0> tau; real<lower=0> sigma; vector[G] u; " more "}"
#define PRIORS "a ~ normal(0, 2); b ~ normal(0, 2); tau ~ exponential(1); sigma ~ exponential(1);"
#define GROUPED(more, likelihood)                                                                  \
    EFFECTS(more)                                                                                  \
    "model { " PRIORS " u ~ normal(0, tau); vector[N] eta = a + b * x + u[g];" likelihood "}"

static void group_effects_are_normal_in_every_spelling(void **state) {
    (void)state;
    const char *const programs[] = {
        GROUPED("", "y ~ normal(eta, sigma);"),
        GROUPED("", "for (n in 1:N) y[n] ~ normal(a + b * x[n] + u[g[n]], sigma);"),
        GROUPED("", "target += normal_lpdf(y | eta, sigma ./ sqrt(w));"),
        GROUPED("", "for (n in 1:N) target += w[n] * normal_lpdf(y[n] | eta[n], sigma);"),
        GROUPED("", "target += -dot_self(y - eta) / (2 * sigma^2) - N * log(sigma);"),
        GROUPED("", "target += (y' * eta - 0.5 * sum(eta .* eta)) / square(sigma);"),
        GROUPED("", "w ~ lognormal(eta, sigma);"),
        GROUPED("vector[3] c;", "y ~ normal_id_glm(X, eta, c, sigma);"),
        GROUPED("vector[4] c;", "y ~ normal(eta + D * c, sigma);"),
        GROUPED("", "y ~ normal(eta, sigma); u ~ normal(a, 3);"),
        GROUPED("", "y ~ normal(eta, sigma); sum(u) ~ normal(0, 0.01);"),
        GROUPED("", "y ~ normal(tau > 1 ? eta : -eta, sigma);"),
        GROUPED("", "if (tau > 1) y ~ normal(eta, sigma); else y ~ normal(a, 2 * sigma);"),
        EFFECTS("") "model { " PRIORS "u ~ std_normal(); y ~ normal(a + tau * u[g], sigma); }",
        EFFECTS("vector<offset=a, multiplier=tau>[G] v;") "model { " PRIORS
                                                          "v ~ normal(a, tau); y ~ normal(v[g], "
                                                          "sigma); }",
        EFFECTS("sum_to_zero_vector[G] v;") "model { " PRIORS
                                            "v ~ normal(0, tau); y ~ normal(a + v[g], sigma); }",
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_in_range(expect(NORMAL, programs[i]).factors, 3, 5);
}

static void scales_may_differ_by_row(void **state) {
    (void)state;
    expect(NORMAL, GROUPED("real c;", "y ~ normal(eta, sigma * exp(c * x));"));
    expect(GENERAL, GROUPED("real c;", "y ~ student_t(4, eta, sigma * exp(c * x));"));
    expect_given(
        NORMAL, "tau,sigma,local",
        EFFECTS("vector<lower=0>[40] local; vector[40] z;") "model { z ~ std_normal();"
                                                            "local ~ cauchy(0, 1); y ~ normal(Z * "
                                                            "(z .* local * tau), sigma); }");
}

static void other_likelihoods_have_one_predictor_a_row(void **state) {
    (void)state;
    const char *const programs[] = {
        GROUPED("", "hit ~ bernoulli_logit(eta);"),
        GROUPED("", "hit ~ bernoulli(inv_logit(eta));"),
        GROUPED("", "hit ~ bernoulli(Phi(eta));"),
        GROUPED("", "hit ~ bernoulli(inv_cloglog(0.3 * eta));"),
        GROUPED("", "k ~ binomial_logit(20, eta);"),
        GROUPED("", "k ~ poisson_log(eta + log(w));"),
        GROUPED("", "k ~ poisson(w .* exp(eta));"),
        GROUPED("", "k ~ neg_binomial_2_log(eta, sigma);"),
        GROUPED("", "k ~ neg_binomial_2(exp(eta), sigma);"),
        GROUPED("real<lower=1> nu;", "y ~ student_t(nu, eta, sigma);"),
        GROUPED("", "y ~ logistic(eta, sigma);"),
        GROUPED("", "y ~ double_exponential(eta, sigma);"),
        GROUPED("real alpha;", "y ~ skew_normal(eta, sigma, alpha);"),
        GROUPED("", "w ~ gamma(sigma, sigma * exp(-eta));"),
        GROUPED("", "w ~ weibull(sigma, exp(eta));"),
        GROUPED("", "w / 3 ~ beta(inv_logit(eta) * sigma, (1 - inv_logit(eta)) * sigma);"),
        GROUPED("ordered[3] c; vector[8] v;",
                "v ~ std_normal(); grade ~ ordered_logistic(eta, c);"),
        GROUPED("ordered[3] c; vector[8] v;", "v ~ std_normal(); grade ~ ordered_probit(eta, c);"),
        GROUPED("vector[3] c;", "hit ~ bernoulli_logit_glm(X, eta, c);"),
        GROUPED("vector[3] c;", "k ~ poisson_log_glm(X, eta, c);"),
        GROUPED("vector[3] c;", "k ~ neg_binomial_2_log_glm(X, eta, c, sigma);"),
        GROUPED("real<lower=0> c; vector[8] v;", "v ~ std_normal(); k ~ poisson_log(eta + c * w);"),
        GROUPED("", "for (n in 1:N) y[n] ~ normal(eta[n], sigma) T[-9, ];"),
        GROUPED("", "for (n in 1:N) target += hit[n] ? poisson_lccdf(k[n] | exp(eta[n]))"
                    "                                : poisson_log_lpmf(k[n] | eta[n]);"),
    };
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        assert_in_range(expect(GENERAL, programs[i]).predictors, 300, 302);
    const char *const mixtures[] = {
        GROUPED("real<lower=0, upper=1> p;",
                "for (n in 1:N) target += k[n] ? log1m(p) + poisson_log_lpmf(k[n] | eta[n])"
                "  : log_sum_exp(log(p), log1m(p) + poisson_log_lpmf(0 | eta[n]));"),
        GROUPED("real<lower=0, upper=1> p;",
                "for (n in 1:N) target += log_mix(p, normal_lpdf(y[n] | eta[n], sigma),"
                "                                 normal_lpdf(y[n] | eta[n], 5 * sigma));"),
    };
    for (size_t i = 0; i < COUNT_OF(mixtures); i++)
        assert_in_range(expect_given(GENERAL, "tau,sigma,p", mixtures[i]).predictors, 300, 302);
    expect(GENERAL,
           GROUPED("", "k ~ beta_binomial(20, inv_logit(eta) * sigma, inv_logit(-eta) * sigma);"));
}

#define BRMS(likelihood)                                                                           \
    "parameters { vector[3] b; real Intercept; vector[40] zs; vector<lower=0>[1] sds;"             \
    "  real<lower=0> sigma; vector<lower=0>[2] sd_1; matrix[2, G] z_1; cholesky_factor_corr[2] L;" \
    "  vector<lower=0>[1] sd_2; array[1] vector[4] z_2; }"                                         \
    "transformed parameters { vector[40] s = sds[1] * zs;"                                         \
    "  matrix[G, 2] r_1 = transpose(diag_pre_multiply(sd_1, L) * z_1);"                            \
    "  vector[G] r_1_1 = r_1[:, 1]; vector[G] r_1_2 = r_1[:, 2];"                                  \
    "  vector[4] r_2_1 = sd_2[1] * z_2[1]; real lprior = 0;"                                       \
    "  lprior += student_t_lpdf(Intercept | 3, 0.1, 2.5);"                                         \
    "  lprior += student_t_lpdf(sds | 3, 0, 2.5) - student_t_lccdf(0 | 3, 0, 2.5);"                \
    "  lprior += student_t_lpdf(sd_1 | 3, 0, 2.5) - 2 * student_t_lccdf(0 | 3, 0, 2.5);"           \
    "  lprior += lkj_corr_cholesky_lpdf(L | 1); }"                                                 \
    "model { vector[N] mu = rep_vector(0.0, N); mu += Intercept + Z * s;"                          \
    "  for (n in 1:N) mu[n] += r_1_1[g[n]] * w[n] + r_1_2[g[n]] * x[n] + r_2_1[grade[n]] * w[n];"  \
    "  target += " likelihood "; target += lprior; target += std_normal_lpdf(zs);"                 \
    "  target += std_normal_lpdf(to_vector(z_1)); target += std_normal_lpdf(z_2[1]); }"

static void programs_are_found_as_brms_writes_them(void **state) {
    (void)state;
    form_size size = expect(GENERAL, BRMS("normal_id_glm_lpdf(y | X, mu, b, sigma)"));
    assert_int_equal(size.predictors, 1);
    assert_in_range(size.factors, 1, 8);
    assert_in_range(size.longest_row, 1, 12);
    size = expect(GENERAL, BRMS("bernoulli_logit_glm_lpmf(hit | X, mu, b)"));
    assert_int_equal(size.predictors, 301);
    size = expect(GENERAL, BRMS("poisson_log_lpmf(k | mu + X * b)"));
    assert_int_equal(size.predictors, 301);
}

#define CORRELATED(order, prior)                                                                   \
    "parameters { vector<lower=0>[" order "] tau; cholesky_factor_corr[" order "] L;"              \
    "  array[G] vector[" order "] u; vector[" order "] m; }"                                       \
    "model { matrix[" order "," order "] F = diag_pre_multiply(tau, L); " prior ";"                \
    "  for (n in 1:N) y[n] ~ normal(u[g[n], 1] + u[g[n], 2] * x[n], 1); }"
#define PROCESS(rest)                                                                              \
    "parameters { real<lower=0> amp; real<lower=0> len; vector[20] f; }"                           \
    "model { matrix[20, 20] K = add_diag(gp_exp_quad_cov(t, amp, len), 0.1); " rest "}"

static void matrices_of_hyperparameters_are_factors(void **state) {
    (void)state;
    expect(NORMAL, CORRELATED("2", "u ~ multi_normal_cholesky(m, F)"));
    expect(NORMAL, CORRELATED("3", "u ~ multi_normal(m, tcrossprod(F))"));
    expect(NORMAL, CORRELATED("3", "u ~ multi_normal_prec(m, tcrossprod(F))"));
    expect(NORMAL, CORRELATED("4", "for (j in 1:G) u[j] ~ multi_normal_cholesky(m, F)"));
    expect_given(NORMAL, "tau,L", CORRELATED("9", "u ~ multi_normal_cholesky(m, F)"));
    expect(GENERAL, PROCESS("f ~ multi_normal(rep_vector(0, 20), K); k[1:20] ~ poisson_log(f);"));
    expect(GENERAL, PROCESS("f ~ std_normal(); k[1:20] ~ poisson_log(cholesky_decompose(K) * f);"));
    expect(NORMAL, PROCESS("target += -0.5 * f' * (K \\ f);"));
    expect(NORMAL, PROCESS("target += -0.5 * quad_form(inverse_spd(K), f);"));
    expect(NORMAL, PROCESS("target += -0.5 * trace(crossprod(to_matrix(f, 10, 2))) / amp;"));
    expect(NORMAL,
           PROCESS("f ~ multi_normal(y[1:20], add_diag(gp_exp_quad_cov(t, 1.0, 2.0), 1));"));
}

#define SERIES(states)                                                                             \
    "parameters { real mu; real<lower=-1, upper=1> phi; real<lower=0> tau; vector[N] z; }"         \
    "model { vector[N] h; z ~ std_normal(); " states "}"
#define RECURRENCE                                                                                 \
    "h[1] = mu + tau * z[1]; for (n in 2:N) h[n] = mu + phi * (h[n - 1] - mu) + tau * z[n];"

static void running_values_keep_the_rows_short(void **state) {
    (void)state;
    const struct {
        outcome expected;
        const char *blocks;
    } cases[] = {
        {NORMAL, SERIES("y ~ normal(mu + tau * cumulative_sum(z), 1);")},
        {NORMAL, SERIES("y ~ normal(cumulative_sum(cumulative_sum(tau * z)), 1);")},
        {NORMAL, SERIES(RECURRENCE "y ~ normal(h, 1);")},
        {GENERAL, SERIES(RECURRENCE "y ~ normal(0, exp(h / 2));")},
        {GENERAL, SERIES("h = tau * z; h[1] /= sqrt(1 - phi^2); h += mu;"
                         "for (n in 2:N) h[n] += phi * (h[n - 1] - mu); k ~ poisson_log(h);")},
        {NORMAL, SERIES("h = tau * z + x; for (n in 2:N) h[n] += phi * h[n - 1] + mu * w[n];"
                        "y ~ normal(h, 1);")},
        {NORMAL, SERIES("h[N] = z[N]; for (n in 1:N - 1) h[N - n] = z[N - n] + phi * h[N - n + 1];"
                        "y ~ normal(h, 1);")},
        {NORMAL, SERIES("real level = 0; real slope = 0; for (n in 1:N) {"
                        "slope += tau * z[n]; level += slope; h[n] = level; } y ~ normal(h, 1);")},
        {NORMAL,
         SERIES("vector[2] s = [0, 0]'; for (n in 1:N %/% 2) {"
                "s = [[phi, 0.1], [0.2, phi]] * s + [[tau, 0], [phi, 1]] * z[2 * n - 1:2 * n];"
                "y[2 * n - 1:2 * n] ~ normal(s, 1); }")},
        {NORMAL, SERIES("real s = 0; for (n in 1:N) { s = phi * s + tau * z[n];"
                        "y[n] ~ normal(mu + s, 1); }")},
        {NORMAL, SERIES("h[1:3] = z[1:3]; for (n in 4:N) h[n] = tau * z[n] - sum(h[n - 3:n - 1]);"
                        "y ~ normal(h, 1);")},
        {NORMAL, SERIES("y ~ normal(tau * z, 1); sum(z) ~ normal(0, 0.001 * N);")},
        {NORMAL, SERIES("y ~ normal(tau * z, 1); w' * z ~ normal(mu, 1);")},
        {NORMAL, SERIES("y ~ normal(mu + tau * (z - mean(z)), 1);")},
        {GENERAL, "parameters { real<lower=0> tau; sum_to_zero_vector[N] s; } model {"
                  "target += -0.5 * dot_self(s[2:N] - s[1:N - 1]); k ~ poisson_log(tau * s); }"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        form_size size = expect_given(cases[i].expected, "phi,tau", cases[i].blocks);
        assert_true(size.has_running_values);
        assert_in_range(size.entries, 300, 8 * 300);
        assert_in_range(size.factors, 1, 100);
    }
    form_size months = expect_given(
        NORMAL, "phi,tau",
        SERIES("h[1:11] = z[1:11]; for (n in 12:N) h[n] = -sum(h[n - 11:n - 1]) + tau * z[n];"
               "y ~ normal(h, 1);"));
    assert_in_range(months.entries, 300, 30 * 300);
}

static void a_long_regression_keeps_its_coefficients(void **state) {
    (void)state;
    form_size size = expect(GENERAL, "parameters { vector[100] c; } model { c ~ std_normal();"
                                     "for (n in 1:N) { real eta = 0;"
                                     "  for (j in 1:100) eta += x[1 + (n * j) % N] * c[j] / 10;"
                                     "  k[n] ~ poisson_log(eta); } }");
    assert_false(size.has_running_values);
}

/* A moving average has no sparse inverse, and a recurrence with no noise has no states. */
static void other_recurrences_are_written_out(void **state) {
    (void)state;
    expect(NORMAL,
           SERIES("h[1] = z[1]; for (n in 2:N) h[n] = phi * h[n - 1] + z[n] + tau * z[n - 1];"
                  "y ~ normal(h, 1);"));
    expect(NORMAL, SERIES("h[1] = z[1]; for (n in 2:N) h[n] = phi * h[n - 1] + mu * x[n] + z[2];"
                          "y ~ normal(h, 1);"));
}

static void near_misses_are_refused_or_general(void **state) {
    (void)state;
    const char *scales = "tau,sigma";
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(eta + 1e-9 * square(u[g]), sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(a + b * u[g], sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(eta, sigma * exp(u[g]));"));
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(a + fmax(u[g], -9), sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "if (b > 0) y ~ normal(eta, sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(u[1 + (b > 0)], sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "y ~ normal(a + sort_asc(u)[g], sigma);"));
    expect_given(NO_FORM, scales, GROUPED("", "grade ~ categorical_logit(u[1:4]);"));
    expect_given(NO_FORM, scales, GROUPED("vector<lower=0>[G] v;", "y ~ normal(a + v[g], sigma);"));
    expect_given(NO_FORM, "sigma", GROUPED("", "y ~ normal(eta, sigma);"));
    expect_given(NO_FORM, "a,b,tau,sigma,u", GROUPED("", "y ~ normal(eta, sigma);"));

    expect_given(GENERAL, scales, GROUPED("", "k ~ poisson_log(eta + 1e-9 * square(eta));"));
    expect_given(GENERAL, scales, GROUPED("", "y ~ normal(eta, sigma * exp(0.1 * eta));"));
    expect_given(GENERAL, scales, GROUPED("", "y ~ normal(eta, sigma); u ~ cauchy(0, 1);"));
    expect_given(GENERAL, scales, GROUPED("", "if (b > 0) target += -b * b;"));
    expect_given(GENERAL, scales, GROUPED("", "for (j in 1:G) u[j] ~ normal(a, 1) T[-9, 9];"));
    expect_given(GENERAL, scales, GROUPED("vector<lower=0, upper=3>[G] v;", "v ~ normal(1, tau);"));
    /* The model's own density enforces a wall. */
    expect_given(NORMAL, scales, GROUPED("", "for (j in 1:G) u[j] ~ normal(0, tau) T[-9, 9];"));
    expect_given(NORMAL, scales, GROUPED("", "b ~ uniform(-9, 9); if (a > 9) reject(\"far\");"));
}

static void a_model_with_discrete_parameters_has_no_form(void **state) {
    (void)state;
    test_model *m = compiling_require(
        "a.model",
        "priors { z ~ bernoulli(0.5); u ~ normal(z, 1); } likelihood { 1.0 ~ normal(u, 1); }",
        NULL);
    const model *summed = m->model->sum_out(m->job, m->model);
    assert_null(m->model->find_latent_form(m->job, m->model, (bool[]){false}));
    assert_null(summed->find_latent_form(m->job, summed, (bool[]){false}));
    compiling_close(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(group_effects_are_normal_in_every_spelling),
        cmocka_unit_test(scales_may_differ_by_row),
        cmocka_unit_test(other_likelihoods_have_one_predictor_a_row),
        cmocka_unit_test(programs_are_found_as_brms_writes_them),
        cmocka_unit_test(matrices_of_hyperparameters_are_factors),
        cmocka_unit_test(running_values_keep_the_rows_short),
        cmocka_unit_test(a_long_regression_keeps_its_coefficients),
        cmocka_unit_test(other_recurrences_are_written_out),
        cmocka_unit_test(near_misses_are_refused_or_general),
        cmocka_unit_test(a_model_with_discrete_parameters_has_no_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
