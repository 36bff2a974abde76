/* A backward slice. The statements of the top level are taken last to first, so each sees all that
 * later ones need. Within one, a loop may carry values backwards, so it is cut again until no more
 * variables are needed. A loop or a branch stays if anything inside it does. */
#include "compiler/analysis/slice.h"

#include "compiler/analysis/guards.h"
#include "compiler/analysis/walk.h"

typedef struct {
    slice *slice;
    bool has_grown;
} slicer;

slice slice_new(job *job, size_t slot_count) {
    return (slice){job, .needs = JOB_ARRAY(job, bool, slot_count + 1)};
}

/* These have their shapes from the start, whether or not they have values. */
static bool has_fixed_shape(const ast_expression *e) {
    const ast_variable *v = walk_root(e);
    return v && (v->role == VARIABLE_DATA || v->role == VARIABLE_PARAMETER);
}

static void read(slicer *c, const ast_expression *e, bool reads_root) {
    if (!e)
        return;
    if (e->kind == EXPRESSION_STRING && !c->slice->poison)
        c->slice->poison = e;
    if (e->kind == EXPRESSION_VARIABLE && reads_root && !e->skips_blanks) {
        c->has_grown |= !c->slice->needs[e->variable->slot];
        c->slice->needs[e->variable->slot] = true;
    }
    if (walk_is_size(e))
        reads_root = !has_fixed_shape(e->operands.items[0]);
    for (size_t i = 0; i < walk_part_count(e); i++)
        read(c, *walk_part(e, i), reads_root || i >= e->operands.count);
}

void slice_want(slice *slice, const ast_expression *expression) {
    read(&(slicer){.slice = slice}, expression, true);
}

void slice_want_guards(slice *slice, ast_statements guards) {
    slice->guards = guards;
    for (size_t i = 0; i < guards.count; i++)
        if (guard_constrained(guards.items[i]))
            slice->needs[guards.items[i]->variable->slot] = true;
}

static bool is_wanted_guard(const slice *slice, const ast_statement *s) {
    for (size_t i = 0; i < slice->guards.count; i++)
        if (slice->guards.items[i] == s)
            return true;
    return false;
}

static void read_layout(slicer *c, const ast_layout *layout, bool reads_bounds) {
    for (size_t d = 0; walk_extent(layout, d); d++)
        read(c, walk_extent(layout, d), true);
    for (size_t i = 0; i < layout->parts.count; i++)
        read_layout(c, layout->parts.items[i], reads_bounds);
    read(c, reads_bounds ? layout->lower : NULL, true);
    read(c, reads_bounds ? layout->upper : NULL, true);
}

static void read_statement(slicer *c, const ast_statement *s) {
    const term *root = c->slice->draws_roots ? term_find(&c->slice->roots, s) : NULL;
    if (root && root->call) {
        const ast_expressions *operands = &root->call->operands;
        for (size_t i = 0; i < root->drawn_count; i++)
            read(c, operands->items[i], i > 0);
        return;
    }
    if (s->kind == STATEMENT_DECLARE && s->variable->layout)
        read_layout(c, s->variable->layout, is_wanted_guard(c->slice, s));
    WALK_OWN (own, s)
        read(c, own, true);
    for (size_t i = 0; i < s->items.count; i++)
        if (s->items.items[i]->kind != EXPRESSION_STRING)
            read(c, s->items.items[i], true);
}

static bool must_compute(const slice *slice, const ast_variable *variable) {
    return slice->needs[variable->slot] && !(slice->is_given && slice->is_given[variable->slot]);
}

static bool stores_needed(const slicer *c, const ast_expression *target) {
    WALK_STORED (variable, target)
        if (must_compute(c->slice, variable))
            return true;
    return false;
}

static bool is_loop(const ast_statement *s) {
    return s->kind == STATEMENT_FOR || s->kind == STATEMENT_WHILE;
}

/* With keeps_exits, the loop around the statement is kept. */
static bool is_kept(const slicer *c, const ast_statement *s, bool keeps_exits) {
    if (term_find(&c->slice->roots, s) || is_wanted_guard(c->slice, s))
        return true;
    switch (s->kind) {
    case STATEMENT_DECLARE:
        return s->variable->role != VARIABLE_PARAMETER && must_compute(c->slice, s->variable);
    case STATEMENT_ASSIGN: return stores_needed(c, s->target);
    case STATEMENT_BREAK:
    case STATEMENT_CONTINUE: return keeps_exits;
    default: break;
    }
    WALK_INNER (inner, s)
        if (is_kept(c, inner, keeps_exits && !is_loop(s)))
            return true;
    return false;
}

/* Returns NULL if nothing of the statement is kept. */
static ast_statement *cut(slicer *c, ast_statement *s, bool keeps_exits) {
    if (!s || !is_kept(c, s, keeps_exits))
        return NULL;
    read_statement(c, s);
    if (!s->body && s->kind != STATEMENT_BLOCK)
        return s;
    job *job = c->slice->job;
    keeps_exits |= is_loop(s);
    ast_statement *part = job_copy(job, s, 1, sizeof *s);
    part->statements = (ast_statements){0};
    for (size_t i = 0; i < s->statements.count; i++) {
        ast_statement *inner = cut(c, s->statements.items[i], keeps_exits);
        if (inner)
            LIST_PUSH(job, part->statements, inner);
    }
    part->body = cut(c, s->body, keeps_exits);
    part->otherwise = cut(c, s->otherwise, keeps_exits);
    if (s->body && !part->body)
        part->body = JOB_KEEP(job, (ast_statement){.kind = STATEMENT_BLOCK});
    return part;
}

void slice_cut(slice *slice, ast_statements body) {
    ast_statement **kept = JOB_ARRAY(slice->job, ast_statement *, body.count + 1);
    size_t first = body.count;
    for (size_t i = body.count; i-- > 0;) {
        slicer c = {slice, true};
        ast_statement *part = NULL;
        while (c.has_grown) {
            c.has_grown = false;
            part = cut(&c, body.items[i], false);
        }
        if (part)
            kept[--first] = part;
    }
    slice->statements = (ast_statements){kept + first, body.count - first, body.count - first};
}
