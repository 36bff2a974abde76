/* Which changes are relabellings, and the choice of an image. */
#include "runtime/relabelling/hungarian.h"
#include "tests/support/compiling.h"
#include "tests/support/testing.h"

#include <math.h>

#define ROWS "transformed data { int N = 5; vector[N] y = [-2.1, -1.7, 0.4, 3.2, 2.6]'; }"

/* Two components, with further statements and generated quantities. */
#define TWO(statements, generated)                                                                 \
    ROWS "parameters { vector[2] m; vector<lower=0>[2] s; real<lower=0, upper=1> w; }"             \
         "model { m ~ normal(0, 5); s ~ exponential(1); for (v in y)"                              \
         "  target += log_mix(w, normal_lpdf(v | m[1], s[1]), normal_lpdf(v | m[2], "              \
         "s[2]));" statements "} generated quantities {" generated "}"

/* The term reads lp, which has each component's part in a row's density. */
#define MANY(count, term, generated)                                                               \
    ROWS "parameters { vector[" count "] m; simplex[" count "] w; }"                               \
         "model { m ~ normal(0, 5); for (v in y) { vector[size(m)] lp = log(w);"                   \
         "  for (k in 1:size(m)) lp[k] += student_t_lpdf(v | 4, m[k], 1);"                         \
         "  target += " term "; } } generated quantities {" generated "}"

#define LABELLED(weights, statements)                                                              \
    ROWS "priors { w ~ dirichlet(" weights "'); m[3] ~ normal(0, 5); z[N] ~ categorical(w); }"     \
         "model { y ~ normal(m[z], 1);" statements "}"

#define HIDDEN(transitions, first)                                                                 \
    ROWS "parameters { vector[3] m; " transitions "[3, 3] G; } model { m ~ normal(0, 5);"          \
         "  matrix[3, N] o; for (k in 1:3) o[k] = -square(y - m[k])';" first "; }"

#define FACTORS(count, prior, generated)                                                           \
    ROWS "parameters { matrix[N, " count "] e; matrix[3, " count "] l; }"                          \
         "model { to_vector(e) ~ std_normal(); to_vector(l) ~ " prior ";"                          \
         "  for (j in 1:3) y^j ~ normal(e * l[j]', 1); } generated quantities {" generated "}"

/* Two components whose densities come from a kernel, which only the data tell apart. */
#define OPAQUE(second)                                                                             \
    ROWS "parameters { real<lower=0> a; real<lower=0> b; } model {"                                \
         "  target += log_sum_exp(log_determinant([[a, 1], [2, 9]]),"                              \
         "                        log_determinant([[b, 1], [" second ", 9]])); }"

#define FLIP_FLOP(generated)                                                                       \
    ROWS "priors { a ~ lognormal(0, 1); e ~ lognormal(0, 1); c ~ lognormal(0, 1); }"               \
         "model { real volume = c / e;"                                                            \
         "  y ~ normal(a / volume / (a - e) * (exp(-e * y) - exp(-a * y)), 1); }"                  \
         "generated quantities {" generated "}"

/* The order of the group of relabellings, worked out by hand. */
static const struct {
    int order;
    const char *program;
} cases[] = {
    {2, TWO("", "")},
    {2, TWO("w ~ beta(3, 3);", "real least = min(m); real its_weight = m[1] < m[2] ? w : 1 - w;")},
    {2, TWO("", "real gap = m[1] - m[2]; vector[2] variances = square(s); real rest = 1 - w;")},
    {2, TWO("if (m[1] > 30) target += -1; if (m[2] > 30) target += -1;", "")},
    {2, TWO("", "real next = bernoulli_rng(w) ? normal_rng(m[1], s[1]) : normal_rng(m[2], s[2]);")},
    {2, TWO("", "real next = -1; while (next < 0) next = normal_rng(mean(m), 5);")},
    {1, TWO("w ~ beta(3, 3.000000001);", "")},
    {1, TWO("target += 1e-30 * m[1];", "")},
    {1, TWO("if (m[1] > 1e6) target += -1;", "")},
    {1, TWO("if (abs(m[2] - 7) < 1e-9 && s[1] > 50) reject(\"no\");", "")},
    {1, TWO("", "real ratio = s[1] / s[2];")},
    {1, TWO("", "int is_first = m[1] < m[2];")},
    {1, TWO("", "int is_far = m[1] > 50;")},
    {1, TWO("", "real nearly = m[1] + 1.000001 * m[2];")},
    {1, TWO("", "real next = normal_rng(m[1], 0.01);")},
    {6, MANY("3", "log_sum_exp(lp)", "vector[3] sorted = w[sort_indices_asc(m)];")},
    {6, MANY("3", "log_sum_exp(log_sum_exp(lp[1], lp[2]), lp[3])", "")},
    {6, MANY("3", "max(lp) + log(sum(exp(lp - max(lp))))", "int z = categorical_rng(w);")},
    {6, MANY("3", "log_sum_exp(lp)",
             "matrix[N, 3] p; for (n in 1:N) p[n] = log(softmax(9 * y[n] * m))';")},
    {120, MANY("5", "log_mix(w, lp - log(w))", "")},
    {2, MANY("3", "log_sum_exp(lp) + m[3]", "")},
    {1, MANY("3", "log_sum_exp(lp)", "vector[3] steps = cumulative_sum(m);")},
    {6, LABELLED("[2, 2, 2]", "")},
    {6, LABELLED("[2, 2, 2]", "for (n in 2:N) target += z[n] == z[n - 1];")},
    {2, LABELLED("[2, 2, 2]", "target += z[1] == 2;")},
    {1, LABELLED("[2, 2.01, 2.02]", "")},
    {1, LABELLED("[2, 2, 2]", "target += 1e-9 * sum(z);")},
    {6, HIDDEN("row_stochastic_matrix", "target += hmm_marginal(o, G, rep_vector(1. / 3, 3))")},
    {6, HIDDEN("column_stochastic_matrix",
               "target += hmm_marginal(o, G', (add_diag(-G, 1) + 1) \\ rep_vector(1, 3))")},
    {1, HIDDEN("row_stochastic_matrix", "target += hmm_marginal(o, G, [0.2, 0.3, 0.5]')")},
    {2, FACTORS("1", "cauchy(0, 1)", "matrix[3, 3] shared = tcrossprod(l);")},
    {48, FACTORS("3", "normal(0, 2)", "")},
    {2, FACTORS("2", "normal(1e-6, 2)", "")},
    {1, FACTORS("1", "normal(0, 2)", "real growth = exp(l[1, 1]);")},
    {2, OPAQUE("2")},
    {1, OPAQUE("2.000000000001")},
    {2, FLIP_FLOP("")},
    {1, FLIP_FLOP("real volume = c / e;")},
    {4, "priors { a ~ normal(0, 1); b ~ normal(0, 2); c ~ normal(0, 3); }"
        "model { 5 ~ normal(a * b * c, 1); }"},
    {1, "parameters { real<lower=0, upper=1> p; } model { 0.1 ~ normal(p * (1 - p), 0.01); }"},
    {1, "parameters { real<lower=0> a; real<lower=0, upper=9> b; } model { target += -a - b; }"},
};

