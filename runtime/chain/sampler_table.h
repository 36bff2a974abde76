/* The samplers that a user can name. A sampler is its row here: the rest of the runtime asks for
 * these properties, and never for a sampler by name. */
#pragma once

#include <stdbool.h>

typedef enum { MOVES_BY_TRAJECTORY, MOVES_BY_WALK, MOVES_BY_SWEEP } sampler_moves;

typedef struct {
    sampler_moves moves;
    bool has_fixed_steps; /* A trajectory's length is set in warm-up, and not by a U-turn. */
    bool uses_barker;     /* A walk accepts by Barker's rule. */
    bool adapts_to_model; /* It may reparameterise, relabel, rescue chains and change its kernel. */
    bool has_long_moves;  /* Samplers without long moves are meant to match their textbook forms. */
    bool may_temper;      /* It may add a ladder, and may split a step that diverges. */
    bool always_tempers;
    bool never_draws_on; /* It always stops at the planned length, whatever the diagnostics say. */
} sampler_properties;

/* The first is the default. Checkpoints store a sampler's place, so a new one goes last. */
/* clang-format off */
#define SAMPLER_TABLE(ROW, COMMA, OR)                                                              \
    ROW(AUTO, "auto", MOVES_BY_TRAJECTORY,                                                         \
        .adapts_to_model = true, .has_long_moves = true, .may_temper = true) COMMA                 \
    ROW(NUTS, "nuts", MOVES_BY_TRAJECTORY, .never_draws_on = true) COMMA                           \
    ROW(HMC, "hmc", MOVES_BY_TRAJECTORY, .has_fixed_steps = true) COMMA                            \
    ROW(METROPOLIS, "metropolis", MOVES_BY_WALK) COMMA                                             \
    ROW(BARKER, "barker", MOVES_BY_WALK, .uses_barker = true) COMMA                                \
    ROW(GIBBS, "gibbs", MOVES_BY_SWEEP, .has_long_moves = true) OR                                 \
    ROW(TEMPERING, "tempering", MOVES_BY_TRAJECTORY,                                               \
        .has_long_moves = true, .may_temper = true, .always_tempers = true)
/* clang-format on */

#define SAMPLER_CONSTANT(constant, ...) SAMPLER_##constant,
#define SAMPLER_NAME(constant, name, ...) name
#define SAMPLER_PROPERTIES(constant, name, ...) {.moves = __VA_ARGS__},

/* "auto, nuts, ... or tempering" */
#define SAMPLER_NAMES SAMPLER_TABLE(SAMPLER_NAME, ", ", " or ")

typedef enum { SAMPLER_TABLE(SAMPLER_CONSTANT, , ) } sampler_kind;

static inline const sampler_properties *sampler_table_row(sampler_kind sampler) {
    static const sampler_properties rows[] = {SAMPLER_TABLE(SAMPLER_PROPERTIES, , )};
    return &rows[sampler];
}
