/* Starts from the prior, on the scale that the user declared, against the priors' quantiles. */
#include "runtime/chain/prior_start.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>

enum { DRAWS = 200 };

/* Calls check on each start, with the model's output row filled. */
static void each_start(test_model *m, const model *model, void (*check)(const test_model *m)) {
    prior_starts *starts = prior_starts_new(m->job, model);
    random_stream random = random_seeded(1, 0, RANDOM_START);
    double *position = JOB_BLOCK(m->job, double, model->dimension);
    for (int i = 0; i < DRAWS; i++) {
        assert_true(prior_starts_draw(starts, &random, position));
        for (size_t k = 0; k < model->dimension; k++)
            assert_true(isfinite(position[k]));
        assert_int_equal(compiling_output(m, position), RUN_OK);
        check(m);
    }
    compiling_close(m);
}

/* Each element of the generated array `ok` is a claim about a start. */
static void check_claims(const test_model *m) {
    const model_variable *claims = &m->model->variables[m->model->variable_count - 1];
    assert_string_equal(claims->name, "ok");
    for (size_t i = 0; i < shape_size(&claims->shape); i++)
        if (m->row[claims->offset + i] != 1)
            fail_msg("claim %zu does not hold", i + 1);
}

static void claim(const char *name, const char *program, const char *data) {
    test_model *m = compiling_require(name, program, data);
    each_start(m, m->model, check_claims);
}

/* The median of three standard normals has the variance 1 - sqrt(3) / pi. */
static void a_start_is_the_median_of_three_draws(void **state) {
    (void)state;
    enum { COUNT = 4000 };
    test_model *m = compiling_require("a.model", "priors { x[4000] ~ normal(365, 10); }", NULL);
    random_stream random = random_seeded(1, 0, RANDOM_START), again = random;
    static double x[COUNT], y[COUNT];
    assert_true(prior_starts_draw(prior_starts_new(m->job, m->model), &random, x));
    assert_true(prior_starts_draw(prior_starts_new(m->job, m->model), &again, y));
    assert_memory_equal(x, y, sizeof x);
    double sum = 0, squares = 0, variance = 1 - sqrt(3) / M_PI;
    for (size_t i = 0; i < COUNT; i++) {
        sum += (x[i] - 365) / 10;
        squares += pow((x[i] - 365) / 10, 2);
    }
    assert_true(fabs(sum / COUNT) < 4 * sqrt(variance / COUNT));
    assert_true(fabs(squares / COUNT - variance) < 4 * variance * sqrt(2.0 / COUNT));
    compiling_close(m);
}

static void parents_come_first_wherever_they_are_written(void **state) {
    (void)state;
    claim("a.stan",
          "parameters { vector[5] theta; real mu; real<lower=0> tau; vector[4] walk;"
          "  vector<offset=mu, multiplier=tau>[3] scaled; vector[4] slid; }"
          "transformed parameters { real twice = 2 * mu; }"
          "model { theta ~ normal(twice, tau); scaled ~ normal(mu, tau);"
          "  for (t in 2:4) walk[t] ~ normal(walk[t - 1], 0.01); walk[1] ~ normal(mu, 50);"
          "  slid[1] ~ normal(-70, 1); slid[2:4] ~ normal(slid[1:3], 0.01);"
          "  target += normal_lpdf(mu | 500, 20) + lognormal_lpdf(tau | -2, 0.1); }"
          "generated quantities { array[5] int ok = {abs(mu - 500) < 80,"
          "  max(abs(theta - twice)) < 1, max(abs(scaled - mu)) < 1,"
          "  abs(walk[4] - walk[1]) < 0.1 && walk[1] > 250, abs(slid[4] + 70) < 5}; }",
          NULL);
}

static void bounds_and_truncations_hold(void **state) {
    (void)state;
    claim("a.stan",
          "data { vector[3] least; } parameters { real<lower=0> half; real<lower=100> beyond;"
          "  vector<lower=least>[3] each; real cut; real<upper=half> below; }"
          "model { half ~ normal(0, 1e6); beyond ~ std_normal(); each ~ normal(least, 1e6);"
          "  cut ~ normal(40, 10) T[45, ]; below ~ normal(half, 1e6); }"
          "generated quantities { array[5] int ok = {half > 100, beyond < 110,"
          "  min(each - least) > 100, cut > 45 && cut < 80, below < half - 100}; }",
          "{\"least\": [-5e7, 0, 9e7]}");
    claim("a.model",
          "data { factor g; column real y; }"
          "priors { real<lower=max(y)> top; top ~ normal(1000, 50); a ~ uniform(5, 6);"
          "  shifted = 10 * a; b ~ uniform(shifted, shifted + 1);"
          "  effect[g] ~ reference(normal(80, 1)); }"
          "generated quantities { ok = {top > 800, b > 50, effect[1] == 0, effect[3] > 70}; }",
          "g,y\na,1\nb,990\nc,3\n");
}

