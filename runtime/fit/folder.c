#include "runtime/fit/folder.h"

#include "base/text.h"
#include "runtime/files.h"
#include "runtime/fit/dimensions.h"
#include "runtime/netcdf/netcdf.h"
#include "runtime/netcdf/posterior.h"
#include "runtime/printable.h"
#include "runtime/sampling/checkpoint.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

enum { FORMAT_VERSION = 1 };
#define STATE "resume"
#define CONFIG "chain-1_config.json"
#define UNFINISHED "Not trusted: the fit is unfinished."

static const char *chain_path(job *job, const char *folder, size_t chain) {
    return job_format(job, "%s/chain-%zu.csv", folder, chain + 1);
}

/* Covers what the CSV files hold, so that a recorded verdict is only shown for its own draws. */
static const char *hash_draws(job *job, const draws *draws) {
    size_t count;
    const size_t *fields = draws_saved_fields(job, draws, &count);
    double *saved = JOB_ARRAY(job, double, count + 1),
           *row = JOB_ARRAY(job, double, draws_width(draws));
    uint64_t hash = 0;
    for (size_t c = 0; c < draws->chain_count; c++)
        for (size_t i = 0; i < draws->length; i++) {
            draws_read_row(draws, c, i, row);
            for (size_t f = 0; f < count; f++)
                saved[f] = isnan(row[fields[f]]) ? NAN : row[fields[f]];
            hash = XXH3_64bits_withSeed(saved, count * sizeof *saved, hash);
        }
    return job_format(job, "%016llx", (unsigned long long)hash);
}

/* CmdStanPy 2 finds a fit by this file, which CmdStan calls its config, and not by the comments. */
static const char *cmdstan_config(job *job, const draws *draws, const stan_csv_header *header) {
    json_object *config = document_new(job);
    document_put_string(job, config, "model_name", header->model_name);
    document_put_string(job, config, "stan_major_version", "2");
    document_put_string(job, config, "stan_minor_version", "39");
    document_put_string(job, config, "stan_patch_version", "0");
    document_put_count(job, config, "id", 1);
    json_object *method = document_put_object(job, config, "method");
    document_put_string(job, method, "value", "sample");
    json_object *sample = document_put_object(job, method, "sample");
    document_put_string(job, sample, "algorithm", "hmc");
    document_put_count(job, sample, "num_chains", draws->chain_count);
    document_put_count(job, sample, "num_samples", draws->length * (size_t)header->thin);
    document_put_count(job, sample, "num_warmup", stan_csv_warmup(draws, header));
    document_put_bool(job, sample, "save_warmup", header->warmup != NULL);
    document_put_count(job, sample, "thin", (uint64_t)header->thin);
    document_put_count(job, sample, "max_depth", (uint64_t)draws->max_depth);
    text files = {0};
    for (size_t c = 0; c < draws->chain_count; c++)
        text_append(job, &files, "%s%s", c ? "," : "", chain_path(job, ".", c));
    document_put_string(job, document_put_object(job, config, "output"), "file", files.characters);
    return document_text(job, config);
}

const char *folder_state_in(job *job, const char *folder) {
    return job_format(job, "%s/" STATE, folder);
}

const char *folder_state(job *job, const destination *destination) {
    const char *path = folder_state_in(job, destination_folder(destination));
    struct stat status;
    if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
        destination_fail(destination, errno);
    /* A link in someone else's fit would send the writing anywhere. */
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        destination_fail(destination, ENOTDIR);
    return path;
}

static const char *staged_path(job *job, const destination *destination, const char *name) {
    return job_format(job, "%s/" STATE "/%s.new", destination_folder(destination), basename(name));
}

static void stage(job *job, const destination *destination, const char *name, const char *text) {
    source bytes = {.text = text, .length = strlen(text)};
    folder_write_copy(
        job, destination,
        &(folder_copy){.path = job_format(job, STATE "/%s.new", name), .source = &bytes});
}

static void publish(job *job, const destination *destination, const char *name) {
    const char *staged = staged_path(job, destination, name);
    if (rename(staged, job_format(job, "%s/%s", destination_folder(destination), name)) != 0)
        destination_fail(destination, errno);
}

void folder_write_record(job *job, const destination *destination, json_object *record,
                         bool is_durable) {
    folder_state(job, destination);
    stage(job, destination, "fit.json", document_text(job, record));
    if (is_durable)
        files_sync(staged_path(job, destination, "fit.json"));
    publish(job, destination, "fit.json");
}

