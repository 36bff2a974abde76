#include "compiler/analysis/guards.h"

#include "compiler/analysis/functions.h"
#include "compiler/analysis/walk.h"

#include <string.h>

/* The calls being followed, so that recursion ends. */
typedef struct call_chain {
    const ast_function *function;
    const struct call_chain *caller;
} call_chain;

static bool is_failure(const ast_statement *s) {
    return s->kind == STATEMENT_REJECT || s->kind == STATEMENT_FATAL;
}

static bool function_rejects(const ast_function *function, const call_chain *caller);

static bool call_rejects(const ast_expression *e, const void *caller) {
    return e->function && function_rejects(e->function, caller);
}

static bool rejects_itself(const ast_statement *s, const call_chain *chain) {
    WALK_OWN (own, s)
        if (walk_find(own, call_rejects, chain))
            return true;
    return is_failure(s);
}

static bool rejects_within(const ast_statement *s, const call_chain *chain) {
    WALK_INNER (inner, s)
        if (rejects_within(inner, chain))
            return true;
    return rejects_itself(s, chain);
}

static bool function_rejects(const ast_function *function, const call_chain *caller) {
    for (const call_chain *open = caller; open; open = open->caller)
        if (open->function == function)
            return false;
    return function_is_users(function) && function->body &&
           rejects_within(function->body, &(call_chain){function, caller});
}

bool guards_are_in(const ast_function *function) {
    return function_rejects(function, NULL);
}

static bool constrains(const ast_layout *layout) {
    for (size_t i = 0; i < layout->parts.count; i++)
        if (constrains(layout->parts.items[i]))
            return true;
    return layout->lower || layout->upper || layout->constraint != CONSTRAINT_NONE;
}

const ast_variable *guard_constrained(const ast_statement *s) {
    const ast_variable *v = s->kind == STATEMENT_DECLARE ? s->variable : NULL;
    bool is_derived = v && v->role != VARIABLE_PARAMETER && v->role != VARIABLE_DATA;
    return is_derived && v->layout && constrains(v->layout) ? v : NULL;
}

bool guard_is(const ast_statement *s) {
    bool adds = s->tilde || s->kind == STATEMENT_TARGET || s->kind == STATEMENT_JACOBIAN;
    return !adds && (guard_constrained(s) || rejects_itself(s, NULL));
}

typedef struct {
    job *job;
    ast_statements found;
} guard_lister;

static void note_guard(void *context, const ast_statement *s) {
    guard_lister *l = context;
    if (guard_is(s))
        LIST_PUSH(l->job, l->found, (ast_statement *)s);
}

ast_statements guards_list(job *job, ast_statements statements) {
    guard_lister l = {.job = job};
    for (size_t i = 0; i < statements.count; i++)
        walk_statements(statements.items[i], note_guard, &l);
    return l.found;
}

typedef struct {
    job *job;
    guard_rewriter *rewrite;
    void *context;
} entry_rewriter;

/* 1 if raising this operand can only raise the result, -1 if it can only lower it, or else 0. */
static int direction_of(const ast_expression *e, size_t operand) {
    if (e->kind != EXPRESSION_OPERATOR)
        return e->kind == EXPRESSION_CONVERT;
    switch (e->operation) {
    case OPERATOR_ADD:
    case OPERATOR_AND:
    case OPERATOR_OR: return 1;
    case OPERATOR_NEGATE:
    case OPERATOR_NOT: return -1;
    case OPERATOR_SUBTRACT:
    case OPERATOR_GREATER:
    case OPERATOR_GREATER_EQUAL: return operand ? -1 : 1;
    case OPERATOR_LESS:
    case OPERATOR_LESS_EQUAL: return operand ? 1 : -1;
    default: return 0;
    }
}

/* The direction is that in which the expression must move to fail the guard. More entries can only
 * raise a maximum, so if that is the direction, each entry can fail the guard by itself. */
static ast_expression *rewritten(const entry_rewriter *r, ast_expression *e, int direction) {
    const char *extreme = e->operands.count == 1 ? function_fact(e, FACT_EXTREME) : NULL;
    bool is_test = extreme && direction && (strcmp(extreme, "least") == 0) == (direction < 0);
    ast_expression *copy = e;
    for (size_t i = 0; direction && i < e->operands.count; i++) {
        ast_expression *own = e->operands.items[i];
        ast_expression *made = is_test ? r->rewrite(r->context, own)
                                       : rewritten(r, own, direction * direction_of(e, i));
        if (made == own)
            continue;
        copy = job_copy(r->job, copy, 1, sizeof *e);
        copy->operands.items = job_copy(r->job, copy->operands.items, e->operands.count, sizeof e);
        copy->operands.items[i] = made;
    }
    return copy;
}

ast_statement *guard_rewrite_entries(job *job, const ast_statement *s, guard_rewriter *rewrite,
                                     void *context) {
    const ast_statement *failure = s->kind == STATEMENT_IF && !s->otherwise ? s->body : NULL;
    while (failure && failure->statements.count == 1)
        failure = failure->statements.items[0];
    if (!failure || !is_failure(failure))
        return NULL;
    const entry_rewriter r = {job, rewrite, context};
    ast_statement made = *s;
    if ((made.value = rewritten(&r, s->value, 1)) == s->value)
        return NULL;
    made.body = job_copy(job, failure, 1, sizeof *failure);
    made.body->items = (ast_expressions){0};
    for (size_t i = 0; i < failure->items.count; i++)
        LIST_PUSH(job, made.body->items,
                  rewritten(&r, rewritten(&r, failure->items.items[i], 1), -1));
    return job_copy(job, &made, 1, sizeof made);
}

ast_expression *guard_every_entry(void *job, ast_expression *entries) {
    if (!entries->skips_blanks)
        return entries;
    ast_expression *all = job_copy(job, entries, 1, sizeof *entries);
    all->skips_blanks = false;
    return all;
}
