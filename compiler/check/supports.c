/* What the library says of a distribution's support, and how bounds combine. */
#include "compiler/check/checker.h"

#include <math.h>

/* As far as people round pi up. */
#define ROUNDED_PI 3.2

static const routines *library_fact(checker *checker, const distribution *dist, const char *fact) {
    if (function_user(checker, dist->density_name))
        return NULL;
    const routines *found =
        function_library(checker, job_format(checker->job, "_%s_%s", dist->name, fact));
    return found->count ? found : NULL;
}

/* A fact such as a size is the same for every row, so the first row's arguments serve. */
static ast_expression *call_fact(checker *checker, const distribution *dist, const routines *fact) {
    ast_expressions arguments = node_list(checker, dist->arguments.items, dist->arguments.count);
    const ast_function *function = &fact->items[0]->function;
    overload chosen = overload_among(fact, arguments, true, true);
    for (size_t i = 0; !chosen.definition && i < MIN(arguments.count, function->parameters.count);
         i++) {
        ast_type wanted = function->parameters.items[i]->type;
        if (!type_is_generic(wanted) && ast_rank(arguments.items[i]->type) > ast_rank(wanted))
            arguments.items[i] =
                index_one(checker, arguments.items[i],
                          (ast_index){INDEX_SINGLE, node_integer(checker, dist->where, 1), NULL});
        if (type_equal(wanted, VECTOR_TYPE) && type_is_sequence(arguments.items[i]->type))
            arguments.items[i] = node_convert(checker, arguments.items[i], wanted);
    }
    chosen = overload_among(fact, arguments, true, true);
    if (!chosen.definition) {
        ast_expression *outcome = node_placeholder(checker, dist->where, REAL_TYPE);
        hint_no_overload(checker, dist->density_name, dist->name, dist->where,
                         tilde_arguments(checker, dist, outcome));
    }
    return overload_call(checker, chosen, dist->name, dist->where, arguments);
}

/* Most bounds are a constant or one of the arguments. Saying so keeps them scalar and simple. */
static ast_expression *bound_of(checker *checker, const distribution *dist, const char *side) {
    const routines *fact = library_fact(checker, dist, side);
    if (!fact)
        return NULL;
    ast_expression *call = call_fact(checker, dist, fact);
    const ast_statement *first = call->function->body->statements.items[0];
    if (first->kind != STATEMENT_RETURN)
        return call;
    if (first->value->kind == EXPRESSION_VARIABLE)
        return call->operands.items[first->value->variable->slot];
    if (!node_is_literal(first->value))
        return call;
    ast_expression *literal = job_copy(checker->job, first->value, 1, sizeof *literal);
    literal->where = dist->where;
    return literal;
}

/* The sign is 1 for lower bounds and -1 for upper ones. */
static bool is_plainly_as_tight(const ast_expression *a, const ast_expression *b, int sign) {
    if (!a || !b || a == b)
        return !b || a == b;
    if (a->kind == EXPRESSION_VARIABLE && b->kind == EXPRESSION_VARIABLE)
        return a->variable == b->variable;
    return node_is_literal(a) && node_is_literal(b) &&
           sign * node_literal(a) >= sign * node_literal(b);
}

static ast_expression *extreme(checker *checker, ast_expression *a, ast_expression *b, int sign) {
    static const char *const names[2][2] = {{"fmin", "fmax"}, {"min", "max"}};
    bool are_ints = a->type.base == TYPE_INT && b->type.base == TYPE_INT;
    return call_library(checker, names[are_ints][sign > 0], a->where, LIST_OF(checker, a, b));
}

static ast_expression *looser(checker *checker, ast_expression *a, ast_expression *b, int sign) {
    if (is_plainly_as_tight(a, b, sign))
        return b;
    return is_plainly_as_tight(b, a, sign) ? a : extreme(checker, a, b, -sign);
}

