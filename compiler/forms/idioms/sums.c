/* Log densities that pass through variables on their way to the target.
 *
 * A variable's final total is what last defined it, plus each increment since. So going backwards
 * from `target += total`, the target can take each increment where it is made, until a statement
 * defines all of the variable on every path. */
#include "compiler/forms/idioms/restater.h"

enum { MOST_COMPONENTS = 32, MOST_STEPS = 2000 };

typedef struct {
    job *job;
    const ast_variable *variable;
    const ast_expression *entry; /* Within a loop that defines every entry, that of this round. */
    bool drops, has_failed;
} distributor;

/* The statement, after one that adds its contribution. */
static ast_statement *with_term(distributor *d, ast_statement *s, bool *defines) {
    const ast_expression *value = s->variable ? s->variable->value : s->value;
    addend_list parts = value ? tree_addends(d->job, value) : (addend_list){0}, others = {0};
    size_t own = 0;
    for (size_t i = 0; i < parts.count; i++) {
        if (!parts.items[i].is_negative && tree_same(parts.items[i].value, s->target))
            own++;
        else
            LIST_PUSH(d->job, others, parts.items[i]);
    }
    ast_expression *added = tree_sum(d->job, others.items, others.count);
    bool is_whole = s->variable || s->target->kind == EXPRESSION_VARIABLE;
    *defines = own == 0;
    d->has_failed |= !value || own > 1 || tree_reads(added, d->variable) ||
                     (d->entry ? !tree_same(s->target, d->entry) : *defines && !is_whole);
    ast_statements both = {0};
    if (added)
        LIST_PUSH(d->job, both, tree_term(d->job, s->where, added));
    if (!d->drops || s->variable)
        LIST_PUSH(d->job, both, s);
    return tree_block(d->job, both);
}

/* The first assignment to an entry that does not add to it. */
static const ast_statement *find_definition(const distributor *d, const ast_statement *s) {
    if (s->target && walk_root(s->target) == d->variable && !tree_reads(s->value, d->variable))
        return s;
    WALK_INNER (inner, s) {
        const ast_statement *found = find_definition(d, inner);
        if (found)
            return found;
    }
    return NULL;
}

static size_t distribute_list(distributor *d, ast_statements *list, bool *defines);

static ast_statement *distribute(distributor *d, ast_statement *s, bool *defines) {
    *defines = false;
    if (!s || !tree_stores(s, d->variable))
        return s;
    if (s->kind == STATEMENT_ASSIGN || s->kind == STATEMENT_DECLARE)
        return with_term(d, s, defines);
    ast_statement *made = job_copy(d->job, s, 1, sizeof *s);
    if (s->kind == STATEMENT_BLOCK) {
        distribute_list(d, &made->statements, defines);
        return made;
    }
    const ast_statement *first = d->entry ? NULL : find_definition(d, s);
    bool fills = first && walk_fills(s, first), other_defines;
    d->entry = fills ? first->target : d->entry;
    made->body = distribute(d, s->body, defines);
    made->otherwise = distribute(d, s->otherwise, &other_defines);
    d->entry = fills ? NULL : d->entry;
    d->has_failed |= *defines != (s->kind == STATEMENT_IF ? other_defines : fills);
    return made;
}

static size_t distribute_list(distributor *d, ast_statements *list, bool *defines) {
    list->items = job_copy(d->job, list->items, list->count, sizeof *list->items);
    list->capacity = list->count;
    size_t i = list->count;
    for (*defines = false; i > 0 && !*defines && !d->has_failed; i--)
        list->items[i - 1] = distribute(d, list->items[i - 1], defines);
    return i;
}

static void note_effect(void *has_effect, const ast_expression *e) {
    *(bool *)has_effect |= function_is_call(e, SUFFIX_TARGET) ||
                           (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET);
}

size_t sums_distribute(restater *r, ast_statements *statements, const ast_variable *variable,
                       bool drops) {
    distributor d = {.job = r->job, .variable = variable, .drops = drops};
    ast_statements made = *statements;
    bool defines;
    size_t first = distribute_list(&d, &made, &defines);
    for (size_t i = first; i < made.count; i++) {
        const ast_statement *s = statements->items[i];
        d.has_failed |= walk_can_jump(s, STATEMENT_BREAK) || walk_can_jump(s, STATEMENT_CONTINUE);
        if (made.items[i] != s)
            walk_all(s, note_effect, &d.has_failed);
    }
    if (d.has_failed || !defines)
        return SIZE_MAX;
    *statements = made;
    return first;
}

/* Looking through locals. A value that was stored earlier can be computed again at the end of the
 * statements, if nothing that it reads has changed since. */

typedef struct {
    restater *r;
    ast_statements statements;
    int steps;
} viewer;

static ast_expression *view(viewer *v, size_t end, ast_expression *e, const ast_variable *own);

static ast_statement *sole_statement(ast_statement *s) {
    while (s->kind == STATEMENT_BLOCK && s->statements.count == 1)
        s = s->statements.items[0];
    return s;
}

