/* Drops the rounds of loops that only repeat earlier work, as those of two animals with the same
 * capture history do, even where the work is a recurrence or passes through other loops' variables.
 *
 * A round is kept if it has the first of a class of equal terms or checks, or holds a round that is
 * kept, or stores what one loads. So every round that is kept computes what it did before. The
 * terms that are kept share the weight of their whole class. A load from a finished variable takes
 * the first element with the same value, and a variable shrinks to the elements that are still
 * used. */
#include "base/scratch.h"
#include "compiler/ir/cost.h"
#include "compiler/ir/rows/term.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/value_numbers.h"

#include <assert.h>

enum { FEWEST_ROUNDS = 64, MOST_ROUNDS = 1 << 19 };

/* For each element of a top-level variable, one more than its new place, or zero. */
typedef struct {
    uint32_t *places;
    size_t count;
} compaction;

typedef struct {
    ir_copier c;
    optimiser *o;
    job *scratch;
    const ir_function *function;
    const numbered_run *run;
    row_finder finder; /* Of the new function. */
    bool *is_kept;     /* By round. */
    LIST(uint32_t) pending;
    size_t *class_sizes, *kept_in_class;
    compaction *compactions; /* By id. */
} round_dropper;

#define EACH_EXECUTION(e, d, node)                                                                 \
    for (const execution *e = (d)->run->nodes[(node)->id].executions.items,                        \
                         *e##_end = e ? e + (d)->run->nodes[(node)->id].executions.count : e;      \
         e != e##_end; e++)

static void note_kept(round_dropper *d, uint32_t round) {
    if (!d->is_kept[round])
        LIST_PUSH(d->scratch, d->pending, round);
    d->is_kept[round] = true;
}

static void keep(round_dropper *d, uint32_t first) {
    for (note_kept(d, first); d->pending.count > 0;) {
        const traced_round *round = &d->run->rounds.items[d->pending.items[--d->pending.count]];
        note_kept(d, round->parent);
        for (uint32_t at = round->last_source; at; at = d->run->sources.items[at - 1].previous)
            note_kept(d, d->run->sources.items[at - 1].round);
    }
}

static size_t count_kept(const round_dropper *d, const ir_node *node) {
    size_t count = 0;
    EACH_EXECUTION (e, d, node)
        count += d->is_kept[e->round];
    return count;
}

/* A loop that skips rounds no longer steps evenly through memory, so it must skip a good many. */
static void keep_whole_if_most(void *context, ir_node *node) {
    round_dropper *d = context;
    const ir_node *index = node->op == IR_FOR ? node->body->index : NULL;
    if (index && 4 * count_kept(d, index) > 3 * d->run->nodes[index->id].executions.count)
        EACH_EXECUTION (e, d, index)
            keep(d, e->round);
}

/* Returns whether enough of the work goes. */
static bool choose_rounds(round_dropper *d) {
    const traced_round *rounds = d->run->rounds.items;
    d->is_kept = JOB_ARRAY(d->scratch, bool, d->run->rounds.count);
    for (uint32_t round = 0; round < d->run->rounds.count; round++)
        if (rounds[round].is_indispensable)
            keep(d, round);
    ir_walk(d->function->body, keep_whole_if_most, d);
    size_t work = 0, kept_work = 0;
    for (size_t round = 0; round < d->run->rounds.count; round++) {
        work += rounds[round].work;
        kept_work += d->is_kept[round] ? rounds[round].work : 0;
    }
    return d->o->columns.takes_few_as_many ? kept_work < work : 3 * kept_work <= 2 * work;
}

static bool is_top_variable(const ir_node *node) {
    return node->op == IR_ALLOC && node->block->depth == 0;
}

static void tally(void *context, ir_node *node) {
    round_dropper *d = context;
    if (is_top_variable(node) && ir_buffer_size(d->function, node) > 1 &&
        !d->run->nodes[node->id].is_pinned)
        d->compactions[node->id].places =
            JOB_ARRAY(d->scratch, uint32_t, (size_t)ir_buffer_size(d->function, node));
    if (!ir_is_access(node))
        return;
    compaction *used = &d->compactions[node->operands[0]->id];
    EACH_EXECUTION (e, d, node) {
        if (term_is_addition(d->function, node)) {
            d->class_sizes[e->number]++;
            d->kept_in_class[e->number] += d->is_kept[e->round];
        } else if (used->places && d->is_kept[e->round] && !used->places[e->number]) {
            used->places[e->number] = (uint32_t)++used->count;
        }
    }
}

static bool shrinks(const round_dropper *d, const ir_node *buffer) {
    const compaction *used = &d->compactions[buffer->id];
    return used->places && 2 * (int64_t)used->count <= ir_buffer_size(d->function, buffer);
}

/* Takes over values, a job block with one for each row of the block that is being built. */
static ir_node *emit_by_row(round_dropper *d, ir_type type, ir_scalar *values, size_t count) {
    ir_builder *b = &d->c.b;
    const rows *rows = rows_of(&d->finder, b->block);
    assert(rows && rows->count == count);
    ir_column column = ir_column_take(d->finder.store, type, values, count);
    return ir_column_emit(d->finder.store, b, &column, rows_emit_number(&d->finder, rows, b, NULL));
}

/* The numbers of a node's kept executions, or their new places if those are given. */
static ir_node *emit_numbers(round_dropper *d, const ir_node *node, const uint32_t *places) {
    ir_scalar *values = JOB_BLOCK(d->c.b.job, ir_scalar, count_kept(d, node));
    size_t count = 0;
    EACH_EXECUTION (e, d, node)
        if (d->is_kept[e->round])
            values[count++].integer = places ? places[e->number] - 1 : e->number;
    return emit_by_row(d, IR_INT, values, count);
}

static void copy_loop(round_dropper *d, const ir_node *loop) {
    const executions *entries = &d->run->nodes[loop->id].executions;
    const ir_node *index = loop->body->index;
    ir_scalar *counts = JOB_ZEROED_BLOCK(d->c.b.job, ir_scalar, entries->count);
    size_t kept = 0, dropped = 0, row_count = 0;
    EACH_EXECUTION (e, d, index) {
        const traced_round *round = &d->run->rounds.items[e->round];
        counts[round->entry].integer += d->is_kept[e->round];
        kept += d->is_kept[e->round];
        dropped += !d->is_kept[e->round] && d->is_kept[round->parent];
    }
    if (!kept || !dropped) {
        job_block_free(d->c.b.job, counts);
        if (kept)
            ir_copy_node(&d->c, loop);
        return;
    }
    for (size_t i = 0; i < entries->count; i++)
        if (d->is_kept[entries->items[i].round])
            counts[row_count++] = counts[i];
    ir_begin_for(&d->c.b, emit_by_row(d, IR_INT, counts, row_count));
    d->c.copies[index->id] = emit_numbers(d, index, NULL);
    ir_copy_block(&d->c, loop->body);
    ir_end(&d->c.b);
}

static void copy_term(round_dropper *d, const ir_node *term) {
    ir_builder *b = &d->c.b;
    ir_scalar *weights = JOB_BLOCK(b->job, ir_scalar, count_kept(d, term));
    size_t count = 0;
    EACH_EXECUTION (e, d, term)
        if (d->is_kept[e->round])
            weights[count++].real =
                (double)d->class_sizes[e->number] / (double)d->kept_in_class[e->number];
    ir_node *weight = emit_by_row(d, IR_REAL, weights, count);
    ir_accumulate(b, ir_copied(&d->c, term->operands[0]), ir_int(b, 0),
                  ir_binary(b, IR_MUL, ir_copied(&d->c, term->operands[2]), weight));
}

static void copy_access(round_dropper *d, const ir_node *node) {
    const ir_node *buffer = node->operands[0];
    ir_node *operands[] = {
        ir_copied(&d->c, buffer),
        emit_numbers(d, node, shrinks(d, buffer) ? d->compactions[buffer->id].places : NULL),
        node->op == IR_LOAD ? NULL : ir_copied(&d->c, node->operands[2])};
    d->c.copies[node->id] = ir_emit_like(&d->c.b, node, operands, node->operand_count);
}

static void visit(ir_copier *c, const ir_node *node) {
    round_dropper *d = (round_dropper *)c;
    const traced_node *traced = &d->run->nodes[node->id];
    const rows *rows = rows_of(&d->finder, c->b.block);
    if (rows && rows->count == 0)
        return;
    bool has_run = traced->executions.count > 0;
    if (has_run && node->op == IR_FOR)
        copy_loop(d, node);
    else if (has_run && term_is_addition(c->old, node))
        copy_term(d, node);
    else if (has_run && (traced->is_redirected || shrinks(d, node->operands[0])))
        copy_access(d, node);
    else if (shrinks(d, node))
        c->copies[node->id] = ir_alloc(
            &c->b, node->type, ir_int(&c->b, MAX((int64_t)d->compactions[node->id].count, 1)),
            node->detail.fill, node->name);
    else
        ir_copy_node(c, node);
}

static bool is_term(const ir_node *node, const void *function) {
    return term_is_addition(function, node);
}

static void note_reductions(const round_dropper *d) {
    IR_EACH (node, d->function->body) {
        if (node->op != IR_FOR || !ir_block_any(node->body, is_term, d->function))
            continue;
        size_t all = d->run->nodes[node->body->index->id].executions.count;
        size_t kept = count_kept(d, node->body->index);
        if (0 < kept && kept < all)
            pass_note_reduction(d->o, node->where, all, kept, "distinct row");
    }
}

static void drop_rounds(job *scratch, void *context) {
    round_dropper *d = context;
    d->scratch = scratch;
    if (!(d->run = value_numbers_find(scratch, d->function)) || !choose_rounds(d))
        return;
    d->class_sizes = JOB_ARRAY(scratch, size_t, d->run->class_count);
    d->kept_in_class = JOB_ARRAY(scratch, size_t, d->run->class_count);
    d->compactions = JOB_ARRAY(scratch, compaction, d->function->node_count);
    ir_walk(d->function->body, tally, d);
    note_reductions(d);
    d->c = ir_copier_new(d->o->job, d->function, visit);
    d->finder = rows_begin(&d->o->columns, d->c.b.function);
    d->function = pass_tabulate(d->o, ir_copy_function(&d->c));
}

/* Where no loop has these, `collapse` has already merged the rows. */
static bool links_rounds(const ir_node *node) {
    return node->block->depth > 0 &&
           (node->op == IR_FOR || (ir_is_write(node) && node->operands[0]->op == IR_ALLOC));
}

const ir_function *pass_rounds(optimiser *o, const ir_function *function) {
    double rounds = ir_function_rounds(function);
    if (!ir_is_density(function) || !ir_block_has(function->body, links_rounds) ||
        rounds > MOST_ROUNDS || (rounds < FEWEST_ROUNDS && !o->columns.takes_few_as_many))
        return function;
    round_dropper d = {.o = o, .function = function};
    scratch_run(o->job, drop_rounds, &d);
    return d.function;
}
