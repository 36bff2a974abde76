/* Decides which symmetries to fold. Many are harmless: a standard normal has one, and so have two
 * groups with equal data. Folding those would change the summaries for no gain. So a group is
 * folded only if its images are separate modes that chains seldom cross. */
#include "base/scratch.h"
#include "runtime/ensemble/relabelling_state.h"
#include "runtime/relabelling/suspects.h"

#include <string.h>

enum { LEAST_LENGTH = 12, MOST_LENGTH = 100, MOST_VALUES = 1 << 23, LAG = 4, VALLEY_TRIALS = 12 };
/* Shares of draws that are in another image after the lag. The screening allows more. */
#define SLOW_RATE 0.25
#define SUSPECT_RATE 0.3
/* In standard deviations. A sign that the chains do cross is folded only for peaks this far apart,
 * and so not along a curved ridge or round a ring. */
#define SIGN_GAP 5.0
/* In log density. */
#define VALLEY_DEPTH 0.5

typedef struct {
    relabelling *r;
    size_t length;
    window latest;
    job *scratch;
    recent_draws rows;
    bool *is_allowed, *is_unbounded; /* For each place in a row, as a key. */
} decision;

/* A row that the model rejects still has its parameters. */
static recent_draws rows_of(job *job, const decision *d) {
    chain *chain = d->r->ensemble->members->chain;
    const model *model = chain->model;
    size_t total = d->latest.chain_count * d->length;
    recent_draws made = {JOB_ZEROED_BLOCK(job, double, total * model->output_count),
                         d->latest.chain_count, d->length, model->output_count};
    random_stream unused = chain->output_random;
    for (size_t i = 0; i < total; i++)
        model->write_output(
            chain->work,
            history_position(d->latest.chains[i / d->length], d->length - 1 - i % d->length),
            &unused, made.values + i * made.width);
    return made;
}

/* Whether the density dips half way from some draw to an image, as a log-concave one never does. */
static bool has_valley(const decision *d, const label_group *group) {
    const relabelling *r = d->r;
    chain *chain = r->ensemble->members->chain;
    point *middle = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    size_t count = VALLEY_TRIALS * label_group_size(group);
    for (size_t trial = 0; trial < count; trial++) {
        const history *history = d->latest.chains[trial % d->latest.chain_count];
        size_t age = trial * d->length / count;
        const double *position = history_position(history, age);
        symmetries_expand(r->all, position, r->states);
        involution_apply(&group->generators[trial / VALLEY_TRIALS], r->states);
        symmetries_project(r->all, r->states, middle->position);
        for (size_t i = 0; i < r->all->dimension; i++)
            middle->position[i] = (middle->position[i] + position[i]) / 2;
        if (!chain_try(chain, middle) ||
            middle->lp < history_mean_lp(history, age, age + 1) - VALLEY_DEPTH)
            return true;
    }
    return false;
}

static bool has_separate_images(const decision *d, const pivot *fitted, const label_group *group) {
    double rate = pivot_crossing_rate(fitted, LAG);
    if (rate == 0 || rate >= SLOW_RATE)
        return rate == 0;
    if (!involution_permutes(group->generators))
        return pivot_widest_gap(fitted) > SIGN_GAP;
    /* The history lacks the discrete values that its densities were for. */
    return d->r->ensemble->model->discrete_count > 0 || has_valley(d, group);
}

static void mark_keys(decision *d) {
    const model *model = d->r->ensemble->model;
    d->is_allowed = JOB_ARRAY(d->scratch, bool, model->output_count);
    d->is_unbounded = JOB_ARRAY(d->scratch, bool, model->output_count);
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        if (!variable_is_continuous(variable))
            continue;
        size_t size = shape_size(&variable->shape);
        memset(d->is_allowed + variable->offset, true, size);
        memset(d->is_unbounded + variable->offset, strcmp(variable->support, "real") == 0, size);
    }
}

/* Works from the last group back, since only folded groups can disturb an earlier one's keys. A
 * group that is not folded gets a rule with no keys. */
static rule *find_separate_groups(const decision *d) {
    const symmetries *all = d->r->all;
    rule *rules = JOB_ARRAY(d->scratch, rule, all->of_row.count);
    label_groups folded = all->of_row;
    folded.items = job_copy(d->scratch, folded.items, folded.count, sizeof *folded.items);
    for (size_t g = folded.count; g-- > 0;) {
        rule every = rule_with_all_keys(d->scratch, folded, g, d->is_allowed, d->rows.width);
        if (every.keys.count > 0) {
            pivot fitted = pivot_fit(d->scratch, every, &folded.items[g], d->rows);
            if (has_separate_images(d, &fitted, &all->of_state.items[g]))
                rules[g] = every;
        }
        if (rules[g].keys.count == 0)
            folded.items[g] = (label_group){.label_count = 1};
    }
    return rules;
}

static void decide(job *scratch, void *context) {
    decision *d = context;
    relabelling *r = d->r;
    job *job = r->ensemble->job;
    d->scratch = scratch;
    d->latest = relabelling_window(scratch, r->ensemble, d->length);
    bool is_suspected = r->all || r->ensemble->model->discrete_count > 0 ||
                        suspects_are_slow(relabelling_suspects(r), &d->latest, LAG, SUSPECT_RATE);
    if (!is_suspected || !relabelling_prove(r, history_position(d->latest.chains[0], 0)))
        return;
    mark_keys(d);
    recent_draws rows = d->rows = rows_of(scratch, d);
    const rule *separate = find_separate_groups(d);
    for (size_t g = 0; g < r->all->of_row.count; g++) {
        const label_group *group = &r->all->of_row.items[g];
        if (separate[g].keys.count == 0)
            continue;
        pivot fitted = pivot_fit(scratch, separate[g], group, rows);
        rule chosen = pivot_choose_rule(job, &fitted, d->is_unbounded);
        LIST_PUSH(job, r->rules, chosen);
        for (size_t i = 0; i < rows.chain_count * rows.length; i++) {
            image nearest = rule_nearest(&chosen, group, rows.values + i * rows.width);
            image_apply(&nearest, group, rows.values + i * rows.width);
        }
    }
}

/* A user who gives a start has chosen an image, and Stan's clients expect the draws as drawn. */
void relabelling_fix_rule(relabelling *r) {
    if (!r || r->ensemble->options->initial || r->ensemble->options->setup)
        return;
    const ensemble *ensemble = r->ensemble;
    const history *history = &ensemble->members->history;
    size_t affordable = MOST_VALUES / (ensemble->count * ensemble->model->output_count);
    decision d = {r, .length = MIN(MIN(history->count / 2, history->capacity),
                                   MIN(MAX(affordable, 2 * LEAST_LENGTH), MOST_LENGTH))};
    r->rules = (rule_list){0};
    if (d.length >= LEAST_LENGTH && relabelling_suspects(r)->exchanges.count > 0)
        scratch_run(ensemble->job, decide, &d);
}