json_object *folder_new_record(job *job, json_object *settings) {
    json_object *record = document_new(job);
    document_put_count(job, record, "format_version", FORMAT_VERSION);
    document_put_string(job, record, "mcmcc_version", MCMCC_VERSION);
    document_put_shared(job, record, "settings", settings);
    return record;
}

void folder_begin(job *job, const destination *destination, json_object *settings,
                  folder_copies copies) {
    for (size_t i = 0; i < copies.count; i++)
        folder_write_copy(job, destination, &copies.items[i]);
    json_object *record = folder_new_record(job, settings);
    document_put_bool(job, record, "finished", false);
    document_put_bool(job, record, "trusted", false);
    document_put_string(job, record, "verdict", UNFINISHED);
    document_put_shared(job, record, "seed", document_member(settings, "seed"));
    document_put_shared(job, record, "interval", document_member(settings, "interval"));
    folder_write_record(job, destination, record, false);
}

void folder_mark_extension(job *job, const destination *destination, json_object *record,
                           long draws) {
    json_object_object_del(record, "extending_to");
    if (draws > 0)
        document_put_count(job, record, "extending_to", (uint64_t)draws);
    folder_write_record(job, destination, record, true);
}

void folder_stage_draws(job *job, const destination *destination, const fit *fit,
                        const stan_csv_header *header, size_t threads) {
    size_t count = fit->draws->chain_count;
    const char **paths = JOB_ARRAY(job, const char *, count);
    for (size_t c = 0; c < count; c++)
        (void)unlink(paths[c] = staged_path(job, destination, chain_path(job, ".", c)));
    int error = stan_csv_write(job, fit->draws, header, paths, threads);
    for (size_t c = 0; c < count && error; c++)
        (void)unlink(paths[c]);
    if (error)
        destination_fail(destination, error);
    stage(job, destination, CONFIG, cmdstan_config(job, fit->draws, header));
}

/* The table is computed afresh whenever it is shown, and takes kilobytes for each column. */
static void forget_variables(json_object *record) {
    if (record)
        json_object_object_del(record, "variables");
}

/* Only renames are left once the record is staged, so a full disk cannot leave half a fit. */
void folder_finish(job *job, destination *destination, fit *fit, json_object *settings) {
    json_object *record = folder_new_record(job, settings);
    document_put_string(job, record, "draws_hash", hash_draws(job, fit->draws));
    fit_as_json(job, fit, record);
    dimensions_record(job, fit->draws, record);
    draws_check(fit->draws);
    stage(job, destination, "fit.json", document_text(job, record));
    forget_variables(record);
    json_object *seconds = document_member(document_member(record, "seconds"), "total");
    bool is_durable = document_real(seconds) > FILES_DURABLE_SECONDS;
    if (is_durable)
        files_sync_tree(destination_folder(destination));
    for (size_t c = 0; c < fit->draws->chain_count; c++)
        publish(job, destination, chain_path(job, ".", c));
    publish(job, destination, CONFIG);
    publish(job, destination, "fit.json");
    if (is_durable)
        files_sync(destination_folder(destination));
    /* It is empty if the fit was made with no folder. */
    (void)rmdir(folder_state_in(job, destination_folder(destination)));
    destination_commit(destination);
    fit->folder = destination_name(destination);
}

void folder_finish_with(job *job, destination *destination, const folder_file *files, size_t count,
                        json_object *record) {
    for (size_t i = 0; i < count; i++) {
        stage(job, destination, files[i].name, files[i].text);
        files_sync(staged_path(job, destination, files[i].name));
    }
    for (size_t i = 0; i < count; i++)
        publish(job, destination, files[i].name);
    folder_write_record(job, destination, record, true);
    files_remove_tree(folder_state(job, destination));
    destination_commit(destination);
}

static bool ends_with(const char *path, const char *ending) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, ending) == 0;
}

static int compare_paths(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void close_folder(void *folder) {
    closedir(folder);
}

static void add_csv_files(job *job, name_list *files, const char *path) {
    DIR *folder = opendir(path);
    if (!folder) {
        if (netcdf_is_file(path))
            job_fail(job, "%s: error: a NetCDF file holds a whole fit, so give it alone", path);
        LIST_PUSH(job, *files, path);
        return;
    }
    job_defer(job, close_folder, folder);
    size_t first = files->count;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && ends_with(entry->d_name, ".csv"))
            LIST_PUSH(job, *files, job_format(job, "%s/%s", path, entry->d_name));
    if (files->count == first)
        job_fail(job, "%s: error: the folder holds neither a fit nor Stan CSV files", path);
    qsort(files->items + first, files->count - first, sizeof *files->items, compare_paths);
}

