/* Making, comparing and taking apart checked expressions. */
#include "compiler/forms/idioms/restater.h"

#include <math.h>
#include <string.h>

enum { MOST_SUBSTITUTED_NODES = 400, DEEPEST_CALL = 8 };

ast_expression *tree_as_reals(job *job, ast_expression *e) {
    ast_type type = {.base = TYPE_REAL, .depth = e->type.depth};
    return e->type.base == TYPE_INT
               ? tree_node(job, EXPRESSION_CONVERT, e->where, type, TREE_LIST(job, e))
               : e;
}

ast_expression *tree_variable(job *job, span where, ast_variable *variable) {
    ast_expression *made =
        tree_node(job, EXPRESSION_VARIABLE, where, variable->type, (ast_expressions){0});
    made->variable = variable;
    made->text = variable->name;
    made->is_data = variable->is_data;
    return made;
}

ast_expression *tree_operator(job *job, ast_operator operation, ast_expression *left,
                              ast_expression *right) {
    ast_type type = (right && ast_rank(right->type) ? right : left)->type;
    type.factor = NULL;
    ast_expression *made =
        tree_node(job, EXPRESSION_OPERATOR, left->where, type,
                  tree_list(job, (ast_expression *[]){left, right}, right ? 2 : 1));
    made->operation = operation;
    return made;
}

ast_expression *tree_entry(job *job, ast_expression *sequence, ast_expression *index) {
    ast_type type = sequence->type;
    type.base = type.depth ? type.base : TYPE_REAL;
    type.depth -= type.depth > 0;
    ast_expression *made =
        tree_node(job, EXPRESSION_INDEX, sequence->where, type, TREE_LIST(job, sequence));
    LIST_PUSH(job, made->indices, ((ast_index){INDEX_SINGLE, index, NULL}));
    made->is_data &= index->is_data;
    return made;
}

ast_expression *tree_call(const restater *r, const char *name, ast_expressions arguments) {
    ast_type *types = JOB_ARRAY(r->job, ast_type, arguments.count);
    for (size_t i = 0; i < arguments.count; i++)
        types[i] = arguments.items[i]->type;
    ast_expression *call = check_resolve_in(r->job, r->unit->options.checker, name, types,
                                            arguments.count, arguments.items[0]->where);
    substitutions all = {0};
    for (size_t i = 0; i < arguments.count; i++)
        LIST_PUSH(r->job, all,
                  ((substitution){walk_root(call->operands.items[i]), arguments.items[i]}));
    return tree_substitute(r->job, call, all);
}

ast_statement *tree_term(job *job, span where, ast_expression *value) {
    return JOB_KEEP(job, (ast_statement){.kind = STATEMENT_TARGET, .where = where, .value = value});
}

ast_statement *tree_block(job *job, ast_statements statements) {
    return JOB_KEEP(job, (ast_statement){.kind = STATEMENT_BLOCK, .statements = statements});
}

ast_variable *tree_new_local(restater *r, const ast_variable *like) {
    ast_variable *made = job_copy(r->job, like, 1, sizeof *like);
    made->slot = r->result.slot_count++;
    made->role = like->role == VARIABLE_LOOP ? VARIABLE_LOOP : VARIABLE_LOCAL;
    made->block = BLOCK_MODEL;
    made->is_data = false;
    return made;
}

/* Splits an int such as `n - 1` into `n` and -1. */
static ast_expression *without_offset(ast_expression *e, int64_t *offset) {
    bool adds = e->operation == OPERATOR_ADD;
    if (e->kind != EXPRESSION_OPERATOR || (!adds && e->operation != OPERATOR_SUBTRACT))
        return e;
    for (size_t i = !adds; i < 2; i++) {
        const ast_expression *part = e->operands.items[i];
        if (part->kind == EXPRESSION_INTEGER && part->integer == (int32_t)part->integer) {
            *offset += adds ? part->integer : -part->integer;
            return without_offset(e->operands.items[!i], offset);
        }
    }
    return e;
}

/* `n + start - 1` becomes `n` once start is 1, so the row analysis can follow it. */
ast_expression *tree_substitute(job *job, const ast_expression *e, substitutions all) {
    for (size_t i = all.count; e && e->kind == EXPRESSION_VARIABLE && i-- > 0;)
        if (all.items[i].variable == e->variable)
            return all.items[i].value;
    if (!e || walk_part_count(e) == 0)
        return (ast_expression *)e;
    ast_expression *made = walk_copy(job, e);
    made->is_data = !function_is_call(e, SUFFIX_RNG | SUFFIX_TARGET);
    for (size_t i = 0; i < walk_part_count(e); i++) {
        ast_expression **part = walk_part(made, i);
        *part = tree_substitute(job, *part, all);
        made->is_data &= !*part || (*part)->is_data;
    }
    int64_t offset = 0;
    ast_expression *base = e->type.base == TYPE_INT ? without_offset(made, &offset) : made;
    return offset ? made : base;
}

bool tree_is_number(const ast_expression *e, double number) {
    e = walk_unconverted(e);
    return (e->kind == EXPRESSION_INTEGER && (double)e->integer == number) ||
           (e->kind == EXPRESSION_REAL && e->real == number);
}

