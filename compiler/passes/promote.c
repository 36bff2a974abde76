/* Promotes variables to SSA values, and if-converts branches into selects, so that loop bodies
 * become straight-line code. Both arms then run. That is safe because their stores are delayed
 * until the arms meet, their indices are clamped, and an arm's checks count only when it is
 * taken. A branch on data stays where vector code is unlikely and it skips enough work. */
#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/buffer_contents.h"
#include "compiler/passes/pass.h"

enum { LARGEST_ARMS = 1500, MOST_WAITING_STORES = 64 };
enum { DEEP_NEST = 3, MOST_NODES_FOR_COSTLY_SELECTS = 3000, COST_OF_A_BRANCH = 4 };

typedef struct {
    ir_node *buffer, *index, *value;
} waiting_store;

typedef struct arm {
    const struct arm *outer;
    ir_node *is_taken;
    uint32_t first_id; /* Buffers from this id on are the arm's own. */
    LIST(waiting_store) stores;
} arm;

typedef struct {
    ir_copier c;
    memory memory;
    const ir_usage *usage;
    row_finder finder;
    arm *arm; /* NULL outside the branches that become selects. */
    bool keeps_skips;
} promoter;

static void forget_writes(promoter *p, const ir_block *block, const ir_node *control, int depth) {
    IR_EACH (node, block) {
        IR_EACH_WRITTEN (buffer, node)
            if (buffer->block->depth <= control->block->depth)
                memory_forget(&p->memory, ir_copied(&p->c, buffer), depth);
        IR_EACH_INNER (inner, node)
            forget_writes(p, inner, control, depth);
    }
}

static void cross_boundary(promoter *p, const ir_node *control, const ir_block *written) {
    memory_barrier(&p->memory);
    if (written)
        forget_writes(p, written, control, p->c.b.block->depth);
}

static void copy_control(promoter *p, const ir_node *node, ir_node *operand) {
    ir_builder *b = &p->c.b;
    if (node->op == IR_FOR)
        p->c.copies[node->body->index->id] = ir_begin_for(b, operand);
    else if (node->op == IR_WHILE)
        ir_begin_while(b, operand);
    else
        ir_begin_if(b, operand);
    cross_boundary(p, node, node->op == IR_IF ? NULL : node->body);
    ir_copy_block(&p->c, node->body);
    if (node->other) {
        ir_begin_else(b);
        cross_boundary(p, node, node->body);
        ir_copy_block(&p->c, node->other);
    }
    ir_end(b);
    cross_boundary(p, node, node->body);
    cross_boundary(p, node, node->other);
}

static bool is_own(const arm *owner, const ir_node *buffer) {
    return buffer->op == IR_ALLOC && buffer->id >= owner->first_id;
}

static ir_node *load_in(promoter *p, const arm *within, ir_node *buffer, ir_node *index) {
    if (!within || is_own(within, buffer))
        return memory_load(&p->memory, buffer, index);
    size_t next = within->stores.count;
    const waiting_store *stores = within->stores.items;
    while (next > 0 && !(stores[next - 1].buffer == buffer && stores[next - 1].index == index))
        next--;
    ir_node *value = next ? stores[next - 1].value : load_in(p, within->outer, buffer, index);
    for (; next < within->stores.count; next++)
        if (stores[next].buffer == buffer)
            value = ir_select(&p->c.b, ir_binary(&p->c.b, IR_IEQ, stores[next].index, index),
                              stores[next].value, value);
    return value;
}

static void store(promoter *p, ir_node *buffer, ir_node *index, ir_node *value) {
    if (!p->arm || is_own(p->arm, buffer))
        memory_store(&p->memory, buffer, index, value);
    else
        LIST_PUSH(p->c.b.job, p->arm->stores, (waiting_store){buffer, index, value});
}

static bool stores_to(const ir_node *node, const void *buffer) {
    return node->op == IR_STORE && node->operands[0] == buffer;
}

