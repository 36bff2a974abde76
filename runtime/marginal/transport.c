/* Each move here keeps the whitened latent values fixed. Laplace's approximation is a function of
 * the hyperparameters, the discrete values and a warm start that depends on nothing else, so
 * whitening is a change of variables, whose Jacobian is the approximation's volume. Every move is
 * then a Metropolis or slice move on the true density, and is exact however poor the approximation
 * is, though it cannot go where the model refuses the warm start. Where the approximation is exact,
 * the moves sample the hyperparameters' marginal, which has no funnel. */
#include "runtime/marginal/transport_state.h"

#include "runtime/chain/metric_matrix.h"
#include "runtime/gibbs/slice_sampler.h"

#include <string.h>

/* In the scan's standard deviations. */
#define SLICE_WIDTH 2.5
/* No jump is tried from further than this from a peak, as a squared distance. */
#define FURTHEST_JUMP 100.0
/* A fit of latent values that are not normal costs about this many Hessians. */
#define HESSIANS_A_FIT 2.5
/* The tries for each hyperparameter, and their spread in the logarithm of a scale. */
enum { RESCALINGS = 3 };
#define RESCALING_WIDTH 4.0
/* For each joint proposal, the chances of a long move and of a slice move along one scan. */
#define SCAN_CHANCE 0.02
#define GUIDED_SLICE_CHANCE 0.005
/* A throw is drawn from Laplace's approximation, widened by one of these factors. */
static const double throw_widths[] = {1, 4, 8, 16};
enum { THROWS = 3 };

transport *transport_new(job *job, const exploration *exploration, const indicators *indicators,
                         const guide *guide, chain *chain, int max_depth) {
    const partition *partition = exploration->partition;
    laplace_space *space = laplace_space_new(job, partition, chain);
    return JOB_KEEP(job, (transport){exploration, indicators, guide, chain, space,
                                     partition->is_normal
                                         ? NULL
                                         : latent_view_new(job, chain, space,
                                                           partition->latent_count, max_depth),
                                     laplace_new(job, space), laplace_new(job, space),
                                     .whitened = vectors_new(job, 1, chain->stride),
                                     .dilation = exploration_corrected_scans(exploration)
                                                     ? dilation_new(job, exploration, chain)
                                                     : NULL,
                                     .uses_slices = true});
}

static const partition *partition_of(const transport *c) {
    return c->exploration->partition;
}

/* Two peaks may share their hyperparameters, so a move must say whose latent values it means. */
static const latent_point *warm_start_for(const transport *c, const double *hypers, size_t peak) {
    if (c->guidance == GUIDE_USED)
        return &c->exploration->peaks.items[0].mode;
    return exploration_warm_start(c->exploration, hypers,
                                  c->exploration->has_similar_peaks ? peak : SIZE_MAX);
}

static bool approximate(const transport *c, laplace *fit, const double *hypers,
                        const latent_point *from) {
    return c->guidance == GUIDE_USED ? guide_fit(c->guide, c->space, fit, hypers)
                                     : laplace_fit(c->space, fit, hypers, *from);
}

bool transport_pick_up(transport *c, size_t peak) {
    const double *position = c->chain->here->position;
    hyper_vector hypers;
    marginal_gather(partition_of(c), position, hypers);
    const latent_point *wanted = warm_start_for(c, hypers, peak);
    if (c->warm_start != wanted)
        c->warm_start = approximate(c, c->fit, hypers, wanted) ? wanted : NULL;
    if (c->warm_start && !c->keeps_whitened)
        laplace_whiten(c->space, c->fit, position, c->whitened);
    c->keeps_whitened = c->warm_start && c->guidance == GUIDE_USED;
    return c->warm_start;
}

static double present_level(const transport *c) {
    return c->chain->here->lp + c->fit->log_volume;
}

/* A proposal may lie far from the posterior, so a fatal error only refuses it. */
static bool evaluate_trial(transport *c, const laplace *fit) {
    chain *chain = c->chain;
    c->trial = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    laplace_colour(c->space, fit, c->whitened, c->trial->position);
    if (chain->kernel.move != alternating_move && !c->forgoes_gradient)
        return chain_try(chain, c->trial);
    if (transport_keeps_gradient(c))
        return laplace_try(c->space, fit, c->trial);
    return chain_try_density(chain, c->trial);
}

