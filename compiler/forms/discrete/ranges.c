#include "compiler/forms/discrete/ranges.h"

#include "compiler/ir/rows/loop_rows.h"

#include <math.h>

typedef struct {
    row_finder finder;
    interval *ranges;
    size_t count;
} range_search;

static bool is_element(const ir_node *node) {
    return node->op == IR_LOAD && is_discrete_argument(node->operands[0]) &&
           node->operands[1]->is_known;
}

/* Notes that lesser + gap <= greater on every row. */
static void note_order(range_search *s, const rows *rows, const ir_node *lesser,
                       const ir_node *greater, double gap) {
    bool is_upper = is_element(lesser);
    const ir_node *element = is_upper ? lesser : greater, *bound = is_upper ? greater : lesser;
    if (!is_element(element) || !bound->is_known)
        return;
    ir_column indices = rows_column(&s->finder, rows, element->operands[1]);
    ir_column bounds = rows_column(&s->finder, rows, bound);
    for (size_t row = 0; row < rows->count; row++) {
        size_t index = ir_column_index_at(&indices, row);
        double value = (double)ir_column_at(&bounds, row).integer;
        if (index < s->count && is_upper)
            s->ranges[index].high = fmin(s->ranges[index].high, value - gap);
        else if (index < s->count)
            s->ranges[index].low = fmax(s->ranges[index].low, value + gap);
    }
}

static void note_truth(range_search *s, const rows *rows, const ir_node *condition, bool holds) {
    ir_node *const *x = condition->operands;
    if (condition->op == IR_NOT) {
        note_truth(s, rows, x[0], !holds);
    } else if (condition->op == (holds ? IR_AND : IR_OR)) {
        note_truth(s, rows, x[0], holds);
        note_truth(s, rows, x[1], holds);
    } else if (condition->op == IR_ILT || condition->op == IR_ILE) {
        note_order(s, rows, x[!holds], x[holds], (condition->op == IR_ILT) == holds);
    }
}

static void note_check(void *context, ir_node *node) {
    range_search *s = context;
    if (node->op != IR_CHECK || node->detail.message->failure != RUN_REJECT ||
        node->operands[0]->is_known)
        return;
    const rows *rows = rows_of(&s->finder, node->block);
    if (rows)
        note_truth(s, rows, node->operands[0], true);
}

const interval *ranges_find(job *job, const ir_function *density) {
    ir_column_store *store = JOB_NEW(job, ir_column_store);
    store->job = job;
    range_search s = {.finder = rows_begin(store, density),
                      .count = (size_t)density->arguments[LOWERED_DISCRETE].size};
    s.ranges = JOB_ARRAY(job, interval, s.count);
    for (size_t i = 0; i < s.count; i++)
        s.ranges[i] = (interval){-INFINITY, INFINITY};
    if (s.count > 0)
        ir_walk(density->body, note_check, &s);
    return s.ranges;
}
