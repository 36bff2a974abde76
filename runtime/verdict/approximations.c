/* Whether a basis suffices depends on the length that the data choose, so it is judged afterwards,
 * by the median share of the kernel's variance that it misses. */
#include "runtime/model/process.h"
#include "runtime/verdict/advice.h"

#include <string.h>

static void judge_process(diagnosis *diagnosis, const char *name, const model_process *process) {
    for (size_t v = 0; v < diagnosis->draws->variable_count; v++) {
        const draws_variable *missed = &diagnosis->draws->variables[v];
        if (strcmp(missed->name, process->missed) != 0 || !missed->column_count)
            continue;
        double *sorted = diagnosis_sorted(diagnosis, missed->first_column);
        double median = sorted[diagnosis->count / 2];
        job_block_free(diagnosis->job, sorted);
        if (!(median > process->tolerance))
            return;
        advice_add(diagnosis, "give it more basis functions");
        advice_add(diagnosis,
                   "give its length a prior that rules out lengths far shorter or longer "
                   "than the data can show");
        diagnosis_report(diagnosis, "too_few_functions", text_list_of(diagnosis->job, name),
                         "The %s of %s, on line %d, has too few basis functions: they miss %.0f%% "
                         "of its kernel's variance.",
                         process->kind, name, process->line, 100 * median);
    }
}

bool find_poor_approximations(diagnosis *diagnosis) {
    const model *model = diagnosis->origin.model;
    size_t before = diagnosis->problems.count;
    for (size_t v = 0; model && diagnosis->count && v < model->variable_count; v++)
        if (model->variables[v].process && model->variables[v].process->missed)
            judge_process(diagnosis, model->variables[v].name, model->variables[v].process);
    return diagnosis->problems.count > before;
}
