/* The commands that start from a model and its data. */
#include "interfaces/cli/command.h"

#include "interfaces/cli/interrupt.h"
#include "interfaces/cli/progress.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The model is the first operand, and its data are the rest. It notes any misuse. */
static mc_model_options read_model_options(command *command, mc_use use) {
    mc_model_options options = command->options.model;
    options.path = command->operands[0];
    options.data = command->options.data;
    options.use = use;
    options.team = command->team;
    options.listener = command_listener(command);
    command_refuses(command, mc_model_options_fault(&options));
    return options;
}

/* NULL after a misuse or a failure. */
static mc_model *open_model(command *command, const mc_model_options *options) {
    return command->model = *command->misuse ? NULL : mc_model_open(options, &command->error);
}

static int describe(command *command, const char *(*write)(mc_model *, unsigned, mc_failure **)) {
    mc_model_options options = read_model_options(command, MC_USE_CHECK);
    options.engine = "evaluator";
    mc_model *model = open_model(command, &options);
    return command_finish(command,
                          model ? write(model, command_flags(command), &command->error) : NULL);
}

int command_draft(command *command) {
    mc_draft_options options = command->options.draft;
    options.formula = command->operands[0];
    options.data = command->options.data;
    options.listener = command_listener(command);
    if (!command_refuses(command, mc_draft_options_fault(&options)))
        command->result = mc_draft(&options, command_flags(command), &command->error);
    return command_finish_result(command);
}

int command_check(command *command) {
    return describe(command, mc_model_describe);
}

int command_emit(command *command) {
    return describe(command, mc_model_emit);
}

int command_logp(command *command) {
    const command_options *own = &command->options.command;
    mc_model_options options = read_model_options(command, MC_USE_DENSITY);
    /* A long fit would run on native code, and the time must not mix two engines. */
    if (own->is_timed && (!options.engine || strcmp(options.engine, "auto") == 0))
        options.engine = "native";
    if (!own->point)
        command_misuse(command, "--at must name a JSON file that holds the point");
    mc_model *model = open_model(command, &options);
    double *position = model ? calloc(mc_model_dimension(model) + 1, sizeof *position) : NULL;
    const char *result = NULL;
    if (position && mc_model_read_point(model, own->point, position, &command->error))
        result = mc_model_report_density(model, position, own->is_timed, &command->error);
    free(position);
    return command_finish(command, result);
}

int command_optimize(command *command) {
    mc_model_options options = read_model_options(
        command, command->options.command.is_likelihood ? MC_USE_LIKELIHOOD : MC_USE_MODE);
    options.seed = command_was_given(command, "seed") ? options.seed : 1;
    if (open_model(command, &options))
        command->result = mc_model_optimize(command->model, command->options.fit.init_path,
                                            command_flags(command), &command->error);
    return command_finish_result(command);
}

int command_simulate(command *command) {
    mc_fit_options options = command->options.fit;
    options.save = true;
    mc_model_options model_options = read_model_options(command, MC_USE_SIMULATE);
    model_options.seed = options.seed;
    model_options.data.threads = options.threads;
    command_refuses(command, mc_fit_options_fault(&options));
    interrupt_through(command->interrupt);
    if (open_model(command, &model_options))
        *command->fits = mc_model_simulate(command->model, &options, &command->error);
    interrupt_through(NULL);
    return command_finish_fit(command);
}

int command_calibrate(command *command) {
    mc_fit_options options = command->options.fit;
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    mc_model_options model_options = read_model_options(command, MC_USE_SIMULATE);
    model_options.seed = options.seed;
    model_options.data.threads = options.threads;
    mc_calibrate_options own = command->options.calibrate;
    mc_output page = command_report_output(command);
    own.report = page.path ? &page : NULL;
    /* The call writes the page, with the privacy of every file that the model includes. */
    command->options.command.page = NULL;
    command_refuses(command, mc_fit_options_fault(&options));
    interrupt_through(command->interrupt);
    if (open_model(command, &model_options))
        command->result = mc_model_calibrate(command->model, &options, &own, command_flags(command),
                                             &command->error);
    interrupt_through(NULL);
    return command_finish_result(command);
}

int command_fit(command *command) {
    mc_fit_options options = command->options.fit;
    if (command->team && !command_was_given(command, "threads"))
        options.threads = 1;
    options.save = true;
    options.progress = command_is_terminal(STDERR_FILENO) ? progress_show : NULL;
    mc_model_options model_options = read_model_options(command, MC_USE_FIT);
    model_options.seed = options.seed;
    model_options.data.threads = options.threads;
    command_refuses(command, mc_fit_options_fault(&options));
    mc_model *model = open_model(command, &model_options);
    interrupt_through(command->interrupt);
    if (model && model_options.by)
        command->result =
            mc_model_fit_groups(model, &options, command_flags(command), &command->error);
    else if (model)
        *command->fits = mc_fit_run(model, &options, &command->error);
    interrupt_through(NULL);
    return command->result ? command_finish_result(command) : command_finish_fit(command);
}
