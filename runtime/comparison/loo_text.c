#include "runtime/comparison/loo.h"

#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/diagnostics/ranking.h"

#include <math.h>

enum { ESTIMATE_CELLS = 5, RANKING_CELLS = 8, WORST_ROWS = 5, FEW_REFITS = 10, FEW_ROWS = 100 };
/* Below this difference, its standard error is unreliable and the fits predict much the same
 * (Sivula, Magnusson, Matamoros and Vehtari, 2020). */
#define SMALL_DIFFERENCE 4.0

static const char *decimals(job *job, double value, int places) {
    double unit = pow(10, places);
    return isnan(value) ? "-" : job_format(job, "%.*f", places, round(value * unit) / unit + 0.0);
}

/* Among the rows that were not refitted. */
static double worst_k(const loo_fit *subject) {
    double worst = NAN;
    for (size_t c = 0; c < subject->estimate.row_count; c++)
        worst = subject->cases[c].refit == NO_REFIT ? fmax(worst, subject->cases[c].k) : worst;
    return worst;
}

static const char *case_noun(const loo_analysis *analysis) {
    return analysis->method == LOO_BY ? "group" : "row";
}

static void write_estimates(job *job, const loo_analysis *analysis, text *out) {
    bool has_k = analysis->method == LOO_PSIS;
    text_table table = {.column_count = analysis->count > 1 ? RANKING_CELLS : ESTIMATE_CELLS,
                        .left_count = 1};
    text_table_add_row(job, &table,
                       (const char *[]){"", "elpd", "se", "p_loo", has_k ? "max_k" : "mcse",
                                        "elpd_diff", "diff_se", "weight"});
    for (size_t i = 0; i < analysis->count; i++) {
        const loo_fit *subject = &analysis->fits[analysis->ranking[i]];
        const mc_loo_estimate *e = &subject->estimate;
        text_table_add_row(
            job, &table,
            (const char *[]){e->name, decimals(job, e->elpd, 1), decimals(job, e->elpd_se, 1),
                             decimals(job, e->p_loo, 1),
                             decimals(job, has_k ? worst_k(subject) : e->mcse, 2),
                             decimals(job, e->elpd_difference, 1),
                             decimals(job, e->difference_se, 1), decimals(job, e->weight, 2)});
    }
    text_table_write(job, &table, out);
}

/* The cases that are not trusted come first, and then any others that had a high k. */
static place_list notable_cases(job *job, const loo_fit *subject) {
    double *keys = JOB_ARRAY(job, double, subject->estimate.row_count);
    for (size_t c = 0; c < subject->estimate.row_count; c++) {
        const loo_case *own = &subject->cases[c];
        bool is_high = own->k > subject->estimate.k_limit;
        keys[c] = is_high && own->refit == NO_REFIT        ? -1 - own->k
                  : is_high || own->error > LOO_MOST_ERROR ? -tanh(own->error)
                                                           : NAN;
    }
    return order_by_keys(job, keys, subject->estimate.row_count);
}

static void write_cases(job *job, const loo_fit *subject, bool has_k, bool has_all_rows,
                        text *out) {
    const mc_loo_estimate *estimate = &subject->estimate;
    place_list notable = notable_cases(job, subject);
    size_t count = has_all_rows ? estimate->row_count : MIN(notable.count, WORST_ROWS);
    if (count == 0)
        return;
    text_table table = {.column_count = has_k && subject->refits.count ? 4 : 3, .left_count = 1};
    text_table_add_row(
        job, &table, (const char *[]){estimate->name, "elpd", has_k ? "pareto_k" : "mcse", "mcse"});
    for (size_t i = 0; i < count; i++) {
        size_t c = has_all_rows ? i : notable.items[i];
        const loo_case *own = &subject->cases[c];
        const char *error = decimals(job, own->error, 3);
        text_table_add_row(job, &table,
                           (const char *[]){loo_case_label(job, subject, c),
                                            decimals(job, own->elpd, 2),
                                            has_k ? decimals(job, own->k, 2) : error, error});
    }
    text_append(job, out, "\n");
    text_table_write(job, &table, out);
    if (count < notable.count)
        text_append(job, out, "(the worst %zu; --all shows every row)\n", count);
}

