/* What the files of this folder share.
 *
 * A value becomes an array with one axis for each of its indices. Work on data alone is done by
 * NumPy, and the rest by PyTensor. A loop whose rounds are independent is translated once, as a
 * batch: whatever differs between its rounds gains a first axis. */
#pragma once

#include "compiler/analysis/functions.h"
#include "compiler/analysis/terms.h"
#include "compiler/analysis/walk.h"
#include "compiler/check/names.h"
#include "compiler/forms/pymc/pymc.h"
#include "compiler/lower/known.h"

/* A Python expression. */
typedef struct {
    const char *code; /* NULL for the integer `offset` alone. */
    int64_t offset;   /* Still to be added, so that a shift to indices from 0 can cancel it. */
    bool is_symbolic; /* It is a PyTensor variable. */
    bool is_batched;
    bool is_boolean; /* It needs a cast before it can serve as a number. */
    bool can_stray;  /* PyMC may propose a value outside the support, which must index nothing. */
} phrase;

typedef struct {
    phrase value;
    bool is_set, is_being_defined;
    bool is_left_out;
    size_t filter_count;        /* How many filters were in force where it was declared. */
    const char *saved_name;     /* In the PyMC model. */
    const char *cells;          /* Of a column with blanks: its values as they were read, */
    const char *present;        /* and the mask of those that are not blank. */
    const ast_statement *prior; /* The statement that a parameter's definition stands for. */
} python_binding;

/* A value that the script loads if it uses the name. */
typedef struct {
    const char *name;
    data_value value;
    bool is_matrix;
    int64_t origin; /* Subtracted from each element. */
    bool is_mask;   /* It stands for which of the elements are not blank. */
} datum;

typedef struct {
    const char *name;
    const label_set *labels; /* NULL if the entries are only numbered. */
    size_t extent;
} named_dimension;

typedef struct {
    name_table claims;
    ast_strings scoped; /* Those that a scope's end gives back, oldest first. */
} name_space;

/* Where in the program's loops and branches the translation is. */
typedef struct {
    python_binding *bindings; /* By slot, of the program or of the function being inlined. */
    int indent, depth;
    const char *batch; /* The array of the batch's rounds, or NULL. */
    /* Each picks, from the rounds that those before it left, the ones in which a branch runs. */
    ast_strings filters;
    phrase guard;       /* The condition on parameters under which statements count, if any. */
    const char *suffix; /* Tells apart the names that each round of a Python loop makes. */
    size_t round_count; /* How many times Python runs the statement. */
} context;

typedef struct {
    job *job;
    const lowered *model;
    context at;
    python_binding *globals;
    span where;
    text body;
    name_space python, pymc;
    LIST(datum) data;
    LIST(named_dimension) dimensions;
    name_table dimension_of; /* From the name of what gives labels to that of its dimension. */
    ast_strings left_out;
} translator;

/* phrases.c */

#define PHRASES(...) ((const phrase[]){__VA_ARGS__})
phrase phrase_of(const char *code);
phrase phrase_integer(int64_t number);
phrase phrase_real(translator *t, double number);
phrase phrase_plus(phrase value, int64_t offset);
/* The code of a number. */
const char *phrase_spell(translator *t, phrase value);
/* Puts values in place of {0} to {9}, in brackets where needed, and np or pt in place of $. */
phrase phrase_fill(translator *t, const char *pattern, const phrase *values);
/* The value as a condition, which phrase_fill leaves without a cast. */
phrase phrase_truth(translator *t, phrase value);
phrase phrase_tensor(translator *t, phrase value);
/* "a, b", in which each may be a slice or a keyword argument. */
phrase phrase_join(translator *t, const phrase *values, size_t count);
/* Adds axes after the batch's, so that a value broadcasts against one with more. */
phrase phrase_widen(translator *t, phrase value, int added);
/* Gives the value a name unless it is short, so that it can be used twice. */
phrase phrase_settle(translator *t, phrase value, const char *name);
/* The first space outside brackets and strings, or NULL. */
const char *phrase_next_space(const char *code);

/* writing.c */

_Noreturn void translator_refuse(translator *t, const char *format, ...) PRINTF_LIKE(2, 3);
/* Runs a translation. If it is refused, takes back all that it wrote and returns false. */
bool translator_try(translator *t, void (*translate)(translator *, const ast_statement *),
                    const ast_statement *statement);
void write_line(translator *t, const char *format, ...) PRINTF_LIKE(2, 3);
/* Cuts the model back to this many characters. */
void write_take_back(translator *t, size_t length);
/* Adds a keyword argument, unless the value has no code. */
void write_keyword(translator *t, ast_strings *items, const char *keyword, phrase value);
/* `target = callee(items)`, on several lines if need be. The target may be NULL. */
void write_call(translator *t, const char *target, const char *callee, ast_strings items);
/* Saves the value with the draws, under the variable's name. */
void write_saved(translator *t, const ast_variable *variable, const char *target, phrase value);
/* A name that nothing else in the script has; or, if it is scoped, nothing else in scope. */
const char *name_claim(job *job, name_space *space, const char *wanted, bool is_scoped);
void name_release(name_space *space, size_t kept_count);
/* The literal that names a new term of the PyMC model. */
const char *name_term(translator *t, const char *wanted);
/* Adds each word of some code to a table. */
void name_collect(job *job, const char *code, name_table *words);

