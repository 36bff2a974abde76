/* A model's full conditionals: for each element or block of its parameters, what the density is as
 * a function of those alone. */
#pragma once

#include "base/wide.h"
#include "runtime/model/model.h"

/* The state is the position, in which some variables hold their constrained values instead; then
 * the simplexes; then the discrete values, as reals. */
typedef struct {
    /* A transformed variable has constant bounds, but keeps its unconstrained values. */
    enum { FORM_POSITION, FORM_TRANSFORMED, FORM_BOUNDED, FORM_SIMPLEX } kind;
    size_t start;  /* Of a variable's simplexes, which lie one after another. */
    size_t size;   /* Of each of them. */
    size_t stride; /* Between the free values of one, in the position. */
} state_form;

/* The proofs take every value to be within these, so updates must keep it so. */
#define STATE_TINY 1e-300
#define STATE_HUGE 1e300
#define STATE_BELOW_ONE (1 - 0x1p-51)
#define STATE_LOG_HUGE 690.0
#define STATE_GREATEST_INTEGER 0x1p52

/* For the first four, the log conditional is a sum of these functions times its coefficients. */
typedef enum {
    UPDATE_NORMAL,    /* Each x[i]; then -x[i] x[j] for each j from first_columns[i] to i, halved
                         where j is i. */
    UPDATE_GAMMA,     /* log(x), and x to the update's power. */
    UPDATE_BETA,      /* log(p), and log(1 - p), where x is the log odds of p. */
    UPDATE_DIRICHLET, /* Each log(x[i]). */
    UPDATE_ENUMERATE,
    UPDATE_SLICE,
    UPDATE_INTEGER_SLICE,
    UPDATE_PAIR_SLICE /* Two elements of a simplex move, keeping their sum. */
} update_kind;

typedef struct {
    update_kind kind;
    size_t variable;     /* That of the first element. */
    const size_t *slots; /* The elements' places in the state. */
    size_t count;
    interval range;
    double power;
    const size_t *first_columns, *row_starts; /* The latter count from the first product. */
} update;

/* The state of one chain, and its working memory. */
typedef struct conditional_space conditional_space;

struct conditionals {
    const update *updates;
    size_t update_count;
    size_t state_size, first_discrete;
    const state_form *forms;         /* For each variable of the model. */
    const char *const *descriptions; /* Likewise: "gamma", or NULL if it has no update. */
    const interval *discrete_ranges;

    /* Returns NULL when memory is short. */
    conditional_space *(*space_new)(const conditionals *all);
    void (*space_free)(conditional_space *space);
    double *(*state)(conditional_space *space);

    /* Computes the parts of an update that do not depend on its own elements, and returns any
     * coefficients, which the caller may overwrite. Updates share work, so a sweep must prepare
     * them all, in order, and change only the elements of the one that it last prepared. */
    double *(*prepare)(conditional_space *space, size_t update);
    /* For a prepared normal update of several elements: its coefficients again, to 32 digits. */
    wide *(*prepare_wide)(conditional_space *space, size_t update);

    /* For a prepared update without coefficients, up to a constant. It is minus infinity or NaN
     * where the model rejects the state, and plus infinity where it would stop with an error. */
    double (*log_conditional)(conditional_space *space, size_t update);
};
