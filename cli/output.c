#include "cli/command.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool command_is_terminal(int descriptor) {
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(terminal && strcmp(terminal, "dumb") == 0);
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

mc_listener command_listener(void) {
    return (mc_listener){print_warning, NULL};
}

unsigned command_flags(const command *command) {
    return (command->json ? MC_SHOW_JSON : 0) | (command->all_rows ? MC_SHOW_ALL_ROWS : 0) |
           (command->mixing ? MC_SHOW_MIXING : 0) |
           (!command->out && takes_colour(STDOUT_FILENO) ? MC_SHOW_COLOUR : 0);
}

static int write_result(const char *path, const char *result) {
    FILE *file = fopen(path, "wxe");
    bool is_written = file && fprintf(file, "%s\n", result) >= 0;
    if (file && fclose(file) == 0 && is_written)
        return EXIT_DONE;
    (void)fprintf(stderr, "%s: error: cannot write the result there: %s\n", path, strerror(errno));
    if (file)
        (void)remove(path);
    return EXIT_FAULT;
}

int command_finish(const command *command, const char *result, mc_failure *error) {
    if (result && command->out)
        return write_result(option_string(command->out), result);
    if (result) {
        (void)puts(result);
        return EXIT_DONE;
    }
    int status = error && mc_failure_is_interrupt(error) ? EXIT_INTERRUPTED : EXIT_FAULT;
    print_message(error ? mc_failure_message(error) : "error: out of memory",
                  "error:", "\033[1;31m");
    mc_failure_free(error);
    return status;
}

int command_finish_fit(const command *command, mc_fit *fit, mc_failure *error) {
    const char *summary = fit ? mc_fit_summary(fit, command_flags(command), &error) : NULL;
    int status = command_finish(command, summary, error);
    if (status == EXIT_DONE && !mc_fit_is_trusted(fit))
        status = EXIT_UNTRUSTED;
    mc_fit_free(fit);
    return status;
}

int command_finish_result(const command *command, mc_result *result, mc_failure *error) {
    int status = command_finish(command, result ? mc_result_text(result) : NULL, error);
    if (status == EXIT_DONE && !mc_result_is_trusted(result))
        status = EXIT_UNTRUSTED;
    mc_result_free(result);
    return status;
}
