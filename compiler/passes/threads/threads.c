/* Outlines loops into blocks for the thread pool. Block boundaries do not depend on the number of
 * threads, and the blocks' sums are added in order, so neither does the result. */
#include "compiler/passes/threads/threads.h"

#include "compiler/backend/engine/thread_pool.h"
#include "compiler/ir/cost.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/lanes/scatter.h"
#include "compiler/passes/threads/block_kernel.h"
#include "compiler/passes/threads/needs.h"

/* A shorter loop is skipped, since a loop inside it may be longer. */
enum { FEWEST_ROUNDS = 4, BLOCKS_IN_TESTS = 3 };

/* A solver's own steps cost several times as much as the calls that the estimate counts. */
enum { SOLVER_OVERHEAD = 8 };

/* The first arguments of a block's function. */
enum { BLOCK_NUMBER, REALS, INTEGERS, FIRST_BUFFER };

typedef struct {
    ir_copier c;
    optimiser *o;
    row_finder finder;
} loop_cutter;

/* Where the additions to one outer buffer go. */
typedef struct {
    ir_node *buffer;
    int64_t first;
} block_sums;

typedef struct {
    const ir_node *addition;
    const scatter_plan *plan;
    affine_index index;
    ir_node *values;
} scattered;

/* Builds the function for one loop's blocks. */
typedef struct {
    ir_copier c;
    const ir_node *loop;
    loop_needs needs;
    thread_pool_blocks blocks;
    block_sums *sums; /* By the old buffer's id. */
    LIST(scattered) scatters;
    ir_node *round, *row; /* Within the block, and among all. */
} outliner;

typedef struct {
    LIST(ir_argument) declared;
    LIST(call_argument) passed; /* The block's number is not among these. */
} argument_list;

static void add_argument(job *job, argument_list *list, const char *name, int64_t size,
                         call_argument passed) {
    ir_role role = passed.is_written ? IR_OUTPUT : IR_INPUT;
    /* The names become those of variables in C, so no two may be equal. */
    name = job_format(job, "%s_%zu", name, list->declared.count);
    LIST_PUSH(job, list->declared, (ir_argument){name, passed.buffer->type, role, size});
    LIST_PUSH(job, list->passed, passed);
}

/* The scalars that the loop reads go in one buffer for reals, and one for the rest. */
static void pass_values(loop_cutter *k, const ir_nodes *values, ir_type type, argument_list *list) {
    ir_builder *b = &k->c.b;
    int64_t size = (int64_t)values->count;
    ir_node *buffer = ir_alloc(b, type, ir_int(b, size), IR_FILL_NONE, NULL);
    for (int64_t i = 0; i < size; i++)
        if ((values->items[i]->type == IR_REAL) == (type == IR_REAL))
            ir_store(b, buffer, ir_int(b, i),
                     ir_convert(b, ir_copied(&k->c, values->items[i]), type));
    add_argument(b->job, list, type == IR_REAL ? "given_reals" : "given_integers", size,
                 (call_argument){.buffer = buffer});
}

static argument_list pass_arguments(loop_cutter *k, const loop_needs *needs) {
    job *job = k->o->job;
    argument_list list = {0};
    LIST_PUSH(job, list.declared, (ir_argument){"block", IR_INT, IR_INPUT, 1});
    pass_values(k, &needs->values, IR_REAL, &list);
    pass_values(k, &needs->values, IR_INT, &list);
    for (size_t i = 0; i < needs->buffers.count; i++) {
        const outer_buffer *outer = &needs->buffers.items[i];
        ir_node *buffer = ir_copied(&k->c, outer->buffer);
        if (outer->is_used_directly)
            add_argument(job, &list, "shared", ir_buffer_size(k->c.old, outer->buffer),
                         (call_argument){buffer, .is_written = outer->is_written_directly});
        if (outer->sum_count)
            add_argument(job, &list, "sums", outer->sum_count,
                         (call_argument){buffer, outer->first_sum, outer->sum_count, true});
    }
    return list;
}

