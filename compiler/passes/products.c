/* Writes out the product of a vector and a matrix with short rows that staging has made data, such
 * as a spline's basis. The library does the same for a matrix that was data all along: the sums
 * then fuse with the code around them, and a normal likelihood reduces to sufficient statistics. */
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

enum { MOST_COLUMNS = 32 };
enum { RESULT, MATRIX, VECTOR, ROWS, INNER, COLUMNS };

static bool is_short_product(const ir_node *node) {
    ir_node *const *x = node->operands;
    return ir_is_matrix_product(node) && x[MATRIX]->op == IR_DATA && ir_is_constant(x[ROWS]) &&
           ir_is_integer(x[COLUMNS], 1) && ir_is_constant(x[INNER]) &&
           x[INNER]->low <= MOST_COLUMNS;
}

static void visit(ir_copier *c, const ir_node *node) {
    if (!is_short_product(node)) {
        ir_copy_node(c, node);
        return;
    }
    ir_builder *b = &c->b;
    ir_node *const *x = node->operands, *weights[MOST_COLUMNS];
    b->where = node->where;
    for (int64_t j = 0; j < x[INNER]->low; j++)
        weights[j] = ir_load(b, ir_copied(c, x[VECTOR]), ir_int(b, j));
    ir_node *row = ir_begin_for(b, ir_copied(c, x[ROWS])), *sum = ir_real(b, 0);
    for (int64_t j = 0; j < x[INNER]->low; j++) {
        ir_node *place = ir_binary(b, IR_IADD, row, ir_int(b, j * x[ROWS]->low));
        ir_node *entry = ir_load(b, ir_copied(c, x[MATRIX]), place);
        sum = ir_binary(b, IR_ADD, sum, ir_binary(b, IR_MUL, entry, weights[j]));
    }
    ir_store(b, ir_copied(c, x[RESULT]), row, sum);
    ir_end(b);
}

const ir_function *pass_products(optimiser *o, const ir_function *function) {
    if (!ir_block_has(function->body, is_short_product))
        return function;
    ir_copier c = ir_copier_new(o->job, function, visit);
    return ir_copy_function(&c);
}
