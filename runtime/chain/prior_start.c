#include "runtime/chain/prior_start.h"

#include "runtime/model/priors.h"

#include <math.h>

/* A draw fails when a parent's value is no valid argument for its child's distribution. */
enum { MOST_TRIES = 16 };

struct prior_starts {
    job *job;
    const model *model;
    bool has_looked;
    const prior_sampler *sampler;
};

prior_starts *prior_starts_new(job *job, const model *model) {
    return JOB_KEEP(job, (prior_starts){.job = job, .model = model});
}

static bool try_draw(const prior_starts *starts, random_stream *random, double *position) {
    for (size_t i = 0; i < starts->model->dimension; i++)
        position[i] = 4 * random_uniform(random) - 2;
    return starts->sampler->draw(starts->sampler, random, position);
}

bool prior_starts_draw(prior_starts *starts, random_stream *random, double *position) {
    const model *model = starts->model;
    if (!starts->has_looked && model->find_prior_sampler && model->dimension)
        starts->sampler = model->find_prior_sampler(starts->job, model);
    starts->has_looked = true;
    bool is_drawn = false;
    for (int tries = 0; starts->sampler && !is_drawn && tries < MOST_TRIES; tries++)
        is_drawn = try_draw(starts, random, position);
    for (size_t i = 0; i < model->dimension; i++)
        position[i] = is_drawn && isfinite(position[i]) ? position[i] : NAN;
    for (size_t v = 0; is_drawn && v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        bool is_left = !variable->is_integer && !starts->sampler->is_involved[v];
        for (size_t i = 0; is_left && i < variable->position_count; i++)
            position[variable->position_offset + i] = NAN;
    }
    return is_drawn;
}
