#include "runtime/comparison/relabelled.h"

#include "runtime/comparison/matching.h"
#include "runtime/relabelling/record.h"

#include <math.h>
#include <string.h>

/* A recorded rule as it applies to one fit's columns. */
typedef struct {
    const recorded_rule *rule;
    const draws *draws;
    size_t *columns; /* For each of the rule's names, or MATCHING_NONE. */
    double *values;  /* Likewise. */
} application;

static json_object *record_of(const fit *fit) {
    return document_member(fit->run, "relabelling");
}

/* The other fit's levels may be in another order, so its columns are found through the owner's.
 * Only those that the owner did not save go by name. */
static application locate(job *job, const recorded_rule *rule, const draws *owner,
                          const draws *draws) {
    size_t count = rule->names.labels.count;
    application made = {rule, draws, JOB_ARRAY(job, size_t, count), JOB_ARRAY(job, double, count)};
    for (size_t place = 0; place < count; place++)
        made.columns[place] = MATCHING_NONE;
    for (size_t k = 0; k < draws->column_count; k++) {
        int64_t place = labels_find(&rule->names, draws->columns[k].name);
        if (place >= 0)
            made.columns[place] = k;
    }
    for (size_t k = 0; draws != owner && k < owner->column_count; k++) {
        int64_t place = labels_find(&rule->names, owner->columns[k].name);
        if (place >= 0 && owner->variables[owner->columns[k].variable].is_saved)
            made.columns[place] = MATCHING_NONE;
    }
    matching matched = draws != owner ? matching_find(job, owner, draws) : (matching){0};
    for (size_t i = 0; i < matched.pairs.count; i++) {
        const size_t *pair = matched.pairs.items[i].columns;
        int64_t place = labels_find(&rule->names, owner->columns[pair[0]].name);
        if (place >= 0)
            made.columns[place] = pair[1];
    }
    return made;
}

static bool has_keys(const application *a) {
    for (const rule *r = a->rule->rules.items; r < a->rule->rules.items + a->rule->rules.count; r++)
        for (const rule_key *key = r->keys.items; key < r->keys.items + r->keys.count; key++)
            if (a->columns[key->mirror.first] == MATCHING_NONE ||
                a->columns[key->mirror.second] == MATCHING_NONE)
                return false;
    return true;
}

/* Returns whether the row moved. */
static bool relabel_row(const application *a, double *row) {
    size_t count = a->rule->names.labels.count;
    for (size_t place = 0; place < count; place++)
        a->values[place] =
            a->columns[place] == MATCHING_NONE ? NAN : row[STAT_COUNT + a->columns[place]];
    bool has_moved = false;
    for (const rule *r = a->rule->rules.items; r < a->rule->rules.items + a->rule->rules.count;
         r++) {
        const label_group *group = &a->rule->groups.items[r->group];
        image nearest = rule_nearest(r, group, a->values);
        has_moved |= image_apply(&nearest, group, a->values);
    }
    for (size_t place = 0; place < count; place++)
        if (a->columns[place] != MATCHING_NONE)
            row[STAT_COUNT + a->columns[place]] = a->values[place];
    return has_moved;
}

static void lose(const application *a, size_t place, bool *is_lost) {
    if (a->columns[place] != MATCHING_NONE)
        is_lost[a->draws->columns[a->columns[place]].variable] = true;
}

/* Marks the variables that are drawn anew in each image, or that trade places with a missing
 * column. Returns whether any draw moves. */
static bool find_lost(job *job, const application *a, bool *is_lost) {
    const draws *draws = a->draws;
    size_t width = draws_width(draws);
    double *row = JOB_ARRAY(job, double, 2 * width), *before = row + width;
    bool has_moved = false;
    for (size_t i = 0; i < draws->chain_count * draws->length; i++) {
        draws_read_row(draws, i / draws->length, i % draws->length, before);
        memcpy(row, before, width * sizeof *row);
        if (!relabel_row(a, row))
            continue;
        has_moved = true;
        for (size_t k = 0; k < draws->column_count; k++)
            is_lost[draws->columns[k].variable] |=
                isnan(row[STAT_COUNT + k]) && !isnan(before[STAT_COUNT + k]);
    }
    for (size_t i = 0; i < a->rule->redrawn.count; i++)
        lose(a, a->rule->redrawn.items[i], is_lost);
    return has_moved;
}

/* Like draws that were read from files, it knows nothing of the priors. */
static draws *copy_columns(job *job, const draws *old, const bool *is_lost) {
    draws *made = JOB_NEW(job, draws);
    *made = (draws){.job = job,
                    .variables = JOB_ARRAY(job, draws_variable, old->variable_count),
                    .columns = JOB_ARRAY(job, draws_column, old->column_count),
                    .chains = old->chains,
                    .chain_count = old->chain_count,
                    .dimension = old->dimension,
                    .max_depth = old->max_depth,
                    .depth_hits = old->depth_hits};
    for (size_t v = 0; v < old->variable_count; v++) {
        draws_variable variable = old->variables[v];
        if (is_lost[v])
            continue;
        variable.output_offset = variable.first_column;
        variable.first_column = made->column_count;
        variable.has_flat_prior = false;
        variable.parents.count = 0;
        for (size_t k = 0; k < variable.column_count; k++) {
            made->columns[made->column_count] = old->columns[variable.output_offset + k];
            made->columns[made->column_count++].variable = made->variable_count;
        }
        made->variables[made->variable_count++] = variable;
    }
    return made;
}

