/* Systematic-scan Gibbs sampling. Each update is an exact draw, an enumeration or a slice move on
 * one full conditional, so each leaves the posterior invariant, and so does the sweep. Slice widths
 * adapt only until the sweeper is frozen. */
#include "runtime/gibbs/sweeper.h"

#include "base/vector.h"
#include "runtime/gibbs/exact.h"
#include "runtime/gibbs/slice_sampler.h"
#include "runtime/model/bounds.h"
#include "runtime/model/scales.h"

#include <math.h>
#include <string.h>

/* Rounding can make a conditional improper for a sweep or two. The element then stays put, which is
 * still valid, since that decision depends only on the other elements. */
enum { MOST_FAILURES = 50 };

struct sweeper {
    const model *model;
    const conditionals *all;
    conditional_space *space;
    workspace *work;
    const atomic_bool *stop;
    double *state, *earlier, *weights;
    double *stored;            /* The position that the state was last stored as, if is_stored. */
    double *widths, *failures; /* For each update. */
    int64_t *discrete;
    double adaptations;
    bool is_frozen, is_stored;
    const model_variable *improper;
    char apart_from_next[CACHE_LINE];
};

static void free_space(void *resource) {
    sweeper *s = resource;
    s->all->space_free(s->space);
}

static size_t value_count(const update *update) {
    return (size_t)fmax(update->range.high - update->range.low + 1, 1);
}

sweeper *sweeper_new(job *job, const model *model, const conditionals *all, workspace *work,
                     const atomic_bool *stop) {
    size_t most_values = 0;
    for (const update *u = all->updates; u < all->updates + all->update_count; u++)
        most_values = MAX(most_values, u->kind == UPDATE_ENUMERATE ? value_count(u) : 0);
    sweeper *s = JOB_NEW(job, sweeper);
    *s = (sweeper){.model = model,
                   .all = all,
                   .work = work,
                   .stop = stop,
                   .earlier = vectors_new(job, 1, all->state_size),
                   .stored = vectors_new(job, 1, model->dimension),
                   .weights = vectors_new(job, 1, most_values),
                   .widths = vectors_new(job, 1, all->update_count),
                   .failures = vectors_new(job, 1, all->update_count),
                   .discrete = JOB_ARRAY(job, int64_t, model->discrete_count + CACHE_LINE)};
    s->space = all->space_new(all);
    job_require_memory(job, s->space);
    job_defer(job, free_space, s);
    s->state = all->state(s->space);
    vector_fill(s->widths, all->update_count, 2);
    return s;
}

static void publish_discrete(sweeper *s) {
    for (size_t i = 0; i < s->model->discrete_count; i++)
        s->discrete[i] = (int64_t)s->state[s->all->first_discrete + i];
    s->model->set_discrete(s->work, s->discrete);
}

/* Random values may have zero density, as when the data force some to be 1, so some attempts use
 * all the maxima or all the minima. An unbounded range is widened with each attempt. */
bool sweeper_scatter(sweeper *s, random_stream *random, int attempt, const int64_t *given) {
    bool is_random = false;
    double reach = floor(10 * pow(1.15, attempt - 1));
    for (size_t i = 0; i < s->model->discrete_count; i++) {
        interval range = s->all->discrete_ranges[i];
        double centre = within(range, 0);
        double low = range.low > -STATE_GREATEST_INTEGER ? range.low : centre - reach;
        double high = range.high < STATE_GREATEST_INTEGER ? range.high : centre + reach;
        double share = random_uniform(random);
        double value = attempt % 4 == 2   ? high
                       : attempt % 4 == 3 ? low
                                          : low + floor(share * (high - low + 1));
        bool is_given = given && given[i] != SWEEPER_ANY;
        s->state[s->all->first_discrete + i] = is_given ? (double)given[i] : value;
        is_random |= !is_given;
    }
    publish_discrete(s);
    return is_random;
}

