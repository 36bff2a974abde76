/* Left sides of a `~` that are computed from data, in a .model file.
 *
 * A one-to-one function of an outcome, such as log(y), gives the outcome itself a distribution. The
 * function is taken apart into steps that the library can invert. The statement as written is that
 * distribution, up to a constant, only if the Jacobian is free of parameters. So parameters may
 * appear only in a shift, with nothing but linear steps after it.
 *
 * A comparison, such as answer == "Y", loses the value. It becomes an outcome of its own, as if it
 * had been defined in transformed data. */
#include "compiler/analysis/terms.h"
#include "compiler/check/checker.h"

#include <ctype.h>
#include <math.h>

static bool is_not_global_data(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && !term_is_data(e->variable);
}

static bool may_vary(const ast_expression *e, const void *unused) {
    if (!is_not_global_data(e, unused) || e->variable->role == VARIABLE_LOOP)
        return false;
    const ast_variable *own = e->variable;
    return !own->value || own->is_reassigned || walk_find(own->value, may_vary, unused);
}

static bool reads_cells(const ast_expression *e, const void *variable) {
    return e->kind == EXPRESSION_VARIABLE && e->variable == variable && !e->skips_blanks;
}

/* Declares the value at the end of transformed data. */
static ast_expression *prepared(checker *checker, const char *name, ast_expression *value) {
    ast_variable *variable = scope_temporary(checker, name, value->where, value->type);
    variable->role = VARIABLE_TRANSFORMED_DATA;
    variable->block = BLOCK_TRANSFORMED_DATA;
    variable->is_data = true;
    variable->value = value;
    LIST_PUSH(checker->job, checker->program->blocks[BLOCK_TRANSFORMED_DATA],
              node_statement(checker, value->where,
                             (ast_statement){.kind = STATEMENT_DECLARE, .variable = variable}));
    return node_variable(checker, value->where, variable);
}

/* The side, followed by one more step. The argument may be NULL. */
static left_side then(checker *checker, left_side side, const char *name, ast_expression *by) {
    ast_expressions operands = by ? LIST_OF(checker, by) : (ast_expressions){0};
    const ast_function *forward = template_find(
        checker, job_format(checker->job, "_as_%s_forward", name), 1 + operands.count);
    if (!side.data || !forward)
        return (left_side){0};
    span where = side.data->where;
    ast_expression *step = template_tree(checker, where, forward, operands);
    side.change =
        side.change ? template_tree(checker, where, template_find(checker, "_composed_forward", 3),
                                    LIST_OF(checker, side.change, step))
                    : step;
    return side;
}

static left_side negated(checker *checker, left_side side) {
    return side.data ? then(checker, side, "product", node_real(checker, side.data->where, -1))
                     : side;
}

static left_side unwind(checker *checker, ast_expression *e, bool is_linear_after);

/* A data operand with the rank of the whole expression, under steps that can be inverted. */
static left_side unwind_operand(checker *checker, const ast_expression *e, size_t number,
                                bool is_linear_after) {
    ast_expression *operand = e->operands.items[number];
    return ast_rank(operand->type) == ast_rank(e->type) ? unwind(checker, operand, is_linear_after)
                                                        : (left_side){0};
}

/* Of two columns, the outcome is the first in a difference or a ratio. In a sum or a product
 * nothing tells them apart. */
