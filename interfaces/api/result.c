#include "interfaces/api/result.h"

mc_result *result_make(void (*work)(void *), const void *request, unsigned flags,
                       mc_listener listener, mc_failure **error) {
    mc_result *result = call_new_handle(sizeof *result, listener, error);
    if (!result || call_run_interruptibly(&result->session, work,
                                          &(result_call){result, request, flags}, error))
        return result;
    mc_result_free(result);
    return NULL;
}

mc_result *result_unless_empty(mc_result *result) {
    if (!result || result->text)
        return result;
    mc_result_free(result);
    return NULL;
}

const char *mc_result_text(const mc_result *result) {
    return result->text;
}

const char *mc_result_json(const mc_result *result) {
    return result->json;
}

const char *mc_result_page(const mc_result *result) {
    return result->page;
}

bool mc_result_is_trusted(const mc_result *result) {
    return result->is_trusted;
}

void mc_result_free(mc_result *result) {
    if (result)
        job_free(result->session.job);
}
