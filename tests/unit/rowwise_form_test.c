/* That a rowwise form is the model's density, that its bounds hold, and that the subsampled test is
 * exact however poor the surrogate. */
#include "runtime/subsampling/moves.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <string.h>

static const char head[] =
    "transformed data { int N = 1100; vector[N] y; vector[N] x; vector[N] w; matrix[N, 3] X;"
    "  matrix[N, 40] Z; array[N] int g; array[N] int k; array[N] int hit;"
    "  for (n in 1:N) {"
    "    y[n] = normal_rng(0, 1); x[n] = normal_rng(0, 1); w[n] = uniform_rng(0.5, 2);"
    "    for (j in 1:3) X[n, j] = normal_rng(0, 1);"
    "    for (j in 1:40) Z[n, j] = normal_rng(0, 0.2);"
    "    g[n] = discrete_range_rng(1, 3); k[n] = poisson_rng(1.5); hit[n] = bernoulli_rng(0.4); } "
    "}";
static const char regression[] = "real a; vector[3] b; vector[40] c; real<lower=0> s, nu;";

static test_model *open_model(const char *parameters, const char *statements) {
    job *job = job_new();
    const char *text =
        job_format(job, "%s parameters { %s } model { %s }", head, parameters, statements);
    test_model *m = compiling_require("a.stan", text, NULL);
    job_free(job);
    return m;
}

/* A region with the same radius for every input. */
static row_region ball(job *job, const rowwise_form *form, const double *centre, double radius) {
    row_region region = {job_alloc(job, form->loop_count, sizeof *region.ellipsoids)};
    for (size_t loop = 0; loop < form->loop_count; loop++)
        for (size_t k = 0; k < form->loops[loop].predictor_count; k++) {
            const row_predictor *p = &form->loops[loop].predictors[k];
            student_t *made = &region.ellipsoids[loop][k];
            *made = student_t_new(job, p->count, 1);
            for (size_t j = 0; j < p->count; j++) {
                made->centre[j] = centre[p->inputs[j]];
                made->factor[j * p->count + j] = radius;
            }
        }
    return region;
}

/* Its totals are left as the bounds themselves. */
static subsampling_plan plan_at(test_model *m, const double *centre, double radius, double limit) {
    const rowwise_form *form = m->model->find_rowwise_form(m->job, m->model);
    assert_non_null(form);
    row_surrogate_space space = row_surrogate_space_new(m->job, form);
    quadratic *q = JOB_NEW(m->job, quadratic);
    *q = quadratic_new(m->job, form->input_count);
    row_surrogate_rest(&space, centre);
    memcpy(q->centre, space.inputs, form->input_count * sizeof(double));
    subsampling_plan plan = {form, .region = ball(m->job, form, q->centre, radius),
                             .totals = JOB_ARRAY(m->job, double, form->row_count)};
    assert_true(row_sums_add_bounded(space.reader, plan.region, limit, SIZE_MAX, q, plan.totals));
    LIST(int64_t) exact = {0};
    for (size_t i = 0; i < form->row_count; i++)
        if (!(plan.totals[i] <= limit)) {
            LIST_PUSH(m->job, exact, (int64_t)i);
            plan.totals[i] = 0;
        }
    plan.surrogate = (row_surrogate){q, {exact.count, .rows = exact.items}};
    return plan;
}

/* At points in the region, the excesses keep within their bounds, and make the surrogate up to the
 * model's density. Returns the share of rows whose bound is past the limit. */
