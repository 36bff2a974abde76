#include "cli/command.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    option steps, start, simulate, seed, function, target, accept, versus, damping;
    int is_edge_list, is_directed;
} markov_request;

/* Returns memory to free. The count stays zero if the option was not given or memory is short. */
static double *read_numbers(command *command, const char *name, option values, size_t *count) {
    const char *list = option_string(values);
    double *numbers = list ? calloc(strlen(list) / 2 + 1, sizeof *numbers) : NULL;
    for (const char *next = list; numbers && !command->is_misused;) {
        char *end;
        numbers[(*count)++] = strtod(next, &end);
        bool is_number = end > next;
        end += strspn(end, " ");
        if (!is_number || (*end && *end != ','))
            command_misuse(command, "%s takes a number for each state, such as 1,0.5,2, not '%s'",
                           name, list);
        if (!*end)
            break;
        next = end + 1;
    }
    return numbers;
}

static int analyse(command *command, const mc_markov_options *options) {
    if (mc_markov_options_fault(options))
        command_misuse(command, "%s", mc_markov_options_fault(options));
    if (command->is_misused)
        return EXIT_USAGE;
    mc_failure *error = NULL;
    mc_result *result = mc_markov_analyse(options, command_flags(command), &error);
    return command_finish_result(command, result, error);
}

static int run(command *command, const void *context) {
    const markov_request *request = context;
    mc_markov_options options = {
        .path = command->operands[0],
        .decimal = option_string(command->decimal),
        .is_edge_list = request->is_edge_list,
        .is_directed = request->is_directed,
        .damping = option_positive(command, "--damping", request->damping, 0),
        .accept = option_string(request->accept),
        .has_steps = request->steps != NULL,
        .steps = option_count(command, "--steps", request->steps, UINT64_MAX, 0),
        .start = option_string(request->start),
        .simulated_steps = option_count(command, "--simulate", request->simulate, UINT64_MAX, 0),
        .seed = option_count(command, "--seed", request->seed, UINT64_MAX, mc_random_seed()),
        .versus_path = option_string(request->versus),
        .listener = command_listener(command),
    };
    if (command->operands[1])
        command_misuse(command, "give one file; to compare it with another, use --versus");
    if (request->simulate && !options.simulated_steps)
        command_misuse(command, "--simulate needs at least one step");
    double *target = read_numbers(command, "--target", request->target, &options.target_count);
    double *function =
        read_numbers(command, "--function", request->function, &options.function_count);
    options.target = target;
    options.function = function;
    bool lacks_memory = (request->target && !target) || (request->function && !function);
    int status = lacks_memory ? command_finish(command, NULL, NULL) : analyse(command, &options);
    free(target);
    free(function);
    return status;
}

int command_markov(command *command) {
    markov_request request = {0};
    const struct poptOption options[] = {
        OPTION("steps", request.steps, "N", "The N-step matrix, or the distribution from --start"),
        OPTION("start", request.start, "STATE", "Where --steps and --simulate begin"),
        OPTION("simulate", request.simulate, "N", "The frequencies in a path of N steps"),
        OPTION("seed", request.seed, "N", "Seed for that path (random)"),
        OPTION("function", request.function, "1,0,0", "Its expectation and asymptotic variance"),
        OPTION("target", request.target, "1,3,2", "Take the file as a proposal for these weights"),
        OPTION("accept", request.accept, "RULE", "metropolis (the default) or barker"),
        OPTION("versus", request.versus, "Q.csv", "Compare with this matrix in Peskun's order"),
        SWITCH("edges", request.is_edge_list, "Take the file as a graph's edge list"),
        SWITCH("directed", request.is_directed, "Follow each edge one way only"),
        OPTION("damping", request.damping, "P", "PageRank: follow an edge with this probability"),
        OPTION("decimal", command->decimal, "MARK", "point or comma, if 1,234 leaves it open"),
        SWITCH("all", command->all_rows, "Show every state"),
        REPORT_OPTION(command),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_OUT, run, &request);
}
