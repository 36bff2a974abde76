#include "interfaces/api/language.h"

#include "base/scratch.h"
#include "grammar/parse.h"

#include "compiler/check/stan_rules.h"

#include <string.h>

typedef struct {
    job *job;
    const source *source;
} language_trial;

static const source *in_language(job *job, const source *given, const char *language) {
    const char *dot = strrchr(given->path, '.');
    if (dot && strcmp(dot + 1, language) == 0)
        return given;
    source *renamed = job_copy(job, given, 1, sizeof *given);
    renamed->path = job_format(job, "%s.%s", given->path, language);
    return renamed;
}

/* A reserved name must not quietly turn Stan into a .model, in which 1 / 2 has another value. */
static void check(void *argument) {
    const language_trial *attempt = argument;
    checker *checker = check_new(attempt->job);
    stan_rules_waive(checker);
    check_program(checker, attempt->source);
}

/* The trial has a job of its own, so that its warnings are not shown. */
static bool is_plain_stan(job *job, const source *text) {
    language_trial attempt = {.source = in_language(job, text, "stan")};
    attempt.job = scratch_new(job);
    bool is_stan = scratch_try(job, attempt.job, check, &attempt);
    job_release(job, attempt.job);
    return is_stan;
}

/* A folder's name may hold spaces, so only commas divide the list. */
static const include_search *read_search(job *job, const mc_model_options *options) {
    name_list folders = {0}, files = {0};
    char *rest = options->include_paths ? job_format(job, "%s", options->include_paths) : NULL;
    for (const char *folder; (folder = strsep(&rest, ","));)
        if (*folder)
            LIST_PUSH(job, folders, folder);
    LIST_PUSH(job, folders, NULL);
    for (const char *const *each = options->included; each && *each; each++)
        text_push(job, &files, "%s", *each);
    LIST_PUSH(job, files, NULL);
    return JOB_KEEP(job, (include_search){folders.items, options->included ? files.items : NULL});
}

const source *language_read_model(job *job, const mc_model_options *options) {
    if (!options->text) {
        source *file = job_copy(job, parse_read(job, options->path), 1, sizeof *file);
        file->search = read_search(job, options);
        return options->language ? in_language(job, file, options->language) : file;
    }
    source text = {.path = options->path, .length = strlen(options->text)};
    text.text = job_string(job, options->text, text.length);
    text.search = read_search(job, options);
    const source *kept = job_copy(job, &text, 1, sizeof text);
    if (options->language)
        return in_language(job, kept, options->language);
    return in_language(job, kept, is_plain_stan(job, kept) ? "stan" : "model");
}
