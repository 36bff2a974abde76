#include "runtime/fit/opening.h"

#include "base/files.h"
#include "base/path.h"
#include "base/printable.h"
#include "runtime/fit/dimensions.h"
#include "runtime/fit/folder.h"
#include "runtime/fit/manifest.h"
#include "runtime/netcdf/netcdf.h"
#include "runtime/netcdf/posterior.h"
#include "runtime/sampling/checkpoint.h"
#include "runtime/verdict/line.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Numbers go by their values, so that chain 10 follows chain 9. */
static int compare_paths(const void *first, const void *second) {
    static const char digits[] = "0123456789";
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    for (; *a; a++, b++) {
        size_t a_length = strspn(a, digits), b_length = strspn(b, digits);
        if (a_length && b_length && a_length != b_length)
            return a_length < b_length ? -1 : 1;
        if (*a != *b)
            break;
    }
    return (unsigned char)*a - (unsigned char)*b;
}

static void add_csv_files(job *job, name_list *files, const char *path) {
    const char *const *names = files_list(job, path);
    if (!names) {
        if (netcdf_is_file(path))
            job_fail(job, "%s: error: a NetCDF file holds a whole fit, so give it alone", path);
        LIST_PUSH(job, *files, path);
        return;
    }
    size_t first = files->count;
    for (; *names; names++)
        if (**names != '.' && path_has_ending(*names, ".csv"))
            LIST_PUSH(job, *files, job_format(job, "%s/%s", path, *names));
    if (files->count == first)
        job_fail(job, "%s: error: the folder holds neither a fit nor Stan CSV files", path);
    qsort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
}

static void add_chain_files(job *job, name_list *files, const char *folder, json_object *record) {
    for (size_t c = 0; (double)c < document_real(document_member(record, "chains")); c++) {
        LIST_PUSH(job, *files, folder_chain_path(job, folder, c));
        if (access(files->items[c], F_OK) != 0)
            job_fail(job, "%s: error: the fit is incomplete: this file is missing",
                     files->items[c]);
    }
}

static void restore_labels(job *job, draws *draws, json_object *record) {
    json_object *variables = document_member(record, "variables");
    for (size_t k = 0; k < draws->column_count; k++) {
        json_object *entry = document_member(variables, draws->columns[k].name);
        const char *label = document_string(document_member(entry, "label"));
        if (*label)
            draws->columns[k].label = job_string(job, label, strlen(label));
        if (document_member(entry, "probabilities"))
            draws->variables[draws->columns[k].variable].is_discrete = true;
    }
}

static draws *read_csv_files(job *job, const char *const *paths, size_t count, json_object *record,
                             size_t threads) {
    name_list files = {0};
    if (record)
        add_chain_files(job, &files, paths[0], record);
    for (size_t i = 0; !record && i < count; i++)
        add_csv_files(job, &files, paths[i]);
    return stan_csv_read(job, files.items, files.count, threads);
}

static draws *read_finished(job *job, const char *const *paths, size_t count, json_object *record,
                            size_t threads) {
    draws *read = folder_has_binary_draws(record)
                      ? saved_draws_read(job, paths[0], NULL)
                      : read_csv_files(job, paths, count, record, threads);
    restore_labels(job, read, record);
    dimensions_restore(job, read, record);
    folder_forget_variables(record);
    return read;
}

static draws *read_unfinished(job *job, const char *path) {
    draws *draws = checkpoints_read_draws(job, folder_state_in(job, path));
    if (!draws || draws->length == 0)
        job_fail(job,
                 "%s: error: the fit is unfinished, and has no draws yet\n"
                 "Unless it is still running, 'mcmcc resume %s' continues it.",
                 path, path);
    job_warn(job, "%s: warning: the fit is unfinished", path);
    return draws;
}

/* The sampler may still discard these draws, so they are not diagnosed. */
static verdict unfinished_verdict(job *job, const char *path, const draws *draws) {
    verdict made = {.line = FOLDER_UNFINISHED};
    LIST_PUSH(
        job, made.problems,
        (problem){
            .cause = "unfinished",
            .message = job_format(
                job, "The run has not ended. At its latest checkpoint, every chain had %s.",
                printable_amount(job, draws->length, "draw")),
            .advice = job_format(
                job, "Unless it is still running, continue it with 'mcmcc resume %s'.", path)});
    return made;
}

/* A simulation's verdict holds for any part of it. */
static bool is_record_of(job *job, json_object *record, const fit *opened) {
    const char *exported = document_word(record, "values_hash");
    if (exported)
        return opened->is_simulated || strcmp(exported, fit_hash_values(job, opened->draws)) == 0;
    return folder_holds_draws(job, record, opened->draws);
}

