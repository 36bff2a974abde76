/* The commands that start from saved fits, apart from `predict`. */
#include "interfaces/cli/command.h"

#include "interfaces/cli/interrupt.h"
#include "interfaces/cli/progress.h"

#include <string.h>
#include <unistd.h>

/* Opens all the operands as one fit. */
static mc_fit *open_fit(command *command) {
    return *command->fits = mc_fit_open(command->operands, command->options.command.interval,
                                        command_listener(command), &command->error);
}

/* Opens each operand as a fit of its own. Returns their count, or zero after a failure. */
static size_t open_each(command *command) {
    size_t count = 0;
    for (; command->operands[count]; count++)
        if (!command_open_operand(command, count))
            return 0;
    return count;
}

int command_resume(command *command) {
    mc_resume_options options = command->options.resume;
    options.path = command->operands[0];
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    options.listener = command_listener(command);
    options.team = command->team;
    if (command->team && !options.threads)
        options.threads = 1;
    if (command->operands[1])
        command_misuse(command, "give one fit; it holds its own model and data");
    if (command_refuses(command, mc_resume_options_fault(&options)))
        return EXIT_USAGE;
    interrupt_through(command->interrupt);
    if (mc_groups_are_at(options.path, true))
        command->result = mc_groups_resume(&options, command_flags(command), &command->error);
    else
        *command->fits = mc_fit_resume(&options, &command->error);
    interrupt_through(NULL);
    return command->result ? command_finish_result(command) : command_finish_fit(command);
}

int command_summary(command *command) {
    if (open_fit(command) || command->operands[1] || !mc_groups_are_at(command->operands[0], false))
        return command_finish_fit(command);
    mc_failure_free(command->error);
    command->error = NULL;
    if (command->options.command.interval > 0 || command->options.command.mixing)
        return command_misuse(command,
                              "a fit made with --by keeps no draws for --interval or --mixing");
    command->result = mc_groups_open(command->operands[0], command_flags(command),
                                     command_listener(command), &command->error);
    return command_finish_result(command);
}

int command_report(command *command) {
    mc_output output = command_output(command);
    mc_report_options options = command->options.report;
    options.output = &output;
    mc_fit *fit = open_fit(command);
    interrupt_through(command->interrupt);
    if (fit)
        command->result = mc_fit_report(fit, &options, command_flags(command), &command->error);
    interrupt_through(NULL);
    return command_finish_result(command);
}

int command_export(command *command) {
    mc_export_options options = command->options.export;
    options.output = command_output(command);
    if (command_refuses(command, mc_export_options_fault(&options)))
        return EXIT_USAGE;
    mc_fit *fit = open_fit(command);
    interrupt_through(command->interrupt);
    if (fit)
        command->result = mc_fit_export(fit, &options, command_flags(command), &command->error);
    interrupt_through(NULL);
    return command_finish_result(command);
}

int command_compare(command *command) {
    if (!command->operands[1] || command->operands[2])
        return command_misuse(command, "give two fits; a run's Stan CSV files go in one folder");
    if (open_each(command))
        command->result = mc_fit_compare(command->fits[0], command->fits[1], command_flags(command),
                                         &command->error);
    return command_finish_result(command);
}

int command_loo(command *command) {
    mc_data_options data = command->options.data;
    data.paths = command->options.command.new_rows;
    mc_loo_options options = command->options.loo;
    options.data = data.paths ? &data : NULL;
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    for (const option *row = option_table; row->name && !options.data; row++)
        if (strcmp(row->part, "data") == 0 && command_was_given(command, row->name))
            command_misuse(command, "--%s is for reading the new rows of --data", row->name);
    if (command_refuses(command, mc_loo_options_fault(&options)))
        return EXIT_USAGE;
    size_t count = open_each(command);
    interrupt_through(command->interrupt);
    if (count)
        command->result = mc_fit_cross_validate(command->fits, NULL, count, &options,
                                                command_flags(command), &command->error);
    interrupt_through(NULL);
    return command_finish_result(command);
}
