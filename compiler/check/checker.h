/* What the checker's files share. Each groups its functions under its own name. */
#pragma once

#include "base/text.h"
#include "compiler/analysis/functions.h"
#include "compiler/analysis/walk.h"
#include "compiler/check/check.h"
#include "compiler/check/names.h"

#include <string.h>

/* A function as the checker knows it: a definition, or an instance of a generic one. */
typedef struct routine {
    ast_function function; /* First, so that a pointer to one is a pointer to the other. */
    enum { ROUTINE_UNCHECKED, ROUTINE_CHECKING, ROUTINE_CHECKED } state;
    ast_base support_base; /* The written result of a _NAME_support function. */
    LIST(struct routine *) instances, callees;
    const struct routine *reached_from;
    /* A template's parameters that are distributions. Each has its tree as its value, and the
     * number of its first leaf as its slot. */
    ast_variables trees;
} routine;

typedef LIST(routine *) routines;

/* The function, or the program's blocks, being checked. */
typedef struct {
    routine *routine; /* NULL outside functions. */
    ast_block block;
    bool is_library;
    bool is_extended;           /* The additions of .model files apply. */
    const ast_process *process; /* The one whose definition is being checked in priors. */
    name_table variables;
    ast_variables in_scope;
    size_t slot_count;
    int scope_depth, loop_depth;
    ast_statements returns;
} check_frame;

struct checker {
    job *job;
    ast_program *program;
    check_frame *frame;
    name_table user_functions, library_functions, template_instances; /* Each holds routines. */
    name_table complex_functions; /* As the library's, with the overloads for complex numbers. */
    name_table shared_sets;       /* To their first members. */
    name_table priors;            /* To what priors.c knows of a parameter. */
    routines checked;
    bool may_recurse, waives_stan_rules;
    int instance_depth;
    /* The user's call that the library code being checked serves. */
    const ast_expression *user_call;
    /* Where a template is used, and the message if it calls a part that a distribution lacks. */
    span template_use;
    const char *lacking_format;
};

static inline bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool has_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

static inline bool has_suffix(const char *name, const char *suffix) {
    size_t length = strlen(name), tail = strlen(suffix);
    return length > tail && same_text(name + length - tail, suffix);
}

#define LIST_OF(checker, ...)                                                                      \
    node_list(checker, (ast_expression *[]){__VA_ARGS__},                                          \
              COUNT_OF(((ast_expression *[]){__VA_ARGS__})))

/* check.c */
_Noreturn void check_fail(checker *checker, span where, const char *format, ...) PRINTF_LIKE(3, 4);

/* types.c */
#define INT_TYPE ((ast_type){.base = TYPE_INT})
#define REAL_TYPE ((ast_type){.base = TYPE_REAL})
#define VECTOR_TYPE ((ast_type){.base = TYPE_VECTOR})
#define ARRAY_TYPE(element, dimensions) ((ast_type){.base = (element), .depth = (dimensions)})

/* The costs of passing one type for another, of which overloading picks the least sum. */
enum {
    COST_PROMOTION = 1,
    COST_MAPPED_ARGUMENT = 1 << 4,
    COST_GENERIC = 1 << 8,
    COST_MAPPING = 1 << 14,
    COST_STAND_IN = 1 << 16,
    COST_IMPOSSIBLE = 1 << 24
};

bool type_equal(ast_type a, ast_type b);
bool type_is_generic(ast_type type);
bool type_is_numeric(ast_type type); /* It holds ints or reals. */
bool type_is_sequence(ast_type type);
ast_base type_scalar(ast_type type);
ast_type type_with_scalar(ast_type type, ast_base scalar);
/* The same shape, with reals in place of complex numbers, or the reverse. */
ast_type type_as_real(ast_type type);
ast_type type_as_complex(ast_type type);
bool type_any_complex(ast_expressions values);
/* The container that two values give element by element, or void if they do not go together. */
ast_type type_common_shape(ast_type a, ast_type b);
/* What one index leaves. */
ast_type type_element(ast_type type);
int type_cost(ast_type from, ast_type to, bool allows_stand_ins);
/* The type that both convert to, or void. */
ast_type type_join(checker *checker, ast_type a, ast_type b);
/* With its article, as in "an int". */
const char *type_phrase(checker *checker, ast_type type);
const char *type_list(checker *checker, ast_expressions values);
void type_require_rank(checker *checker, ast_type type, span where);

