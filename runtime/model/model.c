#include "runtime/model/model.h"

#include <string.h>

typedef struct {
    const model *model;
    workspace *work;
} held_workspace;

static void release(void *resource) {
    const held_workspace *held = resource;
    held->model->workspace_free(held->work);
}

workspace *model_workspace_in_job(job *job, const model *model) {
    if (!model->workspace_new)
        return (workspace *)model;
    held_workspace *held = JOB_KEEP(job, (held_workspace){model, model->workspace_new(model)});
    job_require_memory(job, held->work);
    job_defer(job, release, held);
    return held->work;
}

const label_set complex_parts = {2, (const char *const[]){"real", "imag"}};

void variables_mark(job *job, name_list variables, const char *option, const char *listed,
                    bool value, bool *flags) {
    name_list names = text_split(job, listed);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        size_t length = strlen(name), matches = 0;
        for (size_t v = 0; v < variables.count; v++) {
            const char *own = variables.items[v];
            if (strncmp(own, name, length) == 0 && strchr(":", own[length])) {
                flags[v] = value;
                matches++;
            }
        }
        if (!matches)
            job_fail(job, "error: %s names '%s', which is not a variable of the draws%s", option,
                     name, text_suggestion(job, name, variables.items, variables.count));
    }
}

void model_blank_generated(const model *model, double *row) {
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++)
        for (size_t i = 0; v->role == ROLE_GENERATED && i < shape_size(&v->shape); i++)
            row[v->offset + i] = NAN;
}