void sweeper_copy_discrete(sweeper *to, const sweeper *from) {
    size_t first = to->all->first_discrete;
    memcpy(to->state + first, from->state + first, to->model->discrete_count * sizeof(double));
    publish_discrete(to);
}

const int64_t *sweeper_discrete(const sweeper *s) {
    return s->discrete;
}

void sweeper_set_discrete(sweeper *s, const int64_t *values) {
    for (size_t i = 0; i < s->model->discrete_count; i++)
        s->state[s->all->first_discrete + i] =
            within(s->all->discrete_ranges[i], (double)values[i]);
    publish_discrete(s);
}

void sweeper_set_one(sweeper *s, size_t element, int64_t value) {
    s->state[s->all->first_discrete + element] = (double)(s->discrete[element] = value);
    s->model->set_discrete(s->work, s->discrete);
}

void sweeper_transfer(archive *archive, sweeper *s) {
    const conditionals *all = s->all;
    archive_reals(archive, s->state, all->state_size);
    /* The model's code may use them as indices, unchecked. */
    for (size_t i = 0; i < s->model->discrete_count; i++) {
        double value = s->state[all->first_discrete + i];
        archive_require(archive, value == floor(value) && fabs(value) <= STATE_GREATEST_INTEGER &&
                                     within(all->discrete_ranges[i], value) == value);
    }
    archive_reals(archive, s->stored, s->model->dimension);
    archive_reals(archive, s->widths, all->update_count);
    archive_reals(archive, s->failures, all->update_count);
    archive_real(archive, &s->adaptations);
    archive_flag(archive, &s->is_frozen);
    archive_flag(archive, &s->is_stored);
    /* Checkpoints of version 0.1.0 hold these variables' constrained values instead. */
    for (size_t v = 0; archive->is_loading && s->is_stored && v < s->model->variable_count; v++) {
        size_t at = s->model->variables[v].position_offset;
        if (all->forms[v].kind == FORM_TRANSFORMED)
            memcpy(s->state + at, s->stored + at,
                   s->model->variables[v].position_count * sizeof(double));
    }
    if (archive->is_loading)
        publish_discrete(s);
}

static interval bounds_of(const sweeper *s, size_t variable) {
    if (s->all->forms[variable].kind != FORM_BOUNDED)
        return (interval){-INFINITY, INFINITY};
    return (interval){s->model->variables[variable].lower, s->model->variables[variable].upper};
}

/* Goes from the position to the state if it is given the first, and otherwise back. */
static void convert(const sweeper *s, const double *given, double *position) {
    for (size_t v = 0; v < s->model->variable_count; v++) {
        const model_variable *variable = &s->model->variables[v];
        size_t at = variable->position_offset;
        size_t end = variable->is_integer ? at : at + variable->position_count;
        if (s->all->forms[v].kind == FORM_SIMPLEX) {
            size_t size = variable->shape.extents[variable->shape.rank - 1];
            for (double *x = s->state + s->all->forms[v].start; at < end; at += size - 1, x += size)
                given ? simplex_constrain(given + at, size, x)
                      : simplex_unconstrain(x, size, position + at);
        }
        if (s->all->forms[v].kind == FORM_POSITION) {
            memcpy((given ? s->state : position) + at, (given ? given : s->state) + at,
                   (end - at) * sizeof(double));
            continue;
        }
        interval bounds = bounds_of(s, v);
        for (double unused; at < end; at++) {
            if (given)
                s->state[at] = scale_constrain(bounds, given[at], &unused);
            else
                position[at] = bounds_position(bounds, s->state[at]);
        }
    }
}

void sweeper_load(sweeper *s, const double *position) {
    if (!s->is_stored || memcmp(position, s->stored, s->model->dimension * sizeof(double)) != 0)
        convert(s, position, NULL);
    s->is_stored = false;
}

