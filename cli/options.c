#include "cli/command.h"
#include "cli/ranks.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define INCLUDE(table)                                                                             \
    ((struct poptOption){NULL, '\0', POPT_ARG_INCLUDE_TABLE, (void *)(table), 0, NULL, NULL})

void command_misuse(command *command, const char *format, ...) {
    if (command->is_misused)
        return;
    command->is_misused = true;
    ranks_let_leader_speak(command);
    va_list arguments;
    va_start(arguments, format);
    (void)fprintf(stderr, "mcmcc %s: ", command->name);
    (void)vfprintf(stderr, format, arguments);
    (void)fprintf(stderr, "\nUsage: mcmcc %s %s\n'mcmcc %s --help' lists the options.\n",
                  command->name, command->operands_help, command->name);
    va_end(arguments);
}

static void free_values(const struct poptOption *table) {
    for (; table->longName || table->arg; table++) {
        if (table->argInfo == POPT_ARG_INCLUDE_TABLE)
            free_values(table->arg);
        if (table->argInfo != POPT_ARG_ARGV)
            continue;
        option values = *(option *)table->arg;
        for (option value = values; value && *value; value++)
            free((void *)*value);
        free((void *)values);
    }
}

static void list_options(const command *command, const struct poptOption *table) {
    for (; table->longName || table->arg; table++)
        if (table->argInfo == POPT_ARG_INCLUDE_TABLE)
            list_options(command, table->arg);
        else
            command->list_option(command, table);
}

static int parse_and_run(command *command, poptContext parser, unsigned takes, command_body *run,
                         const void *context) {
    int status = poptGetNextOpt(parser);
    command->operands = poptGetArgs(parser);
    if (status < -1) {
        command_misuse(command, "%s: %s", poptBadOption(parser, 0), poptStrerror(status));
    } else if (command->help) {
        char usage[128];
        (void)snprintf(usage, sizeof usage, "%s %s [OPTION...]\n", command->name,
                       command->operands_help);
        poptSetOtherOptionHelp(parser, usage);
        (void)printf("%s\n\n", command->description);
        poptPrintHelp(parser, stdout, 0);
        return EXIT_DONE;
    } else if (!command->operands) {
        command_misuse(command, "no file was given");
    }
    if (command->is_misused)
        return EXIT_USAGE;
    mc_output output = command_output(command), page = command_report_output(command);
    if (output.path && page.path && strcmp(output.path, page.path) == 0) {
        command_misuse(command, "--out and --report name the same file");
        return EXIT_USAGE;
    }
    mc_failure *error = NULL;
    if ((output.path && !mc_output_check(&output, &error)) ||
        (page.path && !mc_output_check(&page, &error)))
        return command_finish(command, NULL, error);
    return takes & TAKES_RANKS ? ranks_run(command, run, context) : run(command, context);
}

int command_parse(command *command, const struct poptOption *own, unsigned takes, command_body *run,
                  const void *context) {
    const struct poptOption shared[][7] = {
        {OPTION("set", command->set, "NAME=VALUE", "Give a data value, in JSON; may be repeated"),
         SWITCH("drop-missing", command->drop_missing, "Drop rows that have a blank predictor"),
         OPTION("decimal", command->decimal, "MARK", "point or comma, if 1,234 leaves it open"),
         OPTION("dates", command->dates, "ORDER", "dmy, mdy or ymd, if the dates leave it open"),
         OPTION("empty-rows", command->empty_rows, "WHAT",
                "skip or blank, in a table of one column"),
         OPTION("totals", command->totals, "WHAT",
                "skip or keep a last row that looks like totals")},
        {OPTION("engine", command->engine, "NAME", "auto (the default), evaluator or native")},
        {OPTION("skip-passes", command->skipped_passes, "A,B", "Leave out these compiler passes")},
        {OPTION("interval", command->interval, "P", "Probability within the interval (0.89)"),
         SWITCH("all", command->all_rows, "Show every row of a long variable"),
         SWITCH("mixing", command->mixing,
                "Add acceptance, autocorrelation and asymptotic variance")},
        {OPTION("out", command->out, "FILE", "Write the result to this new file"),
         SWITCH("force", command->force, "Replace that file if it exists")},
        {OPTION("out", command->file, "FILE", "Write this new file (one named after the fit)"),
         SWITCH("force", command->force, "Replace that file if it exists")},
        {SWITCH("shard", command->shard, "Under MPI, deal the rows among the ranks")},
    };
    const struct poptOption common[] = {
        SWITCH("json", command->json, "Print the result as JSON"),
        {"help", 'h', POPT_ARG_NONE, &command->help, 0, "Show this help", NULL},
        POPT_TABLEEND};
    struct poptOption tables[sizeof shared / sizeof *shared + 3] = {INCLUDE(own)};
    size_t count = 1;
    for (size_t i = 0; i < sizeof shared / sizeof *shared; i++)
        if (takes & 1U << i)
            tables[count++] = INCLUDE(shared[i]);
    tables[count] = INCLUDE(common);
    if (command->list_option) {
        list_options(command, tables);
        return EXIT_DONE;
    }

    poptContext parser =
        poptGetContext(NULL, command->argument_count, command->arguments, tables, 0);
    if (!parser)
        return command_finish(command, NULL, NULL);
    int status = parse_and_run(command, parser, takes, run, context);
    poptFreeContext(parser);
    free_values(tables);
    return status;
}

