/* A move runs a chain on the surrogate, and then tests where that has ended, with one evaluation of
 * the true density and no gradient (Liu, Monte Carlo Strategies in Scientific Computing, 2001,
 * section 9.4; Christen and Fox, 2005). The inner chain is reversible for the surrogate, so the
 * test on the true density's ratio to the surrogate makes the move exact, however poor the fit.
 *
 * Each round of warm-up refits the surrogate to the places that were tested, accepted or not. Those
 * are what the chains' histories hold. NUTS takes over unless the fit becomes good. */
#include "runtime/surrogate/delayed.h"

#include "runtime/ensemble/alternation.h"
#include "runtime/ensemble/start.h"
#include "runtime/surrogate/first_mixture.h"
#include "runtime/surrogate/surrogate.h"

#include <gsl/gsl_sort_double.h>

/* The share of a gradient's cost that the inner chain may take. */
#define INNER_SHARE 0.3
#define LONG_CHANCE 0.025
/* A round evaluates the density so often for each term of a quadratic, and so often more. */
enum { TESTS_A_TERM = 2, LEAST_TESTS = 60, LEAST_LENGTH = 15, MOST_LENGTH = 300 };
enum { LEAST_ROUNDS = 2, PATIENT_ROUNDS = 4, MOST_ROUNDS = 8 };
/* Warm-up ends at the first of these, or at the second when its rounds are spent. It gives up at
 * the third. */
#define GOOD_ACCEPTANCE 0.8
#define LEAST_ACCEPTANCE 0.45
#define HOPELESS_ACCEPTANCE 0.2

typedef struct {
    surrogate *surrogate;
    int round;
    double acceptance; /* Of the latest round. */
} delayed_tuning;

typedef struct {
    delayed_tuning *tuning; /* The chains share it, and only the job's thread changes it. */
    const point *tested;    /* In the latest move; the chain's own point if there was none. */
} delayed_context;

static void delayed_move(chain *chain) {
    delayed_context *c = chain->kernel.context;
    point *here = chain->here, *next = chain_spare_point(chain, chain_point_bit(chain, here));
    double log_hastings =
        surrogate_move(c->tuning->surrogate, here->position, &chain->random, next->position);
    bool is_tested = isfinite(log_hastings);
    double accept = 0;
    if (is_tested && chain_try_density(chain, next))
        accept = exp(fmin(next->lp - here->lp + log_hastings, 0));
    c->tested = is_tested ? next : here;
    point *chosen = random_uniform(&chain->random) < accept ? next : here;
    chosen->energy = NAN;
    chain_arrive(chain, chosen, accept, 0, is_tested, false);
}

static delayed_tuning *tuning_of(const ensemble *ensemble) {
    const delayed_context *first = ensemble->members[0].chain->kernel.context;
    return first->tuning;
}

static void equip(const ensemble *ensemble, surrogate *surrogate) {
    delayed_tuning *tuning = JOB_KEEP(ensemble->job, (delayed_tuning){.surrogate = surrogate});
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        m->chain->kernel.move = delayed_move;
        m->chain->kernel.context = JOB_KEEP(ensemble->job, (delayed_context){.tuning = tuning});
    }
}

/* Independent proposals seldom find mass that they were not told of, and never diverge on the way
 * to it. So the exploration must have found every peak and followed every scale to its end. */
static bool is_suited(const ensemble *ensemble) {
    const model *model = ensemble->model;
    const exploration *e = ensemble->exploration;
    return model->dimension <= SURROGATE_MOST_DIMENSION && start_wants_surrogate(ensemble) && e &&
           e->marginal && e->is_complete && !e->has_images && !e->has_jumps &&
           !e->has_similar_peaks && !e->partition->has_latent_scales &&
           e->peaks.count <= MOST_SCANNED_PEAKS;
}

static void plan_round(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    size_t tests = LEAST_TESTS + TESTS_A_TERM * spline_term_count(ensemble->model->dimension);
    long length = (long)MIN(MAX(tests / ensemble->count, LEAST_LENGTH), MOST_LENGTH);
    long rounds = MAX(LEAST_ROUNDS - tuning_of(ensemble)->round, 1);
    warmup_plan_round(warmup, STAGE_DELAYED, length, warmup->iterations + rounds * length);
}

/* Each round has its own stream, so none is kept in a checkpoint. */
static random_stream stream_of(const ensemble *ensemble, int round) {
    return random_seeded(ensemble->options->seed, SIZE_MAX - (size_t)round, RANDOM_SEARCH);
}

bool delayed_plan(warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    if (!is_suited(ensemble))
        return false;
    surrogate *first = surrogate_new(ensemble->job, ensemble->model->dimension);
    random_stream random = stream_of(ensemble, 0);
    if (!first_mixture_fill(ensemble->job, &first->mixture, ensemble->exploration, &random))
        return false;
    equip(ensemble, first);
    plan_round(warmup);
    return true;
}

