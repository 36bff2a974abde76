/* Fits a model through the public header, and prints its summary: fit_from_c MODEL [DATA...] */
#include <mcmcc.h>

#include <stdio.h>

int main(int count, const char **arguments) {
    if (count < 2)
        return 2;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(
        &(mc_model_options){.path = arguments[1], .data.paths = arguments + 2}, &error);
    mc_fit_options options = mc_fit_defaults();
    options.seed = 1;
    mc_fit *fit = model ? mc_fit_run(model, &options, &error) : NULL;
    const char *summary = fit ? mc_fit_summary(fit, 0, &error) : NULL;
    int status = !summary ? 1 : mc_fit_is_trusted(fit) ? 0 : 3;
    if (summary)
        puts(summary);
    else
        (void)fprintf(stderr, "%s\n", mc_failure_message(error));
    mc_failure_free(error);
    mc_fit_free(fit);
    mc_model_free(model);
    return status;
}
