/* bin/stanc, which checks a program, and the makefile's rule, which also writes its executable or
 * its library. */
#include "base/path.h"
#include "base/source.h"
#include "interfaces/cmdstan/program.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LIBRARY_ENDING "_model.so"

typedef struct {
    const char *path, *name, *shown_path, *output;
    text include_paths;
    bool wants_info, wants_version, wants_help;
} stanc_options;

/* Returns the value of a flag that has one of these names, which may be the next word; or NULL. */
static const char *take_value(job *job, const char *const **word, const char *names) {
    size_t length = strcspn(**word, "=");
    if (!strstr(names, job_format(job, " %.*s ", (int)length, **word)))
        return NULL;
    if (!(**word)[length] && !(*word)[1])
        job_fail(job, "error: %s needs a value", **word);
    return (**word)[length] ? **word + length + 1 : *++*word;
}

/* cmdstanr quotes a path that has a space, even where no shell will read it. */
static const char *unquoted(job *job, const char *value) {
    size_t length = strlen(value);
    bool is_quoted = length > 1 && strchr("'\"", *value) && value[length - 1] == *value;
    return is_quoted ? job_string(job, value + 1, length - 2) : value;
}

static void add_include_paths(job *job, stanc_options *options, const char *list) {
    const char *whole = unquoted(job, list);
    name_list folders = tool_split(job, strpbrk(whole, "'\"") ? list : whole);
    for (size_t i = 0; i < folders.count; i++)
        text_append(job, &options->include_paths, "%s,", unquoted(job, folders.items[i]));
}

static void read_switch(job *job, stanc_options *options, const char *word) {
    /* These change only the C++, and mcmcc optimises every program anyway. */
    const char *idle = " --O --O0 --O1 --Oexperimental --standalone-functions --allow-undefined "
                       "--color ";
    const char *name = job_string(job, word, strcspn(word, "="));
    if (strcmp(word, "--info") == 0)
        options->wants_info = true;
    else if (strcmp(word, "--version") == 0)
        options->wants_version = true;
    else if (strcmp(name, "--help") == 0)
        options->wants_help = true;
    else if (!strstr(idle, job_format(job, " %s ", name)))
        job_fail(job,
                 "error: mcmcc's stanc has no %s\nIt checks programs and gives --info. To format "
                 "or lint one, use Stan's own stanc.",
                 name);
}

static stanc_options read_flags(job *job, const char *const *word) {
    stanc_options options = {0};
    for (const char *value; *word; word++) {
        if (**word != '-' && options.path)
            job_fail(job, "error: stanc takes one program, so '%s' is too many", *word);
        if (**word != '-')
            options.path = *word;
        else if ((value = take_value(job, &word, " --include-paths --include_paths -I ")))
            add_include_paths(job, &options, value);
        else if ((value = take_value(job, &word, " --name ")))
            options.name = unquoted(job, value);
        else if ((value = take_value(job, &word, " --filename-in-msg ")))
            options.shown_path = unquoted(job, value);
        else if ((value = take_value(job, &word, " --o -o --output ")))
            options.output = unquoted(job, value);
        else
            read_switch(job, &options, *word);
    }
    return options;
}

/* Under another name, the program's own folder must be among the include paths. */
static mc_model_options read_program(job *job, stanc_options *given) {
    const source *file = source_read(job, given->path);
    if (strlen(file->text) != file->length)
        job_fail(job, "%s: error: this is not UTF-8 text", given->path);
    mc_model_options options = {
        .path = given->path, .text = file->text, .language = "stan", .listener = tool_listener()};
    if (path_has_ending(given->path, ".stanfunctions"))
        options.text = job_format(job, "functions { %s\n}", file->text);
    if (given->shown_path && !strchr(given->path, ',')) {
        options.path = given->shown_path;
        text_append(job, &given->include_paths, "%.*s.",
                    (int)(path_name(given->path) - given->path), given->path);
    }
    options.include_paths = text_string(&given->include_paths);
    return options;
}

static const char *check_program(tool *tool, const mc_model_options *options) {
    mc_result *result = mc_model_outline(options, &tool->error);
    tool_require(tool, result);
    const char *outline = job_format(tool->job, "%s", mc_result_text(result));
    mc_result_free(result);
    return outline;
}

