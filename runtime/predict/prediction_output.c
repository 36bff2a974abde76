#include "runtime/predict/prediction_output.h"

#include "base/capacity.h"
#include "base/csv_writer.h"
#include "base/document.h"
#include "base/text.h"
#include "runtime/data/labels.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

static const char *const parts[] = {"mean", "lower", "upper"};

/* One number for each row: an outcome, or one element of each of its rows. */
typedef struct {
    const char *name;
    const label_set *levels; /* If the numbers are codes of these. */
    size_t offset;
} output_field;

typedef struct {
    job *job;
    const prediction_output *output;
    LIST(output_field) fields;
    size_t row_count, next_row;
    bool has_header;
    label_dictionary headers; /* Those of the input. */
    double *held;             /* The draws of some rows, by field and then by row. */
    size_t first_held, held_count, most_held;
    double normal_quantile; /* At the end of the interval. */
    csv_writer csv;         /* JSON goes straight to its sink. */
} prediction_writer;

static void pass_on(void *context, const char *bytes, size_t length) {
    prediction_writer *w = context;
    job_poll(w->job);
    w->output->write(w->output->context, bytes, length);
}

const char *prediction_field_name(job *job, const outcome *each, size_t element) {
    text name = {0};
    text_append(job, &name, "%s", each->name);
    for (int d = 1; d < each->shape.rank; element /= each->shape.extents[d++]) {
        size_t index = element % each->shape.extents[d];
        const label_set *labels = each->shape.labels[d];
        text_append(job, &name, "%s%s%s", d == 1 ? "[" : ", ",
                    labels ? labels->labels[index] : job_format(job, "%zu", index + 1),
                    d + 1 == each->shape.rank ? "]" : "");
    }
    return text_string(&name);
}

static prediction_writer *writer_new(job *job, const prediction_output *output) {
    const outcome *first = output->outcomes.items;
    prediction_writer *w = JOB_NEW(job, prediction_writer);
    *w = (prediction_writer){.job = job,
                             .output = output,
                             .row_count = first->shape.rank ? first->shape.extents[0] : 1,
                             .normal_quantile = gsl_cdf_ugaussian_Pinv((1 + output->interval) / 2),
                             .csv.out = {.write = pass_on, .context = w}};
    for (const outcome *each = first; each < first + output->outcomes.count; each++)
        for (size_t i = 0; i * w->row_count < shape_size(&each->shape); i++)
            LIST_PUSH(job, w->fields,
                      ((output_field){prediction_field_name(job, each, i),
                                      each->shape.rank == 1 ? each->levels : NULL,
                                      each->offset + i * w->row_count}));
    if (output->summary)
        return w;
    size_t per_row = MAX(w->fields.count, 1) * output->table->draw_count;
    w->most_held = MIN(MAX((size_t)capacity_of_container() / 4 / per_row, 1), w->row_count);
    w->held = JOB_BLOCK(job, double, w->most_held *per_row + 1);
    return w;
}

static void hold_rows(prediction_writer *w, size_t first_row) {
    quantity *table = w->output->table;
    size_t draws = table->draw_count, block_size = quantity_block_size(table);
    double *block = JOB_BLOCK(w->job, double, block_size * table->width + 1);
    w->first_held = first_row;
    w->held_count = MIN(w->most_held, w->row_count - first_row);
    for (size_t first = 0; first < draws; first += block_size) {
        size_t count = MIN(block_size, draws - first);
        quantity_fill(w->job, table, first, 1, count, block);
        for (size_t k = 0; k < w->fields.count * w->held_count; k++) {
            size_t column =
                w->fields.items[k / w->held_count].offset + first_row + k % w->held_count;
            for (size_t i = 0; i < count; i++)
                w->held[k * draws + first + i] = block[i * table->width + column];
        }
    }
    job_block_free(w->job, block);
}

static const double *draws_of(prediction_writer *w, size_t number, size_t row) {
    if (row - w->first_held >= w->held_count)
        hold_rows(w, row);
    return w->held + (number * w->held_count + row - w->first_held) * w->output->table->draw_count;
}

/* A factor's draws are shown as its labels. */
static const char *label_of(const output_field *f, double value) {
    const label_set *levels = f->levels;
    return levels && value >= 1 && value <= (double)levels->count
               ? levels->labels[(size_t)value - 1]
               : NULL;
}

