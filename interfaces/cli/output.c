#include "interfaces/cli/command.h"
#include "interfaces/cli/progress.h"
#include "interfaces/cli/ranks.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A launcher gives each rank a terminal of its own, even when the output goes to a file. */
bool command_is_terminal(int descriptor) {
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !ranks_are_launched() &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static bool takes_colour(int descriptor) {
    const char *refusal = getenv("NO_COLOR");
    return command_is_terminal(descriptor) && !(refusal && *refusal);
}

static void print_message(const char *message, const char *severity, const char *colour) {
    const char *word = takes_colour(STDERR_FILENO) ? strstr(message, severity) : NULL;
    if (word)
        (void)fprintf(stderr, "%.*s%s%s\033[0m%s\n", (int)(word - message), message, colour,
                      severity, word + strlen(severity));
    else
        (void)fprintf(stderr, "%s\n", message);
}

static void print_warning(void *context, const char *message) {
    (void)context;
    print_message(message, "warning:", "\033[1;33m");
}

mc_listener command_listener(const command *command) {
    if (ranks_is_follower(command))
        return (mc_listener){.interrupt = command->interrupt};
    return (mc_listener){.warn = print_warning,
                         .interrupt = command->interrupt,
                         .show_reading =
                             command_is_terminal(STDERR_FILENO) ? progress_show_reading : NULL};
}

unsigned command_flags(const command *command) {
    const command_options *own = &command->options.command;
    return (own->json ? MC_SHOW_JSON : 0) | (own->all_rows ? MC_SHOW_ALL_ROWS : 0) |
           (own->mixing ? MC_SHOW_MIXING : 0) | (own->page ? MC_SHOW_PAGE : 0) |
           (own->lists_updates ? MC_SHOW_UPDATES : 0) | (own->has_draws ? MC_SHOW_DRAWS : 0) |
           (!own->out && takes_colour(STDOUT_FILENO) ? MC_SHOW_COLOUR : 0);
}

mc_output command_output(const command *command) {
    const command_options *own = &command->options.command;
    return (mc_output){own->out ? own->out : own->file, own->force, command->inputs};
}

mc_output command_report_output(const command *command) {
    return (mc_output){command->options.command.page, command->options.command.force,
                       command->inputs};
}

/* Holds Ctrl-C back meanwhile, so that no hidden file is left. */
static bool save(mc_output output, const char *text, mc_failure **error) {
    sigset_t held, before;
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    sigaddset(&held, SIGTERM);
    sigaddset(&held, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    bool is_saved = mc_output_save(&output, text, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_saved;
}

int command_finish(command *command, const char *text) {
    if (*command->misuse)
        return EXIT_USAGE;
    if (ranks_is_follower(command) && !command->error)
        return EXIT_DONE;
    ranks_let_leader_speak(command);
    if (text && !command->options.command.out) {
        (void)puts(text);
        return EXIT_DONE;
    }
    if (text && save(command_output(command), text, &command->error))
        return EXIT_DONE;
    const mc_failure *error = command->error;
    print_message(error ? mc_failure_message(error) : "error: out of memory",
                  "error:", "\033[1;31m");
    return error && mc_failure_is_interrupt(error) ? EXIT_INTERRUPTED : EXIT_FAULT;
}

int command_finish_fit(command *command) {
    mc_fit *fit = *command->fits;
    const char *summary = fit ? mc_fit_summary_of(fit, command->options.report.keep,
                                                  command_flags(command), &command->error)
                              : NULL;
    int status = command_finish(command, summary);
    return status == EXIT_DONE && fit && !mc_fit_is_trusted(fit) ? EXIT_UNTRUSTED : status;
}

int command_finish_result(command *command) {
    mc_result *result = command->result;
    const char *text = result ? mc_result_text(result) : NULL;
    if (result && command->options.command.page &&
        !save(command_report_output(command), mc_result_page(result), &command->error))
        text = NULL;
    int status = command_finish(command, text);
    return status == EXIT_DONE && result && !mc_result_is_trusted(result) ? EXIT_UNTRUSTED : status;
}
