/* The inside of mc_density, the one handle that threads share. */
#pragma once

#include "compiler/lower/parts.h"
#include "interfaces/api/entry.h"
#include "runtime/chain/chain.h"

/* Each is compiled when it is first used. The first four are numbered by a density's two flags. */
typedef enum {
    PART_WHOLE = MC_WITHOUT_CONSTANTS | MC_WITH_JACOBIAN, /* It also writes a whole output row. */
    PART_PARAMETERS,
    PART_DERIVED,
    PART_INVERSE,
    PART_COUNT
} density_part;

/* Some elements of the output row or of the position, in Stan's order. */
typedef struct {
    const char *names;
    size_t count, *places;
} element_list;

struct mc_density {
    session session;
    pthread_mutex_t compiling; /* It guards the session and the parts. */
    const model *parts[PART_COUNT];
    const lowered *plain;
    element_list values[4], position; /* By the two flags of values. */
    bool recurses;
    void (*print)(const char *line);

    pthread_mutex_t lending;
    struct density_worker *idle;
};

struct mc_random {
    random_stream stream;
};

typedef struct density_call density_call;

/* A step may run on any stack and in any locale. It returns false, with `fault` set or else with
 * the cause left in the chain's workspace. */
struct density_call {
    mc_density *density;
    density_part part;
    bool (*step)(density_call *call);
    chain *chain; /* The step has it to itself. */
    const char *fault;
};

bool shared_density_run(density_call *call, mc_failure **error);
/* Sets the elements of the position that the JSON gives. */
bool shared_density_read(mc_density *density, const char *json, bool requires_all, double *position,
                         mc_failure **error);
