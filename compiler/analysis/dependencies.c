/* A forward analysis that ignores the order of statements: a variable depends on all that is ever
 * stored in it. Dependences only grow, so repeating the pass until none does reaches a fixed point.
 * A statement takes the unknowns of every condition in the outermost statement around it, which
 * covers those that act through `break` and `continue`. */
#include "compiler/analysis/dependencies.h"

#include "compiler/analysis/functions.h"
#include "compiler/analysis/walk.h"

#include <string.h>

typedef struct {
    const dependencies *d;
    uint64_t *set;        /* Gathers the unknowns that are read; may be NULL. */
    uint64_t *conditions; /* Those of the outermost statement. */
    bool has_grown;
} read_collector;

static bool add_set(const dependencies *d, uint64_t *to, const uint64_t *from) {
    uint64_t added = 0;
    for (size_t i = 0; i < d->words; i++) {
        added |= from[i] & ~to[i];
        to[i] |= from[i];
    }
    return added != 0;
}

/* A size or a switch among the data does not make a statement a likelihood; a column does. */
static unsigned as_control(unsigned flags) {
    return depends_on(flags, ON_COLUMNS) ? flags : flags & ON_PARAMETERS;
}

static unsigned read_expression(const read_collector *r, const ast_expression *e) {
    const dependencies *d = r->d;
    if (e->kind == EXPRESSION_VARIABLE) {
        if (r->set && !e->skips_blanks)
            add_set(d, r->set, d->sets + e->variable->slot * d->words);
        return d->flags[e->variable->slot];
    }
    if (e->kind == EXPRESSION_LEVELS || walk_is_size(e))
        return ON_SIZES;
    if (r->set && e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET)
        memset(r->set, 0xFF, d->words * sizeof *r->set);
    unsigned first = 0, all = 0;
    for (size_t i = 0; i < walk_part_count(e); i++) {
        unsigned own = *walk_part(e, i) ? read_expression(r, *walk_part(e, i)) : 0;
        first = i ? first : own;
        all |= i < e->operands.count ? own : as_control(own);
    }
    /* Data among the arguments of a prior are only its settings. */
    if (first & ON_PARAMETERS)
        return function_is_call(e, SUFFIX_DENSITY) && !depends_on(first, ON_COLUMNS) ? ON_PARAMETERS
                                                                                     : all;
    /* The tail beyond a fixed point may be the truncation of an outcome, written by hand. */
    return all & ON_PARAMETERS && function_is_call(e, SUFFIX_TAIL) ? all | ON_SIZES : all;
}

static unsigned read_statement(const read_collector *r, const ast_statement *s, unsigned around) {
    unsigned flags = 0;
    WALK_OWN (own, s)
        flags |= read_expression(r, own);
    return around | (s->body ? as_control(flags) : flags);
}

static void read_condition(void *r, const ast_statement *s) {
    if (s->body)
        read_statement(r, s, 0);
}

static void store(read_collector *r, const ast_variable *variable, unsigned flags) {
    const dependencies *d = r->d;
    r->has_grown |= add_set(d, d->sets + variable->slot * d->words, r->set);
    r->has_grown |= !depends_on(d->flags[variable->slot], flags);
    d->flags[variable->slot] |= flags;
}

static void spread(read_collector *r, const ast_statement *s, unsigned around) {
    memcpy(r->set, r->conditions, r->d->words * sizeof *r->set);
    unsigned flags = read_statement(r, s, around);
    const ast_variable *own = s->variable;
    if (own && (own->role == VARIABLE_DATA || own->role == VARIABLE_PARAMETER)) {
        size_t bit = r->d->bits[own->slot];
        memset(r->set, 0, r->d->words * sizeof *r->set);
        r->set[bit / 64] = (uint64_t)(bit > 0) << bit % 64;
        flags = own->role == VARIABLE_PARAMETER ? ON_PARAMETERS
                : ast_is_scalar(own->type)      ? ON_SIZES
                                                : ON_COLUMNS;
    }
    if (own)
        store(r, own, flags);
    WALK_STORED (variable, s->target)
        store(r, variable, flags);
    WALK_INNER (inner, s)
        spread(r, inner, flags);
}

typedef struct {
    size_t *bits, count;
} numbering;

static void number_unknown(void *context, const ast_statement *s) {
    numbering *n = context;
    if (s->variable && (s->variable->role == VARIABLE_PARAMETER || s->variable->is_outcome))
        n->bits[s->variable->slot] = ++n->count;
}

const dependencies *dependencies_find(job *job, const ast_program *program) {
    size_t slots = program->slot_count + 1;
    numbering n = {JOB_ARRAY(job, size_t, slots), 0};
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            walk_statements(program->blocks[block].items[i], number_unknown, &n);
    dependencies *d = JOB_NEW(job, dependencies);
    size_t words = n.count / 64 + 1;
    *d = (dependencies){job,
                        program,
                        JOB_ARRAY(job, unsigned char, slots),
                        JOB_ARRAY(job, uint64_t, slots * words),
                        n.bits,
                        words};
    read_collector r = {d, JOB_ARRAY(job, uint64_t, words), JOB_ARRAY(job, uint64_t, words), true};
    while (r.has_grown) {
        r.has_grown = false;
        for (ast_block block = BLOCK_DATA; block <= BLOCK_MODEL; block++) {
            for (size_t i = 0; i < program->blocks[block].count; i++) {
                memset(r.conditions, 0, words * sizeof *r.conditions);
                walk_statements(program->blocks[block].items[i], read_condition,
                                &(read_collector){.d = d, .set = r.conditions});
                spread(&r, program->blocks[block].items[i], 0);
            }
        }
    }
    return d;
}

unsigned dependencies_of(const dependencies *d, const ast_expression *e) {
    return e ? read_expression(&(read_collector){.d = d}, e) : 0;
}

unsigned dependencies_of_statement(const dependencies *d, const ast_statement *s, unsigned around) {
    return read_statement(&(read_collector){.d = d}, s, around);
}

const uint64_t *dependencies_unknowns(const dependencies *d, const ast_statement *s,
                                      const ast_statement *outermost) {
    read_collector r = {.d = d, .set = JOB_ARRAY(d->job, uint64_t, d->words)};
    walk_statements(outermost, read_condition, &r);
    read_statement(&r, s, 0);
    return r.set;
}
