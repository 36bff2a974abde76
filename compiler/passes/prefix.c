/* Turns a sum over rows for each candidate change point into running sums, so that the work is rows
 * plus candidates, and not their product.
 *
 * It takes an inner loop that depends on the round of the outer one only through switches. A switch
 * compares a known value of the row with a known value that is monotone over the rounds, as `t < s`
 * does; a moving end of the inner loop is one too. If all of a row's switches turn at the same
 * round, the row has just two values, an early and a late one. A round's total is then the late
 * values of the rows that have turned, plus the early values of the rest: a prefix sum plus a
 * suffix sum. Nothing is subtracted, so nothing cancels, and an infinite value reaches only the
 * rounds that had it. A check is treated as the sum of its failures. */
#include "compiler/ir/primitives.h"
#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { FEWEST_ROUNDS = 4, FEWEST_ROWS = 4, MOST_ROWS = 1 << 26 };
enum { EARLY, LATE, SIDES };

/* What a value depends on, other than through a switch. */
enum { ON_ROW = 1, ON_ROUND = 2, ON_SWITCH = 4 };

/* The effects of an inner loop that go to one place. */
typedef struct {
    const ir_node *effect; /* The first. */
    ir_node *values[SIDES];
    ir_node *sums[SIDES]; /* Of the rows with each turn, and then the running sums of those. */
} running_total;

typedef LIST(running_total) running_totals;

typedef struct {
    const ir_node *loop; /* For which the rest holds. */
    unsigned dependence;
    bool is_switch, is_true_late;
    ir_node *copies[SIDES];
} value_facts;

typedef struct {
    ir_copier c;
    row_finder old_rows, new_rows;
    value_facts *facts;     /* By id. */
    running_totals *totals; /* By the id of an inner loop. */
    bool has_changed;

    const ir_node *outer, *inner;
    const rows *rounds;
    const ir_node *position; /* The inner index, or its sum with the loop's moving start. */
    int64_t first_position;
    size_t row_count;
    ir_nodes switches;
    ir_column turns; /* For each row, its first late round. Empty until a switch is found. */
    bool is_run[SIDES];
    ir_node *new_position;
} prefixer;

static bool is_order(const ir_node *node) {
    return node->op == IR_ILT || node->op == IR_ILE || node->op == IR_LT || node->op == IR_LE;
}

/* For an operand whose dependence has been found. A load that may be out of range stays in the
 * inner loop, and so cannot be listed by round. */
static bool is_one_sided(const prefixer *p, const ir_node *value) {
    unsigned found = value->block->depth == 0 ? 0 : p->facts[value->id].dependence;
    return found == ON_ROW || (found == ON_ROUND && value->block == p->outer->body);
}

static unsigned dependence_of(prefixer *p, const ir_node *value) {
    value_facts *known = &p->facts[value->id];
    if (value->block->depth == 0 || known->loop == p->inner)
        return value->block->depth == 0 ? 0 : known->dependence;
    unsigned found = value == p->position ? ON_ROW : ON_ROUND;
    bool is_steady = value->op == IR_LOAD && value->operands[0]->block->depth == 0 &&
                     !ir_block_writes(p->outer->body, value->operands[0]);
    if (value != p->position && (ir_is_pure(value) || is_steady)) {
        found = 0;
        for (size_t i = 0; i < value->operand_count; i++)
            found |= dependence_of(p, value->operands[i]);
    } else if (value != p->position && value->block == p->inner->body) {
        found |= ON_ROW;
    }
    bool is_switch = found == (ON_ROW | ON_ROUND) && is_order(value) && value->is_known &&
                     is_one_sided(p, value->operands[0]) && is_one_sided(p, value->operands[1]);
    if (is_switch)
        LIST_PUSH(p->c.b.job, p->switches, (ir_node *)value);
    *known =
        (value_facts){p->inner, is_switch ? ON_ROW | ON_SWITCH : found, .is_switch = is_switch};
    return known->dependence;
}

/* A side that no round gives to a row is computed all the same, so its indices are clamped. */
static ir_node *copy_for_side(prefixer *p, const ir_node *value, int side) {
    ir_builder *b = &p->c.b;
    value_facts *known = &p->facts[value->id];
    if (value->block->depth == 0)
        return ir_copied(&p->c, value);
    if (value == p->position || known->is_switch)
        return known->is_switch ? ir_bool(b, known->is_true_late == side) : p->new_position;
    if (known->copies[side] && known->copies[side]->block->is_open)
        return known->copies[side];
    ir_node *operands[SPECIAL_MAX_ARITY] = {0};
    for (size_t i = 0; i < value->operand_count; i++)
        operands[i] = copy_for_side(p, value->operands[i], side);
    if (value->op == IR_LOAD) {
        ir_node *last = ir_int(b, ir_buffer_size(p->c.old, value->operands[0]) - 1);
        operands[1] = ir_binary(b, IR_IMAX, ir_binary(b, IR_IMIN, operands[1], last), ir_int(b, 0));
    }
    b->where = value->where;
    return known->copies[side] = ir_emit_like(b, value, operands, value->operand_count);
}

