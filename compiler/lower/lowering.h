/* What the files of this folder share. */
#pragma once

#include "compiler/analysis/functions.h"
#include "compiler/analysis/terms.h"
#include "compiler/analysis/walk.h"
#include "compiler/lower/lower.h"
#include "compiler/lower/value.h"

/* What is known of a variable outside functions. */
typedef struct {
    const value *known; /* Of data and transformed data: constants and known contents. */
    const data_value *data;
    const char *absence;  /* If the data lack it, the error; `known` then has only its shape. */
    const value *blanks;  /* 1 at each blank cell, or NULL if there is none. */
    const value *present; /* The other cells; of a summarised column, those of every shard. */
    const ast_variable *imputed; /* The parameter that fills the blanks, if one does. */
    const value *blank_rows;     /* Their indices, from 1. */

    const value *shape;      /* Of a variable that is saved with the draws. */
    const label_set *labels; /* For imputed cells, their rows. */
    bool is_listed;
    size_t first_part;  /* Its place among the model's variables, once it is listed. */
    size_t start;       /* Its place in the position, or among the discrete values. */
    const value *given; /* For a parameter that is to be unconstrained. */
} global;

/* The statement outside functions that led to a term, and the outermost one around that. */
typedef struct {
    const ast_statement *statement, *outermost;
} term_origin;

/* One compilation. */
typedef struct unit {
    job *job;
    lower_options options;
    global *globals; /* By slot; imputed parameters have slots after the program's own. */
    size_t slot_count;
    ast_variables declared[BLOCK_COUNT]; /* The variables at the top level of each block. */
    ast_variables imputed;
    ast_statements row_terms; /* Of a sharded program. */
    lowered *model;
    state_form *forms;      /* NULL except in lower_constrained. */
    bool is_symbolic;       /* As given to that. */
    const bool *is_counted; /* NULL except in lower_jacobian. */
    const dependencies *dependencies;
    LIST(term_origin) term_origins;
    random_stream random;
    size_t frame_count, spill_count, depth;
} unit;

/* Says where to find a value that the machine holds briefly in a spill slot. */
typedef struct {
    const value *shape; /* Only its types and ranks count. */
    ir_node *tokens;  /* A real for each leaf, through which differentiation sees the value flow. */
    ir_node *extents; /* SHAPE_MAX_RANK integers for each leaf. */
    size_t first_spill;
} spill_handle;

/* A value that branches give to the block that holds them. */
typedef struct {
    ir_block *home;
    const value *place;   /* For values whose extents are known at home. */
    spill_handle spilled; /* For the rest. */
    ir_node *was_spilled;
} merge;

/* The body of a function or a loop, which a statement may leave early. */
typedef struct region {
    struct region *outer; /* NULL for a function's body. */
    ir_block *block;
    ir_node *left;    /* A cell that is 1 once the rest is to be skipped; made when needed. */
    ir_node *running; /* The flag of a loop that can stop early. */
    bool has_return;
} region;

/* What decides the terms that the densities within a call leave out. See unnormalised.c. */
typedef struct {
    bool is_unnormalised;
    const bool *is_fixed; /* For each argument. */
    bool are_all_fixed;
} call_manner;

/* One inlined call, or the program's blocks. */
typedef struct call_frame {
    struct call_frame *caller;
    const ast_function *function;
    size_t number;
    const value **slots;
    region *region;
    const value *result; /* When no branch lies around the return. */
    merge results;
    call_manner manner;
} call_frame;

typedef enum {
    PURPOSE_SCRATCH, /* Work on data that runs once, now. */
    PURPOSE_DENSITY,
    PURPOSE_OUTPUT,
    PURPOSE_CENSUS, /* Counting the priors of each element. */
    PURPOSE_UNCONSTRAIN,
    PURPOSE_CALLBACK
} purpose;

/* A recursive function that has been made callable. */
typedef struct {
    const ast_function *function;
    size_t number, first_spill;
} callable;

/* The functions of one IR program. */
typedef struct {
    ir_program program;
    LIST(callable) callables;
} assembly;

