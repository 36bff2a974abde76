/* The loop IR: scalar SSA values in structured loops and branches, and flat buffers that never
 * alias. There are no phi nodes; a variable that changes is a buffer of one element. ops.def says
 * what each operation means. */
#pragma once

#include "base/list.h"
#include "base/source.h"
#include "base/status.h"
#include "base/text.h"

typedef enum { IR_VOID, IR_REAL, IR_INT, IR_BOOL } ir_type;

typedef enum {
#define IR_ARITHMETIC(op, ...) IR_##op,
#define IR_MATHS(op, ...) IR_##op,
#define IR_OTHER(op, ...) IR_##op,
#include "compiler/ir/ops.def"
    IR_OP_COUNT
} ir_op;

/* A value, or an element of a buffer. A boolean is the integer 0 or 1. */
typedef union {
    double real;
    int64_t integer;
} ir_scalar;

typedef struct {
    const char *name;
    enum { IR_CLASS_ARITHMETIC, IR_CLASS_MATHS, IR_CLASS_OTHER } class;
    int arity; /* This and the types are for arithmetic and maths only. */
    ir_type result, operands[3];
} ir_op_info;

extern const ir_op_info ir_ops[IR_OP_COUNT];

/* Known contents. They have JOB_BLOCK_SLACK readable bytes past their end. */
typedef struct {
    ir_type type;
    size_t count;
    const ir_scalar *values;
    int64_t low, high; /* The range of integer contents. */
    bool is_finite;
    const char *name;
} ir_data;

/* The text of a check or a print is pieces[0], a value, pieces[1], ..., and a last piece. A print
 * adds its text to the machine's pending line, and shows that line if it ends it. A failed check
 * reports the pending line and then its own text, which is how a message comes to hold a vector. */
typedef struct {
    const char *const *pieces;
    run_status failure; /* For a check. */
    bool ends_line;     /* For a print. */
} ir_message;

typedef struct {
    size_t index; /* Among the model's terms. */
    const char *distribution;
    size_t location, scale; /* The numbers of those operands, or 0 if it has none. */
    bool is_on_log_scale;   /* They are those of the outcome's log. */
} ir_term;

/* An integer buffer that is to be NaN holds INT32_MIN, as in Stan. */
typedef enum { IR_FILL_NONE, IR_FILL_ZERO, IR_FILL_NAN } ir_fill;

typedef struct ir_node ir_node;
typedef struct ir_block ir_block;
typedef struct ir_function ir_function;
typedef LIST(ir_node *) ir_nodes;

/* What an operation needs besides its operands. */
typedef union {
    ir_scalar constant;
    const ir_data *data;
    size_t number; /* Of an argument, a function or a record's log. */
    ir_fill fill;
    const ir_message *message;
    const struct special_info *special;
    const struct kernel_info *kernel;
    const ir_term *term;
    bool in_lanes;  /* A `for` that runs as vector code. */
    bool is_pooled; /* A logarithm in such a loop, of which only the sum over rounds matters. */
} ir_detail;

struct ir_node {
    ir_op op;
    ir_type type; /* Of the value, or of a buffer's elements. */
    uint32_t id;  /* Dense within its function, so that passes can keep arrays by id. */
    uint32_t operand_count;
    ir_node **operands;
    ir_detail detail;
    ir_block *body, *other;
    ir_block *block; /* The one that holds it; a leaf's is its function's body. */
    /* If set, a boolean from earlier: where that is false, this pure value may be anything. Only
     * the last pass sets it, and copies lose it. */
    ir_node *need;
    ir_node *first_user; /* For the builder: the first shared value whose newest operand it is. */
    /* Whether it is a pure function of constants, known contents and loop indices. */
    bool is_known;
    int64_t low, high; /* The range of an integer or a boolean. */
    const char *name;  /* The user's, or NULL. */
    span where;        /* In the user's program, never in the library. */
};

