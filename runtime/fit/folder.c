#include "runtime/fit/folder.h"

#include "base/text.h"
#include "runtime/fit/dimensions.h"
#include "runtime/netcdf/netcdf.h"
#include "runtime/netcdf/posterior.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

enum { FORMAT_VERSION = 1 };

/* With no "." or ".." left. Links are not followed, because an include names the link. */
static char *absolute_path(job *job, const char *path) {
    const char *here = *path == '/' ? "" : getcwd(job_alloc(job, PATH_MAX, 1), PATH_MAX);
    if (!here)
        job_fail(job, "error: cannot find the current folder: %s", strerror(errno));
    char *parts = job_format(job, "%s/%s", here, path);
    char *absolute = job_alloc(job, strlen(parts) + 1, 1), *end = absolute;
    for (const char *part; (part = strsep(&parts, "/"));) {
        if (strcmp(part, "..") == 0)
            end = end > absolute ? memrchr(absolute, '/', (size_t)(end - absolute)) : end;
        else if (*part && strcmp(part, ".") != 0)
            end = stpcpy(stpcpy(end, "/"), part);
    }
    *end = '\0';
    return absolute;
}

static bool has_copy(const folder_copies *copies, const char *path) {
    for (size_t i = 0; i < copies->count; i++)
        if (strcmp(copies->items[i].path, path) == 0)
            return true;
    return false;
}

const char *folder_add_model(job *job, folder_copies *copies, const source *const *sources,
                             size_t count) {
    char **paths = JOB_ARRAY(job, char *, count);
    size_t common = SIZE_MAX, first = copies->count;
    for (size_t s = 0; s < count; s++) {
        paths[s] = absolute_path(job, sources[s]->path);
        size_t slash = 0;
        for (size_t i = 0; paths[s][i] && paths[s][i] == paths[0][i]; i++)
            slash = paths[s][i] == '/' ? i : slash;
        common = MIN(common, slash);
    }
    for (size_t s = 0; s < count; s++) {
        const char *place = job_format(job, "model%s", paths[s] + common);
        if (!has_copy(copies, place))
            LIST_PUSH(job, *copies, (folder_copy){place, sources[s]});
    }
    return copies->items[first].path;
}

static const char *free_data_place(job *job, const folder_copies *copies, const char *path) {
    const char *place = job_format(job, "data/%s", basename(path));
    for (size_t number = 2; has_copy(copies, place); number++)
        place = job_format(job, "data/%zu-%s", number, basename(path));
    return place;
}

const char *folder_add_frame(job *job, folder_copies *copies, const source *packed) {
    const char *place = free_data_place(job, copies, packed->path);
    LIST_PUSH(job, *copies, (folder_copy){.path = place, .source = packed});
    return place;
}

const char *folder_add_data(job *job, folder_copies *copies, const char *path) {
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        job_warn(job, "%s: warning: the fit will hold no copy of this, as it cannot be read twice",
                 path);
        return NULL;
    }
    const char *place = free_data_place(job, copies, path);
    LIST_PUSH(job, *copies, (folder_copy){place, source_read(job, path)});
    return place;
}

static void write_file(job *job, const destination *destination, const char *folder,
                       const char *place, const char *bytes, size_t length) {
    char *path = job_format(job, "%s/%s", folder, place);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(path, ACCESSPERMS) != 0 && errno != EEXIST)
            destination_fail(destination, errno);
    }
    FILE *file = fopen(path, "wxe");
    if (!file)
        destination_fail(destination, errno);
    bool is_written = fwrite(bytes, 1, length, file) == length;
    if (fclose(file) != 0 || !is_written)
        destination_fail(destination, errno);
}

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

const char *folder_begin(job *job, destination *destination, const fit *fit,
                         const stan_csv_header *header, folder_copies copies, size_t threads) {
    const char *staged = destination_stage(destination);
    const char **paths = JOB_ARRAY(job, const char *, fit->draws->chain_count);
    for (size_t c = 0; c < fit->draws->chain_count; c++)
        paths[c] = chain_path(job, staged, c);
    int error = stan_csv_write(job, fit->draws, header, paths, threads);
    if (error)
        destination_fail(destination, error);
    const char *config = cmdstan_config(job, fit->draws, header);
    write_file(job, destination, staged, "chain-1_config.json", config, strlen(config));
    for (const folder_copy *copy = copies.items; copy < copies.items + copies.count; copy++)
        write_file(job, destination, staged, copy->path, copy->source->text, copy->source->length);
    return staged;
}

void folder_finish(job *job, destination *destination, const char *staged, fit *fit,
                   json_object *settings) {
    json_object *record = document_new(job);
    document_put_count(job, record, "format_version", FORMAT_VERSION);
    document_put_string(job, record, "mcmcc_version", MCMCC_VERSION);
    document_put_shared(job, record, "settings", settings);
    document_put_string(job, record, "draws_hash", hash_draws(job, fit->draws));
    fit_as_json(job, fit, record);
    dimensions_record(job, fit->draws, record);
    const char *json = document_text(job, record);
    write_file(job, destination, staged, "fit.json", json, strlen(json));
    fit->folder = destination_commit(destination);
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

/* NULL if the path is not a fit folder. */
static json_object *read_record(job *job, const char *folder) {
    const char *path = job_format(job, "%s/fit.json", folder);
    if (access(path, F_OK) != 0)
        return NULL;
    json_object *record = document_read(job, path);
    double version = document_real(document_member(record, "format_version"));
    if (version > FORMAT_VERSION)
        job_fail(job, "%s: error: the fit has format %g, and this mcmcc reads up to %d; update it",
                 path, version, FORMAT_VERSION);
    if (!(version >= 1 && document_real(document_member(record, "chains")) >= 1))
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

static void restore_labels(draws *draws, json_object *record) {
    json_object *variables = document_member(record, "variables");
    for (size_t k = 0; k < draws->column_count; k++) {
        json_object *entry = document_member(variables, draws->columns[k].name);
        const char *label = document_string(document_member(entry, "label"));
        if (*label)
            draws->columns[k].label = label;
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
    restore_labels(read, record);
    dimensions_restore(job, read, record);
    return read;
}

fit folder_open(job *job, const char *const *paths, size_t count, double interval,
                double default_interval, size_t threads) {
    json_object *record = count == 1 ? read_record(job, paths[0]) : NULL;
    fit opened = {.run = record};
    opened.draws = count == 1 && netcdf_is_file(paths[0])
                       ? posterior_read(job, paths[0], &opened.is_simulated)
                       : read_csv_files(job, paths, count, record, threads);
    double recorded = document_real(document_member(record, "interval"));
    opened.interval = recorded > 0 && recorded < 1 ? recorded : default_interval;
    if (interval > 0)
        opened.interval = interval;
    opened.assessment =
        diagnostics_assess(diagnostics_new(job, opened.draws, opened.interval, threads));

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
