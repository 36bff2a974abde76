/* Expands the right side of a formula into terms, by Wilkinson and Rogers' algebra as R has it. A
 * term is a set of variables, and a side is a set of terms. Groups, smooths and offsets go through
 * the algebra as variables, so that they can be added and removed, and are then set apart. */
#include "compiler/draft/drafting.h"

#include <math.h>

enum { MOST_TERMS = 2000 };

typedef struct {
    draft_terms terms;
    int intercept; /* 1 if it was added, -1 if it was removed, and 0 if neither. */
} term_sum;

static term_sum expand(drafting *d, const formula_node *node);

static bool is_bar(const formula_node *node) {
    return draft_is_operator(node, "|") || draft_is_operator(node, "||");
}

static bool is_special(const formula_node *node) {
    return is_bar(node) || draft_is_call(node, "s") || draft_is_call(node, "offset");
}

static void append_key(const drafting *d, text *key, const formula_node *node) {
    bool is_column = node->kind == FORMULA_NAME && header_best_match(&d->table.header, node->text);
    text_append(d->job, key, "%d %s %.17g(", (int)node->kind,
                is_column ? d->table.header.names[columns_field(d, node)] : node->text,
                node->number);
    for (size_t i = 0; i < node->operands.count; i++)
        append_key(d, key, node->operands.items[i]);
    text_append(d->job, key, ")");
}

static draft_variable *variable_of(drafting *d, const formula_node *node) {
    text key = {0};
    append_key(d, &key, node);
    for (size_t i = 0; i < d->variables.count; i++)
        if (strcmp(d->variables.items[i]->key, text_string(&key)) == 0)
            return d->variables.items[i];
    draft_variable *variable = JOB_NEW(d->job, draft_variable);
    *variable = (draft_variable){.node = node, .key = text_string(&key)};
    LIST_PUSH(d->job, d->variables, variable);
    return variable;
}

bool terms_has_variable(draft_term term, const draft_variable *variable) {
    for (size_t i = 0; i < term.count; i++)
        if (term.items[i] == variable)
            return true;
    return false;
}

/* The place of the term that is this one less a variable, which may be NULL; or the count. */
static size_t find_term(draft_terms terms, draft_term term, const draft_variable *without) {
    for (size_t t = 0; t < terms.count; t++) {
        draft_term other = terms.items[t];
        bool is_equal = other.count == term.count - (without != NULL);
        for (size_t i = 0; is_equal && i < other.count; i++)
            is_equal = other.items[i] != without && terms_has_variable(term, other.items[i]);
        if (is_equal)
            return t;
    }
    return terms.count;
}

bool terms_has_margin(const draft_block *block, draft_term term, const draft_variable *variable) {
    return find_term(block->terms, term, variable) < block->terms.count;
}

static void add_term(drafting *d, draft_terms *terms, draft_term term) {
    if (find_term(*terms, term, NULL) < terms->count)
        return;
    if (terms->count == MOST_TERMS)
        span_fail(d->job, d->formula->where, "the formula has more than %d terms", MOST_TERMS);
    LIST_PUSH(d->job, *terms, term);
}

static void add_terms(drafting *d, draft_terms *terms, draft_terms more) {
    for (size_t t = 0; t < more.count; t++)
        add_term(d, terms, more.items[t]);
}

static draft_term single(drafting *d, const formula_node *node) {
    draft_term term = {0};
    LIST_PUSH(d->job, term, variable_of(d, node));
    return term;
}

static draft_term joined(drafting *d, draft_term left, draft_term right) {
    draft_term both = {0};
    for (size_t i = 0; i < left.count + right.count; i++) {
        draft_variable *variable = i < left.count ? left.items[i] : right.items[i - left.count];
        if (is_special(variable->node))
            span_fail(d->job, variable->node->where,
                      "this can only be added to the other terms, and cannot interact with them%s",
                      draft_is_call(variable->node, "s") ? "\nWrite s(x, by = g)." : "");
        if (!terms_has_variable(both, variable))
            LIST_PUSH(d->job, both, variable);
    }
    return both;
}

static draft_terms crossed(drafting *d, draft_terms left, draft_terms right) {
    draft_terms products = {0};
    for (size_t i = 0; i < left.count; i++, job_poll(d->job))
        for (size_t k = 0; k < right.count; k++)
            add_term(d, &products, joined(d, left.items[i], right.items[k]));
    return products;
}

/* The one term that has all the variables of these. */
static draft_terms merged(drafting *d, draft_terms terms) {
    draft_term all = {0};
    for (size_t t = 0; t < terms.count; t++)
        all = joined(d, all, terms.items[t]);
    draft_terms one = {0};
    LIST_PUSH(d->job, one, all);
    return one;
}

