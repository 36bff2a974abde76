#include "runtime/sampling/warmup.h"

#include "runtime/sampling/centring_fit.h"
#include "runtime/sampling/hierarchy.h"
#include "runtime/sampling/metric_fit.h"
#include "runtime/sampling/pooling.h"
#include "runtime/sampling/start.h"
#include "runtime/sampling/step_size.h"
#include "runtime/sampling/transitions.h"

#include <limits.h>
#include <math.h>

/* Iterations of each of four chains. The last length repeats, and grows in a very long warm-up. */
static const long round_lengths[] = {16, 14, 20, 30, 45, 70, 100, 150};

enum {
    CLOSING_LENGTH = 30,
    LEAST_WINDOW = 6,
    SETTLED_ROUND = 4, /* From here on, chains that differ are taken to be in different modes. */
    HARD_ROUNDS = 6,
    MOST_ROUNDS = 11,
    FIRST_DEPTH = 4,
};

#define DEFAULT_ACCEPT 0.85
#define WARY_ACCEPT 0.94
/* What a retry does to the step. After many timid cuts an attempt would pass by the luck of missing
 * the hard region, which biases the tails. */
#define FIRST_CUT 0.6
#define LATER_CUT 0.4
#define QUARTER_TURN_ACCEPT 0.9
/* Quarter turns are tried below this many leapfrog steps an iteration, and kept below this
 * correlation between successive draws. */
#define QUARTER_TURN_LEAPFROGS 12.0
#define QUARTER_TURN_CORRELATION 0.7
/* Trees this small show that the metric has little left to learn. */
#define EASY_LEAPFROGS 6.0
/* A fit may cost as much as this many iterations of every chain. */
#define FIT_ITERATIONS 40.0
/* Until sampling diverges, non-centring must earn its cost by this margin. */
#define CENTRING_SHARE 0.75

warmup *warmup_new(ensemble *ensemble, draws *saved) {
    warmup *made = JOB_NEW(ensemble->job, warmup);
    double given = ensemble->options->target_accept;
    *made = (warmup){ensemble, saved, .target_accept = given > 0 ? given : DEFAULT_ACCEPT};
    made->shared = (kernel){.move = nuts_move, .metric = &ensemble->members[0].own_metric};
    return made;
}

typedef struct {
    const warmup *warmup;
    long length;
    double target_accept, gain;
    bool searches_step, is_closing;
} round_plan;

/* A chain on its own refits its scales often, from the later half of its draws. */
static bool refit_alone(member *member) {
    size_t count = member->history.count;
    if (member->is_pooled || count % (count < 16 ? 4 : 8) != 0)
        return false;
    history_fit_scales(&member->history, MIN(MAX(count / 2, 4), 16), member->own_metric.scales);
    chain_settle(member->chain);
    step_size_search(member->chain);
    return true;
}

void warmup_save(const warmup *warmup, member *member, long iteration) {
    if (warmup->saved && (warmup->iterations + iteration) % warmup->ensemble->options->thin == 0)
        member_store(member, warmup->saved);
}

static void tune_member(member *member, const void *context) {
    const round_plan *plan = context;
    const warmup *warmup = plan->warmup;
    chain *chain = member->chain;
    chain_settle(chain);
    if (plan->searches_step)
        step_size_search(chain);
    step_tuner tuner = step_tuner_new(&chain->kernel, plan->target_accept, plan->gain);
    for (long i = 0; i < plan->length && member_move(member); i++) {
        history_add(&member->history, chain->here);
        warmup_save(warmup, member, i);
        chain->kernel.step = step_tuner_update(&tuner, chain->stats[STAT_ACCEPT]);
        if (!plan->is_closing && refit_alone(member))
            tuner = step_tuner_new(&chain->kernel, plan->target_accept, plan->gain);
    }
    chain->kernel.step = step_tuner_result(&tuner);
}

/* Chains that share a metric share their mean step, unless one needs a much shorter one. */
static void pool_steps(ensemble *ensemble) {
    double log_sum = 0, count = 0;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        if (m->is_pooled) {
            log_sum += log(m->chain->kernel.step);
            count++;
        }
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        if (m->is_pooled)
            m->chain->kernel.step = fmin(exp(log_sum / count), 2 * m->chain->kernel.step);
}