/* One IR function that is being built. */
struct lowering {
    ir_builder b;
    job *job;
    unit *unit;
    assembly *assembly;
    size_t number;
    purpose purpose;
    call_frame *frame;
    const char *callee; /* Within the library, what the user called; it starts each message. */
    term_origin origin;
    ir_node *position, *discrete;
    ir_node *target, *jacobian; /* NULL where the density is not wanted. */
    ir_node *row;               /* If set, the parameters are read from this output row instead. */
    /* If set, it sees each statement outside functions, and returns whether it has dealt with it.
     */
    bool (*intercept)(lowering *l, const ast_statement *statement);
    void *context;
    const value **prior_counts; /* By slot, in a census. */
    size_t inlined_recursions;
    bool marks_limits;  /* A draw that is too large to hold is RUN_UNDEFINED, and no rejection. */
    bool read_stand_in; /* Scratch work asked for a value that only a draw can have. */
};

/* function.c */

/* Starts a function. With no assembly it is the first of a new one. */
lowering *function_begin(unit *unit, assembly *assembly, purpose purpose, const char *name,
                         const ir_argument *arguments, size_t argument_count);
void function_end(lowering *l, bool needs_derivative);
call_frame *function_push_frame(lowering *l, const ast_function *function, size_t slot_count);
void function_bind(lowering *l, const ast_variable *variable, const value *v);
/* The variable as a place. Scratch work gets an unset stand-in for what it cannot know. */
const value *function_look_up(lowering *l, const ast_variable *variable);
/* Counts one more level of nested statements, expressions and calls, up to a limit. */
void function_descend(lowering *l);
void function_ascend(lowering *l);
/* Points new nodes at a place, unless it is the library's. Returns the place before. */
span function_point_at(lowering *l, span where);

/* evaluate.c: running scratch functions. */

lowering *evaluate_begin(unit *unit, span where);
/* Ends and runs the function, and replaces each value by its result. Returns NULL, or the cause of
 * a failure and its place. */
const char *evaluate_try(lowering *l, const value **values, size_t count, void *const *arguments,
                         span *where);
/* The same, but a failure fails the job. */
void evaluate_values(lowering *l, const value **values, size_t count);
/* Returns NULL if the value depends on a draw. */
const value *evaluate_expression(unit *unit, const ast_expression *expression);
/* Known contents, which must be a job block, as a value. */
const value *evaluate_contents(lowering *l, const value *shape, const void *contents,
                               const char *name);
/* The element at a place in the dense order of a result. */
ir_scalar evaluate_element(const value *known, size_t element);

/* unnormalised.c */

call_manner unnormalised_manner(lowering *l, const ast_expression *call, bool is_tilde);
/* Takes the terms that Stan leaves out from the result of a call. */
const value *unnormalised_result(lowering *l, const ast_expression *call, call_manner manner,
                                 const value **arguments, const value *whole);

/* message.c */

/* A check. In the formatted text, each {} stands for one of the values. */
void message_require(lowering *l, ir_node *condition, run_status failure, ir_node *const *values,
                     const char *format, ...) PRINTF_LIKE(5, 6);
#define VALUES(...) ((ir_node *[]){__VA_ARGS__})
/* A print, reject or fatal_error statement, which happens only if the condition holds. */
void message_statement(lowering *l, const ast_statement *statement, ir_node *condition);
/* "[{}, {}]" for a rank of 2. */
const char *message_indices(lowering *l, int rank);
/* "name[2, North]" for an element in the dense order. */
const char *message_element(job *job, const char *name, const shape *shape, bool is_matrix,
                            size_t element);

/* branch.c */

/* Sends new nodes to another block, and returns the one before. */
ir_block *branch_move_to(lowering *l, ir_block *block);
/* An integer that starts at 0, in the given block. */
ir_node *branch_flag(lowering *l, ir_block *block);
void branch_set(lowering *l, ir_node *flag, bool to);
ir_node *branch_is_set(lowering *l, ir_node *flag);
/* If the current side of a branch only computes values, moves them in front of the branch. */
bool branch_speculate(lowering *l, bool allows_costly);
void branch_give(lowering *l, merge *m, const value *v);
const value *branch_take(lowering *l, merge *m, ast_type type);
const value *branch_logic(lowering *l, const ast_expression *expression);
const value *branch_choice(lowering *l, const ast_expression *expression);

/* spill.c: carrying values of any size out of a branch or a call. */

/* The handle has room for this many more tokens than the value has leaves. */
spill_handle spill_new(lowering *l, const value *shape, size_t more_tokens);
void spill_put(lowering *l, spill_handle where, const value *v);
const value *spill_take(lowering *l, spill_handle where);

/* packing.c: handing values to a function that is not inlined. */

