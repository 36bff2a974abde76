/* Writes the folder and its scripts. */
#include "base/files.h"
#include "base/platform/platform.h"
#include "base/source.h"
#include "interfaces/cmdstan/cmdstan.h"
#include "interfaces/cmdstan/tools.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAKEFILE_MARK "# Written by `mcmcc cmdstan`.\n"

static const char makefile[] = {
#include "cmdstan_makefile.inc"
    0};

static const char *shell_word(job *job, const char *word) {
    text out = {0};
    for (const char *c = word; *c; c++)
        text_append(job, &out, *c == '\'' ? "'\\'%c" : "%c", *c);
    return job_format(job, "'%s'", text_string(&out));
}

/* If this command is moved, the one on the PATH serves instead. */
void tool_write_script(tool *tool, const char *path, const char *words, const char *comment) {
    job *job = tool->job;
    char own[PATH_MAX];
    if (!platform_own_path(own))
        job_fail(job, "error: cannot find the path of mcmcc itself");
    const char *script =
        job_format(job,
                   "#!/bin/sh\nmcmcc=%s\n[ -x \"$mcmcc\" ] || mcmcc=mcmcc\n"
                   "exec \"$mcmcc\" " CMDSTAN_TOOL_FLAG " %s \"$@\"\n%s",
                   shell_word(job, own), words, comment ? job_format(job, "# %s\n", comment) : "");
    tool_replace(tool, path, script, strlen(script), true);
}

static void make_folders(job *job, const char *path) {
    char *partial = job_format(job, "%s/", path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(partial, ACCESSPERMS) != 0 && errno != EEXIST)
            job_fail(job, "%s: error: cannot make the folder: %s", partial, strerror(errno));
    }
}

/* It might be a real CmdStan, or a project with a makefile of its own. */
static void require_ours_or_empty(job *job, const char *folder) {
    const char *const *names = files_list(job, folder);
    const char *path = job_format(job, "%s/makefile", folder);
    if (!names || !*names ||
        (access(path, R_OK) == 0 &&
         strncmp(source_read(job, path)->text, MAKEFILE_MARK, strlen(MAKEFILE_MARK)) == 0))
        return;
    job_fail(job, "%s: error: the folder holds other files\nName a new or empty one.", folder);
}

void tool_install(tool *tool) {
    static const char *const programs[] = {"stanc", "stansummary", "diagnose", "make-model"};
    job *job = tool->job;
    const char *folder = tool->words[0];
    if (!*folder)
        job_fail(job, "error: the folder needs a name");
    require_ours_or_empty(job, folder);
    make_folders(job, folder);
    const char *rules =
        job_format(job, MAKEFILE_MARK "CMDSTAN_VERSION := " STAN_VERSION "\n\n%s", makefile);
    /* BridgeStan's clients look for the second name. */
    tool_replace(tool, job_format(job, "%s/makefile", folder), rules, strlen(rules), false);
    tool_replace(tool, job_format(job, "%s/Makefile", folder), rules, strlen(rules), false);
    make_folders(job, job_format(job, "%s/bin", folder));
    make_folders(job, job_format(job, "%s/make", folder));
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        tool_write_script(tool, job_format(job, "%s/bin/%s", folder, programs[i]), programs[i],
                          NULL);
    char real[PATH_MAX];
    const char *place = realpath(folder, real) ? real : folder;
    json_object *document = document_new(job);
    document_put_string(job, document, "folder", place);
    document_put_string(job, document, "stan_version", STAN_VERSION);
    (void)puts(tool->words[1] ? document_text(job, document)
                              : job_format(job, "export CMDSTAN=%s BRIDGESTAN=%s",
                                           shell_word(job, place), shell_word(job, place)));
}