/* What the statement leaves in a scalar or in a numbered entry. Sets `passes` if it leaves that. */
static ast_expression *stored_by(const viewer *v, ast_statement *s, ast_expression *place,
                                 bool *passes) {
    job *job = v->r->job;
    ast_expression *index = place->indices.count ? place->indices.items[0].first : NULL;
    ast_statement *fill = s->kind == STATEMENT_FOR ? sole_statement(s->body) : NULL;
    if (index && fill && fill->target && walk_root(fill->target) == walk_root(place) &&
        walk_fills(s, fill)) {
        substitutions round = {&(substitution){s->variable, index}, 1, 1};
        return tree_substitute(job, fill->value, round);
    }
    if (s->kind == STATEMENT_DECLARE || (s->target && s->target->kind == EXPRESSION_VARIABLE)) {
        ast_expression *whole = s->target ? s->value : s->variable->value;
        return whole && index ? tree_entry(job, whole, index) : whole;
    }
    if (!index || !s->target || s->target->indices.count != 1 ||
        s->target->indices.items[0].kind != INDEX_SINGLE ||
        s->target->indices.items[0].first->kind != EXPRESSION_INTEGER)
        return NULL;
    *passes = !tree_same(s->target, place);
    return s->value;
}

static bool is_stored_since(const ast_expression *e, const void *statements) {
    const ast_statements *since = statements;
    for (size_t i = 0; e->kind == EXPRESSION_VARIABLE && i < since->count; i++)
        if (tree_stores(since->items[i], e->variable))
            return true;
    return false;
}

/* The value of the place before statement number `end`, or NULL. */
static ast_expression *value_before(viewer *v, size_t end, ast_expression *place) {
    const ast_variable *variable = walk_root(place);
    for (size_t i = end; i-- > 0 && v->steps < MOST_STEPS;) {
        if (!tree_stores(v->statements.items[i], variable))
            continue;
        v->steps++;
        bool passes = false;
        ast_expression *value = stored_by(v, v->statements.items[i], place, &passes);
        if (passes)
            continue;
        value = value ? view(v, i, value, variable) : NULL;
        ast_statements since = {v->statements.items + i, v->statements.count - i, 0};
        return value && tree_is_small(value) && !walk_find(value, is_stored_since, &since) ? value
                                                                                           : NULL;
    }
    return NULL;
}

static const ast_variable *local_of(const ast_expression *e) {
    const ast_variable *v = e->kind == EXPRESSION_VARIABLE ? e->variable : NULL;
    return v && (v->role == VARIABLE_LOCAL || v->role == VARIABLE_DERIVED) ? v : NULL;
}

/* A short list, such as the terms of a mixture, as {a, b, c}. */
static ast_expression *entries_before(viewer *v, size_t end, ast_expression *list) {
    job *job = v->r->job;
    const ast_expression *size = walk_extent(list->variable->layout, 0);
    double count = size ? tree_evaluate(v->r, size) : 0;
    ast_expressions entries = {0};
    for (int k = 1; k <= count && count <= MOST_COMPONENTS; k++) {
        ast_expression *place = tree_entry(job, list, tree_integer(job, list->where, k));
        ast_expression *value = value_before(v, end, place);
        if (!value || !tree_has_density(value))
            return list;
        LIST_PUSH(job, entries, value);
    }
    return entries.count ? tree_node(job, EXPRESSION_ARRAY, list->where,
                                     (ast_type){.base = TYPE_REAL, .depth = 1}, entries)
                         : list;
}

/* Any read of `own` is replaced, and that of another local only if it holds a density. */
static ast_expression *view(viewer *v, size_t end, ast_expression *e, const ast_variable *own) {
    bool is_entry = e->kind == EXPRESSION_INDEX && e->indices.count == 1 &&
                    e->indices.items[0].kind == INDEX_SINGLE &&
                    e->indices.items[0].first->kind == EXPRESSION_INTEGER;
    const ast_variable *local = local_of(is_entry ? e->operands.items[0] : e);
    if (local && ast_is_scalar(e->type) && e->type.base == TYPE_REAL) {
        ast_expression *value = value_before(v, end, e);
        return value && (local == own || tree_has_density(value)) ? value : e;
    }
    if (e->kind == EXPRESSION_INDEX || function_is_call(e, SUFFIX_DENSITY | SUFFIX_TAIL))
        return e;
    bool mixes = tree_calls(e, "log_sum_exp", 1) || tree_calls(e, "log_mix", 2);
    ast_expression *made = e;
    for (size_t i = 0; i < e->operands.count; i++) {
        ast_expression *part = e->operands.items[i];
        part = mixes && local_of(part) && ast_rank(part->type) == 1 ? entries_before(v, end, part)
                                                                    : view(v, end, part, own);
        if (part == e->operands.items[i])
            continue;
        made = made == e ? walk_copy(v->r->job, e) : made;
        made->operands.items[i] = part;
    }
    return made;
}

ast_expression *sums_look_through(restater *r, ast_statements before, ast_expression *e) {
    return view(&(viewer){.r = r, .statements = before}, before.count, e, NULL);
}
