#include "compiler/forms/conditionals/interval_arithmetic.h"

#include <math.h>

static const interval anything = {-INFINITY, INFINITY};

static bool may_be_nan(interval x) {
    return x.low == -INFINITY && x.high == INFINITY;
}

static interval truth(bool is_sure, bool is_impossible) {
    return (interval){is_sure, !is_impossible};
}

static interval compare(ir_op op, interval x, interval y, bool are_same) {
    if (may_be_nan(x) || may_be_nan(y))
        return truth(false, false);
    if (are_same)
        return truth(op != IR_LT, op == IR_LT);
    if (op == IR_EQ)
        return truth(false, x.high < y.low || y.high < x.low);
    return op == IR_LT ? truth(x.high < y.low, x.low >= y.high)
                       : truth(x.high <= y.low, x.low > y.high);
}

static interval span_of(double a, double b, double c, double d) {
    return (interval){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d))};
}

static interval arithmetic(ir_op op, interval x, interval y, bool are_same) {
    switch (op) {
    case IR_ADD: return (interval){x.low + y.low, x.high + y.high};
    case IR_SUB: return (interval){x.low - y.high, x.high - y.low};
    case IR_NEG: return (interval){-x.high, -x.low};
    case IR_MUL: {
        interval product = span_of(x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high);
        return (interval){are_same ? fmax(product.low, 0) : product.low, product.high};
    }
    case IR_DIV:
        return y.low > 0 || y.high < 0
                   ? span_of(x.low / y.low, x.low / y.high, x.high / y.low, x.high / y.high)
                   : anything;
    case IR_FABS: return (interval){fmax(fmax(x.low, -x.high), 0), fmax(-x.low, x.high)};
    case IR_FMIN: return (interval){fmin(x.low, y.low), fmin(x.high, y.high)};
    case IR_FMAX: return (interval){fmax(x.low, y.low), fmax(x.high, y.high)};
    case IR_SQRT: return x.low >= 0 ? (interval){sqrt(x.low), sqrt(x.high)} : anything;
    case IR_EXP: return (interval){exp(x.low), exp(x.high)};
    case IR_LOG: return x.low > 0 ? (interval){-STATE_HUGE, log(x.high)} : anything;
    case IR_LOG1P: return x.low > -1 ? (interval){-STATE_HUGE, log1p(x.high)} : anything;
    case IR_POW: return x.low > 0 ? (interval){0, STATE_HUGE} : anything;
    case IR_SIN:
    case IR_COS:
    case IR_TANH: return (interval){-1, 1};
    case IR_TO_INT:
    case IR_IDIV:
    case IR_IMOD: return (interval){-fmax(-x.low, x.high), fmax(-x.low, x.high)};
    default: return anything;
    }
}

interval bounds_of(const graph *g, const graph_node *node) {
    const node_id *ids = node->operands;
    interval x = g->nodes[ids[0]].range, y = g->nodes[ids[node->count > 1]].range;
    ir_op op = node->op;
    if (op == IR_SELECT) {
        interval z = g->nodes[ids[2]].range;
        return span_of(y.low, y.high, z.low, z.high);
    }
    if (op == IR_LT || op == IR_LE || op == IR_EQ)
        return compare(op, x, y, ids[0] == ids[1]);
    if (op == IR_AND || op == IR_OR || op == IR_NOT)
        return truth(false, false);
    if (!graph_is_finite(g, ids[0]) || !graph_is_finite(g, ids[node->count > 1]))
        return anything;
    if (graph_calls(node, special_share))
        return (interval){STATE_TINY, STATE_BELOW_ONE};
    if (graph_calls(node, special_log_share))
        return (interval){-STATE_HUGE, -STATE_TINY};
    interval found = arithmetic(op, x, y, ids[0] == ids[node->count > 1]);
    bool is_product = op == IR_MUL || op == IR_DIV;
    if (may_be_nan(found) && op != IR_MUL && !(op == IR_DIV && (y.low > 0 || y.high < 0)))
        return anything;
    /* A range that was clamped stands for everything beyond the limit, so it must not become a
     * point. */
    found = (interval){fmin(fmax(found.low, -STATE_HUGE), STATE_HUGE / 2),
                       fmax(fmin(found.high, STATE_HUGE), -STATE_HUGE / 2)};
    if (op == IR_EXP || op == IR_POW || (is_product && x.low > 0 && y.low > 0))
        found = (interval){fmax(found.low, STATE_TINY), fmax(found.high, 2 * STATE_TINY)};
    return found;
}