/* nodes.c: checked nodes, made from checked operands. */
ast_expressions node_list(checker *checker, ast_expression *const *items, size_t count);
ast_expression *node_new(checker *checker, ast_expression_kind kind, span where, ast_type type,
                         ast_expressions operands);
ast_expression *node_integer(checker *checker, span where, int64_t value);
ast_expression *node_real(checker *checker, span where, double value);
ast_expression *node_variable(checker *checker, span where, ast_variable *variable);
/* A value of which only the type is known. */
ast_expression *node_placeholder(checker *checker, span where, ast_type type);
ast_expression *node_convert(checker *checker, ast_expression *value, ast_type type);
ast_expression *node_convert_scalars(checker *checker, ast_expression *value, ast_base scalar);
/* Converts, or fails with "<what> must be <type>". */
ast_expression *node_require(checker *checker, ast_expression *value, ast_type type,
                             const char *what);
/* The result takes its labels from an operand that it follows element by element. */
void node_follow(ast_expression *result, const ast_expression *operand);
bool node_is_literal(const ast_expression *node);
double node_literal(const ast_expression *node);
ast_statement *node_statement(checker *checker, span where, ast_statement fields);

/* scopes.c */
ast_variable *scope_find(const checker *checker, const char *name);
void scope_declare(checker *checker, ast_variable *variable, ast_role role);
/* A variable that the user cannot name. */
ast_variable *scope_temporary(checker *checker, const char *name, span where, ast_type type);
size_t scope_open(checker *checker);
void scope_close(checker *checker, size_t mark);
void scope_forget(checker *checker, size_t mark);
ast_role scope_role(const checker *checker);

/* expressions.c */
ast_expression *expression_check(checker *checker, ast_expression *node);
/* As above, but a string is allowed. */
ast_expression *expression_check_or_text(checker *checker, ast_expression *node);
/* As above, for a use of a variable, or of some of its elements, that copes with blanks. */
ast_expression *expression_check_sparing_blanks(checker *checker, ast_expression *node);
ast_expression *expression_check_int(checker *checker, ast_expression *node, const char *what);
void expression_check_all(checker *checker, ast_expressions nodes);

/* operators.c */
ast_expression *operator_check(checker *checker, ast_expression *node);
ast_expression *operator_apply(checker *checker, ast_operator operation, span where,
                               ast_expression *left, ast_expression *right);
ast_expression *operator_check_choice(checker *checker, ast_expression *node);
ast_expression *operator_truth(checker *checker, ast_expression *value);

/* indexing.c */
ast_expression *index_check(checker *checker, ast_expression *node);
ast_expression *index_apply(checker *checker, span where, ast_expression *base,
                            ast_indices indices);
ast_expression *index_one(checker *checker, ast_expression *base, ast_index index);

/* factors.c */
void factor_declare(checker *checker, ast_variable *variable);
/* The factor that an unchecked name, of a factor or of a shared set, stands for; or NULL. */
ast_variable *factor_named(checker *checker, const ast_expression *node);
ast_expression *factor_levels(checker *checker, span where, const ast_variable *factor);
ast_expression *factor_label(checker *checker, const ast_expression *string,
                             const ast_variable *labelled);
const ast_variable *factor_labels_of_size(const ast_expression *size);
const char *factor_title(const ast_variable *factor);
void factor_refuse(checker *checker, const ast_expression *value);
void factor_require_order(const ast_variable *factor, span where);
void factor_check_outcome(checker *checker, const ast_expression *outcome, const char *density);
/* Once all other uses are known, finds the factors that only a matrix reads. */
void factor_find_in_matrices(checker *checker);

/* functions.c */
routines *function_library(checker *checker, const char *name);
/* That leaves out the overloads for complex numbers, if there are others, and this has them all. */
routines *function_library_complex(checker *checker, const char *name);
/* Checking rewrites a body, so each instance of a definition parses its own. */
routine *function_copy(checker *checker, const ast_function *definition);
/* The user's overloads of a name, if the code being checked can see them; or NULL. */
routines *function_user(const checker *checker, const char *name);
bool function_exists(checker *checker, const char *name);
bool function_has_same_parameters(const ast_function *a, const ast_function *b);
void function_check_users(checker *checker);
/* The checked function that a definition gives for these arguments. */
ast_function *function_instance(checker *checker, routine *definition, const ast_expression *call);
void function_find_recursion(checker *checker);

