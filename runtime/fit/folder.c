#include "runtime/fit/folder.h"

#include "base/files.h"
#include "base/path.h"
#include "base/text.h"
#include "runtime/fit/dimensions.h"
#include "runtime/fit/later.h"
#include "runtime/fit/manifest.h"
#include "runtime/sampling/checkpoint.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <xxhash.h>

enum { FORMAT_VERSION = 2, MOST_CSV_VALUES = 5000000 };
#define STATE "resume"

const char *folder_chain_path(job *job, const char *folder, size_t chain) {
    return job_format(job, "%s/chain-%zu.csv", folder, chain + 1);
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
    document_put_count(job, sample, "max_depth", (uint64_t)stan_csv_max_depth(draws));
    text files = {0};
    for (size_t c = 0; c < draws->chain_count; c++)
        text_append(job, &files, "%s%s", c ? "," : "", folder_chain_path(job, ".", c));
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
    /* A symbolic link in a fit from elsewhere could redirect our writes outside the folder. */
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        destination_fail(destination, ENOTDIR);
    return path;
}

static const char *staged_path(job *job, const destination *destination, const char *name) {
    return job_format(job, "%s/" STATE "/%s.new", destination_folder(destination), path_name(name));
}

static void stage(job *job, const destination *destination, const char *name, const char *text,
                  bool is_durable) {
    folder_state(job, destination);
    int error = files_write(staged_path(job, destination, name), text, strlen(text), is_durable);
    if (error)
        destination_fail(destination, error);
}

static void move_in(job *job, const destination *destination, staged_file file) {
    if (rename(file.path, job_format(job, "%s/%s", destination_folder(destination), file.name)))
        destination_fail(destination, errno);
}

static void publish(job *job, const destination *destination, const char *name) {
    move_in(job, destination, (staged_file){staged_path(job, destination, name), name});
}

static void write_record(job *job, const destination *destination, json_object *record,
                         bool is_durable) {
    stage(job, destination, "fit.json", document_text(job, record), is_durable);
    publish(job, destination, "fit.json");
}

json_object *folder_new_record(job *job, json_object *settings) {
    json_object *record = document_new(job);
    document_put_count(job, record, "format_version", FORMAT_VERSION);
    document_put_string(job, record, "mcmcc_version", MCMCC_VERSION);
    document_put_shared(job, record, "settings", settings);
    return record;
}

static void restrict_access(job *job, privacy inputs, const char *path) {
    int error = privacy_enforce(inputs, path);
    if (error)
        job_fail(job,
                 "%s: error: cannot make this as private as the fit's inputs: %s\nChoose another "
                 "--out, in a folder of your own.",
                 path, strerror(error));
}

void folder_begin(job *job, const destination *destination, json_object *settings,
                  folder_copies copies, privacy inputs) {
    restrict_access(job, inputs, destination_name(destination));
    for (size_t i = 0; i < copies.count; i++) {
        destination_require_free(destination, copies.items[i].path);
        folder_write_copy(job, destination, &copies.items[i]);
        restrict_access(
            job, inputs,
            job_format(job, "%s/%s", destination_folder(destination), copies.items[i].path));
        manifest_add_copy(job, settings, destination_folder(destination), copies.items[i].path);
    }
    json_object *record = folder_new_record(job, settings);
    document_put_bool(job, record, "finished", false);
    document_put_bool(job, record, "trusted", false);
    document_put_string(job, record, "verdict", FOLDER_UNFINISHED);
    document_put_shared(job, record, "seed", document_member(settings, "seed"));
    document_put_shared(job, record, "interval", document_member(settings, "interval"));
    write_record(job, destination, record, false);
}

void folder_mark_extension(job *job, const destination *destination, json_object *record,
                           long draws) {
    json_object_object_del(record, "extending_to");
    if (draws > 0)
        document_put_count(job, record, "extending_to", (uint64_t)draws);
    write_record(job, destination, record, true);
}

static void stage_csv(job *job, const destination *destination, const draws *draws,
                      const stan_csv_header *header, size_t threads) {
    size_t count = draws->chain_count;
    const char **paths = JOB_ARRAY(job, const char *, count);
    for (size_t c = 0; c < count; c++)
        paths[c] = staged_path(job, destination, folder_chain_path(job, ".", c));
    stage(job, destination, FOLDER_CONFIG, cmdstan_config(job, draws, header), false);
    int error = stan_csv_write(job, draws, header, paths, threads);
    for (size_t c = 0; c < count && error; c++)
        (void)unlink(paths[c]);
    if (error)
        destination_fail(destination, error);
}

static void publish_csv(job *job, const destination *destination, size_t chain_count) {
    for (size_t c = 0; c < chain_count; c++)
        publish(job, destination, folder_chain_path(job, ".", c));
    publish(job, destination, FOLDER_CONFIG);
}

