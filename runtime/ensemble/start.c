/* High density is not high mass, so no chain climbs the joint density with its scales free. Random
 * starts and starts from the prior lead to the peaks of the marginal density, and each chain begins
 * at a draw from the approximation at one of those. */
#include "runtime/ensemble/start.h"

#include "base/parallel.h"
#include "base/scratch.h"
#include "runtime/chain/climb.h"
#include "runtime/chain/prior_start.h"
#include "runtime/ensemble/gibbs.h"
#include "runtime/ensemble/relabelling.h"

#include <math.h>
#include <string.h>

enum { PRIOR_TRIES = 8, LEAST_HIERARCHY = 6, LEAST_COLLAPSED_WARMUP = 50, USUAL_CLIMB_STEPS = 200 };
#define LEAST_CHAIN_SHARE 0.01
/* In log density. */
#define FAIR_GAP 10.0
#define HOPELESS_GAP 1e6
/* In operations, for a gradient. A solver's value is a far smaller part of that than a sum's. */
#define LEAST_COSTLY 1e5
#define LEAST_COSTLY_SOLVER 2e4
#define FEW_DRAWS_COST 1e6

typedef struct {
    ensemble *ensemble;
    prior_starts *prior;
    const partition *partition;
    chain *explorer;
    random_stream *streams; /* For each member. */
    double *drawn;
    const int64_t *discrete[2]; /* As for the exploration, or NULL. */
} chain_starter;

/* Stan's range comes first. Later attempts vary it, as a support may be narrow or far away. */
static double start_radius(int attempt, double given) {
    static const double radii[] = {0.5, 2, 0.1, 6};
    bool varies = attempt >= START_ATTEMPTS / 4 && given == SAMPLING_USUAL_RADIUS;
    return varies ? radii[(size_t)attempt % COUNT_OF(radii)] : given;
}

bool start_find_given(chain *chain, random_stream *random, given_start given,
                      const int64_t *initial_discrete) {
    const double *initial = given.initial;
    for (int attempt = 1; attempt <= START_ATTEMPTS; attempt++) {
        /* The last attempt is the one explained, so it is an ordinary one. */
        double radius = start_radius(attempt % START_ATTEMPTS, given.radius);
        bool is_random =
            chain->sweeper && sweeper_scatter(chain->sweeper, random, attempt, initial_discrete);
        for (size_t i = 0; i < chain->model->dimension; i++) {
            bool is_given = initial && !isnan(initial[i]);
            chain->here->position[i] =
                is_given ? initial[i] : radius * (2 * random_uniform(random) - 1);
            is_random |= !is_given && radius > 0;
        }
        if (chain_evaluate(chain, chain->here))
            return true;
        if (!is_random || chain_must_stop(chain))
            break;
    }
    return false;
}

bool start_find(chain *chain, random_stream *random, const double *initial,
                const int64_t *initial_discrete) {
    given_start given = {.initial = initial, .radius = SAMPLING_USUAL_RADIUS};
    return start_find_given(chain, random, given, initial_discrete);
}

/* The user's initial values stay. On failure the model can explain the last attempt. */
static bool find_in_prior(const chain_starter *s, chain *chain, random_stream *random,
                          const double *initial) {
    const sampling_options *options = s->ensemble->options;
    for (int tries = 0; tries < PRIOR_TRIES && !chain_must_stop(chain); tries++) {
        if (!prior_starts_draw(s->prior, random, s->drawn))
            return false;
        for (size_t i = 0; initial && i < chain->model->dimension; i++)
            s->drawn[i] = isnan(initial[i]) ? s->drawn[i] : initial[i];
        if (start_find(chain, random, s->drawn, options->initial_discrete))
            return true;
    }
    return false;
}

static void find_start(const chain_starter *s, member *member) {
    ensemble *ensemble = s->ensemble;
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    chain *chain = member->chain;
    random_stream *random = &s->streams[member->index];
    given_start given = {.initial = options->initial, .radius = SAMPLING_USUAL_RADIUS};
    if (options->setup)
        given = options->setup->starts[member->index];
    if (start_find_given(chain, random, given, options->initial_discrete) ||
        (chain->gradient_count > 1 && find_in_prior(s, chain, random, given.initial)) ||
        ensemble_is_interrupted(ensemble))
        return;
    const char *why = model->explain(chain->work);
    if (chain->has_failed || model->dimension + model->discrete_count == 0)
        job_fail(ensemble->job, "%s", why);
    if (chain->gradient_count == 1)
        job_fail(ensemble->job, "%s\nThe chains cannot start from the initial values given.", why);
    job_fail(ensemble->job,
             "%s\nNone of %d random starting points had a finite density and gradient; this is "
             "the last. Check the parameters' bounds, or give a start with --init.",
             why, START_ATTEMPTS);
}

