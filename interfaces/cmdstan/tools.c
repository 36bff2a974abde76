#include "interfaces/cmdstan/tools.h"

#include "base/number.h"
#include "base/printable.h"
#include "interfaces/cmdstan/cmdstan.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void tool_require(tool *tool, bool has_worked) {
    if (!has_worked)
        job_fail(tool->job, "%s",
                 tool->error ? mc_failure_message(tool->error) : "error: out of memory");
}

static void free_model(void *model) {
    mc_model_free(model);
}

mc_model *tool_own_model(tool *tool, mc_model *model) {
    tool_require(tool, model);
    return job_own(tool->job, free_model, model);
}

static void free_fit(void *fit) {
    mc_fit_free(fit);
}

mc_fit *tool_own_fit(tool *tool, mc_fit *fit) {
    tool_require(tool, fit);
    return job_own(tool->job, free_fit, fit);
}

/* The clients pick out the lines that begin with "Error" or "Warning". */
static void print_message(const char *title, const char *severity, const char *message) {
    const char *word = strstr(message, severity);
    bool is_marked = word && word < message + strcspn(message, "\n");
    (void)fprintf(stderr, "%s: %.*s%s\n", title, is_marked ? (int)(word - message) : 0, message,
                  is_marked ? word + strlen(severity) : message);
}

static void print_warning(void *context, const char *message) {
    (void)context;
    print_message("Warning", "warning: ", message);
}

mc_listener tool_listener(void) {
    return (mc_listener){.warn = print_warning};
}

name_list tool_split(job *job, const char *list) {
    name_list items = {0};
    for (char *rest = job_format(job, "%s", list), *item; (item = strsep(&rest, ","));) {
        item += strspn(item, " ");
        for (size_t length = strlen(item); length && item[length - 1] == ' ';)
            item[--length] = '\0';
        LIST_PUSH(job, items, item);
    }
    return items;
}

double tool_number(const char *text) {
    double value = NAN;
    const char *end = text + strlen(text);
    return number_read(text + (*text == '+'), end, &value) == end && isfinite(value) ? value : NAN;
}

const char *tool_figure(job *job, double value, int digits) {
    return job_format(job, "%.*g", digits, isnan(value) ? NAN : value);
}

typedef struct {
    tool tool;
    void (*run)(tool *);
} tool_call;

static void call_tool(void *argument) {
    tool_call *call = argument;
    call->run(&call->tool);
}

static void show_failure(void *job) {
    print_message("Error", "error: ", printable_lines(job, job_error(job)));
}

static int run(void (*function)(tool *), const char *const *words) {
    /* The clients show each line of progress as it comes. */
    (void)setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    tool_call call = {{.job = job_new(), .words = words}, function};
    job *job = call.tool.job;
    if (!job || !job_run(job, call_tool, &call)) {
        if (!job || !job_run(job, show_failure, job))
            (void)fputs("Error: out of memory\n", stderr);
        call.tool.status = EXIT_FAILURE;
    }
    mc_failure_free(call.tool.error);
    job_free(job);
    return call.tool.status;
}

int cmdstan_install(const char *folder, bool as_json) {
    return run(tool_install, (const char *[]){folder, as_json ? "--json" : NULL, NULL});
}

int cmdstan_run_tool(const char *const *words) {
    static const struct {
        const char *name;
        void (*run)(tool *);
    } tools[] = {{"stanc", tool_stanc},
                 {"make-model", tool_make},
                 {"model", tool_model},
                 {"stansummary", tool_stansummary},
                 {"diagnose", tool_diagnose}};
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (strcmp(*words, tools[i].name) == 0)
            return run(tools[i].run, words + 1);
    (void)fputs("mcmcc: " CMDSTAN_TOOL_FLAG " is for the scripts that 'mcmcc cmdstan' writes\n",
                stderr);
    return EXIT_FAILURE;
}
