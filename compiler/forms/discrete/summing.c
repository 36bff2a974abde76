/* The terms of different groups share no discrete element, so the sum over all values factorises:
 * the marginal log density is the common terms plus one log-sum-exp per group. A group's row of the
 * table is also its exact conditional, from which its values are drawn back. */
#include "compiler/forms/discrete/summing.h"

#include "compiler/forms/discrete/coupling.h"
#include "compiler/forms/discrete/ranges.h"
#include "compiler/ir/rows/term.h"
#include "compiler/pipeline/passes.h"

#include <math.h>

/* Up to the first number of choices, each gets its own code. Up to the second, a sum is worth its
 * cost for any number of rows; beyond it, only while rows times choices stay below the third. */
enum { MOST_UNROLLED = 6, FEW_CHOICES = 32, MOST_CELLS = 1 << 20 };

typedef struct {
    ir_copier c;
    const summing *plan;
    const coupling *coupling;
    row_finder *finder;
    ir_node *table, *choice;
    bool wants_sums;
    /* Successive terms and checks of one block and the same groups make one addition. */
    struct {
        const ir_block *block;
        ir_column groups;
        ir_node *sum, *holds;
    } pending;
} sum_rewriter;

/* The select also keeps an impossible choice's slopes, which may be infinite, from the gradient. */
static void flush(sum_rewriter *r) {
    if (!r->pending.block)
        return;
    ir_builder *b = &r->c.b;
    const rows *rows = coupling_rows(r->coupling, r->pending.block);
    ir_node *row = rows_emit_number(r->finder, rows, b, &r->c);
    ir_node *group = ir_column_emit(r->finder->store, b, &r->pending.groups, row);
    ir_node *first = ir_binary(b, IR_IMUL, r->choice, ir_int(b, (int64_t)r->plan->group_count));
    ir_node *never = ir_real(b, -INFINITY), *sum = r->pending.sum;
    ir_node *is_possible = ir_binary(b, IR_AND, r->pending.holds, ir_binary(b, IR_LT, never, sum));
    ir_accumulate(b, r->table, ir_binary(b, IR_IADD, first, group),
                  ir_select(b, is_possible, sum, never));
    r->pending.block = NULL;
}

static void add_to_table(sum_rewriter *r, const ir_node *effect) {
    ir_builder *b = &r->c.b;
    ir_column groups = coupling_groups(r->coupling, effect);
    if (r->pending.block && !ir_column_equal(&groups, &r->pending.groups))
        flush(r);
    if (!r->pending.block) {
        r->pending.block = effect->block;
        r->pending.groups = groups;
        r->pending.sum = ir_real(b, 0);
        r->pending.holds = ir_bool(b, true);
    }
    if (effect->op == IR_CHECK)
        r->pending.holds =
            ir_binary(b, IR_AND, r->pending.holds, ir_copied(&r->c, effect->operands[0]));
    else
        r->pending.sum =
            ir_binary(b, IR_ADD, r->pending.sum, ir_copied(&r->c, effect->operands[2]));
}

static ir_node *chosen_value(sum_rewriter *r, ir_node *element) {
    ir_builder *b = &r->c.b;
    const summing *plan = r->plan;
    bool is_fixed = ir_is_constant(r->choice);
    size_t count = plan->element_count * (is_fixed ? 1 : plan->choice_count);
    const int64_t *first = plan->values + (is_fixed ? (size_t)r->choice->low * count : 0);
    ir_scalar *values = JOB_BLOCK(b->job, ir_scalar, count);
    for (size_t i = 0; i < count; i++)
        values[i].integer = first[i];
    ir_column all = ir_column_take(r->finder->store, IR_INT, values, count);
    ir_node *skipped = ir_int(b, is_fixed ? 0 : (int64_t)plan->element_count);
    return ir_column_emit(
        r->finder->store, b, &all,
        ir_binary(b, IR_IADD, ir_binary(b, IR_IMUL, r->choice, skipped), element));
}

