/* The greatest element is taken out first, so the exponentials neither overflow nor all vanish. */
#include "compiler/forms/discrete/log_sum.h"

#include <float.h>
#include <math.h>

/* Opens a loop, and gives the element of each round. */
static ir_node *begin_elements(ir_builder *b, ir_node *buffer, ir_node *first, size_t stride,
                               size_t count) {
    ir_node *round = ir_begin_for(b, ir_int(b, (int64_t)count));
    ir_node *skipped = ir_binary(b, IR_IMUL, round, ir_int(b, (int64_t)stride));
    return ir_load(b, buffer, ir_binary(b, IR_IADD, skipped, first));
}

ir_node *log_sum_emit(ir_builder *b, ir_node *buffer, ir_node *first, size_t stride, size_t count) {
    ir_node *zero = ir_int(b, 0), *one = ir_int(b, 1);
    ir_node *most = ir_alloc(b, IR_REAL, one, IR_FILL_NONE, NULL);
    ir_store(b, most, zero, ir_real(b, -DBL_MAX));
    ir_node *element = ir_unary(b, IR_DETACH, begin_elements(b, buffer, first, stride, count));
    ir_store(b, most, zero, ir_binary(b, IR_FMAX, element, ir_load(b, most, zero)));
    ir_end(b);
    ir_node *shift = ir_load(b, most, zero), *sum = ir_alloc(b, IR_REAL, one, IR_FILL_ZERO, NULL);
    element = begin_elements(b, buffer, first, stride, count);
    ir_accumulate(b, sum, zero, ir_unary(b, IR_EXP, ir_binary(b, IR_SUB, element, shift)));
    ir_end(b);
    ir_node *total = ir_load(b, sum, zero);
    return ir_select(b, ir_binary(b, IR_EQ, total, ir_real(b, 0)), ir_real(b, -INFINITY),
                     ir_binary(b, IR_ADD, shift, ir_unary(b, IR_LOG, total)));
}
