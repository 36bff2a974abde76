#include "runtime/model/model.h"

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
    held_workspace *held = JOB_NEW(job, held_workspace);
    *held = (held_workspace){model, model->workspace_new(model)};
    job_require_memory(job, held->work);
    job_defer(job, release, held);
    return held->work;
}