/* The log density of the hyperparameters and the whitened values, with the former changed. */
static double propose(transport *c, const double *hypers, size_t peak) {
    c->proposed_warm_start = warm_start_for(c, hypers, peak);
    if (!approximate(c, c->proposed, hypers, c->proposed_warm_start) ||
        !evaluate_trial(c, c->proposed))
        return -INFINITY;
    return c->trial->lp + c->proposed->log_volume;
}

static void accept(transport *c) {
    laplace *before = c->fit;
    c->fit = c->proposed;
    c->proposed = before;
    c->warm_start = c->proposed_warm_start;
    c->chain->here = c->trial;
    c->has_moved = true;
}

/* A line along a scan: the other hyperparameters keep their distances from its centre. */
typedef struct {
    transport *transport;
    const scan *scan;
    hyper_vector others;
    double start, start_level;
} ridge_path;

static ridge_path ridge_of(transport *c, const scan *scan) {
    ridge_path made = {c, scan, .start = c->fit->hypers[scan->hyper]};
    knot between = scan_between(scan, made.start);
    scan_whiten(scan, &between, c->fit->hypers, made.others);
    made.start_level = present_level(c) + scan_log_volume(&between);
    return made;
}

static double level_along(void *context, double at) {
    const ridge_path *line = context;
    knot between = scan_between(line->scan, at);
    hyper_vector hypers;
    scan_colour(line->scan, &between, line->others, hypers);
    return propose(line->transport, hypers, line->scan->peak) + scan_log_volume(&between);
}

static bool draw_from_scan(transport *c, const scan *scan) {
    ridge_path line = ridge_of(c, scan);
    double at = profile_quantile(&scan->proposal, random_uniform(&c->chain->random));
    double odds =
        profile_log_density(&scan->proposal, line.start) - profile_log_density(&scan->proposal, at);
    if (!isfinite(odds) || !transport_passes(c, level_along(&line, at) - line.start_level + odds))
        return false;
    accept(c);
    return true;
}

static void slice_along_scan(transport *c, const scan *scan) {
    ridge_path line = ridge_of(c, scan);
    double end = slice_move(level_along, &line, line.start, line.start_level,
                            SLICE_WIDTH * scan->sd, &c->chain->random);
    if (end != line.start)
        accept(c);
}

static size_t choose_below(const transport *c, size_t count) {
    return count > 1 ? random_below(&c->chain->random, count) : 0;
}

/* Maps the point to the same whitened place in another peak. The pair is chosen independently of
 * the state, so the move is its own inverse. */
static void jump_between_peaks(transport *c, size_t from_index, size_t count) {
    size_t to_index = (from_index + 1 + choose_below(c, count - 1)) % count;
    const peak *from = &c->exploration->peaks.items[from_index];
    const peak *to = &c->exploration->peaks.items[to_index];
    hyper_vector whitened = {0}, hypers = {0};
    double log_jacobian = 0;
    if (from->shape) {
        if (!(peak_distance(from, c->fit->hypers) < FURTHEST_JUMP))
            return;
        metric_whiten(from->shape, from->hypers, c->fit->hypers, whitened);
        metric_colour(to->shape, whitened, hypers);
        vector_add_scaled(hypers, 1, to->hypers, MOST_HYPERPARAMETERS);
        log_jacobian = metric_log_volume(to->shape) - metric_log_volume(from->shape);
    }
    if (transport_passes(c, propose(c, hypers, to_index) - present_level(c) + log_jacobian))
        accept(c);
}

void transport_move_hyperparameters(transport *c, double slice_chance) {
    const exploration *e = c->exploration;
    size_t count = MIN(e->peaks.count, MOST_SCANNED_PEAKS), peak = choose_below(c, count);
    if (!transport_pick_up(c, peak))
        return;
    for (const scan *s = e->scans.items; s < e->scans.items + e->scans.count; s++) {
        if (s->peak != peak)
            continue;
        c->tries++;
        c->accepts += draw_from_scan(c, s);
        if (random_uniform(&c->chain->random) < slice_chance)
            slice_along_scan(c, s);
    }
    if (count > 1)
        jump_between_peaks(c, peak, count);
}

