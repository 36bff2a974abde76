#include "compiler/forms/predict/joint.h"

static const char *covariance_function(job *job, const term *term) {
    return job_format(job, "_%s_covariance", term->family);
}

const ast_expression *joint_covariance(job *job, const drawn *d) {
    const term *only = d->distributions.count == 1 ? d->distributions.items : NULL;
    if (!only || !only->is_whole || !only->is_plain || ast_rank(d->variable->type) != 1 ||
        !library_facts(covariance_function(job, only)) || only->call->operands.items[1]->type.depth)
        return NULL;
    return only->call->operands.items[2];
}

void joint_put(lowering *l, const term *term, const drawn *d, const density_piece *piece,
               drawing_goal goal) {
    const ast_type vector = {.base = TYPE_VECTOR}, matrix = {.base = TYPE_MATRIX};
    const ast_type integer = {.base = TYPE_INT};
    const joint_outcome *joint = d->joint;
    const char *subject = term->call->text;
    value_match(l, d->place, piece->arguments[1], 1, "the outcome", "its mean");
    value_match(l, d->place, piece->arguments[2], 1, "the outcome", "its covariance");
    const value *covariance = call_library_named(l, covariance_function(l->job, term), subject,
                                                 &matrix, &piece->arguments[2], 1);
    const value *mean = piece->arguments[1];
    if (joint->fitted_mean && !joint->predicts_known) {
        mean = value_copy(l, mean, NULL);
        value_store(l, value_slice(l, mean, ir_int(&l->b, 0), joint->fitted_mean->extents[0]),
                    joint->fitted_mean);
    }
    const value *arguments[] = {d->given, mean, covariance,
                                value_of(l, ir_int(&l->b, (int64_t)joint->known_count)),
                                value_of(l, ir_int(&l->b, (int64_t)joint->new_count))};
    ast_type types[] = {vector, vector, matrix, integer, integer};
    const value *result;
    if (goal == GOAL_CHECKSUM) {
        result = call_library_named(l, "_joint_checksums", subject, types + 1, arguments + 1, 3);
    } else if (joint->predicts_known) {
        types[3] = vector;
        arguments[3] = joint->fitted_mean;
        arguments[4] = value_of(l, ir_int(&l->b, goal == GOAL_MEAN));
        result = call_library_named(l, "_fitted_rows_rng", subject, types, arguments, 5);
    } else if (goal == GOAL_MEAN) {
        result = call_library_named(l, "_further_means_rng", subject, types, arguments, 5);
    } else {
        result = call_library_named(l, "_further_rows_rng", subject, types, arguments, 4);
    }
    value_store(l, d->place, result);
}