bool warmup_round(warmup *warmup, long length, long planned,
                  void (*round)(member *member, const void *plan), const void *plan) {
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    long end = warmup->iterations + length;
    ensemble_show_progress(ensemble, PHASE_WARMUP, warmup->iterations, planned);
    if (warmup->saved) {
        for (size_t c = 0; c < ensemble->count; c++)
            ensemble->members[c].stored = warmup->saved->length;
        draws_resize(warmup->saved, (size_t)((end + options->thin - 1) / options->thin));
    }
    if (!ensemble_round(ensemble, round, plan)) {
        ensemble_trim(ensemble, warmup->saved);
        return false;
    }
    pool_steps(ensemble);
    double total = (double)length * (double)ensemble->count;
    warmup->leapfrogs = warmup->divergences = 0;
    for (size_t c = 0; c < ensemble->count; c++) {
        warmup->leapfrogs += (double)ensemble->members[c].leapfrogs / total;
        warmup->divergences += (double)ensemble->members[c].divergences / total;
    }
    warmup->iterations = end;
    warmup->last_length = (size_t)length;
    return true;
}

static bool run_round(warmup *warmup, round_plan plan) {
    long end = warmup->iterations + plan.length, given = warmup->ensemble->options->warmup;
    long planned = plan.is_closing ? end : MAX(given, end + CLOSING_LENGTH);
    plan.warmup = warmup;
    return warmup_round(warmup, plan.length, planned, tune_member, &plan);
}

typedef struct {
    warmup *warmup;
    job *scratch;
    window window;
    bool are_apart;
} shared_fit;

static void fit_shared(void *context) {
    const shared_fit *fit = context;
    warmup *warmup = fit->warmup;
    const ensemble *ensemble = warmup->ensemble;
    double share = warmup->retries > 0 ? 1 : CENTRING_SHARE;
    warmup->shared.centring =
        centring_fit(ensemble->job, fit->scratch, &warmup->hierarchy, &fit->window, share);
    double step_cost = ensemble_step_cost(ensemble);
    metric_budget budget = {step_cost, FIT_ITERATIONS * (double)ensemble->count *
                                           warmup->leapfrogs * step_cost};
    sample sample = sample_new(fit->scratch, &fit->window, warmup->shared.centring, fit->are_apart);
    metric fitted = metric_fit(ensemble->job, fit->scratch, &sample, budget);
    warmup->shared.metric = job_copy(ensemble->job, &fitted, 1, sizeof fitted);
}

/* The links are linear approximations, so they are made again as the chains settle. */
static void survey_hierarchy(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (warmup->hierarchy.link_count == 0 || (warmup->round != 1 && warmup->round != SETTLED_ROUND))
        return;
    const member *pooled = ensemble->members;
    while (pooled->is_behind)
        pooled++;
    warmup->hierarchy = hierarchy_find(ensemble->job, pooled->chain);
}

static void free_scratch(void *scratch) {
    job_free(*(job **)scratch);
}

static bool is_any_behind(const ensemble *ensemble) {
    for (size_t c = 0; c < ensemble->count; c++)
        if (ensemble->members[c].is_behind)
            return true;
    return false;
}

/* Refits the shared kernel. Returns how far the chains disagree: infinity if one was behind. */
static double refit(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const history *first = &ensemble->members[0].history;
    size_t recent = MIN(first->capacity, MIN(first->count, warmup->last_length + 4) / 2);
    if (recent < LEAST_WINDOW)
        return INFINITY;
    /* The scratch is freed at once, or with the job if the fit fails. */
    job **scratch = JOB_NEW(ensemble->job, job *);
    job_defer(ensemble->job, free_scratch, scratch);
    shared_fit fit = {warmup, *scratch = job_new(),
                      pooling_choose(ensemble, warmup->shared.centring, recent), false};
    warmup->pooled = fit.window;
    survey_hierarchy(warmup);
    double disagreement = is_any_behind(ensemble) ? INFINITY : window_disagreement(&fit.window);
    bool has_settled = warmup->round >= SETTLED_ROUND;
    fit.are_apart = has_settled && disagreement > 25;
    if (!fit.scratch || !job_run(fit.scratch, fit_shared, &fit))
        job_fail(ensemble->job, "out of memory");
    job_free(*scratch);
    *scratch = NULL;
    if (warmup->round >= 3 && ensemble->options->sampler == SAMPLER_AUTO)
        pooling_rescue(ensemble, recent, has_settled ? 0.1 : 0.01);
    return disagreement;
}

