/* Truncation and censoring, written with _lcdf and _lccdf.
 *
 * Subtracting the log probability of an interval from a density, with the same family and the same
 * arguments, truncates it to that interval. Adding that probability by itself, with the outcome at
 * one end, says that the true value lies in the interval. */
#include "compiler/forms/idioms/restater.h"

#include <math.h>
#include <string.h>

static bool have_same_distribution(job *job, const ast_expression *tail, const ast_function *other,
                                   ast_expression *const *arguments, size_t count) {
    if (tail->operands.count != count + 1 ||
        (job && strcmp(function_stem(job, tail->function), function_stem(job, other)) != 0))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!tree_same(tail->operands.items[i + 1], arguments[i]))
            return false;
    return true;
}

static tail_event of_tail(ast_expression *e) {
    if (!function_is_call(e, SUFFIX_TAIL) || e->operands.count == 0)
        return (tail_event){0};
    bool is_above = strcmp(strrchr(e->function->name, '_'), "_lccdf") == 0;
    return is_above ? (tail_event){e, .lower = e->operands.items[0]}
                    : (tail_event){e, .upper = e->operands.items[0]};
}

tail_event tails_event(ast_expression *e) {
    bool is_rest = tree_calls(e, "log1m_exp", 1);
    if (!is_rest && !tree_calls(e, "log_diff_exp", 2))
        return of_tail(e);
    tail_event whole = of_tail(e->operands.items[0]), part = of_tail(e->operands.items[!is_rest]);
    if (!whole.tail || !part.tail || whole.tail->map != MAP_NONE || part.tail->map != MAP_NONE ||
        whole.tail->function != part.tail->function ||
        !have_same_distribution(NULL, whole.tail, NULL, part.tail->operands.items + 1,
                                part.tail->operands.count - 1))
        return (tail_event){0};
    if (is_rest)
        return (tail_event){part.tail, part.upper, part.lower};
    return whole.lower ? (tail_event){whole.tail, whole.lower, part.lower}
                       : (tail_event){whole.tail, part.upper, whole.upper};
}

bool tails_belong_to(job *job, tail_event found, law base) {
    return found.tail && base.outcome &&
           have_same_distribution(job, found.tail, base.tree->function, base.tree->operands.items,
                                  base.tree->operands.count);
}

/* The density that goes with a tail, at this outcome; or NULL. */
static ast_expression *density_at(restater *r, const ast_expression *tail,
                                  ast_expression *outcome) {
    const char *stem = function_stem(r->job, tail->function);
    const char *name = job_format(r->job, "%s_lpdf", stem);
    bool is_discrete = !library_facts(name);
    name = is_discrete ? job_format(r->job, "%s_lpmf", stem) : name;
    if (function_is_users(tail->function) || !library_facts(name) ||
        (is_discrete && outcome->type.base != TYPE_INT))
        return NULL;
    ast_expressions arguments = tree_list(r->job, tail->operands.items, tail->operands.count);
    arguments.items[0] = outcome;
    return tree_call(r, name, arguments);
}

/* A sum of tails over a vector, as the vector of them. */
static ast_expression *for_each_row(job *job, ast_expression *e) {
    if (e->map != MAP_SUM)
        return e;
    ast_expression *each = walk_copy(job, e);
    each->map = MAP_ELEMENTS;
    each->type.depth = 1;
    return each;
}

static bool is_datum(const ast_expression *e) {
    const ast_variable *subject = e ? term_subject_of(e) : NULL;
    return subject && term_is_data(subject) && ast_rank(subject->type) > 0;
}

static bool reads_parameters(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && e->type.base != TYPE_INT && !term_is_data(e->variable);
}

/* The least value above a bound, which for a count is the next one. */
static ast_expression *just_above(job *job, ast_expression *bound, law own) {
    if (!bound || !function_ends_in(own.tree->function, SUFFIX_LPMF))
        return bound;
    return tree_operator(job, OPERATOR_ADD, bound,
                         bound->type.base == TYPE_INT ? tree_integer(job, bound->where, 1)
                                                      : tree_real(job, bound->where, 1));
}

void tails_set_ends(job *job, law *censored, tail_event found) {
    span where = found.tail->where;
    censored->least = found.lower ? tree_as_reals(job, just_above(job, found.lower, *censored))
                                  : tree_real(job, where, -INFINITY);
    censored->most =
        found.upper ? tree_as_reals(job, found.upper) : tree_real(job, where, INFINITY);
}

