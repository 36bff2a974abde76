#include "runtime/ensemble/relabelling_state.h"

#include "runtime/relabelling/record.h"
#include "runtime/relabelling/suspects.h"

#include <math.h>
#include <string.h>

/* Fewer iterations say too little of whether the chains cross between images. */
enum { LEAST_WARMUP = 50 };
/* In standard deviations. Chains do not pass between peaks that are further apart. */
#define OVERLAP 7.0

relabelling *relabelling_new(ensemble *ensemble) {
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    if (!sampler_of(options)->adapts_to_model || !model->find_symmetries || model->dimension == 0 ||
        (options->warmup != SAMPLING_AUTOMATIC && options->warmup < LEAST_WARMUP))
        return NULL;
    return JOB_KEEP(ensemble->job, (relabelling){.ensemble = ensemble});
}

static void adopt(relabelling *r, const symmetries *all) {
    const ensemble *ensemble = r->ensemble;
    job *job = ensemble->job;
    r->all = all;
    r->aligners.count = 0;
    if (all->of_state.count == 0)
        return;
    r->states = vectors_new(job, ensemble->count, all->state_size);
    r->positions = vectors_new(job, ensemble->count, ensemble->members->chain->stride);
    r->discrete = JOB_ARRAY(job, int64_t, ensemble->count * ensemble->model->discrete_count + 1);
    bool *is_continuous = JOB_ARRAY(job, bool, all->state_size);
    memset(is_continuous, true, all->first_discrete);
    for (size_t g = 0; g < all->of_state.count; g++) {
        rule aligner = rule_with_all_keys(job, all->of_state, g, is_continuous, all->state_size);
        if (aligner.keys.count > 0)
            LIST_PUSH(job, r->aligners, aligner);
    }
}

const involution *relabelling_suspects(relabelling *r) {
    if (!r->has_screened)
        r->suspects = suspects_find(r->ensemble->job, r->ensemble->members->chain);
    r->has_screened = true;
    return &r->suspects;
}

bool relabelling_prove(relabelling *r, const double *position) {
    const model *model = r->ensemble->model;
    if (!r->all) {
        adopt(r, model->find_symmetries(r->ensemble->job, model, position));
        r->ensemble->members->chain->gradient_count += r->all->evaluations;
    }
    return r->aligners.count > 0;
}

bool relabelling_find(relabelling *r, const double *position) {
    if (!r)
        return false;
    /* The screening borrows a spare point, which the position may be. */
    position = job_copy(r->ensemble->job, position, r->all ? 0 : r->ensemble->model->dimension,
                        sizeof *position);
    return relabelling_suspects(r)->exchanges.count > 0 && relabelling_prove(r, position);
}

void relabelling_align(relabelling *r, const double *reference, double *position) {
    if (!r || r->aligners.count == 0)
        return;
    symmetries_expand(r->all, reference, r->states);
    for (rule *a = r->aligners.items; a < r->aligners.items + r->aligners.count; a++)
        for (rule_key *key = a->keys.items; key < a->keys.items + a->keys.count; key++)
            *key = (rule_key){key->mirror, r->states[key->mirror.first], 1};
    symmetries_expand(r->all, position, r->states);
    bool has_moved = false;
    for (const rule *a = r->aligners.items; a < r->aligners.items + r->aligners.count; a++) {
        const label_group *group = &r->all->of_state.items[a->group];
        image nearest = rule_nearest(a, group, r->states);
        has_moved |= image_apply(&nearest, group, r->states);
    }
    if (has_moved)
        symmetries_project(r->all, r->states, position);
}

static bool is_near_image(const relabelling *r, const label_group *group, const image *image,
                          const double *centre, const double *widths) {
    symmetries_expand(r->all, centre, r->states);
    image_apply(image, group, r->states);
    symmetries_project(r->all, r->states, r->positions);
    double squares = 0;
    for (size_t i = 0; i < r->all->dimension; i++)
        squares += pow((r->positions[i] - centre[i]) / widths[i], 2);
    return squares < OVERLAP * OVERLAP;
}

/* A peak that some element of a group nearly fixes has two labels alike, or one with no sign. */
bool relabelling_overlaps(relabelling *r, const double *centre, const double *widths) {
    for (size_t a = 0; r && a < r->aligners.count; a++) {
        const label_group *group = &r->all->of_state.items[r->aligners.items[a].group];
        for (size_t k = 0; k < group->label_count; k++)
            for (size_t l = k; l < group->label_count; l++)
                for (int flips = k == l; flips <= group->has_flips; flips++) {
                    image other = image_identity();
                    other.sources[k] = l;
                    other.sources[l] = k;
                    other.flips[k] = other.flips[l] = flips;
                    if (is_near_image(r, group, &other, centre, widths))
                        return true;
                }
    }
    return false;
}

