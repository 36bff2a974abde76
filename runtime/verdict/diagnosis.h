/* Heuristics that look for the cause of untrusted draws. Each adds the problem that it finds. They
 * run only once the diagnostics have failed, so a wrong guess changes the advice and not the
 * trust. */
#pragma once

#include "runtime/diagnostics/ranking.h"
#include "runtime/verdict/verdict.h"

typedef struct {
    job *job;
    const draws *draws;
    const assessment *assessment;
    provenance origin;
    size_t count; /* Of the draws of all chains. */
    double *rows; /* Room for two. */
    /* Columns of parameters that vary, those with the fewest effective draws first. */
    place_list suspects;
    name_list advice; /* For the next problem, the most promising first. */
    problem_list problems;
} diagnosis;

/* A column's draws, chain after chain, in a block that the caller may free. */
double *diagnosis_values(const diagnosis *diagnosis, size_t column);
/* The same, in ascending order. */
double *diagnosis_sorted(const diagnosis *diagnosis, size_t column);
const draws_variable *diagnosis_variable(const diagnosis *diagnosis, size_t column);
/* Whether the column fails the test of R-hat or of ESS. */
bool diagnosis_is_slow(const diagnosis *diagnosis, size_t column);

/* Adds a name unless it is there already. */
void diagnosis_name(const diagnosis *diagnosis, name_list *names, const char *name);
/* "a, b and c", shortened if there are many. */
const char *diagnosis_listed(const diagnosis *diagnosis, name_list names);
/* Adds a problem with this message. It takes the advice so far, of which there must be some. */
void diagnosis_report(diagnosis *diagnosis, const char *cause, name_list variables,
                      const char *format, ...) PRINTF_LIKE(4, 5);

/* Unlike the rest, this always runs: a process with too few basis functions is not trusted. */
bool find_poor_approximations(diagnosis *diagnosis);

/* The support: chains that run off to infinity, or into an edge. */
bool find_improper(diagnosis *diagnosis);
bool find_wall(diagnosis *diagnosis);
bool find_mass_at_bound(diagnosis *diagnosis);

/* Chains that disagree. */
bool find_collapse(diagnosis *diagnosis);
bool find_modes(diagnosis *diagnosis);
bool find_frozen_discrete(diagnosis *diagnosis);
bool find_switching(diagnosis *diagnosis);

/* Shapes that no one step size suits. */
/* A funnel is centred when the squeezed variable's prior reads the scale. */
bool find_funnel(diagnosis *diagnosis, bool must_be_centred);
/* A funnel of a vector of effects, or a centred one, whose scale is this column. The sign is 1 if
 * the effects spread out as it grows, and -1 if they close up. */
bool find_funnel_of(diagnosis *diagnosis, size_t scale, double sign);
bool find_ridge(diagnosis *diagnosis);
/* A ridge along which the chains have run away. */
void find_endless_ridge(diagnosis *diagnosis);
