#include "runtime/verdict/advice.h"

#include "runtime/verdict/line.h"

#include <math.h>
#include <string.h>

/* With fewer draws in a chain, noise could be mistaken for any of the causes. */
enum { LEAST_DRAWS_FOR_CAUSES = 100, LEAST_DRAWS_TO_MOVE = 10 };

static void list_suspects(diagnosis *diagnosis) {
    size_t count = diagnosis->draws->column_count;
    double *keys = JOB_ARRAY(diagnosis->job, double, count);
    for (size_t k = 0; k < count; k++) {
        const column_summary *summary = &diagnosis->assessment->columns[k];
        bool is_parameter = diagnosis_variable(diagnosis, k)->role == ROLE_PARAMETER;
        keys[k] =
            is_parameter && summary->kind == COLUMN_VARIES ? diagnostics_least_ess(summary) : NAN;
    }
    diagnosis->suspects = order_by_keys(diagnosis->job, keys, count);
}

static bool chains_are_equal(const diagnosis *diagnosis, size_t first, size_t second) {
    const draws *draws = diagnosis->draws;
    size_t width = draws_width(draws);
    double *row = diagnosis->rows, *other = row + width;
    for (size_t i = 0; i < draws->length; i++) {
        draws_read_row(draws, first, i, row);
        draws_read_row(draws, second, i, other);
        for (size_t f = STAT_COUNT; f < width; f++)
            if (islessgreater(row[f], other[f]))
                return false;
    }
    return true;
}

static bool find_identical_chains(diagnosis *diagnosis) {
    const draws *draws = diagnosis->draws;
    for (size_t second = 1; diagnosis->suspects.count && second < draws->chain_count; second++)
        for (size_t first = 0; first < second; first++) {
            if (!chains_are_equal(diagnosis, first, second))
                continue;
            advice_add(diagnosis,
                       draws->has_model
                           ? "run each chain with its own seed"
                           : "give each chain once, and run each with its own seed or chain id");
            diagnosis_report(diagnosis, "identical_chains", (name_list){0},
                             "Chains %zu and %zu are identical, so their agreement is no evidence "
                             "and the effective sample sizes are too large.",
                             first + 1, second + 1);
            return true;
        }
    return false;
}

static bool chain_moves(const diagnosis *diagnosis, size_t chain) {
    const draws *draws = diagnosis->draws;
    double *first = diagnosis->rows, *row = first + draws_width(draws);
    draws_read_row(draws, chain, 0, first);
    for (size_t i = 1; i < draws->length; i++) {
        draws_read_row(draws, chain, i, row);
        for (size_t k = 0; k < draws->column_count; k++)
            if (row[STAT_COUNT + k] != first[STAT_COUNT + k] &&
                diagnosis_variable(diagnosis, k)->role == ROLE_PARAMETER)
                return true;
    }
    return false;
}

/* Chains that all stay at one starting point would otherwise pass for constants. */
static bool find_stuck_chain(diagnosis *diagnosis) {
    const draws *draws = diagnosis->draws;
    size_t chain = 0;
    while (chain < draws->chain_count && chain_moves(diagnosis, chain))
        chain++;
    if (chain == draws->chain_count || (draws->dimension == 0 && diagnosis->suspects.count == 0))
        return false;
    if (find_improper(diagnosis) ||
        (draws->length >= LEAST_DRAWS_FOR_CAUSES && find_collapse(diagnosis)) ||
        find_mass_at_bound(diagnosis) || (draws->dimension == 0 && find_frozen_discrete(diagnosis)))
        return true;
    name_list names = {0};
    for (size_t v = 0; v < draws->variable_count; v++)
        if (draws->variables[v].role == ROLE_PARAMETER)
            diagnosis_name(diagnosis, &names, draws->variables[v].name);
    advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_START | CHOICE_OF_SAMPLER);
    advice_add(diagnosis,
               "check that the density is finite, and not far lower, close to those values");
    diagnosis_report(diagnosis, "stuck", names,
                     "Chain %zu never moved: all its draws of %s are the same.", chain + 1,
                     diagnosis_listed(diagnosis, names));
    return true;
}

