/* The distribution that a hand-written term gives its outcome.
 *
 * A recognised term becomes a call of a density that is made for it. Its operands are the outcome,
 * what a draw needs, the two ends of its true value if it is censored, and the term's own value,
 * which it returns. So the log density stays exactly as it was written, and a draw reads no weight
 * and no censoring flag. Draws and means come from the library's wrappers, as they do after a `~`.
 */
#include "compiler/forms/idioms/restater.h"

#include <math.h>
#include <string.h>

const ast_variable *laws_subject(law found) {
    return found.outcome ? term_subject_of(found.outcome) : NULL;
}

static bool is_observed(law found) {
    return found.outcome && term_is_data(laws_subject(found));
}

static ast_expression *tree_of(job *job, const ast_function *density, span where,
                               ast_expressions operands) {
    ast_expression *tree =
        tree_node(job, EXPRESSION_CALL, where, (ast_type){.base = TYPE_DISTRIBUTION}, operands);
    tree->function = (ast_function *)density;
    return tree;
}

ast_expression *laws_wrap(const restater *r, const char *stem, ast_expressions operands) {
    const ast_expression *last = operands.items[operands.count - 1];
    last = last->function ? last : last->operands.items[0];
    bool is_discrete = function_ends_in(last->function, SUFFIX_LPMF);
    const char *name = job_format(r->job, "_%s_%s", stem, is_discrete ? "lpmf" : "lpdf");
    return tree_of(r->job,
                   check_find_template(r->job, r->unit->options.checker, name, operands.count + 1),
                   last->where, operands);
}

ast_expression *laws_list(job *job, ast_expressions trees) {
    return tree_of(job, NULL, trees.items[0]->where, trees);
}

static bool takes_only_scalars(const ast_function *function) {
    for (size_t i = 0; i < function->parameters.count; i++)
        if (!ast_is_scalar(function->parameters.items[i]->type))
            return false;
    return true;
}

law laws_of_density(restater *r, ast_expression *call) {
    if (!function_is_call(call, SUFFIX_DENSITY) || call->operands.count == 0)
        return (law){0};
    ast_density_parts parts = function_parts(call->function);
    ast_expression *const *operands = call->operands.items;
    law made = {.outcome = inlining_outcome(r, operands[0]),
                .tree = tree_of(r->job, parts.family, call->where,
                                tree_list(r->job, operands + parts.first, parts.end - parts.first)),
                .lower = parts.lower ? operands[parts.lower] : NULL,
                .upper = parts.upper ? operands[parts.upper] : NULL,
                .value = call,
                .is_mapped = call->map == MAP_SUM,
                .is_plain = true};
    const ast_variable *subject = laws_subject(made);
    const global *g = subject ? &r->unit->globals[subject->slot] : NULL;
    bool sums_itself = function_fact(call, FACT_REGRESSION);
    for (size_t i = 0; function_fact(call, FACT_TAKES_ARRAYS) && i < call->operands.count; i++)
        sums_itself |= operands[i]->type.depth > 0;
    /* The value is computed before a blank could be skipped. */
    if (!g || (g->blanks && !g->imputed) || parts.wrapper || sums_itself ||
        (made.is_mapped && (!call->is_mapped[0] || !takes_only_scalars(call->function))))
        return (law){0};
    if (made.is_mapped) {
        made.value = walk_copy(r->job, call);
        made.value->map = MAP_ELEMENTS;
        made.value->type.depth = 1;
    }
    return made;
}

bool laws_has_own_rng(const restater *r, const ast_function *density) {
    const char *name = job_format(r->job, "%s_rng", function_stem(r->job, density));
    const ast_functions *functions = &r->unit->options.program->functions;
    for (size_t i = 0; i < functions->count; i++)
        if (strcmp(functions->items[i]->name, name) == 0)
            return true;
    return false;
}

/* Where to start listing a count's probabilities: 1 for categories, which have no 0 to ask about.
 */
static int64_t first_count(const restater *r, const ast_variable *outcome) {
    const global *g = &r->unit->globals[outcome->slot];
    const ast_expression *bound = outcome->layout ? outcome->layout->lower : NULL;
    double declared = bound ? tree_evaluate(r, bound) : NAN;
    if (g->absence)
        return outcome->type.factor || declared >= 1;
    size_t count = 1;
    for (int d = 0; d < g->known->rank; d++)
        count *= value_count_of(g->known->extents[d]);
    int64_t least = 1;
    for (size_t i = 0; i < count; i++)
        least = MIN(least, evaluate_element(g->known, i).integer);
    return least;
}

/* A density of the user's with no _rng is what its body says. Failing that, a distribution of
 * counts can be drawn from its probabilities alone. */
