/* The rules that make a .stan file which runs here also compile in Stan. Each refuses only what
 * stanc 2.39 refuses. docs/reference/language.md lists the little that they let through. */
#include "compiler/check/stan_rules.h"

#include "compiler/check/checker.h"

void stan_rules_waive(checker *checker) {
    checker->waives_stan_rules = true;
}

/* The copy in a saved fit was accepted when it was fitted, and cannot be edited now. */
static bool applies(const checker *checker) {
    return !checker->frame->is_extended && !checker->waives_stan_rules &&
           !checker->program->source->fence;
}

/* The list has a space on both sides of each word. */
static bool is_listed(const char *word, size_t length, const char *list) {
    for (const char *space = list; (space = strchr(space, ' ')); space++)
        if (strncmp(space + 1, word, length) == 0 && space[1 + length] == ' ')
            return true;
    return false;
}

/* Declarations */

static bool is_unnormalised(const char *name) {
    return has_suffix(name, "_lupdf") || has_suffix(name, "_lupmf");
}

static void refuse_reserved(checker *checker, const char *name, span where) {
    if (is_listed(name, strlen(name),
                  " auto data export extern false fatal_error functions generated jacobian model "
                  "parameters print quantities reject repeat static struct then transformed true "
                  "typedef until var "))
        check_fail(checker, where, "'%s' is a reserved word in Stan, so it cannot be a name", name);
}

void stan_rules_variable(checker *checker, const ast_variable *variable) {
    if (!applies(checker))
        return;
    refuse_reserved(checker, variable->name, variable->where);
    if (is_unnormalised(variable->name))
        check_fail(checker, variable->where, "only a density's name may end in _lupdf or _lupmf");
}

void stan_rules_layout(checker *checker, const ast_layout *layout) {
    if (!applies(checker) || layout->parts.count != 1)
        return;
    span part = layout->parts.items[0]->where;
    const char *after = part.source->text + part.end;
    if (after[strspn(after, " \t\r\n")] == ')')
        check_fail(checker, layout->where, "a tuple of one part takes a comma, as in tuple(real,)");
}

/* Functions */

static bool takes_any_arguments(const char *name) {
    return is_listed(name, strlen(name),
                     " dae dae_tol ode_adams ode_adams_tol ode_adjoint_tol_ctl ode_bdf ode_bdf_tol "
                     "ode_ckrk ode_ckrk_tol ode_rk45 ode_rk45_tol reduce_sum reduce_sum_static "
                     "solve_newton solve_newton_tol solve_powell solve_powell_tol "
                     "laplace_marginal laplace_marginal_tol laplace_latent_rng "
                     "laplace_latent_tol_rng laplace_marginal_bernoulli_logit_lpmf "
                     "laplace_marginal_neg_binomial_2_log_lpmf laplace_marginal_poisson_log_lpmf "
                     "laplace_marginal_tol_bernoulli_logit_lpmf "
                     "laplace_marginal_tol_neg_binomial_2_log_lpmf "
                     "laplace_marginal_tol_poisson_log_lpmf ");
}

/* These two name Stan's own, because a program may well define what only our library adds. */
static bool is_elementary(const char *name) {
    return is_listed(name, strlen(name),
                     " Phi cbrt cos erf exp expm1 inv inv_logit lgamma log log10 log1m log1p log2 "
                     "logit sin sqrt square tan tanh ");
}

static bool is_part_of_stan_family(const char *name) {
    return call_is_density(name) &&
           is_listed(name, (size_t)(strrchr(name, '_') - name),
                     " bernoulli beta beta_binomial beta_neg_binomial beta_proportion binomial "
                     "cauchy chi_square discrete_range double_exponential exp_mod_normal "
                     "exponential frechet gamma gumbel inv_chi_square inv_gamma logistic lognormal "
                     "neg_binomial neg_binomial_2 normal pareto pareto_type_2 poisson rayleigh "
                     "scaled_inv_chi_square skew_double_exponential skew_normal std_normal "
                     "student_t uniform von_mises weibull yule_simon ");
}

void stan_rules_function(checker *checker, const ast_function *function) {
    const char *name = function->name;
    if (!applies(checker))
        return;
    refuse_reserved(checker, name, function->where);
    if (takes_any_arguments(name))
        check_fail(checker, function->where,
                   "Stan's %s cannot be overloaded\nGive this function another name.", name);
    const routines *own = is_part_of_stan_family(name) ? function_library(checker, name) : NULL;
    bool is_defined = is_elementary(name) && function->parameters.count == 1 &&
                      ast_is_scalar(function->parameters.items[0]->type);
    for (size_t i = 0; own && i < own->count; i++)
        is_defined |= function_has_same_parameters(&own->items[i]->function, function);
    if (is_defined)
        check_fail(checker, function->where,
                   "Stan already has %s for these argument types\nDelete this definition, or "
                   "give it another name.",
                   name);
}

