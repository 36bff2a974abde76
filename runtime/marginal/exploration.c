#include "runtime/marginal/exploration.h"

#include "base/scratch.h"
#include "runtime/chain/climb.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/marginal/aliases.h"
#include "runtime/marginal/scan_correction.h"

#include <string.h>

enum { MOST_FAILURES = 3, MOST_RESCANS = 3, MOST_RIVALS = 4, JUMP_POINTS = 12 };
/* The work that may be expected: a second or two, and a share of what sampling will take. An
 * exploration is cut short at twice that. */
#define FREE_OPERATIONS 3e9
#define GRADIENTS_A_HYPERPARAMETER 1e4
/* With scales among the latent values, no kernel rests on the exploration, so it repays less. */
#define FREE_IF_LATENT_SCALES 1e9
#define GRADIENTS_IF_LATENT_SCALES 2e3
/* Past this work, further modes of a log-concave model's hyperparameters are left to the scans. */
#define MOST_FOR_WHOLE_STARTS 2e7
/* Past this work in a gradient, a whole partition gets restarts only once it shows a second peak.
 */
#define MOST_FOR_SURE_RESTARTS 3e5
enum { CHEAP_ROUNDS = 4 };

/* With more elements, a wide proposal would seldom hit anything. */
enum { MOST_THROWN = 4 };

static double allowed_work(const partition *partition, double step_cost) {
    if (partition->has_latent_scales)
        return FREE_IF_LATENT_SCALES + GRADIENTS_IF_LATENT_SCALES * step_cost;
    return FREE_OPERATIONS +
           GRADIENTS_A_HYPERPARAMETER * step_cost * (double)(1 + partition->hyper_count);
}

/* Roughly, in a whole exploration. */
static double expected_hessians(const partition *partition) {
    double count = (double)partition->hyper_count;
    return 6 + count * (60 + 45 * count);
}

static size_t rank_of(const peak_search *search, size_t index) {
    size_t rank = 0;
    for (size_t k = 0; k < search->peaks.count; k++) {
        double gap = search->peaks.items[k].log_mass - search->peaks.items[index].log_mass;
        rank += gap > 0 || (gap == 0 && k < index);
    }
    return rank;
}

static bool is_irregular(const partition *partition, size_t hyper) {
    return partition->kinds[partition->hypers[hyper]] >= ELEMENT_ANGLE;
}

/* An irregular density has many small basins, which its scan covers; only a higher one is
 * climbed. */
static void climb_rivals(peak_search *search, const scan *scan, size_t origin) {
    marginal *m = search->marginal;
    double ceiling = INFINITY;
    for (int tries = 0; tries < MOST_RIVALS; tries++) {
        const knot *best = NULL;
        for (const knot *k = scan->knots.items; k < scan->knots.items + scan->knots.count; k++)
            if (k->log_density < ceiling && (!best || k->log_density > best->log_density) &&
                scan_has_rival_at(scan, &search->peaks.items[origin],
                                  (size_t)(k - scan->knots.items)))
                best = k;
        if (!best || (tries > 0 && is_irregular(m->partition, scan->hyper)))
            return;
        ceiling = best->log_density;
        if (marginal_enter(m, best->centre,
                           best->mode.position ? best->mode : search->peaks.items[origin].mode))
            peak_search_from_here(search);
    }
}

/* The greatest peak that deserves scans and has had none, or SIZE_MAX. */
static size_t next_to_scan(const peak_search *search, uint64_t done) {
    size_t next = SIZE_MAX, least = MOST_SCANNED_PEAKS;
    for (size_t k = 0; k < search->peaks.count; k++)
        if (!(done >> k & 1) && peak_search_is_real(search, &search->peaks.items[k]) &&
            rank_of(search, k) < least) {
            next = k;
            least = rank_of(search, k);
        }
    return next;
}

/* A scan may find a greater peak, after which the rest of those from its own may not be needed. */
static void scan_peaks(exploration *e, peak_search *search) {
    uint64_t done = 0;
    for (size_t k, rounds = 0; !search->has_images && rounds < MOST_SCANNED_PEAKS + MOST_RESCANS &&
                               (k = next_to_scan(search, done)) != SIZE_MAX;
         rounds++) {
        done |= (uint64_t)1 << k;
        for (size_t j = 0;
             j < e->partition->hyper_count && peak_search_is_real(search, &search->peaks.items[k]);
             j++) {
            scan found = scan_run(e->marginal, search->peaks.items, search->peaks.count, k, j);
            if (found.knots.count == 0)
                continue;
            bool may_have_aliases =
                rounds == 0 && e->partition->kinds[e->partition->hypers[j]] != ELEMENT_THRESHOLD;
            if (may_have_aliases && aliases_search(search, &found)) {
                scan_free(e->job, &found);
                found = scan_run(e->marginal, search->peaks.items, search->peaks.count, k, j);
            }
            if (found.knots.count == 0)
                continue;
            climb_rivals(search, &found, k);
            scan_correct(e->marginal, &search->peaks.items[k], &found);
            scan_trim(e->job, &found);
            LIST_PUSH(e->job, e->scans, found);
        }
    }
}

