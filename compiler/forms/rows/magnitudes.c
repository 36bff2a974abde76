/* A formula such as log_inv_logit(x) is smooth only because its |x| and its x < 0 change together,
 * so the two must be one comparison. The passes turn |-x| into |x| and may share it between the
 * arms that the data choose. So each such arm is copied apart, and uses the sign that it tests
 * itself. Either test gives the same absolute value. */
#include "compiler/forms/rows/magnitudes.h"

#include "compiler/ir/copy.h"
#include "compiler/ir/primitives.h"

enum { MOST_ARMS = 16 };

typedef struct {
    ir_builder *b;
    size_t count;         /* Of the nodes at the start. */
    signed char *has_any; /* By id: 1 if it reads an absolute value, -1 if not, or 0 until seen. */
    size_t arms;
} unfolder;

typedef struct {
    ir_node **copies, **positive_tests; /* By id. */
} arm_copy;

static bool has_magnitude(unfolder *u, const ir_node *node) {
    if (!node->is_known && u->has_any[node->id] == 0) {
        bool has = node->op == IR_FABS;
        for (size_t i = 0; i < node->operand_count; i++)
            has |= has_magnitude(u, node->operands[i]);
        u->has_any[node->id] = has ? 1 : -1;
    }
    return u->has_any[node->id] > 0;
}

static void find_tests(arm_copy *arm, ir_node *node, bool *is_seen) {
    if (node->is_known || is_seen[node->id])
        return;
    is_seen[node->id] = true;
    ir_node *const *x = node->operands;
    if (node->op == IR_LT && ir_is_real(x[0], 0))
        arm->positive_tests[x[1]->id] = node;
    if (node->op == IR_LT && x[0]->op == IR_NEG && ir_is_real(x[1], 0))
        arm->positive_tests[x[0]->operands[0]->id] = node;
    for (size_t i = 0; i < node->operand_count; i++)
        find_tests(arm, x[i], is_seen);
}

static ir_node *copy_arm(unfolder *u, ir_node *value);

static ir_node *copy(unfolder *u, arm_copy *arm, ir_node *node) {
    if (!has_magnitude(u, node))
        return node;
    ir_node **made = &arm->copies[node->id], *x[SPECIAL_MAX_ARITY] = {node};
    if (*made)
        return *made;
    bool has_arms = node->op == IR_SELECT && node->operands[0]->is_known && u->arms < MOST_ARMS;
    for (size_t i = 0; i < node->operand_count; i++)
        x[i] = has_arms ? copy_arm(u, node->operands[i]) : copy(u, arm, node->operands[i]);
    if (node->op != IR_FABS)
        return *made = ir_emit_like(u->b, node, x, node->operand_count);
    ir_node *test = arm->positive_tests[node->operands[0]->id];
    ir_node *negated = ir_unary(u->b, IR_NEG, x[0]);
    if (test)
        return *made = ir_select(u->b, copy(u, arm, test), x[0], negated);
    return *made = ir_select(u->b, ir_binary(u->b, IR_LT, x[0], ir_real(u->b, 0)), negated, x[0]);
}

static ir_node *copy_arm(unfolder *u, ir_node *value) {
    if (!has_magnitude(u, value))
        return value;
    job *job = u->b->job;
    arm_copy arm = {JOB_ARRAY(job, ir_node *, u->count), JOB_ARRAY(job, ir_node *, u->count)};
    u->arms++;
    find_tests(&arm, value, JOB_ARRAY(job, bool, u->count));
    return copy(u, &arm, value);
}

ir_node *magnitudes_unfold(ir_builder *b, ir_node *value) {
    size_t count = b->function->node_count;
    return copy_arm(&(unfolder){b, count, .has_any = JOB_ARRAY(b->job, signed char, count)}, value);
}