typedef enum { PACK_ACTIVE, PACK_PASSIVE, PACK_INTEGERS, PACK_COUNT } pack_kind;

typedef struct {
    ir_node *buffers[PACK_COUNT], *sizes[PACK_COUNT];
} pack;

/* The values that are to be handed over, and how. */
typedef struct {
    const value **values;
    size_t count;
    const bool *is_passive; /* For each value; NULL if all the reals are active. */
    bool shares_constants;  /* Constants and known contents are compiled into the function. */
} pack_request;

pack packing_pack(lowering *l, const pack_request *load);
/* Within the function, the values again. Of the request's it reads only shapes and constants. */
const value **packing_unpack(lowering *l, const pack_request *load, ir_node *const *buffers);

/* expression.c, operator.c, indexing.c, builtins.c */

const value *lower_expression(lowering *l, const ast_expression *expression);
ir_node *lower_scalar(lowering *l, const ast_expression *expression, ir_type type);
const value **lower_operands(lowering *l, const ast_expression *expression);
/* Like lower_expression, but it reads nothing of a variable or of its parts. */
const value *lower_place(lowering *l, const ast_expression *expression);
const value *lower_operator(lowering *l, const ast_expression *expression);
const value *lower_indices(lowering *l, const value *base, const ast_expression *expression);
const value *lower_builtin(lowering *l, const ast_expression *expression);
/* Checks an extent that is to be allocated. */
ir_node *lower_extent(lowering *l, ir_node *extent, const char *name);

/* call.c, primitive.c, solver.c, recursion.c */

const value *lower_call(lowering *l, const ast_expression *call);
/* The call, on operands that are lowered already. It may change the array. */
const value *call_mapped(lowering *l, const ast_expression *call, const value **arguments);
/* One call of the function itself, with no vectorising. */
const value *call_once(lowering *l, const ast_expression *call, const value **arguments);
/* The same, where it may be the density of a `~` statement. */
const value *call_density(lowering *l, const ast_expression *call, const value **arguments,
                          bool is_tilde);
const value *call_inline(lowering *l, const ast_function *function, const value **arguments);
/* Opens the loop of a call that is mapped over its first dimension, and replaces each mapped
 * argument by its element. Returns the index. */
ir_node *call_begin_mapping(lowering *l, const ast_expression *call, const value **arguments);
/* Calls a library function. Its messages start with the subject. */
const value *call_library_named(lowering *l, const char *name, const char *subject,
                                const ast_type *types, const value **arguments, size_t count);
/* The same for a call that the checker has resolved. */
const value *call_resolved(lowering *l, const ast_expression *call, const char *subject,
                           const value **arguments);
const value *lower_primitive(lowering *l, const ast_function *function, const value **arguments);
const value *lower_solver(lowering *l, const ast_expression *solve);
bool recursion_can_inline(lowering *l, const ast_function *function);
const value *recursion_call(lowering *l, const ast_function *function, const value **arguments);

/* complex.c */

const value *complex_promote(lowering *l, const value *real);
/* Either part may be a scalar, which then stands for every element. */
const value *complex_join(lowering *l, const value *real, const value *imaginary);
/* A call that takes the parts of its operands, or that maps over complex elements. */
const value *complex_call_by_parts(lowering *l, const ast_expression *call,
                                   const value **arguments);
const value *complex_call_by_element(lowering *l, const ast_expression *call,
                                     const value **arguments);
/* Data and draws give the two parts a dimension of their own, for which there must be room. */
void complex_require_room(lowering *l, const value *shape, span where);
/* The known value of this shape, from reals in which a last index picks the part. */
const value *complex_from_pairs(lowering *l, const value *shape, const double *pairs,
                                const char *name);

/* statement.c, assignment.c */

void lower_statement(lowering *l, ast_statement *statement);
void lower_body(lowering *l, ast_statement *body);
void lower_declaration(lowering *l, const ast_variable *variable);
void lower_assignment(lowering *l, const ast_statement *statement);

/* density.c */

void density_add(lowering *l, const ast_statement *statement);
/* Adds a term to the model's. Returns NULL, or what its elements are to be marked with. */
const ir_term *density_list_term(lowering *l, const term *own);
void density_mark_element(lowering *l, const ir_term *term, const value **arguments, size_t count);
bool density_has_normal_marginals(job *job, const char *distribution);
/* Opens loops over the outcome of such a distribution, unless that is known, and returns how many.
 * The three operands are then an element, its mean and its standard deviation. */