void transport_move_jointly(transport *c) {
    random_stream *random = &c->chain->random;
    const exploration *e = c->exploration;
    hyper_vector hypers = {0};
    hyper_vector from;
    for (size_t j = 0; j < MOST_HYPERPARAMETERS; j++)
        from[j] = c->fit->hypers[j] - c->shift[j];
    double odds = joint_proposal_draw(c->guide->proposal, from, random, hypers);
    vector_add_scaled(hypers, 1, c->shift, MOST_HYPERPARAMETERS);
    c->tries++;
    if (isfinite(odds) && transport_passes(c, propose(c, hypers, 0) - present_level(c) + odds)) {
        accept(c);
        c->accepts++;
    }
    const scan *scan = &e->scans.items[choose_below(c, e->scans.count)];
    double chance = random_uniform(random) / c->guide->thoroughness;
    if (chance < SCAN_CHANCE)
        draw_from_scan(c, scan);
    if (chance < GUIDED_SLICE_CHANCE)
        slice_along_scan(c, scan);
}

static int64_t change_indicator(transport *c, const indicator *chosen) {
    int64_t before = sweeper_discrete(c->chain->sweeper)[chosen->element];
    int64_t shift = 1 + (int64_t)choose_below(c, (size_t)chosen->value_count - 1);
    sweeper_set_one(c->chain->sweeper, chosen->element,
                    chosen->lowest + (before - chosen->lowest + shift) % chosen->value_count);
    return before;
}

/* The second may be NULL. Two at once let one predictor stand in for another. */
static void flip(transport *c, const indicator *first, const indicator *second,
                 const double *hypers) {
    int64_t before[2] = {change_indicator(c, first), second ? change_indicator(c, second) : 0};
    if (transport_passes(c, propose(c, hypers, 0) - present_level(c))) {
        accept(c);
        return;
    }
    if (second)
        sweeper_set_one(c->chain->sweeper, second->element, before[1]);
    sweeper_set_one(c->chain->sweeper, first->element, before[0]);
}

/* An indicator that multiplies a scale can flip only if the scale changes to compensate. */
static void flip_and_rescale(transport *c) {
    const partition *partition = partition_of(c);
    size_t chosen = choose_below(c, partition->hyper_count);
    if (partition->kinds[partition->hypers[chosen]] != ELEMENT_SCALE)
        return;
    hyper_vector hypers;
    memcpy(hypers, c->fit->hypers, sizeof hypers);
    hypers[chosen] += RESCALING_WIDTH * random_normal(&c->chain->random);
    flip(c, &c->indicators->items[choose_below(c, c->indicators->count)], NULL, hypers);
}

/* Flips are sometimes skipped, or an indicator with even odds would alternate periodically. */
void transport_flip_indicators(transport *c) {
    const indicator *all = c->indicators->items;
    size_t count = c->indicators->count;
    if (!transport_pick_up(c, 0))
        return;
    for (size_t k = 0; k < count && !chain_must_stop(c->chain); k++) {
        if (choose_below(c, 8) > 0)
            flip(c, &all[k], NULL, c->fit->hypers);
        if (count > 1 && choose_below(c, 3) == 0)
            flip(c, &all[k], &all[(k + 1 + choose_below(c, count - 1)) % count], c->fit->hypers);
    }
    for (size_t k = 0; k < RESCALINGS * partition_of(c)->hyper_count && !c->indicators->are_hidden;
         k++)
        flip_and_rescale(c);
}

static double log_throw_density(const transport *c) {
    double square = vector_dot(c->whitened, c->whitened, c->chain->stride), total = 0;
    for (const double *w = throw_widths; w < throw_widths + COUNT_OF(throw_widths); w++)
        total += exp(-square / (2 * *w * *w)) / pow(*w, (double)partition_of(c)->latent_count);
    return log(total);
}

/* Independent proposals of the whole position, which leave a shoulder as readily as they enter it.
 */
