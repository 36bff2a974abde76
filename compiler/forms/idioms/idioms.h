/* A program's density, restated with one distribution in each term wherever that can be proved.
 *
 * Stan programs keep sums in variables, hide terms in functions, and write truncation, censoring,
 * weights and mixtures out by hand. The restated statements add the same total to the target, up
 * to a constant in a prior, and give every variable that is read the same value. Whatever fits no
 * rule stays as it was written. */
#pragma once

#include "compiler/lower/lowering.h"

typedef struct {
    ast_statements body;
    size_t slot_count; /* The locals of inlined functions come after the unit's own slots. */
    /* Statements that call an _lp function whose terms now stand before them. */
    ast_statements written_out;
    span switched_off; /* Of the first branch with no `else` that the data rule out. */
} restated_program;

/* The body runs from transformed parameters to the model block, and observes these outcomes. With
 * `ignores_switches`, a branch with no `else` is taken even if the data rule it out. With
 * `wants_walks`, a prior on differences becomes a walk even if its scale is fixed. */
restated_program idioms_restate(unit *unit, ast_statements body, ast_variables outcomes,
                                bool ignores_switches, bool wants_walks);

/* Whether the term is for further rows of the other's distribution, of which it is only known that
 * they lie beyond a limit: `count * normal_lccdf(limit | mu, sigma)`. */
bool idioms_counts_censored(unit *unit, const term *tally, const term *distribution);
