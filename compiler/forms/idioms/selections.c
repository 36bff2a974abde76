/* Rows that transformed data lists by a test, as brms does for each kind of censoring:
 *
 *     for (n in 1:N) if (test) { count += 1; rows[count] = n; }
 *
 * If nothing else stores in the two, a term on y[rows[1:count]] is the same loop and test around a
 * term on y[n]. That form treats each row by itself, so it can follow new rows. */
#include "compiler/forms/idioms/restater.h"

typedef struct {
    restater *r;
    const ast_expression *selection; /* rows[1:count] */
    ast_variable *rows, *count;
    const ast_variable *position; /* Of the loop that lists them, */
    ast_expression *row;          /* and of the new one. */
    size_t store_count;
} row_listing;

static const ast_index *sole_index(const ast_expression *e, ast_index_kind kind) {
    return e->kind == EXPRESSION_INDEX && e->indices.count == 1 && e->indices.items->kind == kind &&
                   ast_rank(e->operands.items[0]->type) == 1
               ? e->indices.items
               : NULL;
}

static ast_variable *transformed_datum(const ast_expression *e) {
    return e && e->kind == EXPRESSION_VARIABLE && e->variable->role == VARIABLE_TRANSFORMED_DATA
               ? e->variable
               : NULL;
}

/* One row's part of an expression over the selected rows, or NULL. */
static ast_expression *of_one_row(const row_listing *s, ast_expression *e) {
    const ast_index *index = sole_index(e, INDEX_MANY);
    if (index && tree_same(index->first, s->selection))
        return tree_entry(s->r->job, e->operands.items[0], s->row);
    if (ast_is_scalar(e->type) && e->map != MAP_SUM)
        return e;
    if (ast_rank(e->type) > 1 || (e->kind != EXPRESSION_OPERATOR && e->kind != EXPRESSION_CONVERT &&
                                  e->map != MAP_ELEMENTS && e->map != MAP_SUM))
        return NULL;
    ast_expression *made = walk_copy(s->r->job, e);
    made->type = e->type.base == TYPE_INT ? TREE_INT : TREE_REAL;
    made->map = MAP_NONE;
    made->is_mapped = NULL;
    made->labels = NULL;
    for (size_t i = 0; i < e->operands.count; i++) {
        ast_expression **part = &made->operands.items[i];
        if ((e->is_mapped ? e->is_mapped[i] : ast_rank((*part)->type) > 0) &&
            !(*part = of_one_row(s, *part)))
            return NULL;
    }
    return made;
}

static void count_store(void *context, const ast_statement *statement) {
    row_listing *s = context;
    WALK_STORED (variable, statement->target)
        s->store_count += variable == s->rows || variable == s->count;
}

static bool appends_row(const row_listing *s, ast_statements pair) {
    if (pair.count != 2 || !pair.items[0]->target || !pair.items[1]->target)
        return false;
    job *job = s->r->job;
    ast_expression *count = pair.items[0]->target;
    ast_expression *next =
        tree_operator(job, OPERATOR_ADD, count, tree_integer(job, count->where, 1));
    ast_expression *entry = tree_entry(job, tree_variable(job, count->where, s->rows), count);
    return transformed_datum(count) == s->count && tree_same(pair.items[0]->value, next) &&
           tree_same(pair.items[1]->target, entry) &&
           pair.items[1]->value->kind == EXPRESSION_VARIABLE &&
           pair.items[1]->value->variable == s->position;
}

static bool may_differ_later(const ast_expression *e, const void *position) {
    return function_is_call(e, SUFFIX_RNG) ||
           (e->kind == EXPRESSION_VARIABLE && e->variable != position &&
            (!term_is_data(e->variable) || e->variable->is_reassigned));
}

/* The tests that lead to the listing of a row, with the term in its place; or NULL. */
static ast_statement *tests_around(const row_listing *s, const ast_statement *listing,
                                   ast_statement *term) {
    job *job = s->r->job;
    if (appends_row(s, listing->statements))
        return term;
    for (size_t i = 0; i < listing->statements.count; i++)
        if (tree_stores(listing->statements.items[i], s->rows))
            return tests_around(s, listing->statements.items[i], term);
    if (listing->kind != STATEMENT_IF || walk_find(listing->value, may_differ_later, s->position))
        return NULL;
    bool passes = tree_stores(listing->body, s->rows);
    ast_statement *inner = tests_around(s, passes ? listing->body : listing->otherwise, term);
    ast_statement made = *listing;
    made.value = tree_substitute(job, listing->value,
                                 (substitutions){&(substitution){s->position, s->row}, 1, 1});
    made.body = passes ? inner : tree_block(job, (ast_statements){0});
    made.otherwise = passes ? NULL : inner;
    return inner ? JOB_KEEP(job, made) : NULL;
}

ast_statement *selections_as_loop(restater *r, const ast_statement *statement) {
    ast_expression *call = (ast_expression *)term_describe(r->job, statement).value;
    const ast_index *many = call->map == MAP_SUM && call->is_mapped[0]
                                ? sole_index(walk_unconverted(call->operands.items[0]), INDEX_MANY)
                                : NULL;
    const ast_index *range = many ? sole_index(many->first, INDEX_RANGE) : NULL;
    if (!range || (range->first && !tree_is_number(range->first, 1)))
        return NULL;
    row_listing s = {r, many->first, transformed_datum(many->first->operands.items[0]),
                     .count = transformed_datum(range->last)};
    if (!s.rows || !s.count || !s.count->value || !tree_is_number(s.count->value, 0))
        return NULL;
    const ast_statement *loop = NULL;
    ast_statements block = r->unit->options.program->blocks[BLOCK_TRANSFORMED_DATA];
    for (size_t i = 0; i < block.count; i++) {
        walk_statements(block.items[i], count_store, &s);
        if (block.items[i]->kind == STATEMENT_FOR && tree_stores(block.items[i], s.rows))
            loop = block.items[i];
    }
    if (!loop || s.store_count != 2 || walk_can_jump(loop->body, STATEMENT_BREAK) ||
        walk_can_jump(loop->body, STATEMENT_CONTINUE) ||
        walk_find(loop->value, may_differ_later, NULL) ||
        walk_find(loop->last, may_differ_later, NULL))
        return NULL;
    ast_statement made = *loop;
    made.where = statement->where;
    s.position = loop->variable;
    s.row = tree_variable(r->job, call->where, made.variable = tree_new_local(r, loop->variable));
    ast_expression *one = of_one_row(&s, call);
    made.body = one ? tests_around(&s, loop->body, tree_term(r->job, statement->where, one)) : NULL;
    return made.body ? JOB_KEEP(r->job, made) : NULL;
}
