/* The terms of different groups share no discrete element, so the sum over all values factorises:
 * the marginal log density is the common terms plus one log-sum-exp per group. A group's row of the
 * table is also its exact conditional, from which its values are drawn back. Groups that
 * are too large may still be chains, for which forest.c reads the same kind of table. */
#include "compiler/forms/discrete/summing.h"

#include "compiler/forms/discrete/coupling.h"
#include "compiler/forms/discrete/log_sum.h"
#include "compiler/forms/discrete/ranges.h"
#include "compiler/ir/cost.h"
#include "compiler/ir/rows/term.h"
#include "compiler/pipeline/passes.h"

#include <math.h>

/* Up to this many choices, each gets its own code. */
enum { MOST_UNROLLED = 6 };

/* A sum is worth its work if it has few choices, runs few rounds of loops, or runs a modest
 * multiple of the rounds that the density does. Many groups, or the states of a chain, repay more
 * work, since they mix slowly when they are sampled one at a time. */
enum { FEW_CHOICES = 32, FEW_ROUNDS = 1 << 18, MOST_SLOWDOWN = 32 };
enum { MANY_GROUPS = 10, FEW_CHOICES_FOR_MANY = 256 };

/* Of a table with more than a few choices, and of choices times rows where size alone decides. */
enum { MOST_CELLS = 1 << 22, MOST_CELLS_BY_SIZE = 1 << 20 };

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

/* Which of its combinations a choice gives to a group. */
static size_t combination_of(const summing *plan, size_t choice, size_t group) {
    const forest *f = plan->forest;
    return !f ? choice : f->is_odd[group] ? choice / f->width : choice % f->width;
}

