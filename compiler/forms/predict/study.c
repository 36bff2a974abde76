#include "compiler/forms/predict/study.h"

#include <string.h>

slice study_slice(const study *study) {
    return slice_new(study->job, study->unit->dependencies, study->unit->slot_count);
}

const bool *study_reads_of(const study *study, const term *term) {
    slice reads = study_slice(study);
    LIST_PUSH(study->job, reads.roots, *term);
    slice_cut(&reads, study->body);
    return reads.needs;
}

bool study_has_outcome(const study *study, const bool *needs) {
    for (size_t i = 0; i < study->outcomes.count; i++)
        if (needs[study->outcomes.items[i]->slot])
            return true;
    return false;
}

static void add_flattened(study *study, const ast_statements *statements) {
    for (size_t i = 0; i < statements->count; i++) {
        if (statements->items[i]->kind == STATEMENT_BLOCK)
            add_flattened(study, &statements->items[i]->statements);
        else
            LIST_PUSH(study->job, study->body, statements->items[i]);
    }
}

study *study_new(job *job, original_model original) {
    const unit *fitted = original.plain->unit;
    study *made = JOB_NEW(job, study);
    *made = (study){.job = job,
                    .original = original,
                    .unit = job_copy(job, fitted, 1, sizeof *fitted),
                    .first_twin = fitted->slot_count};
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