/* Early trajectories are cut short, since a better metric is coming. */
static void set_kernels(warmup *warmup, transition *move, bool is_closing) {
    ensemble *ensemble = warmup->ensemble;
    int max_depth = ensemble->options->max_depth;
    /* A round under a bad fit then costs only a few times the one before. */
    int grown_depth = MAX(FIRST_DEPTH, ilogb(warmup->leapfrogs + 1) + 2);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        int early_depth = FIRST_DEPTH + (m->is_pooled ? warmup->round : warmup->round / 2);
        m->chain->kernel = (kernel){
            .move = move,
            .metric = m->is_pooled ? warmup->shared.metric : &m->own_metric,
            .centring = m->is_pooled ? warmup->shared.centring : NULL,
            .step = m->chain->kernel.step,
            .rotates = m->is_pooled && !m->is_behind && warmup->round >= 2 &&
                       ensemble->options->step_size == 0,
            .max_depth = is_closing ? max_depth : MIN(max_depth, MIN(early_depth, grown_depth)),
        };
    }
}

/* Fewer chains need longer rounds to see as many draws. */
static long lengthen(const warmup *warmup, long length) {
    return length * MAX(1, 4 - (long)warmup->ensemble->count);
}

static bool explore(warmup *warmup, long most_length) {
    size_t index = MIN((size_t)warmup->round, COUNT_OF(round_lengths) - 1);
    long length = lengthen(warmup, round_lengths[index]);
    if (warmup->round > MOST_ROUNDS && warmup->retries == 0)
        length = MAX(length, warmup->iterations / 2);
    bool is_early = warmup->round < SETTLED_ROUND;
    set_kernels(warmup, nuts_move, false);
    round_plan plan = {.length = 2 * length > most_length ? most_length : length,
                       .target_accept = is_early ? 0.75 : warmup->target_accept,
                       .gain = is_early ? 6 : 4,
                       .searches_step = true};
    bool has_run = run_round(warmup, plan);
    warmup->round++;
    return has_run;
}

static bool close_with(warmup *warmup, transition *move, double target_accept, long length) {
    set_kernels(warmup, move, true);
    return run_round(warmup, (round_plan){.length = length,
                                          .target_accept = target_accept,
                                          .gain = 3,
                                          .is_closing = true});
}

/* Tries quarter turns where NUTS's trees are small, and keeps them if they mix well. */
static bool close_warmup(warmup *warmup, long length) {
    const sampling_options *options = warmup->ensemble->options;
    bool is_free =
        options->sampler == SAMPLER_AUTO && options->target_accept == 0 && options->step_size == 0;
    long trial = options->warmup == SAMPLING_AUTOMATIC ? length : length / 2;
    if (is_free && warmup->leapfrogs < QUARTER_TURN_LEAPFROGS && warmup->divergences == 0 &&
        trial >= CLOSING_LENGTH) {
        if (!close_with(warmup, quarter_turn_move, QUARTER_TURN_ACCEPT, trial))
            return false;
        window latest = warmup->pooled;
        latest.length = MIN((size_t)trial, latest.chains[0]->capacity);
        double correlation = window_autocorrelation(&latest);
        if (warmup->divergences == 0 && correlation < QUARTER_TURN_CORRELATION)
            return trial == length ||
                   close_with(warmup, quarter_turn_move, QUARTER_TURN_ACCEPT, length - trial);
        length -= trial == length ? 0 : trial;
    }
    /* Divergences this late would recur in sampling, and cost a retry. */
    if (is_free && warmup->divergences > 0)
        warmup->target_accept = WARY_ACCEPT;
    return close_with(warmup, nuts_move, warmup->target_accept, length);
}

typedef struct {
    const centring *hierarchy;
    double *scratch;
} climb_plan;

static void climb(member *member, const void *context) {
    const climb_plan *plan = context;
    chain *chain = member->chain;
    start_climb(chain, plan->hierarchy, member->own_metric.scales,
                plan->scratch + member->index * CLIMB_VECTORS * chain->stride);
}

