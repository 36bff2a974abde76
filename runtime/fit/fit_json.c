#include "runtime/fit/fit.h"

#include "base/number.h"
#include "base/text.h"
#include "runtime/fit/shares.h"

#include <math.h>
#include <string.h>

#include <xxhash.h>

static void put_problems(job *job, json_object *object, const char *key, problem_list problems) {
    json_object *array = document_put_array(job, object, key);
    for (size_t i = 0; i < problems.count; i++) {
        const problem *problem = &problems.items[i];
        json_object *entry = document_put_object(job, array, NULL);
        document_put_string(job, entry, "cause", problem->cause);
        document_put_strings(job, entry, "variables", problem->variables.items,
                             problem->variables.count);
        document_put_string(job, entry, "message", problem->message);
        document_put_string(job, entry, "advice", problem->advice);
    }
}

static problem_list read_problems(job *job, json_object *array) {
    problem_list problems = {0};
    for (size_t i = 0; i < document_length(array); i++) {
        json_object *entry = json_object_array_get_idx(array, i);
        json_object *names = document_member(entry, "variables");
        problem read = {.cause = document_string(document_member(entry, "cause")),
                        .message = document_string(document_member(entry, "message")),
                        .advice = document_string(document_member(entry, "advice"))};
        for (size_t k = 0; k < document_length(names); k++)
            LIST_PUSH(job, read.variables, document_string(json_object_array_get_idx(names, k)));
        LIST_PUSH(job, problems, read);
    }
    return problems;
}

verdict fit_recorded_verdict(job *job, json_object *object) {
    return (verdict){document_string(document_member(object, "verdict")),
                     read_problems(job, document_member(object, "problems")),
                     read_problems(job, document_member(object, "cautions"))};
}

void fit_put_verdict(job *job, json_object *object, verdict verdict) {
    document_put_bool(job, object, "trusted", verdict.problems.count == 0);
    document_put_string(job, object, "verdict", verdict.line);
    put_problems(job, object, "problems", verdict.problems);
    put_problems(job, object, "cautions", verdict.cautions);
}

const char *fit_hash_values(job *job, const draws *draws) {
    size_t count;
    const size_t *fields = draws_saved_fields(job, draws, &count);
    double *row = JOB_ARRAY(job, double, draws_width(draws));
    uint64_t hash = 0;
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++) {
            draws_read_row(draws, c, i, row);
            uint64_t sum = 0;
            for (size_t f = STAT_COUNT; f < count; f++) {
                /* Adding zero drops the sign of a zero, as storing it as an integer does. */
                double value = isnan(row[fields[f]]) ? NAN : row[fields[f]] + 0.0;
                sum += XXH3_64bits(&value, sizeof value);
            }
            hash = XXH3_64bits_withSeed(&sum, sizeof sum, hash);
        }
    return job_format(job, "%016llx", (unsigned long long)hash);
}

const char *fit_verdict_record(job *job, const fit *fit) {
    json_object *record = document_new(job);
    if (fit->is_simulated)
        document_put_bool(job, record, "simulated", true);
    fit_put_verdict(job, record, fit->verdict);
    document_put_real(job, record, "r_hat_limit", fit->assessment->r_hat_limit);
    document_put_string(job, record, "values_hash", fit_hash_values(job, fit->draws));
    return document_line(job, record);
}

static void append(job *job, text *out, const char *string) {
    text_append_bytes(job, out, string, strlen(string));
}

static void append_quoted(job *job, text *out, const char *before, const char *string) {
    const char *c = string;
    while ((unsigned char)*c >= ' ' && *c != '"' && *c != '\\')
        c++;
    append(job, out, before);
    append(job, out, *c ? document_quote(job, string) : "\"");
    if (*c)
        return;
    append(job, out, string);
    append(job, out, "\"");
}

static void append_real(job *job, text *out, const char *before, double value) {
    char digits[NUMBER_TEXT_SIZE];
    *number_write(digits, value) = '\0';
    append(job, out, before);
    append(job, out, isfinite(value) ? digits : "null");
}

/* As objects, the columns of a wide fit would take longer to build than to summarise. */
static void append_column(job *job, text *out, const fit *fit, size_t k, json_object *extras) {
    const draws_column *column = &fit->draws->columns[k];
    const column_summary *summary = &fit->assessment->columns[k];
    append_quoted(job, out, "", column->name);
    append_quoted(job, out, ":{\"label\":", column->label);
    append_real(job, out, ",\"mean\":", summary->mean);
    append_real(job, out, ",\"sd\":", summary->sd);
    append_real(job, out, ",\"eti_lower\":", summary->eti_lower);
    append_real(job, out, ",\"eti_upper\":", summary->eti_upper);
    append_real(job, out, ",\"ess_bulk\":", summary->ess_bulk);
    append_real(job, out, ",\"ess_tail\":", summary->ess_tail);
    append_real(job, out, ",\"r_hat\":", summary->r_hat);
    append_real(job, out, ",\"mcse_mean\":", summary->mcse_mean);
    append_real(job, out, ",\"mcse_sd\":", summary->mcse_sd);
    if (summary->kind == COLUMN_FIXED)
        append(job, out, ",\"fixed\":true");
    if (summary->kind == COLUMN_RARE)
        append(job, out, ",\"rare\":true");
    value_shares shares = shares_of_column(job, fit->draws, k);
    for (size_t i = 0; i < shares.count; i++) {
        text_append(job, out, "%s\"%.0f\"", i ? "," : ",\"probabilities\":{",
                    shares.items[i].value);
        append_real(job, out, ":", shares.items[i].share);
    }
    append(job, out, shares.count ? "}" : "");
    json_object *more = extras ? document_member(extras, column->name) : NULL;
    if (more)
        text_append(job, out, ",%s\n", document_line(job, more) + strlen("{"));
    else
        append(job, out, "}\n");
}

void fit_as_json(job *job, const fit *fit, json_object *extras, json_object *object) {
    static const char *const run_keys[] = {
        "seed", "gradient_evaluations", "seconds", "metric", "notes", "details"};
    const draws *draws = fit->draws;
    const assessment *assessment = fit->assessment;
    if (fit->run)
        document_put_bool(job, object, "finished", !fit->is_partial);
    if (fit->is_simulated)
        document_put_bool(job, object, "simulated", true);
    fit_put_verdict(job, object, fit->verdict);
    for (size_t i = 0; i < COUNT_OF(run_keys); i++)
        document_put_shared(job, object, run_keys[i], document_member(fit->run, run_keys[i]));
    static const char *const optional_keys[] = {"relabelling", "process_parts"};
    for (size_t i = 0; i < COUNT_OF(optional_keys); i++) {
        json_object *member = document_member(fit->run, optional_keys[i]);
        if (member)
            document_put_shared(job, object, optional_keys[i], member);
    }
    document_put_count(job, object, "chains", draws->chain_count);
    document_put_count(job, object, "draws", draws->length);
    document_put_count(job, object, "divergences", assessment->divergences);
    document_put_count(job, object, "max_depth_hits", assessment->max_depth_hits);
    document_put_real(job, object, "e_bfmi", assessment->least_bfmi);
    document_put_real(job, object, "r_hat_limit", assessment->r_hat_limit);
    document_put_real(job, object, "interval", fit->interval);
    text lines = {0};
    for (size_t k = 0; k < draws->column_count; k++)
        if (draws_variable_of(draws, k)->is_saved)
            append_column(job, &lines, fit, k, extras);
    document_put_lines(job, object, "variables", text_string(&lines));
}