/* overloads.c */
typedef struct {
    routine *definition; /* NULL if no overload fits. */
    ast_map map;
    int cost;
    bool is_ambiguous;
    bool is_by_parts; /* It is for reals, and takes the parts of complex arguments. */
} overload;

overload overload_among(const routines *candidates, ast_expressions arguments, bool may_map,
                        bool allows_stand_ins);
overload overload_in_library(checker *checker, const char *name, ast_expressions arguments,
                             bool allows_stand_ins);
overload overload_find(checker *checker, const char *name, ast_expressions arguments);
ast_expression *overload_call(checker *checker, overload chosen, const char *name, span where,
                              ast_expressions arguments);

/* Whether Stan would differentiate the value, in the block that is being checked. */
bool overload_is_active(const checker *checker, const ast_expression *value);

/* calls.c */
ast_expression *call_check(checker *checker, ast_expression *node);
ast_expression *call_library(checker *checker, const char *name, span where,
                             ast_expressions arguments);
const char *call_normalised_name(checker *checker, const char *name);
bool call_is_density(const char *name);
/* Checks what the name's suffix says of the call's place and of its `|`. */
void call_check_spelling(checker *checker, const ast_expression *node, const char *name);
void call_require_target(checker *checker, const char *what, span where);
void call_require_jacobian(checker *checker, const char *what, span where);

/* builtins.c */
bool builtin_find(const char *name, ast_builtin *builtin);
ast_expression *builtin_apply(checker *checker, ast_builtin builtin, span where,
                              ast_expressions arguments);

/* solvers.c: NULL if the call is not of a function that takes a function. */
ast_expression *solver_check(checker *checker, ast_expression *node);
/* The user's function that the argument at this position names, and a checked call of it. */
const char *solver_function_name(checker *checker, const ast_expression *node, size_t position);
ast_expression *solver_call_given(checker *checker, const ast_expression *node, size_t position,
                                  ast_expressions arguments, ast_type result);

/* laplace.c: NULL or false unless it is an embedded Laplace function. A `~` becomes `target +=`. */
ast_expression *laplace_check(checker *checker, const ast_expression *node, const char *name);
bool laplace_check_tilde(checker *checker, ast_statement *statement);

/* declarations.c */
void declaration_check(checker *checker, ast_statement *statement);
/* Turns `name = value;` into a declaration. */
void declaration_infer(checker *checker, ast_statement *statement);
ast_type declaration_type(checker *checker, const ast_layout *layout);
/* Declares a variable whose layout is checked. */
void declaration_enter(checker *checker, ast_variable *variable, ast_role role);
ast_expression *declaration_size(checker *checker, ast_expression *size);
ast_expression *declaration_bound(checker *checker, ast_expression *bound, ast_type type);

/* statements.c */
void statement_check(checker *checker, ast_statement *statement);
ast_expression *statement_assigned_value(checker *checker, const char *name, ast_type type,
                                         ast_expression *value);
bool statement_always_leaves(const ast_statement *statement);

/* tildes.c */
/* The right side of a `~`, checked. */
typedef struct {
    const char *name, *density_name;
    span where;
    ast_expressions arguments;
    bool is_discrete;
    bool is_reference;
    ast_expression *wrapper;       /* NULL, or a tree whose first family this is. */
    ast_expression *lower, *upper; /* Of the truncation. */
    bool outcome_is_in_bounds;
} distribution;

distribution tilde_distribution(checker *checker, const ast_tilde *tilde);
/* The arguments of its density. */
ast_expressions tilde_arguments(checker *checker, const distribution *dist,
                                ast_expression *outcome);
/* The overload of its density for one row, if its outcome is a scalar; or NULL. */
const ast_function *tilde_scalar_density(checker *checker, const distribution *dist);
/* Fills in the statement, whose outcome is checked. */
void tilde_finish(checker *checker, ast_statement *statement, const distribution *dist);
void tilde_check(checker *checker, ast_statement *statement);
bool tilde_is_distribution(checker *checker, const char *name);
/* Fills in the family of an unchecked call, and checks its arguments. */
void tilde_read_family(checker *checker, const ast_expression *call, distribution *dist);