/* Keeps the peaks with real mass and their scans, and numbers them by rank. A scan would pass from
 * one relabelling to the next, so with those none is kept. */
static void keep_real_peaks(exploration *e, const peak_search *search, size_t start_count) {
    for (size_t rank = 0; rank < search->peaks.count; rank++)
        for (size_t k = 0; k < search->peaks.count; k++)
            if (rank_of(search, k) == rank && peak_search_is_real(search, &search->peaks.items[k]))
                LIST_PUSH(e->job, e->peaks, search->peaks.items[k]);
    for (size_t s = 0; s < start_count; s++)
        if (e->arrivals[s] != SIZE_MAX)
            e->arrivals[s] = MIN(rank_of(search, e->arrivals[s]), e->peaks.count);
    size_t kept = 0;
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++) {
        size_t rank = rank_of(search, s->peak);
        if (rank < MIN(e->peaks.count, MOST_SCANNED_PEAKS) && !e->has_images) {
            e->scans.items[kept] = *s;
            e->scans.items[kept++].peak = rank;
        } else {
            scan_free(e->job, s);
        }
    }
    e->scans.count = kept;
}

static bool passes_through(const exploration *e, const scan *scan, const peak *peak) {
    double at = peak->hypers[scan->hyper];
    knot between = scan_between(scan, at);
    hyper_vector whitened;
    scan_whiten(scan, &between, peak->hypers, whitened);
    if (!isfinite(profile_log_density(&scan->density, at)) ||
        vector_dot(whitened, whitened, MOST_HYPERPARAMETERS) >
            3 * (double)e->partition->hyper_count)
        return false;
    return marginal_enter(e->marginal, peak->hypers, *exploration_warm_start(e, peak->hypers, 0)) &&
           (e->partition->is_normal || marginal_is_at(e->marginal, peak));
}

static void relate_peaks(exploration *e) {
    e->is_complete = !marginal_is_spent(e->marginal);
    size_t wanted = MIN(e->peaks.count, MOST_SCANNED_PEAKS) * e->partition->hyper_count;
    e->is_complete &= e->scans.count == wanted;
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++) {
        e->is_complete &= s->is_closed;
        for (peak *p = e->peaks.items + 1; s->peak == 0 && p < e->peaks.items + e->peaks.count; p++)
            p->is_scanned = p->is_scanned || passes_through(e, s, p);
    }
    for (const peak *p = e->peaks.items + 1; p < e->peaks.items + e->peaks.count; p++) {
        e->is_complete &= p->is_scanned || p < e->peaks.items + MOST_SCANNED_PEAKS;
        for (const peak *greater = e->peaks.items; greater < p && !p->is_scanned; greater++)
            e->has_similar_peaks |=
                !e->partition->is_normal && peak_distance(greater, p->hypers) < 50;
    }
}

/* Where the density jumps, its gradient does not add up to its change. */
static bool jumps_along(const exploration *e, const scan *scan) {
    chain *chain = e->marginal->chain;
    point *trial = chain->here;
    size_t element = e->partition->hypers[scan->hyper];
    double low = profile_quantile(&scan->density, 1e-3) - scan->sd;
    double step = (profile_quantile(&scan->density, 1 - 1e-3) + scan->sd - low) / (JUMP_POINTS - 1);
    double lp = NAN, slope = NAN, unexplained = 0, change = 0;
    memcpy(trial->position, e->peaks.items[0].mode.position, chain->stride * sizeof(double));
    for (int k = 0; k < JUMP_POINTS; k++) {
        trial->position[element] = low + k * step;
        if (!chain_try(chain, trial))
            return false;
        if (k > 0) {
            unexplained += fabs(trial->lp - lp - step * (trial->gradient[element] + slope) / 2);
            change += fabs(trial->lp - lp);
        }
        lp = trial->lp;
        slope = trial->gradient[element];
    }
    return unexplained > 0.3 + 0.1 * change;
}

/* The number of starts that keep their own hyperparameters. With one hyperparameter the scan misses
 * nothing, and with many the climbs are expensive, unless no latent values have to follow. */
static size_t count_whole_starts(const marginal *m) {
    const partition *partition = m->partition;
    if (partition->is_log_concave && laplace_work(m->space) > MOST_FOR_WHOLE_STARTS)
        return 1;
    if (partition->is_whole)
        return SIZE_MAX;
    return partition->hyper_count < 2 || partition->hyper_count > 4 ? 1 : 3;
}

typedef struct {
    chain *chain;
    const partition *partition;
    const double *start;
    bool has_started;
} first_climb;

/* At a random start, rounding may hide small entries of the Hessian beside huge ones. */
static void climb_first(job *scratch, void *context) {
    first_climb *first = context;
    chain *chain = first->chain;
    double *vectors = vectors_new(scratch, 1 + CLIMB_VECTORS, chain->stride);
    memcpy(chain->here->position, first->start, chain->stride * sizeof(double));
    first->has_started = chain_try(chain, chain->here);
    if (first->has_started)
        climb_to_mass(chain, first->partition->is_held, vectors, vectors + chain->stride);
}

