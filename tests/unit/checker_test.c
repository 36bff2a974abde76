/* What the checker makes of good programs. */
#include "base/text.h"
#include "tests/support/front.h"
#include "tests/support/testing.h"

#include <string.h>

static int make_job(void **state) {
    *state = job_new();
    return 0;
}

static int free_job(void **state) {
    job_free(*state);
    return 0;
}

static ast_program *checked(job *job, const char *path, const char *text) {
    ast_program *program = front_try(job, path, text);
    if (!program)
        fail_msg("%s", job_error(job));
    return program;
}

static const ast_variable *variable_named(const ast_program *program, const char *name) {
    for (int block = 0; block < BLOCK_COUNT; block++) {
        for (size_t i = 0; i < program->blocks[block].count; i++) {
            const ast_statement *statement = program->blocks[block].items[i];
            if (statement->kind == STATEMENT_DECLARE &&
                strcmp(statement->variable->name, name) == 0)
                return statement->variable;
        }
    }
    fail_msg("there is no '%s'", name);
    return NULL;
}

static const ast_expression *value_of(job *job, const char *path, const char *expression) {
    const char *columns = strstr(path, ".model") ? "factor g; factor h;" : "";
    const char *text =
        job_format(job,
                   "data { int k; real r; vector[2] v; row_vector[2] w; matrix[2, 2] m;"
                   "array[2] int n; array[2] real a; array[2] vector[2] u;"
                   "tuple(real, tuple(int, vector[2])) t; %s }"
                   "generated quantities { print(%s); }",
                   columns, expression);
    return checked(job, path, text)->blocks[BLOCK_GENERATED_QUANTITIES].items[0]->items.items[0];
}

typedef const char *const pair[2];

static void expect_types(job *job, const char *path, const pair *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        assert_string_equal(job_format(job, "%s: %s", rows[i][0],
                                       check_type_name(job, value_of(job, path, rows[i][0])->type)),
                            job_format(job, "%s: %s", rows[i][0], rows[i][1]));
}

static void stan_expressions_have_stans_types(void **state) {
    static const pair rows[] = {{"k / 2", "int"},
                                {"1 / v", "vector"},
                                {"k ^ 2", "real"},
                                {"k %/% 2", "int"},
                                {"w * v", "real"},
                                {"v * w", "matrix"},
                                {"m * v", "vector"},
                                {"m \\ v", "vector"},
                                {"w / m", "row_vector"},
                                {"v'", "row_vector"},
                                {"v .* v", "vector"},
                                {"2 .^ m", "matrix"},
                                {"-n", "array[] int"},
                                {"k ? 1 : r", "real"},
                                {"m[1]", "row_vector"},
                                {"m[:, 1]", "vector"},
                                {"m[n, n]", "matrix"},
                                {"m[, 2:]", "matrix"},
                                {"u[n, 1]", "array[] real"},
                                {"u[1][n]", "vector"},
                                {"t.2.2", "vector"},
                                {"{k, r}", "array[] real"},
                                {"[w, w]", "matrix"},
                                {"[]", "row_vector"},
                                {"{(1, r), (r, 1)}", "array[] tuple(real, real)"},
                                {"exp(n)", "array[] real"},
                                {"exp(u)", "array[] vector"},
                                {"abs(n)", "array[] int"},
                                {"sum(n)", "int"},
                                {"normal_lpdf(v | a, 1)", "real"},
                                {"normal_cdf(v | 0, 1)", "real"},
                                {"poisson_rng(w)", "array[] int"},
                                {"multi_normal_rng(u, m)", "array[] vector"}};
    expect_types(*state, "m.stan", rows, COUNT_OF(rows));
}

static void model_files_work_element_by_element(void **state) {
    static const pair rows[] = {{"k / 2", "real"},
                                {"v * v", "vector"},
                                {"n * v", "vector"},
                                {"n + 1", "array[] int"},
                                {"n / 2", "array[] real"},
                                {"v ^ 2", "vector"},
                                {"v > 0 && n", "array[] int"},
                                {"n > 0 ? r : 0", "vector"},
                                {"k ? v : 0", "vector"},
                                {"m * n", "vector"},
                                {"w * v", "real"},
                                {"softmax(a)", "vector"},
                                {"m[g, h]", "vector"},
                                {"u[g, h]", "array[] real"},
                                {"m[g, n]", "matrix"},
                                {"g == \"A\"", "array[] int"},
                                {"levels(g)", "int"}};
    expect_types(*state, "m.model", rows, COUNT_OF(rows));
}

