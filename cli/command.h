/* What the commands share: reading their options, and printing results and errors. */
#pragma once

#include "mcmcc.h"

#include <popt.h>

enum { EXIT_DONE = 0, EXIT_FAULT = 1, EXIT_USAGE = 2, EXIT_UNTRUSTED = 3, EXIT_INTERRUPTED = 130 };

/* Every option is read as a list of strings, so that a message about a value can name the option.
 * The last one given counts, unless the option is one that repeats. */
typedef const char **option;

/* The manual page and the completions are made from these. A help text that starts in lower case
 * starts with the option's choices, as "a, b or c". */
#define OPTION(name, target, placeholder, help)                                                    \
    { name, '\0', POPT_ARG_ARGV, (void *)&(target), 0, help, placeholder }
#define SWITCH(name, target, help)                                                                 \
    { name, '\0', POPT_ARG_NONE, &(target), 0, help, NULL }

#define REPORT_OPTION(command)                                                                     \
    OPTION("report", (command)->report, "FILE", "Also write this HTML page of plots")

typedef struct command {
    const char *name, *operands_help, *description;
    int argument_count;
    const char **arguments;
    mc_interrupt *interrupt; /* That of every listener. */
    /* If set, command_parse does nothing but call this with each option. */
    void (*list_option)(const struct command *command, const struct poptOption *option);

    /* These are set by command_parse. */
    const char **operands; /* At least one, then NULL. */
    int json, drop_missing, all_rows, mixing, help;
    option set, decimal, dates, empty_rows, totals, engine, skipped_passes, interval, out;
    option file;   /* The --out of a command that makes a file, and prints only a note of it. */
    option report; /* The path of an HTML page to write as well. */
    int force;
    int shard;
    const mc_team *team; /* NULL unless there are other ranks. */
    bool is_misused;
} command;

/* The sets of shared options that a command takes. */
enum {
    TAKES_MODEL = 1,
    TAKES_ENGINE = 2,
    TAKES_PASSES = 4,
    TAKES_TABLE = 8,
    TAKES_OUT = 16,
    TAKES_FILE = 32,
    TAKES_SHARD = 64,
    TAKES_RANKS = 128 /* It has no options, and lets the command run under MPI. */
};

typedef int command_body(command *command, const void *context);

/* Reads the options, and calls run unless they are wrong or ask for help. Returns the exit status.
 */
int command_parse(command *command, const struct poptOption *own, unsigned takes, command_body *run,
                  const void *context);

/* Reports the first wrong use of a command, and marks it misused. */
void command_misuse(command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each returns its last argument if the option was not given, and marks a bad value as misuse. */
const char *option_string(option values);
uint64_t option_count(command *command, const char *name, option values, uint64_t most,
                      uint64_t otherwise);
int option_int(command *command, const char *name, option values, int otherwise);
double option_positive(command *command, const char *name, option values, double otherwise);
/* It refuses zero, which stands for an option that was not given. */
int option_int_from_one(command *command, const char *name, option values);

/* A list of names, which may be given only once. */
const char *option_names(command *command, const char *name, option values);

/* The data are the operands after the first. */
mc_data_options command_data_options(const command *command);
mc_model_options command_model_options(command *command, mc_use use);
double command_interval(command *command, double otherwise);
/* It is silent on the ranks that only help. */
mc_listener command_listener(const command *command);
unsigned command_flags(const command *command);

/* Opens each operand as a fit of its own. The caller frees the fits, even after a failure. */
bool command_open_fits(const command *command, mc_fit **fits, mc_failure **error);

/* From --out and --force. */
mc_output command_output(const command *command);
/* From --report and --force. */
mc_output command_report_output(const command *command);

/* Prints the result or, if that is NULL, the error, which it frees; with neither, memory ran out.
 * Returns the exit status. */
int command_finish(const command *command, const char *result, mc_failure *error);
/* The same for a fit's summary. It frees the fit, which may be NULL. */
int command_finish_fit(const command *command, mc_fit *fit, mc_failure *error);
/* Likewise for a result. */
int command_finish_result(const command *command, mc_result *result, mc_failure *error);

/* Whether the file descriptor is a terminal that understands escape codes. */
bool command_is_terminal(int descriptor);

typedef struct {
    const char *name, *operands, *description;
    int (*run)(command *);
} command_entry;

/* Ends with an entry that has no name. */
extern const command_entry commands[];

int command_manual(command *command);
int command_fit(command *command);
int command_resume(command *command);
int command_check(command *command);
int command_logp(command *command);
int command_emit(command *command);
int command_optimize(command *command);
int command_markov(command *command);
int command_summary(command *command);
int command_export(command *command);
int command_simulate(command *command);
int command_predict(command *command);
int command_compare(command *command);
int command_loo(command *command);
int command_report(command *command);