static bool after_move(member *member, const void *context) {
    const delayed_context *c = member->chain->kernel.context;
    history_add(&member->history, c->tested);
    return warmup_save(member, context);
}

/* The mean acceptance of independent proposals. A chain at one of them accepts another with the
 * lesser of their weights over its own. */
static double acceptance_of(double *log_weights, size_t count) {
    gsl_sort(log_weights, 1, count);
    double total = 0, lesser = 0;
    for (size_t k = 0; k < count; k++) {
        double weight = exp(log_weights[k] - log_weights[count - 1]);
        total += weight;
        lesser += weight * 2 * (double)(count - 1 - k);
    }
    return total > 0 ? lesser / total / (double)(count - 1) : 0;
}

/* The chains' own points count as draws too, so that one which is stuck shows. */
static double measure_acceptance(const warmup *warmup, const surrogate *s) {
    const ensemble *ensemble = warmup->ensemble;
    size_t length = MIN(warmup->last_length, ensemble->members[0].history.capacity), count = 0;
    double *log_weights = JOB_BLOCK(ensemble->job, double, (length + 1) * ensemble->count);
    for (const member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
        for (size_t age = 0; age <= length; age++) {
            const point *here = m->chain->here;
            double lp = age < length ? history_mean_lp(&m->history, age, age + 1) : here->lp;
            const double *place =
                age < length ? history_position(&m->history, age) : here->position;
            double log_weight = lp - surrogate_log_density(s, place);
            log_weights[count++] = isfinite(log_weight) ? log_weight : -INFINITY;
        }
    double acceptance = acceptance_of(log_weights, count);
    job_block_free(ensemble->job, log_weights);
    /* A move counts a step only if the inner chain has left its start. */
    return acceptance * warmup->leapfrogs;
}

/* The histories hold no draws, so nothing else may read them. */
static void give_up(warmup *warmup) {
    warmup_forget_draws(warmup);
    warmup_plan_nuts_instead(warmup);
    if (alternation_is_preferred(warmup->ensemble))
        alternation_plan(warmup);
}

static bool delayed_advance(warmup *warmup) {
    if (!warmup_round(warmup, &(round_steps){.after_move = after_move}))
        return false;
    const ensemble *ensemble = warmup->ensemble;
    delayed_tuning *t = tuning_of(ensemble);
    t->acceptance = measure_acceptance(warmup, t->surrogate);
    t->round++;
    bool is_last = t->round >= MOST_ROUNDS;
    if (t->round >= PATIENT_ROUNDS &&
        t->acceptance < (is_last ? LEAST_ACCEPTANCE : HOPELESS_ACCEPTANCE)) {
        give_up(warmup);
        return true;
    }
    window evaluated = warmup->pooled;
    evaluated.length = MIN(evaluated.chains[0]->count, evaluated.chains[0]->capacity);
    random_stream random = stream_of(ensemble, t->round);
    surrogate_fit(ensemble->job, t->surrogate, &evaluated,
                  INNER_SHARE * chain_step_cost(ensemble->model), &random);
    if (is_last || (t->round >= LEAST_ROUNDS && t->acceptance >= GOOD_ACCEPTANCE)) {
        warmup_forget_draws(warmup);
        warmup->stage = STAGE_TUNED;
    } else {
        plan_round(warmup);
    }
    return true;
}

/* The surrogate reaches along every scan and to every peak, so long moves are only a safeguard. */
static void thin_long_moves(const ensemble *ensemble) {
    for (size_t c = 0; c < ensemble->count; c++)
        transport_set_chance_of_long_moves(ensemble->members[c].chain->transport, LONG_CHANCE,
                                           false);
}

/* Each draw must be costly, and they must be all but independent. */
static bool needs_few_draws(const ensemble *ensemble) {
    return start_allows_few_draws(ensemble) && tuning_of(ensemble)->acceptance >= GOOD_ACCEPTANCE;
}

static void delayed_transfer(archive *archive, warmup *warmup) {
    const ensemble *ensemble = warmup->ensemble;
    archive_require(archive, ensemble->model->dimension <= SURROGATE_MOST_DIMENSION);
    if (archive->is_loading)
        equip(ensemble, surrogate_new(ensemble->job, ensemble->model->dimension));
    delayed_tuning *t = tuning_of(ensemble);
    ARCHIVE_COUNT(archive, t->round, MOST_ROUNDS);
    archive_real(archive, &t->acceptance);
    surrogate_transfer(archive, t->surrogate);
}

const special_kernel delayed_kernel = {
    delayed_move,
    STAGE_DELAYED,
    delayed_advance,
    delayed_transfer,
    .description =
        "Proposals came from a surrogate that warm-up fitted, and each was tested against the true "
        "density.",
    .thin_long_moves = thin_long_moves,
    .needs_few_draws = needs_few_draws,
    .fails_if_slow = true};