/* With --all, a refit of one case is in the table of cases. */
static void write_refits(job *job, const loo_fit *subject, bool has_all_rows, text *out) {
    size_t count = subject->refits.count;
    if (count == 0 || (has_all_rows ? count == subject->estimate.row_count : count > FEW_REFITS))
        return;
    double *sums = JOB_ARRAY(job, double, count);
    for (size_t c = 0; c < subject->estimate.row_count; c++)
        sums[subject->cases[c].refit] += subject->cases[c].elpd;
    const char **labels = loo_refit_labels(job, subject);
    text_table table = {.column_count = 3, .left_count = 1};
    text_table_add_row(job, &table, (const char *[]){subject->estimate.name, "elpd", "mcse"});
    for (size_t r = 0; r < count; r++)
        text_table_add_row(job, &table,
                           (const char *[]){labels[r], decimals(job, sums[r], 2),
                                            decimals(job, subject->refits.items[r].error, 3)});
    text_append(job, out, "\n");
    text_table_write(job, &table, out);
}

static void list_faults(job *job, const loo_analysis *analysis, const loo_fit *subject, text *out) {
    const mc_loo_estimate *estimate = &subject->estimate;
    loo_faults faults = loo_count_faults(subject);
    const char *cases = printable_amount(job, estimate->row_count, case_noun(analysis));
    if (subject->fit->verdict.problems.count)
        text_append(job, out, "; the draws of %s are not trusted", estimate->name);
    if (faults.high_k)
        text_append(job, out, "; Pareto k is above %.2g for %s of %s in %s", estimate->k_limit,
                    printable_count(job, faults.high_k), cases, estimate->name);
    if (faults.imprecise)
        text_append(job, out, "; the Monte Carlo error is above %g for %s of %s in %s",
                    LOO_MOST_ERROR, printable_count(job, faults.imprecise), cases, estimate->name);
    if (faults.doubtful)
        text_append(job, out, "; the draws are not trusted in %s of %s of %s",
                    printable_count(job, faults.doubtful),
                    printable_amount(job, subject->refits.count, "refit"), estimate->name);
}

const char *loo_verdict(job *job, const loo_analysis *analysis) {
    text untrusted = {0};
    double limit = 0, error = 0;
    size_t refit_count = 0;
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++) {
        limit = fmax(limit, each->estimate.k_limit);
        refit_count += each->refits.count;
        for (size_t c = 0; c < each->estimate.row_count; c++)
            error = fmax(error, each->cases[c].error);
        list_faults(job, analysis, each, &untrusted);
    }
    if (untrusted.length)
        return job_format(job, "Not trusted: %s.", untrusted.characters + 2);
    const char *cases =
        printable_amount(job, analysis->fits->estimate.row_count, case_noun(analysis));
    error = fmax(ceil(100 * error), 1) / 100;
    if (analysis->method != LOO_PSIS)
        return job_format(job, "Trusted: the Monte Carlo error is at most %.2f for each of %s.",
                          error, cases);
    if (refit_count)
        return job_format(job,
                          "Trusted: each of %s has a Pareto k of at most %.2g, or a refit with a "
                          "Monte Carlo error of at most %.2f.",
                          cases, limit, error);
    return job_format(job, "Trusted: Pareto k is at most %.2g for all %s.", limit, cases);
}

const char *loo_sharing(job *job, const loo_analysis *analysis) {
    text others = {0};
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++)
        if (each->own_count > each->shared_count)
            text_append(job, &others, "; %s has %s", each->estimate.name,
                        printable_count(job, each->own_count));
    return others.length
               ? job_format(
                     job,
                     "The fits have different rows, and are ranked on the %s that they share%s.",
                     printable_count(job, analysis->fits->shared_count), others.characters)
               : NULL;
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

static void advise_on_refits(job *job, const loo_analysis *analysis, const loo_fit *subject,
                             text *out) {
    loo_faults faults = loo_count_faults(subject);
    const char *name = printable_line(job, subject->estimate.name);
    if (faults.high_k && subject->refusal)
        text_append(job, out, "\nThose rows of %s cannot be refitted:\n%s", name,
                    printable_lines(job, subject->refusal));
    else if (faults.high_k && subject->model)
        text_append(job, out, "\nTry: --refits %zu, or --kfold 10; the budget allowed %s.",
                    faults.high_k + subject->refits.count,
                    printable_amount(job, subject->budget, "refit"));
    if (faults.imprecise)
        text_append(job, out, "\nSuch a %s lies far out in its predictions.\nTry: %s%s.",
                    case_noun(analysis),
                    analysis->method == LOO_DATA ? "more draws" : "more --refits or draws",
                    heavier_tails(job, subject->model));
    for (size_t r = 0; faults.doubtful && r < subject->refits.count; r++) {
        if (!subject->refits.items[r].doubt)
            continue;
        text_append(job, out, "\nWithout %s: %s",
                    printable_line(job, loo_refit_labels(job, subject)[r]),
                    printable_lines(job, subject->refits.items[r].doubt));
        break;
    }
}

