#include "runtime/report/choice.h"

#include "base/text.h"
#include "runtime/fit/process_parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORST_FEW = 3 };

/* Smaller keys come first. */
enum { KEY_TIER, KEY_TURN, KEY_STANDING, KEY_HEALTH, KEY_COLUMN, KEY_COUNT };
enum { TIER_WORST, TIER_VARYING, TIER_NOT_FINITE, TIER_FIXED };

typedef struct {
    double keys[KEY_COUNT];
} column_candidate;

static int compare_candidates(const void *first, const void *second) {
    const double *a = ((const column_candidate *)first)->keys,
                 *b = ((const column_candidate *)second)->keys;
    for (size_t k = 0; k < KEY_COUNT; k++)
        if (a[k] != b[k])
            return a[k] < b[k] ? -1 : 1;
    return 0;
}

static size_t *sorted_columns(job *job, column_candidate *candidates, size_t count) {
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    size_t *columns = JOB_ARRAY(job, size_t, count);
    for (size_t i = 0; i < count; i++)
        columns[i] = (size_t)candidates[i].keys[KEY_COLUMN];
    return columns;
}

bool choice_is_troubled(const fit *fit, const column_summary *summary) {
    return !fit->is_simulated && (summary->lacks_ess || summary->fails_r_hat);
}

static double health_of(const column_summary *summary) {
    if (summary->fails_r_hat)
        return -summary->r_hat;
    double ess = fmin(summary->ess_bulk, summary->ess_tail);
    return summary->kind != COLUMN_VARIES ? INFINITY : isnan(ess) ? 0 : ess;
}

static bool is_named_in(problem_list problems, const char *name) {
    for (size_t p = 0; p < problems.count; p++)
        if (text_is_among(name, problems.items[p].variables))
            return true;
    return false;
}

static bool is_blamed(const fit *fit, size_t variable) {
    const char *name = fit->draws->variables[variable].name;
    return is_named_in(fit->verdict.problems, name) || is_named_in(fit->verdict.cautions, name);
}

/* The verdict names the worst R-hat and the least ESS, so both must be shown. */
static int tier_of(const fit *fit, const column_summary *summary, size_t rank) {
    if (summary->kind == COLUMN_FIXED || summary->kind == COLUMN_NOT_FINITE)
        return summary->kind == COLUMN_FIXED ? TIER_FIXED : TIER_NOT_FINITE;
    bool has_least_ess = fmin(summary->ess_bulk, summary->ess_tail) == fit->assessment->least_ess;
    return choice_is_troubled(fit, summary) && (rank < WORST_FEW || has_least_ess) ? TIER_WORST
                                                                                   : TIER_VARYING;
}

/* Unless the user chose, the parts of a process appear only when they are in trouble. */
static bool *kept_variables(job *job, const fit *fit, const char *keep) {
    const draws *draws = fit->draws;
    bool *is_kept = fit_kept_variables(job, draws, keep), *is_hidden = process_parts_find(job, fit);
    for (size_t k = 0; k < draws->column_count; k++)
        is_hidden[draws->columns[k].variable] &=
            !choice_is_troubled(fit, &fit->assessment->columns[k]);
    for (size_t v = 0; !keep && v < draws->variable_count; v++)
        is_kept[v] &= !is_hidden[v] || is_blamed(fit, v);
    return is_kept;
}

column_choice choice_make(job *job, const fit *fit, const char *keep,
                          const model_variable *const *declared) {
    const draws *draws = fit->draws;
    const column_summary *summaries = fit->assessment->columns;
    column_choice made = {.is_kept = kept_variables(job, fit, keep),
                          .rule = fit->is_simulated ? "the first few of each variable"
                                                    : "those that mixed worst in each variable"};
    column_candidate *all = JOB_ARRAY(job, column_candidate, draws->column_count);
    for (size_t k = 0; k < draws->column_count; k++)
        if (made.is_kept[draws->columns[k].variable])
            all[made.count++] =
                (column_candidate){{[KEY_HEALTH] = fit->is_simulated ? 0 : health_of(&summaries[k]),
                                    [KEY_COLUMN] = (double)k}};

    double *standings = JOB_ARRAY(job, double, draws->variable_count);
    for (size_t v = 0; v < draws->variable_count; v++) {
        variable_role role = declared[v] ? declared[v]->role : draws->variables[v].role;
        standings[v] = is_blamed(fit, v) ? -1.0 : (double)role;
    }
    size_t *turns = JOB_ARRAY(job, size_t, draws->variable_count);
    const size_t *by_health = sorted_columns(job, all, made.count);
    for (size_t i = 0; i < made.count; i++) {
        const column_summary *summary = &summaries[by_health[i]];
        size_t v = draws->columns[by_health[i]].variable;
        double *keys = all[i].keys;
        keys[KEY_TIER] = tier_of(fit, summary, i);
        made.varying_count += keys[KEY_TIER] <= TIER_VARYING;
        double turn = (double)turns[v]++;
        if (keys[KEY_TIER] != TIER_WORST) {
            keys[KEY_TURN] = turn;
            keys[KEY_STANDING] = standings[v];
        }
    }
    made.columns = sorted_columns(job, all, made.count);
    return made;
}

size_t *choice_leading(job *job, const fit *fit, const column_choice *choice, size_t count,
                       bool troubled_first) {
    column_candidate *leading = JOB_ARRAY(job, column_candidate, count);
    for (size_t i = 0; i < count; i++) {
        const column_summary *summary = &fit->assessment->columns[choice->columns[i]];
        bool leads = troubled_first && choice_is_troubled(fit, summary);
        leading[i].keys[KEY_HEALTH] = leads ? health_of(summary) : INFINITY;
        leading[i].keys[KEY_COLUMN] = (double)choice->columns[i];
    }
    return sorted_columns(job, leading, count);
}
