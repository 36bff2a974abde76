/* Loop vectorisation. Finds the loops whose rounds are independent, and brings them to the form
 * that lanes_plan.h describes: invariant values go before the loop, each index is a varying part
 * plus offsets, and additions that could collide across rounds go through buffers to loops of their
 * own. */
#include "compiler/backend/vector/routines.h"
#include "compiler/ir/copy.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/lanes/lanes.h"
#include "compiler/passes/lanes/scatter.h"

enum { FEWEST_ROUNDS = 5, FEWEST_COSTLY_ROUNDS = 3, MOST_ACCESSES = 2048 };
/* Vector code takes long to build, and a large statement may have hundreds of short loops. */
enum { MOST_NODES_FOR_SHORT_LANES = 1000, FEWEST_ROUNDS_IN_LARGE = 16 };

typedef struct lane_access {
    const ir_node *node;
    affine_index index;
    /* An addition that a load or a store of the same round depends on. */
    bool is_pinned;
    struct lane_access *merged_into; /* A later addition to the same element. */
    bool is_deferred;
    const scatter_plan *scatter;
    ir_node *earlier;         /* The sum of the values merged into it. */
    ir_node *values, *places; /* The buffers of a deferred addition. */
} lane_access;

typedef struct {
    ir_copier copier;
    row_finder rows;
    const ir_usage *usage;
    bool *varies; /* By the old node's id. */
    const ir_node *loop;
    LIST(lane_access) accesses;
} marker;

static bool has_vector_form(const ir_node *node) {
    if (node->op == IR_CHECK)
        return node->detail.message->failure == RUN_REJECT && node->operand_count == 1;
    return ir_is_access(node) || ir_is_costly(node) || lanes_baseline.arithmetic[node->op];
}

static bool note_variation(marker *m, const ir_node *node) {
    bool varies = ir_is_write(node);
    for (size_t i = 0; i < node->operand_count; i++)
        varies |= m->varies[node->operands[i]->id];
    return m->varies[node->id] = varies;
}

/* Lanes keep running after a failed check, so no index may rely on a check to be in range. */
static bool has_suitable_body(marker *m) {
    bool has_check = false, compares_integers = false, has_doubtful_index = false;
    bool is_costly = false;
    m->varies[m->loop->body->index->id] = true;
    IR_EACH (node, m->loop->body) {
        if (node->op == IR_TERM)
            continue;
        bool varies = note_variation(m, node);
        bool may_go_first = ir_is_pure(node) || (node->op == IR_CHECK && !has_check);
        if (!has_vector_form(node) && (varies || !may_go_first))
            return false;
        has_check |= varies && node->op == IR_CHECK;
        compares_integers |= varies && node->type == IR_BOOL && node->operands[0]->type == IR_INT;
        has_doubtful_index |= has_check && ir_is_access(node) &&
                              !ir_is_in_bounds(m->copier.old, node->operands[0], node->operands[1]);
        is_costly |= varies && ir_ops[node->op].class == IR_CLASS_MATHS;
    }
    bool is_in_large =
        m->loop->block->depth > 0 &&
        ir_statement_size(m->copier.old, m->usage, m->loop) > MOST_NODES_FOR_SHORT_LANES;
    int fewest = is_costly     ? FEWEST_COSTLY_ROUNDS
                 : is_in_large ? FEWEST_ROUNDS_IN_LARGE
                               : FEWEST_ROUNDS;
    return !(compares_integers && has_doubtful_index) && m->loop->operands[0]->high >= fewest;
}

static bool is_addition(const lane_access *a) {
    return a->node->op == IR_ACCUMULATE;
}

static bool is_sum(const marker *m, const lane_access *a) {
    return is_addition(a) && !m->varies[a->node->operands[1]->id];
}

static affine_meeting meet(const marker *m, const lane_access *x, const lane_access *y) {
    if (x->node->operands[0] != y->node->operands[0] ||
        (x->node->op == IR_LOAD && y->node->op == IR_LOAD))
        return MEET_NEVER;
    return affine_meet(&x->index, &y->index, m->loop);
}

#define EACH_ACCESS(a, m)                                                                          \
    for (lane_access *a = (m)->accesses.items; a && a < (m)->accesses.items + (m)->accesses.count; \
         a++)

static bool has_independent_rounds(marker *m) {
    m->accesses.count = 0;
    IR_EACH (node, m->loop->body) {
        if (node->op == IR_STORE && !m->varies[node->operands[1]->id])
            return false;
        if (ir_is_access(node))
            LIST_PUSH(
                m->copier.b.job, m->accesses,
                (lane_access){node, .index = affine_of(node->operands[1], m->loop, m->varies)});
    }
    if (m->accesses.count > MOST_ACCESSES)
        return false;
    EACH_ACCESS (x, m) {
        for (lane_access *y = m->accesses.items; y < x; y++) {
            affine_meeting meeting = is_addition(x) && is_addition(y) ? MEET_NEVER : meet(m, x, y);
            if (meeting == MEET_ACROSS_ROUNDS)
                return false;
            x->is_pinned |= meeting == MEET_WITHIN_ROUND;
            y->is_pinned |= meeting == MEET_WITHIN_ROUND;
        }
    }
    return true;
}

static bool is_free_addition(const lane_access *a) {
    return is_addition(a) && !a->is_pinned && !a->merged_into;
}

