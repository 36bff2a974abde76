/* Loop unswitching on data: splits the rows of a flat loop by the arms that they take, so that each
 * does only its own work. The rows may be reordered if each outer buffer that the loop writes is
 * only added to, or only stored to at distinct indices. */
#include "compiler/ir/cost.h"
#include "compiler/ir/rows/row_view.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { MOST_SPLITS = 4, MOST_CANDIDATES = 24, LOOP_COST = 400, GATHER_COST = 6, MANY_ROWS = 100 };

typedef struct {
    ir_copier c;
    row_finder finder;
    const ir_node *loop;
    const rows *rows;
    bool *is_counted; /* By id. */
    bool has_split;
} loop_splitter;

/* Which rows are meant: those of the list where, if there is a condition, it has the value. */
typedef struct {
    const ir_column *chosen;
    const ir_node *condition;
    bool value;
    ir_nodes *open_conditions; /* If set, receives the conditions that these rows do not settle. */
} assumption;

static const ir_node *taken_arm(loop_splitter *s, const ir_node *select, const assumption *a) {
    ir_node *condition = select->operands[0];
    if (condition == a->condition)
        return select->operands[a->value ? 1 : 2];
    if (!condition->is_known)
        return NULL;
    ir_column all = rows_column(&s->finder, s->rows, condition);
    ir_column chosen = ir_column_gather(s->finder.store, &all, a->chosen);
    if (ir_column_is_uniform(&chosen))
        return select->operands[chosen.start ? 1 : 2];
    if (a->open_conditions && !s->is_counted[condition->id])
        LIST_PUSH(s->c.b.job, *a->open_conditions, condition);
    return NULL;
}

static int64_t cost_of(loop_splitter *s, const ir_node *node, const assumption *a) {
    if (node->block != s->loop->body || s->is_counted[node->id])
        return 0;
    s->is_counted[node->id] = true;
    if (node->is_known)
        return 1;
    const ir_node *arm =
        node->op == IR_SELECT || node->op == IR_ISELECT ? taken_arm(s, node, a) : NULL;
    if (arm)
        return cost_of(s, arm, a);
    int64_t cost = ir_operation_cost(node);
    /* Parts of the rows no longer step evenly through memory. */
    if ((ir_is_access(node)) && node->operands[1]->block == node->block &&
        (a->condition || a->chosen->data || node->operands[1]->op == IR_LOAD))
        cost += GATHER_COST;
    for (size_t i = 0; i < node->operand_count; i++)
        cost += cost_of(s, node->operands[i], a);
    return cost;
}

static int64_t row_cost(loop_splitter *s, assumption a) {
    int64_t cost = 0;
    IR_EACH (node, s->loop->body)
        s->is_counted[node->id] = false;
    IR_EACH (node, s->loop->body)
        if (node->type == IR_VOID)
            cost += cost_of(s, node, &a);
    return cost;
}

static const ir_node *best_condition(loop_splitter *s, const ir_column *chosen) {
    ir_nodes candidates = {0};
    int64_t cost = row_cost(s, (assumption){.chosen = chosen, .open_conditions = &candidates});
    int64_t least = cost * (int64_t)chosen->count * 9 / 10 - LOOP_COST;
    const ir_node *best = NULL;
    for (size_t i = 0; i < MIN(candidates.count, MOST_CANDIDATES); i++) {
        const ir_node *condition = candidates.items[i];
        ir_column holds = rows_column(&s->finder, s->rows, condition);
        int64_t count = 0;
        for (size_t row = 0; row < chosen->count; row++)
            count += ir_column_at(&holds, ir_column_index_at(chosen, row)).integer;
        int64_t total = count * row_cost(s, (assumption){chosen, condition, true, NULL}) +
                        ((int64_t)chosen->count - count) *
                            row_cost(s, (assumption){chosen, condition, false, NULL});
        if (total < least) {
            least = total;
            best = condition;
        }
    }
    return best;
}

