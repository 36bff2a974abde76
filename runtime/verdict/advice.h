/* The changes that a problem's advice offers. Each is offered only where the model and the run's
 * options show that it applies, so draws from files get those that suit any model and sampler. */
#pragma once

#include "runtime/verdict/diagnosis.h"

/* Offers a clause, such as "use --max-depth 12", for the problem that is reported next. */
void advice_add(diagnosis *diagnosis, const char *format, ...) PRINTF_LIKE(2, 3);

typedef enum {
    CHOICE_OF_TUNING = 1, /* --step-size, or a short --warmup */
    CHOICE_OF_START = 2,
    CHOICE_OF_SAMPLER = 4
} user_choice;

/* Offers to leave out whichever of these the user gave. */
void advice_leave_out(diagnosis *diagnosis, unsigned choices);
/* For a sampler that adapts a step which can diverge, unless its target is already high. */
void advice_shorten_step(diagnosis *diagnosis);
/* A longer run, which would have so many draws in each chain. */
void advice_lengthen_run(diagnosis *diagnosis, size_t length);
/* A prior, or a narrower one, for those of the variables that are continuous parameters. */
void advice_narrow_priors(diagnosis *diagnosis, name_list variables);
/* Tempering, unless the run used it or the model cannot. */
void advice_temper(diagnosis *diagnosis);

/* What the model says. Each gives NULL or false for draws that came without one. */

const model_variable *advice_declaration(const diagnosis *diagnosis, const char *variable);
/* Whether the term is the variable's prior, or part of it. */
bool advice_is_prior_of(const model_term *term, const char *variable);
bool advice_term_reads(const diagnosis *diagnosis, const model_term *term, const char *variable);
/* Whether some term of the likelihood reads the variable, or any at all if that is NULL. */
bool advice_is_in_likelihood(const diagnosis *diagnosis, const char *variable);
/* Whether the model has no discrete parameter that it cannot sum out. */
bool advice_can_sum_out(const diagnosis *diagnosis);
