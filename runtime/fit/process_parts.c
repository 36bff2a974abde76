#include "runtime/fit/process_parts.h"

#include "runtime/model/process.h"

#include <string.h>

void process_parts_record(job *job, const model *model, json_object *run) {
    json_object *owners = NULL;
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_process *process = model->variables[v].process;
        for (size_t i = 0; process && i < process->parts.count; i++) {
            owners = owners ? owners : document_put_object(job, run, "process_parts");
            document_put_string(job, owners, process->parts.items[i], model->variables[v].name);
        }
    }
}

static bool is_saved(const draws *draws, const char *name) {
    for (size_t v = 0; v < draws->variable_count; v++)
        if (strcmp(draws->variables[v].name, name) == 0)
            return draws->variables[v].is_saved;
    return false;
}

bool *process_parts_find(job *job, const fit *fit) {
    const draws *draws = fit->draws;
    json_object *owners = document_member(fit->run, "process_parts");
    bool *is_part = JOB_ARRAY(job, bool, draws->variable_count);
    for (size_t v = 0; v < draws->variable_count; v++) {
        const char *owner = document_string(document_member(owners, draws->variables[v].name));
        is_part[v] = *owner && is_saved(draws, owner);
    }
    return is_part;
}

bool process_parts_has_column(job *job, json_object *summary, const char *column) {
    json_object *owners = document_member(summary, "process_parts");
    if (!owners)
        return false;
    const char *owner =
        document_string(document_member(owners, job_string(job, column, strcspn(column, "."))));
    return *owner &&
           document_member(document_member(summary, "variables"), job_format(job, "%s.1", owner));
}