struct ir_block {
    ir_nodes nodes;
    ir_node *owner; /* NULL for a function's body. */
    ir_node *index; /* For the body of a `for`; it is not among the nodes. */
    ir_block *parent;
    int depth;
    bool is_open; /* Still being built. */
};

typedef enum {
    IR_INPUT,  /* Read only, with no derivative wanted. */
    IR_ACTIVE, /* Read only; derivatives are taken by it. */
    IR_OUTPUT, /* Written. */
    IR_SUM     /* One real that the caller zeroes and the function adds to: a log density. */
} ir_role;

typedef struct {
    const char *name;
    ir_type type;
    ir_role role;
    int64_t size; /* Or -1 when only the caller knows. */
} ir_argument;

struct ir_function {
    const char *name;
    const ir_argument *arguments;
    size_t argument_count;
    ir_block *body;
    uint32_t node_count;
    /* It has complex numbers, so the sign of a zero may choose the side of a branch cut. */
    bool keeps_zeros;
    bool is_callback; /* A solver calls it. */
};

/* Functions are numbered in the order that they were added, and keep their numbers through every
 * pass. A derivative takes its function's arguments, and then an adjoint for each real one that is
 * active or an output, in order. It computes the outputs and sums too, adds to the adjoints of the
 * active arguments, consumes those of the outputs, and gives every sum an adjoint of 1. */
typedef struct {
    const ir_function *function;
    const ir_function *derivative; /* NULL until it is made, and for functions that need none. */
    bool needs_derivative;
    /* For a function that runs one block of a loop: how many blocks there are, and the routine that
     * the loop came from, numbered as in compiler/backend/machine/machine_state.h. Otherwise both
     * are zero.
     */
    int64_t block_count;
    size_t caller;
} ir_entry;

typedef struct ir_lazy_source ir_lazy_source;

typedef struct {
    LIST(ir_entry) entries;
    const ir_lazy_source *lazy; /* NULL if there is none. */
} ir_program;

/* Derivatives that are compiled only when they are first called. */
typedef enum {
    /* Slower, but they stay finite where only a value on the way is infinite. */
    IR_CAREFUL,
    /* Those of each density's tangent, which add its Hessian times the direction to the adjoint.
     * The program has no other routine, and lacks even these where a kernel has no rule. */
    IR_SECOND_ORDER,
    IR_LAZY_KINDS
} ir_lazy_kind;

/* Makes the same program with such derivatives. */
struct ir_lazy_source {
    ir_program *(*make)(job *job, const ir_lazy_source *source, ir_lazy_kind kind);
};