static void accumulate(promoter *p, const ir_node *node, ir_node *buffer, ir_node *index) {
    ir_builder *b = &p->c.b;
    ir_node *value = ir_copied(&p->c, node->operands[2]);
    if (!p->arm) {
        memory_accumulate(&p->memory, buffer, index, value);
        return;
    }
    const ir_node *branch = node->block->owner;
    while (branch->block->owner && branch->block->owner->op == IR_IF)
        branch = branch->block->owner;
    if ((buffer->op == IR_ALLOC && buffer->block == b->block) ||
        ir_block_any(branch->body, stores_to, node->operands[0]) ||
        (branch->other && ir_block_any(branch->other, stores_to, node->operands[0])))
        store(p, buffer, index, ir_binary(b, IR_ADD, load_in(p, p->arm, buffer, index), value));
    else
        memory_accumulate(&p->memory, buffer, index,
                          ir_select(b, p->arm->is_taken, value, ir_real(b, 0)));
}

static void access(promoter *p, const ir_node *node) {
    ir_builder *b = &p->c.b;
    ir_node *buffer = ir_copied(&p->c, node->operands[0]);
    ir_node *index = ir_copied(&p->c, node->operands[1]);
    if (p->arm) {
        ir_node *last = ir_int(b, ir_buffer_size(b->function, buffer) - 1);
        index = ir_binary(b, IR_IMAX, ir_binary(b, IR_IMIN, index, last), ir_int(b, 0));
    }
    if (node->op == IR_STORE)
        store(p, buffer, index, ir_copied(&p->c, node->operands[2]));
    else if (node->op == IR_ACCUMULATE)
        accumulate(p, node, buffer, index);
    else
        p->c.copies[node->id] = load_in(p, p->arm, buffer, index);
}

typedef struct {
    const ir_function *function;
    int *stores;
} arm_test;

static bool must_not_run_early(const ir_node *node, const void *context) {
    const arm_test *test = context;
    if (node->op == IR_ALLOC)
        return !ir_is_constant(node->operands[0]) || node->operands[0]->high > MOST_WAITING_STORES;
    if (ir_is_access(node)) {
        int64_t size = ir_buffer_size(test->function, node->operands[0]);
        return size < 0 || (size > 1 && ir_is_write(node) && ++*test->stores > MOST_WAITING_STORES);
    }
    return !ir_is_pure(node) && node->op != IR_IF && node->op != IR_CHECK;
}

/* How many operations the branches in the block spare, in all of the given runs. The block itself
 * runs as often as its parent, unless its rows can be listed. */
static double skipped_work(promoter *p, const ir_block *block, double runs, double parent_runs) {
    const rows *rows = rows_of(&p->finder, block);
    double own_runs = rows ? (double)rows->count : parent_runs, skipped = 0;
    IR_EACH (node, block) {
        skipped += runs - own_runs;
        IR_EACH_INNER (inner, node)
            skipped += skipped_work(p, inner, runs, own_runs);
    }
    return skipped;
}

static bool is_better_as_branch(promoter *p, const ir_node *branch) {
    int loops = 0;
    for (const ir_block *block = branch->block; block->owner; block = block->parent)
        loops += block->owner->op != IR_IF;
    if (loops < DEEP_NEST &&
        ir_statement_size(p->c.old, p->usage, branch) <= MOST_NODES_FOR_COSTLY_SELECTS)
        return false;
    const rows *rows = rows_of(&p->finder, branch->block);
    double runs = rows ? (double)rows->count : 0;
    return rows &&
           skipped_work(p, branch->body, runs, runs) + skipped_work(p, branch->other, runs, runs) >
               COST_OF_A_BRANCH * runs;
}

/* `flatten` then lists the rows that take it, and `squares` can reduce them. */
static bool only_skips_rows(promoter *p, const ir_node *branch) {
    return !(branch->other && branch->other->nodes.count) && rows_of(&p->finder, branch->body);
}