static void add_common_term(sum_rewriter *r, const ir_node *node) {
    if (!r->wants_sums)
        return;
    ir_builder *b = &r->c.b;
    ir_node *zero = ir_int(b, 0), *term = ir_copied(&r->c, node->operands[2]);
    if (r->choice)
        term = ir_select(b, ir_binary(b, IR_IEQ, r->choice, zero), term, ir_real(b, 0));
    ir_accumulate(b, ir_copied(&r->c, node->operands[0]), zero, term);
}

static void visit(ir_copier *c, const ir_node *node) {
    sum_rewriter *r = (sum_rewriter *)c;
    bool is_reached = coupling_reaches(r->coupling, node), is_top = node->block->depth == 0;
    if (is_top && is_reached != (r->choice != NULL))
        return;
    bool is_term = term_is_addition(c->old, node);
    bool rejects = node->op == IR_CHECK && node->detail.message->failure == RUN_REJECT;
    if (node->body)
        flush(r);
    if (is_reached && (is_term || rejects))
        add_to_table(r, node);
    else if (is_term)
        add_common_term(r, node);
    else if (node->op == IR_LOAD && is_discrete_argument(node->operands[0]))
        c->copies[node->id] = chosen_value(r, ir_copied(c, node->operands[1]));
    else if (node->op != IR_PRINT || r->wants_sums)
        ir_copy_node(c, node);
    if (node == node->block->nodes.items[node->block->nodes.count - 1])
        flush(r);
}

static void fill_table(sum_rewriter *r, const size_t *sizes) {
    ir_builder *b = &r->c.b;
    const summing *plan = r->plan;
    size_t cell_count = plan->choice_count * plan->group_count;
    ir_copy_block(&r->c, r->c.old->body);
    /* A group with fewer combinations than there are choices gives the rest no weight. */
    ir_scalar *starts = JOB_BLOCK(b->job, ir_scalar, cell_count);
    for (size_t i = 0; i < cell_count; i++)
        starts[i].real = i / plan->group_count < sizes[i % plan->group_count] ? 0 : -INFINITY;
    ir_column start = ir_column_take(r->finder->store, IR_REAL, starts, cell_count);
    ir_node *cell = ir_begin_for(b, ir_int(b, (int64_t)cell_count));
    ir_store(b, r->table, cell, ir_column_emit(r->finder->store, b, &start, cell));
    ir_end(b);
    bool is_unrolled = plan->choice_count <= MOST_UNROLLED;
    for (size_t k = 0; k < (is_unrolled ? plan->choice_count : 1); k++) {
        r->choice = is_unrolled ? ir_int(b, (int64_t)k)
                                : ir_begin_for(b, ir_int(b, (int64_t)plan->choice_count));
        ir_copy_block(&r->c, r->c.old->body);
        flush(r);
    }
    if (!is_unrolled)
        ir_end(b);
}

/* Opens a loop over the choices, and gives the group's cell for each. */
static ir_node *begin_cells(sum_rewriter *r, ir_node *group) {
    ir_builder *b = &r->c.b;
    ir_node *choice = ir_begin_for(b, ir_int(b, (int64_t)r->plan->choice_count));
    ir_node *first = ir_binary(b, IR_IMUL, choice, ir_int(b, (int64_t)r->plan->group_count));
    return ir_load(b, r->table, ir_binary(b, IR_IADD, first, group));
}

static void add_log_sums(sum_rewriter *r) {
    ir_builder *b = &r->c.b;
    ir_node *zero = ir_int(b, 0), *one = ir_int(b, 1);
    ir_node *group = ir_begin_for(b, ir_int(b, (int64_t)r->plan->group_count));
    ir_node *most = ir_alloc(b, IR_REAL, one, IR_FILL_NONE, NULL);
    ir_store(b, most, zero, ir_real(b, -INFINITY));
    ir_node *cell = ir_unary(b, IR_DETACH, begin_cells(r, group));
    ir_store(b, most, zero, ir_binary(b, IR_FMAX, cell, ir_load(b, most, zero)));
    ir_end(b);
    ir_node *shift = ir_load(b, most, zero), *total = ir_alloc(b, IR_REAL, one, IR_FILL_ZERO, NULL);
    cell = begin_cells(r, group);
    ir_accumulate(b, total, zero, ir_unary(b, IR_EXP, ir_binary(b, IR_SUB, cell, shift)));
    ir_end(b);
    ir_accumulate(b, ir_argument_buffer(b, LOWERED_TARGET), zero,
                  ir_binary(b, IR_ADD, shift, ir_unary(b, IR_LOG, ir_load(b, total, zero))));
    ir_end(b);
}