/* Tells the builder the range that an integer is known to have. */
static ir_node *within(ir_builder *b, ir_node *value, int64_t low, int64_t high) {
    return ir_binary(b, IR_IMIN, ir_binary(b, IR_IMAX, value, ir_int(b, low)), ir_int(b, high));
}

static void receive_arguments(outliner *l) {
    ir_builder *b = &l->c.b;
    for (size_t i = 0; i < l->needs.values.count; i++) {
        const ir_node *old = l->needs.values.items[i];
        ir_node *buffer = ir_argument_buffer(b, old->type == IR_REAL ? REALS : INTEGERS);
        ir_node *value = ir_convert(b, ir_load(b, buffer, ir_int(b, (int64_t)i)), old->type);
        l->c.copies[old->id] = old->type == IR_INT ? within(b, value, old->low, old->high) : value;
    }
    for (size_t i = 0, number = FIRST_BUFFER; i < l->needs.buffers.count; i++) {
        const outer_buffer *outer = &l->needs.buffers.items[i];
        if (outer->is_used_directly)
            l->c.copies[outer->buffer->id] = ir_argument_buffer(b, number++);
        if (outer->sum_count)
            l->sums[outer->buffer->id] =
                (block_sums){ir_argument_buffer(b, number++), outer->first_sum};
    }
}

static ir_node *place_in_sums(outliner *l, const ir_node *addition, ir_node *index) {
    int64_t first = l->sums[addition->operands[0]->id].first;
    return ir_binary(&l->c.b, IR_ISUB, index, ir_int(&l->c.b, first));
}

static void copy_addition(outliner *l, const ir_node *addition) {
    ir_builder *b = &l->c.b;
    ir_node *value = ir_copied(&l->c, addition->operands[2]);
    for (size_t i = 0; i < l->scatters.count; i++) {
        const scattered *s = &l->scatters.items[i];
        if (s->addition == addition) {
            scatter_add(b, s->plan, s->values, l->round, l->row, value);
            return;
        }
    }
    ir_accumulate(b, l->sums[addition->operands[0]->id].buffer,
                  place_in_sums(l, addition, ir_copied(&l->c, addition->operands[1])), value);
}

/* The sums that a kernel adds to stand for the whole of their buffer. */
static void copy_adjoint(outliner *l, const ir_node *node) {
    ir_node **operands = JOB_ARRAY(l->c.b.job, ir_node *, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++) {
        ir_node *sums = l->sums[node->operands[i]->id].buffer;
        operands[i] = sums ? sums : ir_copied(&l->c, node->operands[i]);
    }
    ir_emit_like(&l->c.b, node, operands, node->operand_count);
}

static void visit_in_block(ir_copier *c, const ir_node *node) {
    outliner *l = (outliner *)c;
    if (l->needs.adds_to_sums[node->id])
        copy_addition(l, node);
    else if (node->op == IR_ADJOINT)
        copy_adjoint(l, node);
    else
        ir_copy_node(c, node);
}

/* Inside a block the indices are no longer known, so these plans are made here. */
static void plan_scatters(outliner *l, row_finder *finder) {
    IR_EACH (node, l->loop->body) {
        if (!l->needs.adds_to_sums[node->id])
            continue;
        affine_index index = affine_of(node->operands[1], l->loop, l->needs.is_inside);
        const scatter_plan *plan = scatter_choose(finder, &index, l->loop, l->blocks.length);
        if (plan)
            LIST_PUSH(l->c.b.job, l->scatters,
                      (scattered){node, plan, index, scatter_begin(&l->c.b, plan)});
    }
}

