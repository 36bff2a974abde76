/* A node is worked out when it is first asked for, so an arm that no row takes costs nothing.
 *
 * A comparison whose ranges overlap is open: it may go either way within the radii. The term is
 * then expanded once for each way, as a smooth function over the whole range. At any point it
 * equals one of those, so it is within that way's remainder of that way's polynomial. The bound
 * adds the gap between that polynomial and the centre's. This is only rounding where the ways are
 * forms of one function, as in log_inv_logit. It is large at a kink, and infinite at a wall. */
#include "compiler/forms/rows/row_block.h"

#include "base/vector.h"
#include "compiler/forms/rows/taylor.h"

#include <string.h>

enum { MOST_OPEN = 3 };
/* As a share of a term's size. */
#define ROUNDING 1e-13

typedef struct {
    uint64_t valued_at, expanded_at;
    const ir_scalar *values;
    const taylor *model;
    /* Only the nodes that can be asked for have these. */
    ir_scalar *value_room;
    taylor *model_room;
    /* For a comparison, by row: how many others were open before it first was, or -1. */
    int64_t *turns;
    uint64_t turned_at;
    size_t predictor; /* Its number plus one, or zero. */
} node_state;

struct row_block {
    const rowwise_form *form;
    const row_program *programs, *program;
    node_state **states_of_loops, *states;
    const int64_t *rows;
    bool is_contiguous;
    uint64_t loaded_at, now; /* Known nodes last for a load, and the rest for a run. */

    const row_values *predictors;
    bool is_expanding;
    taylor_space space;
    uint64_t flips; /* Bit k is set if each row's kth open comparison goes against its centre. */
    int64_t open_counts[ROW_BLOCK];
    uint64_t expansion_began;
    taylor *spare[2];

    row_coefficients coefficients[ROW_MOST_PREDICTORS];
    const double *columns[ROW_MOST_PREDICTORS][ROW_MOST_INPUTS];
    row_expansion expansion;
};

static taylor *taylor_new(job *job, size_t predictor_count) {
    return (taylor *)vectors_new(job, 1, taylor_size(predictor_count) / sizeof(double));
}

static void make_room(job *job, const row_program *program, node_state *states, const ir_node *node,
                      bool is_expanded) {
    node_state *state = &states[node->id];
    if (is_expanded && node->type == IR_REAL && !state->model_room)
        state->model_room = taylor_new(job, program->predictor_count);
    if (state->value_room)
        return;
    state->values = state->value_room = (ir_scalar *)vectors_new(job, 1, ROW_BLOCK);
    if (node->type == IR_BOOL && !node->is_known)
        state->turns = JOB_ARRAY(job, int64_t, ROW_BLOCK);
    if (ir_is_constant(node)) {
        ir_scalar value = node->detail.constant;
        value.integer = node->type == IR_BOOL ? -value.integer : value.integer;
        ROW_EACH (r)
            state->value_room[r] = value;
        state->valued_at = UINT64_MAX;
    }
    for (size_t i = node->op == IR_LOAD; i < node->operand_count && !state->predictor; i++)
        make_room(job, program, states, node->operands[i], !node->is_known);
}

row_block *row_block_new(job *job, const rowwise_form *form, const row_program *programs) {
    row_block *block = JOB_NEW(job, row_block);
    block->form = form;
    block->programs = programs;
    block->space.routines = lanes_routines_up_to(LANES);
    block->states_of_loops = JOB_ARRAY(job, node_state *, form->loop_count);
    for (size_t k = 0; k < COUNT_OF(block->spare); k++)
        block->spare[k] = taylor_new(job, ROW_MOST_PREDICTORS);
    for (size_t loop = 0; loop < form->loop_count; loop++) {
        const row_program *p = &programs[loop];
        node_state *states = block->states_of_loops[loop] =
            JOB_ARRAY(job, node_state, p->node_count);
        for (size_t k = 0; k < p->predictor_count; k++) {
            states[p->predictors[k].node->id].predictor = k + 1;
            make_room(job, p, states, p->predictors[k].offset, false);
            for (size_t j = 0; j < form->loops[loop].predictors[k].count; j++)
                make_room(job, p, states, p->predictors[k].coefficients[j], false);
        }
        make_room(job, p, states, p->value, true);
    }
    return block;
}

