#include "compiler/draft/draft.h"

#include "interfaces/api/inputs.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/result.h"

const char *mc_draft_options_fault(const mc_draft_options *options) {
    if (!options->formula)
        return "no formula was given";
    if (call_list_length(options->data.paths) + options->data.in_memory_count != 1)
        return "give a formula in quotes, and then one table";
    if (options->family && !draft_knows_family(options->family))
        return "--family takes " OPTION_FAMILIES;
    return mc_data_options_fault(&options->data);
}

static const char *as_json(job *job, draft_result drafted) {
    json_object *document = document_new(job);
    document_put_string(job, document, "model", drafted.text);
    document_put_string(job, document, "family", drafted.family);
    document_put_bool(job, document, "drop_missing", drafted.drops_rows);
    return document_text(job, document);
}

static void draft(void *argument) {
    const result_call *call = argument;
    const mc_draft_options *options = call->request;
    job *job = call->result->session.job;
    if (mc_draft_options_fault(options))
        job_fail(job, "error: %s", mc_draft_options_fault(options));
    draft_result drafted = draft_model(
        job, &(draft_options){options->formula,
                              options->family,
                              {call_list_length(options->factors), options->factors},
                              inputs_read_options(job, &options->data, options->listener)});
    call->result->is_trusted = true;
    RESULT_SHOW(call->result, call->flags, as_json(job, drafted), drafted.text);
}

mc_result *mc_draft(const mc_draft_options *options, unsigned flags, mc_failure **error) {
    return result_make(draft, options, flags, options->listener, error);
}
