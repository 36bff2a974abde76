/* What the commands share: reading their options, and printing results and errors. */
#pragma once

#include "interfaces/api/option_table.h"

enum { EXIT_DONE = 0, EXIT_FAULT = 1, EXIT_USAGE = 2, EXIT_UNTRUSTED = 3, EXIT_INTERRUPTED = 130 };

#define COMMAND_HELP "Show this help"

typedef struct command command;

typedef struct {
    const char *name, *operands, *description;
    int (*run)(command *); /* Returns the exit status. */
    bool takes_ranks;      /* It may run under MPI. */
} command_entry;

/* Ends with an entry that has no name. */
extern const command_entry commands[];

struct command {
    const command_entry *entry;
    int argument_count;
    const char **arguments;
    mc_interrupt *interrupt; /* That of every listener. */

    /* These are set by command_run. */
    const char **operands; /* At least one, then NULL. */
    const char **inputs;   /* The operands and the files of --data. A result is as private. */
    option_values options; /* As given, or else the command's defaults. */
    struct given *given;   /* What was typed, for each row of the table. */
    const mc_team *team;   /* NULL unless there are other ranks. */
    char misuse[512];

    /* What the command makes, which is freed for it. */
    mc_model *model;
    mc_fit **fits; /* There is room for one for each operand. They end with NULL. */
    mc_result *result;
    mc_failure *error;
};

/* Reads the options, and runs the command unless they are wrong or ask for help. Returns the exit
 * status. */
int command_run(command *command);
bool command_takes(const command_entry *entry, const option *row);
bool command_was_given(const command *command, const char *name);

/* Notes the first wrong use of a command, for command_run to report, and returns EXIT_USAGE. */
int command_misuse(command *command, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same for what an mc_..._options_fault gives. Returns whether the command is misused. */
bool command_refuses(command *command, const char *fault);

/* It is silent on the ranks that only help. */
mc_listener command_listener(const command *command);
unsigned command_flags(const command *command);

/* Opens one operand as the fit with that number. Returns NULL after a failure. */
mc_fit *command_open_operand(command *command, size_t number);

/* From --out and --force. */
mc_output command_output(const command *command);
/* From --report and --force. */
mc_output command_report_output(const command *command);

/* Prints the text or, if that is NULL, the command's error; with neither, memory ran out. After a
 * misuse it prints nothing. Returns the exit status. */
int command_finish(command *command, const char *text);
/* The same for the summary of the command's first fit, and for its result. */
int command_finish_fit(command *command);
int command_finish_result(command *command);

/* Whether the file descriptor is a terminal that understands escape codes. */
bool command_is_terminal(int descriptor);

int command_cmdstan(command *command);
int command_manual(command *command);
int command_fit(command *command);
int command_resume(command *command);
int command_draft(command *command);
int command_check(command *command);
int command_logp(command *command);
int command_emit(command *command);
int command_optimize(command *command);
int command_markov(command *command);
int command_summary(command *command);
int command_export(command *command);
int command_simulate(command *command);
int command_calibrate(command *command);
int command_predict(command *command);
int command_compare(command *command);
int command_loo(command *command);
int command_report(command *command);
