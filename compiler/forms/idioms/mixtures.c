/* Mixtures and extra zeros, written with log_mix, log_sum_exp and a test for zero.
 *
 * The two probabilities of a test for zero are mostly written as complements. Any others, and a
 * mixture's weights, may come from anywhere, so each draw checks that they add up to 1. */
#include "compiler/forms/idioms/restater.h"

/* The log of the probability p, or of 1 - p. */
typedef struct {
    const ast_expression *p; /* NULL if the expression is neither. */
    bool is_logit, is_complement;
} log_chance;

static log_chance chance_of(const ast_expression *e) {
    static const struct {
        const char *name;
        bool is_logit, is_complement;
    } forms[] = {{"log", false, false},           {"log1m", false, true},
                 {"log_inv_logit", true, false},  {"log1m_inv_logit", true, true},
                 {"bernoulli_lpmf", false, true}, {"bernoulli_logit_lpmf", true, true}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t count = function_is_call(e, SUFFIX_LPMF) ? 2 : 1;
        if (!tree_calls(e, forms[i].name, count) || e->map != MAP_NONE)
            continue;
        log_chance found = {e->operands.items[count - 1], forms[i].is_logit,
                            forms[i].is_complement};
        if (count == 2 && !tree_is_number(e->operands.items[0], 0)) {
            found.is_complement = false;
            return tree_is_number(e->operands.items[0], 1) ? found : (log_chance){0};
        }
        if (!found.is_logit && found.p->kind == EXPRESSION_OPERATOR &&
            found.p->operation == OPERATOR_SUBTRACT &&
            tree_is_number(found.p->operands.items[0], 1))
            return (log_chance){found.p->operands.items[1], false, !found.is_complement};
        return found;
    }
    return (log_chance){0};
}

static bool are_complements(const ast_expression *a, const ast_expression *b) {
    log_chance first = chance_of(a), second = chance_of(b);
    return first.p && tree_same(first.p, second.p) && first.is_logit == second.is_logit &&
           first.is_complement != second.is_complement;
}

/* The terms whose exponentials the expression adds up, before it takes the log. */
static ast_expressions components_of(const restater *r, ast_expression *e) {
    job *job = r->job;
    ast_expression *const *operands = e->operands.items;
    if (tree_calls(e, "log_sum_exp", 2) && e->map == MAP_NONE)
        return e->operands;
    if (tree_calls(e, "log_mix", 3) && e->map == MAP_NONE) {
        ast_expression *first = tree_call(r, "log", TREE_LIST(job, operands[0]));
        ast_expression *second = tree_call(r, "log1m", TREE_LIST(job, operands[0]));
        return TREE_LIST(job, tree_operator(job, OPERATOR_ADD, first, operands[1]),
                         tree_operator(job, OPERATOR_ADD, second, operands[2]));
    }
    bool has_weights = tree_calls(e, "log_mix", 2);
    const ast_expression *list = has_weights || tree_calls(e, "log_sum_exp", 1)
                                     ? walk_unconverted(operands[has_weights])
                                     : e;
    if (list->kind == EXPRESSION_BUILTIN && list->builtin == BUILTIN_TRANSPOSE)
        list = list->operands.items[0];
    ast_expressions all = {0};
    bool is_listed = list->kind == EXPRESSION_ARRAY || list->kind == EXPRESSION_ROW;
    for (size_t k = 0; is_listed && ast_rank(list->type) == 1 && k < list->operands.count; k++) {
        ast_expression *own = list->operands.items[k];
        if (has_weights) {
            ast_expression *number = tree_integer(job, own->where, (int64_t)k + 1);
            ast_expression *weight = tree_entry(job, operands[0], number);
            own =
                tree_operator(job, OPERATOR_ADD, tree_call(r, "log", TREE_LIST(job, weight)), own);
        }
        LIST_PUSH(job, all, own);
    }
    return all;
}

/* The law among the addends. The sum of the others, which may be NULL, is its log weight. */
static law take_component(restater *r, const ast_expression *sum, ast_expression **log_weight) {
    addend_list parts = tree_addends(r->job, sum), others = {0};
    law found = {0};
    for (size_t i = 0; i < parts.count; i++) {
        addend part = parts.items[i];
        if (chance_of(part.value).p || !tree_has_density(part.value))
            LIST_PUSH(r->job, others, part);
        else if (found.outcome || part.is_negative || !(found = laws_find(r, part.value)).outcome)
            return (law){0};
    }
    *log_weight = tree_sum(r->job, others.items, others.count);
    return found;
}

/* Whether a wrapper can take it: it is the whole density of one number. */
static bool can_be_wrapped(law found) {
    return found.outcome && ast_is_scalar(found.outcome->type) && !found.least &&
           !found.is_weighted;
}

static bool is_discrete(law found) {
    return found.tree && function_ends_in(found.tree->function, SUFFIX_LPMF);
}

law mixtures_find(restater *r, ast_expression *e) {
    ast_expressions components = components_of(r, e), weights = {0}, trees = {0};
    law first = {0};
    for (size_t k = 0; k < components.count; k++) {
        ast_expression *log_weight = NULL;
        law own = take_component(r, components.items[k], &log_weight);
        first = k ? first : own;
        if (!can_be_wrapped(own) || own.lower || own.upper || !log_weight ||
            !tree_same(own.outcome, first.outcome) || is_discrete(own) != is_discrete(first))
            return (law){0};
        LIST_PUSH(r->job, weights, tree_call(r, "exp", TREE_LIST(r->job, log_weight)));
        LIST_PUSH(r->job, trees, own.tree);
    }
    if (components.count < 2)
        return (law){0};
    ast_expression *shares =
        tree_node(r->job, EXPRESSION_ROW, e->where, (ast_type){.base = TYPE_ROW_VECTOR}, weights);
    return (law){first.outcome,
                 laws_wrap(r, "mixture", TREE_LIST(r->job, shares, laws_list(r->job, trees))),
                 .value = e};
}

