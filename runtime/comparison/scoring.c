/* A case's score is its density averaged over the refit's draws. The cheap estimates come first,
 * and only the cases that they leave imprecise get more: their own effects integrated out, and then
 * more of the draws. Each step depends only on the draws, so results repeat. */
#include "runtime/comparison/scoring.h"

#include "base/scratch.h"

#include <math.h>

enum { FEW_DRAWS = 250, USUAL_DRAWS = 1000, USUAL_VALUES = 500 * 1000, MOST_PASSES = 64 };
/* A fold of many rows has many more that are just above any limit, and their errors cancel. */
#define GOOD_ERROR 0.02
#define GOOD_ERROR_AMONG_ROWS 0.05
#define MOST_OPERATIONS 4e9
#define MOST_NEW_VALUES 4e8

typedef struct {
    job *job;
    const refit_draws *draws;
    average *scores;
    LIST(size_t) rough;
    double good_error;
} scorer;

size_t scoring_draws_for(size_t width) {
    return MAX(USUAL_DRAWS, USUAL_VALUES / MAX(width, 1));
}

static bool is_rough(const scorer *s, const average *score) {
    return !(score->error <= s->good_error);
}

/* A plain average errs low. One that is clearly the higher has found mass that the integral missed.
 */
static bool is_better(const average *integral, const average *plain) {
    return isfinite(integral->log_mean) && !(integral->error >= plain->error) &&
           !(plain->log_mean - integral->log_mean > 5 * hypot(plain->error, integral->error));
}

static void integrate_rough(void *argument) {
    const scorer *s = argument;
    double operations;
    quantity *table =
        s->draws->integrate(s->draws->context, s->rough.items, s->rough.count, &operations);
    average *found = NULL;
    for (size_t count = FEW_DRAWS; table; count *= 4) {
        job_block_free(s->job, found);
        found = averages_find(s->job, (case_table){table, NULL, s->rough.count}, count);
        bool wants_more = false;
        for (size_t i = 0; i < s->rough.count; i++)
            wants_more |= found[i].error > s->good_error;
        if (!wants_more || 2 * count > table->draw_count ||
            4 * (double)count * operations > MOST_OPERATIONS)
            break;
    }
    for (size_t i = 0; found && i < s->rough.count; i++)
        if (is_better(&found[i], &s->scores[s->rough.items[i]]))
            s->scores[s->rough.items[i]] = found[i];
}

average *scoring_score(job *job, const refit_draws *draws) {
    const fold_contents *contents = draws->contents;
    size_t count = contents->cases.count,
           first_count = scoring_draws_for(contents->case_of_row.count);
    case_table plain = {draws->likelihoods, contents->case_of_row.items, count};
    bool is_of_rows = count > 1 && !contents->fold.takes_whole_rows;
    scorer s = {job, draws, .good_error = is_of_rows ? GOOD_ERROR_AMONG_ROWS : GOOD_ERROR};
    s.scores =
        plain.table ? averages_find(job, plain, first_count) : JOB_ARRAY(job, average, count);
    for (size_t c = 0; c < count; c++) {
        if (!plain.table)
            s.scores[c].log_mean = s.scores[c].error = NAN;
        if (is_rough(&s, &s.scores[c]))
            LIST_PUSH(job, s.rough, c);
    }
    if (s.rough.count && !plain.table)
        integrate_rough(&s);
    else if (s.rough.count)
        scratch_try(job, job, integrate_rough, &s);
    const average *longer = NULL;
    for (size_t c = 0; plain.table && plain.table->draw_count >= 2 * first_count && c < count;
         c++) {
        if (!is_rough(&s, &s.scores[c]))
            continue;
        longer = longer ? longer : averages_find(job, plain, plain.table->draw_count);
        s.scores[c] = longer[c].error < s.scores[c].error ? longer[c] : s.scores[c];
    }
    return s.scores;
}

static double error_of_sum(const average *scores, size_t count, double most_error) {
    double deviations[AVERAGE_BATCHES] = {0};
    for (size_t c = 0; c < count; c++)
        for (size_t b = 0; scores[c].error <= most_error && b < AVERAGE_BATCHES; b++)
            deviations[b] += scores[c].deviations[b];
    return averages_error(deviations);
}

double scoring_fair_error(const average *scores, size_t count) {
    return error_of_sum(scores, count, SCORING_FAIR_ERROR);
}

void scoring_within(job *job, loo_fit *subject, const partition *folds, quantity *table) {
    size_t count = subject->estimate.row_count;
    average *found = averages_find(job, (case_table){table, folds->case_of, count},
                                   scoring_draws_for(table->width));
    for (size_t c = 0; c < count; c++)
        subject->cases[c].within = found[c].log_mean;
    for (size_t unit = 0; subject->source.shifts && unit < folds->unit_count; unit++)
        if (folds->case_of[unit] != NO_CASE)
            subject->cases[folds->case_of[unit]].within += subject->source.shifts[unit];
    job_block_free(job, found);
}

static bool has_rough(const average *scores, size_t count) {
    for (size_t c = 0; c < count; c++)
        if (!(scores[c].error <= GOOD_ERROR))
            return true;
    return false;
}

void scoring_new_rows(job *job, loo_fit *subject, quantity *table, bool is_random) {
    size_t count = subject->shared_count, unit_count = subject->source.unit_count;
    loo_begin_cases(job, subject, subject->units, count);
    size_t *case_of = JOB_ARRAY(job, size_t, table->width);
    for (size_t column = 0; column < table->width; column++)
        case_of[column] = NO_CASE;
    for (size_t c = 0; c < count; c++)
        for (size_t column = subject->units[c]; column < table->width; column += unit_count)
            case_of[column] = c;
    case_table cases = {table, case_of, count};
    average *scores = averages_find(job, cases, table->draw_count);
    double affordable = MOST_NEW_VALUES / (double)(table->width * table->draw_count);
    for (size_t passes = 1; is_random && passes < MOST_PASSES && (double)passes < affordable &&
                            has_rough(scores, count);
         passes++) {
        table->seed++;
        table->fit_seed++;
        average *next = averages_find(job, cases, table->draw_count);
        for (size_t c = 0; c < count; c++)
            averages_pool(&scores[c], passes, &next[c]);
        job_block_free(job, next);
    }
    for (size_t c = 0; c < count; c++) {
        subject->cases[c].elpd = scores[c].log_mean;
        subject->cases[c].error = scores[c].error;
    }
    subject->estimate.mcse = error_of_sum(scores, count, INFINITY);
}
