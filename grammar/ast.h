/* The syntax tree. The parser builds it; the checker fills in the rest and rewrites it, in place,
 * to a small core. The comments describe the checked tree, in which a node may be shared. Whatever
 * is marked "parsed only" does not survive checking. */
#pragma once

#include "base/list.h"
#include "base/shape.h"
#include "base/source.h"
#include "base/text.h"

typedef struct ast_expression ast_expression;
typedef struct ast_statement ast_statement;
typedef struct ast_variable ast_variable;
typedef struct ast_function ast_function;
typedef LIST(ast_expression *) ast_expressions;
typedef LIST(ast_statement *) ast_statements;
typedef LIST(ast_variable *) ast_variables;
typedef LIST(ast_function *) ast_functions;

/* Types */

typedef enum {
    TYPE_VOID,
    TYPE_INT,
    TYPE_REAL,
    TYPE_VECTOR,
    TYPE_ROW_VECTOR,
    TYPE_MATRIX,
    TYPE_COMPLEX, /* These four are in the order of the four before them. */
    TYPE_COMPLEX_VECTOR,
    TYPE_COMPLEX_ROW_VECTOR,
    TYPE_COMPLEX_MATRIX,
    TYPE_TUPLE,
    TYPE_STRING, /* Only in print, reject and fatal_error. */
    /* The library's generic types, parsed only. */
    TYPE_AUTO,
    TYPE_ANY,
    TYPE_CONTAINER,
    TYPE_SEQUENCE,
    TYPE_REALS,
    TYPE_INTS,
    TYPE_VECTORS,
    TYPE_COMPLEXES,
    TYPE_LIST,
    TYPE_DISTRIBUTION /* See compiler/check/templates.c. */
} ast_base;

typedef struct ast_type {
    ast_base base;
    int depth; /* Of the arrays around the base. */
    const struct ast_type *parts;
    size_t part_count;
    /* For the codes of a factor, its declaration; for a shared set, that of the first member. */
    const ast_variable *factor;
} ast_type;

/* A single int or real. */
static inline bool ast_is_scalar(ast_type type) {
    return type.depth == 0 && (type.base == TYPE_INT || type.base == TYPE_REAL);
}

static inline bool ast_is_complex(ast_base base) {
    return base >= TYPE_COMPLEX && base <= TYPE_COMPLEX_MATRIX;
}

/* The base of a complex value's real part. Any other base stays as it is. */
static inline ast_base ast_real_base(ast_base base) {
    return ast_is_complex(base) ? base - (TYPE_COMPLEX - TYPE_REAL) : base;
}

/* Whether lowering holds the value as several containers of numbers. */
static inline bool ast_has_parts(ast_type type) {
    return type.base == TYPE_TUPLE || ast_is_complex(type.base);
}

/* The number of indices that reach a number or a tuple. It is at most SHAPE_MAX_RANK. */
static inline int ast_rank(ast_type type) {
    ast_base base = ast_real_base(type.base);
    return type.depth + (base == TYPE_VECTOR || base == TYPE_ROW_VECTOR) +
           2 * (base == TYPE_MATRIX);
}

/* Where the labels of each dimension come from, array dimensions first: a factor gives its levels,
 * a column matrix its headers, and NULL none. */
typedef struct {
    const ast_variable *of[SHAPE_MAX_RANK];
} ast_labels;

typedef enum {
    CONSTRAINT_NONE,
#define CONSTRAINT(name, keyword, base, fewest, most, transform) CONSTRAINT_##name,
#include "grammar/constraints.def"
#undef CONSTRAINT
    CONSTRAINT_COUNT
} ast_constraint;

typedef struct {
    const char *keyword, *transform;
    ast_base base;
    size_t fewest_sizes, most_sizes;
} ast_constraint_row;

extern const ast_constraint_row ast_constraints[CONSTRAINT_COUNT];

/* A type with its sizes and constraints. */
typedef struct ast_layout {
    span where;
    ast_base base;
    ast_constraint constraint;
    ast_expressions dimensions; /* Of the arrays, outermost first. */
    ast_expressions sizes;      /* One for a vector and two for a matrix, even a square one. */
    /* Each is NULL, a scalar, or a container with the extents of the whole variable. Their elements
     * are int for an int variable and real otherwise. Bounds may also accompany CONSTRAINT_ORDERED,
     * in priors: they are then scalars, and the value is the bounds' transform of an ordered one.
     */
    ast_expression *lower, *upper, *offset, *multiplier;
    LIST(struct ast_layout *) parts; /* Of a tuple. */
    bool is_checked;
} ast_layout;