void stan_rules_redeclaration(checker *checker, const ast_function *earlier,
                              const ast_function *function) {
    if (!applies(checker))
        return;
    if (!function->body)
        check_fail(checker, function->where, "%s is already declared, on line %d", function->name,
                   span_line(earlier->where));
    for (size_t i = 0; i < function->parameters.count; i++) {
        const ast_variable *parameter = function->parameters.items[i];
        if (parameter->takes_only_data != earlier->parameters.items[i]->takes_only_data)
            check_fail(checker, parameter->where,
                       "'%s' must be marked data both here and on line %d, or in neither place",
                       parameter->name, span_line(earlier->where));
    }
}

/* Expressions */

static void refuse_unnormalised(checker *checker, const ast_expression *named) {
    const routine *within = checker->frame->routine;
    const char *outer = within ? within->function.name : "";
    if (is_unnormalised(named->text) && checker->frame->block != BLOCK_MODEL &&
        !has_suffix(outer, "_lpdf") && !has_suffix(outer, "_lpmf"))
        check_fail(checker, named->where,
                   "%s belongs in the model block, or in a function whose name ends in _lpdf or "
                   "_lpmf\nWrite %s here.",
                   named->text, call_normalised_name(checker, named->text));
}

void stan_rules_callee(checker *checker, const ast_expression *call) {
    if (!applies(checker))
        return;
    refuse_unnormalised(checker, call);
    if (call->operands.count > 0 && call->operands.items[0]->kind == EXPRESSION_VARIABLE)
        refuse_unnormalised(checker, call->operands.items[0]);
    const ast_variable *variable = scope_find(checker, call->text);
    ast_builtin builtin;
    if (variable && function_user(checker, call->text) && !library_facts(call->text) &&
        !builtin_find(call->text, &builtin))
        check_fail(checker, call->where,
                   "the variable '%s', on line %d, hides the function\nRename one of them.",
                   call->text, span_line(variable->where));
}

void stan_rules_arguments(checker *checker, const ast_expression *call) {
    static const struct {
        const char *names;
        size_t first, last; /* Counted from 1. */
    } data_only[] = {
        {" to_int ", 1, 1},
        {" hmm_hidden_state_prob ", 1, 3},
        {" map_rect algebra_solver algebra_solver_newton ", 4, 4},
        {" integrate_1d ", 5, 5},
        {" dae_tol ", 6, 7},
        {" ode_adjoint_tol_ctl ", 5, 10},
        {" integrate_ode integrate_ode_rk45 integrate_ode_adams integrate_ode_bdf ", 6, 6}};
    if (!applies(checker) || function_user(checker, call->text))
        return;
    if (has_prefix(call->text, "reduce_sum") && ast_is_complex(call->operands.items[1]->type.base))
        check_fail(
            checker, call->operands.items[1]->where,
            "%s cannot slice complex numbers\nSlice an array of indices, and pass these whole.",
            call->text);
    for (size_t row = 0; row < COUNT_OF(data_only); row++) {
        if (!is_listed(call->text, strlen(call->text), data_only[row].names))
            continue;
        for (size_t n = data_only[row].first; n <= MIN(data_only[row].last, call->operands.count);
             n++)
            if (overload_is_active(checker, call->operands.items[n - 1]))
                check_fail(checker, call->operands.items[n - 1]->where,
                           "argument %zu of %s must be data, but this may depend on parameters\n%s",
                           n, call->text,
                           checker->frame->routine
                               ? "Mark the function's argument, as in: data real x"
                               : "Any real that is declared outside data, transformed data and "
                                 "generated quantities counts as doing so.");
    }
}

void stan_rules_options(checker *checker, const ast_expression *options) {
    bool is_written_out = options->kind == EXPRESSION_TUPLE && options->operands.count > 1;
    const ast_expression *tolerance = is_written_out ? options->operands.items[1] : options;
    if (applies(checker) && (is_written_out || options->kind == EXPRESSION_VARIABLE) &&
        overload_is_active(checker, tolerance))
        check_fail(checker, tolerance->where,
                   "the tolerance must be data, but this may depend on parameters\nSet it in "
                   "transformed data.");
}

typedef struct {
    checker *checker;
    span where;
    name_table visited; /* By the functions' addresses. */
} solver_search;

static void refuse_solver(void *context, const ast_expression *e);

static void search_function(solver_search *search, const ast_function *function) {
    job *job = search->checker->job;
    const char *key = job_format(job, "%p", (const void *)function);
    if (!function_is_users(function) || ((const routine *)function)->state != ROUTINE_CHECKED ||
        names_get(&search->visited, key))
        return;
    names_set(job, &search->visited, key, search);
    walk_all(function->body, refuse_solver, search);
}