/* Lines that start with a line break. */
static const char *advice_of(job *job, const loo_analysis *analysis) {
    bool has_bad_draws = false, has_few_draws = false;
    const loo_fit *high = NULL, *flexible = NULL;
    text out = {0};
    for (const loo_fit *each = analysis->fits; each < analysis->fits + analysis->count; each++) {
        const mc_loo_estimate *estimate = &each->estimate;
        advise_on_refits(job, analysis, each, &out);
        has_bad_draws |= each->fit->verdict.problems.count > 0;
        has_few_draws |= loo_count_faults(each).high_k && worst_k(each) <= 0.7;
        if (!(worst_k(each) > 0.7))
            continue;
        high = each;
        flexible = estimate->p_loo > (double)estimate->row_count / 5 ? each : flexible;
    }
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
    if (subject->has_lags)
        text_append(job, out,
                    "Integrated each row's outcome out of the terms that read it in %s.\n",
                    printable_line(job, subject->estimate.name));
    if (subject->screened.row_count)
        text_append(job, out,
                    "Scored %s with even weights from %s of the draws, which leaves a Monte Carlo "
                    "error of %.2f in elpd.\n",
                    printable_amount(job, subject->screened.row_count, "row"),
                    printable_count(job, subject->screened.draw_count), subject->screened.error);
    if (subject->integrated_count == 0)
        return;
    text_append(job, out, "Integrated out the row's own effect (%s) for %s of %s in %s%s.\n",
                text_join(job, subject->integrated_names),
                printable_count(job, subject->integrated_count),
                printable_amount(job, subject->estimate.row_count, "row"),
                printable_line(job, subject->estimate.name),
                subject->is_limited ? ", which is the limit for so many draws" : "");
}

static void write_refitting(job *job, const loo_analysis *analysis, const loo_fit *subject,
                            text *out) {
    size_t count = subject->refits.count, rungs = 0;
    for (size_t r = 0; r < count; r++)
        rungs += subject->refits.items[r].rung_count;
    const char *name = printable_line(job, subject->estimate.name);
    if (analysis->method == LOO_PSIS && count)
        text_append(job, out,
                    "Refitted %s for %s with a high k, using %s of a budget of %s refits.\n", name,
                    printable_amount(job, count, "row"), printable_count(job, count + rungs),
                    printable_count(job, subject->budget));
    else if (rungs)
        text_append(job, out,
                    "Refitted %s %s times, and %s more for outliers, of a budget of %s.\n", name,
                    printable_count(job, count), printable_count(job, rungs),
                    printable_count(job, subject->budget));
    else if (count)
        text_append(job, out, "Refitted %s %s.\n", name, printable_amount(job, count, "time"));
}

const char *loo_as_text(job *job, const loo_analysis *analysis, table_style style) {
    text out = {0};
    write_estimates(job, analysis, &out);
    for (size_t i = 0; i < analysis->count; i++) {
        const loo_fit *subject = &analysis->fits[analysis->ranking[i]];
        if (analysis->method != LOO_PSIS && (analysis->count == 1 || style.has_all_rows))
            write_refits(job, subject, style.has_all_rows, &out);
        write_cases(job, subject, analysis->method == LOO_PSIS, style.has_all_rows, &out);
    }
    text_append(job, &out, "\n");
    for (size_t i = 0; i < analysis->count; i++) {
        write_integration(job, &analysis->fits[analysis->ranking[i]], &out);
        write_refitting(job, analysis, &analysis->fits[analysis->ranking[i]], &out);
    }
    if (loo_sharing(job, analysis))
        text_append(job, &out, "%s\n", printable_line(job, loo_sharing(job, analysis)));
    if (analysis->count > 1)
        write_finding(job, analysis, &out);
    const char *colour = loo_is_trusted(analysis) ? "\033[1;32m" : "\033[1;31m";
    text_append(job, &out, "%s%s%s%s", style.has_colour ? colour : "",
                printable_line(job, loo_verdict(job, analysis)), style.has_colour ? "\033[0m" : "",
                advice_of(job, analysis));
    return out.characters;
}
