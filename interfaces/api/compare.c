#include "interfaces/api/fit.h"
#include "interfaces/api/result.h"
#include "runtime/comparison/comparison.h"

static void compare(void *argument) {
    const result_call *call = argument;
    mc_fit *const *handles = call->request;
    job *job = call->result->session.job;
    fit_require_finished(job, handles[0]);
    fit_require_finished(job, handles[1]);
    const fit *fits[2] = {&handles[0]->fit, &handles[1]->fit};
    const char *names[2] = {fit_path(handles[0], "the first fit"),
                            fit_path(handles[1], "the second fit")};
    const comparison *made = comparison_make(job, fits, names, (size_t)mc_fit_defaults().threads);
    table_style style = {call->flags & MC_SHOW_COLOUR, call->flags & MC_SHOW_ALL_ROWS};
    if (call->flags & MC_SHOW_PAGE)
        call->result->page = comparison_as_page(job, made);
    call->result->is_trusted = comparison_is_trusted(made);
    RESULT_SHOW(call->result, call->flags, comparison_as_json(job, made),
                comparison_as_text(job, made, style));
}

mc_result *mc_fit_compare(mc_fit *first, mc_fit *second, unsigned flags, mc_failure **error) {
    return result_make(compare, (mc_fit *[]){first, second}, flags, first->session.listener, error);
}
