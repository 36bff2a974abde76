/* The inside of the public handle for a finished analysis. */
#pragma once

#include "base/list.h"
#include "base/output_file.h"
#include "interfaces/api/entry.h"

struct mc_result {
    session session;
    const char *text;
    const char *json, *page; /* Or NULL. */
    bool is_trusted;
    LIST(mc_loo_estimate) estimates;
};

typedef struct {
    mc_result *result;
    const void *request;
    unsigned flags;
} result_call;

/* Sets the result's text, evaluating only the forms that the flags ask for. */
#define RESULT_SHOW(result, flags, as_json, as_text)                                               \
    do {                                                                                           \
        (result)->json = (flags)&MC_SHOW_BOTH ? (as_json) : NULL;                                  \
        (result)->text = (flags)&MC_SHOW_JSON ? (as_json) : (as_text);                             \
    } while (0)

/* Makes a result, which work fills in. Its argument is a result_call. */
mc_result *result_make(void (*work)(void *), const void *request, unsigned flags,
                       mc_listener listener, mc_failure **error);

/* Frees a result that has no text, as on the ranks that only help. */
mc_result *result_unless_empty(mc_result *result);

/* The file for a result, which is as private as these inputs and those that the output lists. */
output_file *result_new_file(job *job, const mc_output *output, const char *default_name,
                             privacy inputs);
/* Writes a page to such a file, and returns its path. */
const char *result_save_page(job *job, const mc_output *output, const char *default_name,
                             privacy inputs, const char *page);
