/* Pure values are hash-consed, which eliminates common subexpressions: an earlier equal value is
 * reused if its block is still open, and so dominates the use. Each is placed in the outermost loop
 * that has its operands. That is safe because only values that cannot fail are hoisted. */
#include "compiler/ir/build.h"

#include "compiler/ir/algebra.h"

#include <assert.h>
#include <string.h>

enum { FIRST_SHARED_CAPACITY = 64, MOST_FOLDED_OPERANDS = 16 };

static ir_block *block_new(ir_builder *b, ir_node *owner) {
    ir_block *block = job_alloc_pooled(b->job, 1, sizeof *block);
    *block = (ir_block){.owner = owner, .parent = b->block, .is_open = true};
    block->depth = b->block ? b->block->depth + 1 : 0;
    return block;
}

ir_builder ir_begin_function(job *job, const char *name, const ir_argument *arguments,
                             size_t argument_count) {
    ir_builder b = {.job = job, .function = JOB_NEW(job, ir_function)};
    b.block = block_new(&b, NULL);
    *b.function = (ir_function){
        .name = name,
        .arguments = job_copy(job, arguments, argument_count, sizeof *arguments),
        .argument_count = argument_count,
        .body = b.block,
    };
    return b;
}

ir_builder ir_begin_from(job *job, const ir_function *old, const char *name,
                         const ir_argument *arguments, size_t argument_count) {
    ir_builder b = ir_begin_function(job, name, arguments, argument_count);
    b.function->keeps_zeros = old->keeps_zeros;
    b.function->is_callback = old->is_callback;
    return b;
}

ir_function *ir_end_function(ir_builder *b) {
    assert(b->block == b->function->body);
    job_block_free(b->job, b->shared);
    b->shared = NULL;
    b->shared_capacity = 0;
    hash_clear(b->job, &b->shared_numbers);
    return b->function;
}

static uint64_t hash_node(const ir_node *node) {
    uint64_t hash = hash_mix(hash_mix(0, (uint64_t)node->op << 2 | node->type),
                             (uint64_t)node->detail.constant.integer);
    for (size_t i = 0; i < node->operand_count; i++)
        hash = hash_mix(hash, node->operands[i]->id);
    return hash;
}

static bool same_value(const void *shared, size_t number, const void *draft) {
    const ir_node *x = ((ir_node *const *)shared)[number], *y = draft;
    if (x->op != y->op || x->type != y->type || x->operand_count != y->operand_count ||
        x->detail.constant.integer != y->detail.constant.integer)
        return false;
    for (size_t i = 0; i < x->operand_count; i++)
        if (x->operands[i] != y->operands[i])
            return false;
    return true;
}

static bool reads_fixed_contents(const ir_builder *b, const ir_node *node) {
    return node->op == IR_LOAD && ir_is_read_only(b->function, node->operands[0]);
}

static bool may_run_early(const ir_builder *b, const ir_node *node) {
    if (!reads_fixed_contents(b, node))
        return ir_is_pure(node);
    return ir_is_in_bounds(b->function, node->operands[0], node->operands[1]);
}

/* A value is never hoisted out of a branch, which may be there to avoid its cost. */
static ir_block *choose_block(const ir_builder *b, const ir_node *node) {
    if (ir_is_leaf(node))
        return b->function->body;
    ir_block *block = b->block;
    if (!may_run_early(b, node))
        return block;
    int needed_depth = 0;
    for (size_t i = 0; i < node->operand_count; i++)
        needed_depth = MAX(needed_depth, node->operands[i]->block->depth);
    while (block->depth > needed_depth && block->owner->op == IR_FOR)
        block = block->parent;
    return block;
}

static bool is_known(const ir_node *node) {
    if (node->op == IR_CONSTANT || node->op == IR_DATA || node->op == IR_INDEX)
        return true;
    bool known = ir_is_pure(node) || node->op == IR_LOAD;
    for (size_t i = 0; known && i < node->operand_count; i++)
        known = node->operands[i]->is_known;
    return known;
}

