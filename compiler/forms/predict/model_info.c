#include "compiler/forms/predict/model_info.h"

#include <string.h>

slice model_info_slice(const model_info *info) {
    return slice_new(info->job, info->unit->dependencies, info->unit->slot_count);
}

const bool *model_info_reads_of(const model_info *info, const term *term) {
    slice reads = model_info_slice(info);
    LIST_PUSH(info->job, reads.roots, *term);
    slice_cut(&reads, info->body);
    return reads.needs;
}

bool model_info_has_outcome(const model_info *info, const bool *needs) {
    for (size_t i = 0; i < info->outcomes.count; i++)
        if (needs[info->outcomes.items[i]->slot])
            return true;
    return false;
}

static void add_flattened(model_info *info, const ast_statements *statements) {
    for (size_t i = 0; i < statements->count; i++) {
        if (statements->items[i]->kind == STATEMENT_BLOCK)
            add_flattened(info, &statements->items[i]->statements);
        else
            LIST_PUSH(info->job, info->body, statements->items[i]);
    }
}

model_info *model_info_new(job *job, original_model original) {
    const unit *fitted = original.plain->unit;
    model_info *made = JOB_NEW(job, model_info);
    *made = (model_info){.job = job,
                         .original = original,
                         .unit = job_copy(job, fitted, 1, sizeof *fitted),
                         .first_clone = fitted->slot_count};
    unit *copy = made->unit;
    copy->job = job;
    copy->frame_count = copy->depth = 0;
    copy->slot_count = 2 * fitted->slot_count;
    copy->globals = JOB_ARRAY(job, global, copy->slot_count + 1);
    memcpy(copy->globals, fitted->globals, fitted->slot_count * sizeof(global));
    for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++)
        add_flattened(made, &copy->options.program->blocks[block]);
    made->terms = terms_list(job, fitted->dependencies, &made->jacobian);
    made->outcomes = terms_outcomes(job, fitted->dependencies, made->body);
    return made;
}
