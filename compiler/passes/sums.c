/* Makes each term of the log density its own addition to the sum, so that later passes can move
 * terms one by one. A variable that only accumulates terms, and is read once to add it to the sum,
 * is bypassed. Both steps only reassociate and distribute, so they change nothing but rounding. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

typedef struct {
    const ir_node *sum; /* Where a bypassed variable's terms go, or NULL. */
    double factor;
} bypass;

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    bypass *bypasses;
    bool *is_overwritten; /* For buffers: written other than by additions to a starting value. */
} sum_splitter;

/* Splitting a value that is needed whole elsewhere would compute it twice. */
static bool is_private(const sum_splitter *s, const ir_node *value, const ir_block *block) {
    return value->block == block && s->usage[value->id].uses == 1 && !value->is_known;
}

static bool is_last_look(const sum_splitter *s, const ir_node *load) {
    const ir_node *cell = load->operands[0];
    const ir_usage *usage = &s->usage[cell->id];
    return cell->op == IR_ALLOC && cell->block == load->block &&
           ir_is_integer(cell->operands[0], 1) && usage->reads == 1 && usage->writes > 0 &&
           usage->last_write < s->usage[load->id].position && !s->is_overwritten[cell->id];
}

static void find_bypasses(sum_splitter *s, const ir_node *value, const ir_block *block, bypass to) {
    if (!is_private(s, value, block))
        return;
    ir_node *const *x = value->operands;
    bypass negated = {to.sum, -to.factor};
    if (value->op == IR_ADD || value->op == IR_SUB) {
        find_bypasses(s, x[0], block, to);
        find_bypasses(s, x[1], block, value->op == IR_ADD ? to : negated);
    } else if (value->op == IR_NEG) {
        find_bypasses(s, x[0], block, negated);
    } else if (value->op == IR_MUL && ir_is_constant(x[1]) &&
               __builtin_isnormal(x[1]->detail.constant.real)) {
        find_bypasses(s, x[0], block, (bypass){to.sum, to.factor * x[1]->detail.constant.real});
    } else if (value->op == IR_LOAD && is_last_look(s, value)) {
        s->bypasses[x[0]->id] = to;
    }
}

static void note_writes(void *context, ir_node *node) {
    sum_splitter *s = context;
    IR_EACH_WRITTEN (buffer, node) {
        if (buffer->op != IR_ALLOC)
            continue;
        bool is_first = s->usage[buffer->id].first_write == s->usage[node->id].position;
        bool starts = is_first && node->op == IR_STORE && node->block == buffer->block;
        bool adds = node->op == IR_ACCUMULATE && (!is_first || buffer->detail.fill == IR_FILL_ZERO);
        s->is_overwritten[buffer->id] |= !starts && !adds;
    }
}

static bypass destination(const sum_splitter *s, const ir_node *node) {
    if (!ir_is_write(node))
        return (bypass){0};
    const ir_node *buffer = node->operands[0];
    if (buffer->op == IR_ALLOC)
        return s->bypasses[buffer->id];
    return ir_is_sum(s->c.old, buffer) ? (bypass){buffer, 1} : (bypass){0};
}

static void search_block(sum_splitter *s, const ir_block *block) {
    IR_EACH_REVERSED (node, block) {
        bypass to = destination(s, node);
        if (to.sum)
            find_bypasses(s, node->operands[2], block, to);
        if (node->other)
            search_block(s, node->other);
        if (node->body)
            search_block(s, node->body);
    }
}

static void add_terms(sum_splitter *s, ir_node *sum, const ir_node *value, const ir_block *block,
                      ir_node *weight) {
    ir_builder *b = &s->c.b;
    ir_node *const *x = value->operands;
    /* Outside loops there is nothing to move, and a sum is best kept as it was written. */
    ir_op op = block->depth > 0 && is_private(s, value, block) ? value->op : IR_OP_COUNT;
    if (op == IR_ADD || op == IR_SUB) {
        add_terms(s, sum, x[0], block, weight);
        add_terms(s, sum, x[1], block, op == IR_ADD ? weight : ir_unary(b, IR_NEG, weight));
    } else if (op == IR_NEG) {
        add_terms(s, sum, x[0], block, ir_unary(b, IR_NEG, weight));
    } else if (op == IR_MUL && (x[0]->is_known || x[1]->is_known)) {
        ir_node *factor = ir_copied(&s->c, x[x[1]->is_known]);
        add_terms(s, sum, x[!x[1]->is_known], block, ir_binary(b, IR_MUL, weight, factor));
    } else {
        ir_accumulate(b, sum, ir_int(b, 0), ir_binary(b, IR_MUL, ir_copied(&s->c, value), weight));
    }
}

static void visit(ir_copier *c, const ir_node *node) {
    sum_splitter *s = (sum_splitter *)c;
    bypass to = destination(s, node);
    if (to.sum)
        add_terms(s, ir_copied(c, to.sum), node->operands[2], node->block,
                  ir_real(&c->b, to.factor));
    else if (node->op == IR_LOAD && s->bypasses[node->operands[0]->id].sum)
        c->copies[node->id] = ir_real(&c->b, 0);
    else
        ir_copy_node(c, node);
}

const ir_function *pass_sums(optimiser *o, const ir_function *function) {
    sum_splitter s = {
        .c = ir_copier_new(o->job, function, visit),
        .usage = ir_find_usage(o->job, function),
        .bypasses = JOB_ARRAY(o->job, bypass, function->node_count),
        .is_overwritten = JOB_ARRAY(o->job, bool, function->node_count),
    };
    ir_walk(function->body, note_writes, &s);
    search_block(&s, function->body);
    return pass_prune(o, ir_copy_function(&s.c));
}