window relabelling_window(job *job, const ensemble *ensemble, size_t length) {
    window made = {JOB_ARRAY(job, const history *, ensemble->count), ensemble->count, length};
    for (size_t c = 0; c < ensemble->count; c++) {
        const history *own = made.chains[c] = &ensemble->members[c].history;
        if (history_mean_lp(own, 0, length) > history_mean_lp(made.chains[0], 0, length)) {
            made.chains[c] = made.chains[0];
            made.chains[0] = own;
        }
    }
    return made;
}

void relabelling_read_state(const relabelling *r, const chain *chain, double *state) {
    symmetries_expand(r->all, chain->here->position, state);
    for (size_t i = 0; i < chain->model->discrete_count; i++)
        state[r->all->first_discrete + i] = (double)sweeper_discrete(chain->sweeper)[i];
}

void relabelling_read_discrete(const relabelling *r, const double *state, int64_t *discrete) {
    for (size_t i = 0; i < r->ensemble->model->discrete_count; i++)
        discrete[i] =
            (int64_t)fmin(fmax(state[r->all->first_discrete + i], -STATE_GREATEST_INTEGER),
                          STATE_GREATEST_INTEGER);
}

/* The keys are parameters, so the image does not depend on the first row's random numbers. Writing
 * the row again at that image also relabels whatever the model draws. */
run_status relabelling_write_output(const relabelling *r, member *member) {
    chain *chain = member->chain;
    const model *model = chain->model;
    random_stream before = chain->output_random;
    run_status status = model->write_output(chain->work, chain->here->position,
                                            &chain->output_random, chain->output);
    if (!r || status == RUN_FATAL)
        return status;
    double *state = NULL;
    for (size_t i = 0; i < r->rules.count; i++) {
        const rule *rule = &r->rules.items[i];
        image nearest = rule_nearest(rule, &r->all->of_row.items[rule->group], chain->output);
        if (!image_apply(&nearest, &r->all->of_row.items[rule->group], chain->output))
            continue;
        if (!state)
            relabelling_read_state(r, chain,
                                   state = r->states + member->index * r->all->state_size);
        image_apply(&nearest, &r->all->of_state.items[rule->group], state);
    }
    if (!state)
        return status;
    double *position = r->positions + member->index * chain->stride;
    int64_t *discrete = r->discrete + member->index * model->discrete_count;
    symmetries_project(r->all, state, position);
    relabelling_read_discrete(r, state, discrete);
    if (model->discrete_count > 0)
        model->set_discrete(chain->work, discrete);
    chain->output_random = before;
    status = model->write_output(chain->work, position, &chain->output_random, chain->output);
    if (model->discrete_count > 0)
        model->set_discrete(chain->work, sweeper_discrete(chain->sweeper));
    return status;
}

bool relabelling_has_rule(const relabelling *r) {
    return r && r->rules.count > 0;
}

json_object *relabelling_report(const relabelling *r) {
    if (!relabelling_has_rule(r))
        return NULL;
    ensemble *ensemble = r->ensemble;
    const draws *draws = ensemble->draws[DRAWS_KEPT];
    const draws_column **columns =
        JOB_ARRAY(ensemble->job, const draws_column *, ensemble->model->output_count);
    for (size_t k = 0; k < draws->column_count; k++)
        columns[draws_output_place(draws, k)] = &draws->columns[k];
    record_source source = {r->all, r->rules, draws, columns};
    LIST_PUSH(ensemble->job, ensemble->notes, record_note(ensemble->job, &source));
    return record_write(ensemble->job, &source);
}

static bool is_parameter(const model *model, size_t place) {
    for (size_t v = 0; v < model->variable_count; v++)
        if (place - model->variables[v].offset < shape_size(&model->variables[v].shape))
            return model->variables[v].role == ROLE_PARAMETER;
    return false;
}

void relabelling_transfer(archive *archive, relabelling *r) {
    if (!r)
        return;
    const model *model = r->ensemble->model;
    archive_flag(archive, &r->has_screened);
    involution_transfer(archive, &r->suspects, model->dimension);
    symmetries *all = (symmetries *)r->all;
    if (archive_number(archive, all != NULL, 1) && archive->is_loading)
        all = JOB_NEW(archive->job, symmetries);
    if (!all)
        return;
    symmetries_transfer(archive, all, model);
    if (archive->is_loading)
        adopt(r, all);
    rule_transfer_list(archive, &r->rules, all->of_row, model->output_count);
    for (size_t i = 0; i < r->rules.count; i++)
        for (size_t k = 0; k < r->rules.items[i].keys.count; k++)
            archive_require(archive,
                            is_parameter(model, r->rules.items[i].keys.items[k].mirror.first));
}
