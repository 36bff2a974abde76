#include "compiler/analysis/walk.h"

ast_expression *walk_copy(job *job, const ast_expression *e) {
    ast_expression *copy = job_copy(job, e, 1, sizeof *e);
    copy->operands.items =
        job_copy(job, e->operands.items, e->operands.count, sizeof(ast_expression *));
    copy->operands.capacity = e->operands.count;
    copy->indices.items = job_copy(job, e->indices.items, e->indices.count, sizeof(ast_index));
    copy->indices.capacity = e->indices.count;
    return copy;
}

ast_expression *walk_next_part(const ast_expression *e, size_t *at) {
    ast_expression *part = NULL;
    while (!part && *at < walk_part_count(e))
        part = *walk_part(e, (*at)++);
    return part;
}

ast_expression *walk_next_own(const ast_statement *s, size_t *at) {
    ast_expression *all[] = {s->kind == STATEMENT_DECLARE ? s->variable->value : s->value,
                             s->target, s->last, s->tilde ? s->tilde->density : NULL};
    ast_expression *own = NULL;
    while (!own && *at < COUNT_OF(all))
        own = all[(*at)++];
    return own;
}

ast_statement *walk_next_inner(const ast_statement *s, size_t *at) {
    ast_statement *inner = NULL;
    for (; !inner && *at < 2 + s->statements.count; ++*at)
        inner = *at == 0 ? s->body : *at == 1 ? s->otherwise : s->statements.items[*at - 2];
    return inner;
}

static ast_variable *stored_after(const ast_expression *target, size_t *skipped) {
    if (target->kind != EXPRESSION_TUPLE)
        return (*skipped)-- ? NULL : walk_root(target);
    ast_variable *found = NULL;
    for (size_t i = 0; !found && i < target->operands.count; i++)
        found = stored_after(target->operands.items[i], skipped);
    return found;
}

ast_variable *walk_next_stored(const ast_expression *target, size_t *at) {
    size_t skipped = (*at)++;
    return target ? stored_after(target, &skipped) : NULL;
}

const ast_expression *walk_find(const ast_expression *e, expression_test *test,
                                const void *context) {
    if (!e || test(e, context))
        return e;
    WALK_PARTS (part, e) {
        const ast_expression *found = walk_find(part, test, context);
        if (found)
            return found;
    }
    return NULL;
}

void walk_expression(const ast_expression *e, expression_visitor *visit, void *context) {
    if (!e)
        return;
    visit(context, e);
    WALK_PARTS (part, e)
        walk_expression(part, visit, context);
}

void walk_statements(const ast_statement *s, statement_visitor *visit, void *context) {
    if (!s)
        return;
    visit(context, s);
    WALK_INNER (inner, s)
        walk_statements(inner, visit, context);
}

void walk_all(const ast_statement *s, expression_visitor *visit, void *context) {
    if (!s)
        return;
    WALK_OWN (own, s)
        walk_expression(own, visit, context);
    WALK_INNER (inner, s)
        walk_all(inner, visit, context);
}

typedef struct {
    expression_visitor *visit;
    void *context;
} read_walk;

static void visit_reads(const read_walk *walk, const ast_expression *e, bool reads_root) {
    if (!e)
        return;
    if (e->kind == EXPRESSION_VARIABLE && reads_root && !e->skips_blanks)
        walk->visit(walk->context, e);
    if (walk_is_size(e))
        reads_root = !walk_root(e->operands.items[0]);
    for (size_t i = 0; i < walk_part_count(e); i++)
        visit_reads(walk, *walk_part(e, i), reads_root || i >= e->operands.count);
}

static void visit_layout_reads(const read_walk *walk, const ast_layout *layout) {
    for (size_t d = 0; walk_extent(layout, d); d++)
        visit_reads(walk, walk_extent(layout, d), true);
    const ast_expression *all[] = {layout->lower, layout->upper, layout->offset,
                                   layout->multiplier};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        visit_reads(walk, all[i], true);
    for (size_t i = 0; i < layout->parts.count; i++)
        visit_layout_reads(walk, layout->parts.items[i]);
}

static void visit_own_reads(void *walk, const ast_statement *s) {
    WALK_OWN (own, s)
        visit_reads(walk, own, true);
    if (s->kind == STATEMENT_DECLARE && s->variable->layout)
        visit_layout_reads(walk, s->variable->layout);
}

void walk_reads(const ast_statement *s, expression_visitor *visit, void *context) {
    walk_statements(s, visit_own_reads, &(read_walk){visit, context});
}

bool walk_can_jump(const ast_statement *s, ast_statement_kind jump) {
    if (jump != STATEMENT_RETURN && (s->kind == STATEMENT_FOR || s->kind == STATEMENT_WHILE))
        return false;
    WALK_INNER (inner, s)
        if (walk_can_jump(inner, jump))
            return true;
    return s->kind == jump;
}

bool walk_fills(const ast_statement *loop, const ast_statement *s) {
    const ast_variable *v = s->target ? walk_root(s->target) : NULL;
    if (!v || !v->layout || ast_rank(v->type) != 1 || !ast_is_scalar(s->target->type) ||
        s->target->indices.count != 1 || loop->kind != STATEMENT_FOR)
        return false;
    const ast_expression *index = s->target->indices.items[0].first, *last = loop->last;
    const ast_expression *size = walk_extent(v->layout, 0);
    return size && walk_is_steady(size) && size->kind == last->kind &&
           size->integer == last->integer && size->variable == last->variable &&
           index->kind == EXPRESSION_VARIABLE && index->variable == loop->variable &&
           loop->value->kind == EXPRESSION_INTEGER && loop->value->integer == 1 &&
           !walk_can_jump(loop->body, STATEMENT_BREAK) &&
           !walk_can_jump(loop->body, STATEMENT_CONTINUE);
}

const ast_expression *walk_unconverted(const ast_expression *e) {
    while (e->kind == EXPRESSION_CONVERT)
        e = e->operands.items[0];
    return e;
}

ast_variable *walk_root(const ast_expression *e) {
    while (e->kind == EXPRESSION_INDEX || e->kind == EXPRESSION_PART ||
           e->kind == EXPRESSION_CONVERT)
        e = e->operands.items[0];
    return e->kind == EXPRESSION_VARIABLE ? e->variable : NULL;
}

ast_expression *walk_extent(const ast_layout *layout, size_t dimension) {
    if (!layout || dimension >= layout->dimensions.count + layout->sizes.count)
        return NULL;
    size_t depth = layout->dimensions.count;
    return dimension < depth ? layout->dimensions.items[dimension]
                             : layout->sizes.items[dimension - depth];
}