static law of_users_call(restater *r, ast_expression *call) {
    law plain = laws_of_density(r, call);
    if (function_is_call(call, SUFFIX_DENSITY) &&
        laws_has_own_rng(r, function_parts(call->function).family))
        return plain;
    ast_expression *result = tree_has_density(call) ? inlining_result(r, call) : NULL;
    r->call_depth++;
    law found = result ? laws_find(r, result) : (law){0};
    r->call_depth--;
    if (found.outcome) {
        found.is_plain = false;
        found.value = found.is_mapped ? found.value : call;
        return found;
    }
    if (is_observed(plain) && !plain.lower && !plain.upper && function_is_call(call, SUFFIX_LPMF) &&
        ast_is_scalar(call->function->parameters.items[0]->type) &&
        laws_subject(plain)->type.base == TYPE_INT) {
        ast_expression *first =
            tree_integer(r->job, call->where, first_count(r, laws_subject(plain)));
        plain.tree = laws_wrap(r, "enumerated", TREE_LIST(r->job, first, plain.tree));
        plain.is_plain = false;
    }
    return plain;
}

static bool may_vary(const ast_expression *e, const void *outcome) {
    const ast_variable *v = e->kind == EXPRESSION_VARIABLE ? e->variable : NULL;
    if (!v || v == outcome)
        return v != NULL;
    if (term_is_data(v) || v->role == VARIABLE_LOOP)
        return false;
    return v->is_reassigned || !v->value || walk_find(v->value, may_vary, outcome);
}

static bool is_negated(const ast_expression *e) {
    e = walk_unconverted(e);
    return e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_NEGATE;
}

/* A weight is data, and says how much a row counts. It leaves the row's distribution as it is. */
static law of_product(restater *r, ast_expression *product, ast_expression **weight) {
    if (product->kind != EXPRESSION_OPERATOR || product->operation != OPERATOR_MULTIPLY)
        return (law){0};
    size_t own = tree_has_density(product->operands.items[1]);
    law made = laws_find(r, product->operands.items[own]);
    *weight = product->operands.items[!own];
    if (!is_observed(made) || walk_find(*weight, may_vary, laws_subject(made)) ||
        is_negated(*weight) || tree_has_density(*weight) || weights_are_negative(r, *weight))
        return (law){0};
    made.value = tree_operator(r->job, OPERATOR_MULTIPLY, *weight, made.value);
    made.is_weighted = true;
    made.is_plain = false;
    return made;
}

/* One of two ways in which the same distribution was observed. */
static law either(job *job, ast_expression *test, law yes, law no) {
    if (!is_observed(yes) || !no.outcome || yes.is_mapped || !tree_same(yes.outcome, no.outcome) ||
        !tree_same(yes.tree, no.tree) || !tree_same(yes.lower, no.lower) ||
        !tree_same(yes.upper, no.upper) || (!yes.least && !no.least))
        return (law){0};
    ast_expression *exact = tree_as_reals(job, yes.outcome);
    ast_expression **ends[] = {&yes.least, &yes.most}, *others[] = {no.least, no.most};
    for (size_t i = 0; i < COUNT_OF(ends); i++)
        *ends[i] = tree_node(
            job, EXPRESSION_CHOICE, test->where, TREE_REAL,
            TREE_LIST(job, test, *ends[i] ? *ends[i] : exact, others[i] ? others[i] : exact));
    yes.is_weighted |= no.is_weighted;
    yes.is_plain = false;
    return yes;
}

/* A censored row may be written with the limit in place of its outcome, as in a Tobit model. */
static law of_branch(restater *r, ast_expression *branch, law other) {
    tail_event found = tails_event(branch);
    if (!tails_belong_to(r->job, found, other) || found.tail->map != MAP_NONE ||
        walk_find(found.lower, may_vary, NULL) || walk_find(found.upper, may_vary, NULL))
        return laws_find(r, branch);
    tails_set_ends(r->job, &other, found);
    other.lower = other.upper = NULL;
    return other;
}

static law of_choice(restater *r, ast_expression *choice) {
    ast_expression *const *parts = choice->operands.items;
    law made = mixtures_find_zeros(r, choice);
    if (!made.outcome && !walk_find(parts[0], may_vary, NULL)) {
        size_t first = tails_event(parts[1]).tail ? 2 : 1;
        law sides[3];
        sides[first] = laws_find(r, parts[first]);
        sides[3 - first] = of_branch(r, parts[3 - first], sides[first]);
        made = either(r->job, parts[0], sides[1], sides[2]);
    }
    made.value = choice;
    return made;
}

/* A truncation, or `event * lpdf + (1 - event) * lccdf`. */
static law of_pair(restater *r, ast_expression *sum, addend first, addend second) {
    law made = first.is_negative ? (law){0} : tails_truncate(r, laws_find(r, first.value), second);
    if (!made.outcome && !second.is_negative)
        made = tails_truncate(r, laws_find(r, second.value), first);
    if (made.outcome || first.is_negative || second.is_negative)
        return made;
    ast_expression *weight = NULL;
    law no = of_product(r, second.value, &weight), yes = of_product(r, first.value, &weight);
    if (!yes.outcome)
        return yes;
    ast_expression *zero = tree_real(r->job, sum->where, 0);
    ast_expression *counts = tree_operator(r->job, OPERATOR_NOT_EQUAL, weight, zero);
    counts->type = TREE_INT;
    made = either(r->job, counts, yes, no);
    made.value = sum;
    return made;
}