static ir_node *node_new(ir_builder *b, const ir_node *draft) {
    ir_node *node =
        job_alloc_pooled(b->job, 1, sizeof *node + draft->operand_count * sizeof(ir_node *));
    *node = *draft;
    node->operands = (ir_node **)(node + 1);
    for (size_t i = 0; i < draft->operand_count; i++)
        node->operands[i] = draft->operands[i];
    node->id = b->function->node_count++;
    node->where = b->where;
    node->is_known = is_known(node);
    node->block = choose_block(b, node);
    return node;
}

static ir_node *append(ir_builder *b, const ir_node *draft) {
    ir_node *node = node_new(b, draft);
    if (!ir_is_leaf(node))
        LIST_PUSH(b->job, node->block->nodes, node);
    return node;
}

/* A pass may step out to an outer block while inner ones are still open. */
static ir_node *share_if_visible(ir_builder *b, ir_node **old, const ir_node *draft) {
    bool is_visible = (*old)->block->is_open && (*old)->block->depth <= b->block->depth;
    return is_visible ? *old : (*old = append(b, draft));
}

/* Most values are the first to use their newest operand. They are kept beside it and not in the
 * table, which in a large function would cost a cache miss for each. */
static ir_node *append_or_share(ir_builder *b, const ir_node *draft) {
    ir_node *newest = NULL;
    for (size_t i = 0; i < draft->operand_count; i++)
        newest = !newest || draft->operands[i]->id > newest->id ? draft->operands[i] : newest;
    if (newest && !newest->first_user)
        return newest->first_user = append(b, draft);
    if (newest && same_value(&newest->first_user, 0, draft))
        return share_if_visible(b, &newest->first_user, draft);
    uint64_t hash = hash_node(draft);
    size_t number = hash_find(&b->shared_numbers, hash, same_value, b->shared, draft);
    if (number != HASH_ABSENT)
        return share_if_visible(b, &b->shared[number], draft);
    number = b->shared_numbers.count;
    if (number == b->shared_capacity) {
        size_t capacity = MAX(4 * number, FIRST_SHARED_CAPACITY);
        hash_reserve(b->job, &b->shared_numbers, capacity);
        b->shared = job_block_resize(b->job, b->shared, capacity, sizeof(ir_node *));
        b->shared_capacity = capacity;
    }
    b->shared[number] = append(b, draft);
    hash_add(b->job, &b->shared_numbers, hash, number);
    return b->shared[number];
}

/* Brings in a constant or data that was made for another function. */
static ir_node *adopt(ir_builder *b, ir_node *node) {
    if (ir_is_leaf(node) && node->block != b->function->body)
        return ir_emit(b, node->op, node->type, node->detail, NULL, 0);
    assert(node->block->is_open && node->block->depth <= b->block->depth);
    return node;
}

static ir_node *fold(ir_builder *b, const ir_node *draft) {
    if (draft->op == IR_LOAD && draft->operands[0]->op == IR_DATA) {
        const ir_data *data = draft->operands[0]->detail.data;
        const ir_node *index = draft->operands[1];
        if (ir_is_constant(index) && (uint64_t)index->low < data->count)
            return ir_constant(b, data->type, data->values[index->low]);
    }
    if (!ir_is_pure(draft) || draft->operand_count > MOST_FOLDED_OPERANDS)
        return NULL;
    ir_scalar values[MOST_FOLDED_OPERANDS] = {0};
    for (size_t i = 0; i < draft->operand_count; i++) {
        if (!ir_is_constant(draft->operands[i]))
            return NULL;
        values[i] = draft->operands[i]->detail.constant;
    }
    return ir_constant(b, draft->type,
                       ir_fold(draft->op, draft->detail, values, draft->operand_count));
}

static bool does_nothing(const ir_node *draft) {
    return (draft->op == IR_CHECK && ir_is_integer(draft->operands[0], true)) ||
           (draft->op == IR_ACCUMULATE && ir_is_real(draft->operands[2], 0));
}

