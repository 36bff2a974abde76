/* The record of each statement that adds to the log density, and the outcomes that they observe. */
#pragma once

#include "compiler/analysis/dependencies.h"

typedef struct {
    const ast_statement *statement;
    const ast_expression *value; /* All that it adds; NULL if a function does the adding. */
    /* If that is one density: its name as written, which for a wrapper is the wrapper's; and the
     * variable that its outcome is, or indexes. Either may be NULL. */
    const char *distribution;
    const ast_variable *variable;
    bool is_plain; /* That density is the library's, with no wrapper or truncation. */

    /* The density or tail probability that is all of it, apart from a prior's constants; or NULL.
     */
    const ast_expression *call;
    const char *family; /* The call's distribution, within any wrapper: "normal". */
    bool is_users;      /* That distribution is the user's own. */
    /* The call was made by compiler/forms/idioms/laws.c. If it is censored, the two operands from
     * `parts.count` on are the least and the most that the true value can be. */
    bool is_restated;
    ast_density_parts parts;
    size_t drawn_count; /* How many of the call's operands a draw needs. */
    /* The data or the parameter that the call's first operand is a part of, or NULL. */
    const ast_variable *subject;
    bool is_distribution; /* It gives each of those elements a distribution. */

    /* These depend on the rest of the program, so term_describe leaves them false. */
    bool is_whole; /* It is a distribution that runs once, for all of the subject. */
    bool is_likelihood;
    bool reads_parameters;
    bool counts_censored; /* It is for rows that the data only count, so it changes no outcome. */
    bool only_picks;      /* Its columns only index parameters, as in phi[left] - phi[right]. */
} term;

typedef LIST(term) term_list;

term term_describe(job *job, const ast_statement *statement);
/* The data or the parameter that an outcome is a part of, or NULL. */
const ast_variable *term_subject_of(const ast_expression *outcome);
/* Whether a distribution's outcome is all of its subject. */
bool term_covers_subject(const term *term);
/* NULL if the statement is none of theirs. */
const term *term_find(const term_list *terms, const ast_statement *statement);

/* The terms outside functions. Sets `jacobian` if the program adjusts the Jacobian itself. */
term_list terms_list(job *job, const dependencies *d, span *jacobian);
/* The data that the statements observe, in order of appearance. */
ast_variables terms_outcomes(job *job, const dependencies *d, ast_statements statements);

static inline bool term_is_data(const ast_variable *variable) {
    return variable->role == VARIABLE_DATA || variable->role == VARIABLE_TRANSFORMED_DATA;
}