static left_side unwind_binary(checker *checker, const ast_expression *e, bool is_linear_after) {
    ast_operator op = e->operation;
    bool is_shift = op == OPERATOR_ADD || op == OPERATOR_SUBTRACT;
    if (!is_shift && op != OPERATOR_MULTIPLY && op != OPERATOR_DIVIDE)
        return (left_side){0};
    left_side first = unwind_operand(checker, e, 0, is_linear_after);
    left_side second = unwind_operand(checker, e, 1, is_linear_after && op != OPERATOR_DIVIDE);
    left_side side = first.data ? first : second;
    if (!side.data ||
        (first.data && second.data && (op == OPERATOR_ADD || op == OPERATOR_MULTIPLY)))
        return (left_side){0};
    ast_expression *by = e->operands.items[first.data != NULL];
    const ast_variable *variable = walk_root(side.data);
    /* Other data that are shifted by parameters may be the centre of a prior. */
    bool may_move = is_shift && is_linear_after && variable->column && !variable->by.text;
    if (!may_move && walk_find(by, may_vary, NULL))
        return (left_side){0};
    if (op == OPERATOR_SUBTRACT && first.data)
        return then(checker, side, "sum",
                    operator_apply(checker, OPERATOR_NEGATE, by->where, by, NULL));
    if (is_shift)
        return then(checker, op == OPERATOR_ADD ? side : negated(checker, side), "sum", by);
    if (op == OPERATOR_DIVIDE && first.data)
        return then(checker, side, "quotient", by);
    return then(checker, op == OPERATOR_DIVIDE ? then(checker, side, "inv", NULL) : side, "product",
                by);
}

/* Only such a power has no real value below zero, and so is one-to-one. */
static bool is_positive_fraction(const ast_expression *e) {
    e = walk_unconverted(e);
    bool is_ratio = e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_DIVIDE &&
                    node_is_literal(e->operands.items[0]) && node_is_literal(e->operands.items[1]);
    double x = is_ratio ? node_literal(e->operands.items[0]) / node_literal(e->operands.items[1])
               : node_is_literal(e) ? node_literal(e)
                                    : 0;
    return x > 0 && x != floor(x);
}

static left_side unwind_call(checker *checker, const ast_expression *e, bool is_linear_after) {
    ast_expression *const *operands = e->operands.items;
    size_t count = e->operands.count;
    if (count == 0 || function_is_users(e->function))
        return (left_side){0};
    if (same_text(e->text, "standardize")) {
        ast_expressions sample = LIST_OF(checker, operands[count - 1]);
        left_side side = unwind_operand(checker, e, 0, is_linear_after);
        if (!side.data || walk_find(sample.items[0], may_vary, NULL))
            return (left_side){0};
        ast_expression *mean = call_library(checker, "mean", e->where, sample);
        side = then(checker, side, "sum",
                    operator_apply(checker, OPERATOR_NEGATE, e->where, mean, NULL));
        return then(checker, side, "quotient", call_library(checker, "sd", e->where, sample));
    }
    if (count == 2 && same_text(e->text, "pow") && is_positive_fraction(operands[1]))
        return then(checker, unwind_operand(checker, e, 0, false), "power", operands[1]);
    return count == 1 ? then(checker, unwind_operand(checker, e, 0, false), e->text, NULL)
                      : (left_side){0};
}

static left_side unwind(checker *checker, ast_expression *e, bool is_linear_after) {
    while (e->kind == EXPRESSION_CONVERT ||
           (function_fact(e, FACT_FLATTENS) && e->operands.count == 1 &&
            ast_rank(e->operands.items[0]->type) == 1))
        e = e->operands.items[0];
    const ast_variable *variable = walk_root(e);
    if (ast_rank(e->type) > 1)
        return (left_side){0};
    if (variable) {
        bool has_rows = term_is_data(variable) && ast_rank(variable->type) > 0 &&
                        type_is_numeric(variable->type) && !variable->type.factor;
        return (left_side){has_rows && !walk_find(e, may_vary, NULL) ? e : NULL, NULL};
    }
    if (e->kind == EXPRESSION_CALL)
        return unwind_call(checker, e, is_linear_after);
    if (e->kind != EXPRESSION_OPERATOR)
        return (left_side){0};
    if (e->operation == OPERATOR_NEGATE)
        return negated(checker, unwind_operand(checker, e, 0, is_linear_after));
    return e->operands.count == 2 ? unwind_binary(checker, e, is_linear_after) : (left_side){0};
}

/* A summary such as mean(log(y)) must stay that of the data when y is simulated. Returns whether
 * the steps' arguments read the outcome's cells. */
