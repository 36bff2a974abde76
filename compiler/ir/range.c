/* Interval arithmetic on integers, which proves most index and overflow checks unnecessary. Bounds
 * have 128 bits, and a range that could overflow 64 becomes the full range, so it is always
 * sound. */
#include "compiler/ir/algebra.h"

typedef __int128 int128;

typedef struct {
    int128 low, high;
} range;

static const range ANY_INTEGER = {INT64_MIN, INT64_MAX};

static range range_of(const ir_node *node) {
    return (range){node->low, node->high};
}

static bool fits(range r) {
    return r.low >= INT64_MIN && r.high <= INT64_MAX;
}

static range truth(bool always, bool never) {
    return (range){always, !never};
}

static range product(range x, range y) {
    int128 a = x.low * y.low, b = x.low * y.high, c = x.high * y.low, d = x.high * y.high;
    return (range){MIN(MIN(a, b), MIN(c, d)), MAX(MAX(a, b), MAX(c, d))};
}

static range binary_range(ir_op op, range x, range y) {
    switch (op) {
    case IR_IADD: return (range){x.low + y.low, x.high + y.high};
    case IR_ISUB: return (range){x.low - y.high, x.high - y.low};
    case IR_IMUL: return product(x, y);
    case IR_IDIV:
        return x.low >= 0 && y.low > 0 ? (range){x.low / y.high, x.high / y.low} : ANY_INTEGER;
    case IR_IMOD: return x.low >= 0 && y.low > 0 ? (range){0, y.high - 1} : ANY_INTEGER;
    case IR_IMIN: return (range){MIN(x.low, y.low), MIN(x.high, y.high)};
    case IR_IMAX: return (range){MAX(x.low, y.low), MAX(x.high, y.high)};
    case IR_ILT: return truth(x.high < y.low, x.low >= y.high);
    case IR_ILE: return truth(x.high <= y.low, x.low > y.high);
    case IR_IEQ: return truth(false, x.high < y.low || y.high < x.low);
    case IR_IADD_FITS: return truth(fits(binary_range(IR_IADD, x, y)), false);
    case IR_ISUB_FITS: return truth(fits(binary_range(IR_ISUB, x, y)), false);
    case IR_IMUL_FITS: return truth(fits(binary_range(IR_IMUL, x, y)), false);
    default: return ANY_INTEGER;
    }
}

static range find_range(const ir_node *node) {
    ir_node *const *x = node->operands;
    if (node->op == IR_CONSTANT)
        return (range){node->detail.constant.integer, node->detail.constant.integer};
    if (node->op == IR_LOAD && x[0]->op == IR_DATA)
        return (range){x[0]->detail.data->low, x[0]->detail.data->high};
    if (node->op == IR_ISELECT)
        return (range){MIN(x[1]->low, x[2]->low), MAX(x[1]->high, x[2]->high)};
    if (ir_ops[node->op].operands[0] == IR_INT)
        return binary_range(node->op, range_of(x[0]), range_of(x[1]));
    return node->type == IR_BOOL ? truth(false, false) : ANY_INTEGER;
}

void algebra_set_range(ir_node *draft) {
    if (draft->type != IR_INT && draft->type != IR_BOOL)
        return;
    range r = find_range(draft);
    if (!fits(r))
        r = ANY_INTEGER;
    draft->low = (int64_t)r.low;
    draft->high = (int64_t)r.high;
}