double folder_most_csv_values(json_object *settings) {
    const char *choice = document_string(document_member(settings, "csv"));
    if (strcmp(choice, "never") == 0)
        return 0;
    return strcmp(choice, "always") == 0 ? HUGE_VAL : MOST_CSV_VALUES;
}

static double count_csv_values(job *job, const draws *draws, const stan_csv_header *header) {
    size_t fields, length = draws->length + (header->warmup ? header->warmup->length : 0);
    draws_saved_fields(job, draws, &fields);
    return (double)fields * (double)length * (double)draws->chain_count;
}

staged_draws folder_stage_draws(job *job, const destination *destination, fit *fit,
                                json_object *settings, const stan_csv_header *header,
                                size_t threads) {
    double most = folder_most_csv_values(settings);
    fit->is_too_wide_for_csv = most > 0 && count_csv_values(job, fit->draws, header) > most;
    staged_draws staged =
        saved_draws_stage(job, folder_state(job, destination), fit->draws, header);
    staged.has_csv = most > 0 && !fit->is_too_wide_for_csv;
    if (staged.has_csv)
        stage_csv(job, destination, fit->draws, header, threads);
    return staged;
}

/* The hash that format 1 recorded, of what its CSV files hold. */
static const char *hash_csv_values(job *job, const draws *draws) {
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

bool folder_holds_draws(job *job, json_object *record, const draws *draws) {
    const char *hash = document_word(record, "draws_hash");
    return hash && strcmp(hash, folder_has_binary_draws(record) ? saved_draws_hash(job, draws)
                                                                : hash_csv_values(job, draws)) == 0;
}

static _Noreturn void fail_as_replaced(job *job, const char *path) {
    job_fail(job,
             "%s: error: a new fit is taking this one's place; 'mcmcc resume %s' finishes that",
             path, path);
}

static bool has_file(job *job, const char *folder, const char *name) {
    return access(job_format(job, "%s/%s", folder, name), F_OK) == 0;
}

static bool has_csv(job *job, const char *folder, size_t chain_count) {
    bool has_all = has_file(job, folder, FOLDER_CONFIG);
    for (size_t c = 0; has_all && c < chain_count; c++)
        has_all = stan_csv_is_ours(folder_chain_path(job, folder, c));
    return has_all;
}

bool folder_add_csv(job *job, const char *path, bool force, const atomic_bool *stop,
                    size_t threads) {
    json_object *record = folder_read_record(job, path);
    if (record && !folder_has_binary_draws(record))
        return false;
    stan_csv_header header;
    const draws *draws = saved_draws_read(job, path, &header);
    header.stop = stop;
    if (!force && has_csv(job, path, draws->chain_count))
        return false;
    for (size_t c = 0; !force && c < draws->chain_count; c++)
        if (has_file(job, path, folder_chain_path(job, ".", c)))
            job_fail(job, "%s: error: this file exists; --force replaces it",
                     folder_chain_path(job, path, c));
    if (destination_has_replacement(job, path))
        fail_as_replaced(job, path);
    destination *destination = destination_reopen(job, path);
    /* A run may have changed the fit before the lock was taken. */
    if (!folder_holds_draws(job, folder_read_record(job, path), draws))
        fail_as_replaced(job, path);
    stage_csv(job, destination, draws, &header, threads);
    publish_csv(job, destination, draws->chain_count);
    (void)rmdir(folder_state_in(job, path));
    destination_commit(destination);
    return true;
}

void folder_forget_variables(json_object *record) {
    if (record)
        json_object_object_del(record, "variables");
}

/* Only renames are left once the record is staged, so a full disk cannot leave half a fit. */
void folder_finish(job *job, destination *destination, fit *fit, json_object *settings,
                   staged_draws staged) {
    json_object *record = folder_new_record(job, settings);
    document_put_string(job, record, "draws_hash", staged.hash);
    fit_as_json(job, fit, NULL, record);
    dimensions_record(job, fit->draws, record);
    draws_check(fit->draws);
    stage(job, destination, "fit.json", document_text(job, record), false);
    json_object *seconds = document_member(document_member(record, "seconds"), "total");
    bool is_durable = document_real(seconds) > FILES_DURABLE_SECONDS;
    if (is_durable)
        files_sync_tree(destination_folder(destination));
    for (size_t i = 0; i < staged.files.count; i++)
        move_in(job, destination, staged.files.items[i]);
    /* After an extension, any earlier CSV files lack the new draws. */
    if (staged.has_csv)
        publish_csv(job, destination, fit->draws->chain_count);
    else
        manifest_remove_csv(job, destination_folder(destination), fit->draws->chain_count);
    publish(job, destination, "fit.json");
    if (is_durable)
        files_sync(destination_folder(destination));
    /* It is empty if the fit was made with no folder. */
    (void)rmdir(folder_state_in(job, destination_folder(destination)));
    destination_commit(destination);
    fit->folder = destination_name(destination);
}

static folder_copy open_copy(job *job, const char *folder, const char *place) {
    const char *path = job_format(job, "%s/%s", folder, place);
    if (strstr(place, "../") || !path_is_inside(path, folder))
        job_fail(job, "%s: error: the fit needs '%s', which is not a file in its folder", folder,
                 place);
    folder_copy copy = {place, .file = fileno(files_own(job, fopen(path, "rbe"), path))};
    if (fstat(copy.file, &copy.status) != 0)
        files_fail_to_read(job, path);
    return copy;
}

/* CSV files go along with binary draws only if they are all there. */
static folder_copies open_draws(job *job, const char *folder, json_object *record,
                                size_t chain_count) {
    folder_copies files = {0};
    if (folder_has_binary_draws(record)) {
        json_object *warmup = document_member(document_member(record, "settings"), "save_warmup");
        LIST_PUSH(job, files, open_copy(job, folder, SAVED_DRAWS_LAYOUT));
        LIST_PUSH(job, files, open_copy(job, folder, draws_files[DRAWS_KEPT]));
        if (json_object_get_boolean(warmup) && has_file(job, folder, draws_files[DRAWS_WARMUP]))
            LIST_PUSH(job, files, open_copy(job, folder, draws_files[DRAWS_WARMUP]));
        if (!has_csv(job, folder, chain_count))
            return files;
    }
    for (size_t c = 0; c < chain_count; c++)
        LIST_PUSH(job, files, open_copy(job, folder, folder_chain_path(job, ".", c)));
    LIST_PUSH(job, files, open_copy(job, folder, FOLDER_CONFIG));
    return files;
}

/* The record comes last, so the copy is a finished fit only when it is whole. */
void folder_duplicate(job *job, destination *destination, const char *folder, const draws *draws,
                      privacy inputs) {
    json_object *record = folder_read_record(job, folder);
    json_object *settings = document_member(record, "settings");
    json_object *hashes = document_member(settings, "copies");
    if (!json_object_is_type(hashes, json_type_object) || !folder_holds_draws(job, record, draws))
        job_fail(job, "%s: error: the folder has changed since the fit was read", folder);
    folder_copies copies = {0}, results = open_draws(job, folder, record, draws->chain_count);
    json_object_object_foreach(hashes, place, hash) {
        (void)hash;
        LIST_PUSH(job, copies, open_copy(job, folder, place));
    }
    folder_begin(job, destination, settings, copies, inputs);
    for (size_t i = 0; i < results.count; i++)
        folder_write_copy(job, destination, &results.items[i]);
    write_record(job, destination, record, false);
    (void)rmdir(folder_state_in(job, destination_folder(destination)));
    destination_commit(destination);
}

void folder_finish_with(job *job, destination *destination, const folder_file *files, size_t count,
                        json_object *record) {
    for (size_t i = 0; i < count; i++)
        stage(job, destination, files[i].name, files[i].text, true);
    for (size_t i = 0; i < count; i++)
        publish(job, destination, files[i].name);
    write_record(job, destination, record, true);
    manifest_remove_state(job, destination_folder(destination));
    destination_commit(destination);
}

bool folder_is_finished(json_object *record) {
    json_object *flag = document_member(record, "finished");
    return !flag || json_object_get_boolean(flag);
}

bool folder_has_binary_draws(json_object *record) {
    return document_real(document_member(record, "format_version")) >= 2;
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

void folder_note_later_fit(job *job, const char *path, json_object *record) {
    const char *later =
        record ? later_find_fit(job, path, document_member(record, "settings")) : NULL;
    if (later)
        job_warn(job, "%s: note: %s is a later fit of this model", path, later);
}

json_object *folder_open_record(job *job, const char *path) {
    json_object *record = folder_read_record(job, path);
    bool is_replaced = destination_has_replacement(job, path);
    if (is_replaced && !record)
        fail_as_replaced(job, path);
    if (is_replaced || (document_member(record, "extending_to") && folder_is_finished(record)))
        job_warn(job,
                 "%s: warning: this is the fit as it was before an unfinished %s, which "
                 "'mcmcc resume %s' continues",
                 path, is_replaced ? "--force" : "extension", path);
    const char *changed = manifest_changed_copy(job, path, document_member(record, "settings"));
    if (changed)
        job_warn(job, "%s: warning: this copy has changed since the fit", changed);
    folder_note_later_fit(job, path, record);
    return record;
}
