/* Drawing variables from the distributions that a program gives them. */
#pragma once

#include "compiler/forms/predict/query.h"

typedef struct {
    const ast_variable *variable;
    term_list distributions;
    const value *shape;
    const value *given;   /* NULL, or values for the elements that are not drawn. */
    const value *missing; /* NULL, or 1 at each element that is given only as a blank. */
    const value *keeps;   /* NULL, or 1 at each element that is to stay as it is given. */
    const value *keys;    /* NULL, or the key of each element's own random stream. */
    const struct joint_outcome *joint; /* NULL, or how it is drawn given its first elements. */
    bool is_moved;     /* The given values are its innovations; see innovations.h. */
    bool reads_layout; /* Its drawing needs all that its declaration reads. */

    /* These are set as it is drawn. */
    const value *place, *counts;
} drawn;

typedef LIST(drawn) drawn_list;

/* With the laws that these terms give the variable. */
drawn drawn_new(job *job, const ast_variable *variable, const term_list *terms);
/* With those that the model gives it. */
drawn drawn_own(const model_info *info, const ast_variable *variable);
/* NULL if it is not among them. */
drawn *drawn_find(drawn_list variables, const ast_variable *variable);
/* A parameter with its shape, to be drawn from the model's own terms. */
drawn drawn_parameter(lowering *l, const model_info *info, const ast_variable *variable);
/* The statements that drawing the variables needs. */
slice drawing_slice(const model_info *info, const drawn *variables, size_t count,
                    ast_statements body);
/* The same from an index of the body, as for slice_begin. */
slice drawing_slice_by(slice_index *index, const drawn *variables, size_t count,
                       ast_statements body);

/* Variables that read one another, and so are drawn together. */
typedef struct {
    drawn_list variables;
    bool reads_itself;
    LIST(size_t) places; /* Theirs in the whole list, in order. */
} drawing_group;

typedef LIST(drawing_group) drawing_groups;

/* Each group comes after those that it reads. */
drawing_groups drawing_order(const model_info *info, drawn_list variables, slice_index *index,
                             ast_statements body);
/* Whether the law's draws have the structure, such as a simplex, that its subject is declared with.
 */
bool drawing_suits_constraint(job *job, const term *dist);
/* Whether a piece's elements are flagged. It is an error if only some of them are. */
ir_node *drawing_is_flagged(lowering *l, const value *flags, const ast_variable *variable);
/* Fills the place from `before`, which may be NULL. Where that is NaN it takes the given value, or
 * else 1, since most distributions take that as an argument. */
void drawing_start(lowering *l, const drawn *d, const value *before);
/* Sorts each vector of the variable's place. */
void drawing_sort(lowering *l, const drawn *d);

/* NULL, or why a parameter cannot be drawn from the study's terms, with the place in `where`. With
 * is_conditional it is to be drawn given all the others. */
const char *drawing_refusal(const model_info *info, const ast_variable *parameter,
                            bool is_conditional, span *where);

/* Draws the variables so that each comes after those that it reads, and binds them. Unless
 * is_conditional, a parameter outside its bounds rejects the whole draw. */
void drawing_feed(query *query, drawn_list variables, ast_statements body, bool is_conditional);

/* A checksum is a number that changes with the statement and with any of its arguments. */
typedef enum { GOAL_DRAW, GOAL_MEAN, GOAL_CHECKSUM, GOAL_INNOVATION } drawing_goal;

/* Fills the places, which the caller sets and no statement reads. If that of a factor has
 * a last dimension for its levels, it takes their probabilities. */
void drawing_replicate(query *query, drawn_list variables, ast_statements body, drawing_goal goal);