static size_t columns_of_field(const prediction_writer *w) {
    return w->output->summary ? COUNT_OF(parts) : w->output->table->draw_count;
}

static const char *name_column(const prediction_writer *w, const char *stem, size_t i) {
    return w->output->summary ? job_format(w->job, "%s_%s", stem, parts[i])
                              : job_format(w->job, "%s_draw_%zu", stem, i + 1);
}

static const char *find_taken(const prediction_writer *w, const char *stem) {
    for (size_t i = 0; i < columns_of_field(w); i++)
        if (labels_find(&w->headers, name_column(w, stem, i)) >= 0)
            return name_column(w, stem, i);
    return NULL;
}

/* The input may hold earlier predictions, and readers take the first column of a name. */
static void put_header(prediction_writer *w) {
    bool has_warned = false;
    for (const output_field *f = w->fields.items; f < w->fields.items + w->fields.count; f++) {
        const char *stem = f->name;
        for (size_t number = 2; find_taken(w, stem); number++)
            stem = job_format(w->job, "%s_%zu", f->name, number);
        if (stem != f->name && !has_warned)
            job_warn(w->job, "warning: the data have a column '%s', so the new columns begin '%s_'",
                     find_taken(w, f->name), stem);
        has_warned |= stem != f->name;
        for (size_t i = 0; i < columns_of_field(w); i++)
            csv_put_text(&w->csv, name_column(w, stem, i));
    }
}

/* The last digit is the first of the mean's Monte Carlo error, as it would be for independent
 * normal draws with this interval. Draws that all agree are exact but for rounding. */
static void round_summary(const prediction_writer *w, double values[COUNT_OF(parts)]) {
    double spread = (values[2] - values[1]) / (2 * w->normal_quantile);
    spread = spread > 0 ? spread : fabs(values[0] - values[1]);
    double error =
        fmax(spread / sqrt((double)w->output->table->draw_count), 1e-11 * fabs(values[0]));
    for (size_t i = 0; error > 0 && isfinite(error) && i < COUNT_OF(parts); i++)
        values[i] = number_round(values[i], (int)fmax(-floor(log10(error)), 0));
}

static void put_results(prediction_writer *w, size_t row) {
    const intervals *summary = w->output->summary;
    for (size_t k = 0; k < w->fields.count; k++) {
        const output_field *f = &w->fields.items[k];
        size_t at = f->offset + row,
               count = summary ? COUNT_OF(parts) : w->output->table->draw_count;
        double *own =
            summary ? (double[]){summary->mean[at], summary->lower[at], summary->upper[at]} : NULL;
        if (own && w->output->is_rounded)
            round_summary(w, own);
        const double *values = own ? own : draws_of(w, k, row);
        for (size_t i = 0; i < count; i++) {
            if (label_of(f, values[i]))
                csv_put_text(&w->csv, label_of(f, values[i]));
            else
                csv_put_number(&w->csv, number_write_in_full, values[i]);
        }
    }
}

static void finish_line(prediction_writer *w) {
    if (w->has_header)
        put_results(w, w->next_row++);
    else
        put_header(w);
    w->has_header = true;
    csv_end_row(&w->csv);
}

static void put_table_row(void *context, label_set cells) {
    prediction_writer *w = context;
    for (size_t i = 0; i < cells.count; i++) {
        csv_put_text(&w->csv, cells.labels[i]);
        if (!w->has_header)
            labels_add(w->job, &w->headers, cells.labels[i]);
    }
    finish_line(w);
}

/* Data that came from no table are shown after the number of the row. */
static void put_array_rows(prediction_writer *w) {
    const input_columns shown = shown_rows_inputs(w->job, &w->output->rows), *inputs = &shown;
    csv_put_word(&w->csv, "row");
    for (size_t i = 0; i < inputs->count; i++) {
        csv_put_text(&w->csv, inputs->items[i].name);
        labels_add(w->job, &w->headers, inputs->items[i].name);
    }
    finish_line(w);
    for (size_t row = 0; row < w->row_count; row++) {
        csv_put_number(&w->csv, number_write_in_full, (double)row + 1);
        for (size_t i = 0; i < inputs->count; i++) {
            const data_value *data = inputs->items[i].data;
            double value = data->is_integer ? (double)data->integers[row] : data->reals[row];
            if (data->blank && data->blank[row])
                csv_put_word(&w->csv, "");
            else if (isnan(value))
                csv_put_word(&w->csv, signbit(value) ? "-nan" : "nan");
            else
                csv_put_number(&w->csv, number_write_in_full, value);
        }
        finish_line(w);
    }
}

