/* What the parts of the C generator share. */
#pragma once

#include "compiler/backend/native/budget.h"
#include "compiler/backend/native/generate.h"

typedef struct {
    job *job;
    const lanes_routines *routines;
    int width;

    text members; /* Of the table of links. */
    LIST(native_link) links;
    LIST(const char *) link_names;
    LIST(size_t) named_functions; /* The links that are shared by name. */

    const ir_function *function;
    const budgeted_function *budgeted;
    text body;
    int depth;
    span last_place;
    int last_line;
    const char **names;     /* By node id. */
    uint32_t *step_numbers; /* By node id, for loops in lanes. */
    /* By node id, for the values that a later part of the function uses. */
    bool *outlives_part;
    const char **declarations;
    int64_t fixed_top, fixed_count, local_count;
} c_writer;

/* A line that ends with an opening brace indents those after it, until one starts by closing it. */
void writer_line(c_writer *w, const char *format, ...) PRINTF_LIKE(2, 3);
/* Notes the node's line in the model, if that has changed. */
void writer_place(c_writer *w, const ir_node *node);

/* An expression for a value or a buffer. */
const char *writer_name(c_writer *w, const ir_node *node);
const char *writer_type(ir_type type);
/* The member of `union value` that holds it. */
const char *writer_member(const ir_node *node);

/* Each returns the expression for a new link. A declaration has %s where the name goes. */
const char *writer_link(c_writer *w, const char *declaration, const char *stem, native_link value);
const char *writer_link_function(c_writer *w, const char *declaration, const char *name,
                                 void (*function)(void));

/* An expression from a table of operations, with a, b and c replaced. */
const char *writer_fill_in(c_writer *w, const char *pattern, const char *const *operands);
const char *writer_arithmetic(c_writer *w, ir_op op, const char *const *operands);

/* A call of machine_perform. */
const char *writer_perform(c_writer *w, const ir_node *node, const char *values);
/* Ends a round by looking for an interrupt, if the loop may be long. */
void writer_poll(c_writer *w, const ir_node *loop);

/* Sets aside scalars in the call's fixed memory, and returns their offset. */
int64_t writer_reserve(c_writer *w, int64_t count);

/* Returns the first buffer that came from the machine's stack, or NULL. */
const ir_node *write_nodes(c_writer *w, ir_node *const *nodes, size_t count);
void write_lanes(c_writer *w, const ir_node *loop);
/* A scalar loop or a branch, with a call of write_inner for each of its blocks. */
void write_control(c_writer *w, const ir_node *node,
                   void (*write_inner)(void *context, const ir_block *block), void *context);
/* Gives back a buffer from the machine's stack, and all that were taken after it. */
void write_release(c_writer *w, const char *buffer);
/* Writes the function's body as C functions, and returns the names of those to call in turn. */
name_list write_parts(c_writer *w, size_t routine);
