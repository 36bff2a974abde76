/* A model's executable: what all its methods share, and the names of their files. */
#include "interfaces/cmdstan/invocation.h"

#include "base/path.h"
#include "base/printable.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* What CmdStan prints for a sig_figs of -1. */
enum { SYSTEM_DIGITS = 6 };

mc_model *invocation_open(invocation *run, mc_use use, bool keeps_jacobian) {
    mc_model_options options = run->program.options;
    const char *data[] = {argument_text(&run->all, "data file"), NULL};
    options.data = (mc_data_options){.paths = **data ? data : NULL, .threads = run->threads};
    options.use = use;
    options.seed = run->seed;
    options.keeps_jacobian = keeps_jacobian;
    options.drops_constants = true;
    options.listener = tool_listener();
    return tool_own_model(run->tool, mc_model_open(&options, &run->tool->error));
}

mc_model *invocation_open_density(invocation *run, bool has_jacobian) {
    return invocation_open(run, MC_USE_MODE, has_jacobian);
}

uint64_t invocation_chain_seed(const invocation *run, size_t chain) {
    return run->seed | ((uint64_t)run->first_id + chain) << 32;
}

static size_t stem_length(const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return dot && dot > name ? (size_t)(dot - path) : strlen(path);
}

/* "out.csv" gives "out_2.csv". */
static const char *with_id(const invocation *run, const char *path, size_t chain) {
    size_t stem = stem_length(path);
    return job_format(run->job, "%.*s_%ld%s", (int)stem, path, run->first_id + (long)chain,
                      path + stem);
}

/* With one chain, a comma is only a part of the path. */
static name_list listed_paths(const invocation *run, const char *argument) {
    const char *value = argument_text(&run->all, argument);
    name_list paths =
        run->chain_count > 1 ? tool_split(run->job, value) : text_list_of(run->job, value);
    if (paths.count > 1 && paths.count != run->chain_count)
        job_fail(run->job, "error: %s lists %zu values, but there are %zu chains", argument,
                 paths.count, run->chain_count);
    return paths;
}

const char *const *invocation_inputs(const invocation *run, const char *argument) {
    name_list listed = listed_paths(run, argument);
    const char **paths = JOB_ARRAY(run->job, const char *, run->chain_count);
    const char *first = listed.items[0];
    bool is_numbered = run->chain_count > 1 && isnan(tool_number(first)) &&
                       access(with_id(run, first, 0), F_OK) == 0;
    for (size_t c = 0; c < run->chain_count && (*first || listed.count > 1); c++)
        paths[c] = listed.count > 1 ? listed.items[c]
                   : is_numbered    ? with_id(run, first, c)
                                    : first;
    return paths;
}

mc_start *invocation_starts(const invocation *run) {
    const char *const *values = invocation_inputs(run, "init");
    mc_start *starts = JOB_ARRAY(run->job, mc_start, run->chain_count);
    for (size_t c = 0; c < run->chain_count; c++) {
        double radius = values[c] ? tool_number(values[c]) : 2;
        if (radius < 0)
            job_fail(run->job, "error: init takes a file, or a radius that is not negative");
        starts[c] = isnan(radius) ? (mc_start){.init_path = values[c], .radius = 2}
                                  : (mc_start){.radius = radius};
    }
    return starts;
}

const char *invocation_json_path(const invocation *run, size_t chain, const char *tag) {
    name_list listed = listed_paths(run, "output file");
    const char *csv = listed.items[listed.count > 1 ? chain : 0];
    const char *path = job_format(run->job, "%.*s%s.json", (int)stem_length(csv), csv, tag);
    bool is_numbered = listed.count < run->chain_count && strcmp(tag, "_config") != 0;
    return is_numbered ? with_id(run, path, chain) : path;
}

