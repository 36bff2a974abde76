/* The one walk of the checked tree. Only this module knows which fields of a node hold others. */
#pragma once

#include "grammar/ast.h"

/* An expression's parts are its operands, and then the first and last of each index. A range with
 * an open end has NULL there. */
static inline size_t walk_part_count(const ast_expression *e) {
    return e->operands.count + 2 * e->indices.count;
}

static inline ast_expression **walk_part(const ast_expression *e, size_t number) {
    if (number < e->operands.count)
        return &e->operands.items[number];
    number -= e->operands.count;
    ast_index *index = &e->indices.items[number / 2];
    return number % 2 ? &index->last : &index->first;
}

/* A copy of the node alone, whose parts can be replaced without changing the original. */
ast_expression *walk_copy(job *job, const ast_expression *e);

/* Each of these loops over what lies directly within a node: an expression's parts, a statement's
 * own expressions, the statements inside it, and the variables that a target stores in. */
#define WALK_PARTS(part, e) WALK_EACH_(ast_expression, part, walk_next_part, e)
#define WALK_OWN(own, s) WALK_EACH_(ast_expression, own, walk_next_own, s)
#define WALK_INNER(inner, s) WALK_EACH_(ast_statement, inner, walk_next_inner, s)
#define WALK_STORED(variable, target) WALK_EACH_(ast_variable, variable, walk_next_stored, target)

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a name to declare.
#define WALK_EACH_(type, item, next, node)                                                         \
    for (size_t item##_at = 0, item##_once = 1; item##_once; item##_once = 0)                      \
        for (type * item; (item = next(node, &item##_at));)
// NOLINTEND(bugprone-macro-parentheses)

ast_expression *walk_next_part(const ast_expression *e, size_t *at);
ast_expression *walk_next_own(const ast_statement *s, size_t *at);
ast_statement *walk_next_inner(const ast_statement *s, size_t *at);
ast_variable *walk_next_stored(const ast_expression *target, size_t *at);

typedef bool expression_test(const ast_expression *e, const void *context);
typedef void expression_visitor(void *context, const ast_expression *e);
typedef void statement_visitor(void *context, const ast_statement *s);

/* These go to any depth, each node before those within it. The node may be NULL. */

/* The first expression for which the test holds, or NULL. */
const ast_expression *walk_find(const ast_expression *e, expression_test *test,
                                const void *context);
void walk_expression(const ast_expression *e, expression_visitor *visit, void *context);
void walk_statements(const ast_statement *s, statement_visitor *visit, void *context);
/* Every expression of a statement and of those inside it. */
void walk_all(const ast_statement *s, expression_visitor *visit, void *context);
/* Of those and of the declarations' sizes and bounds, each variable whose elements are read. One
 * that only gives its size, or a summary that skips blanks, is passed over. */
void walk_reads(const ast_statement *s, expression_visitor *visit, void *context);

/* Whether it holds a return, or a break or continue of the loop around it: whichever is asked. */
bool walk_can_jump(const ast_statement *s, ast_statement_kind jump);
/* Whether the loop is `for (k in 1:K)`, and the statement in it is `v[k] = ...` for a v of size K.
 */
bool walk_fills(const ast_statement *loop, const ast_statement *s);

const ast_expression *walk_unconverted(const ast_expression *e);
/* The variable that an expression is, or is an indexed or converted part of; or NULL. */
ast_variable *walk_root(const ast_expression *e);

/* Whether it is a distribution, a kernel or a function, as check/templates.c holds them. */
static inline bool walk_is_tree(const ast_expression *e) {
    return e->type.base == TYPE_DISTRIBUTION;
}

/* Whether the expression reads only its operand's extents. */
static inline bool walk_is_size(const ast_expression *e) {
    return e->kind == EXPRESSION_BUILTIN && e->builtin <= BUILTIN_NUM_ELEMENTS;
}

/* Whether it is an integer literal, or a variable that cannot change within its block. */
static inline bool walk_is_steady(const ast_expression *e) {
    return e->kind == EXPRESSION_VARIABLE
               ? !(e->variable->is_reassigned && e->variable->role == VARIABLE_LOCAL)
               : e->kind == EXPRESSION_INTEGER;
}

/* The size of one dimension, array dimensions first; NULL past the last, or with no layout. */
ast_expression *walk_extent(const ast_layout *layout, size_t dimension);
