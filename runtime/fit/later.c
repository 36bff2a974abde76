#include "runtime/fit/later.h"

#include "base/files.h"
#include "base/path.h"
#include "base/platform/platform.h"
#include "runtime/fit/manifest.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *model_place(json_object *settings) {
    return document_string(document_member(document_member(settings, "inputs"), "model"));
}

static bool is_simulation(json_object *settings) {
    return document_member(document_member(settings, "inputs"), "simulated") != NULL;
}

static bool is_named_after(const char *name, const char *stem) {
    size_t length = strlen(stem);
    return strncmp(name, stem, length) == 0 &&
           (path_matches(name + length, ".fit") || path_matches(name + length, "-#.fit"));
}

/* The model is copied as a run begins. The numbers in the names do not tell the order, since
 * --force and deleted folders free the early ones. */
static double time_begun(job *job, const char *folder, const char *place) {
    struct stat status;
    if (stat(job_format(job, "%s/%s", folder, place), &status) != 0)
        return -1;
    struct timespec modified = platform_modified_time(&status);
    return (double)modified.tv_sec + 1e-9 * (double)modified.tv_nsec;
}

const char *later_find_fit(job *job, const char *folder, json_object *settings) {
    const char *model = path_stem(job, model_place(settings));
    const char *stem = job_format(job, "%s%s", model, is_simulation(settings) ? "-prior" : "");
    const char *parent = dirname(job_format(job, "%s", folder)), *latest = NULL;
    if (!is_named_after(basename(job_format(job, "%s", folder)), stem))
        return NULL;
    double begun = time_begun(job, folder, model_place(settings));
    for (const char *const *names = files_list(job, parent); begun >= 0 && names && *names;
         names++) {
        if (!is_named_after(*names, stem))
            continue;
        const char *path =
            strcmp(parent, ".") == 0 ? *names : job_format(job, "%s/%s", parent, *names);
        const char *record = job_format(job, "%s/fit.json", path);
        if (access(record, R_OK) != 0)
            continue;
        const char *place = model_place(manifest_read(job, record));
        double other = time_begun(job, path, place);
        if (other > begun && strcmp(path_stem(job, place), model) == 0) {
            latest = path;
            begun = other;
        }
    }
    return latest;
}
