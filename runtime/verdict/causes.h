/* Looking in untrusted draws for what went wrong. Each search adds the problem that it finds. */
#pragma once

#include "runtime/verdict/verdict.h"

typedef struct {
    job *job;
    const draws *draws;
    const assessment *assessment;
    provenance origin;
    size_t count; /* Of the draws of all chains. */
    double *rows; /* Room for two. */
    /* Columns of parameters that vary, those with the fewest effective draws first. */
    LIST(size_t) suspects;
    problem_list problems;
} inquiry;

/* A column's draws, chain after chain, in a block that the caller may free. */
double *inquiry_values(const inquiry *inquiry, size_t column);
/* The same, in ascending order. */
double *inquiry_sorted(const inquiry *inquiry, size_t column);
const draws_variable *inquiry_variable(const inquiry *inquiry, size_t column);
/* Whether the column fails the test of R-hat or of ESS. */
bool inquiry_is_slow(const inquiry *inquiry, size_t column);

/* Adds a name unless it is there already. */
void inquiry_name(const inquiry *inquiry, name_list *names, const char *name);
/* "a, b and c", shortened if there are many. */
const char *inquiry_listed(const inquiry *inquiry, name_list names);
void inquiry_report(inquiry *inquiry, const char *cause, name_list variables, const char *message,
                    const char *advice);

/* The support: chains that run off to infinity, or into an edge. */
bool find_improper(inquiry *inquiry);
bool find_wall(inquiry *inquiry);
bool find_mass_at_bound(inquiry *inquiry);

/* Chains that disagree. */
bool find_collapse(inquiry *inquiry);
bool find_modes(inquiry *inquiry);
bool find_frozen_discrete(inquiry *inquiry);
bool find_switching(inquiry *inquiry);

/* Shapes that no one step size suits. */
/* A funnel is centred when the squeezed variable's prior reads the scale. */
bool find_funnel(inquiry *inquiry, bool must_be_centred);
/* A funnel of a vector of effects, or a centred one, whose scale is this column. The sign is 1 if
 * the effects spread out as it grows, and -1 if they close up. */
bool find_funnel_of(inquiry *inquiry, size_t scale, double sign);
bool find_ridge(inquiry *inquiry);
/* A ridge along which the chains have run away. */
void find_endless_ridge(inquiry *inquiry);