/* Variables */

typedef enum {
    BLOCK_FUNCTIONS,
    BLOCK_DATA,
    BLOCK_TRANSFORMED_DATA,
    BLOCK_PARAMETERS,
    BLOCK_TRANSFORMED_PARAMETERS,
    BLOCK_PRIORS,
    BLOCK_LIKELIHOOD,
    BLOCK_MODEL,
    BLOCK_GENERATED_QUANTITIES,
    BLOCK_COUNT
} ast_block;

typedef enum {
    VARIABLE_LOCAL, /* Also the top level of likelihood and model. */
    VARIABLE_LOOP,
    VARIABLE_ARGUMENT, /* Never assigned to. */
    VARIABLE_DATA,
    VARIABLE_TRANSFORMED_DATA,
    /* These three are saved with the draws, in the order of their declarations. */
    VARIABLE_PARAMETER, /* In parameters or priors. It is discrete if its base is TYPE_INT. */
    VARIABLE_DERIVED,   /* In transformed parameters or priors. */
    VARIABLE_GENERATED
} ast_role;

typedef enum { COLUMN_NONE, COLUMN_NUMBER, COLUMN_DATE, COLUMN_MATRIX, COLUMN_FACTOR } ast_column;

typedef struct {
    const char *text;
    span where;
} ast_word;

typedef name_list ast_strings;

/* `name ~ kind(input, ...)`, which the checker has replaced by the statements of its definition. */
typedef struct {
    const char *name, *kind;
    span input;
    const char *calendar; /* "days", "weeks" or "months" if the input counts those, or NULL. */
    const ast_variable *factor; /* If there is a function for each of its levels. */
    /* Transformed data: a matrix with the level and the input of each value. NULL for a map. */
    const ast_variable *points;
    const ast_variable *values;          /* Saved with the draws, under the name. */
    const ast_variable *rows;            /* The local that the name stands for in the program. */
    LIST(const ast_variable *) declared; /* All its variables, and those of a process within it. */
    /* A call that draws `rows` from new values of the data among its operands. It is NULL if the
     * value of `rows` treats each row by itself. */
    const ast_expression *for_new_rows;
    const char *missed; /* This and the next are as in runtime/model/process.h. */
    double tolerance;
} ast_process;

struct ast_variable {
    const char *name;
    span where;
    ast_type type;
    /* NULL for an argument, a loop variable, and `name = value;`, which has its value's extents.
     * That of a column or a factor has no dimensions or sizes: the data gives them. */
    ast_layout *layout;
    ast_expression *value; /* The initial value, of exactly the variable's type, or NULL. */
    ast_labels labels;
    ast_role role;
    ast_block block;
    /* Counts from 0 within the function, arguments first, or within the program's other blocks. */
    size_t slot;
    /* Something other than its initial value is stored in it, or in a part of it. That includes
     * being passed to a primitive that takes containers, which may write to it. */
    bool is_reassigned;
    bool is_data; /* By Stan's rules, it cannot depend on parameters. */
    bool is_used;
    bool takes_only_data; /* An argument marked `data`. */

    const ast_process *process; /* If it is a part of one. */

    /* For parameters in priors. */
    bool has_reference; /* A vector whose first element is 0; only the others are parameters. */
    /* The `~` statements with this as their `piece_of` must cover each element exactly once, which
     * only the data can show. */
    bool has_prior_in_pieces;

    /* For data; check_data_request() puts these together. */
    ast_column column;
    ast_strings headers, listed_levels;
    ast_word by, shared_set;
    ast_word table;        /* The name of the `table` around its declaration, if any. */
    bool is_outcome;       /* It is observed by a `~` in a .model file. */
    bool has_point_masses; /* From a wrapper, so no real parameter can stand for a blank. */
    bool is_interval_end;  /* A blank in it is an open end, if nothing else reads it. */
    bool is_for_matrix;    /* A factor whose only use is to be among a matrix's columns. */
    /* The constant bounds that all its distributions have, or NULL; imputing keeps to them. */
    ast_expression *support_lower, *support_upper;
    bool is_summarised;      /* It is a list of numbers that is read with `skips_blanks`. */
    bool is_read_as_a_value; /* Other than as an outcome, for its size, or with blanks skipped. */
    span rows_coupled_at; /* If it has a place, the program depends there on the order of the rows.
                           */
    /* If it has a place, the factor is used there as an ordinal outcome, which is an error unless
     * the data shows its levels to be ordered. */
    span needs_order;
};