static void list_inputs(const invocation *run) {
    static const char *const names[] = {"init", "metric_file",        "fitted_params",
                                        "mode", "constrained_params", "unconstrained_params"};
    const char *own[] = {run->tool->words[0], run->program.options.path,
                         argument_text(&run->all, "data file")};
    LIST_PUSH_ALL(run->job, run->tool->inputs, own, COUNT_OF(own));
    for (size_t k = 0; k < COUNT_OF(names); k++) {
        const char *const *paths = invocation_inputs(run, names[k]);
        for (size_t c = 0; c < run->chain_count; c++)
            if (paths[c] && (c == 0 || paths[c] != paths[0]))
                LIST_PUSH(run->job, run->tool->inputs, paths[c]);
    }
}

/* The files are written last, so what would stop that is found out first. */
static void check_output(const invocation *run, const char *path) {
    job *job = run->job;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    const char *folder = job_format(job, "%.*s.", (int)(path_name(path) - path), path);
    if (exists && S_ISDIR(status.st_mode))
        job_fail(job, "%s: error: the output file is a folder", path);
    if (access(exists ? path : folder, W_OK) != 0)
        job_fail(job, "%s: error: cannot write the output file: %s", path, strerror(errno));
    tool_spare_inputs(run->tool, path);
}

static void name_outputs(invocation *run) {
    name_list listed = listed_paths(run, "output file");
    for (size_t c = 0; c < run->chain_count; c++) {
        const char *path = listed.items[listed.count > 1 ? c : 0];
        struct stat status;
        bool is_device = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
        is_device |= strncmp(path, "/dev/std", strlen("/dev/std")) == 0;
        if (!is_device && !path[stem_length(path)])
            path = job_format(run->job, "%s.csv", path);
        if (!is_device && listed.count < run->chain_count)
            path = with_id(run, path, c);
        if (!is_device && text_is_among(path, run->outputs))
            job_fail(run->job, "%s: error: two chains have this output file", path);
        check_output(run, path);
        LIST_PUSH(run->job, run->outputs, path);
    }
}

const char *invocation_preamble(const invocation *run, size_t chain) {
    job *job = run->job;
    argument_set(&run->all, "id", job_format(job, "%ld", run->first_id + (long)chain));
    return job_format(job,
                      "# stan_version_major = " STAN_MAJOR "\n# stan_version_minor = " STAN_MINOR
                      "\n# stan_version_patch = " STAN_PATCH "\n# model = %s\n"
                      "# start_datetime = %s\n%s# stanc_version = mcmcc %s\n# stancflags = %s\n",
                      run->program.name, run->began, arguments_as_text(&run->all, "# "),
                      mc_version(), printable_line(job, run->program.flags));
}

mc_csv invocation_csv(const invocation *run, size_t chain) {
    size_t count = argument_is(&run->all, "method", "sample") ? run->chain_count - chain : 1;
    const char **preambles = JOB_ARRAY(run->job, const char *, count);
    for (size_t c = 0; c < count; c++) {
        preambles[c] = invocation_preamble(run, chain + c);
        tool_restrict(run->tool, run->outputs.items[chain + c]);
    }
    return (mc_csv){run->outputs.items + chain, preambles, .digits = run->digits};
}

static void write_config(const invocation *run) {
    job *job = run->job;
    json_object *config = document_new(job);
    document_put_string(job, config, "stan_major_version", STAN_MAJOR);
    document_put_string(job, config, "stan_minor_version", STAN_MINOR);
    document_put_string(job, config, "stan_patch_version", STAN_PATCH);
    document_put_string(job, config, "model_name", run->program.name);
    document_put_string(job, config, "start_datetime", run->began);
    arguments_as_json(&run->all, config);
    document_put_bool(job, config, "mpi_enabled", false);
    document_put_string(job, config, "stanc_version", job_format(job, "mcmcc %s", mc_version()));
    document_put_string(job, config, "stancflags", run->program.flags);
    tool_write(run->tool, invocation_json_path(run, 0, "_config"),
               job_format(job, "%s\n", document_text(job, config)));
}

