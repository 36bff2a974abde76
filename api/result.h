/* The inside of the public handle for a finished analysis. */
#pragma once

#include "api/call.h"
#include "base/list.h"

struct mc_result {
    session session;
    const char *text;
    const char *page; /* Or NULL. */
    bool is_trusted;
    LIST(mc_loo_estimate) estimates;
};

typedef struct {
    mc_result *result;
    const void *request;
    unsigned flags;
} result_call;

/* Makes a result, which work fills in. Its argument is a result_call. */
mc_result *result_make(void (*work)(void *), const void *request, unsigned flags,
                       mc_listener listener, mc_failure **error);

/* Frees a result that has no text, as on the ranks that only help. */
mc_result *result_unless_empty(mc_result *result);