static ir_node *begin_rows(prefixer *p) {
    ir_builder *b = &p->c.b;
    b->where = p->inner->where;
    ir_node *row = ir_begin_for(b, ir_int(b, (int64_t)p->row_count));
    p->new_position = ir_binary(b, IR_IADD, row, ir_int(b, p->first_position));
    return row;
}

static bool holds(ir_op op, ir_scalar x, ir_scalar y) {
    return ir_fold(op, (ir_detail){0}, (ir_scalar[]){x, y}, 2).integer;
}

static bool is_monotone(const ir_column *values, bool rises) {
    ir_op op = values->type == IR_REAL ? IR_LE : IR_ILE;
    for (size_t i = 1; i < values->count; i++)
        if (!holds(op, ir_column_at(values, i - rises), ir_column_at(values, i - !rises)))
            return false;
    return true;
}

/* Returns whether the switch turns for each row at the round at which the others do. */
static bool add_switch(prefixer *p, ir_op op, const ir_column *of_row, const ir_column *of_round,
                       bool row_is_first, bool *is_true_late) {
    bool rises = is_monotone(of_round, true);
    if (!rises && !is_monotone(of_round, false))
        return false;
    *is_true_late = rises == row_is_first;
    ir_scalar *turns = JOB_BLOCK(p->c.b.job, ir_scalar, p->row_count);
    for (size_t row = 0; row < p->row_count; row++) {
        size_t low = 0, high = of_round->count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            ir_scalar x = ir_column_at(of_row, row), y = ir_column_at(of_round, middle);
            if ((row_is_first ? holds(op, x, y) : holds(op, y, x)) == *is_true_late)
                high = middle;
            else
                low = middle + 1;
        }
        turns[row].integer = (int64_t)low;
    }
    ir_column own = ir_column_take(p->old_rows.store, IR_INT, turns, p->row_count);
    p->turns = p->turns.count ? p->turns : own;
    return ir_column_equal(&own, &p->turns);
}

/* The loop here only serves to list the rows' values, and is pruned. */
static bool add_comparisons(prefixer *p) {
    begin_rows(p);
    bool agree = true;
    for (size_t i = 0; agree && i < p->switches.count; i++) {
        const ir_node *comparison = p->switches.items[i];
        bool row_is_first = dependence_of(p, comparison->operands[0]) == ON_ROW;
        ir_node *key = copy_for_side(p, comparison->operands[!row_is_first], EARLY);
        ir_column of_row = rows_column(&p->new_rows, rows_of(&p->new_rows, p->c.b.block), key);
        ir_column of_round =
            rows_column(&p->old_rows, p->rounds, comparison->operands[row_is_first]);
        agree = add_switch(p, comparison->op, &of_row, &of_round, row_is_first,
                           &p->facts[comparison->id].is_true_late);
    }
    ir_end(&p->c.b);
    return agree;
}

/* A loop from s to n reads its index only as s + index. */
static ir_column find_starts(prefixer *p) {
    const ir_node *index = p->position = p->inner->body->index;
    IR_EACH (node, p->inner->body) {
        if (ir_is_constant(p->inner->operands[0]) || node->op != IR_IADD || !node->is_known)
            continue;
        const ir_node *start = node->operands[node->operands[0] == index];
        if (start->block == p->outer->body && node->operands[node->operands[0] != index] == index) {
            p->position = node;
            return rows_column(&p->old_rows, p->rounds, start);
        }
    }
    return ir_column_uniform(IR_INT, (ir_scalar){0}, p->rounds->count);
}

