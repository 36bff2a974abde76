/* What the files of this folder share. No rule changes a node of the program: each makes copies. */
#pragma once

#include "compiler/analysis/tree_nodes.h"
#include "compiler/forms/idioms/idioms.h"

typedef struct {
    job *job;
    unit *unit;
    ast_variables outcomes;
    bool ignores_switches, wants_walks;
    restated_program result;
    int loop_depth, call_depth, trial_depth, law_depth;
    size_t inlined_count;
} restater;

/* trees.c */

typedef struct {
    const ast_variable *variable;
    ast_expression *value;
} substitution;

typedef LIST(substitution) substitutions;

typedef struct {
    ast_expression *value;
    bool is_negative;
} addend;

typedef LIST(addend) addend_list;

#define TREE_INT ((ast_type){.base = TYPE_INT})
#define TREE_REAL ((ast_type){.base = TYPE_REAL})
#define TREE_LIST(job, ...)                                                                        \
    tree_list(job, (ast_expression *[]){__VA_ARGS__}, COUNT_OF(((ast_expression *[]){__VA_ARGS__})))

/* A scalar or a sequence, with reals for any ints. */
ast_expression *tree_as_reals(job *job, ast_expression *e);
ast_expression *tree_variable(job *job, span where, ast_variable *variable);
/* The result has the type of the operand of higher rank. `right` may be NULL. */
ast_expression *tree_operator(job *job, ast_operator operation, ast_expression *left,
                              ast_expression *right);
/* One entry of a vector, a row vector or an array. */
ast_expression *tree_entry(job *job, ast_expression *sequence, ast_expression *index);
ast_expression *tree_call(const restater *r, const char *name, ast_expressions arguments);
ast_statement *tree_term(job *job, span where, ast_expression *value);
ast_statement *tree_block(job *job, ast_statements statements);
/* A local, or a loop variable, like this one but with a slot of its own. */
ast_variable *tree_new_local(restater *r, const ast_variable *like);
ast_expression *tree_substitute(job *job, const ast_expression *e, substitutions all);

/* Whether they are written alike, apart from conversions. Either may be NULL. */
bool tree_same(const ast_expression *a, const ast_expression *b);
bool tree_is_number(const ast_expression *e, double number);
/* Whether it calls this function of the library, with so many operands. */
bool tree_calls(const ast_expression *e, const char *name, size_t count);
/* Whether substituting it leaves an expression of a reasonable size. */
bool tree_is_small(const ast_expression *e);
bool tree_reads(const ast_expression *e, const ast_variable *variable);
bool tree_stores(const ast_statement *s, const ast_variable *variable);
/* Whether it calls a density or a tail, itself or through the user's functions. */
bool tree_has_density(const ast_expression *e);
/* The value of a number that only the data and the shapes of parameters decide, or NaN. */
double tree_evaluate(const restater *r, const ast_expression *e);

addend_list tree_addends(job *job, const ast_expression *sum);
/* NULL if there are none. */
ast_expression *tree_sum(job *job, const addend *addends, size_t count);

/* inlining.c */

/* The body of the user's function, for this call. With `adds_result` it adds to the target what it
 * would return. Returns false if the function cannot be written out. */
bool inlining_write_out(restater *r, const ast_expression *call, bool adds_result,
                        ast_statements *out);
/* All that the statements add to the target, if they do nothing else; or NULL. */
ast_expression *inlining_total(restater *r, ast_statements statements);
/* What the user's function returns, as one expression; or NULL. */
ast_expression *inlining_result(restater *r, const ast_expression *call);
/* An outcome such as segment(y, 1, 2), or a local copy of y[1], as indices into the variable. */
ast_expression *inlining_outcome(const restater *r, ast_expression *outcome);

/* sums.c */

/* Makes each statement that contributes to the variable add that much to the target as well, so
 * that they add its final total between them. Returns the number of the first such statement, or
 * SIZE_MAX with the statements unchanged. With `drops`, they no longer assign to the variable. */
size_t sums_distribute(restater *r, ast_statements *statements, const ast_variable *variable,
                       bool drops);
/* The expression, which follows the statements, with its densities in place of the locals that
 * hold them. */
ast_expression *sums_look_through(restater *r, ast_statements before, ast_expression *e);

/* selections.c */

/* A term on y[rows[1:count]] as a loop, if transformed data lists those rows by a test; or NULL. */
ast_statement *selections_as_loop(restater *r, const ast_statement *statement);

/* laws.c */

/* How to draw the outcome of a hand-written term. */
typedef struct {
    ast_expression *outcome;       /* NULL if the term was not recognised. */
    ast_expression *tree;          /* The distribution; see compiler/check/templates.c. */
    ast_expression *lower, *upper; /* NULL, or the bounds of a truncation. */
    ast_expression *least, *most;  /* NULL, or if it is censored, the ends of the true value. */
    ast_expression *value;         /* The log density; for a vector of outcomes, that of each. */
    bool is_mapped;                /* There is such a vector. */
    bool is_weighted;
    bool is_plain; /* The term is one density that can be drawn as it stands. */
} law;

law laws_find(restater *r, ast_expression *term);
/* The law of a call of one density, truncated or not. */
law laws_of_density(restater *r, ast_expression *call);
/* A density whose parts are the law's, and whose value is the law's value. */
ast_expression *laws_as_density(const restater *r, law found);
/* A tree for the library's template with this stem, such as "hurdle". */
ast_expression *laws_wrap(const restater *r, const char *stem, ast_expressions operands);
/* Several trees as one operand, such as a mixture's components. */
ast_expression *laws_list(job *job, ast_expressions trees);
bool laws_has_own_rng(const restater *r, const ast_function *density);
/* The data or the parameter that an outcome is a part of, or NULL. */
const ast_variable *laws_subject(law found);

/* tails.c */

/* A log probability that one draw of a distribution is above `lower` and at most `upper`. */
typedef struct {
    ast_expression *tail; /* One of its calls; NULL if the expression is no such thing. */
    ast_expression *lower, *upper;
} tail_event;

tail_event tails_event(ast_expression *e);
/* Whether the interval's distribution is the law's. */
bool tails_belong_to(job *job, tail_event found, law base);
/* Sets the ends of a law whose outcome is known to lie in the interval. */
void tails_set_ends(job *job, law *censored, tail_event found);
law tails_censor(restater *r, ast_expression *e);
/* The law of `base` plus the addend, if that is minus the log of its probability within bounds. */
law tails_truncate(restater *r, law base, addend constant);

/* weights.c */

/* Whether the data show that it is below 0, in any row. */
bool weights_are_negative(const restater *r, const ast_expression *weight);

/* priors.c */

/* A prior on differences, or on a sum_to_zero_vector, as a distribution; or NULL. */
ast_expression *priors_restate(const restater *r, const ast_expression *term);

/* mixtures.c */

law mixtures_find(restater *r, ast_expression *e);
/* For `y == 0 ? this : that`, a hurdle or zero inflation. */
law mixtures_find_zeros(restater *r, ast_expression *choice);