static bool find_not_finite(diagnosis *diagnosis) {
    name_list names = {0};
    for (size_t k = 0; k < diagnosis->draws->column_count; k++)
        if (diagnosis->assessment->columns[k].kind == COLUMN_NOT_FINITE &&
            diagnosis_variable(diagnosis, k)->role == ROLE_PARAMETER)
            diagnosis_name(diagnosis, &names, diagnosis_variable(diagnosis, k)->name);
    if (names.count == 0)
        return false;
    advice_add(diagnosis, "check that %s %s a proper prior on the scale that you expect",
               diagnosis_listed(diagnosis, names), names.count > 1 ? "each have" : "has");
    diagnosis_report(diagnosis, "improper", names,
                     "Some draws of %s are not finite, so the posterior is probably improper.",
                     diagnosis_listed(diagnosis, names));
    return true;
}

static name_list slow_variables(const diagnosis *diagnosis) {
    name_list names = {0};
    for (size_t k = 0; k < diagnosis->draws->column_count; k++)
        if (diagnosis_is_slow(diagnosis, k))
            diagnosis_name(diagnosis, &names, diagnosis_variable(diagnosis, k)->name);
    return names;
}

static void report_tree_depth(diagnosis *diagnosis, name_list names) {
    int depth = diagnosis->draws->max_depth;
    const char *listed = diagnosis_listed(diagnosis, names);
    advice_leave_out(diagnosis, CHOICE_OF_TUNING);
    if (!diagnosis->origin.options)
        advice_add(diagnosis, "allow deeper trees");
    else if (depth < SAMPLING_DEPTH_LIMIT)
        advice_add(diagnosis, "use --max-depth %d", MIN(MAX(depth + 2, 10), SAMPLING_DEPTH_LIMIT));
    advice_add(diagnosis, "reparameterise so that the parameters depend less on each other");
    diagnosis_report(
        diagnosis, "tree_depth", names,
        "The chains cross %s slowly, because %zu%% of the trajectories were cut short at %s.",
        listed, 100 * diagnosis->assessment->max_depth_hits / diagnosis->count,
        depth ? job_format(diagnosis->job, "depth %d", depth) : "the greatest depth");
}

static void report_slow_mixing(diagnosis *diagnosis) {
    const assessment *assessment = diagnosis->assessment;
    size_t length = diagnosis->draws->length;
    name_list names = slow_variables(diagnosis);
    if (assessment->max_depth_hits > diagnosis->count / 10) {
        report_tree_depth(diagnosis, names);
        return;
    }
    bool is_short = (length < 1000 && assessment->least_ess > 0.02 * (double)diagnosis->count) ||
                    length < LEAST_DRAWS_FOR_CAUSES;
    double needed = 1.5 * DIAGNOSTICS_LEAST_ESS / MAX(assessment->least_ess, 1);
    if (!is_short)
        advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_SAMPLER);
    advice_lengthen_run(diagnosis, (size_t)ceil((double)length * MAX(needed, 2) / 1000) * 1000);
    if (!is_short)
        advice_narrow_priors(diagnosis, names);
    diagnosis_report(diagnosis, is_short ? "too_few_draws" : "slow_mixing", names,
                     is_short ? "The run is too short for R-hat and ESS to vouch for %s."
                              : "The chains mix slowly in %s, so R-hat or ESS falls short.",
                     diagnosis_listed(diagnosis, names));
}

