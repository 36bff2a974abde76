#include "runtime/optimum/estimation.h"

#include "base/blas.h"
#include "runtime/ensemble/start.h"

#include <lapacke.h>
#include <math.h>

enum { STARTS = 4, MOST_NAMED = 4 };

const model *estimation_continuous_form(job *job, const model *model) {
    if (!model->dimension)
        job_fail(job, "error: the model has no continuous parameter to optimise");
    if (model->discrete_count && !(model = model->sum_out(job, model)))
        job_fail(job, "error: the model's discrete parameters cannot be summed out, so it has no "
                      "gradient to follow\nUse 'mcmcc fit'.");
    return model;
}

void estimation_check(job *job, const chain *chain) {
    if (chain_must_stop(chain))
        job_fail(job, "%s", chain->has_failed ? chain->model->explain(chain->work) : "interrupted");
}

bool estimation_start(job *job, chain *chain, random_stream *random, const optimum_options *options,
                      int number) {
    if (number == (options->initial ? 1 : STARTS))
        return false;
    bool is_started = start_find(chain, random, options->initial, NULL);
    estimation_check(job, chain);
    if (!is_started && number == 0)
        job_fail(job, "%s\nNo starting point has a finite density; give %s with --init.",
                 chain->model->explain(chain->work), options->initial ? "another" : "one");
    return is_started;
}

void estimation_diagonalise(job *job, double *matrix, size_t count, double *eigenvalues) {
    blas_require(job);
    int status =
        LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'U', (int)count, matrix, (int)count, eigenvalues);
    job_require_memory(job, status != LAPACK_WORK_MEMORY_ERROR);
    if (status)
        job_fail(job, "error: the Hessian's eigenvalues could not be found");
}

const char *estimation_take_marked(job *job, const model *model, const draws *layout,
                                   bool *is_marked) {
    text names = {0};
    size_t count = 0;
    for (size_t c = 0; c < layout->column_count; c++) {
        const draws_column *column = &layout->columns[c];
        bool *mark = &is_marked[draws_output_place(layout, c)];
        if (*mark && variable_is_continuous(&model->variables[column->variable]) &&
            count++ < MOST_NAMED)
            text_append(job, &names, "%s%s", count > 1 ? ", " : "", column->label);
        *mark = false;
    }
    if (count > MOST_NAMED)
        text_append(job, &names, " and %zu more", count - MOST_NAMED);
    return names.characters;
}

static double root_at(const double *variances, size_t place) {
    return variances ? sqrt(variances[place]) : NAN;
}

/* With discrete parameters summed out, whatever is derived may rest on a random draw of them. */
void estimation_list_estimates(job *job, const model *model, const draws *layout,
                               const output_estimates *rows, optimum *result) {
    for (size_t c = 0; c < layout->column_count; c++) {
        const draws_column *column = &layout->columns[c];
        size_t j = draws_output_place(layout, c);
        if (!model->drawn_log_probability ||
            variable_is_continuous(&model->variables[column->variable]))
            LIST_PUSH(job, result->estimates,
                      (point_estimate){column->name, column->label, rows->values[j],
                                       root_at(rows->variances, j),
                                       root_at(rows->conditional_variances, j)});
    }
}

void estimation_add_notes(job *job, const model *model, bool is_on_boundary, bool has_rivals,
                          optimum *result) {
    if (is_on_boundary)
        LIST_PUSH(
            job, result->notes,
            "The optimum is on the edge of the support, where a value has no standard error.");
    if (model->drawn_log_probability)
        LIST_PUSH(job, result->notes, "The discrete parameters were summed out.");
    if (has_rivals)
        LIST_PUSH(job, result->notes,
                  "Some starts ended lower, so there may be several local optima. This is the "
                  "highest found; try another --seed, or --init.");
}
