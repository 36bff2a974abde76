/* Whether draws can be trusted and, if not, the likely cause and the change to make. */
#pragma once

#include "runtime/chain/options.h"
#include "runtime/diagnostics/diagnostics.h"
#include "runtime/diagnostics/problem.h"

typedef struct {
    const char *line;
    problem_list problems; /* The draws are trusted if there are none. */
    problem_list cautions; /* The draws are right for the model, but the model looks mistaken. */
} verdict;

/* What is known of where the draws came from. Advice names nothing that this does not show. */
typedef struct {
    const model *model;              /* NULL for draws that were read from files. */
    const sampling_options *options; /* NULL for those too, and for another sampler's positions. */
    bool is_tempered;
} provenance;

verdict verdict_reach(job *job, const draws *draws, const assessment *assessment,
                      provenance origin);

/* For a chain that is to be judged together with those of other runs. It is not trusted. */
verdict verdict_of_lone_chain(job *job);

/* Withholds trust because the sampler knows that it may have missed mass. */
void verdict_withhold_trust(job *job, verdict *verdict, problem reason);
/* Whether the problem is of that kind. The draws alone may not show it. */
bool verdict_is_missed_mass(problem problem);
