#include "runtime/comparison/loo.h"

#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>

enum { ESTIMATE_CELLS = 5, RANKING_CELLS = 8, WORST_ROWS = 5, FEW_ROWS = 100 };
/* Below this difference, its standard error is unreliable and the fits predict much the same
 * (Sivula, Magnusson, Matamoros and Vehtari, 2020). */
#define SMALL_DIFFERENCE 4.0

static const char *decimals(job *job, double value, int places) {
    double unit = pow(10, places);
    return isnan(value) ? "-" : job_format(job, "%.*f", places, round(value * unit) / unit + 0.0);
}

static double worst_k(const mc_loo_estimate *estimate) {
    double worst = NAN;
    for (size_t row = 0; row < estimate->row_count; row++)
        worst = fmax(worst, estimate->pareto_k[row]);
    return worst;
}

static void write_estimates(job *job, const loo_analysis *analysis, text *out) {
    text_table table = {.column_count = analysis->count > 1 ? RANKING_CELLS : ESTIMATE_CELLS,
                        .left_count = 1};
    text_table_add_row(
        job, &table,
        (const char *[]){"", "elpd", "se", "p_loo", "max_k", "elpd_diff", "diff_se", "weight"});
    for (size_t i = 0; i < analysis->count; i++) {
        const mc_loo_estimate *e = &analysis->fits[analysis->ranking[i]].estimate;
        text_table_add_row(
            job, &table,
            (const char *[]){e->name, decimals(job, e->elpd, 1), decimals(job, e->elpd_se, 1),
                             decimals(job, e->p_loo, 1), decimals(job, worst_k(e), 2),
                             decimals(job, e->elpd_difference, 1),
                             decimals(job, e->difference_se, 1), decimals(job, e->weight, 2)});
    }
    text_table_write(job, &table, out);
}

/* The worst first. */
static const size_t *high_rows(job *job, const loo_fit *subject) {
    const mc_loo_estimate *estimate = &subject->estimate;
    double *keys = JOB_ARRAY(job, double, estimate->row_count);
    for (size_t row = 0; row < estimate->row_count; row++)
        keys[row] = estimate->pareto_k[row] > estimate->k_limit ? -estimate->pareto_k[row] : NAN;
    return order_by_keys(job, keys, estimate->row_count).items;
}

static const char *place_of(job *job, const loo_fit *subject, size_t row) {
    return subject->source.locate(job, &subject->source, subject->units[row]);
}

static void write_rows(job *job, const loo_fit *subject, bool has_all_rows, text *out) {
    const mc_loo_estimate *estimate = &subject->estimate;
    size_t count = has_all_rows ? estimate->row_count : MIN(subject->high_k_count, WORST_ROWS);
    const size_t *high = high_rows(job, subject);
    if (count == 0)
        return;
    text_table table = {.column_count = 3, .left_count = 1};
    text_table_add_row(job, &table, (const char *[]){estimate->name, "elpd", "pareto_k"});
    for (size_t i = 0; i < count; i++) {
        size_t row = has_all_rows ? i : high[i];
        text_table_add_row(job, &table,
                           (const char *[]){place_of(job, subject, row),
                                            decimals(job, estimate->row_elpd[row], 2),
                                            decimals(job, estimate->pareto_k[row], 2)});
    }
    text_append(job, out, "\n");
    text_table_write(job, &table, out);
    if (count < subject->high_k_count)
        text_append(job, out, "(the worst %zu; --all shows every row)\n", count);
}

static const char *verdict_of(job *job, const loo_analysis *analysis) {
    text untrusted = {0};
    double limit = 0;
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++) {
        const mc_loo_estimate *estimate = &each->estimate;
        limit = fmax(limit, estimate->k_limit);
        if (each->fit->verdict.problems.count)
            text_append(job, &untrusted, "; the draws of %s are not trusted", estimate->name);
        if (each->high_k_count)
            text_append(job, &untrusted, "; Pareto k is above %.2g for %s of %s in %s",
                        estimate->k_limit, printable_count(job, each->high_k_count),
                        printable_amount(job, estimate->row_count, "row"), estimate->name);
    }
    if (untrusted.length)
        return job_format(job, "Not trusted: %s.", untrusted.characters + 2);
    return job_format(job, "Trusted: Pareto k is at most %.2g for all %s.", limit,
                      printable_amount(job, analysis->fits[0].estimate.row_count, "row"));
}

/* ", or student_t in place of normal", if the likelihood has a relative with heavier tails. */
static const char *heavier_tails(job *job, const model *model) {
    for (size_t t = 0; model && t < model->term_count; t++) {
        const model_term *term = &model->terms[t];
        if (term->is_observed && term->heavier_relative)
            return job_format(job, ", or %s in place of %s", term->heavier_relative,
                              term->distribution);
    }
    return "";
}

static const char *less_flexibility(job *job, const loo_fit *subject) {
    const model *model = subject->model;
    for (size_t v = 0; model && v < model->variable_count; v++)
        if (model->variables[v].role == ROLE_PARAMETER &&
            shape_size(&model->variables[v].shape) == subject->estimate.row_count)
            return job_format(job, "a narrower prior for %s%s", model->variables[v].name,
                              subject->integrated_count ? "" : ", or summing it out");
    return "fewer parameters, or priors that hold them closer";
}