static bool can_become_selects(promoter *p, const ir_node *branch) {
    const ir_usage *usage = &p->usage[branch->id];
    arm_test test = {p->c.old, &(int){0}};
    return usage->end - usage->position <= LARGEST_ARMS &&
           !ir_block_any(branch->body, must_not_run_early, &test) &&
           !ir_block_any(branch->other, must_not_run_early, &test) &&
           !is_better_as_branch(p, branch) && !(p->keeps_skips && only_skips_rows(p, branch));
}

static arm run_arm(promoter *p, const ir_block *block, ir_node *condition) {
    arm *outer = p->arm;
    ir_builder *b = &p->c.b;
    arm inner = {.outer = outer, .first_id = b->function->node_count};
    inner.is_taken = outer ? ir_binary(b, IR_AND, outer->is_taken, condition) : condition;
    p->arm = &inner;
    ir_copy_block(&p->c, block);
    p->arm = outer;
    return inner;
}

static void make_selects(promoter *p, const ir_node *branch, ir_node *condition) {
    ir_builder *b = &p->c.b;
    arm arms[2];
    arms[0] = run_arm(p, branch->body, condition);
    arms[1] = run_arm(p, branch->other, ir_unary(b, IR_NOT, condition));
    b->where = branch->where;
    LIST(waiting_store) merged = {0};
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < arms[side].stores.count; i++) {
            waiting_store s = arms[side].stores.items[i];
            ir_node *then = load_in(p, &arms[0], s.buffer, s.index);
            s.value = ir_select(b, condition, then, load_in(p, &arms[1], s.buffer, s.index));
            LIST_PUSH(b->job, merged, s);
        }
    }
    for (size_t i = 0; i < merged.count; i++) {
        const waiting_store *s = &merged.items[i];
        size_t first = 0;
        while (merged.items[first].buffer != s->buffer || merged.items[first].index != s->index)
            first++;
        if (first == i)
            store(p, s->buffer, s->index, s->value);
    }
}

static void visit_control(promoter *p, const ir_node *node) {
    ir_node *operand = ir_copied(&p->c, node->operands[0]);
    bool folds = node->op == IR_IF
                     ? ir_is_constant(operand)
                     : node->op == IR_FOR && (operand->high <= 0 || ir_is_integer(operand, 1));
    if (folds)
        ir_copy_node(&p->c, node);
    else if (node->op == IR_IF && (p->arm || can_become_selects(p, node)))
        make_selects(p, node, operand);
    else
        copy_control(p, node, operand);
}

static void visit(ir_copier *c, const ir_node *node) {
    promoter *p = (promoter *)c;
    if (node->body) {
        visit_control(p, node);
    } else if (ir_is_access(node)) {
        access(p, node);
    } else if (node->op == IR_CHECK && p->arm) {
        ir_node *skipped = ir_unary(&c->b, IR_NOT, p->arm->is_taken);
        ir_check(&c->b, ir_binary(&c->b, IR_OR, skipped, ir_copied(c, node->operands[0])),
                 node->detail.message, NULL, 0);
    } else {
        ir_copy_node(c, node);
    }
    if (node->op == IR_ALLOC)
        memory_begin(&p->memory, c->copies[node->id]);
    if (node->op == IR_KERNEL || node->op == IR_ADJOINT) {
        memory_barrier(&p->memory);
        IR_EACH_WRITTEN (buffer, node)
            memory_forget(&p->memory, ir_copied(c, buffer), c->b.block->depth);
    }
}

static const ir_function *promote(optimiser *o, const ir_function *function, bool is_relaxed) {
    promoter p = {.c = ir_copier_new(o->job, function, visit),
                  .usage = ir_find_usage(o->job, function),
                  .finder = rows_begin(&o->columns, function),
                  .keeps_skips = o->session->skips_rows};
    p.c.b.is_relaxed = is_relaxed;
    p.memory.b = &p.c.b;
    return pass_prune(o, ir_copy_function(&p.c));
}

const ir_function *pass_promote(optimiser *o, const ir_function *function) {
    return promote(o, function, false);
}

const ir_function *pass_relax(optimiser *o, const ir_function *function) {
    return promote(o, function, true);
}