static law of_term(restater *r, ast_expression *term) {
    addend_list parts = ast_is_scalar(term->type) ? tree_addends(r->job, term) : (addend_list){0};
    if (parts.count == 2)
        return of_pair(r, term, parts.items[0], parts.items[1]);
    if (parts.count != 1 || parts.items[0].is_negative)
        return (law){0};
    ast_expression *e = parts.items[0].value, *weight;
    if (e->kind == EXPRESSION_CHOICE)
        return of_choice(r, e);
    if (e->kind != EXPRESSION_CALL)
        return of_product(r, e, &weight);
    if (tails_event(e).tail)
        return tails_censor(r, e);
    if (function_is_users(e->function))
        return of_users_call(r, e);
    return function_is_call(e, SUFFIX_DENSITY) ? laws_of_density(r, e) : mixtures_find(r, e);
}

/* Several rules may try each part, so the depth is limited. */
law laws_find(restater *r, ast_expression *term) {
    enum { DEEPEST_LAW = 10 };
    if (r->law_depth == DEEPEST_LAW || !tree_has_density(term))
        return (law){0};
    r->law_depth++;
    law found = of_term(r, term);
    r->law_depth--;
    return found;
}

static void list_leaves(job *job, ast_expression *tree, ast_density_parts *parts,
                        ast_expressions *leaves) {
    size_t first = leaves->count;
    for (size_t i = 0; i < tree->operands.count; i++) {
        if (tree->operands.items[i]->type.base == TYPE_DISTRIBUTION)
            list_leaves(job, tree->operands.items[i], parts, leaves);
        else
            LIST_PUSH(job, *leaves, tree->operands.items[i]);
    }
    if (!parts->family)
        *parts = (ast_density_parts){tree->function, first, .end = leaves->count};
}

/* A density of one row that returns its last parameter. */
static ast_function *returning_last(job *job, const ast_expression *call, ast_density_parts parts) {
    bool is_discrete = function_ends_in(parts.family, SUFFIX_LPMF);
    ast_function made = {.name = is_discrete ? "_restated_lpmf" : "_restated_lpdf",
                         .result = TREE_REAL,
                         .slot_count = call->operands.count,
                         .parts = JOB_KEEP(job, parts)};
    ast_variable *parameter = NULL;
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_type type = call->operands.items[i]->type;
        if (call->is_mapped && call->is_mapped[i])
            type = type.base == TYPE_INT ? TREE_INT : TREE_REAL;
        type.factor = NULL;
        parameter = JOB_KEEP(
            job, (ast_variable){"argument", .type = type, .role = VARIABLE_ARGUMENT, .slot = i});
        LIST_PUSH(job, made.parameters, parameter);
    }
    ast_statement last = {.kind = STATEMENT_RETURN,
                          .value = tree_variable(job, call->where, parameter)};
    made.body = tree_block(job, (ast_statements){0});
    LIST_PUSH(job, made.body->statements, JOB_KEEP(job, last));
    return JOB_KEEP(job, made);
}

ast_expression *laws_as_density(const restater *r, law found) {
    job *job = r->job;
    ast_density_parts parts = {0};
    ast_expressions operands = TREE_LIST(job, found.outcome);
    list_leaves(job, found.tree, &parts, &operands);
    parts.wrapper = parts.drawn = parts.family == found.tree->function ? NULL : found.tree;
    parts.drawn_end = operands.count;
    parts.is_censored = found.least != NULL;
    parts.lower = found.lower ? operands.count : 0;
    parts.upper = found.upper ? operands.count + (found.lower != NULL) : 0;
    parts.count = operands.count + (found.lower != NULL) + (found.upper != NULL);
    ast_expression *rest[] = {found.lower, found.upper, found.least, found.most, found.value};
    for (size_t i = 0; i < COUNT_OF(rest); i++)
        if (rest[i])
            LIST_PUSH(job, operands, rest[i]);
    ast_expression *call = tree_node(job, EXPRESSION_CALL, found.tree->where, TREE_REAL, operands);
    bool *is_mapped = JOB_ARRAY(job, bool, operands.count);
    for (size_t i = 0; i < operands.count; i++)
        is_mapped[i] = ast_rank(operands.items[i]->type) > 0;
    call->map = found.is_mapped ? MAP_SUM : MAP_NONE;
    call->is_mapped = found.is_mapped ? is_mapped : NULL;
    call->text = function_stem(job, parts.family);
    call->function = returning_last(job, call, parts);
    return call;
}