bool folder_is_finished(json_object *record) {
    json_object *flag = document_member(record, "finished");
    return !flag || json_object_get_boolean(flag);
}

const char *folder_grouping(json_object *record) {
    return document_word(document_member(document_member(record, "settings"), "inputs"), "by");
}

json_object *folder_read_record(job *job, const char *folder) {
    const char *path = job_format(job, "%s/fit.json", folder);
    if (access(path, F_OK) != 0)
        return NULL;
    json_object *record = document_read(job, path);
    double version = document_real(document_member(record, "format_version"));
    if (version > FORMAT_VERSION)
        job_fail(job, "%s: error: the fit has format %g, and this mcmcc reads up to %d; update it",
                 path, version, FORMAT_VERSION);
    if (!(version >= 1 && (!folder_is_finished(record) || folder_grouping(record) ||
                           document_real(document_member(record, "chains")) >= 1)))
        job_fail(job, "%s: error: this is not the record of a fit, or it is damaged", path);
    return record;
}

static void add_chain_files(job *job, name_list *files, const char *folder, json_object *record) {
    for (size_t c = 0; (double)c < document_real(document_member(record, "chains")); c++) {
        LIST_PUSH(job, *files, chain_path(job, folder, c));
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
    draws *read = stan_csv_read(job, files.items, files.count, threads);
    restore_labels(job, read, record);
    dimensions_restore(job, read, record);
    forget_variables(record);
    return read;
}

json_object *folder_open_record(job *job, const char *path) {
    json_object *record = folder_read_record(job, path);
    bool is_replaced = destination_has_replacement(job, path);
    if (is_replaced && !record)
        job_fail(job,
                 "%s: error: a new fit is taking this one's place; 'mcmcc resume %s' finishes that",
                 path, path);
    if (is_replaced || (document_member(record, "extending_to") && folder_is_finished(record)))
        job_warn(job,
                 "%s: warning: this is the fit as it was before an unfinished %s, which "
                 "'mcmcc resume %s' continues",
                 path, is_replaced ? "--force" : "extension", path);
    return record;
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

/* The sampler may yet discard these draws, so nothing else is said of them. */
static verdict unfinished_verdict(job *job, const char *path, const draws *draws) {
    verdict made = {.line = UNFINISHED};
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

fit folder_open(job *job, const char *const *paths, size_t count, double interval,
                double default_interval, size_t threads) {
    json_object *record = count == 1 ? folder_open_record(job, paths[0]) : NULL;
    if (folder_grouping(record))
        job_fail(job,
                 "%s: error: a fit made with --by keeps a table, and no draws\nFor a group's "
                 "draws, fit its rows alone with the seed in groups.csv.",
                 paths[0]);
    fit opened = {.run = record, .is_partial = !folder_is_finished(record)};
    opened.is_simulated = json_object_get_boolean(document_member(record, "simulated"));
    if (opened.is_partial)
        opened.draws = read_unfinished(job, paths[0]);
    else if (count == 1 && netcdf_is_file(paths[0]))
        opened.draws = posterior_read(job, paths[0], &opened.is_simulated);
    else
        opened.draws = read_csv_files(job, paths, count, record, threads);
    double recorded = document_real(document_member(record, "interval"));
    opened.interval = recorded > 0 && recorded < 1 ? recorded : default_interval;
    if (interval > 0)
        opened.interval = interval;
    opened.assessment =
        diagnostics_assess(diagnostics_new(job, opened.draws, opened.interval, threads));

    if (opened.is_partial) {
        opened.verdict = unfinished_verdict(job, paths[0], opened.draws);
        return opened;
    }
    /* The recorded verdict saw the model and any dropped parameters, which the files do not show.
     */
    const char *hash = document_string(document_member(record, "draws_hash"));
    if (record && strcmp(hash, hash_draws(job, opened.draws)) == 0) {
        opened.verdict = fit_recorded_verdict(job, record);
        return opened;
    }
    if (record)
        job_warn(job,
                 "%s: warning: the draws have changed since the fit, so they are judged afresh",
                 paths[0]);
    opened.verdict = verdict_reach(job, opened.draws, opened.assessment);
    return opened;
}
