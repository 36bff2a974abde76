/* The groups' results as a CSV file, and for a terminal. */
#include "base/csv_writer.h"
#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/fit/cells.h"
#include "runtime/fit/process_parts.h"
#include "runtime/groups/results.h"

#include <math.h>

enum { MOST_ROWS = 20, MOST_TROUBLES = 5 };

static const char *const STATISTICS[] = {"mean",     "sd",    "eti_lower", "eti_upper", "ess_bulk",
                                         "ess_tail", "r_hat", "mcse_mean", "mcse_sd"};

static double number_of(json_object *object, const char *key) {
    return document_real(document_member(object, key));
}

typedef struct {
    job *job;
    text file;
    csv_writer csv;
} group_csv;

static void keep_bytes(void *context, const char *bytes, size_t length) {
    group_csv *w = context;
    text_append(w->job, &w->file, "%.*s", (int)length, bytes);
}

/* The variable is NULL for a group that failed. */
static void write_row(csv_writer *csv, json_object *record, json_object *variable,
                      const char *trouble) {
    csv_put_text(csv, document_word(record, "group"));
    csv_put_text(csv, document_string(document_member(variable, "label")));
    for (size_t i = 0; i < COUNT_OF(STATISTICS); i++)
        csv_put_number(csv, number_write, number_of(variable, STATISTICS[i]));
    csv_put_number(csv, number_write_in_full, number_of(record, "rows"));
    csv_put_number(csv, number_write_in_full, number_of(record, "seed"));
    csv_put_word(csv, trouble ? "false" : "true");
    csv_put_text(csv, trouble ? trouble : "");
    csv_end_row(csv);
}

static json_object *variables_of(json_object *record) {
    json_object *variables = document_member(record, "variables");
    return json_object_is_type(variables, json_type_object) ? variables : NULL;
}

static void write_group(void *context, json_object *record) {
    group_csv *w = context;
    const char *trouble = results_trouble(w->job, record);
    if (!variables_of(record)) {
        write_row(&w->csv, record, NULL, trouble);
        return;
    }
    json_object_object_foreach(variables_of(record), name, variable) {
        (void)name;
        write_row(&w->csv, record, variable, trouble);
    }
}

const char *results_as_csv(job *job, const group_results *results) {
    group_csv w = {job, results_room(job, results), {.out = {.write = keep_bytes, .context = &w}}};
    csv_put_word(&w.csv, "group,variable");
    for (size_t i = 0; i < COUNT_OF(STATISTICS); i++)
        csv_put_word(&w.csv, STATISTICS[i]);
    csv_put_word(&w.csv, "rows,seed,trusted,problem");
    csv_end_row(&w.csv);
    results_visit(job, results, write_group, &w);
    sink_flush(&w.csv.out);
    return w.file.characters;
}

/* The group's label, and then the summary's cells up to R-hat. */
enum { COLUMNS = 1 + CELL_R_HAT + 1 };

typedef struct {
    job *job;
    table_style style;
    text_table table;
    size_t rows, troubled, warned;
    text troubles;
    const char *first_warning;
} terminal_view;

static void show_variable(terminal_view *v, const char *group, json_object *variable) {
    column_summary summary = {
        .kind = document_member(variable, "fixed")   ? COLUMN_FIXED
                : document_member(variable, "rare")  ? COLUMN_RARE
                : isnan(number_of(variable, "mean")) ? COLUMN_NOT_FINITE
                                                     : COLUMN_VARIES,
        .mean = number_of(variable, "mean"),
        .sd = number_of(variable, "sd"),
        .eti_lower = number_of(variable, "eti_lower"),
        .eti_upper = number_of(variable, "eti_upper"),
        .ess_bulk = number_of(variable, "ess_bulk"),
        .ess_tail = number_of(variable, "ess_tail"),
        .r_hat = number_of(variable, "r_hat"),
        .mcse_mean = number_of(variable, "mcse_mean"),
        .mcse_sd = number_of(variable, "mcse_sd"),
    };
    const char *cells[1 + CELL_COUNT] = {job_format(v->job, "%s", group)};
    cells_of_column(v->job,
                    job_format(v->job, "%s", document_string(document_member(variable, "label"))),
                    &summary, cells + 1);
    text_table_add_row(v->job, &v->table, cells);
}

static void show_group(void *context, json_object *record) {
    terminal_view *v = context;
    job *job = v->job;
    const char *group = document_word(record, "group"), *trouble = results_trouble(job, record);
    if (trouble && (v->troubled++ < MOST_TROUBLES || v->style.has_all_rows))
        text_append(job, &v->troubles, "%s: %s\n", printable_line(job, group),
                    printable_line(job, trouble));
    json_object *warnings = document_member(record, "warnings");
    if (document_length(warnings) > 0 && v->warned++ == 0)
        v->first_warning = job_format(job, "%s: %s", group,
                                      document_string(json_object_array_get_idx(warnings, 0)));
    if (!variables_of(record))
        return;
    json_object_object_foreach(variables_of(record), name, variable) {
        if (!v->style.has_all_rows && process_parts_has_column(job, record, name))
            continue;
        if (v->rows++ < MOST_ROWS || v->style.has_all_rows)
            show_variable(v, group, variable);
    }
}

const char *results_as_text(job *job, const group_results *results, group_verdict verdict,
                            table_style style) {
    terminal_view v = {
        .job = job, .style = style, .table = {.column_count = COLUMNS, .left_count = 2}};
    const char *heading[1 + CELL_COUNT] = {results->by};
    cells_of_heading(job, results->interval, heading + 1);
    text_table_add_row(job, &v.table, heading);
    results_visit(job, results, show_group, &v);
    text out = {0};
    text_table_write(job, &v.table, &out);
    if (v.rows > MOST_ROWS && !style.has_all_rows)
        text_append(job, &out, "... %s more (--all shows every row)\n",
                    printable_count(job, v.rows - MOST_ROWS));
    if (v.warned)
        text_append(job, &out, "\n%s had warnings. The first:\n%s\n",
                    printable_amount(job, v.warned, "group"),
                    printable_lines(job, v.first_warning));
    if (v.troubled)
        text_append(job, &out, "\n%s", text_string(&v.troubles));
    if (v.troubled > MOST_TROUBLES && !style.has_all_rows)
        text_append(job, &out, "... and %s more\n",
                    printable_count(job, v.troubled - MOST_TROUBLES));
    text_append(job, &out, "\n");
    if (results->folder && !results->is_partial)
        text_append(job, &out, "The table is in %s/groups.csv.\n",
                    printable_line(job, results->folder));
    text_append(job, &out, "%s", verdict.line);
    return out.characters;
}