bool tree_same(const ast_expression *a, const ast_expression *b) {
    if (!a || !b)
        return a == b;
    a = walk_unconverted(a);
    b = walk_unconverted(b);
    if (a->kind == EXPRESSION_INTEGER || a->kind == EXPRESSION_REAL)
        return tree_is_number(b, a->kind == EXPRESSION_REAL ? a->real : (double)a->integer);
    if (a->kind != b->kind || a->variable != b->variable || a->function != b->function ||
        a->operands.count != b->operands.count || a->indices.count != b->indices.count ||
        (a->kind == EXPRESSION_OPERATOR && a->operation != b->operation) ||
        a->builtin != b->builtin || a->solver != b->solver || a->integer != b->integer ||
        (a->kind == EXPRESSION_LABEL && strcmp(a->text, b->text) != 0))
        return false;
    for (size_t i = 0; i < a->indices.count; i++)
        if (a->indices.items[i].kind != b->indices.items[i].kind)
            return false;
    for (size_t i = 0; i < walk_part_count(a); i++)
        if (!tree_same(*walk_part(a, i), *walk_part(b, i)))
            return false;
    return true;
}

bool tree_calls(const ast_expression *e, const char *name, size_t count) {
    return e->kind == EXPRESSION_CALL && e->operands.count == count &&
           !function_is_users(e->function) && strcmp(e->function->name, name) == 0;
}

static bool exhausts(const ast_expression *e, const void *budget) {
    (void)e;
    return --**(int *const *)budget < 0;
}

bool tree_is_small(const ast_expression *e) {
    int left = MOST_SUBSTITUTED_NODES, *budget = &left;
    return !walk_find(e, exhausts, &budget);
}

static bool is_variable(const ast_expression *e, const void *variable) {
    return e->kind == EXPRESSION_VARIABLE && e->variable == variable;
}

bool tree_reads(const ast_expression *e, const ast_variable *variable) {
    return walk_find(e, is_variable, variable);
}

bool tree_stores(const ast_statement *s, const ast_variable *variable) {
    WALK_STORED (stored, s->target)
        if (stored == variable)
            return true;
    WALK_INNER (inner, s)
        if (tree_stores(inner, variable))
            return true;
    return s->variable == variable;
}

typedef struct {
    int depth;
    bool is_found;
} density_search;

static void search_for_density(void *context, const ast_expression *e) {
    density_search *search = context;
    search->is_found |= function_is_call(e, SUFFIX_DENSITY | SUFFIX_TAIL | SUFFIX_LP);
    if (search->is_found || e->kind != EXPRESSION_CALL || !function_is_users(e->function) ||
        e->function->is_recursive || search->depth == DEEPEST_CALL)
        return;
    search->depth++;
    walk_all(e->function->body, search_for_density, search);
    search->depth--;
}

bool tree_has_density(const ast_expression *e) {
    density_search search = {0};
    walk_expression(e, search_for_density, &search);
    return search.is_found;
}

static bool is_known(const restater *r, const ast_expression *e, bool needs_only_shape) {
    if (e->kind == EXPRESSION_VARIABLE)
        return term_is_data(e->variable)
                   ? needs_only_shape || !r->unit->globals[e->variable->slot].absence
                   : needs_only_shape && e->variable->role == VARIABLE_PARAMETER;
    needs_only_shape = walk_is_size(e) || (needs_only_shape && function_fact(e, FACT_FLATTENS));
    WALK_PARTS (part, e)
        if (!is_known(r, part, needs_only_shape))
            return false;
    return !function_is_call(e, SUFFIX_RNG | SUFFIX_TARGET) &&
           !(e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET);
}

/* It may fail, since the program itself may never reach it. */
double tree_evaluate(const restater *r, const ast_expression *e) {
    if (!ast_is_scalar(e->type) || !is_known(r, e, false))
        return NAN;
    lowering *l = evaluate_begin(r->unit, e->where);
    const value *result = lower_expression(l, e);
    span where;
    if (evaluate_try(l, &result, 1, NULL, &where))
        return NAN;
    ir_scalar number = evaluate_element(result, 0);
    return result->type == IR_REAL ? number.real : (double)number.integer;
}

static void list_addends(job *job, const ast_expression *e, bool is_negative, addend_list *all) {
    ast_operator operation =
        e->kind == EXPRESSION_OPERATOR && ast_is_scalar(e->type) ? e->operation : OPERATOR_NONE;
    if (operation == OPERATOR_ADD || operation == OPERATOR_SUBTRACT) {
        list_addends(job, e->operands.items[0], is_negative, all);
        list_addends(job, e->operands.items[1], is_negative ^ (operation != OPERATOR_ADD), all);
    } else if (operation == OPERATOR_NEGATE) {
        list_addends(job, e->operands.items[0], !is_negative, all);
    } else if (!tree_is_number(e, 0)) {
        LIST_PUSH(job, *all, ((addend){(ast_expression *)e, is_negative}));
    }
}

addend_list tree_addends(job *job, const ast_expression *sum) {
    addend_list all = {0};
    list_addends(job, sum, false, &all);
    return all;
}

ast_expression *tree_sum(job *job, const addend *addends, size_t count) {
    ast_expression *sum = NULL;
    for (const addend *each = addends; count > 0; each++, count--)
        sum = sum ? tree_operator(job, each->is_negative ? OPERATOR_SUBTRACT : OPERATOR_ADD, sum,
                                  each->value)
              : each->is_negative ? tree_operator(job, OPERATOR_NEGATE, each->value, NULL)
                                  : each->value;
    return sum;
}
