/* The inside of the public fit handle. */
#pragma once

#include "api/call.h"
#include "runtime/fit/fit.h"

struct mc_fit {
    session session;
    fit fit;
    const char *path; /* The first that it was read from, or NULL. */
    mc_model *model;  /* NULL for a fit that was read from files. */
};
