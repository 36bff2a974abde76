#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool print(void *context, const char *bytes, size_t length) {
    (void)context;
    return fwrite(bytes, 1, length, stdout) == length;
}

static int predict(command *command, const mc_predict_options *options) {
    unsigned flags = command_flags(command);
    mc_failure **error = &command->error;
    mc_fit *fit = command_open_operand(command, 0);
    mc_prediction *prediction = fit ? mc_fit_predict(fit, options, error) : NULL;
    mc_output output = command_output(command);
    bool is_done =
        prediction &&
        (output.path ? mc_prediction_save(prediction, flags, &output, error)
                     : mc_prediction_write(prediction, flags, (mc_sink){print, NULL}, error));
    mc_output page = command_report_output(command);
    is_done = is_done && (!page.path || mc_prediction_report(prediction, &page, error));
    int status = !is_done                 ? command_finish(command, NULL)
                 : mc_fit_is_trusted(fit) ? EXIT_DONE
                                          : EXIT_UNTRUSTED;
    mc_prediction_free(prediction);

    return status;
}

int command_predict(command *command) {
    const char *ending = strrchr(command->operands[0], '.');
    if (ending && strcasecmp(ending, ".csv") == 0)
        command_misuse(command, "the fit's folder comes first, and then any new data");
    for (const char *const *word = command->operands + 1;
         command->options.command.has_draws && *word; word++)
        if ((*word)[strspn(*word, "0123456789")] == '\0' && access(*word, F_OK) != 0)
            command_misuse(command, "--draws takes no number here: it writes all the fit's draws");
    const mc_data_options *data = &command->options.data;
    mc_predict_options options = command->options.predict;
    options.data = *data->paths || data->assignments ? data : NULL;
    if (command_refuses(command, mc_predict_options_fault(&options)))
        return EXIT_USAGE;
    interrupt_through(command->interrupt);
    int status = predict(command, &options);
    interrupt_through(NULL);
    return status;
}