/* The rows are the positions of the longest run of the inner loop. At most one end may move. */
static bool find_rows(prefixer *p) {
    ir_column starts = find_starts(p);
    ir_column counts = rows_column(&p->old_rows, p->rounds, p->inner->operands[0]);
    if (!ir_column_within(&starts, MOST_ROWS) || !ir_column_within(&counts, MOST_ROWS))
        return false;
    ir_scalar *past = JOB_BLOCK(p->c.b.job, ir_scalar, counts.count);
    int64_t low = INT64_MAX, high = 0;
    for (size_t round = 0; round < counts.count; round++) {
        int64_t start = ir_column_at(&starts, round).integer;
        past[round].integer = start + ir_column_at(&counts, round).integer;
        low = MIN(low, start);
        high = MAX(high, past[round].integer);
    }
    ir_column ends = ir_column_take(p->old_rows.store, IR_INT, past, counts.count);
    p->first_position = low;
    p->row_count = (size_t)(high - low);
    p->turns = (ir_column){0};
    p->is_run[EARLY] = p->is_run[LATE] = true;
    bool start_moves = !ir_column_is_uniform(&starts), end_moves = !ir_column_is_uniform(&ends);
    if (p->row_count < FEWEST_ROWS || (start_moves && end_moves))
        return false;
    if (!start_moves && !end_moves)
        return true;
    ir_column positions = {IR_INT, p->row_count, NULL, low, 1};
    bool is_run_late;
    if (!add_switch(p, end_moves ? IR_ILT : IR_ILE, &positions, end_moves ? &ends : &starts,
                    end_moves, &is_run_late))
        return false;
    p->is_run[!is_run_late] = false;
    return true;
}

/* A test of the round that makes all of an addition's values zero, or NULL. It is left for the
 * round's total. Summing out makes one for each term that is the same under every choice. */
static const ir_node *gate_of(const ir_node *effect) {
    const ir_node *value = effect->op == IR_CHECK ? NULL : effect->operands[2];
    if (!value || value->op != IR_SELECT || !ir_is_real(value->operands[2], 0))
        return NULL;
    return value->operands[0]->block == effect->block->parent ? value->operands[0] : NULL;
}

static const ir_node *value_of_effect(const ir_node *effect) {
    const ir_node *value = effect->operands[effect->op == IR_CHECK ? 0 : 2];
    return gate_of(effect) ? value->operands[1] : value;
}

static bool is_unsuited(const ir_node *node, const void *context) {
    const ir_node *inner = context;
    if (node->op == IR_ACCUMULATE)
        return node->operands[1]->block == inner->body;
    return node->op != IR_CHECK && node->op != IR_LOAD && !ir_is_pure(node);
}

static bool loads_unsized(const ir_node *node, const void *function) {
    return node->op == IR_LOAD && node->operands[0]->block->depth == 0 &&
           ir_buffer_size(function, node->operands[0]) < 1;
}

static bool has_two_sides(prefixer *p) {
    if (p->inner->op != IR_FOR || !p->inner->operands[0]->is_known ||
        ir_block_any(p->inner->body, is_unsuited, p->inner) || !find_rows(p))
        return false;
    p->switches.count = 0;
    IR_EACH (node, p->inner->body)
        if (node->type == IR_VOID && dependence_of(p, value_of_effect(node)) & ON_ROUND)
            return false;
    if (!p->switches.count && !p->turns.count)
        return false;
    return !ir_block_any(p->outer->body, loads_unsized, p->c.old) && add_comparisons(p);
}

static bool go_to_same_place(const ir_node *x, const ir_node *y) {
    if (x->op != y->op || gate_of(x) != gate_of(y))
        return false;
    return x->op == IR_CHECK ? x->detail.message->failure == y->detail.message->failure
                             : x->operands[0] == y->operands[0] && x->operands[1] == y->operands[1];
}

static running_total *total_of(prefixer *p, const ir_node *effect) {
    running_totals *all = &p->totals[p->inner->id];
    for (size_t i = 0; i < all->count; i++)
        if (go_to_same_place(all->items[i].effect, effect))
            return &all->items[i];
    ir_builder *b = &p->c.b;
    running_total made = {.effect = effect};
    for (int side = EARLY; side < SIDES; side++) {
        ir_node *size = ir_int(b, (int64_t)p->rounds->count + 1);
        made.values[side] = ir_real(b, 0);
        made.sums[side] = p->is_run[side] ? ir_alloc(b, IR_REAL, size, IR_FILL_ZERO, NULL) : NULL;
    }
    LIST_PUSH(b->job, *all, made);
    return &all->items[all->count - 1];
}

