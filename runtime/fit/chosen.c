#include "runtime/fit/fit.h"

#include <string.h>

bool *fit_kept_variables(job *job, const draws *draws, const char *keep) {
    bool *is_kept = JOB_ARRAY(job, bool, draws->variable_count);
    name_list saved = {0};
    for (size_t v = 0; v < draws->variable_count; v++) {
        is_kept[v] = !keep && draws->variables[v].is_saved;
        LIST_PUSH(job, saved, draws->variables[v].is_saved ? draws->variables[v].name : "");
    }
    variables_mark(job, saved, "--keep", keep, true, is_kept);
    if (keep && !memchr(is_kept, true, draws->variable_count))
        job_fail(job, "error: --keep names no variable");
    return is_kept;
}

/* The others are held as dropped parameters are. */
const fit *fit_with_only(job *job, const fit *whole, const char *keep) {
    const bool *is_kept = fit_kept_variables(job, whole->draws, keep);
    fit *made = job_copy(job, whole, 1, sizeof *whole);
    draws *view = made->draws = job_copy(job, whole->draws, 1, sizeof *view);
    view->variables = job_copy(job, view->variables, view->variable_count, sizeof *view->variables);
    for (size_t v = 0; v < view->variable_count; v++)
        view->variables[v].is_saved = is_kept[v];
    return made;
}