/* The state's change must give the row's, whatever the compiler believes. */
static void check_generator(test_model *m, const symmetries *all, const involution *of_state,
                            const involution *of_row, const double *position) {
    size_t width = m->model->output_count;
    double *state = JOB_ARRAY(m->job, double, all->state_size);
    double *image = JOB_ARRAY(m->job, double, all->dimension);
    int64_t *discrete = JOB_ARRAY(m->job, int64_t, m->model->discrete_count + 1);
    symmetries_expand(all, position, state);
    for (size_t i = 0; i < m->model->discrete_count; i++)
        state[all->first_discrete + i] = (double)(discrete[i] = 1 + (int64_t)i % 3);
    compiled_set_discrete(m->work, discrete);
    assert_int_equal(compiling_density(m, position), RUN_OK);
    assert_int_equal(compiling_output(m, position), RUN_OK);
    double lp = m->lp_jacobian, *row = job_copy(m->job, m->row, width, sizeof *row);
    involution_apply(of_row, row);
    involution_apply(of_state, state);
    symmetries_project(all, state, image);
    for (size_t i = 0; i < m->model->discrete_count; i++)
        discrete[i] = (int64_t)state[all->first_discrete + i];
    compiled_set_discrete(m->work, discrete);
    assert_int_equal(compiling_density(m, image), RUN_OK);
    assert_near(m->lp_jacobian, lp, 1e-9);
    assert_int_equal(compiling_output(m, image), RUN_OK);
    for (size_t k = 0; k < width - all->redrawn.count; k++)
        assert_near(m->row[k], row[k], 1e-9);
}

static void test_only_true_relabellings_are_found(void **state) {
    (void)state;
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        test_model *m = compiling_require("m.model", cases[c].program, NULL);
        double *position = JOB_ARRAY(m->job, double, m->model->dimension);
        for (size_t i = 0; i < m->model->dimension; i++)
            position[i] = sin(1 + 2.5 * (double)i);
        const symmetries *all = m->model->find_symmetries(m->job, m->model, position);
        int order = 1;
        for (size_t g = 0; g < all->of_row.count; g++) {
            const label_group *group = &all->of_row.items[g];
            for (size_t k = 1; k <= group->label_count; k++)
                order *= (int)k * (group->has_flips ? 2 : 1);
            for (size_t i = 0; i < label_group_size(group); i++)
                check_generator(m, all, &all->of_state.items[g].generators[i],
                                &group->generators[i], position);
        }
        if (order != cases[c].order)
            fail_msg("%d images, not %d, in: %s", order, cases[c].order, cases[c].program);
        compiling_close(m);
    }
}

static double least_cost(assignment_costs costs, size_t count, size_t place, unsigned taken) {
    double least = place == count ? 0 : INFINITY;
    for (size_t label = 0; place < count && label < count; label++)
        if (!(taken >> label & 1))
            least = fmin(least, costs[place][label] +
                                    least_cost(costs, count, place + 1, taken | 1U << label));
    return least;
}

/* Small whole costs make many ties. */
static void test_an_assignment_is_the_cheapest_of_all(void **state) {
    (void)state;
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    for (size_t trial = 0; trial < 600; trial++) {
        size_t count = 1 + trial % 6, labels[SYMMETRY_MOST_LABELS];
        assignment_costs costs;
        for (size_t i = 0; i < count * count; i++)
            costs[i / count][i % count] = floor(random_uniform(&random) * (trial < 300 ? 4 : 1e6));
        assignment_solve(costs, count, labels);
        double total = 0;
        unsigned taken = 0;
        for (size_t place = 0; place < count; place++) {
            total += costs[place][labels[place]];
            taken |= 1U << labels[place];
        }
        assert_int_equal(taken, (1U << count) - 1);
        assert_true(total == least_cost(costs, count, 0, 0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_true_relabellings_are_found),
        cmocka_unit_test(test_an_assignment_is_the_cheapest_of_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
