#include "interfaces/cli/command.h"

#include <stdlib.h>
#include <string.h>

/* Returns memory to free. The count stays zero if the option was not given or memory is short. */
static double *read_numbers(command *command, const char *name, const char *list, size_t *count) {
    double *numbers = list ? calloc(strlen(list) / 2 + 1, sizeof *numbers) : NULL;
    for (const char *next = list; numbers && !*command->misuse;) {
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

int command_markov(command *command) {
    const command_options *own = &command->options.command;
    mc_markov_options options = command->options.markov;
    options.path = command->operands[0];
    options.has_steps = command_was_given(command, "steps");
    options.listener = command_listener(command);
    if (command->operands[1])
        command_misuse(command, "give one file; to compare it with another, use --versus");
    double *target = read_numbers(command, "--target", own->target, &options.target_count);
    double *function = read_numbers(command, "--function", own->function, &options.function_count);
    options.target = target;
    options.function = function;
    bool lacks_memory = (own->target && !target) || (own->function && !function);
    if (!lacks_memory && !command_refuses(command, mc_markov_options_fault(&options)))
        command->result = mc_markov_analyse(&options, command_flags(command), &command->error);
    free(target);
    free(function);
    return command_finish_result(command);
}
