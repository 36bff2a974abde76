/* The user's functions, written out where they are called. A function cannot change its arguments
 * or see the caller's variables, so an argument that is cheap to read can stand for its parameter.
 * Every other parameter and local becomes a new local of the caller. */
#include "compiler/forms/idioms/restater.h"

enum { DEEPEST_CALL = 8, MOST_CALLS = 5000, MOST_BRANCHES = 64 };

typedef struct {
    restater *r;
    substitutions all;
    bool adds_result, has_failed;
    int branch_count;
} inliner;

static bool is_costly(const ast_expression *e, const void *unused) {
    (void)unused;
    bool is_arithmetic =
        e->kind == EXPRESSION_OPERATOR && e->type.base == TYPE_INT && !e->type.depth;
    return walk_part_count(e) > 0 && !is_arithmetic && !walk_is_size(e) &&
           e->kind != EXPRESSION_INDEX && e->kind != EXPRESSION_CONVERT;
}

static bool may_change(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && e->variable->is_reassigned &&
           !term_is_data(e->variable);
}

static bool adds_to_target(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_is_call(e, SUFFIX_TARGET);
}

static ast_expression *renamed(const inliner *in, const ast_expression *e) {
    return tree_substitute(in->r->job, e, in->all);
}

static ast_expressions all_renamed(const inliner *in, ast_expressions list) {
    ast_expressions made = {0};
    for (size_t i = 0; i < list.count; i++)
        LIST_PUSH(in->r->job, made, renamed(in, list.items[i]));
    return made;
}

static ast_variable *rename_variable(inliner *in, const ast_variable *variable,
                                     ast_expression *value) {
    job *job = in->r->job;
    ast_variable *made = tree_new_local(in->r, variable);
    made->value = value;
    if (variable->layout) {
        in->has_failed |= variable->layout->parts.count > 0;
        made->layout = job_copy(job, variable->layout, 1, sizeof *made->layout);
        made->layout->dimensions = all_renamed(in, made->layout->dimensions);
        made->layout->sizes = all_renamed(in, made->layout->sizes);
    }
    LIST_PUSH(job, in->all, ((substitution){variable, tree_variable(job, made->where, made)}));
    return made;
}

static void declare(inliner *in, const ast_variable *variable, ast_expression *value,
                    ast_statements *out) {
    job *job = in->r->job;
    bool is_fixed = variable->role == VARIABLE_ARGUMENT ||
                    (!variable->is_reassigned && !walk_find(value, may_change, NULL));
    if (value && is_fixed && tree_is_small(value) && !walk_find(value, is_costly, NULL)) {
        LIST_PUSH(job, in->all, ((substitution){variable, value}));
        return;
    }
    ast_statement made = {.kind = STATEMENT_DECLARE,
                          .where = variable->where,
                          .variable = rename_variable(in, variable, value)};
    LIST_PUSH(job, *out, JOB_KEEP(job, made));
}

static void write_list(inliner *in, ast_statements list, ast_statements *out);

/* The statement, which may be NULL, and then the rest. */
static ast_statement *write_then(inliner *in, ast_statement *first, ast_statements rest) {
    ast_statements all = {0}, made = {0};
    if (first)
        LIST_PUSH(in->r->job, all, first);
    LIST_PUSH_ALL(in->r->job, all, rest.items, rest.count);
    write_list(in, all, &made);
    return all.count ? tree_block(in->r->job, made) : NULL;
}

static ast_statement *write_statement(inliner *in, const ast_statement *s, ast_statements rest) {
    job *job = in->r->job;
    ast_statement *made = job_copy(job, s, 1, sizeof *s);
    made->target = renamed(in, s->target);
    made->value = renamed(in, s->value);
    made->last = renamed(in, s->last);
    made->items = all_renamed(in, s->items);
    if (s->tilde)
        return tree_term(job, s->where, renamed(in, s->tilde->density));
    if (s->variable)
        made->variable = rename_variable(in, s->variable, NULL);
    if (s->body) {
        made->body = write_then(in, s->body, rest);
        made->otherwise = write_then(in, s->otherwise, rest);
    }
    return made;
}

/* What follows a branch that may return goes inside it, so each return ends its path. */
static void write_list(inliner *in, ast_statements list, ast_statements *out) {
    job *job = in->r->job;
    for (size_t i = 0; i < list.count && !in->has_failed; i++) {
        ast_statement *s = list.items[i];
        ast_statements rest = {list.items + i + 1, list.count - i - 1, 0};
        if (s->kind == STATEMENT_DECLARE) {
            declare(in, s->variable, renamed(in, s->variable->value), out);
        } else if (s->kind == STATEMENT_BLOCK) {
            ast_statements all = {0};
            LIST_PUSH_ALL(job, all, s->statements.items, s->statements.count);
            LIST_PUSH_ALL(job, all, rest.items, rest.count);
            write_list(in, all, out);
            return;
        } else if (s->kind == STATEMENT_RETURN) {
            in->has_failed |= !in->adds_result && walk_find(s->value, adds_to_target, NULL);
            if (in->adds_result)
                LIST_PUSH(job, *out, tree_term(job, s->where, renamed(in, s->value)));
            return;
        } else if (walk_can_jump(s, STATEMENT_RETURN)) {
            in->has_failed |= s->kind != STATEMENT_IF || ++in->branch_count > MOST_BRANCHES;
            LIST_PUSH(job, *out, write_statement(in, s, rest));
            return;
        } else {
            LIST_PUSH(job, *out, write_statement(in, s, (ast_statements){0}));
        }
    }
}