ir_node *ir_emit(ir_builder *b, ir_op op, ir_type type, ir_detail detail, ir_node *const *operands,
                 size_t operand_count) {
    ir_node *few[4];
    ir_node draft = {.op = op, .type = type, .detail = detail, .operand_count = operand_count};
    draft.operands =
        operand_count <= COUNT_OF(few) ? few : JOB_ARRAY(b->job, ir_node *, operand_count);
    for (size_t i = 0; i < operand_count; i++) {
        draft.operands[i] = adopt(b, operands[i]);
        assert(ir_ops[op].class == IR_CLASS_OTHER || operands[i]->type == ir_ops[op].operands[i]);
    }
    if (does_nothing(&draft))
        return NULL;
    ir_node *simpler = fold(b, &draft);
    if (!simpler && ir_is_pure(&draft))
        simpler = algebra_rewrite(b, &draft);
    if (simpler)
        return simpler;
    algebra_set_range(&draft);
    bool is_value = ir_is_pure(&draft) || reads_fixed_contents(b, &draft);
    if (is_value && type != IR_REAL && draft.low == draft.high)
        return ir_constant(b, type, (ir_scalar){.integer = draft.low});
    return is_value || ir_is_leaf(&draft) ? append_or_share(b, &draft) : append(b, &draft);
}

ir_node *ir_constant(ir_builder *b, ir_type type, ir_scalar value) {
    return ir_emit(b, IR_CONSTANT, type, (ir_detail){.constant = value}, NULL, 0);
}

ir_node *ir_real(ir_builder *b, double value) {
    return ir_constant(b, IR_REAL, (ir_scalar){.real = value});
}

ir_node *ir_int(ir_builder *b, int64_t value) {
    return ir_constant(b, IR_INT, (ir_scalar){.integer = value});
}

ir_node *ir_bool(ir_builder *b, bool value) {
    return ir_constant(b, IR_BOOL, (ir_scalar){.integer = value});
}

ir_node *ir_data_buffer(ir_builder *b, const ir_data *data) {
    return ir_emit(b, IR_DATA, data->type, (ir_detail){.data = data}, NULL, 0);
}

ir_node *ir_argument_buffer(ir_builder *b, size_t number) {
    ir_type type = b->function->arguments[number].type;
    return ir_emit(b, IR_ARGUMENT, type, (ir_detail){.number = number}, NULL, 0);
}

ir_node *ir_ternary(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z) {
    return ir_emit(b, op, ir_ops[op].result, (ir_detail){0}, (ir_node *[]){x, y, z}, 3);
}

ir_node *ir_binary(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    return ir_emit(b, op, ir_ops[op].result, (ir_detail){0}, (ir_node *[]){x, y}, 2);
}

ir_node *ir_unary(ir_builder *b, ir_op op, ir_node *x) {
    return ir_emit(b, op, ir_ops[op].result, (ir_detail){0}, &x, 1);
}

ir_node *ir_select(ir_builder *b, ir_node *condition, ir_node *then, ir_node *otherwise) {
    if (then->type != IR_BOOL)
        return ir_ternary(b, then->type == IR_REAL ? IR_SELECT : IR_ISELECT, condition, then,
                          otherwise);
    if (then == otherwise)
        return then;
    ir_node *first = ir_binary(b, IR_AND, condition, then);
    ir_node *second = ir_binary(b, IR_AND, ir_unary(b, IR_NOT, condition), otherwise);
    return ir_binary(b, IR_OR, first, second);
}

ir_node *ir_convert(ir_builder *b, ir_node *x, ir_type type) {
    if (x->type == type)
        return x;
    if (type == IR_BOOL) {
        ir_node *zero = ir_constant(b, x->type, (ir_scalar){0});
        return ir_unary(b, IR_NOT, ir_binary(b, x->type == IR_REAL ? IR_EQ : IR_IEQ, x, zero));
    }
    if (x->type == IR_BOOL) {
        ir_node *one = type == IR_REAL ? ir_real(b, 1) : ir_int(b, 1);
        return ir_select(b, x, one, ir_constant(b, type, (ir_scalar){0}));
    }
    return ir_unary(b, type == IR_REAL ? IR_TO_REAL : IR_TO_INT, x);
}