/* Merges and defers additions until those left in the loop meet only within a round. */
static void arrange_additions(marker *m) {
    EACH_ACCESS (x, m) {
        for (lane_access *y = m->accesses.items; y < x && is_free_addition(x); y++)
            if (is_free_addition(y) && x->node->operands[0] == y->node->operands[0] &&
                x->node->operands[1] == y->node->operands[1])
                y->merged_into = x;
    }
    EACH_ACCESS (x, m) {
        if (!is_free_addition(x) || is_sum(m, x))
            continue;
        x->scatter = scatter_choose(&m->rows, &x->index, m->loop, m->loop->operands[0]->high);
        x->is_deferred = x->scatter != NULL;
        for (lane_access *y = m->accesses.items; y < x && !x->is_deferred; y++)
            x->is_deferred = is_free_addition(y) && !y->is_deferred && !is_sum(m, y) &&
                             meet(m, x, y) == MEET_ACROSS_ROUNDS;
    }
}

static ir_node *whole_index(marker *m, const lane_access *a, ir_node *varying_part) {
    return ir_binary(&m->copier.b, IR_IADD, varying_part, affine_emit(&m->copier, &a->index, NULL));
}

static void copy_access(marker *m, lane_access *a, ir_node *round) {
    ir_copier *c = &m->copier;
    ir_node *operands[3] = {ir_copied(c, a->node->operands[0])};
    if (a->node->op != IR_LOAD)
        operands[2] = ir_copied(c, a->node->operands[2]);
    if (a->earlier)
        operands[2] = ir_binary(&c->b, IR_ADD, a->earlier, operands[2]);
    if (a->merged_into) {
        a->merged_into->earlier = operands[2];
    } else if (a->scatter) {
        scatter_add(&c->b, a->scatter, a->values, round, round, operands[2]);
    } else if (a->is_deferred) {
        ir_store(&c->b, a->values, round, operands[2]);
        if (a->places)
            ir_store(&c->b, a->places, round, affine_emit(&m->copier, &a->index, round));
    } else {
        operands[1] = whole_index(m, a, affine_emit(&m->copier, &a->index, round));
        c->copies[a->node->id] = ir_emit_like(&c->b, a->node, operands, a->node->operand_count);
    }
}

static ir_node *begin_lanes(ir_builder *b, ir_node *count) {
    ir_node *round = ir_begin_for(b, count);
    b->block->owner->detail.in_lanes = true;
    return round;
}

static void finish_deferred(marker *m, const lane_access *a, ir_node *count) {
    ir_builder *b = &m->copier.b;
    ir_node *target = ir_copied(&m->copier, a->node->operands[0]);
    b->where = a->node->where;
    if (a->scatter) {
        scatter_finish(b, a->scatter, a->values, ir_int(b, 0), target,
                       affine_emit(&m->copier, &a->index, NULL));
        return;
    }
    ir_node *round = begin_lanes(b, count);
    ir_node *place =
        a->places ? ir_load(b, a->places, round) : affine_emit(&m->copier, &a->index, round);
    ir_accumulate(b, target, whole_index(m, a, place), ir_load(b, a->values, round));
    ir_end(b);
}

static void copy_in_lanes(marker *m, ir_node *count) {
    ir_copier *c = &m->copier;
    IR_EACH (node, m->loop->body) {
        c->b.where = node->where;
        if (!m->varies[node->id] && node->op != IR_TERM)
            ir_copy_node(c, node);
    }
    c->b.where = m->loop->where;
    EACH_ACCESS (a, m) {
        if (a->is_deferred)
            a->values = a->scatter ? scatter_begin(&c->b, a->scatter)
                                   : ir_alloc(&c->b, IR_REAL, count, IR_FILL_NONE, "values");
        if (a->is_deferred && !a->scatter && affine_is_irregular(&a->index))
            a->places = ir_alloc(&c->b, IR_INT, count, IR_FILL_NONE, "places");
    }
    ir_node *round = c->copies[m->loop->body->index->id] = begin_lanes(&c->b, count);
    lane_access *next = m->accesses.items;
    IR_EACH (node, m->loop->body) {
        c->b.where = node->where;
        if (m->varies[node->id] && ir_is_access(node))
            copy_access(m, next, round);
        else if (m->varies[node->id])
            ir_copy_node(c, node);
        next += ir_is_access(node);
    }
    ir_end(&c->b);
    EACH_ACCESS (a, m)
        if (a->is_deferred)
            finish_deferred(m, a, count);
}

static void visit(ir_copier *c, const ir_node *node) {
    marker *m = (marker *)c;
    m->loop = node;
    if (node->op == IR_FOR && has_suitable_body(m) && has_independent_rounds(m)) {
        arrange_additions(m);
        ir_node *count = ir_copied(c, node->operands[0]);
        /* What goes before the loop may be safe only if there is a round. */
        if (count->low < 1)
            ir_begin_if(&c->b, ir_binary(&c->b, IR_ILT, ir_int(&c->b, 0), count));
        copy_in_lanes(m, count);
        if (count->low < 1)
            ir_end(&c->b);
        return;
    }
    if (node->op == IR_FOR) {
        /* The loops inside see this one's values as fixed. */
        m->varies[node->body->index->id] = false;
        IR_EACH (inner, node->body)
            m->varies[inner->id] = false;
    }
    if (node->op != IR_TERM)
        ir_copy_node(c, node);
}

const ir_function *lanes_mark(optimiser *o, const ir_function *function) {
    marker m = {.copier = ir_copier_new(o->job, function, visit),
                .rows = rows_begin(&o->columns, function),
                .usage = ir_find_usage(o->job, function)};
    m.varies = JOB_ARRAY(o->job, bool, function->node_count);
    return ir_copy_function(&m.copier);
}