/* The member whose start is the exploration's with this index, or SIZE_MAX for one from the prior.
 * Easy posteriors use only the first few. */
static const size_t start_owners[] = {0, 1, SIZE_MAX, SIZE_MAX, 2, 3};

static bool draw_start(void *context, random_stream *random, bool is_from_prior) {
    const chain_starter *s = context;
    bool is_drawn = is_from_prior && prior_starts_draw(s->prior, random, s->drawn);
    bool is_found = start_find(s->explorer, random, is_drawn ? s->drawn : NULL, NULL);
    s->explorer->has_failed = false;
    return is_found;
}

static const double *start_to_explore(chain_starter *s, size_t index) {
    const ensemble *ensemble = s->ensemble;
    size_t owner = start_owners[index];
    if (owner < ensemble->count || !sampling_chooses_starts(ensemble->options))
        return ensemble->members[owner < ensemble->count ? owner : 0].chain->here->position;
    random_stream random = random_seeded(ensemble->options->seed, 1 + index, RANDOM_SEARCH);
    if (!draw_start(s, &random, owner == SIZE_MAX))
        return ensemble->members[0].chain->here->position;
    return job_copy(ensemble->job, s->explorer->here->position, s->explorer->stride,
                    sizeof(double));
}

/* The first chain's discrete values, with every indicator at its lowest or its highest. */
static const int64_t *with_indicators(const ensemble *ensemble, bool are_highest) {
    int64_t *values =
        JOB_ARRAY(ensemble->job, int64_t, ensemble->model->discrete_count + CACHE_LINE);
    memcpy(values, sweeper_discrete(ensemble->members[0].chain->sweeper),
           ensemble->model->discrete_count * sizeof *values);
    const indicator *all = ensemble->indicators->items;
    for (const indicator *one = all; one < all + ensemble->indicators->count; one++)
        values[one->element] = one->lowest + (are_highest ? one->value_count - 1 : 0);
    return values;
}

static bool align(void *relabelling, const double *reference, double *position) {
    bool has_any = relabelling_find(relabelling, reference);
    relabelling_align(relabelling, reference, position);
    return has_any;
}

static void explore(chain_starter *s, const model *explored) {
    ensemble *ensemble = s->ensemble;
    const sampling_options *options = ensemble->options;
    chain *explorer = s->explorer = chain_new(ensemble->job, explored, options->seed, 0, 1);
    explorer->stop = options->stop;
    if (explored->discrete_count) {
        for (int side = 0; side < 2; side++)
            s->discrete[side] = with_indicators(ensemble, side);
        explored->set_discrete(explorer->work, s->discrete[1]);
    }
    const double *starts[COUNT_OF(start_owners)];
    for (size_t k = 0; k < COUNT_OF(starts); k++)
        starts[k] = start_to_explore(s, k);
    chain_set_threads(explorer, (size_t)options->threads);
    ensemble->exploration =
        exploration_run(ensemble->job, s->partition, explorer,
                        &(exploration_request){starts,
                                               COUNT_OF(starts),
                                               sampling_chooses_starts(options),
                                               explored->discrete_count ? s->discrete : NULL,
                                               {align, ensemble->relabelling},
                                               {draw_start, s},
                                               options->seed});
    chain_set_threads(explorer, 1);
}

/* A chain keeps the peak that its start led to, if that has real mass. Every peak that matters then
 * gets a chain, so that R-hat shows it if they do not mix. Lone chains would all take the same. */