int density_begin_marginals(lowering *l, const char *distribution, const value **arguments,
                            ir_node **operands);
/* Where a term's outcome lies within another value that has its variable's shape. */
const value *density_locate(lowering *l, const ast_expression *outcome, const value *whole);
void density_list_dependencies(unit *unit);

/* layout.c: declared sizes and constraints. */

/* A part of a variable that is not a tuple. It may be complex. */
typedef struct {
    const char *name;
    const ast_layout *layout; /* NULL if the variable has none. */
    const value *value;
    ir_node *skipped; /* How many leading elements of the variable the value leaves out, or NULL. */
} leaf;

typedef LIST(leaf) leaf_list;

/* Parts of tuples are named with the separator and a number. */
leaf_list layout_leaves(lowering *l, const ast_variable *variable, const value *v, char separator);
/* The same, with the two parts of a complex value as "z.real" and "z.imag". */
leaf_list layout_real_leaves(lowering *l, const ast_variable *variable, const value *v);
/* With is_constant the extents are worked out now. */
const value *layout_shape(lowering *l, const ast_variable *variable, bool is_constant);
/* The number of array dimensions of a leaf. */
int layout_depth(leaf part);
/* A bound, an offset or a multiplier, checked against the leaf's extents; NULL if there is none. */
const value *layout_bound(lowering *l, leaf part, const ast_expression *bound);
ir_node *layout_bound_at(lowering *l, leaf part, const value *bound, ir_node *const *at);
void layout_check_bounds(lowering *l, leaf part);
void layout_check_structure(lowering *l, leaf part);
/* The constant extents of a leaf, with the labels that its variable gives them. */
shape layout_describe(lowering *l, const ast_variable *variable, const value *v);
/* Both checks, for each part of a variable. */
void layout_check(lowering *l, const ast_variable *variable, const value *v);

/* binding.c */

/* Reads and checks the data block's variables. */
request_list binding_requests(lowering *l);
/* NULL, or the simulated elements that take the place of an outcome's. */
const void *binding_simulated(const unit *unit, const ast_variable *variable);
void binding_read_data(unit *unit);
/* Checks one variable's data against its declaration, and makes it known. */
const value *binding_take(lowering *l, const ast_variable *variable, const value *shape,
                          const data_value *data);
/* A stand-in for data that were not given. */
const value *binding_zeros(lowering *l, const value *shape);
/* Sets the values that the files give these parameters, and checks their extents. */
void binding_read_parameters(unit *unit, data_files *files, const ast_variables *variables);
/* Fails with the place of a column's first blank cell. */
_Noreturn void binding_refuse_blank(lowering *l, const ast_variable *variable, const char *reason);
/* The labels that a factor or a column matrix gives a dimension. */
const label_set *binding_labels(const unit *unit, const ast_variable *variable);

/* transform.c: between a parameter and its unconstrained values. */

size_t transform_size(const ast_layout *layout, const value *shape);
/* The views of a buffer that hold the unconstrained values, in Stan's order. */
const value *transform_locate(lowering *l, const ast_layout *layout, const value *shape,
                              ir_node *buffer, size_t start);
/* The description gives the bounds that are constant. */
const value *transform_constrain(lowering *l, leaf part, const model_variable *description,
                                 const value *free);
void transform_unconstrain(lowering *l, leaf part, const value *free);

/* saved.c: the variables of a draw. */

const value *saved_declare_parameter(lowering *l, const ast_variable *variable);
/* Stores a parameter's unconstrained values in the argument after the position and the discrete
 * values; an integer's go in the next. */
void saved_unconstrain(lowering *l, const ast_variable *variable, const value *given);
/* The constant shape of a derived or generated quantity, whose initial value may be NULL. */
const value *saved_shape(lowering *l, const ast_variable *variable, const value *initial);
/* Adds the variable to the model's, unless it is there. */
void saved_list(lowering *l, const ast_variable *variable);
/* The value of a column whose blanks are parameters. */
const value *saved_impute(lowering *l, const ast_variable *column);
/* A value with these constant extents in a buffer, with the first index varying fastest. */
const value *saved_place(lowering *l, const value *shape, ir_node *buffer, size_t offset);
/* Where the variable lies in an output row. */
const value *saved_locate(lowering *l, const ast_variable *variable, ir_node *row);
void saved_write(lowering *l, const ast_variable *variable, ir_node *row);