static void fill_table(sum_rewriter *r, const size_t *sizes) {
    ir_builder *b = &r->c.b;
    const summing *plan = r->plan;
    size_t cell_count = plan->choice_count * plan->group_count;
    ir_copy_block(&r->c, r->c.old->body);
    /* A group with fewer combinations than there are choices gives the rest no weight. */
    ir_scalar *starts = JOB_BLOCK(b->job, ir_scalar, cell_count);
    for (size_t i = 0; i < cell_count; i++) {
        size_t group = i % plan->group_count;
        bool exists = combination_of(plan, i / plan->group_count, group) < sizes[group];
        starts[i].real = exists ? 0 : -INFINITY;
    }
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

static void add_log_sums(sum_rewriter *r) {
    ir_builder *b = &r->c.b;
    const summing *plan = r->plan;
    ir_node *group = ir_begin_for(b, ir_int(b, (int64_t)plan->group_count));
    ir_node *sum = log_sum_emit(b, r->table, group, plan->group_count, plan->choice_count);
    ir_accumulate(b, ir_argument_buffer(b, LOWERED_TARGET), ir_int(b, 0), sum);
    ir_end(b);
}

static void sum_forest(sum_rewriter *r) {
    ir_builder *b = &r->c.b;
    ir_node *sum = forest_sum(r->plan->forest, b, r->finder->store, r->table, !r->wants_sums);
    if (r->wants_sums)
        ir_accumulate(b, ir_argument_buffer(b, LOWERED_TARGET), ir_int(b, 0), sum);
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
    if (r.plan->forest)
        sum_forest(&r);
    else if (r.wants_sums)
        add_log_sums(&r);
    return ir_end_function(b);
}

/* One way to take the sum. */
typedef struct {
    coupling *coupling;
    summing *plan;
    size_t *sizes;   /* For each group, its number of combinations. */
    size_t *strides; /* For each element, within those. */
} sum_candidate;

typedef struct {
    job *job;
    const ir_function *density;
    row_finder finder;
    const interval *ranges;
} sum_search;

static size_t choices_of(const sum_candidate *c) {
    return c->plan ? c->plan->choice_count : SIZE_MAX;
}

/* It has no plan if the table would be too large. */
static sum_candidate count_choices(const sum_search *s, coupling *coupling) {
    summing *plan = JOB_KEEP(s->job, (summing){.element_count = coupling->element_count,
                                               .group_count = coupling->group_count,
                                               .group_of = coupling->groups,
                                               .forest = coupling->forest});
    sum_candidate c = {coupling, NULL, JOB_ARRAY(s->job, size_t, plan->group_count),
                       JOB_ARRAY(s->job, size_t, plan->element_count)};
    size_t most = MAX(FEW_CHOICES, MOST_CELLS / plan->element_count);
    for (size_t g = 0; g < plan->group_count; g++)
        c.sizes[g] = 1;
    for (size_t e = 0; e < plan->element_count; e++) {
        size_t *size = &c.sizes[plan->group_of[e]];
        double width = s->ranges[e].high - s->ranges[e].low + 1;
        if (!(width >= 1 && width * (double)*size <= (double)most))
            return c;
        c.strides[e] = *size;
        *size *= (size_t)width;
        plan->choice_count = MAX(plan->choice_count, *size);
    }
    if (coupling->forest) {
        coupling->forest->width = plan->choice_count;
        plan->choice_count *= plan->choice_count;
    }
    c.plan = plan->choice_count <= most ? plan : NULL;
    return c;
}

static void list_values(const sum_search *s, const sum_candidate *c) {
    summing *plan = c->plan;
    int64_t *values = JOB_ARRAY(s->job, int64_t, plan->choice_count * plan->element_count);
    plan->values = values;
    for (size_t k = 0; k < plan->choice_count; k++) {
        for (size_t e = 0; e < plan->element_count; e++) {
            size_t width = (size_t)(s->ranges[e].high - s->ranges[e].low + 1);
            size_t combination = combination_of(plan, k, plan->group_of[e]);
            *values++ = (int64_t)s->ranges[e].low + (int64_t)(combination / c->strides[e] % width);
        }
    }
}

/* The rounds are counted after the pass that makes a change point a running sum. */
static bool is_worth_its_work(const sum_search *s, const sum_candidate *c) {
    if (choices_of(c) <= (c->plan->group_count >= MANY_GROUPS ? FEW_CHOICES_FOR_MANY : FEW_CHOICES))
        return true;
    const ir_function *summed = passes_only(s->job, c->plan->density, "prune,promote,hoist,prefix");
    /* A loop that a discrete value ends has no count until the choices give it one. */
    double each_choice = ir_function_rounds(c->plan->density) / (double)choices_of(c);
    double plain = fmax(ir_function_rounds(s->density), each_choice);
    return ir_function_rounds(summed) <= fmax(FEW_ROUNDS, MOST_SLOWDOWN * plain);
}

static bool is_small(const sum_candidate *c) {
    size_t rows = MAX(c->coupling->most_rows, c->coupling->element_count);
    return choices_of(c) <= MAX(FEW_CHOICES, MOST_CELLS_BY_SIZE / rows);
}

const summing *summing_find(job *job, const ir_function *density, bool by_size) {
    density = passes_stage(job, density);
    /* This brings a comparison with a change point into the loop that needs its result. */
    density = by_size ? density : passes_only(job, density, "forward");
    ir_column_store *store = JOB_KEEP(job, (ir_column_store){.job = job});
    sum_search s = {job, density, rows_begin(store, density), ranges_find(job, density)};
    coupling *groups = coupling_find(&s.finder, density, false);
    if (!groups)
        return NULL;
    sum_candidate best = count_choices(&s, groups);
    if (!by_size && choices_of(&best) > FEW_CHOICES &&
        groups->group_count < groups->element_count) {
        coupling *pairs = coupling_find(&s.finder, density, true);
        sum_candidate chains = pairs ? count_choices(&s, pairs) : best;
        best = choices_of(&chains) < choices_of(&best) ? chains : best;
    }
    if (!best.plan || (by_size && !is_small(&best)))
        return NULL;
    list_values(&s, &best);
    sum_rewriter r = {
        .plan = best.plan, .coupling = best.coupling, .finder = &s.finder, .wants_sums = true};
    best.plan->density = rewrite(r, density, best.sizes);
    if (!by_size && !is_worth_its_work(&s, &best))
        return NULL;
    r.wants_sums = false;
    best.plan->table = rewrite(r, density, best.sizes);
    return best.plan;
}

static double draw_groups(const summing *s, double *table, random_stream *random, double *chosen) {
    double log_probability = 0;
    for (size_t g = 0; g < s->group_count; g++) {
        double share;
        chosen[g] =
            (double)random_choice(random, table + g, s->choice_count, s->group_count, &share);
        log_probability += log(share);
    }
    return log_probability;
}

double summing_draw(const summing *s, double *scratch, random_stream *random, int64_t *discrete) {
    double *chosen = scratch + s->choice_count * s->group_count;
    double log_probability = s->forest ? forest_draw(s->forest, scratch, random, chosen)
                                       : draw_groups(s, scratch, random, chosen);
    for (size_t e = 0; e < s->element_count; e++)
        discrete[e] = s->values[(size_t)chosen[s->group_of[e]] * s->element_count + e];
    return log_probability;
}
