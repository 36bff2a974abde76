#include "cli/command.h"
#include "cli/interrupt.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    option outcomes, seed, threads;
    int is_expected, has_draws, new_levels;
} predict_request;

static bool print(void *context, const char *bytes, size_t length) {
    (void)context;
    return fwrite(bytes, 1, length, stdout) == length;
}

static int predict(const command *command, const mc_predict_options *options, unsigned flags) {
    mc_failure *error = NULL;
    mc_fit *fit = mc_fit_open((const char *[]){command->operands[0], NULL}, 0,
                              command_listener(command), &error);
    mc_prediction *prediction = fit ? mc_fit_predict(fit, options, &error) : NULL;
    mc_output output = command_output(command);
    bool is_done =
        prediction &&
        (output.path ? mc_prediction_save(prediction, flags, &output, &error)
                     : mc_prediction_write(prediction, flags, (mc_sink){print, NULL}, &error));
    int status = !is_done                 ? command_finish(command, NULL, error)
                 : mc_fit_is_trusted(fit) ? EXIT_DONE
                                          : EXIT_UNTRUSTED;
    mc_prediction_free(prediction);
    mc_fit_free(fit);
    return status;
}

static int run(command *command, const void *context) {
    const predict_request *request = context;
    const char *ending = strrchr(command->operands[0], '.');
    if (ending && strcasecmp(ending, ".csv") == 0)
        command_misuse(command, "the fit's folder comes first, and then any new data");
    for (const char *const *word = command->operands + 1; request->has_draws && *word; word++)
        if ((*word)[strspn(*word, "0123456789")] == '\0' && access(*word, F_OK) != 0)
            command_misuse(command, "--draws takes no number here: it writes all the fit's draws");
    mc_data_options data = command_data_options(command);
    mc_predict_options options = {
        .data = command->operands[1] || command->set ? &data : NULL,
        .outcomes = option_names(command, "--outcome", request->outcomes),
        .is_expected = request->is_expected,
        .new_levels = request->new_levels,
        .interval = command_interval(command, 0),
        .seed = option_count(command, "--seed", request->seed, UINT64_MAX, 1),
        .threads = option_int(command, "--threads", request->threads, 0),
    };
    if (mc_predict_options_fault(&options))
        command_misuse(command, "%s", mc_predict_options_fault(&options));
    if (command->is_misused)
        return EXIT_USAGE;
    interrupt_through(command->interrupt);
    int status = predict(command, &options,
                         command_flags(command) | (request->has_draws ? MC_SHOW_DRAWS : 0));
    interrupt_through(NULL);
    return status;
}

int command_predict(command *command) {
    predict_request request = {0};
    const struct poptOption options[] = {
        SWITCH("expected", request.is_expected, "Leave out the noise of observation"),
        SWITCH("draws", request.has_draws, "Write every draw, instead of their summary"),
        SWITCH("new-levels", request.new_levels,
               "Draw a level that the fit never saw from its prior"),
        OPTION("outcome", request.outcomes, "A,B", "Predict only these outcomes"),
        OPTION("interval", command->interval, "P", "Probability within the interval (the fit's)"),
        OPTION("seed", request.seed, "N", "Seed for the draws (1)"),
        OPTION("threads", request.threads, "N", "Number of threads (the cores available)"),
        POPT_TABLEEND};
    return command_parse(command, options, TAKES_MODEL | TAKES_OUT, run, &request);
}