static size_t *choose_peaks(const ensemble *ensemble) {
    const exploration *e = ensemble->exploration;
    size_t *chosen = JOB_ARRAY(ensemble->job, size_t, ensemble->count);
    size_t *counts = JOB_ARRAY(ensemble->job, size_t, e->peaks.count);
    for (size_t c = 0, k = 0; c < ensemble->count; c++, k = (k + 1) % COUNT_OF(start_owners)) {
        while (start_owners[k] == SIZE_MAX)
            k++;
        chosen[c] = e->arrivals[k] == e->peaks.count ? 0 : e->arrivals[k];
        if (chosen[c] != SIZE_MAX)
            counts[chosen[c]]++;
    }
    if (sampling_is_lone(ensemble->options) && chosen[0] != SIZE_MAX)
        return chosen;
    for (size_t k = 0; k < e->peaks.count; k++)
        for (size_t c = ensemble->count; c-- > 0 && counts[k] == 0;) {
            bool is_spare = chosen[c] == SIZE_MAX ? k == 0 : counts[chosen[c]] > 1 || chosen[c] > k;
            if (!is_spare || exploration_share(e, &e->peaks.items[k]) < LEAST_CHAIN_SHARE)
                continue;
            if (chosen[c] != SIZE_MAX)
                counts[chosen[c]]--;
            counts[chosen[c] = k]++;
        }
    return chosen;
}

static bool place(const chain_starter *s, member *member, const peak *peak) {
    chain *chain = member->chain;
    if (s->discrete[1])
        sweeper_set_discrete(chain->sweeper, s->discrete[1]);
    if (exploration_place(s->ensemble->exploration, peak, &s->streams[member->index], chain,
                          member->own_metric.scales)) {
        /* The first sweep would otherwise fit the continuous values to random discrete ones. */
        if (chain->model->discrete_count > 0 && !s->discrete[1])
            gibbs_move_discrete(chain);
        return true;
    }
    if (s->discrete[1])
        find_start(s, member);
    return false;
}

typedef struct {
    const chain_starter *starter;
    LIST(member *) members;
    const double **rivals; /* For each of those, NULL or a second start. */
    double *scratch;
} climbs;

/* With the scales held equal, the densities of two climbs are comparable. */
static void climb_member(void *context, size_t index, size_t worker) {
    const climbs *all = context;
    member *member = all->members.items[index];
    chain *chain = member->chain;
    size_t stride = chain->stride;
    const bool *is_held = all->starter->partition->is_held;
    double *first = all->scratch + worker * (CLIMB_VECTORS + 2) * stride, *scales = first + stride;
    climb_to_mass(chain, is_held, member->own_metric.scales, scales + stride);
    if (!all->rivals[index])
        return;
    double lp = chain->here->lp, *position = chain->here->position;
    memcpy(first, position, stride * sizeof *first);
    memcpy(scales, member->own_metric.scales, stride * sizeof *scales);
    for (size_t i = 0; i < chain->model->dimension; i++)
        position[i] =
            is_held[i] || isnan(all->rivals[index][i]) ? position[i] : all->rivals[index][i];
    if (chain_try(chain, chain->here)) {
        climb_to_mass(chain, is_held, scales, scales + stride);
        if (chain->here->lp > lp - FAIR_GAP) {
            memcpy(member->own_metric.scales, scales, stride * sizeof *scales);
            return;
        }
    }
    memcpy(chain->here->position, first, stride * sizeof *first);
    chain_evaluate(chain, chain->here);
}

static void climb_members(job *scratch, void *context) {
    climbs *all = context;
    const chain_starter *s = all->starter;
    const ensemble *ensemble = s->ensemble;
    size_t stride = ensemble->members[0].chain->stride;
    size_t threads = ensemble->model->takes_turns ? 1 : (size_t)ensemble->options->threads;
    threads = parallel_workers(MIN(threads, all->members.count),
                               USUAL_CLIMB_STEPS * chain_step_cost(ensemble->model) *
                                   (double)all->members.count);
    all->scratch = vectors_new(scratch, threads * (CLIMB_VECTORS + 2), stride);
    all->rivals = JOB_ARRAY(scratch, const double *, all->members.count);
    for (size_t k = 0; k < all->members.count; k++) {
        size_t index = all->members.items[k]->index;
        if (index % 2 == 1 && prior_starts_draw(s->prior, &s->streams[index], s->drawn))
            all->rivals[k] = job_copy(scratch, s->drawn, stride, sizeof(double));
    }
    parallel_run(all->members.count, threads, climb_member, all);
}

/* A climb with the scales held at small values misses any mode where a scale is huge. A chain that
 * does not climb tends to find that one. */
static bool may_have_wide_mode(const chain_starter *s) {
    for (size_t i = 0; i < s->ensemble->model->dimension; i++)
        if (s->partition->kinds[i] == ELEMENT_SCALE)
            return s->partition->latent_count > LEAST_HIERARCHY;
    return false;
}

/* A chain whose start led to no peak only climbs, with the scales held: nothing is known of the
 * mass where it is. Every other such chain also climbs from the prior. */