/* A wrapper's support covers those of all the distributions that it holds. */
static bound_expressions bounds_of_tree(checker *checker, const ast_expression *tree) {
    if (!template_is_wrapper(tree))
        return support_bounds(checker,
                              &(distribution){.name = function_stem(checker->job, tree->function),
                                              .density_name = tree->function->name,
                                              .where = tree->where,
                                              .arguments = tree->operands});
    bound_expressions all = {0};
    for (size_t i = 0, count = 0; i < tree->operands.count; i++) {
        if (tree->operands.items[i]->type.base != TYPE_DISTRIBUTION)
            continue;
        bound_expressions own = bounds_of_tree(checker, tree->operands.items[i]);
        all = count++ ? (bound_expressions){looser(checker, all.lower, own.lower, 1),
                                            looser(checker, all.upper, own.upper, -1)}
                      : own;
    }
    if (tree->function && function_fact(tree, FACT_ADDS_ZERO))
        all.lower = all.lower ? node_integer(checker, tree->where, 0) : NULL;
    return all;
}

bound_expressions support_bounds(checker *checker, const distribution *dist) {
    if (dist->wrapper)
        return bounds_of_tree(checker, dist->wrapper);
    return (bound_expressions){bound_of(checker, dist, "lower"), bound_of(checker, dist, "upper")};
}

/* The value of arithmetic on numbers and pi(), and NaN for anything else. */
static double constant_angle(const ast_expression *e) {
    if (!e || node_is_literal(e))
        return e ? node_literal(e) : NAN;
    if (e->kind == EXPRESSION_CALL)
        return same_text(e->text, "pi") && e->operands.count == 0 ? M_PI : NAN;
    if (e->kind != EXPRESSION_CONVERT && e->kind != EXPRESSION_OPERATOR)
        return NAN;
    double x = constant_angle(e->operands.items[0]);
    if (e->kind == EXPRESSION_CONVERT)
        return x;
    double y = constant_angle(e->operands.items[e->operands.count - 1]);
    switch (e->operation) {
    case OPERATOR_NEGATE: return -x;
    case OPERATOR_ADD: return x + y;
    case OPERATOR_SUBTRACT: return x - y;
    case OPERATOR_MULTIPLY: return x * y;
    case OPERATOR_DIVIDE: return x / y;
    default: return NAN;
    }
}

/* Any whole turn is a support of a periodic density. The library's is only the default. */
bound_expressions support_given_bounds(checker *checker, const distribution *dist,
                                       bound_expressions wanted) {
    const routines *density = function_library(checker, dist->density_name);
    double lower = constant_angle(wanted.lower), upper = constant_angle(wanted.upper);
    if (function_user(checker, dist->density_name) || density->count == 0 ||
        !fact_find(density->items[0]->function.facts, FACT_PERIODIC) ||
        !(lower < -ROUNDED_PI || upper > ROUNDED_PI) || !(lower > -M_PI || upper < M_PI))
        return support_bounds(checker, dist);
    if (!(fabs(upper - lower - 2 * M_PI) < 0.01))
        check_fail(checker, dist->where,
                   "an angle's bounds must be a whole turn, or lie between -pi and pi\nFor another "
                   "range, declare it in parameters and give it this density in the model block.");
    return wanted;
}

const routine *support_structure(checker *checker, const distribution *dist) {
    const routines *fact = library_fact(checker, dist, "support");
    return fact ? fact->items[0] : NULL;
}

ast_expression *support_extent(checker *checker, const distribution *dist) {
    return call_fact(checker, dist, library_fact(checker, dist, "support"));
}

static ast_expression *tighter(checker *checker, ast_expression *a, ast_expression *b, int sign) {
    if (is_plainly_as_tight(a, b, sign))
        return a;
    if (is_plainly_as_tight(b, a, sign))
        return b;
    return extreme(checker, a, b, sign);
}

bound_expressions support_intersect(checker *checker, bound_expressions a, bound_expressions b) {
    return (bound_expressions){tighter(checker, a.lower, b.lower, 1),
                               tighter(checker, a.upper, b.upper, -1)};
}

bound_expressions support_cuts(bound_expressions wanted, bound_expressions support) {
    return (bound_expressions){
        is_plainly_as_tight(support.lower, wanted.lower, 1) ? NULL : wanted.lower,
        is_plainly_as_tight(support.upper, wanted.upper, -1) ? NULL : wanted.upper};
}