static void throw_latent_values(transport *c) {
    chain *chain = c->chain;
    if (!transport_pick_up(c, 0))
        return;
    double log_weight = chain->here->lp - log_throw_density(c);
    for (int k = 0; k < THROWS; k++) {
        double width = throw_widths[choose_below(c, COUNT_OF(throw_widths))];
        for (size_t i = 0; i < partition_of(c)->latent_count; i++)
            c->whitened[i] = width * random_normal(&chain->random);
        if (!evaluate_trial(c, c->fit))
            continue;
        double proposed = c->trial->lp - log_throw_density(c);
        if (transport_passes(c, proposed - log_weight)) {
            log_weight = proposed;
            chain->here = c->trial;
            c->has_moved = true;
        }
    }
}

void transport_dilate(transport *c) {
    if (c->dilation && dilation_move(c->dilation)) {
        c->has_moved = true;
        c->warm_start = NULL;
    }
}

void transport_set_chance_of_long_moves(transport *transport, double chance, bool needs_gradient) {
    transport->long_chance = chance;
    transport->forgoes_gradient = !needs_gradient;
}

void transport_move(chain *chain) {
    transport *c = chain->transport;
    c->has_moved = false;
    c->warm_start = NULL;
    if (c->indicators)
        transport_flip_indicators(c);
    if (c->long_chance > 0 && c->exploration->may_hide_shoulder)
        throw_latent_values(c);
    else if (c->long_chance > 0 && random_uniform(&chain->random) < c->long_chance)
        transport_move_hyperparameters(c, 0);
    if (c->long_chance > 0)
        transport_dilate(c);
    c->warm_start = NULL;
    if (c->has_moved)
        chain_settle(chain);
    chain->stats[STAT_LP] = chain->here->lp;
}

double transport_take_acceptance(transport *transport) {
    double share = transport->tries > 0 ? transport->accepts / transport->tries : 1;
    transport->tries = transport->accepts = 0;
    return share;
}

bool transport_use_slices(transport *transport, bool uses_slices) {
    bool has_changed = transport->uses_slices != uses_slices;
    transport->uses_slices = uses_slices;
    return has_changed;
}

void transport_set_guidance(transport *transport, guidance guidance) {
    transport->guidance = guidance;
    transport->warm_start = NULL;
    transport->keeps_whitened = transport->has_force = false;
}

guidance transport_guidance(const transport *transport) {
    return transport->guidance;
}

void transport_set_joint_rate(transport *transport, double rate) {
    transport->joint_rate = rate;
}

double transport_joint_rate(const transport *transport) {
    return transport->joint_rate;
}

void transport_shift_proposals(transport *transport, const double *shift) {
    memcpy(transport->shift, shift, sizeof transport->shift);
}

double transport_cost(const exploration *e, const indicators *indicators) {
    const model *model = e->marginal->chain->model;
    double fits =
        (double)e->partition->hyper_count + (indicators ? 1.2 * (double)indicators->count : 0);
    return fits * (chain_step_cost(model) + partition_cost(e->partition, model) *
                                                (e->partition->is_normal ? 1 : HESSIANS_A_FIT));
}

/* A chain may have a transport in one version and none in the next, so either may be NULL. */
void transport_transfer(archive *archive, transport *transport) {
    struct transport none = {0}, *c = transport ? transport : &none;
    archive_real(archive, &c->tries);
    archive_real(archive, &c->accepts);
    uint64_t mode =
        archive_number(archive, 2 * c->guidance + c->uses_slices, 2 * GUIDE_DROPPED + 1);
    c->uses_slices = mode % 2;
    if (archive->is_loading)
        transport_set_guidance(c, (guidance)(mode / 2));
    if (c->guidance != GUIDE_USED)
        return;
    archive_require(archive, transport != NULL);
    archive_real_within(archive, &c->joint_rate, 0, GUIDE_MOST_RATE);
    archive_real_within(archive, &c->joint_moves_due, 0, 1);
    archive_reals(archive, c->shift, partition_of(c)->hyper_count);
    archive_flag(archive, &c->keeps_whitened);
    archive_reals(archive, c->whitened, partition_of(c)->latent_count);
    /* Another version may find no guide where this one was saved with one. */
    if (!c->guide)
        transport_set_guidance(c, GUIDE_DROPPED);
}
