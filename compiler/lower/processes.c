#include "compiler/lower/processes.h"

#include "base/dates.h"
#include "base/printable.h"
#include "runtime/data/labels.h"
#include "runtime/model/process.h"

#include <string.h>

/* A week is shown as its Monday. */
static const char *input_label(job *job, input_calendar calendar, double input) {
    if (calendar == CALENDAR_NONE)
        return printable_number(job, input + 0.0);
    if (calendar == CALENDAR_MONTHS) {
        int months = (int)input + 12 * 1970;
        return job_format(job, "%04d-%02d", months / 12, months % 12 + 1);
    }
    return dates_text(job, calendar == CALENDAR_WEEKS ? 7 * input - 3 : input);
}

static input_calendar calendar_named(const char *name) {
    static const char *const names[] = {"", "days", "weeks", "months"};
    return name ? (input_calendar)text_place(name, names, COUNT_OF(names)) : CALENDAR_NONE;
}

static const label_set *point_labels(job *job, const model_process *process, size_t count) {
    const char **labels = JOB_ARRAY(job, const char *, count);
    for (size_t i = 0; i < count; i++) {
        bool has_level = process->levels && process->levels[i];
        labels[i] = has_level ? process->level_labels->labels[process->levels[i] - 1] : NULL;
        for (size_t j = 0; j < process->input_count; j++) {
            const char *own = input_label(job, process->calendar, process->inputs[j * count + i]);
            labels[i] = labels[i] ? job_format(job, "%s, %s", labels[i], own) : own;
        }
    }
    return JOB_KEEP(job, (label_set){count, labels});
}

static void describe_points(lowering *l, const ast_process *process, model_process *made,
                            shape *shape) {
    job *job = l->job;
    const value *points = l->unit->globals[process->points->slot].known;
    size_t count = value_count_of(points->extents[0]);
    made->input_count = value_count_of(points->extents[1]) - 1;
    double *inputs = JOB_ARRAY(job, double, count * made->input_count);
    for (size_t i = 0; i < count * made->input_count; i++)
        inputs[i] = evaluate_element(points, count + i).real;
    made->inputs = inputs;
    if (process->factor) {
        int64_t *levels = JOB_ARRAY(job, int64_t, count);
        for (size_t i = 0; i < count; i++)
            levels[i] = (int64_t)evaluate_element(points, i).real;
        made->factor = process->factor->name;
        made->level_labels = binding_labels(l->unit, process->factor);
        made->levels = levels;
    }
    shape->labels[0] = point_labels(job, made, count);
    shape->names[0] = job_format(job, "%s_input", process->name);
}

void process_describe(lowering *l, const ast_process *process, model_variable *described) {
    span input = process->input;
    model_process *made = JOB_NEW(l->job, model_process);
    *made = (model_process){
        .kind = process->kind,
        .input = job_string(l->job, input.source->text + input.begin, input.end - input.begin),
        .line = span_line(input),
        .calendar = calendar_named(process->calendar),
        .missed = process->missed,
        .tolerance = process->tolerance};
    for (size_t i = 0; i < process->declared.count; i++) {
        const ast_variable *own = process->declared.items[i];
        if (own->role == VARIABLE_PARAMETER && own != process->values)
            LIST_PUSH(l->job, made->parts, own->name);
    }
    if (process->points)
        describe_points(l, process, made, &described->shape);
    described->process = made;
}

const value *process_codes_among(lowering *l, const ast_expression *call) {
    const ast_expression *codes = call->operands.items[0];
    const ast_variable *areas = call->operands.items[1]->variable;
    if (codes->type.factor == areas)
        return lower_expression(l, codes);
    const label_set *own = binding_labels(l->unit, codes->type.factor);
    const label_set *known = binding_labels(l->unit, areas);
    label_dictionary numbers = {0};
    for (size_t i = 0; i < known->count; i++)
        labels_add(l->job, &numbers, known->labels[i]);
    const value *given = evaluate_expression(l->unit, codes);
    size_t count = value_count_of(given->extents[0]);
    int64_t *contents = JOB_BLOCK(l->job, int64_t, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *label = own->labels[evaluate_element(given, i).integer - 1];
        if ((contents[i] = 1 + labels_find(&numbers, label)) > 0)
            continue;
        const data_value *data = codes->kind == EXPRESSION_VARIABLE
                                     ? l->unit->globals[codes->variable->slot].data
                                     : NULL;
        const char *nearest = text_nearest(label, known->labels, known->count);
        span_fail(
            l->job, codes->where,
            "an edge ends at %s, which is no level of '%s'%s\n%s%s%sTo keep areas that have no "
            "rows, declare each end of the edges as in: factor left in %s;",
            labels_list(l->job, (label_set){1, &label}), areas->name,
            nearest ? job_format(l->job, "; is it the same as %s?",
                                 labels_list(l->job, (label_set){1, &nearest}))
                    : "",
            data ? "It is at " : "", data ? data_locate(l->job, data, i) : "", data ? ". " : "",
            areas->name);
    }
    return evaluate_contents(l, given, contents, NULL);
}