/* A term that is no family of the library may well be a mixture. */
static bool has_opaque_term(const marginal *m) {
    const model *model = m->chain->model;
    for (size_t k = 0; k < model->term_count && !m->partition->is_normal; k++)
        if (!model->terms[k].is_plain)
            return true;
    return false;
}

static void look_around(peak_search *search, const exploration_request *request) {
    peak_search_around(search);
    bool is_whole = search->marginal->partition->is_whole;
    bool is_cheap = chain_step_cost(search->marginal->chain->model) < MOST_FOR_SURE_RESTARTS;
    /* That search moves only latent values, and a whole partition has none. */
    if (is_whole)
        restarts_around(search, is_cheap ? CHEAP_ROUNDS : 1);
    bool is_concave = search->marginal->partition->is_log_concave;
    bool may_have_more = search->peaks.count > 1 || search->has_images ||
                         (!is_concave && has_opaque_term(search->marginal));
    /* A scan can step over a narrow mode of a length scale or a rate. */
    may_have_more |= is_whole && is_cheap;
    for (size_t s = 0; s < request->start_count && !may_have_more && !is_concave; s++)
        may_have_more = restarts_see_convexity(search, request->starts[s]);
    if (may_have_more)
        restarts_run(search, request->source);
}

typedef struct {
    const peak_search *search;
    partition *partition;
} concavity_check;

/* The plan excused a few terms that are not concave. Only a peak shows how much they weigh. */
static void confirm_concavity(job *scratch, void *context) {
    const concavity_check *check = context;
    check->partition->is_log_concave = laplace_outweighs_convex_terms(
        scratch, check->search->marginal->space, check->search->home);
}

static void search_from_starts(peak_search *search, partition *partition,
                               const exploration_request *request, size_t *arrivals) {
    const marginal *m = search->marginal;
    for (size_t s = 0; s < request->start_count; s++) {
        bool had_peak = search->peaks.count > 0;
        size_t same = 0;
        while (request->starts[same] != request->starts[s])
            same++;
        if (same < s)
            arrivals[s] = arrivals[same];
        else if (had_peak || s < MOST_FAILURES)
            arrivals[s] =
                peak_search_from(search, s ? request->starts[s] : m->chain->here->position,
                                 s < count_whole_starts(m));
        if (!had_peak && search->peaks.count > 0 && partition->is_log_concave)
            scratch_run(m->job, confirm_concavity, &(concavity_check){search, partition});
    }
}

exploration *exploration_run(job *job, const partition *given, chain *chain,
                             const exploration_request *request) {
    partition *partition = job_copy(job, given, 1, sizeof *given);
    exploration *e = JOB_NEW(job, exploration);
    *e = (exploration){job, partition, .is_conditional = request->discrete != NULL,
                       .arrivals = JOB_ARRAY(job, size_t, request->start_count)};
    memset(e->arrivals, 0xff, request->start_count * sizeof *e->arrivals);
    double most_work = allowed_work(partition, chain_step_cost(chain->model));
    if (partition->has_loose_angles)
        return e;
    first_climb first = {chain, partition, .start = request->starts[0]};
    scratch_run(job, climb_first, &first);
    if (!first.has_started || !partition_plan(job, partition, chain, request->discrete,
                                              most_work / expected_hessians(partition)))
        return e;
    marginal *marginal = marginal_new(job, partition, chain, 2 * most_work);
    peak_search search =
        peak_search_new(marginal, request->aligner, random_seeded(request->seed, 0, RANDOM_SEARCH));
    search_from_starts(&search, partition, request, e->arrivals);
    if (search.peaks.count == 0)
        return e;
    e->marginal = marginal;
    if (request->looks_around)
        look_around(&search, request);
    scan_peaks(e, &search);
    e->has_images = search.has_images;
    keep_real_peaks(e, &search, request->start_count);
    relate_peaks(e);
    /* Whole scans of such a form have seen all the mass, so a failed climb only overflowed. A chain
     * that was left there would stick, since the guide does not reach so far. */
    for (size_t s = 0; s < request->start_count && partition->is_log_concave && e->is_complete; s++)
        e->arrivals[s] = e->arrivals[s] == SIZE_MAX ? 0 : e->arrivals[s];
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++)
        e->has_jumps |= s->peak == 0 &&
                        partition->kinds[partition->hypers[s->hyper]] == ELEMENT_THRESHOLD &&
                        jumps_along(e, s);
    e->may_hide_shoulder = partition->held_count == 0 && partition->latent_count <= MOST_THROWN &&
                           e->peaks.count == 1 && !e->has_images && !e->is_conditional &&
                           has_opaque_term(marginal);
    /* What follows is a few fits at a time, and must not depend on what was spent before. */
    marginal->most_work = INFINITY;
    return e;
}
