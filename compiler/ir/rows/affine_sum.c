/* Distributes products over sums and collects like terms. That is exact in real arithmetic but
 * changes rounding. Values from outside the loop are treated as atoms. */
#include "compiler/ir/rows/affine_sum.h"

#include <math.h>

enum { MOST_STEPS = 4000 };

static ir_column uniform_real(double value, const rows *rows) {
    return ir_column_uniform(IR_REAL, (ir_scalar){.real = value}, rows->count);
}

affine_product affine_one(const rows *rows) {
    return (affine_product){.data = uniform_real(1, rows), .constant = 1};
}

bool affine_multiply(row_finder *finder, const rows *rows, const ir_node *value, bool divides,
                     affine_product *product) {
    ir_node *const *x = value->operands;
    ir_op op = value->block->depth > 0 ? value->op : IR_OP_COUNT;
    if (value->is_known || op == IR_NEG) {
        ir_column by = value->is_known ? rows_column(finder, rows, value) : uniform_real(-1, rows);
        product->data =
            ir_column_combine(finder->store, divides ? IR_DIV : IR_MUL, &product->data, &by);
        return value->is_known || affine_multiply(finder, rows, x[0], divides, product);
    }
    if (op == IR_MUL || op == IR_DIV)
        return affine_multiply(finder, rows, x[0], divides, product) &&
               affine_multiply(finder, rows, x[1], divides != (op == IR_DIV), product);
    if (product->factor_count == AFFINE_MOST_FACTORS)
        return false;
    /* In order, so that equal products look the same. */
    size_t at = product->factor_count++;
    for (; at > 0 && product->factors[at - 1].value->id > value->id; at--)
        product->factors[at] = product->factors[at - 1];
    product->factors[at] = (affine_factor){value, divides};
    return true;
}

typedef struct {
    row_finder *finder;
    const rows *rows;
    affine_sum *sum;
    ir_nodes *seen;
    int steps;
} sum_expansion;

static bool have_same_factors(const affine_product *a, const affine_product *b) {
    bool same = a->factor_count == b->factor_count;
    for (size_t i = 0; same && i < a->factor_count; i++)
        same = a->factors[i].value == b->factors[i].value &&
               a->factors[i].divides == b->factors[i].divides;
    return same;
}

static bool add_part(sum_expansion *e, const affine_product *part) {
    for (size_t i = 0; i < e->sum->count; i++) {
        affine_product *old = &e->sum->items[i];
        if (have_same_factors(old, part)) {
            ir_column ratio = uniform_real(part->constant / old->constant, e->rows);
            ir_column added = ir_column_combine(e->finder->store, IR_MUL, &ratio, &part->data);
            old->data = ir_column_combine(e->finder->store, IR_ADD, &old->data, &added);
            return true;
        }
    }
    LIST_PUSH(e->finder->store->job, *e->sum, *part);
    return e->sum->count <= AFFINE_MOST_PARTS;
}

static void note_seen(sum_expansion *e, const ir_node *value) {
    if (value->is_known)
        return;
    LIST_PUSH(e->finder->store->job, *e->seen, (ir_node *)value);
    if (value->block->depth > 0 &&
        (value->op == IR_MUL || value->op == IR_DIV || value->op == IR_NEG))
        for (size_t i = 0; i < (value->op == IR_MUL ? 2U : 1U); i++)
            note_seen(e, value->operands[i]);
}

static bool is_sum_in_loop(const affine_factor *factor) {
    const ir_node *value = factor->value;
    return !factor->divides && value->block->depth > 0 &&
           (value->op == IR_ADD || value->op == IR_SUB);
}

/* Adds the product of a value and an outer part. */
static bool expand(sum_expansion *e, const ir_node *value, affine_product part) {
    if (++e->steps > MOST_STEPS || !affine_multiply(e->finder, e->rows, value, false, &part))
        return false;
    note_seen(e, value);
    size_t at = 0;
    while (at < part.factor_count && !is_sum_in_loop(&part.factors[at]))
        at++;
    if (at == part.factor_count)
        return add_part(e, &part);
    const ir_node *sum = part.factors[at].value;
    for (part.factor_count--; at < part.factor_count; at++)
        part.factors[at] = part.factors[at + 1];
    if (ir_column_is_uniform(&part.data) &&
        isnormal(part.constant * ir_column_at(&part.data, 0).real)) {
        part.constant *= ir_column_at(&part.data, 0).real;
        part.data = uniform_real(1, e->rows);
    }
    if (!expand(e, sum->operands[0], part))
        return false;
    part.constant = sum->op == IR_SUB ? -part.constant : part.constant;
    return expand(e, sum->operands[1], part);
}

bool affine_expand(row_finder *finder, const rows *rows, const ir_node *value, affine_sum *sum,
                   ir_nodes *seen) {
    return expand(&(sum_expansion){finder, rows, sum, seen, 0}, value, affine_one(rows));
}