/* The variable in which divergent draws lie furthest from the others. */
static void report_divergences(diagnosis *diagnosis) {
    const draws *draws = diagnosis->draws;
    double *sums = JOB_ARRAY(diagnosis->job, double, diagnosis->suspects.count);
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++) {
            if (!(draws_value(draws, c, i, STAT_DIVERGENT) > 0))
                continue;
            double *row = diagnosis->rows;
            draws_read_row(draws, c, i, row);
            for (size_t s = 0; s < diagnosis->suspects.count; s++) {
                size_t k = diagnosis->suspects.items[s];
                const column_summary *summary = &diagnosis->assessment->columns[k];
                if (!diagnosis_variable(diagnosis, k)->is_discrete)
                    sums[s] += (row[STAT_COUNT + k] - summary->mean) / summary->sd;
            }
        }
    size_t worst = 0;
    for (size_t s = 0; s < diagnosis->suspects.count; s++)
        worst = fabs(sums[s]) > fabs(sums[worst]) ? s : worst;
    name_list names = {0};
    const char *place = "";
    if (diagnosis->suspects.count) {
        const char *label = draws->columns[diagnosis->suspects.items[worst]].label;
        diagnosis_name(diagnosis, &names, label);
        if (fabs(sums[worst]) > 3 * sqrt((double)diagnosis->assessment->divergences))
            place = job_format(diagnosis->job, ", mostly where %s is %s", label,
                               sums[worst] < 0 ? "low" : "high");
    }
    advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_SAMPLER);
    advice_shorten_step(diagnosis);
    advice_add(diagnosis, "rewrite the model so that its density is smooth%s",
               *place ? " there" : "");
    diagnosis_report(diagnosis, "divergences", names,
                     "Trajectories diverged%s: the density bends or jumps too sharply for the step "
                     "size, so the draws may miss that region.",
                     place);
}

/* Offers lighter tails for the variable's prior, or else for that of a variable which it reads. */
static void lighten_tails(diagnosis *diagnosis, const draws_variable *variable) {
    const model *model = diagnosis->origin.model;
    for (size_t p = 0; model && p <= variable->parents.count; p++) {
        const char *name =
            p ? diagnosis->draws->variables[variable->parents.items[p - 1]].name : variable->name;
        for (const model_term *t = model->terms; t < model->terms + model->term_count; t++)
            if (advice_is_prior_of(t, name) && t->has_heavy_tails) {
                advice_add(diagnosis, "give %s a prior with lighter tails than its %s", name,
                           t->distribution);
                return;
            }
    }
}

static void report_energy(diagnosis *diagnosis) {
    name_list names = {0};
    advice_leave_out(diagnosis, CHOICE_OF_TUNING | CHOICE_OF_SAMPLER);
    const char *slowest = "";
    if (diagnosis->suspects.count) {
        const draws_variable *variable =
            diagnosis_variable(diagnosis, diagnosis->suspects.items[0]);
        diagnosis_name(diagnosis, &names, variable->name);
        lighten_tails(diagnosis, variable);
        slowest = job_format(diagnosis->job, " The slowest to move is %s.", variable->name);
    }
    advice_add(diagnosis, "reparameterise so that the posterior is closer to a normal");
    diagnosis_report(diagnosis, "energy", names,
                     "The chains change energy slowly (low E-BFMI), so they may miss the tails.%s",
                     slowest);
}

/* The first cause found explains the other symptoms too, so the order matters. */
static bool find_shape(diagnosis *diagnosis) {
    if (find_improper(diagnosis) || find_collapse(diagnosis) || find_mass_at_bound(diagnosis) ||
        find_modes(diagnosis) || find_switching(diagnosis) || find_frozen_discrete(diagnosis) ||
        find_wall(diagnosis))
        return true;
    /* A curved ridge narrows like a funnel, so beside one only a funnel in the priors counts. */
    bool has_ridge = find_ridge(diagnosis);
    return find_funnel(diagnosis, has_ridge) || has_ridge;
}