bool inlining_write_out(restater *r, const ast_expression *call, bool adds_result,
                        ast_statements *out) {
    const ast_function *function = call->function;
    if (call->kind != EXPRESSION_CALL || call->map != MAP_NONE || !function_is_users(function) ||
        !function->body || function->is_recursive || r->call_depth >= DEEPEST_CALL ||
        ++r->inlined_count > MOST_CALLS)
        return false;
    inliner in = {r, .adds_result = adds_result};
    for (size_t i = 0; i < call->operands.count; i++) {
        in.has_failed |= walk_find(call->operands.items[i], adds_to_target, NULL) != NULL;
        declare(&in, function->parameters.items[i], call->operands.items[i], out);
    }
    write_list(&in, (ast_statements){(ast_statement **)&function->body, 1, 1}, out);
    return !in.has_failed;
}

/* With no assignment among the statements, each local always has its initial value. */
static ast_expression *total_of(restater *r, ast_statements list, substitutions *all) {
    job *job = r->job;
    addend_list parts = {0};
    for (size_t i = 0; i < list.count; i++) {
        ast_statement *s = list.items[i];
        ast_expression *own = s->kind == STATEMENT_DECLARE ? s->variable->value
                              : s->tilde                   ? s->tilde->density
                                                           : s->value;
        own = tree_substitute(job, own, *all);
        if (own && (!tree_is_small(own) || walk_find(own, adds_to_target, NULL)))
            return NULL;
        if (s->kind == STATEMENT_DECLARE && own) {
            LIST_PUSH(job, *all, ((substitution){s->variable, own}));
            continue;
        }
        if (s->kind == STATEMENT_BLOCK) {
            own = total_of(r, s->statements, all);
        } else if (s->kind == STATEMENT_IF && s->otherwise) {
            ast_expression *yes = total_of(r, (ast_statements){&s->body, 1, 1}, all);
            ast_expression *no = total_of(r, (ast_statements){&s->otherwise, 1, 1}, all);
            own = yes && no ? tree_node(job, EXPRESSION_CHOICE, s->where, TREE_REAL,
                                        TREE_LIST(job, own, yes, no))
                            : NULL;
        } else if (!s->tilde && s->kind != STATEMENT_TARGET) {
            return NULL;
        }
        if (!own || !ast_is_scalar(own->type))
            return NULL;
        LIST_PUSH(job, parts, ((addend){.value = own}));
    }
    return tree_sum(job, parts.items, parts.count);
}

ast_expression *inlining_total(restater *r, ast_statements statements) {
    return total_of(r, statements, &(substitutions){0});
}

/* No new local is left in the result, so their slots are free again. */
ast_expression *inlining_result(restater *r, const ast_expression *call) {
    size_t slot_count = r->result.slot_count;
    ast_statements body = {0};
    bool is_real = ast_is_scalar(call->type) && call->type.base == TYPE_REAL;
    ast_expression *result =
        is_real && inlining_write_out(r, call, true, &body) ? inlining_total(r, body) : NULL;
    r->result.slot_count = slot_count;
    return result;
}

/* A copy whose errors are shown at this place. */
static ast_expression *moved_to(job *job, const ast_expression *e, span where) {
    if (!e)
        return NULL;
    ast_expression *made = walk_copy(job, e);
    made->where = where;
    for (size_t i = 0; i < walk_part_count(e); i++)
        *walk_part(made, i) = moved_to(job, *walk_part(made, i), where);
    return made;
}

/* What a function of the library returns, if it does nothing first but check its arguments. */
static ast_expression *result_of_library(job *job, const ast_expression *call) {
    const ast_function *function = call->function;
    if (call->kind != EXPRESSION_CALL || call->map != MAP_NONE || function_is_users(function) ||
        !function->body || function->is_recursive || function_fact(call, FACT_FLATTENS))
        return NULL;
    ast_statements body = function->body->statements;
    size_t checks = 0;
    while (checks < body.count && body.items[checks]->kind == STATEMENT_CALL)
        checks++;
    if (checks == body.count || body.items[checks]->kind != STATEMENT_RETURN)
        return NULL;
    substitutions all = {0};
    for (size_t i = 0; i < call->operands.count; i++)
        LIST_PUSH(job, all,
                  ((substitution){function->parameters.items[i], call->operands.items[i]}));
    return tree_substitute(job, moved_to(job, body.items[checks]->value, call->where), all);
}

ast_expression *inlining_outcome(const restater *r, ast_expression *outcome) {
    const ast_variable *v = outcome->kind == EXPRESSION_VARIABLE ? outcome->variable : NULL;
    ast_expression *meant = result_of_library(r->job, outcome);
    if (v && !v->is_reassigned && !term_is_data(v) && !walk_find(v->value, may_change, NULL))
        meant = v->value;
    meant = meant ? inlining_outcome(r, meant) : NULL;
    if (meant && term_subject_of(meant))
        return meant;
    ast_expression *base = outcome->operands.count ? outcome->operands.items[0] : NULL;
    ast_expression *view = base ? inlining_outcome(r, base) : NULL;
    if (view == base)
        return outcome;
    meant = walk_copy(r->job, outcome);
    meant->operands.items[0] = view;
    return term_subject_of(meant) ? meant : outcome;
}
