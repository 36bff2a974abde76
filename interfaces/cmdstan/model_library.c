/* Writes a model's library for BridgeStan's clients, as interfaces/bridgestan/record.h lays out. */
#include "base/path.h"
#include "base/platform/platform.h"
#include "interfaces/bridgestan/record.h"
#include "interfaces/cmdstan/program.h"

#include <stdlib.h>
#include <string.h>

static const unsigned char library[] = {
#include "bridgestan_library.inc"
};

/* It is beside the command in a build folder, and otherwise where it was installed. */
static const char *find_mcmcc_library(job *job) {
    char own[PATH_MAX], found[PATH_MAX];
    if (!platform_own_path(own))
        job_fail(job, "error: cannot find the path of mcmcc itself");
    const char *folder = job_string(job, own, (size_t)(path_name(own) - own));
    if (!realpath(job_format(job, "%s" LIBRARY_FILE, folder), found))
        folder = job_format(job, "%s" LIBRARY_FOLDER, folder);
    if (!realpath(job_format(job, "%s/" LIBRARY_FILE, folder), found))
        job_fail(job,
                 "%s: error: " LIBRARY_FILE " is missing, and BridgeStan's clients need it\nBuild "
                 "or install all of mcmcc.",
                 folder);
    /* The file's own name has the patch version, which an upgrade changes. */
    return job_format(job, "%.*s" LIBRARY_FILE, (int)(path_name(found) - found), found);
}

/* Rust's client refuses a library unless it finds STAN_THREADS=true here. */
static const char *describe(job *job, const stan_program *program) {
    return job_format(job,
                      "BridgeStan version: %d.%d.%d\nStan version: " STAN_VERSION
                      "\nStan C++ Defines:\n\tSTAN_THREADS=true\n\tSTAN_MPI=false\n"
                      "\tSTAN_OPENCL=false\n\tSTAN_NO_RANGE_CHECKS=false\n"
                      "\tBRIDGESTAN_AD_HESSIAN=true\nStan Compiler Details:\n"
                      "\tstanc_version = mcmcc %s\n\tstancflags = %s\n",
                      BRIDGESTAN_MAJOR, BRIDGESTAN_MINOR, BRIDGESTAN_PATCH, mc_version(),
                      program->flags);
}

void program_write_library(tool *tool, const char *path, const stan_program *program) {
    job *job = tool->job;
    const char *texts[RECORD_INCLUDED] = {[RECORD_MCMCC] = find_mcmcc_library(job),
                                          [RECORD_NAME] = program->name,
                                          [RECORD_INFO] = describe(job, program),
                                          [RECORD_PATH] = program->options.path,
                                          [RECORD_TEXT] = program->options.text,
                                          [RECORD_INCLUDE_PATHS] = program->options.include_paths};
    text out = {0};
    text_append_bytes(job, &out, (const char *)library, sizeof library);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        text_append_bytes(job, &out, texts[i], strlen(texts[i]) + 1);
    for (const char *const *each = program->options.included; *each; each++)
        text_append_bytes(job, &out, *each, strlen(*each) + 1);
    uint64_t length = out.length - sizeof library;
    text_append_bytes(job, &out, (const char *)&length, sizeof length);
    tool_replace(tool, path, out.characters, out.length, true);
}