/* A condition without which the loop adds nothing, as for a blank outcome; or NULL. However few
 * such rows there are, the rest can be reduced to statistics only once they are gone. */
static const ir_node *condition_of_all_terms(const ir_node *loop) {
    const ir_node *condition = NULL;
    IR_EACH (node, loop->body) {
        if (!ir_is_write(node))
            continue;
        const ir_node *value = node->op == IR_ACCUMULATE ? node->operands[2] : NULL;
        if (!value || value->op != IR_SELECT || !value->operands[0]->is_known ||
            !ir_is_real(value->operands[2], 0) || (condition && condition != value->operands[0]))
            return NULL;
        condition = value->operands[0];
    }
    return condition;
}

static const ir_node *first_condition(loop_splitter *s, const ir_column *all) {
    const ir_node *condition = condition_of_all_terms(s->loop);
    if (!condition || s->rows->count < MANY_ROWS)
        return best_condition(s, all);
    ir_column holds = rows_column(&s->finder, s->rows, condition);
    return ir_column_is_uniform(&holds) ? best_condition(s, all) : condition;
}

static void emit_parts(loop_splitter *s, ir_column chosen, int splits_left) {
    const ir_node *condition = splits_left == MOST_SPLITS ? first_condition(s, &chosen)
                               : splits_left              ? best_condition(s, &chosen)
                                                          : NULL;
    if (condition) {
        ir_column holds = rows_column(&s->finder, s->rows, condition);
        for (int64_t value = 1; value >= 0; value--)
            emit_parts(s, ir_column_rows_where(s->finder.store, &chosen, &holds, value),
                       splits_left - 1);
    } else if (splits_left == MOST_SPLITS) {
        ir_copy_node(&s->c, s->loop);
    } else {
        s->has_split = true;
        s->c.b.where = s->loop->where;
        row_view view = view_begin(&s->finder, s->rows, chosen, &s->c);
        IR_EACH (node, s->loop->body)
            if (node->type == IR_VOID)
                view_effect(&view, node);
        view_end(&view);
    }
}

static bool rows_may_reorder(loop_splitter *s) {
    IR_EACH (write, s->loop->body) {
        if (!ir_is_write(write))
            continue;
        IR_EACH (other, s->loop->body)
            if (other != write && other->operand_count > 0 &&
                other->operands[0] == write->operands[0] &&
                (other->op != IR_ACCUMULATE || write->op != IR_ACCUMULATE))
                return false;
        if (write->op != IR_STORE)
            continue;
        if (!write->operands[1]->is_known)
            return false;
        ir_column index = rows_column(&s->finder, s->rows, write->operands[1]);
        if (!ir_column_within(&index, ir_buffer_size(s->c.old, write->operands[0])) ||
            ir_column_has_repeats(s->c.b.job, &index))
            return false;
    }
    return true;
}

static bool is_branch_on_data(const ir_node *node) {
    return node->op == IR_SELECT && node->operands[0]->is_known;
}

static void visit(ir_copier *c, const ir_node *node) {
    loop_splitter *s = (loop_splitter *)c;
    if (rows_is_flat_loop(node) && ir_block_has(node->body, is_branch_on_data)) {
        s->loop = node;
        s->rows = rows_of(&s->finder, node->body);
        if (rows_may_reorder(s)) {
            emit_parts(s, ir_column_counting(s->rows->count), MOST_SPLITS);
            return;
        }
    }
    ir_copy_node(c, node);
}

const ir_function *pass_split(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, is_branch_on_data))
        return function;
    loop_splitter s = {
        .c = ir_copier_new(o->job, function, visit),
        .finder = rows_begin(&o->columns, function),
        .is_counted = JOB_ARRAY(o->job, bool, function->node_count),
    };
    const ir_function *split = ir_copy_function(&s.c);
    return s.has_split ? split : function;
}
