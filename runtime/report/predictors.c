#include "runtime/report/predictors.h"

enum { MOST_COLUMNS = 50 };

static void add_columns(job *job, const constant_datum *datum, predictor_list *found) {
    const shape *shape = &datum->shape;
    size_t rows = shape->extents[0], count = shape->rank == 2 ? shape->extents[1] : 1;
    for (size_t k = 0; k < MIN(count, MOST_COLUMNS); k++) {
        const char *title = shape->rank == 1   ? datum->name
                            : shape->labels[1] ? shape->labels[1]->labels[k]
                                               : job_format(job, "%s[%zu]", datum->name, k + 1);
        predictor made = {axis_empty(title), datum->values + k * rows, datum->levels,
                          datum->is_date};
        made.axis.is_date = datum->is_date;
        made.axis.is_whole = datum->is_integer;
        LIST_PUSH(job, *found, made);
    }
}

static bool is_increasing(const predictor *each, size_t rows) {
    for (size_t row = 1; row < rows; row++)
        if (!(each->values[row] > each->values[row - 1]))
            return false;
    return !each->levels;
}

predictor predictors_numbered(job *job, const char *title, size_t count) {
    double *numbers = JOB_BLOCK(job, double, count + 1);
    for (size_t i = 0; i < count; i++)
        numbers[i] = (double)i + 1;
    predictor made = {axis_empty(title), numbers, .is_time = true};
    made.axis.is_whole = true;
    return made;
}

/* A predictor may have a distribution of its own, as one with blanks does. If that read the
 * outcome, it would tell of the observed values and not of the simulated ones. */
static void add_modelled(job *job, outcome_list outcomes, const outcome *wanted,
                         predictor_list *found) {
    size_t number = (size_t)(wanted - outcomes.items);
    for (size_t i = 0; wanted->reads && i < outcomes.count; i++) {
        const outcome *each = &outcomes.items[i];
        if (wanted->reads[i] && !each->reads[number] && each->observed && !each->censoring &&
            each->first_unit == wanted->first_unit && each->shape.rank == 1 &&
            each->shape.extents[0] == wanted->shape.extents[0] && i != number)
            add_columns(job,
                        &(constant_datum){each->name, each->shape, each->is_integer,
                                          .levels = each->levels, .values = each->observed},
                        found);
    }
}

predictor_list predictors_list(job *job, constant_data data, outcome_list outcomes,
                               const outcome *outcome) {
    predictor_list found = {0};
    size_t rows = outcome->shape.extents[0];
    for (const constant_datum *each = data.items; each < data.items + data.count; each++)
        if (each->is_predictor && each->outcome < outcomes.count &&
            outcomes.items[each->outcome].first_unit == outcome->first_unit &&
            (each->shape.rank == 1 || each->shape.rank == 2) && each->shape.extents[0] == rows)
            add_columns(job, each, &found);
    add_modelled(job, outcomes, outcome, &found);
    bool lacks_time = outcome->is_ordered;
    for (predictor *each = found.items; lacks_time && each < found.items + found.count; each++)
        if (is_increasing(each, rows)) {
            each->is_time = true;
            lacks_time = false;
        }
    if (lacks_time)
        LIST_PUSH(job, found, predictors_numbered(job, "row", rows));
    return found;
}
