#include "compiler/predict/slice.h"

typedef struct {
    const study *study;
    slice *slice;
    bool has_grown;
} cutter;

slice slice_new(const study *study) {
    return (slice){.needs = JOB_ARRAY(study->job, bool, study->unit->slot_count + 1)};
}

/* These have their shapes from the start, whether or not they have values. */
static bool has_fixed_shape(const ast_expression *e) {
    const ast_variable *v = lower_root(e);
    return v && (v->role == VARIABLE_DATA || v->role == VARIABLE_PARAMETER);
}

static void read(cutter *c, const ast_expression *e, bool reads_root) {
    if (!e)
        return;
    if (e->kind == EXPRESSION_STRING && !c->slice->obstacle)
        c->slice->obstacle = e;
    if (e->kind == EXPRESSION_VARIABLE && reads_root && !e->skips_blanks) {
        c->has_grown |= !c->slice->needs[e->variable->slot];
        c->slice->needs[e->variable->slot] = true;
    }
    if (e->kind == EXPRESSION_BUILTIN && e->builtin <= BUILTIN_NUM_ELEMENTS)
        reads_root = !has_fixed_shape(e->operands.items[0]);
    for (size_t i = 0; i < e->operands.count; i++)
        read(c, e->operands.items[i], reads_root);
    for (size_t i = 0; i < e->indices.count; i++) {
        read(c, e->indices.items[i].first, true);
        read(c, e->indices.items[i].last, true);
    }
}

void slice_want(slice *slice, const ast_expression *expression) {
    read(&(cutter){.slice = slice}, expression, true);
}

static void read_layout(cutter *c, const ast_layout *layout, bool reads_bounds) {
    for (size_t i = 0; i < layout->dimensions.count; i++)
        read(c, layout->dimensions.items[i], true);
    for (size_t i = 0; i < layout->sizes.count; i++)
        read(c, layout->sizes.items[i], true);
    for (size_t i = 0; i < layout->parts.count; i++)
        read_layout(c, layout->parts.items[i], reads_bounds);
    read(c, reads_bounds ? layout->lower : NULL, true);
    read(c, reads_bounds ? layout->upper : NULL, true);
}

static void read_statement(cutter *c, const ast_statement *s) {
    const term *root = c->slice->draws_roots ? term_find(&c->slice->roots, s) : NULL;
    if (root && root->call) {
        const ast_expressions *operands = &root->call->operands;
        for (size_t i = 0; i < operands->count - (term_censoring(s) != 0); i++)
            read(c, operands->items[i], i > 0);
        return;
    }
    if (s->kind == STATEMENT_DECLARE && s->variable->layout)
        read_layout(c, s->variable->layout, c->slice->keeps_guards);
    read(c, s->kind == STATEMENT_DECLARE ? s->variable->value : s->value, true);
    read(c, s->target, true);
    read(c, s->last, true);
    read(c, s->tilde ? s->tilde->density : NULL, true);
    for (size_t i = 0; i < s->items.count; i++)
        if (s->items.items[i]->kind != EXPRESSION_STRING)
            read(c, s->items.items[i], true);
}

static bool stores_needed(const cutter *c, const ast_expression *target) {
    if (lower_root(target))
        return c->slice->needs[lower_root(target)->slot];
    for (size_t i = 0; i < target->operands.count; i++)
        if (stores_needed(c, target->operands.items[i]))
            return true;
    return false;
}

typedef struct {
    bool exits, guards;
} keeping;

static keeping within(const cutter *c, const ast_statement *s, keeping k) {
    k.exits &= s->kind != STATEMENT_FOR && s->kind != STATEMENT_WHILE;
    k.guards = k.guards && (!s->body || study_weigh(c->study, s->value) < WEIGHT_OF_CONTAINERS);
    return k;
}

static bool is_kept(const cutter *c, const ast_statement *s, keeping k) {
    if (!s)
        return false;
    if (term_find(&c->slice->roots, s))
        return true;
    switch (s->kind) {
    case STATEMENT_DECLARE:
        return s->variable->role != VARIABLE_PARAMETER && c->slice->needs[s->variable->slot];
    case STATEMENT_ASSIGN: return stores_needed(c, s->target);
    case STATEMENT_BREAK:
    case STATEMENT_CONTINUE: return k.exits;
    case STATEMENT_REJECT: return k.guards;
    default: k = within(c, s, k);
    }
    for (size_t i = 0; i < s->statements.count; i++)
        if (is_kept(c, s->statements.items[i], k))
            return true;
    return is_kept(c, s->body, k) || is_kept(c, s->otherwise, k);
}

/* Returns NULL if nothing of the statement is kept. */
static ast_statement *cut(cutter *c, ast_statement *s, keeping k) {
    if (!is_kept(c, s, k))
        return NULL;
    read_statement(c, s);
    if (!s->body && s->kind != STATEMENT_BLOCK)
        return s;
    job *job = c->study->job;
    k = within(c, s, k);
    k.exits |= s->kind == STATEMENT_FOR || s->kind == STATEMENT_WHILE;
    ast_statement *part = job_copy(job, s, 1, sizeof *s);
    part->statements = (ast_statements){0};
    for (size_t i = 0; i < s->statements.count; i++) {
        ast_statement *inner = cut(c, s->statements.items[i], k);
        if (inner)
            LIST_PUSH(job, part->statements, inner);
    }
    part->body = cut(c, s->body, k);
    part->otherwise = cut(c, s->otherwise, k);
    if (s->body && !part->body)
        part->body = job_copy(job, &(ast_statement){.kind = STATEMENT_BLOCK}, 1, sizeof *s);
    return part;
}

void slice_cut(const study *study, slice *slice, ast_statements body) {
    ast_statement **kept = JOB_ARRAY(study->job, ast_statement *, body.count + 1);
    size_t first = body.count;
    for (size_t i = body.count; i-- > 0;) {
        cutter c = {study, slice, true};
        ast_statement *part = NULL;
        while (c.has_grown) {
            c.has_grown = false;
            part = cut(&c, body.items[i], (keeping){.guards = slice->keeps_guards});
        }
        if (part)
            kept[--first] = part;
    }
    slice->statements = (ast_statements){kept + first, body.count - first, body.count - first};
}

const bool *slice_reads_of(const study *study, const term *term) {
    slice reads = slice_new(study);
    LIST_PUSH(study->job, reads.roots, *term);
    slice_cut(study, &reads, study->body);
    return reads.needs;
}

bool slice_has_outcome(const study *study, const bool *needs) {
    for (size_t i = 0; i < study->outcomes.count; i++)
        if (needs[study->outcomes.items[i]->slot])
            return true;
    return false;
}