law tails_censor(restater *r, ast_expression *e) {
    tail_event found = tails_event(e);
    ast_expression *end = found.lower ? found.lower : found.upper;
    end = end ? inlining_outcome(r, end) : NULL;
    if (!is_datum(end) || (found.lower && walk_find(found.upper, reads_parameters, NULL)))
        return (law){0};
    ast_expression *density = density_at(r, found.tail, end);
    law made = density ? laws_of_density(r, density) : (law){0};
    if (!made.outcome)
        return made;
    tails_set_ends(r->job, &made, found);
    made.value = for_each_row(r->job, e);
    made.is_plain = false;
    return made;
}

/* Takes the sign and any one factor off the addend. */
static ast_expression *take_factor(addend *term) {
    ast_expression *product = term->value;
    if (product->kind != EXPRESSION_OPERATOR || product->operation != OPERATOR_MULTIPLY)
        return NULL;
    size_t own = tails_event(product->operands.items[1]).tail != NULL;
    const ast_expression *factor = walk_unconverted(product->operands.items[!own]);
    term->value = product->operands.items[own];
    if (factor->kind == EXPRESSION_OPERATOR && factor->operation == OPERATOR_NEGATE) {
        term->is_negative = !term->is_negative;
        factor = factor->operands.items[0];
    }
    return (ast_expression *)factor;
}

/* Whether the factor, or 1 if it is NULL, is the number of the law's outcomes. */
static bool counts_outcomes(const restater *r, const ast_expression *factor, law base) {
    ast_expression *size = tree_node(r->job, EXPRESSION_BUILTIN, base.outcome->where, TREE_INT,
                                     TREE_LIST(r->job, base.outcome));
    size->builtin = BUILTIN_SIZE;
    bool is_its_size =
        factor && walk_is_size(factor) &&
        (factor->builtin == BUILTIN_SIZE || factor->builtin == BUILTIN_NUM_ELEMENTS) &&
        tree_same(inlining_outcome(r, factor->operands.items[0]), base.outcome);
    return is_its_size || (factor ? tree_evaluate(r, factor) : 1) == tree_evaluate(r, size);
}

/* The constant does not itself keep a parameter within the bounds, so its declaration must. */
static bool is_declared_within(const ast_variable *parameter, tail_event found) {
    const ast_layout *layout = parameter->layout;
    return layout && layout->constraint == CONSTRAINT_NONE &&
           (!found.lower || tree_same(found.lower, layout->lower)) &&
           (!found.upper || tree_same(found.upper, layout->upper)) &&
           (!found.lower || ast_is_scalar(found.lower->type)) &&
           (!found.upper || ast_is_scalar(found.upper->type));
}

law tails_truncate(restater *r, law base, addend constant) {
    job *job = r->job;
    ast_expression *factor = take_factor(&constant);
    tail_event found = tails_event(constant.value);
    if (!constant.is_negative || !tails_belong_to(job, found, base) || base.lower || base.upper ||
        base.is_weighted)
        return (law){0};
    bool is_mapped = found.tail->map != MAP_NONE, is_once = !factor || tree_is_number(factor, 1);
    bool is_each = base.is_mapped && !is_mapped ? counts_outcomes(r, factor, base)
                                                : is_once && is_mapped == base.is_mapped;
    const ast_variable *subject = laws_subject(base);
    if (!is_each || (!term_is_data(subject) && !is_declared_within(subject, found)))
        return (law){0};
    bool is_discrete = function_ends_in(base.tree->function, SUFFIX_LPMF);
    if (is_discrete && found.lower && found.lower->type.base != TYPE_INT)
        return (law){0};
    base.lower = just_above(job, found.lower, base);
    base.upper = found.upper;
    base.value =
        tree_operator(job, OPERATOR_SUBTRACT, base.value, for_each_row(job, constant.value));
    base.is_plain = false;
    return base;
}

static bool is_unsteady(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE &&
           (e->variable->role == VARIABLE_LOOP || !walk_is_steady(e));
}

bool idioms_counts_censored(unit *unit, const term *tally, const term *distribution) {
    restater r = {.job = unit->job, .unit = unit};
    if (!tally->value || !distribution->is_distribution || !term_is_data(distribution->subject) ||
        distribution->call->function->parts || walk_find(tally->value, is_unsteady, NULL))
        return false;
    addend own = {.value = (ast_expression *)tally->value};
    const ast_expression *count = take_factor(&own);
    tail_event found = tails_event(own.value);
    const ast_expressions *operands = &distribution->call->operands;
    return found.tail && found.tail->map == MAP_NONE && !own.is_negative && count &&
           tree_evaluate(&r, count) >= 0 && (!found.lower || found.lower->is_data) &&
           (!found.upper || found.upper->is_data) &&
           have_same_distribution(r.job, found.tail, distribution->parts.family,
                                  operands->items + 1, operands->count - 1);
}