static term_sum expand_difference(drafting *d, const formula_node *node) {
    term_sum left = node->operands.count == 2 ? expand(d, node->operands.items[0]) : (term_sum){0};
    term_sum right = expand(d, node->operands.items[node->operands.count - 1]);
    term_sum rest = {.intercept = right.intercept ? -right.intercept : left.intercept};
    for (size_t t = 0; t < left.terms.count; t++)
        if (find_term(right.terms, left.terms.items[t], NULL) == right.terms.count)
            LIST_PUSH(d->job, rest.terms, left.terms.items[t]);
    return rest;
}

static term_sum expand_power(drafting *d, const formula_node *node) {
    const formula_node *base = node->operands.items[0], *power = node->operands.items[1];
    term_sum sum = expand(d, base);
    if (power->kind != FORMULA_NUMBER || power->number < 1 ||
        power->number != floor(power->number) || (sum.terms.count < 2 && base->kind != FORMULA_DOT))
        span_fail(d->job, node->where,
                  "in a formula, ^ crosses the terms of a sum, as in (a + b + c)^2\nFor a power, "
                  "write I(%s).",
                  spell_source(d, node));
    draft_terms first = sum.terms;
    for (size_t order = 1, before = 0; (double)order < power->number && before < sum.terms.count;
         order++) {
        before = sum.terms.count;
        add_terms(d, &sum.terms, crossed(d, sum.terms, first));
    }
    return sum;
}

static term_sum expand_pair(drafting *d, const formula_node *node) {
    term_sum left = expand(d, node->operands.items[0]), right = expand(d, node->operands.items[1]);
    term_sum sum = {left.terms, right.intercept ? right.intercept : left.intercept};
    char operation = *node->text;
    if (operation != '+' && (left.terms.count == 0 || right.terms.count == 0))
        span_fail(d->job, node->where, "a number cannot interact\nFor arithmetic, write I(%s).",
                  spell_source(d, node));
    if (operation == '+' || operation == '*')
        add_terms(d, &sum.terms, right.terms);
    if (operation == ':' || operation == '%')
        sum.terms = (draft_terms){0};
    if (operation != '+')
        add_terms(d, &sum.terms,
                  crossed(d, operation == '/' ? merged(d, left.terms) : left.terms,
                          operation == '%' ? merged(d, right.terms) : right.terms));
    return sum;
}

static term_sum expand_dot(drafting *d, const formula_node *dot) {
    term_sum sum = {0};
    for (size_t field = 0; field < d->table.header.count; field++) {
        formula_node name = {FORMULA_NAME, dot->where, .text = d->table.header.names[field]};
        if (d->is_in_dot[field] && d->kinds[field].is_blank)
            effects_leave_out(d, dot->where, name.text, "it is blank in every row");
        else if (d->is_in_dot[field])
            add_term(d, &sum.terms, single(d, JOB_KEEP(d->job, name)));
    }
    return sum;
}

static term_sum expand(drafting *d, const formula_node *node) {
    if (node->kind == FORMULA_BRACKETS)
        return expand(d, node->operands.items[0]);
    if (node->kind == FORMULA_DOT)
        return expand_dot(d, node);
    if (node->kind == FORMULA_STRING)
        span_fail(d->job, node->where, "a column's name goes in backticks, not quotes: `%s`",
                  node->text);
    if (node->kind == FORMULA_NUMBER && node->number != 0 && node->number != 1)
        span_fail(d->job, node->where,
                  "the only numbers among terms are 1 and 0, which keep and remove the "
                  "intercept\nFor arithmetic, use I(), as in I(2 * x).");
    if (node->kind == FORMULA_NUMBER)
        return (term_sum){.intercept = node->number == 1 ? 1 : -1};
    if (node->kind == FORMULA_OPERATOR && strchr("-^+*/:%", *node->text))
        return (*node->text == '-'   ? expand_difference
                : *node->text == '^' ? expand_power
                                     : expand_pair)(d, node);
    term_sum sum = {0};
    add_term(d, &sum.terms, single(d, node));
    return sum;
}

/* As in R, main effects come first, then pairs, and so on. */
static draft_terms by_order(drafting *d, draft_terms terms) {
    draft_terms sorted = {0};
    for (size_t order = 1; sorted.count < terms.count; order++)
        for (size_t t = 0; t < terms.count; t++)
            if (terms.items[t].count == order)
                LIST_PUSH(d->job, sorted, terms.items[t]);
    return sorted;
}

