/* Copies the loop's body once, with the row's number left open, so the work does not grow with the
 * rows. Inner loops are unrolled, the body's own buffers become values, and both sides of a branch
 * run under a guard. Only values matter here, so what steers derivatives is dropped. */
#include "compiler/forms/rows/row_term.h"

#include "compiler/forms/rows/magnitudes.h"
#include "compiler/ir/primitives.h"
#include "runtime/model/rowwise_form.h"

enum { MOST_STEPS = 5000, MOST_CELLS = 1000 };
/* The operands of a matrix product. */
enum { RESULT, MATRIX, VECTOR, ROWS, INNER, COLUMNS };

typedef struct {
    ir_builder b;
    const ir_function *density;
    const ir_usage *usage;
    const ir_node *loop;
    row_inputs *inputs;
    ir_node **copies, ***cells; /* By the density's ids. */
    ir_node *guard, *sum, *is_valid;
    size_t steps;
} row_tracer;

static void require(const row_tracer *t, bool holds) {
    if (!holds)
        job_fail(t->b.job, "the loop is not a sum over rows");
}

/* Loops share an input, unless it is in a buffer that may change between them. */
static bool is_same_input(const row_tracer *t, row_input old, const ir_node *source,
                          int64_t element) {
    return old.source == source && old.element == element &&
           (old.loop == t->loop ||
            t->usage[source->id].last_write < t->usage[old.loop->id].position);
}

static ir_node *input(row_tracer *t, const ir_node *source, int64_t element) {
    size_t k = 0;
    while (k < t->inputs->count && !is_same_input(t, t->inputs->items[k], source, element))
        k++;
    require(t, k < ROW_MOST_INPUTS);
    if (k == t->inputs->count)
        LIST_PUSH(t->b.job, *t->inputs, (row_input){t->loop, source, element});
    return ir_load(&t->b, ir_argument_buffer(&t->b, 0), ir_int(&t->b, (int64_t)k));
}

/* An input that is a condition is 0 or 1. */
static ir_node *copied(row_tracer *t, const ir_node *old) {
    if (t->copies[old->id])
        return t->copies[old->id];
    if (old->op == IR_CONSTANT || old->op == IR_DATA)
        return ir_emit(&t->b, old->op, old->type, old->detail, NULL, 0);
    require(t, old->type == IR_REAL || old->type == IR_BOOL);
    ir_node *value = input(t, old, 0);
    return old->type == IR_BOOL ? ir_binary(&t->b, IR_LT, ir_real(&t->b, 0.5), value) : value;
}

bool row_term_is_product(const ir_node *node) {
    ir_node *const *x = node->operands;
    return ir_is_matrix_product(node) && x[MATRIX]->op == IR_DATA && ir_is_constant(x[ROWS]) &&
           ir_is_constant(x[INNER]) && ir_is_integer(x[COLUMNS], 1);
}

/* The product that has filled this buffer, if that and its vector stay as it left them. */
static const ir_node *product_in(const row_tracer *t, const ir_node *buffer) {
    IR_EACH (node, t->density->body) {
        uint32_t position = t->usage[node->id].position;
        if (row_term_is_product(node) && node->operands[RESULT] == buffer &&
            position < t->usage[t->loop->id].position &&
            t->usage[buffer->id].last_write == position &&
            t->usage[node->operands[VECTOR]->id].last_write < position)
            return node;
    }
    return NULL;
}

static ir_node *row_of_product(row_tracer *t, const ir_node *product, ir_node *row) {
    ir_builder *b = &t->b;
    ir_node *const *x = product->operands, *sum = ir_real(b, 0);
    for (int64_t j = 0; j < x[INNER]->low; j++) {
        ir_node *place = ir_binary(b, IR_IADD, row, ir_int(b, j * x[ROWS]->low));
        ir_node *entry = ir_load(b, copied(t, x[MATRIX]), place);
        sum = ir_binary(b, IR_ADD, sum, ir_binary(b, IR_MUL, entry, input(t, x[VECTOR], j)));
    }
    return sum;
}

/* An element that the data choose is a sum over those that they might. */
static ir_node *load_shared(row_tracer *t, const ir_node *buffer, ir_node *index) {
    ir_builder *b = &t->b;
    int64_t size = ir_buffer_size(t->density, buffer);
    require(t, buffer->type == IR_REAL && size > 0 && index->is_known);
    ir_node *sum = ir_real(b, 0);
    for (int64_t k = MAX(index->low, 0); k <= MIN(index->high, size - 1); k++) {
        ir_node *is_chosen = ir_binary(b, IR_IEQ, index, ir_int(b, k));
        sum =
            ir_binary(b, IR_ADD, sum, ir_select(b, is_chosen, input(t, buffer, k), ir_real(b, 0)));
    }
    return sum;
}

static ir_node **cell_of(row_tracer *t, const ir_node *access) {
    const ir_node *buffer = access->operands[0], *index = copied(t, access->operands[1]);
    require(t, t->cells[buffer->id] && ir_is_constant(index) && index->low >= 0 &&
                   index->low < copied(t, buffer->operands[0])->low);
    return &t->cells[buffer->id][index->low];
}

static ir_node *load(row_tracer *t, const ir_node *node) {
    const ir_node *buffer = node->operands[0];
    if (t->cells[buffer->id])
        return *cell_of(t, node);
    ir_node *index = copied(t, node->operands[1]);
    if (buffer->op == IR_DATA) {
        require(t, index->is_known && buffer->type != IR_BOOL && buffer->detail.data->count > 0);
        return ir_load(&t->b, copied(t, buffer), index);
    }
    const ir_node *product = product_in(t, buffer);
    return product && index->is_known ? row_of_product(t, product, index)
                                      : load_shared(t, buffer, index);
}

