#include "compiler/forms/symmetry/redrawn.h"

#include <math.h>
#include <string.h>

enum { DRAW_COUNT = 128 };
/* In standard errors. Thousands of values may be tested, and some have heavy tails. */
#define MOST_DIFFERENCE 7.0

typedef struct {
    double mean, squares;
    bool is_label; /* Every draw has been a small natural number. */
} draw_moments;

static draw_moments *draw_many(trials *t, const involution *change) {
    size_t width = t->model->output_count;
    draw_moments *found = JOB_ARRAY(t->job, draw_moments, width);
    double *row = JOB_BLOCK(t->job, double, width), count = 0;
    for (uint64_t seed = 0; seed < DRAW_COUNT; seed++) {
        if (!trials_redraw(t, change, seed, row))
            continue;
        count++;
        for (size_t k = 0; k < width; k++) {
            double deviation = row[k] - found[k].mean;
            found[k].mean += deviation / count;
            found[k].squares += deviation * (row[k] - found[k].mean);
            found[k].is_label = (count == 1 || found[k].is_label) && row[k] >= 0 &&
                                row[k] <= SYMMETRY_MOST_LABELS && row[k] == floor(row[k]);
        }
    }
    job_block_free(t->job, row);
    return found;
}

static bool are_alike(draw_moments a, draw_moments b) {
    double error = sqrt(a.squares + b.squares) / DRAW_COUNT + 1e-9 * fabs(a.mean);
    return !(fabs(fabs(a.mean) - fabs(b.mean)) > MOST_DIFFERENCE * error);
}

static bool has_partner(const model *model, const bool *is_redrawn, const draw_moments *before,
                        draw_moments own) {
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        for (size_t k = 0; is_redrawn[v] && k < shape_size(&variable->shape); k++)
            if (are_alike(own, before[variable->offset + k]))
                return true;
    }
    return false;
}

bool redrawn_look_alike(trials *t, const involution *change, const bool *is_redrawn) {
    const model *model = t->model;
    if (!memchr(is_redrawn, true, model->variable_count))
        return true;
    const draw_moments *before = draw_many(t, NULL), *after = draw_many(t, change);
    bool permutes = involution_permutes(change);
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        size_t end = variable->offset + (is_redrawn[v] ? shape_size(&variable->shape) : 0);
        for (size_t k = variable->offset; k < end; k++) {
            bool is_label = permutes && before[k].is_label && after[k].is_label;
            if (!is_label && !are_alike(before[k], after[k]) &&
                !has_partner(model, is_redrawn, before, after[k]))
                return false;
        }
    }
    return true;
}