static inline bool ast_is_ordered(const ast_layout *layout) {
    return layout->constraint == CONSTRAINT_ORDERED ||
           layout->constraint == CONSTRAINT_POSITIVE_ORDERED;
}

/* Expressions */

typedef enum {
    OPERATOR_NEGATE,
    OPERATOR_NOT,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,   /* Of reals. */
    OPERATOR_QUOTIENT, /* Of ints, towards zero. */
    OPERATOR_MODULO,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_AND, /* On scalars, these two evaluate their right side only if it is needed. */
    OPERATOR_OR,
    /* Parsed only. */
    OPERATOR_NONE,
    OPERATOR_PLUS,
    OPERATOR_ELEMENT_MULTIPLY,
    OPERATOR_ELEMENT_DIVIDE,
    OPERATOR_LEFT_DIVIDE,
    OPERATOR_POWER,
    OPERATOR_ELEMENT_POWER,
    OPERATOR_TRANSPOSE
} ast_operator;

typedef enum {
    INDEX_SINGLE, /* `first` is an int; the dimension goes. */
    INDEX_MANY,   /* `first` is an array of ints. */
    /* `first` is an array of ints that advances together with the nearest INDEX_MANY before it, and
     * must be as long; the dimension goes. This is the h of c[g, h] for factors. */
    INDEX_PAIRED,
    INDEX_RANGE /* From `first` to `last`; NULL stands for that end of the dimension. */
} ast_index_kind;

typedef struct {
    ast_index_kind kind;
    ast_expression *first, *last;
} ast_index;

typedef LIST(ast_index) ast_indices;

/* Stan's functions of shapes, and the primitives in docs/internals/library.md. */
typedef enum {
    BUILTIN_SIZE, /* An array's first extent, a vector's or matrix's element count, or 1. */
    BUILTIN_ROWS,
    BUILTIN_COLS,
    BUILTIN_DIMS,
    BUILTIN_NUM_ELEMENTS,
    BUILTIN_TRANSPOSE,
    BUILTIN_GET_REAL,
    BUILTIN_GET_IMAG,
    BUILTIN_TO_COMPLEX, /* Two operands of reals, each a scalar or of the result's rank. */
    BUILTIN_TARGET,     /* The log density so far. */
    BUILTIN_WITH_SLOPE, /* Every operand is a real. */
    BUILTIN_DETACH,
    BUILTIN_IS_DATA,
    BUILTIN_IS_TEXTBOOK,
    BUILTIN_IS_SYMBOLIC,
    BUILTIN_LIKE,
    BUILTIN_ARRAY_OF,
    BUILTIN_CODES_AMONG,
    BUILTIN_FLAT
} ast_builtin;

/* How a call is vectorised. A mapped argument has more dimensions than its parameter, and the same
 * kind of scalar. All the mapped arguments must agree in those leading extents. */
typedef enum {
    MAP_NONE,
    MAP_ELEMENTS, /* Scalar parameters, over containers of any one rank; the result has their shape.
                   */
    /* These map over the first dimension, or a transform over all those of an array. An element of
     * a mapped array, like an unmapped argument, has exactly the parameter's type. */
    MAP_SUM,
    MAP_PRODUCT,
    MAP_ARRAY
} ast_map;

/* The operands are those listed here, with defaults filled in, and then the ones to forward. The
 * older spellings arrive in these forms too. */
typedef enum {
    /* vector y0, real t0, array[] real times, real relative tolerance, real absolute tolerance, int
     * most steps. The function is vector f(real t, vector y, ...); the result an array[] vector. */
    SOLVER_ODE_RK45,
    SOLVER_ODE_CKRK,
    SOLVER_ODE_ADAMS,
    SOLVER_ODE_BDF,
    SOLVER_ODE_ADJOINT,
    /* The same, and then vector y0'. The function is vector f(real t, vector y, vector y', ...). */
    SOLVER_DAE,
    /* vector guess, real step tolerance, real function tolerance, int most steps. The function is
     * vector f(vector y, ...); the result a vector. */
    SOLVER_NEWTON,
    SOLVER_POWELL,
    /* real from, real to, real relative tolerance. The function is real f(real x, real xc, ...). */
    SOLVER_INTEGRATE,
    /* matrix covariance, int block size, and the tuple of generate_laplace_options. The function is
     * real f(vector latent, ...); the result a real, or a tuple of a mean and a Cholesky factor. */
    SOLVER_LAPLACE_MARGINAL,
    SOLVER_LAPLACE_POSTERIOR
} ast_solver;