/* wrappers.c */
/* An example of the arguments, if the name is a wrapper's; else NULL. */
const char *wrapper_usage(checker *checker, const char *name);
_Noreturn void wrapper_fail_usage(checker *checker, const ast_expression *call);
/* The tree of an unchecked call of a wrapper. Its first family goes in `dist`. */
ast_expression *wrapper_read(checker *checker, const ast_expression *call, distribution *dist);
/* Whether the family takes one number at a time, and so can be wrapped. */
bool wrapper_can_hold(checker *checker, const distribution *dist);
/* The density of a wrapped or truncated distribution. With a change, which is the tree of a
 * function of the outcome, the distribution is that of the function's value. */
ast_expression *wrapper_density(checker *checker, const distribution *dist, ast_expression *change,
                                ast_expression *outcome, span where);
/* Whether any wrapper in the tree, which may be NULL, has the fact. */
bool wrapper_has_fact(const ast_expression *tree, fact_kind kind);
bool wrapper_has_open_ends(const ast_expression *tree);

/* left_sides.c */
typedef struct {
    ast_expression *data;   /* A data variable or a part of one; NULL if there is none. */
    ast_expression *change; /* The tree of a one-to-one function of that, or NULL. */
} left_side;

/* Checks an expression in place. If it is a one-to-one function of data, those are not marked as
 * read. */
left_side left_side_check(checker *checker, ast_expression **node);
/* Notes that it is an end of an interval. */
void left_side_open(left_side side);
/* Settles what depends on the rest of the program, such as whether a comparison is an outcome. */
void left_sides_finish(checker *checker);

/* templates.c */
/* A distribution with this density for one row. The operands follow the outcome. */
ast_expression *template_tree(checker *checker, span where, const ast_function *density,
                              ast_expressions operands);
/* Any number of distributions, as one argument. */
ast_expression *template_list(checker *checker, span where, ast_expressions trees);
/* Whether the tree is a list, or is made from other trees. */
bool template_is_wrapper(const ast_expression *tree);
/* Either bound may be NULL. */
ast_expression *template_truncated(checker *checker, ast_expression *tree, ast_expression *lower,
                                   ast_expression *upper);
size_t template_leaf_count(const ast_expression *e);
ast_expression *template_with_leaves(checker *checker, const ast_expression *tree,
                                     ast_expression **leaves);
/* NULL if the library has no such definition. */
const ast_function *template_find(checker *checker, const char *name, size_t parameter_count);
ast_expression *template_call(checker *checker, const ast_function *definition, const char *shown,
                              span where, ast_expressions arguments);
/* Calls a part, such as "rng", of the last operand. */
ast_expression *template_call_part(checker *checker, const char *part, span where,
                                   ast_expressions operands);
/* These give NULL unless the node is one that only a template's body can hold. */
ast_expression *template_check_name(checker *checker, const ast_expression *node);
ast_expression *template_check_call(checker *checker, const ast_expression *node);

/* supports.c */
typedef struct {
    ast_expression *lower, *upper; /* NULL where there is none. */
} bound_expressions;

bound_expressions support_bounds(checker *checker, const distribution *dist);
/* The same for a parameter with these bounds, which choose the turn of an angle. */
bound_expressions support_given_bounds(checker *checker, const distribution *dist,
                                       bound_expressions wanted);
/* The _NAME_support function of a structured support, or NULL; and the first extent it gives. */
const routine *support_structure(checker *checker, const distribution *dist);
ast_expression *support_extent(checker *checker, const distribution *dist);
bound_expressions support_intersect(checker *checker, bound_expressions a, bound_expressions b);
/* Those of the wanted bounds that may cut into the support. */
bound_expressions support_cuts(bound_expressions wanted, bound_expressions support);

/* priors.c */
void priors_check_block(checker *checker, ast_statements *block);
void priors_check_tilde(checker *checker, ast_statement *statement);
void priors_note_assignment(checker *checker, ast_variable *variable, span where);

/* data_rows.c: finds the rows that are coupled, and the columns that pair by position. */
void rows_check(checker *checker);

/* samples.c */

void samples_check(checker *checker);

/* hints.c */
_Noreturn void hint_unknown_variable(checker *checker, const ast_expression *node);
_Noreturn void hint_unknown_function(checker *checker, const char *name, span where);
_Noreturn void hint_unknown_distribution(checker *checker, const char *name, span where);
_Noreturn void hint_no_overload(checker *checker, const char *name, const char *shown, span where,
                                ast_expressions arguments);
/* The visible variable that a name is most likely a misspelling of, as "; did you mean 'x'?". */
const char *hint_nearest_variable(checker *checker, const char *name);