/* A variable that groups the rows is a factor, even if the same column is a number elsewhere. */
static void add_group(drafting *d, draft_block block, draft_term grouping) {
    for (size_t i = 0; i < grouping.count; i++) {
        const formula_node *node = grouping.items[i]->node;
        draft_variable part = {node, .factor = columns_factor(d, node, true)};
        if (!part.factor)
            span_fail(d->job, node->where,
                      "groups are given by columns, as in (1 | g) or (1 | a:b)");
        LIST_PUSH(d->job, block.grouping, JOB_KEEP(d->job, part));
    }
    for (size_t t = 0; t < block.terms.count; t++)
        (void)joined(d, block.terms.items[t], (draft_term){0});
    LIST_PUSH(d->job, d->groups, block);
}

static void add_bar(drafting *d, const formula_node *bar) {
    term_sum left = expand(d, bar->operands.items[0]), right = expand(d, bar->operands.items[1]);
    if (right.terms.count == 0 || (left.terms.count == 0 && left.intercept < 0))
        span_fail(d->job, bar->where, "this needs a term on each side of the bar, as in (1 | g)");
    draft_block block = {bar->where, by_order(d, left.terms), left.intercept >= 0,
                         .is_correlated = !bar->text[1]};
    for (size_t t = 0; t < right.terms.count; t++)
        add_group(d, block, right.terms.items[t]);
}

/* mgcv's s(g, bs = "re") is (1 | g), and s(x, g, bs = "re") is (0 + x | g). */
static void add_random_smooth(drafting *d, span where, const formula_node *const *inputs) {
    draft_block block = {where, .has_intercept = true};
    draft_term grouping = {0};
    for (size_t i = 0; i < 2 && inputs[i]; i++) {
        if (inputs[1] && block.has_intercept && !columns_factor(d, inputs[i], false)) {
            block.has_intercept = false;
            add_term(d, &block.terms, single(d, inputs[i]));
        } else {
            LIST_PUSH(d->job, grouping, variable_of(d, inputs[i]));
        }
    }
    add_group(d, block, grouping);
}

static void add_smooth(drafting *d, const formula_node *call) {
    static const char *const SPLINES[] = {"tp", "ts", "cr", "cs", "ps", "bs"};
    const formula_node **arguments = arguments_match(d, call, "x group ... by bs k");
    const formula_node *second = arguments[1], *by = arguments[2];
    const char *basis = arguments[3] ? arguments_label(d, arguments[3]) : *SPLINES;
    if (strcmp(basis, "re") == 0 && !by) {
        add_random_smooth(d, call->where, arguments);
        return;
    }
    if (arguments[3] && text_place(basis, SPLINES, COUNT_OF(SPLINES)) == COUNT_OF(SPLINES))
        span_fail(
            d->job, arguments[3]->where,
            "this kind of smooth is not supported\ns() is a cubic spline, or with bs = \"re\" "
            "and no 'by' a group effect.");
    if (second)
        span_fail(
            d->job, second->where,
            "s() takes one input\nFor a curve for each level of a factor, write s(x, by = g). "
            "For a surface, add a gp or an hsgp to the drafted model.");
    draft_smooth smooth = {call->where, variable_of(d, arguments[0]),
                           by ? variable_of(d, by) : NULL};
    if (by)
        smooth.by->factor = columns_factor(d, by, columns_is_logical(d, by));
    /* A smooth has mean 0, so a coefficient that varies needs its average as a term. */
    if (by && !smooth.by->factor)
        add_term(d, &d->fixed.terms, single(d, by));
    LIST_PUSH(d->job, d->smooths, smooth);
}

void terms_expand(drafting *d) {
    const formula_node *side = d->formula->operands.items[1];
    if (is_bar(side))
        span_fail(d->job, side->where, "a term with a bar goes in brackets, as in y ~ x + (1 | g)");
    term_sum sum = expand(d, side);
    d->fixed = (draft_block){side->where, .has_intercept = sum.intercept >= 0};
    for (size_t t = 0; t < sum.terms.count; t++) {
        const formula_node *node = sum.terms.items[t].items[0]->node;
        if (is_bar(node))
            add_bar(d, node);
        else if (draft_is_call(node, "s"))
            add_smooth(d, node);
        else if (draft_is_call(node, "offset"))
            LIST_PUSH(d->job, d->offsets, variable_of(d, *arguments_match(d, node, "object")));
        else
            add_term(d, &d->fixed.terms, sum.terms.items[t]);
    }
    d->fixed.terms = by_order(d, d->fixed.terms);
}
