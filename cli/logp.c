#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    option point;
    int is_timed;
} logp_request;

static int report(const command *command, mc_model *model, const logp_request *request) {
    double *position = calloc(mc_model_dimension(model) + 1, sizeof *position);
    mc_failure *error = NULL;
    const char *result = NULL;
    if (position && mc_model_read_point(model, option_string(request->point), position, &error))
        result = mc_model_report_density(model, position, request->is_timed, &error);
    free(position);
    return command_finish(command, result, error);
}

static int run(command *command, const void *context) {
    const logp_request *request = context;
    mc_model_options options = command_model_options(command, MC_USE_DENSITY);
    /* A long fit would run on native code, and the time must not mix two engines. */
    if (request->is_timed && (!options.engine || strcmp(options.engine, "auto") == 0))
        options.engine = "native";
    if (!request->point)
        command_misuse(command, "--at must name a JSON file that holds the point");
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(&options, &error);
    int status = model ? report(command, model, request) : command_finish(command, NULL, error);
    mc_model_free(model);
    return status;
}

int command_logp(command *command) {
    logp_request request = {0};
    const struct poptOption options[] = {
        OPTION("at", request.point, "POINT.json",
               "An array of unconstrained values, or an object of values by name"),
        SWITCH("time", request.is_timed, "Add the nanoseconds that a gradient takes"),
        POPT_TABLEEND};
    return command_parse(command, options,
                         TAKES_MODEL | TAKES_ENGINE | TAKES_PASSES | TAKES_OUT | TAKES_SHARD |
                             TAKES_RANKS,
                         run, &request);
}