static const ir_scalar *values_of(row_block *block, const ir_node *node);
static const taylor *model_of(row_block *block, const ir_node *node);

/* An index out of range is in an arm that is not taken, or has failed a check. */
static const ir_scalar *load_data(row_block *block, const ir_node *node, ir_scalar *out) {
    const ir_data *data = node->operands[0]->detail.data;
    const ir_node *index = node->operands[1];
    uint64_t shift = 0;
    if (index->op == IR_IADD && ir_is_constant(index->operands[1])) {
        shift = (uint64_t)index->operands[1]->low;
        index = index->operands[0];
    }
    const ir_scalar *places = values_of(block, index);
    uint64_t first = (uint64_t)places[0].integer + shift, last = data->count - 1;
    if (index->op == IR_INDEX && block->is_contiguous && first < last && first + ROW_BLOCK < last)
        return data->values + first;
    ROW_EACH (r)
        out[r] = data->values[MIN((uint64_t)places[r].integer + shift, last)];
    return out;
}

/* The arm of a select that every row takes, or NULL. */
static const ir_node *common_arm(row_block *block, const ir_node *select) {
    lanes_operand condition = {values_of(block, select->operands[0]), LANES};
    bool first = condition.values[0].integer;
    return block->space.routines->has(&condition, !first, ROW_BLOCK) ? NULL
                                                                     : select->operands[2 - first];
}

static const ir_scalar *compute(row_block *block, const ir_node *node, ir_scalar *out) {
    const lanes_routines *routines = block->space.routines;
    const ir_scalar *x[SPECIAL_MAX_ARITY] = {out, out, out};
    for (size_t i = 0; i < node->operand_count; i++)
        x[i] = values_of(block, node->operands[i]);
    if (routines->arithmetic[node->op]) {
        routines->arithmetic[node->op](out, &(lanes_operand){x[0], LANES},
                                       &(lanes_operand){x[1], LANES}, &(lanes_operand){x[2], LANES},
                                       ROW_BLOCK);
    } else if (routines->maths[node->op]) {
        routines->maths[node->op](&out->real, &x[0]->real, &x[1]->real, NULL, ROW_BLOCK);
    } else {
        ir_fold_rows(node->op, node->detail, x, ROW_BLOCK, out);
        if (node->type == IR_BOOL)
            ROW_EACH (r)
                out[r].integer = -out[r].integer;
    }
    return out;
}

/* A range that is NaN settles nothing. */
WIDELY_VECTORISED static void settle(row_block *restrict block, ir_op op, const taylor *x,
                                     const taylor *y, int64_t *restrict turns,
                                     ir_scalar *restrict out) {
    int64_t is_order = op != IR_EQ, is_weak = op != IR_LT, are_same = x == y;
    ROW_EACH (r) {
        double a = x->coefficients[0][r], b = y->coefficients[0][r];
        out[r].integer = -((is_order & (a < b)) | (is_weak & (a == b)));
    }
    if (!block->space.radii)
        return;
    int64_t flips = (int64_t)block->flips;
    ROW_EACH (r) {
        int64_t is_below = x->high[r] < y->low[r], is_above = y->high[r] < x->low[r];
        int64_t at_most = x->high[r] <= y->low[r], at_least = y->high[r] <= x->low[r];
        int64_t is_settled = is_below | is_above | (at_most & at_least) |
                             (is_order & is_weak & at_most) | ((1 - is_weak) & at_least) |
                             (are_same & (x->low[r] <= x->high[r]));
        int64_t count = block->open_counts[r], is_open = 1 - is_settled;
        int64_t is_new = is_open & (turns[r] < 0);
        turns[r] += -is_new & (count + 1);
        out[r].integer ^= -(is_open & flips >> (turns[r] & 63));
        block->open_counts[r] = count + is_new;
    }
}

