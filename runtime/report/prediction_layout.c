#include "runtime/report/prediction_layout.h"

#include "base/number.h"
#include "runtime/data/cell.h"
#include "runtime/data/labels.h"

#include <math.h>
#include <string.h>

/* A column with fewer values is drawn as separate rows or curves. */
enum { FEWEST_VALUES = 4, MOST_NAMING_COLUMNS = 3 };

/* One that varies among the rows. */
typedef struct {
    const char *header, *variable;
    const char **cells;
    double *values; /* NULL unless they are numbers or dates. */
    bool is_date;
    size_t distinct;
} varying_column;

typedef LIST(varying_column) varying_columns;

/* Groups, and columns that the model does not read, come as text. */
static void read_cells(job *job, varying_column *column, size_t count) {
    double *values = JOB_BLOCK(job, double, count + 1);
    bool are_numbers = true, are_dates = true;
    for (size_t row = 0; row < count; row++) {
        cell text = {column->cells[row], strlen(column->cells[row])};
        int64_t days = 0;
        are_numbers = are_numbers && cell_read_real(text, DECIMAL_POINT, &values[row]);
        are_dates = are_dates && !are_numbers && cell_read_date(text, DATES_YMD, true, &days);
        values[row] = are_dates ? (double)days : values[row];
    }
    column->values = are_numbers || are_dates ? values : NULL;
    column->is_date = are_dates;
}

static const input_column *find_input(input_columns inputs, const char *header) {
    for (const input_column *own = inputs.items; own < inputs.items + inputs.count; own++) {
        if (own->name && strcmp(own->name, header) == 0)
            return own;
        for (size_t c = 0; own->name && data_header(own->data, c); c++)
            if (strcmp(data_header(own->data, c), header) == 0)
                return own;
    }
    return NULL;
}

static varying_column describe(job *job, const shown_column *shown, const input_column *input,
                               size_t count) {
    varying_column made = {shown->name, input ? input->name : NULL, shown->labels,
                           .values = shown->values};
    if (!made.cells) {
        made.cells = JOB_BLOCK(job, const char *, count + 1);
        for (size_t row = 0; row < count; row++)
            made.cells[row] = axis_label(job, &(plot_axis){0}, made.values[row]);
    } else if (!input) {
        read_cells(job, &made, count);
    } else if (!input->data->levels && !shown->is_changed) {
        made.is_date = true;
        made.values = JOB_BLOCK(job, double, count + 1);
        for (size_t row = 0; row < count; row++)
            made.values[row] = shown_rows_number(input->data, row);
    }
    label_dictionary seen = {0};
    for (size_t row = 0; row < count; row++)
        labels_add(job, &seen, made.cells[row]);
    made.distinct = seen.labels.count;
    return made;
}

static bool is_outcome(outcome_list outcomes, const char *name) {
    for (size_t i = 0; i < outcomes.count; i++)
        if (strcmp(outcomes.items[i].name, name) == 0)
            return true;
    return false;
}

/* The columns that the model reads come first. The others count only if none of those varies. */
static varying_columns find_varying(job *job, const shown_rows *rows, outcome_list outcomes) {
    shown_columns shown = shown_rows_columns(job, rows);
    input_columns inputs = rows->groups ? (input_columns){0} : rows->inputs;
    varying_columns found = {0};
    for (int wants_read = 1; wants_read >= 0 && !found.count; wants_read--)
        for (const shown_column *own = shown.items; own < shown.items + shown.count; own++) {
            const input_column *input = find_input(inputs, own->name);
            if ((input != NULL) != wants_read ||
                is_outcome(outcomes, input ? input->name : own->name))
                continue;
            varying_column made = describe(job, own, input, rows->count);
            if (made.distinct > 1)
                LIST_PUSH(job, found, made);
        }
    return found;
}

static const varying_column *choose_across(varying_columns columns, bool continues) {
    const varying_column *best = NULL;
    for (const varying_column *own = columns.items; own < columns.items + columns.count; own++)
        if (own->values && (own->is_date || (!continues && own->distinct >= FEWEST_VALUES)) &&
            (!best || own->is_date > best->is_date ||
             (own->is_date == best->is_date && own->distinct > best->distinct)))
            best = own;
    return best;
}

static const char *name_row(job *job, varying_columns columns, const varying_column *left_out,
                            size_t row, size_t most) {
    name_list parts = {0};
    for (const varying_column *own = columns.items;
         own < columns.items + columns.count && parts.count < most; own++)
        if (own != left_out && own->values && !own->is_date)
            text_push(job, &parts, "%s %s", own->header, own->cells[row]);
        else if (own != left_out)
            LIST_PUSH(job, parts, own->cells[row]);
    return parts.count ? text_join(job, parts) : "";
}

static void find_curves(job *job, prediction_layout *layout, varying_columns columns,
                        const varying_column *across, size_t count) {
    label_dictionary names = {0}, places = {0};
    int64_t *curves = JOB_BLOCK(job, int64_t, count + 1);
    for (size_t row = 0; row < count; row++) {
        curves[row] = labels_add(job, &names, name_row(job, columns, across, row, SIZE_MAX));
        const char *place =
            job_format(job, "%lld %a", (long long)curves[row], layout->across.values[row]);
        if (names.labels.count > LAYOUT_MOST_CURVES ||
            labels_add(job, &places, place) != (int64_t)row)
            return;
    }
    layout->curve_count = count >= 2 * names.labels.count ? names.labels.count : 0;
    layout->curves = curves;
    layout->curve_names = names.labels.items;
}

prediction_layout prediction_layout_find(job *job, const prediction_output *output, bool continues,
                                         size_t first_number) {
    const shown_rows *rows = &output->rows;
    size_t count = rows->count;
    varying_columns columns = find_varying(job, rows, output->outcomes);
    const varying_column *across = choose_across(columns, continues);
    prediction_layout made = {.across = predictors_numbered(job, "row", first_number + count)};
    made.across.values += first_number;
    if (across) {
        made.across =
            (predictor){axis_empty(across->header), across->values, .is_time = across->is_date};
        made.across.axis.is_date = across->is_date;
        made.variable = across->variable;
    }
    if (across || continues)
        find_curves(job, &made, columns, across, count);
    /* In a series, the other predictors change along the one curve. */
    if (!made.curve_count && made.across.is_time && (across || continues))
        find_curves(job, &made, (varying_columns){0}, NULL, count);
    const char **names = JOB_ARRAY(job, const char *, LAYOUT_MOST_NAMED);
    for (size_t row = 0; row < MIN(count, LAYOUT_MOST_NAMED); row++)
        names[row] = columns.count  ? name_row(job, columns, NULL, row, MOST_NAMING_COLUMNS)
                     : rows->groups ? "all rows"
                                    : job_format(job, "row %zu", row + 1);
    made.row_names = names;
    return made;
}
