#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/progress.h"
#include "cli/ranks.h"

#include <unistd.h>

typedef struct {
    option draws, threads, checkpoint;
} resume_request;

static int run(command *command, const void *context) {
    const resume_request *request = context;
    mc_resume_options options = {
        .path = command->operands[0],
        .draws = option_int_from_one(command, "--draws", request->draws),
        .threads = option_int_from_one(command, "--threads", request->threads),
        .checkpoint_seconds = option_positive(command, "--checkpoint", request->checkpoint, 0),
        .progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL,
        .listener = command_listener(command),
        .team = command->team};
    if (command->team && !options.threads)
        options.threads = 1;
    if (command->operands[1])
        command_misuse(command, "give one fit; it holds its own model and data");
    if (mc_resume_options_fault(&options))
        command_misuse(command, "%s", mc_resume_options_fault(&options));
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    interrupt_through(command->interrupt);
    bool is_grouped = mc_groups_are_at(options.path, true);
    mc_fit *fit = !is_grouped ? mc_fit_resume(&options, &error) : NULL;
    mc_result *groups =
        is_grouped ? mc_groups_resume(&options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    return groups ? command_finish_result(command, groups, error)
                  : command_finish_fit(command, fit, error);
}

int command_resume(command *command) {
    resume_request request = {0};
    const struct poptOption options[] = {
        OPTION("draws", request.draws, "N", "Go on until each chain has this many draws"),
        OPTION("threads", request.threads, "N", "Number of threads (the cores available)"),
        OPTION("checkpoint", request.checkpoint, "SECONDS", "Time between checkpoints (adapted)"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_RANKS, run, &request);
}
