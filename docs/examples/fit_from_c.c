/* Fits a model through the public header, and prints the mean of each column.
 * Usage: fit_from_c MODEL [DATA...] */
#include <mcmcc.h>

#include <stdio.h>
#include <stdlib.h>

static bool print_means(const mc_fit *fit) {
    size_t count = mc_fit_chain_count(fit) * mc_fit_draw_count(fit);
    double *values = calloc(count, sizeof *values);
    if (!values)
        return false;
    for (size_t column = 0; column < mc_fit_column_count(fit); column++) {
        mc_fit_copy_column(fit, column, values);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += values[i];
        printf("%s %g\n", mc_fit_column_name(fit, column), sum / (double)count);
    }
    free(values);
    return true;
}

int main(int count, const char **arguments) {
    if (count < 2)
        return 2;
    mc_failure *error = NULL;
    mc_model *model = mc_model_open(
        &(mc_model_options){.path = arguments[1], .data_paths = arguments + 2}, &error);
    mc_fit_options options = mc_fit_defaults();
    options.seed = 1;
    mc_fit *fit = model ? mc_fit_run(model, &options, &error) : NULL;
    mc_model_free(model);
    if (!fit) {
        (void)fprintf(stderr, "%s\n", mc_failure_message(error));
        mc_failure_free(error);
        return 1;
    }
    bool is_good = print_means(fit) && mc_fit_is_trusted(fit);
    mc_fit_free(fit);
    return is_good ? 0 : 3;
}