ir_node *ir_alloc(ir_builder *b, ir_type type, ir_node *size, ir_fill fill, const char *name) {
    assert(type == IR_REAL || type == IR_INT);
    ir_node *buffer = ir_emit(b, IR_ALLOC, type, (ir_detail){.fill = fill}, &size, 1);
    buffer->name = name;
    return buffer;
}

ir_node *ir_load(ir_builder *b, ir_node *buffer, ir_node *index) {
    assert(ir_is_buffer(buffer) && index->type == IR_INT);
    return ir_emit(b, IR_LOAD, buffer->type, (ir_detail){0}, (ir_node *[]){buffer, index}, 2);
}

void ir_store(ir_builder *b, ir_node *buffer, ir_node *index, ir_node *value) {
    assert(buffer->type == value->type && !ir_is_read_only(b->function, buffer));
    ir_emit(b, IR_STORE, IR_VOID, (ir_detail){0}, (ir_node *[]){buffer, index, value}, 3);
}

void ir_accumulate(ir_builder *b, ir_node *buffer, ir_node *index, ir_node *value) {
    assert(buffer->type == IR_REAL && value->type == IR_REAL);
    ir_emit(b, IR_ACCUMULATE, IR_VOID, (ir_detail){0}, (ir_node *[]){buffer, index, value}, 3);
}

void ir_check(ir_builder *b, ir_node *condition, const ir_message *message, ir_node *const *values,
              size_t value_count) {
    assert(condition->type == IR_BOOL);
    if (ir_is_integer(condition, true))
        return;
    ir_node **operands = JOB_ARRAY(b->job, ir_node *, value_count + 1);
    operands[0] = condition;
    for (size_t i = 0; i < value_count; i++)
        operands[i + 1] = values[i];
    ir_emit(b, IR_CHECK, IR_VOID, (ir_detail){.message = message}, operands, value_count + 1);
}

/* The node joins its block only when it ends, so that what is hoisted from it comes before it. */
static ir_node *begin_control(ir_builder *b, ir_op op, ir_node *operand) {
    operand = adopt(b, operand);
    ir_node *node = node_new(b, &(ir_node){.op = op, .operands = &operand, .operand_count = 1});
    node->body = block_new(b, node);
    if (op == IR_IF) {
        node->other = block_new(b, node);
        node->other->is_open = false;
    }
    b->block = node->body;
    return node;
}

ir_node *ir_begin_for(ir_builder *b, ir_node *count) {
    assert(count->type == IR_INT);
    ir_block *body = begin_control(b, IR_FOR, count)->body;
    int64_t last = MAX(count->high, 1) - 1;
    return body->index = node_new(b, &(ir_node){.op = IR_INDEX, .type = IR_INT, .high = last});
}

void ir_begin_while(ir_builder *b, ir_node *flag_buffer) {
    begin_control(b, IR_WHILE, flag_buffer);
}

void ir_begin_if(ir_builder *b, ir_node *condition) {
    assert(condition->type == IR_BOOL);
    begin_control(b, IR_IF, condition);
}

void ir_begin_else(ir_builder *b) {
    b->block->is_open = false;
    b->block = b->block->owner->other;
    b->block->is_open = true;
}

void ir_end(ir_builder *b) {
    ir_node *node = b->block->owner;
    b->block->is_open = false;
    b->block = node->block;
    bool is_empty = node->body->nodes.count == 0 && (!node->other || node->other->nodes.count == 0);
    bool never_runs = node->op == IR_FOR && node->operands[0]->high <= 0;
    if (node->op == IR_WHILE || !(is_empty || never_runs))
        LIST_PUSH(b->job, b->block->nodes, node);
}
