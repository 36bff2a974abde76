/* Building IR. The builder folds constants, tracks integer ranges, shares equal values, and places
 * each pure value outside every `for` that it does not depend on. So a call may return a constant
 * or an older node, and callers need no special cases of their own. Constants and data made for one
 * function may be used in another. */
#pragma once

#include "base/hash.h"
#include "compiler/ir/ir.h"

typedef struct {
    job *job;
    ir_function *function;
    ir_block *block; /* Where effects go. */
    span where;      /* Given to each new node. */
    /* Allows rewrites of values that are not known which keep them only to rounding error. */
    bool is_relaxed;
    ir_node **shared; /* The distinct values so far. */
    size_t shared_capacity;
    hash_table shared_numbers;
} ir_builder;

/* Copies the arguments. */
/* Starts a function that does some of the work of an old one, under the same rules. */
ir_builder ir_begin_from(job *job, const ir_function *old, const char *name,
                         const ir_argument *arguments, size_t argument_count);
ir_builder ir_begin_function(job *job, const char *name, const ir_argument *arguments,
                             size_t argument_count);
ir_function *ir_end_function(ir_builder *b);

ir_node *ir_constant(ir_builder *b, ir_type type, ir_scalar value);
ir_node *ir_real(ir_builder *b, double value);
ir_node *ir_int(ir_builder *b, int64_t value);
ir_node *ir_bool(ir_builder *b, bool value);
ir_node *ir_data_buffer(ir_builder *b, const ir_data *data);
ir_node *ir_argument_buffer(ir_builder *b, size_t number);

/* Any operation but control. Returns NULL for an effect that folds away. */
ir_node *ir_emit(ir_builder *b, ir_op op, ir_type type, ir_detail detail, ir_node *const *operands,
                 size_t operand_count);

/* Arithmetic and maths. Operands must have the types in ops.def. */
ir_node *ir_unary(ir_builder *b, ir_op op, ir_node *x);
ir_node *ir_binary(ir_builder *b, ir_op op, ir_node *x, ir_node *y);
ir_node *ir_ternary(ir_builder *b, ir_op op, ir_node *x, ir_node *y, ir_node *z);
/* Chooses between two values of any one type. */
ir_node *ir_select(ir_builder *b, ir_node *condition, ir_node *then, ir_node *otherwise);
/* Converts as C does: a number is true unless it is zero. */
ir_node *ir_convert(ir_builder *b, ir_node *x, ir_type type);

ir_node *ir_alloc(ir_builder *b, ir_type type, ir_node *size, ir_fill fill, const char *name);
ir_node *ir_load(ir_builder *b, ir_node *buffer, ir_node *index);
void ir_store(ir_builder *b, ir_node *buffer, ir_node *index, ir_node *value);
void ir_accumulate(ir_builder *b, ir_node *buffer, ir_node *index, ir_node *value);
/* The message has one piece more than there are values. */
void ir_check(ir_builder *b, ir_node *condition, const ir_message *message, ir_node *const *values,
              size_t value_count);

/* Each opens a block, which ir_end closes. ir_begin_for returns the index. */
ir_node *ir_begin_for(ir_builder *b, ir_node *count);
void ir_begin_while(ir_builder *b, ir_node *flag_buffer);
void ir_begin_if(ir_builder *b, ir_node *condition);
void ir_begin_else(ir_builder *b);
void ir_end(ir_builder *b);