static bool fix_summaries(checker *checker, ast_expression *tree, const ast_variable *outcome) {
    bool reads = false;
    for (size_t i = 0; i < tree->operands.count; i++) {
        ast_expression **own = &tree->operands.items[i];
        if (walk_is_tree(*own)) {
            reads |= fix_summaries(checker, *own, outcome);
        } else if (walk_find(*own, reads_cells, outcome)) {
            reads = true;
            if (ast_is_scalar((*own)->type) && !walk_find(*own, is_not_global_data, NULL))
                *own =
                    prepared(checker, job_format(checker->job, "%s_summary", outcome->name), *own);
        }
    }
    return reads;
}

typedef struct {
    checker *checker;
    ast_variables unread;
} unread_lister;

static void note_unread(void *context, const ast_expression *parsed) {
    unread_lister *l = context;
    ast_variable *variable =
        parsed->kind == EXPRESSION_VARIABLE ? scope_find(l->checker, parsed->text) : NULL;
    if (variable && !variable->is_read_as_a_value)
        LIST_PUSH(l->checker->job, l->unread, variable);
}

left_side left_side_check(checker *checker, ast_expression **node) {
    unread_lister before = {.checker = checker};
    walk_expression(*node, note_unread, &before);
    *node = expression_check_sparing_blanks(checker, *node);
    if (!checker->frame->is_extended || checker->frame->routine)
        return (left_side){0};
    left_side side = unwind(checker, *node, true);
    ast_variable *variable = side.data ? walk_root(side.data) : NULL;
    if (!variable || !side.change || fix_summaries(checker, side.change, variable))
        return side;
    for (size_t i = 0; i < before.unread.count; i++)
        variable->is_read_as_a_value &= before.unread.items[i] != variable;
    return side;
}

/* A blank real is NaN, which any function passes on. A blank int has to be read as it is. */
void left_side_open(left_side side) {
    ast_variable *variable = side.data ? walk_root(side.data) : NULL;
    if (!variable)
        return;
    variable->is_interval_end = true;
    variable->is_read_as_a_value |= side.change && variable->type.base == TYPE_INT;
}

static bool is_event(const ast_expression *e) {
    return e->kind == EXPRESSION_OPERATOR &&
           (e->operation == OPERATOR_NOT ||
            (e->operation >= OPERATOR_LESS && e->operation <= OPERATOR_OR));
}

static bool is_outcome(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && e->variable->is_outcome;
}

/* The same expression on whole columns, if it takes one row of each by the same loop variable,
 * which goes in `row`; else NULL. */
static ast_expression *on_all_rows(checker *checker, ast_expression *e, ast_expression **row) {
    if (!walk_find(e, is_not_global_data, NULL))
        return e;
    if (e->kind == EXPRESSION_INDEX) {
        ast_expression *base = e->operands.items[0], *index = e->indices.items[0].first;
        bool takes_row = ast_is_scalar(e->type) && ast_rank(base->type) == 1 &&
                         !walk_find(base, is_not_global_data, NULL) &&
                         index->kind == EXPRESSION_VARIABLE &&
                         (!*row || (*row)->variable == index->variable);
        *row = index;
        return takes_row ? base : NULL;
    }
    if (e->kind != EXPRESSION_OPERATOR && e->kind != EXPRESSION_CONVERT)
        return NULL;
    ast_expression *sides[2] = {0};
    for (size_t i = 0; i < e->operands.count; i++)
        if (!(sides[i] = on_all_rows(checker, e->operands.items[i], row)))
            return NULL;
    return e->kind == EXPRESSION_CONVERT
               ? sides[0]
               : operator_apply(checker, e->operation, e->where, sides[0], sides[1]);
}

static void add_word(job *job, text *name, const char *word) {
    text_append(job, name, "%s", name->length ? "_" : "");
    for (; *word; word++)
        text_append(job, name, "%c", isalnum((unsigned char)*word) ? *word : '_');
}