typedef enum {
    EXPRESSION_INTEGER,   /* `integer` */
    EXPRESSION_REAL,      /* `real` */
    EXPRESSION_IMAGINARY, /* `real` times i; parsed only. */
    EXPRESSION_STRING,    /* `text` */
    EXPRESSION_VARIABLE,  /* `variable` */
    /* The code of the label `text` in `variable`, a factor or a column matrix. That there is no
     * such label is an error which only the data can show. */
    EXPRESSION_LABEL,
    EXPRESSION_LEVELS, /* The number of levels of the factor `variable`. */
    /* Operand 0 with this node's type, and the same extents: ints become reals, reals become
     * complex, vectors, row vectors and innermost arrays stand for each other, a matrix becomes the
     * array of its rows, and a tuple converts part by part. Every promotion is one of these. */
    EXPRESSION_CONVERT,
    /* `operation` on one or two operands, element by element. The operands hold the same kind of
     * scalar (int for NOT, AND and OR). Each is a scalar, or a container with the result's rank. */
    EXPRESSION_OPERATOR,
    /* Operand 0 ? 1 : 2. If the condition is an int, both sides have the result's type, and only
     * one is evaluated. If it is an array of ints the choice is by element, and each side is a
     * scalar or one-dimensional, with the result's kind of scalar. */
    EXPRESSION_CHOICE,
    EXPRESSION_INDEX, /* Operand 0 with `indices`, which may be fewer than its rank. */
    EXPRESSION_PART,  /* Part number `integer`, from 0, of the tuple that is operand 0. */
    EXPRESSION_TUPLE,
    EXPRESSION_ARRAY, /* {a, b}; every operand has the type of an element. */
    EXPRESSION_ROW,   /* [a, b]: a row vector of reals, or a matrix of row vectors. */
    /* `function`, `map`, `is_mapped`; `text` is the name that the user knows. If the call is
     * complex and its function is not, that is @linear or @bilinear, and takes the operands' parts.
     */
    EXPRESSION_CALL,
    EXPRESSION_BUILTIN,
    EXPRESSION_SOLVER /* `solver`, `function`, `fixed_count`, and `text` as for a call. */
} ast_expression_kind;

struct ast_expression {
    ast_expression_kind kind;
    span where;
    ast_type type;
    bool is_data;             /* By Stan's rules, it cannot depend on parameters. */
    const ast_labels *labels; /* NULL if no dimension has any. */
    ast_expressions operands; /* Unless mapped, an argument has exactly its parameter's type. */

    int64_t integer;
    double real;
    const char *text;
    ast_variable *variable;
    ast_operator operation;
    ast_indices indices;
    ast_builtin builtin;
    ast_solver solver;
    size_t fixed_count; /* Of the operands that come before the forwarded ones. */

    ast_function *function;
    ast_map map;
    const bool *is_mapped; /* For each operand; NULL with MAP_NONE. */
    /* This data variable stands for its cells that are not blank, as it does in mean(x). */
    bool skips_blanks;
    bool is_meant_as_total; /* A call that was written inside sum() or prod(). */

    bool has_bar; /* A `|` follows the first argument. */
    bool is_checked;
    int height; /* Of the parsed tree below this node. */
};

/* Statements */

/* `outcome ~ distribution(...)`, with any truncation, wrapper or renormalising folded in. */
typedef struct ast_tilde {
    ast_expression *outcome;
    const char *distribution; /* The name as written; for a wrapper, the wrapper's. */
    /* What to add to the target: an EXPRESSION_CALL of type real, whose operand 0 is the outcome,
     * perhaps converted or flattened. Its map is MAP_SUM or MAP_NONE. */
    ast_expression *density;
    /* The variable that the outcome is, or indexes; NULL if it is any other expression. */
    ast_variable *variable;
    ast_variable *piece_of; /* See has_prior_in_pieces. */
    /* NULL, unless the left side was a function of the outcome, such as log(y). The statement then
     * gives the distribution of y, and this is it as written. The two differ by a constant. */
    const struct ast_tilde *written;

    /* Parsed only. */
    ast_expression *call, *lower, *upper;
} ast_tilde;