static void sum_by_turn(prefixer *p) {
    ir_builder *b = &p->c.b;
    IR_EACH (node, p->inner->body)
        if (node->type == IR_VOID)
            total_of(p, node);
    ir_node *turn = ir_column_emit(p->old_rows.store, b, &p->turns, begin_rows(p));
    const running_totals *all = &p->totals[p->inner->id];
    for (int side = EARLY; side < SIDES; side++) {
        IR_EACH (node, p->inner->body) {
            if (node->type != IR_VOID || !p->is_run[side])
                continue;
            ir_node *value = copy_for_side(p, value_of_effect(node), side);
            if (node->op == IR_CHECK)
                value = ir_select(b, value, ir_real(b, 0), ir_real(b, 1));
            ir_node **sum = &total_of(p, node)->values[side];
            *sum = ir_binary(b, IR_ADD, *sum, value);
        }
        for (size_t i = 0; p->is_run[side] && i < all->count; i++)
            ir_accumulate(b, all->items[i].sums[side], turn, all->items[i].values[side]);
    }
    ir_end(b);
}

/* Late values are summed forwards and early ones backwards, in one loop so that they overlap. */
static void sum_by_round(prefixer *p, const running_total *total) {
    ir_builder *b = &p->c.b;
    ir_node *zero = ir_int(b, 0), *one = ir_int(b, 1), *running[SIDES];
    for (int side = EARLY; side < SIDES; side++)
        running[side] = ir_alloc(b, IR_REAL, one, IR_FILL_ZERO, NULL);
    ir_node *count = ir_int(b, (int64_t)p->rounds->count), *step = ir_begin_for(b, count);
    for (int side = EARLY; side < SIDES; side++) {
        if (!p->is_run[side])
            continue;
        ir_node *turn = side == LATE ? step : ir_binary(b, IR_ISUB, count, step);
        ir_node *sum = ir_binary(b, IR_ADD, ir_load(b, running[side], zero),
                                 ir_load(b, total->sums[side], turn));
        ir_store(b, running[side], zero, sum);
        ir_store(b, total->sums[side], turn, sum);
    }
    ir_end(b);
}

static void sum_ahead(prefixer *p, const ir_node *outer) {
    p->outer = outer;
    p->rounds = rows_of(&p->old_rows, outer->body);
    if (!p->rounds || p->rounds->count < FEWEST_ROUNDS)
        return;
    IR_EACH (inner, outer->body) {
        p->inner = inner;
        if (!has_two_sides(p))
            continue;
        sum_by_turn(p);
        for (size_t i = 0; i < p->totals[inner->id].count; i++)
            sum_by_round(p, &p->totals[inner->id].items[i]);
        p->has_changed = true;
    }
}

static void use_total(prefixer *p, const running_total *total) {
    ir_builder *b = &p->c.b;
    ir_node *round = ir_copied(&p->c, p->outer->body->index), *sum = ir_real(b, 0);
    ir_node *next = ir_binary(b, IR_IADD, round, ir_int(b, 1));
    const ir_node *effect = total->effect;
    b->where = effect->where;
    for (int side = EARLY; side < SIDES; side++)
        if (total->sums[side])
            sum = ir_binary(b, IR_ADD, sum,
                            ir_load(b, total->sums[side], side == LATE ? round : next));
    if (gate_of(effect))
        sum = ir_select(b, ir_copied(&p->c, gate_of(effect)), sum, ir_real(b, 0));
    if (effect->op == IR_CHECK)
        ir_check(b, ir_binary(b, IR_EQ, sum, ir_real(b, 0)), effect->detail.message, NULL, 0);
    else
        ir_accumulate(b, ir_copied(&p->c, effect->operands[0]),
                      ir_copied(&p->c, effect->operands[1]), sum);
}

static void visit(ir_copier *c, const ir_node *node) {
    prefixer *p = (prefixer *)c;
    if (node->op == IR_FOR && node->block->depth == 0)
        sum_ahead(p, node);
    c->b.where = node->where;
    const running_totals *all = &p->totals[node->id];
    if (all->count == 0)
        ir_copy_node(c, node);
    for (size_t i = 0; i < all->count; i++)
        use_total(p, &all->items[i]);
}

static bool is_inner_loop(const ir_node *node) {
    return node->op == IR_FOR && node->block->depth == 1;
}

const ir_function *pass_prefix(optimiser *o, const ir_function *function) {
    if (o->data_is_invalid || !ir_block_has(function->body, is_inner_loop))
        return function;
    prefixer p = {
        .c = ir_copier_new(o->job, function, visit),
        .old_rows = rows_begin(&o->columns, function),
        .facts = job_alloc_pooled(o->job, function->node_count, sizeof(value_facts)),
        .totals = job_alloc_pooled(o->job, function->node_count, sizeof(running_totals)),
    };
    p.new_rows = rows_begin(&o->columns, p.c.b.function);
    const ir_function *summed = ir_copy_function(&p.c);
    return p.has_changed ? pass_prune(o, summed) : function;
}