#define IR_EACH(node, block)                                                                       \
    for (ir_node **at_##node = (block)->nodes.items, *node;                                        \
         at_##node && at_##node < (block)->nodes.items + (block)->nodes.count &&                   \
         (node = *at_##node, true);                                                                \
         at_##node++)

#define IR_EACH_REVERSED(node, block)                                                              \
    for (ir_node **at_##node = (block)->nodes.count ? (block)->nodes.items + (block)->nodes.count  \
                                                    : NULL,                                        \
                 *node;                                                                            \
         at_##node && at_##node > (block)->nodes.items && (node = *--at_##node, true);)

/* The blocks of a loop or a branch, and the buffers that a node may change. */
#define IR_EACH_INNER(inner, node)                                                                 \
    for (ir_block * (inner) = (node)->body; (inner);                                               \
         (inner) = (inner) == (node)->body ? (node)->other : NULL)
#define IR_EACH_WRITTEN(buffer, node)                                                              \
    for (ir_node **at_##buffer = (node)->operands, *(buffer);                                      \
         at_##buffer < (node)->operands + (node)->operand_count; at_##buffer++)                    \
        if ((buffer) = *at_##buffer, ir_writes_operand(node, at_##buffer - (node)->operands))

/* Takes over values, which must be a job block. */
const ir_data *ir_data_new(job *job, ir_type type, const void *values, size_t count,
                           const char *name);

/* The value of an arithmetic, maths or special operation; detail is used only by the last. */
ir_scalar ir_fold(ir_op op, ir_detail detail, const ir_scalar *operands, size_t count);

/* The same for many rows, with an array for each operand. */
void ir_fold_rows(ir_op op, ir_detail detail, const ir_scalar *const *operands, size_t row_count,
                  ir_scalar *results);

/* The operation that does the same to integers held as reals, or else the one given. */
ir_op ir_real_form(ir_op op);

/* Removes an effect from its block. */
void ir_remove(ir_node *effect);

/* The operation with this name that the library may declare as a primitive, or IR_OP_COUNT. */
ir_op ir_op_find(const char *name);

static inline bool ir_is_constant(const ir_node *node) {
    return node->op == IR_CONSTANT;
}

static inline bool ir_is_integer(const ir_node *node, int64_t value) {
    return ir_is_constant(node) && node->type != IR_REAL && node->detail.constant.integer == value;
}

static inline bool ir_is_real(const ir_node *node, double value) {
    return ir_is_constant(node) && node->type == IR_REAL && node->detail.constant.real == value;
}

static inline bool ir_is_leaf(const ir_node *node) {
    return node->op >= IR_CONSTANT && node->op <= IR_NONE;
}

static inline bool ir_is_buffer(const ir_node *node) {
    return node->op == IR_DATA || node->op == IR_ARGUMENT || node->op == IR_ALLOC;
}

/* Arithmetic, maths and special functions. */
static inline bool ir_is_pure(const ir_node *node) {
    return ir_ops[node->op].class != IR_CLASS_OTHER || node->op == IR_SPECIAL;
}

static inline bool ir_is_costly(const ir_node *node) {
    return ir_ops[node->op].class == IR_CLASS_MATHS || node->op == IR_SPECIAL;
}

static inline bool ir_is_write(const ir_node *node) {
    return node->op == IR_STORE || node->op == IR_ACCUMULATE;
}

static inline bool ir_is_access(const ir_node *node) {
    return node->op == IR_LOAD || ir_is_write(node);
}

/* Whether a buffer's contents stay the same while the function runs. */
bool ir_is_read_only(const ir_function *function, const ir_node *buffer);
bool ir_is_sum(const ir_function *function, const ir_node *buffer);
/* Whether it is no callback, and any of its arguments is a sum. */
bool ir_is_density(const ir_function *function);
/* Whether it has an effect, other than on a buffer, that must keep its place in the order. */
bool ir_has_ordered_effect(const ir_node *node);
/* Whether the node may change the buffer that is its operand at this position. */
bool ir_writes_operand(const ir_node *node, size_t position);
/* A buffer's size, or -1 if it is not a constant. */
int64_t ir_buffer_size(const ir_function *function, const ir_node *buffer);
/* Whether the index's range lies within the buffer. */
static inline bool ir_is_in_bounds(const ir_function *function, const ir_node *buffer,
                                   const ir_node *index) {
    return index->low >= 0 && index->high < ir_buffer_size(function, buffer);
}
/* What each element of an allocated buffer starts as, if it is filled. */
ir_scalar ir_fill_value(const ir_node *alloc);
/* Whether inner is outer or lies inside it. */
bool ir_block_within(const ir_block *inner, const ir_block *outer);

/* Calls visit for every node in the block and the blocks inside it, in program order. */
void ir_walk(const ir_block *block, void (*visit)(void *context, ir_node *node), void *context);
/* The same for one node and the blocks inside it. */
void ir_walk_node(ir_node *node, void (*visit)(void *context, ir_node *node), void *context);

void ir_print(job *job, text *out, const ir_function *function);

static inline bool ir_has_adjoint(const ir_argument *argument) {
    return argument->type == IR_REAL &&
           (argument->role == IR_ACTIVE || argument->role == IR_OUTPUT);
}