static int count_threads(const invocation *run) {
    const char *variable = getenv("STAN_NUM_THREADS");
    double count = argument_number(&run->all, "num_threads");
    bool is_variable = variable && *variable && !argument_is_given(&run->all, "num_threads");
    if (is_variable)
        count = tool_number(variable);
    if (count != -1 && !(count >= 1 && count == floor(count)))
        job_fail(run->job, "error: %s takes a positive whole number, or -1 for every core",
                 is_variable ? "STAN_NUM_THREADS" : "num_threads");
    int threads = count < 0 ? mc_fit_defaults().threads : (int)fmin(count, 1024);
    argument_set(&run->all, "num_threads", job_format(run->job, "%d", threads));
    return threads;
}

static void settle(invocation *run) {
    job *job = run->job;
    const arguments *all = &run->all;
    char began[sizeof "2000-01-01 00:00:00 UTC"] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time(NULL)}, &parts))
        (void)strftime(began, sizeof began, "%Y-%m-%d %H:%M:%S UTC", &parts);
    run->began = job_format(job, "%s", began);
    double seed = argument_number(all, "seed"), digits = argument_number(all, "sig_figs");
    run->seed = seed < 0 ? mc_random_seed() : (uint64_t)seed;
    argument_set(all, "seed", job_format(job, "%.0f", (double)run->seed));
    run->digits = digits < 0 ? SYSTEM_DIGITS : MAX((int)digits, 1);
    run->first_id = (long)argument_number(all, "id");
    run->chain_count = (size_t)fmax(argument_number(all, "sample num_chains"),
                                    argument_number(all, "generate_quantities num_chains"));
    run->threads = count_threads(run);
    if (!argument_is_usual(all, "diagnostic_file") && !argument_is(all, "method", "laplace"))
        job_fail(job, "error: cannot honour diagnostic_file: most of mcmcc's kernels have no "
                      "momenta to write. Leave it out.");
    list_inputs(run);
    name_outputs(run);
}

/* cmdstanr names a profile_file for every run, so that cannot be an error. */
static void warn_of_profiles(const invocation *run) {
    const char *code = run->program.options.text;
    for (const char *at = code; (at = strstr(at, "profile")); at++) {
        const char *next = at + strlen("profile");
        next += strspn(next, " ");
        if (*next == '(' && next[1 + strspn(next + 1, " ")] == '"') {
            (void)fputs("Warning: mcmcc does not time profile statements, so it writes no "
                        "profile_file.\n",
                        stderr);
            return;
        }
    }
}

static bool answer_question(const invocation *run, const char *const *words) {
    for (const char *const *word = words; *word; word++) {
        if (strcmp(*word, "info") == 0) {
            (void)printf("stan_version_major = " STAN_MAJOR "\nstan_version_minor = " STAN_MINOR
                         "\nstan_version_patch = " STAN_PATCH "\nSTAN_THREADS=%s\nSTAN_MPI=false\n"
                         "STAN_OPENCL=false\nSTAN_NO_RANGE_CHECKS=false\n",
                         run->program.has_threads ? "true" : "false");
            return true;
        }
        if (strcmp(*word, "help") == 0 || strcmp(*word, "help-all") == 0 ||
            strcmp(*word, "--help") == 0) {
            arguments_print_help();
            return true;
        }
    }
    return false;
}

void tool_model(tool *tool) {
    static const struct {
        const char *name;
        void (*run)(invocation *);
    } methods[] = {
        {"sample", method_sample},     {"optimize", method_optimize},
        {"laplace", method_laplace},   {"generate_quantities", method_generate_quantities},
        {"log_prob", method_log_prob}, {"diagnose", method_diagnose}};
    job *job = tool->job;
    if (!tool->words[0])
        job_fail(job, "error: no executable was given");
    invocation run = {tool, job, .program = program_read(job, tool->words[0])};
    if (answer_question(&run, tool->words + 1))
        return;
    run.all = arguments_read(job, tool->words + 1);
    settle(&run);
    (void)puts(arguments_as_text(&run.all, ""));
    warn_of_profiles(&run);
    if (argument_is(&run.all, "save_cmdstan_config", "true"))
        write_config(&run);
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (argument_is(&run.all, "method", methods[i].name))
            methods[i].run(&run);
}