static void allocate(row_tracer *t, const ir_node *node) {
    const ir_node *size = copied(t, node->operands[0]);
    require(t, ir_is_constant(size) && size->low >= 0 && size->low <= MOST_CELLS);
    t->steps += (size_t)size->low;
    t->cells[node->id] = JOB_ARRAY(t->b.job, ir_node *, (size_t)size->low + 1);
    for (int64_t k = 0; k < size->low; k++)
        t->cells[node->id][k] = ir_constant(&t->b, node->type, ir_fill_value(node));
}

static void write_cell(row_tracer *t, const ir_node *node) {
    bool is_term = node->op == IR_ACCUMULATE && ir_is_sum(t->density, node->operands[0]);
    ir_node **cell = is_term ? &t->sum : cell_of(t, node), *value = copied(t, node->operands[2]);
    if (node->op == IR_STORE)
        *cell = ir_select(&t->b, t->guard, value, *cell);
    else
        *cell =
            ir_binary(&t->b, IR_ADD, *cell, ir_select(&t->b, t->guard, value, ir_real(&t->b, 0)));
}

/* A minimum or a maximum becomes a comparison, and a test for finiteness needs no absolute value.
 */
static ir_node *apply(row_tracer *t, const ir_node *node) {
    ir_builder *b = &t->b;
    require(t, ir_is_pure(node));
    if (node->op == IR_SLOPE || node->op == IR_DETACH)
        return copied(t, node->operands[0]);
    ir_node *x[SPECIAL_MAX_ARITY] = {copied(t, node->operands[0])};
    x[1] = x[0];
    for (size_t i = 1; i < node->operand_count; i++)
        x[i] = copied(t, node->operands[i]);
    if (node->op == IR_LT && node->operands[0]->op == IR_FABS && ir_is_real(x[1], INFINITY)) {
        ir_node *inner = copied(t, node->operands[0]->operands[0]);
        return ir_binary(b, IR_AND, ir_binary(b, IR_LT, inner, x[1]),
                         ir_binary(b, IR_LT, ir_real(b, -INFINITY), inner));
    }
    if ((node->op == IR_FMIN || node->op == IR_FMAX) && !(x[0]->is_known && x[1]->is_known)) {
        bool is_max = node->op == IR_FMAX;
        ir_node *is_nan = ir_unary(b, IR_NOT, ir_binary(b, IR_EQ, x[1], x[1]));
        ir_node *wins = ir_binary(b, IR_LT, x[is_max], x[!is_max]);
        return ir_select(b, ir_binary(b, IR_OR, wins, is_nan), x[0], x[1]);
    }
    return ir_emit(b, node->op, node->type, node->detail, x, node->operand_count);
}

static void trace_block(row_tracer *t, const ir_block *block);

static void unroll(row_tracer *t, const ir_node *loop) {
    const ir_node *count = copied(t, loop->operands[0]);
    require(t, ir_is_constant(count));
    for (int64_t round = 0; round < count->low; round++) {
        t->copies[loop->body->index->id] = ir_int(&t->b, round);
        trace_block(t, loop->body);
    }
}

static void trace_branch(row_tracer *t, const ir_node *branch) {
    ir_node *outer = t->guard, *condition = copied(t, branch->operands[0]);
    IR_EACH_INNER (side, branch) {
        t->guard = ir_binary(&t->b, IR_AND, outer, condition);
        if (!ir_is_integer(t->guard, false))
            trace_block(t, side);
        condition = ir_unary(&t->b, IR_NOT, condition);
    }
    t->guard = outer;
}

static void check(row_tracer *t, const ir_node *node) {
    ir_builder *b = &t->b;
    ir_node *passes =
        ir_binary(b, IR_OR, ir_unary(b, IR_NOT, t->guard), copied(t, node->operands[0]));
    t->is_valid = ir_binary(b, IR_AND, t->is_valid, passes);
}

static void trace_block(row_tracer *t, const ir_block *block) {
    t->steps += block->nodes.count + 1;
    require(t, t->steps < MOST_STEPS);
    IR_EACH (node, block)
        switch (node->op) {
        case IR_ALLOC: allocate(t, node); break;
        case IR_LOAD: t->copies[node->id] = load(t, node); break;
        case IR_STORE:
        case IR_ACCUMULATE: write_cell(t, node); break;
        case IR_CHECK: check(t, node); break;
        case IR_FOR: unroll(t, node); break;
        case IR_IF: trace_branch(t, node); break;
        case IR_TERM: break;
        default: t->copies[node->id] = apply(t, node);
        }
}

row_term row_term_trace(job *job, const ir_function *density, const ir_usage *usage,
                        const ir_node *loop, row_inputs *inputs) {
    const ir_argument argument = {"inputs", IR_REAL, IR_ACTIVE, ROW_MOST_INPUTS};
    row_tracer t = {ir_begin_function(job, "row", &argument, 1),
                    density,
                    usage,
                    loop,
                    inputs,
                    .copies = JOB_ARRAY(job, ir_node *, density->node_count),
                    .cells = JOB_ARRAY(job, ir_node **, density->node_count)};
    t.guard = t.is_valid = ir_bool(&t.b, true);
    t.sum = ir_real(&t.b, 0);
    t.copies[loop->body->index->id] = ir_begin_for(&t.b, copied(&t, loop->operands[0]));
    trace_block(&t, loop->body);
    ir_node *value = ir_select(&t.b, t.is_valid, t.sum, ir_real(&t.b, -INFINITY));
    value = magnitudes_unfold(&t.b, value);
    return (row_term){t.b, value};
}
