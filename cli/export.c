#include "cli/command.h"
#include "cli/interrupt.h"

typedef struct {
    option to, seed;
    int omits_outcomes;
} export_request;

static int run(command *command, const void *context) {
    const export_request *request = context;
    mc_export_options options = {
        .format = option_string(request->to),
        .output = command_output(command),
        .seed = option_count(command, "--seed", request->seed, UINT64_MAX, 1),
        .omits_outcomes = request->omits_outcomes,
    };
    if (mc_export_options_fault(&options))
        command_misuse(command, "%s", mc_export_options_fault(&options));
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open(command->operands, 0, command_listener(command), &error);
    interrupt_through(command->interrupt);
    mc_result *result = fit ? mc_fit_export(fit, &options, command_flags(command), &error) : NULL;
    interrupt_through(NULL);
    int status = command_finish_result(command, result, error);
    mc_fit_free(fit);
    return status;
}

int command_export(command *command) {
    export_request request = {0};
    const struct poptOption options[] = {
        OPTION("to", request.to, "FORMAT", "netcdf, for ArviZ; or pymc, for a script"),
        OPTION("seed", request.seed, "N", "Seed for the predictive draws or the script (1)"),
        SWITCH("no-outcomes", request.omits_outcomes,
               "netcdf: leave out the groups with a value for each row"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_FILE, run, &request);
}