static void vague_priors_give_usable_values(void **state) {
    (void)state;
    claim("a.model",
          "priors { precision ~ gamma(0.001, 0.001); variance ~ inv_gamma(0.001, 0.001);"
          "  wide ~ cauchy(0, 1); p ~ beta(0.001, 0.001); x[3] ~ normal(0, 1 / sqrt(precision));"
          "  w ~ dirichlet(rep_vector(0.001, 4)); }"
          "generated quantities { ok = {abs(log(precision)) < 10, abs(log(variance)) < 10,"
          "  abs(wide) < 100, abs(logit(p)) < 10, min(w) > 1e-7}; }",
          NULL);
}

static void structures_are_drawn_whole(void **state) {
    (void)state;
    claim("a.stan",
          "parameters { ordered[3] cuts; positive_ordered[2] rates; simplex[3] w;"
          "  cholesky_factor_corr[3] L; array[2] vector[3] b; matrix[2, 2] m; cov_matrix[2] S; }"
          "model { cuts ~ normal(200, 5); rates ~ normal(2e4, 1e4); w ~ dirichlet([900, 90, 10]');"
          "  L ~ lkj_corr_cholesky(500); b ~ multi_normal_cholesky([30, 40, 50]', L);"
          "  to_vector(m) ~ normal(-9, 0.1); S ~ wishart(400, identity_matrix(2)); }"
          "generated quantities { array[7] int ok = {cuts[1] > 180 && cuts[3] < 220,"
          "  rates[1] > 100, w[1] > 0.85, abs(L[3, 1]) < 0.2, abs(b[2, 3] - 50) < 5, max(m) < -8,"
          "  S[2, 2] > 250}; }",
          NULL);
}

static void priors_may_be_collected_in_a_variable_or_be_the_users_own(void **state) {
    (void)state;
    claim("a.stan",
          "functions { real near_lpdf(real x, real m) { return -square(x - m); }"
          "  real near_rng(real m) { return normal_rng(m, sqrt(0.5)); } }"
          "parameters { real a; real<lower=0> s; real own; }"
          "transformed parameters { real lprior = 0; lprior += student_t_lpdf(a | 30, 170, 1);"
          "  lprior += normal_lpdf(s | 60, 1) - 1 * normal_lccdf(0 | 60, 1); }"
          "model { target += lprior; own ~ near(33); }"
          "generated quantities { array[3] int ok = {a > 160, s > 50, own > 29}; }",
          NULL);
}

static void discrete_parents_are_drawn_when_they_are_summed_out(void **state) {
    (void)state;
    test_model *m = compiling_require(
        "a.model", "priors { on ~ bernoulli(0.5); x ~ normal(on ? 100 : -100, 1); }", NULL);
    prior_starts *starts = prior_starts_new(m->job, m->model->sum_out(m->job, m->model));
    random_stream random = random_seeded(1, 0, RANDOM_START);
    int high = 0;
    for (int i = 0; i < DRAWS; i++) {
        double x;
        assert_true(prior_starts_draw(starts, &random, &x));
        assert_true(fabs(fabs(x) - 100) < 5);
        high += x > 0;
    }
    assert_true(abs(high - DRAWS / 2) < 4 * sqrt(DRAWS) / 2);
    compiling_close(m);
}

static void flat_parameters_are_left_unless_they_are_parents(void **state) {
    (void)state;
    test_model *m = compiling_require("a.stan",
                                      "parameters { real alone; real parent; real child; }"
                                      "model { child ~ normal(parent + 50, 0.01);"
                                      "  target += -square(alone); }",
                                      NULL);
    random_stream random = random_seeded(1, 0, RANDOM_START);
    double x[3];
    assert_true(prior_starts_draw(prior_starts_new(m->job, m->model), &random, x));
    assert_true(isnan(x[0]) && fabs(x[1]) < 2 && fabs(x[2] - x[1] - 50) < 0.05);
    compiling_close(m);

    const char *const hopeless[] = {"parameters { real a; } model { 1 ~ normal(a, 1); }",
                                    "parameters { real a; } model { a ~ normal(0, -exp(a)); }"};
    for (size_t i = 0; i < COUNT_OF(hopeless); i++) {
        m = compiling_require("a.stan", hopeless[i], NULL);
        assert_false(prior_starts_draw(prior_starts_new(m->job, m->model), &random, x));
        assert_true(isnan(x[0]));
        compiling_close(m);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_start_is_the_median_of_three_draws),
        cmocka_unit_test(parents_come_first_wherever_they_are_written),
        cmocka_unit_test(bounds_and_truncations_hold),
        cmocka_unit_test(vague_priors_give_usable_values),
        cmocka_unit_test(structures_are_drawn_whole),
        cmocka_unit_test(priors_may_be_collected_in_a_variable_or_be_the_users_own),
        cmocka_unit_test(discrete_parents_are_drawn_when_they_are_summed_out),
        cmocka_unit_test(flat_parameters_are_left_unless_they_are_parents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