static const ir_scalar *work_out(row_block *block, const ir_node *node, node_state *state) {
    ir_scalar *out = state->value_room;
    if (state->predictor)
        return (const ir_scalar *)block->predictors->of[state->predictor - 1];
    if (node->op == IR_INDEX)
        return (const ir_scalar *)block->rows;
    if (node->op == IR_LOAD)
        return load_data(block, node, out);
    const ir_node *arm = node->op == IR_SELECT ? common_arm(block, node) : NULL;
    if (arm)
        return values_of(block, arm);
    if (!block->is_expanding || node->is_known || node->operands[0]->type != IR_REAL)
        return compute(block, node, out);
    /* An integer that is made from a real is a step function, so all its rows are given up. */
    if (node->type != IR_BOOL) {
        ROW_EACH (r)
            block->open_counts[r] += MOST_OPEN + 1;
        return out;
    }
    const taylor *x = model_of(block, node->operands[0]), *y = model_of(block, node->operands[1]);
    if (state->turned_at != block->expansion_began)
        memset(state->turns, -1, ROW_BLOCK * sizeof *state->turns);
    state->turned_at = block->expansion_began;
    settle(block, node->op, x, y, state->turns, out);
    return out;
}

static const ir_scalar *values_of(row_block *block, const ir_node *node) {
    node_state *state = &block->states[node->id];
    if (state->valued_at < (node->is_known ? block->loaded_at : block->now)) {
        state->values = work_out(block, node, state);
        state->valued_at = block->now;
    }
    return state->values;
}

static const taylor *expand_operation(row_block *block, const ir_node *node, taylor *out) {
    const taylor_space *s = &block->space;
    taylor *const *spare = block->spare;
    if (node->op == IR_LOG1P && node->operands[0]->op == IR_EXP) {
        taylor_log1p_exp(s, out, model_of(block, node->operands[0]->operands[0]));
        return out;
    }
    const taylor *x = model_of(block, node->operands[0]);
    const taylor *y = node->operand_count == 2 ? model_of(block, node->operands[1]) : x;
    switch (node->op) {
    case IR_ADD: taylor_add(s, out, x, 1, y); break;
    case IR_SUB: taylor_add(s, out, x, -1, y); break;
    case IR_NEG: taylor_add(s, out, NULL, -1, x); break;
    case IR_MUL: taylor_multiply(s, out, x, y); break;
    case IR_DIV:
        taylor_apply(s, spare[0], IR_DIV, y);
        taylor_multiply(s, out, x, spare[0]);
        break;
    case IR_POW:
        taylor_apply(s, spare[0], IR_LOG, x);
        taylor_multiply(s, spare[1], y, spare[0]);
        taylor_apply(s, out, IR_EXP, spare[1]);
        break;
    default: taylor_apply(s, out, node->op, x);
    }
    return out;
}

static const taylor *expand_node(row_block *block, const ir_node *node, const node_state *state) {
    const taylor_space *s = &block->space;
    ir_node *const *x = node->operands;
    taylor *out = state->model_room;
    if (state->predictor) {
        taylor_predictor(s, out, block->predictors->of[state->predictor - 1], state->predictor - 1);
    } else if (node->is_known || node->op == IR_TO_REAL) {
        taylor_constant(s, out, &values_of(block, node)->real);
    } else if (node->op != IR_SELECT) {
        return expand_operation(block, node, out);
    } else {
        const ir_node *arm = common_arm(block, node);
        if (arm)
            return model_of(block, arm);
        const taylor *then = model_of(block, x[1]), *otherwise = model_of(block, x[2]);
        taylor_select(s, out, values_of(block, x[0]), then, otherwise);
    }
    return out;
}

static const taylor *model_of(row_block *block, const ir_node *node) {
    node_state *state = &block->states[node->id];
    if (state->expanded_at < block->now) {
        state->model = expand_node(block, node, state);
        state->expanded_at = block->now;
    }
    return state->model;
}

