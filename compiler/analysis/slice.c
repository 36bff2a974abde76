/* A backward slice. The statements of the top level are taken last to first, so each sees all that
 * later ones need. Within one, a loop may carry values backwards, so it is cut again until no more
 * variables are needed. A loop or a branch stays if anything inside it does. With an index,
 * only those are taken that hold a root or a guard, or store in a variable that is needed. */
#include "compiler/analysis/slice.h"

#include "compiler/analysis/guards.h"
#include "compiler/analysis/walk.h"

#include <assert.h>
#include <string.h>

/* Up to this many roots, a search of the list is as quick as a hash. */
enum { FEW_ROOTS = 8 };

typedef struct {
    const ast_statement *statement;
    size_t top; /* The number of the top-level statement that holds it. */
} placed_statement;

struct slice_index {
    job *job;
    ast_statements body;
    LIST(size_t) *writers; /* By slot, the top-level statements that declare or assign it. */
    LIST(placed_statement) places;
    hash_table place_numbers;
    size_t top; /* The statement that is being indexed. */

    bool *needs;
    ast_variables needed;
    uint64_t *pending; /* A bit for each top-level statement. */
};

typedef struct {
    slice *slice;
    bool has_grown;
} slicer;

slice slice_new(job *job, size_t slot_count) {
    return (slice){job, .needs = JOB_ARRAY(job, bool, slot_count + 1)};
}

static uint64_t hash_statement(const ast_statement *s) {
    return hash_mix(0, (uintptr_t)s);
}

static bool is_place_of(const void *places, size_t number, const void *statement) {
    return ((const placed_statement *)places)[number].statement == statement;
}

static void index_statement(void *context, const ast_statement *s) {
    slice_index *index = context;
    hash_add(index->job, &index->place_numbers, hash_statement(s), index->places.count);
    LIST_PUSH(index->job, index->places, (placed_statement){s, index->top});
    if (s->kind == STATEMENT_DECLARE)
        LIST_PUSH(index->job, index->writers[s->variable->slot], index->top);
    if (s->kind == STATEMENT_ASSIGN)
        WALK_STORED (variable, s->target)
            LIST_PUSH(index->job, index->writers[variable->slot], index->top);
}

slice_index *slice_index_new(job *job, size_t slot_count, ast_statements body) {
    slice_index *index = JOB_NEW(job, slice_index);
    *index = (slice_index){job, body, job_alloc(job, slot_count + 1, sizeof *index->writers),
                           .needs = JOB_ARRAY(job, bool, slot_count + 1),
                           .pending = JOB_ARRAY(job, uint64_t, body.count / 64 + 1)};
    for (; index->top < body.count; index->top++)
        walk_statements(body.items[index->top], index_statement, index);
    return index;
}

slice slice_begin(slice_index *index) {
    while (index->needed.count > 0)
        index->needs[index->needed.items[--index->needed.count]->slot] = false;
    memset(index->pending, 0, (index->body.count / 64 + 1) * sizeof *index->pending);
    return (slice){index->job, .needs = index->needs, .index = index};
}

ast_variables slice_index_needed(const slice_index *index) {
    return index->needed;
}

static void mark_pending(slice_index *index, size_t top) {
    index->pending[top / 64] |= (uint64_t)1 << top % 64;
}

static void mark_holder(slice_index *index, const ast_statement *s) {
    size_t number =
        hash_find(&index->place_numbers, hash_statement(s), is_place_of, index->places.items, s);
    if (number != HASH_ABSENT)
        mark_pending(index, index->places.items[number].top);
}

void slice_want_variable(slice *slice, ast_variable *variable) {
    slice_index *index = slice->index;
    if (index && !slice->needs[variable->slot]) {
        LIST_PUSH(index->job, index->needed, variable);
        for (size_t i = 0; i < index->writers[variable->slot].count; i++)
            mark_pending(index, index->writers[variable->slot].items[i]);
    }
    slice->needs[variable->slot] = true;
}

static bool is_root_at(const void *roots, size_t number, const void *statement) {
    return ((const term *)roots)[number].statement == statement;
}

const term *slice_find_root(const slice *slice, const ast_statement *statement) {
    if (slice->roots.count <= FEW_ROOTS)
        return term_find(&slice->roots, statement);
    size_t number = hash_find(&slice->root_numbers, hash_statement(statement), is_root_at,
                              slice->roots.items, statement);
    return number == HASH_ABSENT ? NULL : &slice->roots.items[number];
}

static void index_roots(slice *slice) {
    slice->root_numbers = (hash_table){0};
    for (size_t i = 0; i < slice->roots.count; i++) {
        const ast_statement *s = slice->roots.items[i].statement;
        if (!slice_find_root(slice, s))
            hash_add(slice->job, &slice->root_numbers, hash_statement(s), i);
        if (slice->index)
            mark_holder(slice->index, s);
    }
    for (size_t i = 0; slice->index && i < slice->guards.count; i++)
        mark_holder(slice->index, slice->guards.items[i]);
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
        slice_want_variable(c->slice, e->variable);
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
            slice_want_variable(slice, guards.items[i]->variable);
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
    const term *root = c->slice->draws_roots ? slice_find_root(c->slice, s) : NULL;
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
    if (slice_find_root(c->slice, s) || is_wanted_guard(c->slice, s))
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

/* Moves to the statement before this one that may be kept, and returns whether there is one. */
static bool step_back(const slice_index *index, size_t *top) {
    if (!index)
        return (*top)-- > 0;
    size_t word = *top / 64;
    uint64_t bits = index->pending[word] & (((uint64_t)1 << *top % 64) - 1);
    while (!bits && word > 0)
        bits = index->pending[--word];
    *top = bits ? 64 * word + 63 - (size_t)__builtin_clzll(bits) : 0;
    return bits;
}

void slice_cut(slice *slice, ast_statements body) {
    assert(!slice->index || slice->index->body.items == body.items);
    index_roots(slice);
    ast_statements kept = {0};
    for (size_t top = body.count; step_back(slice->index, &top);) {
        slicer c = {slice, true};
        ast_statement *part = NULL;
        while (c.has_grown) {
            c.has_grown = false;
            part = cut(&c, body.items[top], false);
        }
        if (part)
            LIST_PUSH(slice->job, kept, part);
    }
    for (size_t i = 0; i < kept.count / 2; i++) {
        ast_statement *last = kept.items[kept.count - 1 - i];
        kept.items[kept.count - 1 - i] = kept.items[i];
        kept.items[i] = last;
    }
    slice->statements = kept;
}