static void refuse_solver(void *context, const ast_expression *e) {
    solver_search *search = context;
    if (e->kind == EXPRESSION_SOLVER)
        check_fail(search->checker, search->where,
                   "this likelihood calls %s, on line %d, which has no second derivative", e->text,
                   span_line(e->where));
    if (e->kind == EXPRESSION_CALL)
        search_function(search, e->function);
}

void stan_rules_likelihood(checker *checker, const ast_function *likelihood, span where) {
    if (!applies(checker))
        return;
    if (likelihood->parameters.items[0]->takes_only_data)
        check_fail(checker, where,
                   "the first argument of %s is latent, so it cannot be marked data",
                   likelihood->name);
    search_function(&(solver_search){.checker = checker, .where = where}, likelihood);
}

static bool is_drawn(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && e->variable && e->variable->role >= VARIABLE_PARAMETER;
}

void stan_rules_size(checker *checker, const ast_expression *size) {
    if (applies(checker) && scope_role(checker) >= VARIABLE_PARAMETER &&
        walk_find(size, is_drawn, NULL))
        check_fail(checker, size->where,
                   "the size of a saved variable can depend only on data\nCompute it in "
                   "transformed data.");
}

/* Assignments */

static void list_places(job *job, const ast_expression *target, ast_expressions *places) {
    if (target->kind != EXPRESSION_TUPLE)
        LIST_PUSH(job, *places, (ast_expression *)target);
    for (size_t i = 0; target->kind == EXPRESSION_TUPLE && i < target->operands.count; i++)
        list_places(job, target->operands.items[i], places);
}

/* The variable and its parts, with no indices and a dot after each: "x.2." for x[i].2. */
static const char *path_of(job *job, const ast_expression *place) {
    if (place->kind == EXPRESSION_VARIABLE)
        return job_format(job, "%s.", place->text);
    const char *outer = path_of(job, place->operands.items[0]);
    return place->kind == EXPRESSION_PART ? job_format(job, "%s%d.", outer, (int)place->integer + 1)
                                          : outer;
}

static void refuse_overlaps(checker *checker, ast_expressions places) {
    name_list paths = {0};
    for (size_t i = 0; places.count > 1 && i < places.count; i++) {
        const char *path = path_of(checker->job, places.items[i]);
        for (size_t j = 0; j < i; j++)
            if (has_prefix(path, paths.items[j]) || has_prefix(paths.items[j], path))
                check_fail(checker, places.items[i]->where,
                           "this statement assigns to '%.*s' twice\nWrite a statement for each.",
                           (int)strcspn(path, "."), path);
        LIST_PUSH(checker->job, paths, path);
    }
}

/* Like stanc, this does not look within a further index. A size cannot change, so it is no read. */
static void refuse_reads(checker *checker, const ast_expression *e, const ast_expression *target) {
    if (!e || walk_is_size(e))
        return;
    for (size_t i = 0; i < e->operands.count; i++)
        refuse_reads(checker, e->operands.items[i], target);
    if (e->kind != EXPRESSION_VARIABLE)
        return;
    WALK_STORED (variable, target)
        if (variable == e->variable)
            check_fail(checker, e->where,
                       "'%s' is assigned to here, so it cannot also be in an index on the left\n"
                       "Put the index in a variable first.",
                       variable->name);
}

static void check_indices(checker *checker, const ast_expression *place,
                          const ast_expression *target) {
    for (bool is_indexed_again = false; place->kind != EXPRESSION_VARIABLE;
         place = place->operands.items[0]) {
        for (size_t d = 0; d < place->indices.count; d++) {
            ast_index index = place->indices.items[d];
            if (is_indexed_again && index.kind != INDEX_SINGLE)
                check_fail(checker, place->where,
                           "on the left of an assignment, a slice cannot be indexed again\nPut all "
                           "the indices in one pair of brackets.");
            refuse_reads(checker, index.first, target);
            refuse_reads(checker, index.last, target);
        }
        is_indexed_again = place->kind == EXPRESSION_INDEX;
    }
}

void stan_rules_assignment(checker *checker, const ast_statement *assignment) {
    if (!applies(checker))
        return;
    bool multiplies = assignment->operation == OPERATOR_ELEMENT_MULTIPLY;
    if ((multiplies || assignment->operation == OPERATOR_ELEMENT_DIVIDE) &&
        ast_is_scalar(assignment->target->type))
        check_fail(checker, assignment->where, ".%c= is for vectors and matrices\nWrite %c= here.",
                   multiplies ? '*' : '/', multiplies ? '*' : '/');
    ast_expressions places = {0};
    list_places(checker->job, assignment->target, &places);
    refuse_overlaps(checker, places);
    for (size_t i = 0; i < places.count; i++)
        check_indices(checker, places.items[i], assignment->target);
}