const row_coefficients *row_block_load(row_block *block, size_t loop, const int64_t *rows) {
    const row_program *program = block->program = &block->programs[loop];
    block->states = block->states_of_loops[loop];
    block->rows = rows;
    block->loaded_at = ++block->now;
    int64_t gaps = 0;
    ROW_EACH (r)
        gaps |= rows[r] - rows[0] - (int64_t)r;
    block->is_contiguous = gaps == 0;
    for (size_t k = 0; k < program->predictor_count; k++) {
        const affine_predictor *p = &program->predictors[k];
        for (size_t j = 0; j < block->form->loops[loop].predictors[k].count; j++)
            block->columns[k][j] = &values_of(block, p->coefficients[j])->real;
        block->coefficients[k] =
            (row_coefficients){&values_of(block, p->offset)->real, block->columns[k]};
    }
    return block->coefficients;
}

const double *row_block_evaluate(row_block *block, const row_values *predictors) {
    block->predictors = predictors;
    block->is_expanding = false;
    block->now++;
    return &values_of(block, block->program->value)->real;
}

static const taylor *expand_with_flips(row_block *block, uint64_t flips) {
    block->flips = flips;
    block->now++;
    return model_of(block, block->program->value);
}

/* Takes one way through the open comparisons into the bounds, and returns the most that a row which
 * is still bounded has met. */
WIDELY_VECTORISED static int64_t widen_bounds(row_block *restrict block, const taylor *way) {
    static const taylor_block zeros;
    row_expansion *e = &block->expansion;
    taylor_block gaps = {0}, ones;
    ROW_EACH (r)
        ones[r] = 1;
    for (size_t l = 0; l <= block->space.predictor_count; l++)
        for (size_t k = 0; k <= l; k++) {
            size_t m = row_monomial(k, l);
            const double *a = e->monomials >> m & 1 ? e->coefficients[m] : zeros;
            const double *b = way->monomials >> m & 1 ? way->coefficients[m] : zeros;
            const double *u = k ? block->space.radii->of[k - 1] : ones;
            const double *v = l ? block->space.radii->of[l - 1] : ones;
            if (a != b)
                ROW_EACH (r)
                    gaps[r] += fabs(a[r] - b[r]) * u[r] * v[r];
        }
    int64_t most = 0;
    double least_share = row_bound_share(0);
    ROW_EACH (r) {
        double gap = gaps[r] + ROUNDING * (1 + fabs(e->coefficients[0][r]));
        double error = way->error[r] + gap / least_share, bound = e->bounds[r];
        int64_t count = block->open_counts[r];
        bool is_bounded = (count <= MOST_OPEN) & (error < INFINITY) & (bound < INFINITY);
        bound = error > bound ? error : bound;
        e->bounds[r] = is_bounded ? bound : INFINITY;
        count = is_bounded ? count : 0;
        most = MAX(most, count);
    }
    return most;
}

const row_expansion *row_block_expand(row_block *block, const row_values *predictors,
                                      const row_values *radii) {
    row_expansion *e = &block->expansion;
    block->predictors = predictors;
    block->is_expanding = true;
    block->space.radii = radii;
    block->space.predictor_count = block->program->predictor_count;
    block->expansion_began = block->now;
    memset(block->open_counts, 0, sizeof block->open_counts);
    const taylor *centre = expand_with_flips(block, 0);
    e->monomials = centre->monomials;
    for (size_t m = 0; e->monomials >> m; m++)
        if (e->monomials >> m & 1)
            memcpy(e->coefficients[m], centre->coefficients[m], sizeof e->coefficients[m]);
    if (!radii)
        return e;
    memset(e->bounds, 0, sizeof e->bounds);
    int64_t open = widen_bounds(block, centre);
    for (uint64_t flips = 1; flips >> open == 0; flips++) {
        int64_t more = widen_bounds(block, expand_with_flips(block, flips));
        open = MAX(open, more);
    }
    return e;
}