static double check_bounds(const char *statements, double limit) {
    enum { DIMENSION = 46, POINTS = 40 };
    test_model *m = open_model(regression, statements);
    if (!m->model->find_rowwise_form(m->job, m->model))
        fail_msg("%s has no form", statements);
    random_stream random = random_seeded(1, 0, RANDOM_START);
    double centre[DIMENSION], place[DIMENSION];
    for (size_t i = 0; i < DIMENSION; i++)
        centre[i] = 0.3 * random_normal(&random);
    subsampling_plan plan = plan_at(m, centre, 0.15, limit);
    row_surrogate_space space = row_surrogate_space_new(m->job, plan.form);
    row_set all = {.count = plan.form->row_count}, exact = plan.surrogate.rows;
    double *excesses = JOB_ARRAY(m->job, double, all.count), furthest = 0;
    const double *middle = plan.surrogate.quadratic->centre;
    for (int point = 0; point < POINTS; point++) {
        random_fill_normal(&random, place, DIMENSION);
        for (size_t i = 0; i < DIMENSION; i++)
            place[i] = centre[i] + 0.1 * pow(0.4, point % 4) * place[i];
        double lp = row_surrogate_density(&space, plan.surrogate, place);
        double reach = row_region_reach(plan.form, plan.region, space.inputs);
        if (reach > 1)
            continue;
        furthest = fmax(furthest, reach);
        row_sums_find_excesses(space.reader, all, middle, middle, space.inputs, excesses);
        for (size_t i = 0, next = 0; i < all.count; i++)
            if (next < exact.count && exact.rows[next] == (int64_t)i)
                next++;
            else if (fabs(excesses[i]) <= row_bound_share(reach) * plan.totals[i])
                lp += excesses[i];
            else
                fail_msg("%s: %g is past %g at %g", statements, excesses[i], plan.totals[i], reach);
        if (compiling_density(m, place) != RUN_OK || !isfinite(m->lp_jacobian))
            assert_true(lp == -INFINITY);
        else if (!(fabs(lp - m->lp_jacobian) < 1e-8))
            fail_msg("%s: %.12g is not %.12g", statements, lp, m->lp_jacobian);
    }
    assert_true(furthest > 0.5);
    compiling_close(m);
    return (double)exact.count / (double)all.count;
}

static void smooth_terms_are_bounded(void **state) {
    (void)state;
    static const char *const smooth[] = {
        "hit ~ bernoulli_logit(a + X * b);",
        "target += bernoulli_logit_glm_lpmf(hit | Z, a, c);",
        "for (n in 1:N) hit[n] ~ bernoulli(inv_logit(a * x[n] + b[g[n]]));",
        "for (n in 1:N) { real e = a + X[n] * b;"
        "  if (hit[n]) target += log_inv_logit(e); else target += log1m_inv_logit(e); }",
        "for (n in 1:N) { real e = a + X[n] * b;"
        "  target += hit[n] ? std_normal_lcdf(e) : std_normal_lccdf(e); }",
        "hit ~ bernoulli(Phi(a + X * b));",
        "k ~ poisson_log(log(w) + a + X * b); hit ~ bernoulli_logit(s * x);",
        "k ~ binomial_logit(20, a + X * b);",
        "k ~ neg_binomial_2_log(a + X * b, s);",
        "y ~ student_t(nu, a + X * b, s);",
        "y ~ cauchy(a + X * b, 1);",
        "w ~ gamma(s, s * exp(-(a + X * b)));",
        "w ~ weibull(s, exp(a + X * b));",
        "for (n in 1:N) if (hit[n]) target += sqrt(3 + a * x[n] ^ 2 / 9); else"
        "  target += erf(a + b[1] * x[n]) * expm1(b[2] * y[n]) + (2 + a * w[n] / 2) ^ s;",
    };
    for (size_t i = 0; i < COUNT_OF(smooth); i++)
        if (check_bounds(smooth[i], 1e4) > 0.05)
            fail_msg("%s has too few bounds", smooth[i]);
}

static void rows_at_kinks_and_walls_are_left_exact(void **state) {
    (void)state;
    static const char *const rough[] = {
        "y ~ double_exponential(a + X * b, s);",
        "for (n in 1:N) target += fmax(a + x[n] * b[1], y[n]) + (a + x[n] * b[2] > 0);",
        "for (n in 1:N) if (a + x[n] * b[1] < -0.2) reject(\"low\"); else target += a * y[n];",
        "for (n in 1:N) target += sin(a * x[n]);",
    };
    for (size_t i = 0; i < COUNT_OF(rough); i++)
        if (check_bounds(rough[i], 1) < 0.01)
            fail_msg("%s has too many bounds", rough[i]);
}