/* tree_queries.c: questions about the tree. */

void tree_assigned(job *job, const ast_statement *statement, ast_variables *found);
/* The y of a statement `x = x + y` on a single number, or NULL. */
const ast_expression *tree_increment(const ast_statement *statement);
/* The statements, with a local variable declared inside a loop if it is only that loop's scratch.
 */
ast_statements tree_sink_scratch(job *job, ast_statements statements);
/* Whether no round of a loop meets what another one assigns. */
bool tree_rounds_are_independent(job *job, const ast_statement *loop);

/* values.c: the data. */

void values_declare(translator *t, const ast_variable *variable);
/* Works out an expression now, if it reads nothing but data. */
bool values_evaluate(translator *t, const ast_expression *expression, data_value *result);
/* A literal, or the name of a new datum. */
phrase values_add(translator *t, const data_value *value, ast_type type, const char *name);
/* The name of the dimension that has a factor's levels or a matrix's headers. */
const char *values_dimension(translator *t, const ast_variable *labeller);
/* `dims=` or `shape=` for a saved variable, or NULL for a scalar. */
const char *values_extents_argument(translator *t, const ast_variable *variable, bool needs_shape);
const model_variable *values_description(translator *t, const ast_variable *variable);
const char *values_shape(translator *t, const shape *shape);
/* Defines the data that are among the words, and `coords`. The values go to json if they are many.
 */
void values_write(translator *t, const name_table *words, text *script, text *json);

/* expressions.c, indexing.c, calls.c */

phrase translate_expression(translator *t, const ast_expression *expression);
/* The operands of work that goes element by element, ready to broadcast. */
phrase *translate_operands(translator *t, const ast_expression *expression);
phrase translate_index(translator *t, const ast_expression *expression);
/* The part of a variable that an assignment replaces, in all the rounds that run. */
phrase translate_place(translator *t, const ast_expression *target);
phrase translate_call(translator *t, const ast_expression *call);
python_binding *translator_binding(translator *t, const ast_variable *variable);
/* The number of the batch's rounds that run. */
phrase translator_batch_size(translator *t);

/* densities.c */

/* A class, as a fact spells it: Normal(mu={1}, sigma={2}). Its name is NULL if there is none. */
typedef struct {
    const char *name, *arguments;
} pymc_class;

pymc_class density_parse_class(job *job, const char *text);

/* A call of a density or a tail, taken apart. */
typedef struct {
    const char *name, *facts; /* Of the family. */
    pymc_class class;
    const char *wrapper; /* Its facts, or NULL. */
    const ast_expression *outcome;
    /* The outcome comes first, and the last three may have no code. */
    phrase values[10], lower, upper, extra;
    /* NULL, or all the operands of a call whose wrappers PyMC has no single spelling for. */
    phrase *leaves;
    size_t count;
    int rank;         /* Of its elements' terms, beyond the batch's axis. */
    int outcome_rank; /* Of one outcome. */
    bool is_discrete;
} dist;

/* Whether it is a call of a density or a tail, wrapped or not, that has a spelling in PyMC. */
bool density_is_spelt(const ast_expression *call);
/* The call by which a statement adds one density to the target, or NULL. */
const ast_expression *density_of(const term *term);
/* The outcome of a call, without what only changes its type or flattens it. */
const ast_expression *density_outcome(const ast_expression *call);
/* The outcome is left out of the values unless it is wanted. */
dist density_read(translator *t, const ast_expression *call, bool wants_outcome);
/* The class and the arguments of a PyMC distribution with this law, or NULL if there is none. */
const char *density_class(translator *t, const dist *dist, ast_strings *arguments);
phrase density_translate_call(translator *t, const ast_expression *call);
void density_translate_statement(translator *t, const ast_statement *statement);
/* Terms whose sum counts a value once for each round in which its statement runs. */
phrase density_weigh_term(translator *t, phrase term, int rank);
/* Adds a value of this rank to the log density. */
void density_add_term(translator *t, phrase term, int rank, const char *name);

/* wrappers.c */

/* Whether every distribution in the tree has a spelling. */
bool wrappers_are_spelt(const ast_expression *tree);
/* The log density of each outcome, from the operands of the call. */
phrase wrappers_logp(translator *t, const ast_expression *call, const phrase *leaves);

/* parameters.c */

/* Notes each parameter's own prior, where one statement gives it. */
void parameters_find_priors(translator *t);
/* Does nothing if it is defined already. */
void parameters_define(translator *t, const ast_variable *parameter);
void parameters_impute(translator *t, const ast_variable *column);

/* statements.c, control.c */

void translate_statement(translator *t, const ast_statement *statement);
void translate_statements(translator *t, ast_statements statements);
void translate_block(translator *t, ast_block block);
/* Binds a variable that never changes. */
void translator_bind(translator *t, const ast_variable *variable, phrase value);
void translate_if(translator *t, const ast_statement *branch);
void translate_for(translator *t, const ast_statement *loop);