static const ir_function *outline(outliner *l, row_finder *finder) {
    ir_builder *b = &l->c.b;
    b->where = l->loop->where;
    receive_arguments(l);
    plan_scatters(l, finder);
    int64_t rows = l->loop->operands[0]->high;
    ir_node *length = ir_int(b, l->blocks.length);
    ir_node *block = ir_load(b, ir_argument_buffer(b, BLOCK_NUMBER), ir_int(b, 0));
    block = within(b, block, 0, l->blocks.count - 1);
    ir_node *first = ir_binary(b, IR_IMUL, block, length);
    ir_node *left = ir_binary(b, IR_ISUB, ir_int(b, rows), first);
    l->round = ir_begin_for(b, ir_binary(b, IR_IMIN, left, length));
    l->row = l->c.copies[l->loop->body->index->id] = ir_binary(b, IR_IADD, l->round, first);
    /* The builder cannot see that the last block is shorter. */
    l->row->high = rows - 1;
    ir_copy_block(&l->c, l->loop->body);
    ir_end(b);
    for (size_t i = 0; i < l->scatters.count; i++) {
        const scattered *s = &l->scatters.items[i];
        ir_node *offset = place_in_sums(l, s->addition, affine_emit(&l->c, &s->index, NULL));
        scatter_finish(b, s->plan, s->values, block, l->sums[s->addition->operands[0]->id].buffer,
                       offset);
    }
    return ir_end_function(b);
}

static bool is_solver(const ir_node *node) {
    return node->op == IR_KERNEL && node->operands[0]->op == IR_FUNCTION;
}

static double cost_of(const loop_cutter *k, const ir_node *loop) {
    double cost = ir_node_cost(k->o->program, k->c.old, loop);
    return ir_block_has(loop->body, is_solver) ? SOLVER_OVERHEAD * cost : cost;
}

static thread_pool_blocks choose_blocks(const loop_cutter *k, const ir_node *loop,
                                        int64_t sum_count) {
    int64_t rows = loop->operands[0]->high;
    if (!k->o->session->takes_few_as_many)
        return thread_pool_cut(rows, cost_of(k, loop), sum_count);
    int64_t length = (rows + BLOCKS_IN_TESTS - 1) / BLOCKS_IN_TESTS;
    return (thread_pool_blocks){(rows + length - 1) / length, length};
}

static bool is_long_loop(const ir_node *node, const void *context) {
    return node->op == IR_FOR && ir_is_constant(node->operands[0]) &&
           node->operands[0]->high >= FEWEST_ROUNDS && node->operands[0]->high <= INT32_MAX &&
           choose_blocks(context, node, 0).count > 1;
}

static bool cut(loop_cutter *k, const ir_node *loop) {
    optimiser *o = k->o;
    outliner l = {.loop = loop};
    if (!needs_find(o->job, k->c.old, loop, &l.needs))
        return false;
    l.blocks = choose_blocks(k, loop, l.needs.sum_count);
    if (l.blocks.count < 2)
        return false;
    argument_list arguments = pass_arguments(k, &l.needs);
    size_t number = o->program->entries.count + o->blocks.count;
    call_emit_blocks(&k->c.b, number, l.blocks.count, arguments.passed.items,
                     arguments.passed.count);
    l.c = ir_copier_new(o->job, k->c.old, visit_in_block);
    /* The new function outlives this pass's pool. */
    job_pool *pool = job_use_pool(o->job, NULL);
    l.c.b = ir_begin_from(o->job, k->c.old, job_format(o->job, "block_%zu", number),
                          arguments.declared.items, arguments.declared.count);
    l.sums = JOB_ARRAY(o->job, block_sums, k->c.old->node_count);
    const ir_function *function = outline(&l, &k->finder);
    job_use_pool(o->job, pool);
    ir_column_store_keep(&o->columns, function);
    LIST_PUSH(o->job, o->blocks,
              (ir_entry){function, .block_count = l.blocks.count, .caller = o->routine});
    return true;
}

static void visit(ir_copier *c, const ir_node *node) {
    loop_cutter *k = (loop_cutter *)c;
    if (!is_long_loop(node, k) || !cut(k, node))
        ir_copy_node(c, node);
}

const ir_function *threads_cut(optimiser *o, const ir_function *function) {
    loop_cutter k = {.c.old = function, .o = o, .finder = rows_begin(&o->columns, function)};
    if (!ir_is_density(function) || !ir_block_any(function->body, is_long_loop, &k))
        return function;
    k.c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&k.c);
}