static const char *bracketed(job *job, const ast_expression *node) {
    static const char *const signs[] = {"-", "!",  "+", "-",  "*",  "/",  "%/%", "%",
                                        "<", "<=", ">", ">=", "==", "!=", "&&",  "||"};
    if (node->kind == EXPRESSION_INTEGER || node->kind == EXPRESSION_REAL)
        return job_format(job, "%g",
                          node->kind == EXPRESSION_REAL ? node->real : (double)node->integer);
    if (node->kind == EXPRESSION_VARIABLE)
        return node->text;
    if (node->kind == EXPRESSION_CONVERT)
        return bracketed(job, node->operands.items[0]);
    text out = {0};
    const char *name = node->text ? node->text : "?";
    text_append(job, &out, "(%s",
                node->kind == EXPRESSION_OPERATOR ? signs[node->operation] : name);
    for (size_t i = 0; i < node->operands.count; i++)
        text_append(job, &out, " %s", bracketed(job, node->operands.items[i]));
    return job_format(job, "%s)", text_string(&out));
}

static void operators_bind_as_in_stan(void **state) {
    static const pair rows[] = {{"-r ^ 2", "(- (pow r 2))"},
                                {"2 ^ -r ^ 3", "(pow 2 (- (pow r 3)))"},
                                {"r - 1 - 2", "(- (- r 1) 2)"},
                                {"k * 5 %/% 2", "(* k (%/% 5 2))"},
                                {"r<-1", "(< r -1)"},
                                {"k || k && k == 1 < 2", "(|| k (&& k (== k (< 1 2))))"},
                                {"k ? 1 : k ? 2 : 3", "(? k 1 (? k 2 3))"},
                                {"!r", "(! (!= r 0))"},
                                {"1_000 + .5e1 + 2.", "(+ (+ 1000 5) 2)"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(bracketed(*state, value_of(*state, "m.stan", rows[i][0])), rows[i][1]);
}

static const char *describe_prior(job *job, const char *statements) {
    const char *text =
        job_format(job, "data { factor g; factor h; real m; } priors { %s }", statements);
    const ast_variable *x = variable_named(checked(job, "m.model", text), "x");
    const ast_layout *layout = x->layout;
    return job_format(job, "%s %s %s",
                      layout->constraint ? ast_constraints[layout->constraint].keyword
                                         : check_type_name(job, x->type),
                      layout->lower ? bracketed(job, layout->lower) : "_",
                      layout->upper ? bracketed(job, layout->upper) : "_");
}

static void priors_give_types_and_supports(void **state) {
    static const pair rows[] = {
        {"x ~ normal(0, 1);", "real _ _"},
        {"x[g] ~ beta(1, 1);", "vector 0 1"},
        {"x[g, h] ~ gamma(2, 1);", "matrix 0 _"},
        {"x ~ uniform(m, 3);", "real m 3"},
        {"x ~ normal(0, 1) T[m, ];", "real m _"},
        {"real<upper=5> x ~ gamma(2, 1);", "real 0 5"},
        {"real<lower=m> x ~ gamma(2, 1);", "real (fmax m 0) _"},
        {"x[3] ~ discrete_range(2, 7);", "array[] int 2 7"},
        {"x ~ dirichlet([1, 1]');", "simplex _ _"},
        {"x[g] ~ multi_normal([0]', [[1]]);", "array[] vector _ _"},
        {"ordered[2] x ~ gamma(2, 1);", "positive_ordered _ _"},
        {"ordered[2] x ~ beta(2, 1);", "ordered 0 1"},
        {"vector[2] x; x[1] ~ gamma(2, 1); x[2] ~ beta(1, 1);", "vector 0 _"},
        {"vector[2] x; x[1] ~ normal(0, 1); x[2] ~ beta(1, 1);", "vector _ _"},
        {"real y, x; y ~ beta(1, 1); x ~ normal(0, 1);", "real _ _"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_string_equal(describe_prior(*state, rows[i][0]), rows[i][1]);
}

static void only_bounds_that_cut_a_prior_truncate_it(void **state) {
    const ast_program *program =
        checked(*state, "m.model",
                "priors { real<lower=0> a ~ exponential(1); real<lower=0> b ~ normal(1, 1); }");
    assert_null(program->blocks[BLOCK_PRIORS].items[1]->tilde->density->function->parts);
    assert_non_null(program->blocks[BLOCK_PRIORS].items[3]->tilde->density->function->parts);
}

static void variables_get_roles_and_labels(void **state) {
    const ast_program *program = checked(
        *state, "m.model",
        "data { factor home in team; factor away in team; column matrix X from \"x*\"; }"
        "priors { z[team] ~ normal(0, 1); b[cols(X)] ~ normal(0, 1); skill = 2 * z;"
        "vector[2] d; d[1] = skill[\"A\"]; d[2] = b[\"x1\"]; gap = skill[home] - skill[away]; }");
    assert_int_equal(variable_named(program, "z")->role, VARIABLE_PARAMETER);
    assert_int_equal(variable_named(program, "d")->role, VARIABLE_DERIVED);
    assert_ptr_equal(variable_named(program, "skill")->labels.of[0],
                     variable_named(program, "home"));
    assert_ptr_equal(variable_named(program, "b")->labels.of[0], variable_named(program, "X"));
    assert_null(variable_named(program, "gap")->labels.of[0]);
    assert_int_equal(program->pairings.count, 1);
    assert_int_equal(job_warning_count(*state), 0);
}

static void blanks_follow_how_a_column_is_used(void **state) {
    const ast_program *program =
        checked(*state, "m.model",
                "data { column real y; column real x; column real w; column real lag; }"
                "likelihood { y ~ normal(x * w + mean(y), size(y)); x ~ normal(0, 1);"
                "for (t in 2:size(lag)) lag[t] ~ normal(lag[t - 1], 1); }");
    assert_int_equal(check_data_request(variable_named(program, "y")).blanks, BLANKS_SKIPPED);
    assert_int_equal(check_data_request(variable_named(program, "x")).blanks, BLANKS_IMPUTED);
    assert_int_equal(check_data_request(variable_named(program, "w")).blanks, BLANKS_REFUSED);
    assert_null(check_data_request(variable_named(program, "y")).rows_coupled_at.source);
    assert_non_null(check_data_request(variable_named(program, "lag")).rows_coupled_at.source);
}

static void new_words_stay_usable_as_names(void **state) {
    const ast_program *program =
        checked(*state, "m.model",
                "data { int T; real column; column real from from \"a\"; factor by; column date "
                "date; factor factor; }"
                "priors { priors ~ normal(column, T) T[0, T]; likelihood[by] ~ normal(0, 1); }");
    assert_string_equal(variable_named(program, "from")->headers.items[0], "a");
    assert_int_equal(variable_named(program, "date")->column, COLUMN_DATE);
}

static void recursion_is_found_through_other_functions(void **state) {
    const ast_program *program =
        checked(*state, "m.stan",
                "functions { int even(int n) { return n ? odd(n - 1) : 1; }"
                "int odd(int n) { return n ? even(n - 1) : 0; }"
                "int both(int n) { return even(n) + odd(n); } }");
    assert_true(program->functions.items[0]->is_recursive);
    assert_true(program->functions.items[1]->is_recursive);
    assert_false(program->functions.items[2]->is_recursive);
}

static void a_users_function_does_not_change_the_library(void **state) {
    const ast_program *program = checked(*state, "m.model",
                                         "functions { vector log1m(vector x) { return x; } }"
                                         "data { column int n; } priors { exp ~ beta(1, 1); }"
                                         "likelihood { n ~ hurdle(exp, poisson(exp(exp))); }");
    assert_string_equal(program->blocks[BLOCK_LIKELIHOOD].items[0]->tilde->distribution, "hurdle");
}

static void older_solvers_take_the_modern_form(void **state) {
    const ast_program *program =
        checked(*state, "m.stan",
                "functions { array[] real f(real t, array[] real y, array[] real p, array[] real "
                "r, array[] int i) { return y; } }"
                "transformed data { array[1, 1] real y = integrate_ode_bdf(f, {1}, 0, {1}, {1}, "
                "{1}, {1}, 0.1, 0.2, 1e3); }");
    const ast_expression *solved = variable_named(program, "y")->value->operands.items[0];
    assert_int_equal(solved->solver, SOLVER_ODE_BDF);
    assert_int_equal(solved->function->result.base, TYPE_VECTOR);
    assert_string_equal(bracketed(*state, solved->operands.items[4]), "0.2");
    assert_int_equal(solved->operands.count - solved->fixed_count, 3);
}

static void includes_are_read_from_beside_their_file(void **state) {
    const ast_program *program = checked(*state, TESTS_FOLDER "/includes/main.stan",
                                         "functions {\n#include \"parts/quarter.stan\"\n}");
    assert_int_equal(program->functions.count, 2);
    assert_int_equal(program->sources.count, 3);
}

static void a_misspelt_assignment_draws_a_warning(void **state) {
    (void)checked(*state, "m.model",
                  "likelihood { total = 0.0; totl = total + 1; target += total; }");
    assert_int_equal(job_warning_count(*state), 1);
    assert_contains(job_warning(*state, 0), "'totl' is never used; did you mean 'total'?");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_job, free_job)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(stan_expressions_have_stans_types),
                                       TEST(model_files_work_element_by_element),
                                       TEST(operators_bind_as_in_stan),
                                       TEST(priors_give_types_and_supports),
                                       TEST(only_bounds_that_cut_a_prior_truncate_it),
                                       TEST(variables_get_roles_and_labels),
                                       TEST(blanks_follow_how_a_column_is_used),
                                       TEST(new_words_stay_usable_as_names),
                                       TEST(recursion_is_found_through_other_functions),
                                       TEST(a_users_function_does_not_change_the_library),
                                       TEST(older_solvers_take_the_modern_form),
                                       TEST(includes_are_read_from_beside_their_file),
                                       TEST(a_misspelt_assignment_draws_a_warning)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
