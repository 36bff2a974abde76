#include "compiler/ir/rows/evaluate_rows.h"

#include "compiler/ir/primitives.h"

#include <string.h>

enum { CHUNK_ROWS = 256 };

typedef struct {
    const ir_node *node;
    bool is_input;
    ir_column input;
    size_t operands[SPECIAL_MAX_ARITY]; /* Earlier steps. */
} evaluation_step;

typedef struct {
    row_finder *finder;
    const rows *rows;
    LIST(evaluation_step) steps;
} evaluation_plan;

static size_t plan_value(evaluation_plan *p, const ir_node *node) {
    for (size_t i = p->steps.count; i-- > 0;)
        if (p->steps.items[i].node == node)
            return i;
    evaluation_step next = {.node = node};
    next.is_input = node->block != p->rows->block || node->op == IR_INDEX || ir_is_leaf(node);
    if (next.is_input)
        next.input = rows_column(p->finder, p->rows, node);
    else
        for (size_t i = node->op == IR_LOAD; i < node->operand_count; i++)
            next.operands[i] = plan_value(p, node->operands[i]);
    LIST_PUSH(p->finder->store->job, p->steps, next);
    return p->steps.count - 1;
}

static void run_step(const evaluation_step *s, size_t first_row, size_t count,
                     const ir_scalar *chunks, ir_scalar *out) {
    const ir_node *node = s->node;
    const ir_scalar *operands[SPECIAL_MAX_ARITY];
    for (size_t i = 0; i < SPECIAL_MAX_ARITY; i++)
        operands[i] = chunks + s->operands[i] * CHUNK_ROWS;
    if (s->is_input) {
        for (size_t row = 0; row < count; row++)
            out[row] = ir_column_at(&s->input, first_row + row);
    } else if (node->op == IR_LOAD) {
        const ir_data *data = node->operands[0]->detail.data;
        for (size_t row = 0; row < count; row++) {
            uint64_t index = (uint64_t)operands[1][row].integer;
            out[row] = index < data->count ? data->values[index] : (ir_scalar){0};
        }
    } else {
        ir_fold_rows(node->op, node->detail, operands, count, out);
    }
}

/* Most values are an index that steps evenly, or a stretch of the data, and need no evaluation. */
static bool find_shortcut(row_finder *finder, const rows *rows, const ir_node *value,
                          ir_column *found) {
    ir_node *const *x = value->operands;
    bool is_scaling = (value->op == IR_IADD || value->op == IR_IMUL) && ir_is_constant(x[1]);
    const ir_node *base = value->op == IR_LOAD ? x[1] : is_scaling ? x[0] : NULL;
    ir_column line = rows->index;
    if (!base || line.data ||
        (base != rows->block->index &&
         (base->op == IR_LOAD || !find_shortcut(finder, rows, base, &line))))
        return false;
    if (is_scaling) {
        uint64_t start = (uint64_t)line.start, by = (uint64_t)x[1]->low;
        line.start = (int64_t)(value->op == IR_IADD ? start + by : start * by);
        line.step = value->op == IR_IADD ? line.step : (int64_t)((uint64_t)line.step * by);
        *found = line;
        return true;
    }
    const ir_data *data = x[0]->detail.data;
    if (line.step != 1 || !ir_column_within(&line, (int64_t)data->count))
        return false;
    *found = ir_column_slice(finder->store, data, (size_t)line.start, rows->count);
    return true;
}

ir_column evaluate_column(row_finder *finder, const rows *rows, const ir_node *value) {
    ir_column found;
    if (rows->block->index && find_shortcut(finder, rows, value, &found))
        return found;
    job *job = finder->store->job;
    evaluation_plan p = {finder, rows, {0}};
    size_t last = plan_value(&p, value);
    ir_scalar *values = JOB_BLOCK(job, ir_scalar, rows->count);
    ir_scalar *chunks = JOB_BLOCK(job, ir_scalar, p.steps.count * CHUNK_ROWS);
    for (size_t row = 0; row < rows->count; row += CHUNK_ROWS) {
        size_t count = MIN(CHUNK_ROWS, rows->count - row);
        for (size_t i = 0; i <= last; i++)
            run_step(&p.steps.items[i], row, count, chunks,
                     i == last ? values + row : chunks + i * CHUNK_ROWS);
    }
    job_block_free(job, chunks);
    return ir_column_take(finder->store, value->type, values, rows->count);
}