/* Whether the expression is the law's density at 0, in a branch where its outcome is 0. */
static bool is_density_at_zero(restater *r, ast_expression *e, law base) {
    if (!function_is_call(e, SUFFIX_LPMF) || e->map != MAP_NONE)
        return false;
    ast_expression *at_outcome = walk_copy(r->job, e);
    if (tree_is_number(e->operands.items[0], 0))
        at_outcome->operands.items[0] = base.outcome;
    law found = laws_find(r, at_outcome);
    return tree_same(found.outcome, base.outcome) && tree_same(found.tree, base.tree) &&
           !found.lower && !found.upper;
}

/* In log(p + (1 - p) * mass), the log of p; or NULL. */
static ast_expression *log_inflation(restater *r, ast_expression *at_zero, law base) {
    ast_expressions components = components_of(r, at_zero);
    for (size_t i = 0; components.count == 2 && i < 2; i++) {
        addend_list extra = tree_addends(r->job, components.items[i]);
        addend_list own = tree_addends(r->job, components.items[!i]);
        if (extra.count != 1 || own.count != 2 || extra.items->is_negative ||
            own.items[0].is_negative || own.items[1].is_negative)
            continue;
        for (size_t k = 0; k < 2; k++)
            if (are_complements(extra.items->value, own.items[k].value) &&
                is_density_at_zero(r, own.items[!k].value, base))
                return extra.items->value;
    }
    return NULL;
}

static law with_zeros(restater *r, ast_expression *at_zero, const ast_expression *elsewhere) {
    job *job = r->job;
    addend_list parts = tree_addends(job, elsewhere), others = {0};
    ast_expression *log_rest = NULL;
    for (size_t i = 0; i < parts.count; i++) {
        if (!log_rest && !parts.items[i].is_negative && chance_of(parts.items[i].value).p)
            log_rest = parts.items[i].value;
        else
            LIST_PUSH(job, others, parts.items[i]);
    }
    law base = log_rest && others.count ? laws_find(r, tree_sum(job, others.items, others.count))
                                        : (law){0};
    if (!can_be_wrapped(base) || base.upper ||
        (base.lower && (!is_discrete(base) || tree_evaluate(r, base.lower) != 1)))
        return (law){0};
    bool is_hurdle = base.lower || !is_discrete(base);
    ast_expression *log_zero = is_hurdle ? at_zero : log_inflation(r, at_zero, base);
    if (!log_zero || !are_complements(log_zero, log_rest))
        return (law){0};
    ast_expression *p = tree_call(r, "exp", TREE_LIST(job, log_zero));
    return (law){base.outcome, .tree = laws_wrap(r, is_hurdle ? "hurdle" : "zero_inflated",
                                                 TREE_LIST(job, p, base.tree))};
}

/* Whether the distribution within the wrapper has nothing below 0. */
static bool starts_at_zero(job *job, law found) {
    const ast_function *family = found.tree->operands.items[1]->function;
    const ast_function *lower = function_is_users(family)
                                    ? NULL
                                    : library_parse_part(job, function_stem(job, family), "lower");
    const ast_expression *bound = lower ? lower->body->statements.items[0]->value : NULL;
    return bound && tree_is_number(bound, 0);
}

/* Any probability at 0, and a multiple of a count's density elsewhere. */
static law with_any_hurdle(restater *r, ast_expression *at_zero, const ast_expression *elsewhere) {
    job *job = r->job;
    ast_expression *log_factor = NULL;
    law base = take_component(r, elsewhere, &log_factor);
    if (!can_be_wrapped(base) || !base.is_plain || !is_discrete(base) || base.lower || base.upper ||
        !log_factor || tree_reads(log_factor, laws_subject(base)) ||
        tree_reads(at_zero, laws_subject(base)) || function_is_users(base.tree->function) ||
        !library_facts(job_format(job, "%s_lccdf", function_stem(job, base.tree->function))))
        return (law){0};
    ast_expression *inner_zero = walk_copy(job, base.value);
    inner_zero->operands.items[0] = tree_integer(job, at_zero->where, 0);
    ast_expression *p =
        tree_call(r, "_hurdle_chance", TREE_LIST(job, at_zero, log_factor, inner_zero));
    p->text = "hurdle";
    law made = {base.outcome, .tree = laws_wrap(r, "hurdle", TREE_LIST(job, p, base.tree))};
    return starts_at_zero(job, made) ? made : (law){0};
}

law mixtures_find_zeros(restater *r, ast_expression *choice) {
    ast_expression *const *parts = choice->operands.items;
    const ast_expression *test = parts[0];
    bool is_equal = test->operation == OPERATOR_EQUAL,
         is_above = test->operation == OPERATOR_GREATER;
    if (test->kind != EXPRESSION_OPERATOR ||
        (!is_equal && !is_above && test->operation != OPERATOR_NOT_EQUAL) ||
        !tree_is_number(test->operands.items[1], 0))
        return (law){0};
    law found = with_zeros(r, parts[2 - is_equal], parts[1 + is_equal]);
    found = found.outcome ? found : with_any_hurdle(r, parts[2 - is_equal], parts[1 + is_equal]);
    return tree_same(found.outcome, inlining_outcome(r, test->operands.items[0])) &&
                   (!is_above || starts_at_zero(r->job, found))
               ? found
               : (law){0};
}