static void rows_that_depend_on_each_other_have_no_form(void **state) {
    (void)state;
    static const char *const linked[] = {
        "real e = 0; for (n in 1:N) { e = tanh(a * e) + x[n]; y[n] ~ normal(e, s); }",
        "target += log(sum(exp(a + X * b)));",
        "hit ~ bernoulli_logit(a + X * b); target += sin(target());",
    };
    for (size_t i = 0; i < COUNT_OF(linked); i++) {
        test_model *m = open_model(regression, linked[i]);
        assert_null(m->model->find_rowwise_form(m->job, m->model));
        compiling_close(m);
    }
}

typedef struct {
    double mean, sd;
} moments;

static moments integrate(test_model *m, row_surrogate_space *space, const row_surrogate *s) {
    double sums[3] = {0}, top = NAN;
    for (int k = -300; k <= 300; k++) {
        double a = k / 100.0;
        compiling_density(m, &a);
        double lp = s ? row_surrogate_density(space, *s, &a) : m->lp_jacobian;
        top = isnan(top) ? lp : top;
        for (int power = 0; power < 3; power++)
            sums[power] += exp(lp - top) * pow(a, power);
    }
    double mean = sums[1] / sums[0];
    return (moments){mean, sqrt(sums[2] / sums[0] - mean * mean)};
}

/* The rows are expanded far from the mode, the skew is wrong, and the region is too small. */
static void the_test_corrects_a_poor_surrogate(void **state) {
    (void)state;
    enum { BATCHES = 40, LENGTH = 1000 };
    test_model *m =
        open_model("real a;", "for (n in 1:N) target += 0.01 * (a * w[n] - exp(a * w[n]));");
    subsampling_plan plan = plan_at(m, &(double){0.3}, 0.75, 0.02);
    for (size_t i = 1; i < plan.form->row_count; i++)
        plan.totals[i] += plan.totals[i - 1];
    plan.proposal = student_t_new(m->job, 1, 6);
    plan.proposal.factor[0] = 0.25;
    plan.steps = 3;
    plan.top_density = -11;
    LIST_PUSH(m->job, plan.skews, (scale_skew){.sd = 0.25, .cubic = 0.03});
    subsampler *s = subsampler_new(m->job, &plan);
    chain *chain = chain_new(m->job, m->model, 1, 0, 1);
    moments truth = integrate(m, NULL, NULL), wrong = integrate(m, &s->space, &plan.surrogate);
    double sums[2] = {0}, squares[2] = {0};
    for (int batch = 0; batch < BATCHES; batch++) {
        double errors[2] = {0};
        for (int i = 0; i < LENGTH; i++) {
            subsampler_move(s, chain, &chain->random);
            double z = (chain->here->position[0] - truth.mean) / truth.sd;
            errors[0] += z / LENGTH;
            errors[1] += (z * z - 1) / LENGTH;
        }
        for (int k = 0; k < 2; k++) {
            sums[k] += errors[k];
            squares[k] += errors[k] * errors[k];
        }
    }
    /* Within four standard errors, where the surrogate is out by over eight. */
    assert_true(fabs(wrong.mean - truth.mean) / truth.sd * BATCHES > 8 * sqrt(squares[0]));
    for (int k = 0; k < 2; k++)
        assert_true(fabs(sums[k]) < 4 * sqrt(squares[k]));
    assert_true(plan.surrogate.rows.count > 0);
    assert_true(s->counts.passes > 0.01 * s->counts.tests &&
                s->counts.passes < s->counts.tests / 4);
    compiling_close(m);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(smooth_terms_are_bounded),
        cmocka_unit_test(rows_at_kinks_and_walls_are_left_exact),
        cmocka_unit_test(rows_that_depend_on_each_other_have_no_form),
        cmocka_unit_test(the_test_corrects_a_poor_surrogate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
