#include "runtime/fit/manifest.h"

#include "base/files.h"
#include "base/path.h"
#include "runtime/fit/folder.h"
#include "runtime/sampling/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include <xxhash.h>

/* Saved hashes depend on it. */
enum { HASHED_BYTES = 1 << 16 };
#define SETTINGS_KEY "\"settings\":"

/* A file ends in .new until it is whole. */
static const char *const state_files[] = {"draws",
                                          "warmup",
                                          "draws.bin",
                                          "warmup.bin",
                                          "layout.bin",
                                          "checkpoint",
                                          "groups-#.jsonl",
                                          "groups.csv.new",
                                          "groups.jsonl.new",
                                          "chain-#.csv.new",
                                          "chain-1_config.json.new",
                                          "fit.json.new",
                                          "checkpoint.new",
                                          "draws.bin.new",
                                          "warmup.bin.new",
                                          "layout.bin.new",
                                          "draws.bin.new.new",
                                          "warmup.bin.new.new",
                                          "layout.bin.new.new"};

json_object *manifest_read(job *job, const char *record_path) {
    struct stat status;
    if (stat(record_path, &status) != 0 || !S_ISREG(status.st_mode))
        return document_new(job);
    const char *text = source_read(job, record_path)->text, *key = strstr(text, SETTINGS_KEY);
    json_object *settings = document_parse(job, key ? key + strlen(SETTINGS_KEY) : "");
    job_block_free(job, (char *)text);
    return settings;
}

/* A folder may come from anyone, so a place that leads out of it counts as missing. */
static const char *find(job *job, const char *folder, const char *place) {
    const char *path = job_format(job, "%s/%s", folder, place);
    struct stat status;
    return path_is_inside(path, folder) && stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? path
               : NULL;
}

uint64_t manifest_hash(job *job, FILE *file, uint64_t hash) {
    char *piece = JOB_BLOCK(job, char, HASHED_BYTES);
    off_t done = 0;
    for (ssize_t size; (size = pread(fileno(file), piece, HASHED_BYTES, done)) > 0; done += size) {
        hash = XXH3_64bits_withSeed(piece, (size_t)size, hash);
        job_poll(job);
    }
    job_block_free(job, piece);
    return hash;
}

static const char *hash_of(job *job, const char *path) {
    FILE *file = files_own(job, files_open(path, O_RDONLY, "rb"), path);
    uint64_t hash = manifest_hash(job, file, 0);
    job_release(job, file);
    return job_format(job, "%016llx", (unsigned long long)hash);
}

/* NULL for a fit that recorded none. */
static json_object *hashes_in(json_object *settings) {
    json_object *hashes = document_member(settings, "copies");
    return json_object_is_type(hashes, json_type_object) ? hashes : NULL;
}

void manifest_add_copy(job *job, json_object *settings, const char *folder, const char *place) {
    json_object *hashes = hashes_in(settings);
    document_put_string(job, hashes ? hashes : document_put_object(job, settings, "copies"), place,
                        hash_of(job, job_format(job, "%s/%s", folder, place)));
}

bool manifest_lacks_copy(json_object *settings, const char *place) {
    return hashes_in(settings) && !document_member(hashes_in(settings), place);
}

const char *manifest_changed_copy(job *job, const char *folder, json_object *settings) {
    if (!hashes_in(settings))
        return NULL;
    json_object_object_foreach(hashes_in(settings), place, hash) {
        const char *path = find(job, folder, place);
        if (path && access(path, R_OK) == 0 &&
            strcmp(hash_of(job, path), document_string(hash)) != 0)
            return path;
    }
    return NULL;
}

static void remove_file(job *job, const char *path) {
    if (path && unlink(path) != 0 && errno != ENOENT)
        job_fail(job, "%s: error: cannot remove this to make room for the fit: %s", path,
                 strerror(errno));
}

/* With no hash, the copy is taken to be unchanged. */
static void remove_copy(job *job, const char *folder, const char *place, const char *hash) {
    const char *path = find(job, folder, place);
    if (path && (!hash || strcmp(hash_of(job, path), hash) == 0))
        remove_file(job, path);
    char *parent = job_format(job, "%s/%s", folder, place), *start = parent + strlen(folder) + 1;
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        if (path_is_inside(parent, folder))
            (void)rmdir(parent);
    }
}

static void remove_copies(job *job, const char *folder, json_object *settings) {
    if (hashes_in(settings)) {
        json_object_object_foreach(hashes_in(settings), place, hash) {
            remove_copy(job, folder, place, document_string(hash));
        }
        return;
    }
    json_object *inputs = document_member(settings, "inputs"),
                *data = document_member(inputs, "data");
    remove_copy(job, folder, document_string(document_member(inputs, "model")), NULL);
    remove_copy(job, folder, document_string(document_member(settings, "init")), NULL);
    for (size_t i = 0; i < document_length(data); i++)
        remove_copy(job, folder, document_string(json_object_array_get_idx(data, i)), NULL);
}

void manifest_remove_state(job *job, const char *folder) {
    const char *state = folder_state_in(job, folder);
    const char *const *names = path_is_inside(state, folder) ? files_list(job, state) : NULL;
    for (; names && *names; names++)
        for (size_t i = 0; i < COUNT_OF(state_files); i++)
            if (path_matches(*names, state_files[i]))
                remove_file(job, find(job, state, *names));
    (void)rmdir(state);
}

void manifest_remove_csv(job *job, const char *folder, size_t chain_count) {
    for (size_t c = 0; c < chain_count; c++) {
        const char *path = find(job, folder, folder_chain_path(job, ".", c));
        if (path && stan_csv_is_ours(path))
            remove_file(job, path);
    }
    remove_file(job, find(job, folder, FOLDER_CONFIG));
}

void manifest_remove_files(job *job, const char *folder, json_object *settings) {
    enum { MOST_CHAINS = 1000 };
    remove_copies(job, folder, settings);
    manifest_remove_state(job, folder);
    if (document_word(document_member(settings, "inputs"), "by")) {
        remove_file(job, find(job, folder, FOLDER_GROUP_TABLE));
        remove_file(job, find(job, folder, FOLDER_GROUP_RECORDS));
        return;
    }
    double chains = document_real(document_member(settings, "chains"));
    manifest_remove_csv(job, folder, (size_t)fmin(fmax(chains, 0), MOST_CHAINS));
    /* Format 1 has none of the binary files. */
    const char *layout = find(job, folder, SAVED_DRAWS_LAYOUT);
    bool has_warmup = json_object_get_boolean(document_member(settings, "save_warmup"));
    if (layout)
        remove_file(job, find(job, folder, draws_files[DRAWS_KEPT]));
    if (layout && has_warmup)
        remove_file(job, find(job, folder, draws_files[DRAWS_WARMUP]));
    remove_file(job, layout);
}