static const ir_function *rewrite(sum_rewriter r, const ir_function *density, const size_t *sizes) {
    job *job = r.finder->store->job;
    int64_t cell_count = (int64_t)(r.plan->choice_count * r.plan->group_count);
    r.c = ir_copier_new(job, density, visit);
    ir_builder *b = &r.c.b;
    if (r.wants_sums) {
        r.table = ir_alloc(b, IR_REAL, ir_int(b, cell_count), IR_FILL_NONE, "choices");
    } else {
        ir_argument arguments[] = {density->arguments[LOWERED_POSITION],
                                   density->arguments[LOWERED_DISCRETE],
                                   {"choices", IR_REAL, IR_OUTPUT, cell_count}};
        arguments[LOWERED_POSITION].role = IR_INPUT;
        *b = ir_begin_function(job, "weigh_choices", arguments, COUNT_OF(arguments));
        r.table = ir_argument_buffer(b, LOWERED_ROW);
    }
    fill_table(&r, sizes);
    if (r.wants_sums)
        add_log_sums(&r);
    return ir_end_function(b);
}

/* Sets each group's number of combinations, and the plan's values. False if they are too many. */
static bool list_choices(job *job, summing *plan, const interval *ranges, size_t rows,
                         size_t *sizes) {
    size_t *strides = JOB_ARRAY(job, size_t, plan->element_count);
    size_t most = MAX(FEW_CHOICES, MOST_CELLS / MAX(rows, plan->element_count));
    for (size_t g = 0; g < plan->group_count; g++)
        sizes[g] = 1;
    for (size_t e = 0; e < plan->element_count; e++) {
        size_t *size = &sizes[plan->group_of[e]];
        double width = ranges[e].high - ranges[e].low + 1;
        if (!(width >= 1 && width * (double)*size <= (double)most))
            return false;
        strides[e] = *size;
        *size *= (size_t)width;
        plan->choice_count = MAX(plan->choice_count, *size);
    }
    int64_t *values = JOB_ARRAY(job, int64_t, plan->choice_count * plan->element_count);
    plan->values = values;
    for (size_t k = 0; k < plan->choice_count; k++)
        for (size_t e = 0; e < plan->element_count; e++)
            *values++ = (int64_t)ranges[e].low +
                        (int64_t)(k / strides[e] % (size_t)(ranges[e].high - ranges[e].low + 1));
    return true;
}

const summing *summing_find(job *job, const ir_function *density) {
    density = passes_stage(job, density);
    ir_column_store *store = JOB_NEW(job, ir_column_store);
    store->job = job;
    row_finder finder = rows_begin(store, density);
    const coupling *coupling = coupling_find(&finder, density);
    if (!coupling)
        return NULL;
    summing *plan = JOB_NEW(job, summing);
    plan->element_count = coupling->element_count;
    plan->group_count = coupling->group_count;
    plan->group_of = coupling->groups;
    size_t *sizes = JOB_ARRAY(job, size_t, plan->group_count);
    if (!list_choices(job, plan, ranges_find(job, density), coupling->most_rows, sizes))
        return NULL;
    sum_rewriter r = {.plan = plan, .coupling = coupling, .finder = &finder};
    plan->table = rewrite(r, density, sizes);
    r.wants_sums = true;
    plan->density = rewrite(r, density, sizes);
    return plan;
}

double summing_draw(const summing *s, double *scratch, random_stream *random, int64_t *discrete) {
    double *chosen = scratch + s->choice_count * s->group_count, log_probability = 0;
    for (size_t g = 0; g < s->group_count; g++) {
        double share;
        chosen[g] =
            (double)random_choice(random, scratch + g, s->choice_count, s->group_count, &share);
        log_probability += log(share);
    }
    for (size_t e = 0; e < s->element_count; e++)
        discrete[e] = s->values[(size_t)chosen[s->group_of[e]] * s->element_count + e];
    return log_probability;
}