bool warmup_begin(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    size_t dimension = ensemble->model->dimension;
    for (size_t c = 0; c < ensemble->count; c++)
        ensemble->members[c].history = history_new(ensemble->job, dimension, ensemble->count);
    if (ensemble->options->sampler == SAMPLER_AUTO)
        warmup->hierarchy = hierarchy_find(ensemble->job, ensemble->members[0].chain);
    if (ensemble->options->initial || ensemble->options->warmup == 0)
        return true;
    double *scratch =
        vectors_new(ensemble->job, ensemble->count * CLIMB_VECTORS, vector_stride(dimension));
    return ensemble_round(ensemble, climb, &(climb_plan){&warmup->hierarchy, scratch});
}

/* More rounds pay while the chains disagree, or the trees are large and still shrinking. */
static bool is_tuned(const warmup *warmup, double disagreement, double earlier_leapfrogs) {
    if (warmup->round < 3 || disagreement > 0.5)
        return warmup->round >= MOST_ROUNDS;
    if (warmup->leapfrogs < EASY_LEAPFROGS && warmup->divergences == 0)
        return true;
    return warmup->round >= MOST_ROUNDS ||
           (warmup->round >= HARD_ROUNDS && warmup->leapfrogs > 0.85 * earlier_leapfrogs);
}

static bool run_automatically(warmup *warmup) {
    for (;;) {
        double earlier_leapfrogs = warmup->leapfrogs;
        if (!explore(warmup, LONG_MAX))
            return false;
        if (!is_tuned(warmup, refit(warmup), earlier_leapfrogs))
            continue;
        earlier_leapfrogs = warmup->leapfrogs;
        if (!close_warmup(warmup, lengthen(warmup, CLOSING_LENGTH)))
            return false;
        /* One wild draw can spoil the last fit, and only the closing round would show it. */
        if (warmup->leapfrogs < 3 * earlier_leapfrogs || warmup->round >= MOST_ROUNDS)
            return true;
    }
}

static bool run_exactly(warmup *warmup, long length) {
    long closing = MAX(length / 8, MIN(length / 4, 2 * CLOSING_LENGTH));
    while (warmup->iterations < length - closing) {
        if (!explore(warmup, length - closing - warmup->iterations))
            return false;
        refit(warmup);
    }
    if (closing > 0)
        return close_warmup(warmup, closing);
    set_kernels(warmup, nuts_move, true);
    for (size_t c = 0; c < warmup->ensemble->count; c++) {
        chain_settle(warmup->ensemble->members[c].chain);
        step_size_search(warmup->ensemble->members[c].chain);
    }
    return true;
}

bool warmup_run(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    const sampling_options *options = ensemble->options;
    if (ensemble->model->dimension == 0)
        return true;
    if (!warmup_begin(warmup) ||
        !(options->warmup == SAMPLING_AUTOMATIC ? run_automatically(warmup)
                                                : run_exactly(warmup, options->warmup)))
        return false;
    for (size_t c = 0; c < ensemble->count && options->step_size > 0; c++)
        ensemble->members[c].chain->kernel.step = options->step_size;
    return true;
}

bool warmup_retry(warmup *warmup) {
    ensemble *ensemble = warmup->ensemble;
    bool was_nuts = ensemble->members[0].chain->kernel.move == nuts_move;
    double cut = !was_nuts ? 0.8 : warmup->retries == 0 ? FIRST_CUT : LATER_CUT;
    warmup->retries++;
    double most_step = 0;
    for (size_t c = 0; c < ensemble->count; c++)
        most_step = fmax(most_step, cut * ensemble->members[c].chain->kernel.step);
    warmup->target_accept = 1 - (1 - warmup->target_accept) / (was_nuts ? 2.5 : 1.5);
    /* A warm-up of a given length is over, so only the step can change. */
    if (ensemble->options->warmup == SAMPLING_AUTOMATIC) {
        warmup->round = MAX(warmup->round, SETTLED_ROUND);
        if (!explore(warmup, LONG_MAX))
            return false;
        refit(warmup);
        if (!close_with(warmup, nuts_move, warmup->target_accept, lengthen(warmup, CLOSING_LENGTH)))
            return false;
    }
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.move = nuts_move;
        m->chain->kernel.step = fmin(m->chain->kernel.step, fmin(most_step, 1));
    }
    return true;
}