void prediction_write_csv(job *job, const prediction_output *output) {
    prediction_writer *w = writer_new(job, output);
    if (!output->summary && w->row_count)
        hold_rows(w, 0);
    if (!shown_rows_visit(job, &output->rows, put_table_row, w))
        put_array_rows(w);
    sink_flush(&w->csv.out);
    job_block_free(job, w->held);
}

static void put(prediction_writer *w, const char *string) {
    sink_put(&w->csv.out, string);
}

static void put_list(prediction_writer *w, const char *before, const double *values, size_t count) {
    put(w, before);
    put(w, "[");
    for (size_t i = 0; i < count; i++) {
        put(w, i ? ", " : "");
        if (isfinite(values[i]))
            sink_put_number(&w->csv.out, number_write_in_full, values[i]);
        else
            put(w, "null");
    }
    put(w, "]");
}

static void put_json_field(prediction_writer *w, size_t number) {
    const output_field *f = &w->fields.items[number];
    const intervals *summary = w->output->summary;
    put(w, job_format(w->job, "%s\n    %s: {", number ? "," : "", document_quote(w->job, f->name)));
    if (summary) {
        put_list(w, "\"mean\": ", summary->mean + f->offset, w->row_count);
        put_list(w, ", \"eti_lower\": ", summary->lower + f->offset, w->row_count);
        put_list(w, ", \"eti_upper\": ", summary->upper + f->offset, w->row_count);
        put(w, "}");
        return;
    }
    const label_set *levels = f->levels;
    if (levels) {
        json_object *about = document_new(w->job);
        document_put_strings(w->job, about, "levels", levels->labels, levels->count);
        put(w, job_format(w->job, "\"levels\": %s, ",
                          document_line(w->job, document_member(about, "levels"))));
    }
    put(w, "\"draws\": [");
    for (size_t row = 0; row < w->row_count; row++)
        put_list(w, row ? ",\n      " : "\n      ", draws_of(w, number, row),
                 w->output->table->draw_count);
    put(w, "]}");
}

static void put_json_rows(prediction_writer *w) {
    const data_value *column = shown_rows_table_column(w->output->rows.inputs);
    const size_t *kept = column ? data_kept_rows(w->job, column) : NULL;
    double *rows = JOB_BLOCK(w->job, double, w->row_count + 1);
    for (size_t i = 0; i < w->row_count; i++)
        rows[i] = (double)(kept ? kept[i] : i) + 1;
    put_list(w, ",\n  \"rows\": ", rows, w->row_count);
}

static void put_json_groups(prediction_writer *w) {
    const row_groups *groups = w->output->rows.groups;
    size_t width = groups->headers.count;
    put(w, ",\n  \"groups\": {");
    for (size_t c = 0; c < width; c++) {
        put(w, c ? ", " : "");
        put(w, document_quote(w->job, groups->headers.labels[c]));
        for (size_t g = 0; g < groups->count; g++) {
            put(w, g ? ", " : ": [");
            put(w, document_quote(w->job, groups->labels[g * width + c]));
        }
        put(w, "]");
    }
    put(w, "}");
}

void prediction_write_json(job *job, const prediction_output *output) {
    prediction_writer *w = writer_new(job, output);
    if (!output->summary && w->row_count)
        hold_rows(w, 0);
    put(w,
        job_format(job,
                   "{\n  \"expected\": %s,\n  \"seed\": %llu,\n  \"draws\": %zu,\n  \"interval\": ",
                   output->is_expected ? "true" : "false", (unsigned long long)output->table->seed,
                   output->table->draw_count));
    sink_put_number(&w->csv.out, number_write_in_full, output->interval);
    (output->rows.groups ? put_json_groups : put_json_rows)(w);
    put(w, ",\n  \"outcomes\": {");
    for (size_t k = 0; k < w->fields.count; k++)
        put_json_field(w, k);
    put(w, "\n  }\n}\n");
    sink_flush(&w->csv.out);
    job_block_free(job, w->held);
}