void sweeper_store(sweeper *s, double *position) {
    convert(s, NULL, position);
    memcpy(s->stored, position, s->model->dimension * sizeof(double));
    s->is_stored = true;
}

static void enumerate(sweeper *s, size_t index, random_stream *random) {
    const update *update = &s->all->updates[index];
    double *element = &s->state[update->slots[0]], before = *element, share;
    size_t count = value_count(update);
    for (size_t k = 0; k < count; k++) {
        *element = update->range.low + (double)k;
        s->weights[k] = s->all->log_conditional(s->space, index);
    }
    size_t chosen = random_choice(random, s->weights, count, 1, &share);
    *element = share > 0 ? update->range.low + (double)chosen : before;
}

/* A slice runs along the unconstrained scale. An integer is the floor of its coordinate. */
typedef struct {
    sweeper *s;
    size_t index;
    interval bounds;
} line;

static double density_along(void *context, double coordinate) {
    const line *along = context;
    const sweeper *s = along->s;
    const update *update = &s->all->updates[along->index];
    double log_jacobian, x = scale_constrain(along->bounds, coordinate, &log_jacobian);
    x = update->kind == UPDATE_INTEGER_SLICE ? floor(x) : x;
    s->state[update->slots[0]] = x;
    if (update->kind == UPDATE_PAIR_SLICE) {
        double rest = scale_constrain(along->bounds, -coordinate, &log_jacobian);
        s->state[update->slots[1]] = rest;
        x = fmin(x, rest);
    }
    if (within(update->range, x) != x)
        return -INFINITY;
    return s->all->log_conditional(s->space, along->index) + log_jacobian;
}

static void slice(sweeper *s, size_t index, random_stream *random) {
    const update *update = &s->all->updates[index];
    double *first = &s->state[update->slots[0]],
           *last = &s->state[update->slots[update->count - 1]];
    double x = *first, y = *last;
    bool is_pair = update->kind == UPDATE_PAIR_SLICE;
    line along = {s, index, is_pair ? (interval){0, x + y} : bounds_of(s, update->variable)};
    double start = is_pair ? log(x / y) : bounds_position(along.bounds, x);
    start += update->kind == UPDATE_INTEGER_SLICE ? random_uniform(random) : 0;
    double start_density = density_along(&along, start), *width = &s->widths[index];
    if (!isfinite(start_density)) {
        *first = x;
        *last = y;
        return;
    }
    double end = slice_move(density_along, &along, start, start_density, *width, random);
    if (!s->is_frozen)
        *width += (3 * fabs(end - start) - *width) / sqrt(1 + s->adaptations);
}

void sweeper_run(sweeper *s, random_stream *random, bool only_discrete) {
    const conditionals *all = s->all;
    memcpy(s->earlier, s->state, all->state_size * sizeof(double));
    s->adaptations++;
    for (size_t i = 0; i < all->update_count; i++) {
        const update *update = &all->updates[i];
        if (s->stop && atomic_load_explicit(s->stop, memory_order_relaxed))
            break;
        double *coefficients = all->prepare(s->space, i);
        if (only_discrete && update->slots[0] - all->first_discrete >= s->model->discrete_count)
            continue;
        if (update->kind == UPDATE_ENUMERATE)
            enumerate(s, i, random);
        else if (update->kind > UPDATE_ENUMERATE)
            slice(s, i, random);
        else if (exact_draw(all, s->space, i, coefficients, random))
            s->failures[i] = 0;
        else if (++s->failures[i] >= MOST_FAILURES)
            s->improper = &s->model->variables[update->variable];
    }
    publish_discrete(s);
}

void sweeper_freeze(sweeper *s) {
    s->is_frozen = true;
}

void sweeper_undo(sweeper *s) {
    s->is_stored = false;
    memcpy(s->state, s->earlier, s->all->state_size * sizeof(double));
    publish_discrete(s);
}

const model_variable *sweeper_improper(const sweeper *s) {
    return s->improper;
}