/* answer == "Y" is named answer_is_Y. */
static void spell_event(job *job, const ast_expression *e, text *name) {
    static const char *const words[OPERATOR_OR + 1] = {[OPERATOR_NOT] = "not",
                                                       [OPERATOR_LESS] = "below",
                                                       [OPERATOR_LESS_EQUAL] = "at_most",
                                                       [OPERATOR_GREATER] = "above",
                                                       [OPERATOR_GREATER_EQUAL] = "at_least",
                                                       [OPERATOR_EQUAL] = "is",
                                                       [OPERATOR_NOT_EQUAL] = "is_not",
                                                       [OPERATOR_AND] = "and",
                                                       [OPERATOR_OR] = "or"};
    if (node_is_literal(e))
        add_word(
            job, name,
            job_format(job, "%s%g", node_literal(e) < 0 ? "minus_" : "", fabs(node_literal(e))));
    else if (e->text)
        add_word(job, name, e->text);
    for (size_t i = 0; i < e->operands.count; i++) {
        if (is_event(e) && i + 1 == e->operands.count)
            add_word(job, name, words[e->operation]);
        spell_event(job, e->operands.items[i], name);
    }
}

static bool is_taken(const ast_program *program, const char *name) {
    for (int block = BLOCK_DATA; block < BLOCK_COUNT; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++) {
            const ast_variable *other = program->blocks[block].items[i]->variable;
            if (other && same_text(other->name, name))
                return true;
        }
    return false;
}

/* A comparison of another outcome is only a part of that one's distribution. */
static void name_event(void *context, const ast_statement *s) {
    checker *checker = context;
    ast_tilde *tilde = s->tilde;
    if (!tilde || !is_event(tilde->outcome) || walk_find(tilde->outcome, is_outcome, NULL))
        return;
    ast_expression *row = NULL, *all = on_all_rows(checker, tilde->outcome, &row);
    if (!all || ast_rank(all->type) != 1)
        return;
    text name = {0};
    spell_event(checker->job, all, &name);
    while (is_taken(checker->program, text_string(&name)))
        text_append(checker->job, &name, "_too");
    ast_expression *event = prepared(checker, text_string(&name), all);
    tilde->variable = event->variable;
    tilde->variable->is_outcome = true;
    tilde->outcome = row ? index_one(checker, event, (ast_index){INDEX_SINGLE, row, NULL}) : event;
    ast_expression **first = tilde->density->operands.items;
    *first = node_convert(checker, tilde->outcome, (*first)->type);
}

typedef struct {
    const ast_variable *outcome;
    bool is_found;
} jacobian_search;

static bool is_container(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && ast_rank(e->type) > 0;
}

static void find_jacobian(void *context, const ast_statement *s) {
    jacobian_search *search = context;
    if (s->kind == STATEMENT_TARGET || s->kind == STATEMENT_JACOBIAN)
        search->is_found |=
            walk_find(s->value, reads_cells, search->outcome) ||
            (!walk_find(s->value, may_vary, NULL) && walk_find(s->value, is_container, NULL));
}

static void walk_density(const ast_program *program, statement_visitor *visit, void *context) {
    for (int block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            walk_statements(program->blocks[block].items[i], visit, context);
}

/* A program that may add the Jacobian itself keeps its statement as written, or it would count
 * twice. */
static void respect_own_jacobian(void *context, const ast_statement *s) {
    const checker *checker = context;
    if (!s->tilde || !s->tilde->written)
        return;
    jacobian_search search = {s->tilde->variable, false};
    walk_density(checker->program, find_jacobian, &search);
    if (!search.is_found)
        return;
    s->tilde->variable->is_read_as_a_value = true;
    *s->tilde = *s->tilde->written;
}

void left_sides_finish(checker *checker) {
    if (checker->program->is_stan)
        return;
    walk_density(checker->program, respect_own_jacobian, checker);
    walk_density(checker->program, name_event, checker);
}