static void move_to_mass(const chain_starter *s) {
    ensemble *ensemble = s->ensemble;
    const exploration *e = ensemble->exploration;
    const size_t *peaks = e && e->marginal ? choose_peaks(ensemble) : NULL;
    climbs rest = {.starter = s};
    for (size_t c = 0; c < ensemble->count; c++)
        if (!peaks && c % 4 == 2 && may_have_wide_mode(s))
            continue;
        else if (!peaks || peaks[c] == SIZE_MAX ||
                 !place(s, &ensemble->members[c], &e->peaks.items[peaks[c]]))
            LIST_PUSH(ensemble->job, rest.members, &ensemble->members[c]);
    if (rest.members.count > 0 && !ensemble_is_interrupted(ensemble))
        scratch_run(ensemble->job, climb_members, &rest);
}

/* Stan's long warm-up recovers from a start where the density is all but zero, as with a huge
 * predictor under a log link, and ours may not. Such a chain goes to the peak that it led to. */
static void rescue_given_starts(const chain_starter *s) {
    ensemble *ensemble = s->ensemble;
    const exploration *e = ensemble->exploration;
    for (size_t k = 0; e && e->marginal && k < COUNT_OF(start_owners); k++) {
        if (start_owners[k] >= ensemble->count || e->arrivals[k] >= e->peaks.count)
            continue;
        member *member = &ensemble->members[start_owners[k]];
        const peak *peak = &e->peaks.items[e->arrivals[k]];
        if (member->chain->here->lp < peak->log_density - HOPELESS_GAP)
            place(s, member, peak);
    }
}

static bool may_collapse(const ensemble *ensemble, const model *explored) {
    const sampling_options *options = ensemble->options;
    return explored == ensemble->model && explored->discrete_count == 0 &&
           sampling_chooses_kernel(options) && sampling_chooses_starts(options) &&
           (options->warmup == SAMPLING_AUTOMATIC || options->warmup >= LEAST_COLLAPSED_WARMUP);
}

bool start_wants_surrogate(const ensemble *ensemble) {
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    return chain_step_cost(model) >= (model->has_solver ? LEAST_COSTLY_SOLVER : LEAST_COSTLY) &&
           model->discrete_count == 0 && sampling_chooses_kernel(options) &&
           sampling_chooses_starts(options) && options->warmup == SAMPLING_AUTOMATIC;
}

bool start_allows_few_draws(const ensemble *ensemble) {
    return ensemble->options->draws == SAMPLING_AUTOMATIC && ensemble->count >= 4 &&
           chain_step_cost(ensemble->model) >= FEW_DRAWS_COST;
}

const block_cover *start_cover(const ensemble *ensemble) {
    return ensemble->exploration ? ensemble->exploration->partition->cover : NULL;
}

void start_chains(ensemble *ensemble, const model *explored, known_modes known) {
    job *job = ensemble->job;
    const model *model = ensemble->model;
    const sampling_options *options = ensemble->options;
    chain_starter s = {ensemble, prior_starts_new(job, model),
                       .streams = JOB_ARRAY(job, random_stream, ensemble->count),
                       .drawn = vectors_new(job, 1, vector_stride(model->dimension))};
    for (size_t c = 0; c < ensemble->count; c++) {
        s.streams[c] = random_seeded(options->seed, c, RANDOM_START);
        const double *mode = c < COUNT_OF(known.places) ? known.places[c] : NULL;
        if (!mode || !start_find(ensemble->members[c].chain, &s.streams[c], mode, NULL))
            find_start(&s, &ensemble->members[c]);
    }
    if (model->dimension > 0 && !ensemble_is_interrupted(ensemble)) {
        partition *chosen = partition_new(job, model);
        if (model->has_solver && start_wants_surrogate(ensemble))
            partition_make_whole(job, chosen, model);
        chosen->may_be_covered = may_collapse(ensemble, explored);
        ensemble->partition = s.partition = chosen;
        if (explored)
            explore(&s, explored);
        if (sampling_chooses_starts(options) && !ensemble_is_interrupted(ensemble) &&
            !start_cover(ensemble))
            move_to_mass(&s);
        else if (options->setup && options->initial && sampling_chooses_kernel(options))
            rescue_given_starts(&s);
    }
    if (s.explorer)
        ensemble->members[0].chain->gradient_count += s.explorer->gradient_count;
    for (size_t c = 0; c < ensemble->count; c++)
        chain_settle(ensemble->members[c].chain);
}