typedef enum {
    /* `variable`. A parameter of priors is declared where it first appears, so its sizes and bounds
     * may read any earlier variable. The bounds of transformed data, derived and generated
     * quantities are checked at the end of their block. */
    STATEMENT_DECLARE,
    /* `target` = `value`, of exactly the target's type; x += y arrives as x = x + y. A target is a
     * VARIABLE, an INDEX or PART of a target, or a TUPLE of targets to unpack into. */
    STATEMENT_ASSIGN,
    STATEMENT_TILDE,    /* `tilde` */
    STATEMENT_TARGET,   /* target += `value`, which holds reals; a container adds its sum. */
    STATEMENT_JACOBIAN, /* The same for jacobian +=. */
    STATEMENT_CALL,     /* `value` is a call with no result. */
    STATEMENT_RETURN,   /* `value` has exactly the function's result type, or is NULL. */
    STATEMENT_IF,       /* `value` is an int; `body`; `otherwise` may be NULL. */
    STATEMENT_WHILE,    /* `value` is an int; `body`. */
    STATEMENT_FOR,      /* `variable` from `value` to `last`; `body`. */
    STATEMENT_BREAK,
    STATEMENT_CONTINUE,
    STATEMENT_BLOCK, /* `statements`. A profile and an empty statement are blocks too. */
    STATEMENT_PRINT, /* These three have `items`: strings, and values of any type. */
    STATEMENT_REJECT,
    STATEMENT_FATAL,
    STATEMENT_FOREACH /* Parsed only. */
} ast_statement_kind;

struct ast_statement {
    ast_statement_kind kind;
    span where;
    ast_variable *variable;
    ast_expression *target, *value, *last;
    ast_statement *body, *otherwise;
    ast_statements statements;
    ast_expressions items;
    ast_tilde *tilde;
    ast_operator operation; /* Of a compound assignment; parsed only. */
    int height;
};

/* Functions and programs */

/* What the parameters of a density are, by number. The outcome is 0. */
typedef struct {
    const ast_function *family; /* The first density within any wrappers and truncation, */
    size_t first, end;          /* and its own parameters. */
    /* The wrapper's tree, and the part of it that draws come from, whose leaves are the parameters
     * from 1 up to `drawn_end`. Each is NULL if it would be the family alone. */
    const ast_expression *wrapper, *drawn;
    size_t drawn_end;
    size_t lower, upper; /* The bounds of a truncation with no wrapper, or 0. */
    size_t count;        /* Any after these are the checker's own constants. */
    bool is_censored;
} ast_density_parts;

/* A call points at a checked function with concrete types. A generic definition has one of these
 * for each set of argument types. */
struct ast_function {
    const char *name;
    span where; /* Of the name. Its source tells whether the function is the library's. */
    span whole;
    ast_variables parameters;
    ast_type result;
    ast_constraint result_constraint; /* Of a _NAME_support function. */
    ast_statement *body;              /* NULL for a primitive, which is found by its name. */
    size_t slot_count;                /* Of its variables. */
    bool is_recursive;                /* It can reach itself through calls. */
    const char *facts;                /* See compiler/library/library.h; NULL for the user's. */
    const ast_density_parts *parts;   /* NULL unless it is a wrapped or truncated density. */
};

/* Two columns whose rows meet by position, which is an error if they come from different tables. */
typedef struct {
    const ast_variable *first, *second;
    span where;
} ast_pairing;

typedef struct {
    const source *source;
    bool is_stan; /* The path ends in .stan, so the additions of .model files are off. */
    ast_functions functions;
    ast_statements blocks[BLOCK_COUNT]; /* To be run in order. */
    span block_places[BLOCK_COUNT];     /* Of each block's name, if it is there. */
    size_t slot_count;                  /* Of the variables outside functions. */
    LIST(const ast_process *) processes;
    LIST(ast_pairing) pairings;
    LIST(ast_pairing) column_pairings; /* A column matrix, and another that labels its weights. */
    LIST(const source *) sources;      /* The file, and then each include as it is read. */
} ast_program;

extern const char *const ast_block_names[BLOCK_COUNT];

ast_expression *ast_expression_new(job *job, ast_expression_kind kind, span where);
/* The statement, or for a `~` on a function of an outcome a copy that has it as it was written. */
const ast_statement *ast_as_written(job *job, const ast_statement *statement);