void tool_stanc(tool *tool) {
    job *job = tool->job;
    stanc_options given = read_flags(job, tool->words);
    if (given.wants_version) {
        (void)printf("stanc3 v" STAN_VERSION " (mcmcc %s)\n", mc_version());
        return;
    }
    if (given.wants_help) {
        (void)puts("Usage: stanc [--info] [--include-paths=DIR,...] MODEL.stan\n"
                   "Checks a Stan program. With --info, lists its variables as JSON.");
        return;
    }
    if (!given.path)
        job_fail(job, "error: no program was given");
    mc_model_options options = read_program(job, &given);
    const char *outline = check_program(tool, &options);
    LIST_PUSH(job, tool->inputs, given.path);
    if (given.output)
        tool_spare_inputs(tool, given.output);
    if (given.wants_info)
        (void)puts(outline);
    /* cmdstanr reads this file for every model, and compiles it only to expose its functions. */
    else if (given.output)
        tool_write(tool, given.output,
                   "#error \"" NO_CPP ", so this model's functions and methods cannot be exposed. "
                   "Use CmdStan itself for that.\"\n");
}

/* The clients quote little of what a shell would need, so a flag simply ends where the next begins.
 */
static const char *const *split_flags(job *job, const char *flags) {
    name_list words = {0};
    for (flags += strspn(flags, " "); *flags; flags += strspn(flags, " ")) {
        text word = {0};
        bool has_value = *flags != '-', is_quoted = false;
        for (; *flags && !(*flags == ' ' && !is_quoted && (!has_value || flags[1] == '-'));
             flags++) {
            has_value |= *flags == '=';
            if (*flags == '\'' && (is_quoted || (word.length && strchr("=,", flags[-1]))))
                is_quoted = !is_quoted;
            flags += flags[0] == '\\' && flags[1] == ' ';
            text_append_bytes(job, &word, flags, 1);
        }
        while (word.length > 1 && word.characters[word.length - 1] == ' ')
            word.length--;
        LIST_PUSH(job, words, job_string(job, text_string(&word), word.length));
    }
    LIST_PUSH(job, words, NULL);
    return words.items;
}

static const char *make_variable(job *job, const char *name) {
    const char *value = getenv(job_format(job, "MCMCC_%s", name));
    return value ? value : "";
}

static bool is_set(job *job, const char *name) {
    const char *value = make_variable(job, name);
    return *value && strcasecmp(value, "false") != 0 && strcmp(value, "0") != 0;
}

static void refuse_variables(job *job) {
    if (*make_variable(job, "USER_HEADER"))
        job_fail(job, "error: USER_HEADER: " NO_CPP "\nWrite the header's functions in the "
                      "program's functions block, or use CmdStan itself.");
    if (is_set(job, "STAN_OPENCL"))
        job_fail(job, "error: STAN_OPENCL: mcmcc uses no GPU\nUse STAN_THREADS instead.");
    if (is_set(job, "STAN_MPI"))
        job_fail(job, "error: STAN_MPI: these executables use no MPI\nUse STAN_THREADS, or run "
                      "'mcmcc fit --shard' under mpirun.");
}

static const char *model_name(job *job, const stanc_options *given) {
    char *name = given->name ? job_format(job, "%s", given->name)
                             : job_format(job, "%s_model", path_stem(job, given->path));
    for (char *c = name; *c; c++)
        *c = isalnum((unsigned char)*c) ? *c : '_';
    return name;
}

void tool_make(tool *tool) {
    job *job = tool->job;
    const char *target = tool->words[0], *flags = make_variable(job, "STANCFLAGS");
    if (!target)
        job_fail(job, "error: name the executable to make");
    if (path_has_ending(target, ".hpp") || path_has_ending(target, ".o"))
        job_fail(job, "%s: error: " NO_CPP "\nUse CmdStan itself for this file.", target);
    refuse_variables(job);
    stanc_options given = read_flags(job, split_flags(job, flags));
    if (given.path)
        job_fail(job, "error: STANCFLAGS holds '%s', which is not a flag", given.path);
    const char *last = strrchr(target, '_');
    bool is_library = last && strcmp(last, LIBRARY_ENDING) == 0;
    size_t stem = strlen(target) - (is_library ? strlen(LIBRARY_ENDING) : 0);
    given.path = job_format(job, "%.*s.stan", (int)stem, target);
    stan_program program = {model_name(job, &given), flags, is_set(job, "STAN_THREADS"),
                            read_program(job, &given)};
    json_object *outline = document_parse(job, check_program(tool, &program.options));
    json_object *paths = document_member(outline, "included_files");
    const char **files = JOB_ARRAY(job, const char *, 2 * document_length(paths) + 1);
    for (size_t i = 0; i < document_length(paths); i++) {
        files[2 * i] = document_string(json_object_array_get_idx(paths, i));
        files[2 * i + 1] = source_read(job, files[2 * i])->text;
        LIST_PUSH(job, tool->inputs, files[2 * i]);
    }
    LIST_PUSH(job, tool->inputs, given.path);
    program.options.included = files;
    if (is_library)
        program_write_library(tool, target, &program);
    else
        program_write(tool, target, &program);
}
