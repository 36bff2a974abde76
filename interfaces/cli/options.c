/* Reads a command's options, as the table describes them. */
#include "interfaces/cli/command.h"
#include "interfaces/cli/ranks.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <popt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Every value is read as a list of strings, so that a message about it can name the option. */
typedef struct given {
    const char **values;
    int is_on;
} given;

int command_misuse(command *command, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!*command->misuse)
        (void)vsnprintf(command->misuse, sizeof command->misuse, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

bool command_refuses(command *command, const char *fault) {
    if (fault)
        command_misuse(command, "%s", fault);
    return *command->misuse;
}

static int report_misuse(const command *command) {
    const char *name = command->entry->name;
    ranks_let_leader_speak(command);
    (void)fprintf(stderr,
                  "mcmcc %s: %s\nUsage: mcmcc %s %s\n'mcmcc %s --help' lists the options.\n", name,
                  command->misuse, name, command->entry->operands, name);
    return EXIT_USAGE;
}

bool command_takes(const command_entry *entry, const option *row) {
    return !row->is_python_only && option_is_for(row, entry->name);
}

bool command_was_given(const command *command, const char *name) {
    const given *typed = command->given;
    for (const option *row = option_table; row->name; row++, typed++)
        if ((typed->values || typed->is_on) && strcmp(row->name, name) == 0)
            return true;
    return false;
}

static void read_count(command *command, const option *row, const char *value, void *member) {
    char *end;
    errno = 0;
    uint64_t count = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end)
        command_misuse(command, "--%s takes a whole number in plain digits, not '%s'", row->name,
                       value);
    else if (errno || (row->type != OPTION_UNSIGNED && count > INT_MAX))
        command_misuse(command, "--%s %s is too large", row->name, value);
    else if (row->type == OPTION_UNSIGNED)
        *(uint64_t *)member = count;
    else
        option_set_number(row, member, (double)count);
}

static void read_real(command *command, const option *row, const char *value, double *member) {
    char *end;
    *member = strtod(value, &end);
    if (*end || !(*member > 0 && isfinite(*member)))
        command_misuse(command, "--%s takes a positive number, such as 0.9, not '%s'", row->name,
                       value);
}

static void read_option(command *command, const option *row, given typed) {
    void *member = (char *)&command->options + row->part_offset + row->offset;
    if (typed.is_on)
        *(bool *)member = true;
    if (!typed.values)
        return;
    const char **last = typed.values;
    while (last[1])
        last++;
    command_refuses(command, last > typed.values ? row->if_twice : NULL);
    if (row->type == OPTION_TEXTS)
        *(const char *const **)member = typed.values;
    else if (row->type == OPTION_TEXT)
        *(const char **)member = *last;
    else if (row->type == OPTION_REAL)
        read_real(command, row, *last, member);
    else
        read_count(command, row, *last, member);
    command_refuses(command, option_is_valid(row, member) ? NULL : row->fault);
}

/* Runs after the ranks have joined, so that only one of them reports a usage error. */
static int run_unless_misused(command *command) {
    int status = *command->misuse ? EXIT_USAGE : command->entry->run(command);
    mc_result_free(command->result);
    for (mc_fit **fit = command->fits; *fit; fit++)
        mc_fit_free(*fit);
    mc_model_free(command->model);
    return status == EXIT_USAGE ? report_misuse(command) : status;
}

static void list_inputs(command *command) {
    const char *const *lists[] = {command->operands, command->options.command.new_rows};
    const char **next = command->inputs;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const char *const *path = lists[i]; path && *path; path++)
            *next++ = *path;
}

static int read_and_run(command *command) {
    option_values *options = &command->options;
    options->fit = mc_fit_defaults();
    options->loo = mc_loo_defaults();
    options->fit.seed = options->markov.seed = mc_random_seed();
    options->predict.seed = options->export.seed = 1;
    options->data.paths = command->operands + 1;
    for (size_t i = 0; option_table[i].name; i++)
        read_option(command, &option_table[i], command->given[i]);
    list_inputs(command);

    mc_output output = command_output(command), page = command_report_output(command);
    if (output.path && page.path && strcmp(output.path, page.path) == 0)
        command_misuse(command, "--out and --report name the same file");

    if (!*command->misuse && ((output.path && !mc_output_check(&output, &command->error)) ||
                              (page.path && !mc_output_check(&page, &command->error))))
        return command_finish(command, NULL);
    return command->entry->takes_ranks ? ranks_run(command, run_unless_misused)
                                       : run_unless_misused(command);
}

static int parse_and_run(command *command, poptContext parser, const int *wants_help) {
    const command_entry *entry = command->entry;
    int status = poptGetNextOpt(parser);
    command->operands = poptGetArgs(parser);
    if (status < -1) {
        command_misuse(command, "%s: %s", poptBadOption(parser, 0), poptStrerror(status));
    } else if (*wants_help) {
        char usage[128];
        (void)snprintf(usage, sizeof usage, "%s %s [OPTION...]\n", entry->name, entry->operands);
        poptSetOtherOptionHelp(parser, usage);
        (void)printf("%s\n\n", entry->description);
        poptPrintHelp(parser, stdout, 0);
        return EXIT_DONE;
    } else if (!command->operands) {
        command_misuse(command, "no file was given");
    }
    return *command->misuse ? report_misuse(command) : read_and_run(command);
}

int command_run(command *command) {
    given typed[OPTION_MOST_ROWS] = {0};
    struct poptOption table[OPTION_MOST_ROWS + 1] = {0}, *next = table;
    for (size_t i = 0; option_table[i].name; i++) {
        const option *row = &option_table[i];
        bool is_switch = row->type == OPTION_SWITCH;
        if (command_takes(command->entry, row))
            *next++ =
                (struct poptOption){row->name,
                                    '\0',
                                    is_switch ? POPT_ARG_NONE : POPT_ARG_ARGV,
                                    is_switch ? (void *)&typed[i].is_on : (void *)&typed[i].values,
                                    0,
                                    row->help,
                                    row->placeholder};
    }
    int wants_help = 0;
    *next = (struct poptOption){"help", 'h', POPT_ARG_NONE, &wants_help, 0, COMMAND_HELP, NULL};
    poptContext parser =
        poptGetContext(NULL, command->argument_count, command->arguments, table, 0);
    command->fits = (mc_fit **)calloc((size_t)command->argument_count, sizeof(mc_fit *));
    command->inputs = (const char **)calloc((size_t)command->argument_count, sizeof(char *));
    command->given = typed;
    int status = parser && command->fits && command->inputs
                     ? parse_and_run(command, parser, &wants_help)
                     : command_finish(command, NULL);
    command->given = NULL;
    mc_failure_free(command->error);
    free((void *)command->fits);
    free((void *)command->inputs);
    poptFreeContext(parser);
    for (size_t i = 0; option_table[i].name; i++) {
        for (const char **value = typed[i].values; value && *value; value++)
            free((void *)*value);
        free((void *)typed[i].values);
    }
    return status;
}

mc_fit *command_open_operand(command *command, size_t number) {
    const char *paths[] = {command->operands[number], NULL};
    return command->fits[number] =
               mc_fit_open(paths, 0, command_listener(command), &command->error);
}