const char *option_string(option values) {
    while (values && values[1])
        values++;
    return values ? *values : NULL;
}

uint64_t option_count(command *command, const char *name, option values, uint64_t most,
                      uint64_t otherwise) {
    const char *value = option_string(values);
    if (!value)
        return otherwise;
    char *end;
    errno = 0;
    uint64_t count = strtoull(value, &end, 10);
    if (!isdigit((unsigned char)*value) || *end)
        command_misuse(command, "%s takes a whole number in plain digits, not '%s'", name, value);
    else if (errno || count > most)
        command_misuse(command, "%s %s is too large", name, value);
    return count;
}

int option_int(command *command, const char *name, option values, int otherwise) {
    return values ? (int)option_count(command, name, values, INT_MAX, 0) : otherwise;
}

int option_int_from_one(command *command, const char *name, option values) {
    int count = option_int(command, name, values, 0);
    if (values && count == 0)
        command_misuse(command, "%s must be at least 1", name);
    return count;
}

double option_positive(command *command, const char *name, option values, double otherwise) {
    const char *value = option_string(values);
    if (!value)
        return otherwise;
    char *end;
    double number = strtod(value, &end);
    if (*end || !(number > 0 && isfinite(number)))
        command_misuse(command, "%s takes a positive number, such as 0.9, not '%s'", name, value);
    return number;
}

/* Taking only the last list would silently lose the variables of the others. */
const char *option_names(command *command, const char *name, option values) {
    if (values && values[1])
        command_misuse(command, "give %s once, with commas between the names", name);
    return option_string(values);
}

mc_data_options command_data_options(const command *command) {
    return (mc_data_options){
        .paths = command->operands + 1,
        .assignments = command->set,
        .drop_missing = command->drop_missing,
        .decimal = option_string(command->decimal),
        .dates = option_string(command->dates),
        .empty_rows = option_string(command->empty_rows),
        .totals = option_string(command->totals),
    };
}

mc_model_options command_model_options(command *command, mc_use use) {
    mc_model_options options = {
        .path = command->operands[0],
        .data = command_data_options(command),
        .engine = option_string(command->engine),
        .use = use,
        .skipped_passes = option_string(command->skipped_passes),
        .shard = command->shard,
        .team = command->team,
        .listener = command_listener(command),
    };
    if (mc_model_options_fault(&options))
        command_misuse(command, "%s", mc_model_options_fault(&options));
    return options;
}

double command_interval(command *command, double otherwise) {
    double interval = option_positive(command, "--interval", command->interval, otherwise);
    if (interval >= 1)
        command_misuse(command, "--interval must be between 0 and 1, such as 0.95");
    return interval;
}

bool command_open_fits(const command *command, mc_fit **fits, mc_failure **error) {
    for (size_t i = 0; command->operands[i]; i++) {
        fits[i] = mc_fit_open((const char *[]){command->operands[i], NULL}, 0,
                              command_listener(command), error);
        if (!fits[i])
            return false;
    }
    return true;
}