static void find_causes(diagnosis *diagnosis) {
    const assessment *assessment = diagnosis->assessment;
    if (diagnosis->draws->length >= LEAST_DRAWS_FOR_CAUSES && find_shape(diagnosis))
        return;
    if (assessment->divergences)
        report_divergences(diagnosis);
    if (assessment->least_bfmi < DIAGNOSTICS_LEAST_BFMI)
        report_energy(diagnosis);
    if (!assessment->has_mixed)
        report_slow_mixing(diagnosis);
}

/* Bounds of 0 and 1 are usually natural. Other bounds are usually the modeller's guess. */
static bool presses_on(const column_summary *summary, double bound, double range) {
    double distance = fabs(summary->mean - bound);
    return bound != 0 && fabs(bound) != 1 && distance < 0.03 * range &&
           distance < 1.3 * summary->sd;
}

static problem_list find_cautions(diagnosis diagnosis) {
    diagnosis.problems = (problem_list){0};
    for (size_t v = 0; v < diagnosis.draws->variable_count; v++) {
        const draws_variable *variable = &diagnosis.draws->variables[v];
        double range = variable->upper - variable->lower;
        if (variable->role != ROLE_PARAMETER || !isfinite(range))
            continue;
        for (size_t i = 0, k = variable->first_column; i < variable->column_count; i++, k++) {
            const column_summary *summary = &diagnosis.assessment->columns[k];
            bool is_low = presses_on(summary, variable->lower, range);
            if (!is_low && !presses_on(summary, variable->upper, range))
                continue;
            name_list names = text_list_of(diagnosis.job, diagnosis.draws->columns[k].label);
            advice_add(&diagnosis, "widen the bound, or use a prior with no hard limit");
            diagnosis_report(&diagnosis, "bound", names,
                             "The draws of %s pile up against its %s bound of %g, so the bound "
                             "decides its value.",
                             names.items[0], is_low ? "lower" : "upper",
                             is_low ? variable->lower : variable->upper);
            break;
        }
    }
    return diagnosis.problems;
}

verdict verdict_reach(job *job, const draws *draws, const assessment *assessment,
                      provenance origin) {
    diagnosis diagnosis = {job,
                           draws,
                           assessment,
                           origin,
                           .count = draws->chain_count * draws->length,
                           .rows = JOB_ARRAY(job, double, 2 * draws_width(draws))};
    list_suspects(&diagnosis);
    /* A short chain may stand still by chance, but if they all do, no other test would notice. */
    bool should_move = draws->length >= LEAST_DRAWS_TO_MOVE || diagnosis.suspects.count == 0;
    bool is_degenerate = find_not_finite(&diagnosis) ||
                         (should_move && find_stuck_chain(&diagnosis)) ||
                         find_identical_chains(&diagnosis);
    if (!is_degenerate && !assessment->is_good)
        find_causes(&diagnosis);
    const char *line =
        (diagnosis.problems.count ? line_of_distrust : line_of_trust)(job, draws, assessment);
    bool had_problems = diagnosis.problems.count;
    if (find_poor_approximations(&diagnosis) && !had_problems)
        line = "Not trusted: a process has too few basis functions.";
    return (verdict){line, diagnosis.problems, find_cautions(diagnosis)};
}

verdict verdict_of_lone_chain(job *job) {
    verdict made = {.line = "Not judged: this is only one chain."};
    LIST_PUSH(job, made.problems,
              (problem){"one_chain", .message = "Chains are judged by whether they agree.",
                        .advice = "Judge the files of all the chains together."});
    return made;
}

void verdict_withhold_trust(job *job, verdict *verdict, problem reason) {
    if (verdict->problems.count == 0)
        verdict->line = job_format(job, "Not trusted: the draws may miss %s of the posterior.",
                                   strcmp(reason.cause, "modes") == 0 ? "modes" : "part");
    LIST_PUSH(job, verdict->problems, reason);
}

bool verdict_is_missed_mass(problem problem) {
    return strcmp(problem.cause, "modes") == 0 || strcmp(problem.cause, "missed_mass") == 0 ||
           strcmp(problem.cause, "frozen_indicators") == 0;
}