/* NULL unless the file is a chain in a fit's folder. */
static json_object *record_beside(job *job, const char *path) {
    const char *name = path_name(path);
    if (fnmatch("chain-*.csv", name, 0) != 0)
        return NULL;
    const char *record = job_format(job, "%.*sfit.json", (int)(name - path), path);
    return document_member(manifest_read(job, record), "inputs") ? document_read(job, record)
                                                                 : NULL;
}

/* Thinning the draws or adding variables restores none of the mass that the sampler missed. */
static void judge_afresh(job *job, fit *opened, json_object *record) {
    opened->verdict = verdict_reach(job, opened->draws, opened->assessment, (provenance){0});
    problem_list earlier = fit_recorded_verdict(job, record).problems;
    bool seems_sound = opened->verdict.problems.count == 0;
    for (size_t i = 0; seems_sound && i < earlier.count; i++)
        if (verdict_is_missed_mass(earlier.items[i]))
            verdict_withhold_trust(job, &opened->verdict, earlier.items[i]);
    /* Each chain's file may give one, in much the same words. */
    const draws_doubt *doubt = opened->draws->doubts.items;
    if (doubt && opened->verdict.problems.count == 0)
        verdict_withhold_trust(
            job, &opened->verdict,
            (problem){doubt->cause, .message = doubt->message, .advice = doubt->advice});
}

/* The recorded verdict saw the model and any dropped parameters, which the files do not show. */
static void judge_finished(job *job, fit *opened, json_object *record, const char *path,
                           size_t threads) {
    bool is_recorded = is_record_of(job, record, opened);
    diagnostics *diagnostics = diagnostics_new(job, opened->draws, opened->interval, threads);
    if (is_recorded)
        diagnostics_keep_limit(diagnostics, document_real(document_member(record, "r_hat_limit")));
    opened->assessment = diagnostics_assess(diagnostics);
    if (record && !is_recorded)
        job_warn(job,
                 "%s: warning: the draws have changed since the fit, so they are judged afresh",
                 path);
    if (!is_recorded) {
        judge_afresh(job, opened, record ? record : record_beside(job, path));
        return;
    }
    opened->verdict = fit_recorded_verdict(job, record);
    if (document_member(record, "r_hat_limit") || opened->is_simulated ||
        opened->verdict.problems.count)
        return;
    /* Version 0.1.0 recorded no limit and judged no rare event, so its line may not fit the table.
     */
    if (opened->assessment->has_mixed)
        opened->verdict.line = line_of_trust(job, opened->draws, opened->assessment);
    else
        opened->verdict = verdict_reach(job, opened->draws, opened->assessment, (provenance){0});
}

fit opening_read_inference_data(job *job, const inference_data *data, double interval,
                                size_t threads) {
    fit opened = {.interval = interval, .inference_data = data};
    const char *exported = NULL;
    opened.draws = posterior_read(job, data, &opened.is_simulated, &exported);
    judge_finished(job, &opened, exported ? document_parse(job, exported) : NULL, data->name,
                   threads);
    return opened;
}

fit opening_read(job *job, const char *const *paths, size_t count, double interval,
                 double default_interval, size_t threads) {
    json_object *record = count == 1 ? folder_open_record(job, paths[0]) : NULL;
    if (count == 1 && netcdf_is_file(paths[0]))
        return opening_read_inference_data(job, inference_data_of_file(job, paths[0]),
                                           interval > 0 ? interval : default_interval, threads);
    if (folder_grouping(record))
        job_fail(job,
                 "%s: error: a fit made with --by keeps a table, and no draws\nFor a group's "
                 "draws, fit its rows alone with the seed in groups.csv.",
                 paths[0]);
    fit opened = {.run = record, .is_partial = !folder_is_finished(record)};
    opened.is_simulated = json_object_get_boolean(document_member(record, "simulated"));
    if (opened.is_partial)
        opened.draws = read_unfinished(job, paths[0]);
    else
        opened.draws = read_finished(job, paths, count, record, threads);
    double recorded = document_real(document_member(record, "interval"));
    opened.interval = recorded > 0 && recorded < 1 ? recorded : default_interval;
    if (interval > 0)
        opened.interval = interval;
    if (opened.is_partial) {
        opened.assessment =
            diagnostics_assess(diagnostics_new(job, opened.draws, opened.interval, threads));
        opened.verdict = unfinished_verdict(job, paths[0], opened.draws);
    } else {
        judge_finished(job, &opened, record, paths[0], threads);
    }
    return opened;
}