/* Lines that start with a line break. */
static const char *advice_of(job *job, const loo_analysis *analysis) {
    bool has_bad_draws = false, has_few_draws = false;
    const loo_fit *high = NULL, *flexible = NULL;
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++) {
        const mc_loo_estimate *estimate = &each->estimate;
        has_bad_draws |= each->fit->verdict.problems.count > 0;
        has_few_draws |= each->high_k_count && worst_k(estimate) <= 0.7;
        if (!(worst_k(estimate) > 0.7))
            continue;
        high = each;
        flexible = estimate->p_loo > (double)estimate->row_count / 5 ? each : flexible;
    }
    text out = {0};
    if (has_bad_draws)
        text_append(job, &out, "\nTry: 'mcmcc summary' on that fit, for the likely cause.");
    if (has_few_draws)
        text_append(job, &out,
                    "\nTry: more draws; from 2,200 in all, a k of up to 0.7 is reliable.");
    if (high)
        text_append(
            job, &out,
            "\nSuch a row moves the posterior too far for its elpd to be estimated, which is then"
            "\nusually too high.\nTry: checking those rows for mistakes%s.",
            heavier_tails(job, high->model));
    if (flexible)
        text_append(job, &out, "\nTry: %s; p_loo is large for so few rows.",
                    less_flexibility(job, flexible));
    return text_string(&out);
}

static void write_finding(job *job, const loo_analysis *analysis, text *out) {
    const mc_loo_estimate *best = &analysis->fits[analysis->ranking[0]].estimate;
    const mc_loo_estimate *next = &analysis->fits[analysis->ranking[1]].estimate;
    const char *first = printable_line(job, best->name), *second = printable_line(job, next->name);
    double lead = -next->elpd_difference;
    if (lead < SMALL_DIFFERENCE)
        text_append(job, out, "%s and %s predict about equally well.\n", first, second);
    else if (lead < 2 * next->difference_se)
        text_append(job, out, "%s leads %s, but by less than 2 standard errors.\n", first, second);
    else
        text_append(job, out, "%s predicts best, by %.1f standard errors%s.\n", first,
                    lead / next->difference_se,
                    best->row_count < FEW_ROWS ? ", which are rough with so few rows" : "");
}

static void write_integration(job *job, const loo_fit *subject, text *out) {
    if (subject->integrated_count == 0)
        return;
    text_append(job, out, "Integrated out the row's own effect (%s) for %s of %s in %s%s.\n",
                text_join(job, subject->integrated_names),
                printable_count(job, subject->integrated_count),
                printable_amount(job, subject->estimate.row_count, "row"),
                printable_line(job, subject->estimate.name),
                subject->is_limited ? ", which is the limit for so many draws" : "");
}

const char *loo_as_text(job *job, const loo_analysis *analysis, table_style style) {
    text out = {0};
    write_estimates(job, analysis, &out);
    for (size_t i = 0; i < analysis->count; i++)
        write_rows(job, &analysis->fits[analysis->ranking[i]], style.has_all_rows, &out);
    text_append(job, &out, "\n");
    for (size_t i = 0; i < analysis->count; i++)
        write_integration(job, &analysis->fits[analysis->ranking[i]], &out);
    if (analysis->count > 1)
        write_finding(job, analysis, &out);
    const char *colour = loo_is_trusted(analysis) ? "\033[1;32m" : "\033[1;31m";
    text_append(job, &out, "%s%s%s%s", style.has_colour ? colour : "",
                printable_line(job, verdict_of(job, analysis)), style.has_colour ? "\033[0m" : "",
                advice_of(job, analysis));
    return out.characters;
}

static void put_fit(job *job, json_object *entry, const loo_fit *subject) {
    const mc_loo_estimate *estimate = &subject->estimate;
    document_put_string(job, entry, "name", estimate->name);
    document_put_bool(job, entry, "trusted",
                      !subject->high_k_count && !subject->fit->verdict.problems.count);
    document_put_real(job, entry, "elpd", estimate->elpd);
    document_put_real(job, entry, "elpd_se", estimate->elpd_se);
    document_put_real(job, entry, "p_loo", estimate->p_loo);
    document_put_real(job, entry, "elpd_difference", estimate->elpd_difference);
    document_put_real(job, entry, "difference_se", estimate->difference_se);
    document_put_real(job, entry, "weight", estimate->weight);
    document_put_real(job, entry, "k_limit", estimate->k_limit);
    json_object *places = document_put_array(job, entry, "high_k_rows");
    const size_t *high = high_rows(job, subject);
    for (size_t i = 0; i < subject->high_k_count; i++) {
        json_object *place = document_put_object(job, places, NULL);
        document_put_count(job, place, "index", high[i]);
        document_put_string(job, place, "label", place_of(job, subject, high[i]));
    }
    json_object *integrated = document_put_array(job, entry, "integrated_rows");
    for (size_t row = 0; row < estimate->row_count; row++)
        if (subject->is_integrated[subject->units[row]])
            document_put_count(job, integrated, NULL, row);
    document_put_reals(job, entry, "row_elpd", estimate->row_elpd, estimate->row_count);
    document_put_reals(job, entry, "pareto_k", estimate->pareto_k, estimate->row_count);
}

const char *loo_as_json(job *job, const loo_analysis *analysis) {
    json_object *document = document_new(job);
    document_put_bool(job, document, "trusted", loo_is_trusted(analysis));
    document_put_string(job, document, "verdict", verdict_of(job, analysis));
    document_put_count(job, document, "rows", analysis->fits[0].estimate.row_count);
    json_object *fits = document_put_array(job, document, "fits");
    for (size_t i = 0; i < analysis->count; i++)
        put_fit(job, document_put_object(job, fits, NULL), &analysis->fits[analysis->ranking[i]]);
    return document_text(job, document);
}
