/* What an expression stands for while it is lowered: IR scalars, and recipes for the elements of
 * containers. A recipe emits nothing until an element is asked for, so a chain of them is one loop.
 * Indices here count from 0, and have been checked. */
#pragma once

#include "compiler/ir/build.h"
#include "grammar/ast.h"

/* The limit on the elements of one container, which also keeps products of extents from wrapping.
 */
enum { VALUE_MOST_ELEMENTS = INT32_MAX };

typedef struct lowering lowering;
typedef struct value value;
typedef LIST(const value *) value_list;

typedef enum {
    VALUE_SCALAR,
    VALUE_VIEW,   /* Strided memory. With no buffer it is only a shape. */
    VALUE_GATHER, /* Chosen elements of another value. */
    VALUE_MAP,    /* A function of the corresponding elements of its parts. */
    VALUE_TUPLE   /* Its extents are those of the arrays around it, and lead those of each part. */
} value_kind;

/* Gives one index of a base value. It is `start`, plus the index in dimension `from` of the result
 * unless that is -1. A list, of indices from 1, takes the place of that sum. */
typedef struct {
    int from;
    ir_node *start;
    const value *list;
} selector;

/* Selectors for the leading dimensions of a value, and the extents that they give. */
typedef struct {
    int count, rank;
    selector of[SHAPE_MAX_RANK];
    ir_node *extents[SHAPE_MAX_RANK];
} selection;

typedef ir_node *element_function(lowering *l, const ast_expression *expression,
                                  ir_node *const *operands);

struct value {
    value_kind kind;
    ir_type type; /* IR_REAL or IR_INT; a scalar of the latter may hold a boolean node. */
    int rank;
    bool is_matrix;  /* The last two dimensions are a matrix's, stored column by column. */
    bool is_complex; /* A tuple of the real and the imaginary part, with all of their extents. */
    ir_node *extents[SHAPE_MAX_RANK];

    const value **parts; /* Of a tuple or a map. */
    size_t part_count;
    union {
        ir_node *scalar;
        struct {
            ir_node *buffer, *offset, *strides[SHAPE_MAX_RANK];
            size_t writer; /* The number of the frame that may still change the buffer, or 0. */
        };
        struct {
            const value *base;
            const selector *selectors;
        };
        struct {
            element_function *apply; /* NULL turns integers into reals. */
            const ast_expression *expression;
            span where;
            const char *callee;
        };
    };
};

static inline ir_type value_type_of(ast_type type) {
    return type.base == TYPE_INT ? IR_INT : IR_REAL;
}

/* The value of an integer constant. */
static inline size_t value_count_of(const ir_node *constant) {
    return (size_t)constant->detail.constant.integer;
}

/* value.c: making, reading and writing. */

value *value_clone(lowering *l, const value *v);
const value *value_of(lowering *l, ir_node *scalar);
/* The rank, extents and type of a value that is not a tuple, with nothing behind them. */
value *value_shape(lowering *l, const value *v);
/* The shape of a type, with every extent 0. */
value *value_shape_of_type(lowering *l, ast_type type);
/* The shape of an array of these. */
value *value_shape_of_array(lowering *l, const value *element, ir_node *count);
/* The parts, at any depth, that are not tuples; and the same tuples around other parts. */
value_list value_leaves(lowering *l, const value *v);
const value *value_with_leaves(lowering *l, const value *v, const value *const *leaves);
/* The same, but a complex value counts as one. Each member is one variable of the data or draws. */
value_list value_members(lowering *l, const value *v);
const value *value_with_members(lowering *l, const value *v, const value *const *members);
value *value_complex(lowering *l, const value *real, const value *imaginary);

ir_node *value_size(lowering *l, const value *v);
/* A dense view: arrays outermost, and matrices by column. */
value *value_view(lowering *l, const value *shape, ir_node *buffer, ir_node *offset);
/* New dense memory. */
const value *value_new(lowering *l, const value *shape, ir_fill fill, const char *name);
const value *value_copy(lowering *l, const value *v, const char *name);
/* The value as all of a dense buffer, which is a copy unless it is that already. */
const value *value_whole(lowering *l, const value *v);
bool value_is_dense(lowering *l, const value *v);
/* A copy if reading an element twice would repeat arithmetic, and otherwise the value. */
const value *value_settle(lowering *l, const value *v);

ir_node *value_element(lowering *l, const value *v, ir_node *const *at);
/* Turns whatever has rank 0 into scalars. */
const value *value_read(lowering *l, const value *v);
ir_node *value_scalar(lowering *l, const value *v, ir_type type);
/* A place is a view, a gather from one, or a tuple of places. The extents must agree. */
void value_put(lowering *l, const value *place, ir_node *const *at, ir_node *element);
void value_store(lowering *l, const value *place, const value *v);

/* Opens loops, in the order of memory, over the first `count` dimensions. */
void value_begin_loops(lowering *l, const value *v, int count, ir_node **at);
void value_end_loops(lowering *l, int count);

/* Whether it is certain that the value depends on data alone. */
bool value_is_known(const value *v);
bool value_has_constant_extents(const value *v);
bool value_same_node(const ir_node *x, const ir_node *y);

/* selection.c: values made from others. */

const value *value_select(lowering *l, const value *v, const selection *chosen);
/* The part at these leading indices, as a place. */
const value *value_at(lowering *l, const value *v, ir_node *const *at, int count);
const value *value_slice(lowering *l, const value *v, ir_node *start, ir_node *count);
const value *value_transpose(lowering *l, const value *v);
const value *value_flat(lowering *l, const value *v);
const value *value_as_reals(lowering *l, const value *v);
/* The scalar at every place of the shape. */
const value *value_spread(lowering *l, const value *scalar, const value *shape);
/* Applies a function to scalars at once, or lazily to the elements of containers. */
const value *value_map(lowering *l, const ast_expression *expression, element_function *apply,
                       const value **operands);

/* Checks that the first `count` extents agree. The words name the two sides in a message. */
void value_match(lowering *l, const value *x, const value *y, int count, const char *x_words,
                 const char *y_words);
/* The same for all extents, and all parts of tuples. */
void value_match_all(lowering *l, const value *x, const value *y, const char *x_words,
                     const char *y_words);
/* Whether storing the value, element by element, could change what is yet to be read. */
bool value_overlaps(const value *v, const value *place);
