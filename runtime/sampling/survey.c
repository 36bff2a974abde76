/* Spans of elements are nudged, and each is split while some term moves with it. Spans that share
 * no term are nudged at once, since a term that moves can then be moving with only one of them. */
#include "runtime/sampling/survey.h"

#include <math.h>
#include <stdint.h>

/* Terms listed or looked up. */
#define MOST_WORK 1e9
#define NUDGE 1e-5
enum { FIRST_PARTS = 16, LATER_PARTS = 4, MOST_SPANS = 2 * SURVEY_MOST_INPUTS };

typedef struct {
    size_t first, count;
    const size_t *terms; /* All that may read its elements. */
    size_t term_count;
} element_span;

typedef LIST(element_span) span_list;

typedef struct {
    size_t claimed_in;   /* The last batch with a span that it may read. */
    size_t span_count;   /* Of the spans of this level that it moves with. */
    bool reads_too_many; /* It would keep every span apart from the others. */
} term_state;

typedef struct {
    job *job;
    chain *chain;
    survey survey;
    double *nudged;
    term_state *states;
    size_t *moved; /* Room for every term. */
    size_t batch;
    double work;
    span_list finer;
} surveying;

static void split(surveying *s, element_span whole, size_t parts) {
    size_t length = (whole.count + parts - 1) / parts;
    for (size_t done = 0; done < whole.count; done += length)
        LIST_PUSH(s->job, s->finer,
                  (element_span){whole.first + done, MIN(length, whole.count - done), whole.terms,
                                 whole.term_count});
}

/* Adds the span to the batch, unless it shares a term with one that is there. */
static bool claim(surveying *s, const element_span *span) {
    for (size_t k = 0; k < span->term_count; k++) {
        const term_state *state = &s->states[span->terms[k]];
        s->work++;
        if (state->claimed_in == s->batch && !state->reads_too_many)
            return false;
    }
    for (size_t k = 0; k < span->term_count; k++)
        s->states[span->terms[k]].claimed_in = s->batch;
    /* Equal nudges would cancel in a difference of two elements. */
    for (size_t i = span->first; i < span->first + span->count; i++)
        s->nudged[i] +=
            NUDGE * (1 + fabs(s->nudged[i])) * (span->count > 1 ? 2 + sin((double)i) : 1);
    return true;
}

static void note_slope(job *job, slope_list *list, size_t element, double slope) {
    if (slope == 0 || list->count > SURVEY_MOST_INPUTS)
        return;
    LIST_PUSH(job, *list, (affine_input){element, slope});
    size_t place = list->count - 1;
    for (; place > 0 && list->items[place - 1].element > element; place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = (affine_input){element, slope};
}

static void note_slopes(surveying *s, size_t term, location_scale is, size_t element) {
    location_scale was = s->survey.terms[term];
    term_slopes *slopes = &s->survey.slopes[term];
    double step = s->nudged[element] - s->survey.position[element];
    double outcome = (is.outcome - was.outcome) / step;
    s->survey.appearances[element] += outcome != 0;
    note_slope(s->job, &slopes->outcome, element, outcome);
    note_slope(s->job, &slopes->residual, element, outcome - (is.location - was.location) / step);
    note_slope(s->job, &slopes->log_scale, element, log(is.scale / was.scale) / step);
}

static void observe(surveying *s, element_span span, const location_scale *listed) {
    size_t count = 0;
    for (size_t k = 0; k < span.term_count; k++) {
        size_t term = span.terms[k];
        term_state *state = &s->states[term];
        location_scale was = s->survey.terms[term], is = listed[term];
        if (state->reads_too_many ||
            (is.outcome == was.outcome && is.location == was.location && is.scale == was.scale))
            continue;
        state->reads_too_many = ++state->span_count > MOST_SPANS;
        if (state->reads_too_many)
            s->survey.slopes[term] = (term_slopes){0};
        else if (span.count == 1)
            note_slopes(s, term, is, span.first);
        else
            s->moved[count++] = term;
    }
    span.terms = count ? job_copy(s->job, s->moved, count, sizeof *s->moved) : NULL;
    span.term_count = count;
    if (count > 0)
        split(s, span, LATER_PARTS);
}

/* Moves the spans of the batch to the end, and returns how many others there are. */
static size_t run_batch(surveying *s, element_span *spans, size_t count) {
    size_t left = count, listed_count = 0;
    s->batch++;
    for (size_t k = count; k-- > 0;)
        if (claim(s, &spans[k])) {
            element_span taken = spans[k];
            spans[k] = spans[--left];
            spans[left] = taken;
        }
    const location_scale *listed =
        s->chain->model->list_location_scales(s->chain->work, s->nudged, &listed_count);
    s->work += (double)s->survey.count;
    for (const element_span *span = spans + left; span < spans + count; span++) {
        if (listed_count == s->survey.count)
            observe(s, *span, listed);
        else if (span->count > 1)
            split(s, *span, LATER_PARTS);
        for (size_t i = span->first; i < span->first + span->count; i++)
            s->nudged[i] = s->survey.position[i];
    }
    return left;
}

survey survey_take(job *job, chain *chain) {
    size_t dimension = chain->model->dimension, count = 0;
    const double *position = chain->here->position;
    const location_scale *terms = chain->model->list_location_scales(chain->work, position, &count);
    if (count == 0)
        return (survey){0};
    surveying s = {.job = job,
                   .chain = chain,
                   .survey = {position, job_copy(job, terms, count, sizeof *terms),
                              JOB_ARRAY(job, term_slopes, count), count,
                              JOB_ARRAY(job, size_t, dimension)},
                   .nudged = job_copy(job, position, dimension, sizeof *position),
                   .states = JOB_ARRAY(job, term_state, count),
                   .moved = JOB_ARRAY(job, size_t, count)};
    size_t *all = JOB_ARRAY(job, size_t, count);
    for (size_t t = 0; t < count; t++)
        all[t] = t;
    split(&s, (element_span){0, dimension, all, count}, FIRST_PARTS);
    while (s.finer.count > 0) {
        span_list level = s.finer;
        s.finer = (span_list){0};
        for (size_t t = 0; t < count; t++)
            s.states[t].span_count = 0;
        for (size_t left = level.count; left > 0; left = run_batch(&s, level.items, left))
            if (s.work > MOST_WORK || chain_must_stop(chain))
                return (survey){0};
    }
    return s.survey;
}