static bool has_chains_apart(const verdict *verdict) {
    for (size_t i = 0; i < verdict->problems.count; i++) {
        const problem *problem = &verdict->problems.items[i];
        if (strcmp(problem->cause, "swapped_labels") == 0 || strcmp(problem->cause, "modes") == 0)
            return true;
    }
    return false;
}

/* If the chains agree, a problem of modes must have come from the sampler's own search. */
static bool is_from_sampler(const fit *old, const problem *problem) {
    if (strcmp(problem->cause, "modes") == 0)
        return problem->variables.count == 0 || old->assessment->has_mixed;
    return strcmp(problem->cause, "missed_mass") == 0 ||
           strcmp(problem->cause, "frozen_indicators") == 0;
}

/* A verdict on draws in different images is out of date, but the sampler's own problems still
 * stand. So does a verdict on draws that were all in one image, which also used the model. */
static verdict judge(job *job, const fit *old, const fit *made) {
    if (record_of(old) && !has_chains_apart(&old->verdict))
        return old->verdict;
    verdict fresh = verdict_reach(job, made->draws, made->assessment, (provenance){0});
    for (size_t i = 0; i < old->verdict.problems.count; i++) {
        const problem *problem = &old->verdict.problems.items[i];
        if (is_from_sampler(old, problem))
            verdict_withhold_trust(job, &fresh, *problem);
    }
    return fresh;
}

static const fit *relabel(job *job, const application *a, const fit *old, size_t threads,
                          label_dictionary *left_out) {
    const draws *draws = old->draws;
    bool *is_lost = JOB_ARRAY(job, bool, draws->variable_count);
    if (!find_lost(job, a, is_lost))
        return old;
    for (size_t v = 0; v < draws->variable_count; v++)
        if (is_lost[v] && draws->variables[v].is_saved)
            labels_add(job, left_out, draws->variables[v].name);
    fit *made = job_copy(job, old, 1, sizeof *old);
    made->draws = copy_columns(job, draws, is_lost);
    draws_resize(made->draws, draws->length);
    double *row = JOB_ARRAY(job, double, draws_width(draws));
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++) {
            draws_read_row(draws, c, i, row);
            relabel_row(a, row);
            draws_store(made->draws, c, i, row, row + STAT_COUNT);
        }
    draws_check_in(job, draws);
    made->assessment =
        diagnostics_assess(diagnostics_new(job, made->draws, made->interval, threads));
    made->verdict = judge(job, old, made);
    return made;
}

/* The fit that recorded a rule obeys it even if it did not save the keys. */
relabelled_pair relabelled_make(job *job, const fit *const fits[2], const char *const names[2],
                                size_t threads) {
    relabelled_pair made = {.fits = {fits[0], fits[1]}};
    label_dictionary left_out = {0};
    for (size_t owner = 0; owner < 2 && !made.rule; owner++) {
        if (!record_of(fits[owner]))
            continue;
        recorded_rule rule = record_read(job, record_of(fits[owner]), names[owner]);
        application other = locate(job, &rule, fits[owner]->draws, fits[!owner]->draws);
        if (!has_keys(&other))
            continue;
        made.rule = rule.words;
        made.fits[!owner] = relabel(job, &other, fits[!owner], threads, &left_out);
        application own = locate(job, &rule, fits[owner]->draws, fits[owner]->draws);
        if (has_keys(&own))
            made.fits[owner] = relabel(job, &own, fits[owner], threads, &left_out);
    }
    for (size_t owner = 0; owner < 2 && !made.rule; owner++)
        if (record_of(fits[owner]))
            job_warn(job,
                     "%s: warning: it was relabelled, but %s lacks the columns that its rule reads",
                     names[owner], names[!owner]);
    LIST_PUSH_ALL(job, made.left_out, left_out.labels.items, left_out.labels.count);
    return made;
}

void relabelled_apply(job *job, const fit *fit, double *row) {
    if (!record_of(fit))
        return;
    recorded_rule rule = record_read(job, record_of(fit), "the fit");
    application own = locate(job, &rule, fit->draws, fit->draws);
    relabel_row(&own, row);
    for (size_t i = 0; i < rule.redrawn.count; i++)
        if (own.columns[rule.redrawn.items[i]] != MATCHING_NONE)
            row[STAT_COUNT + own.columns[rule.redrawn.items[i]]] = NAN;
}
