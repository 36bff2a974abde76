#include "runtime/calibration/calibration.h"

#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/fit/cells.h"

#include <math.h>

enum { LONGEST_WHOLE = 10, MOST_FAILING = 5 };

calibration_rows calibration_list_rows(job *job, const calibration *calibration,
                                       bool has_all_rows) {
    calibration_rows rows = {0};
    for (size_t v = 0; v < calibration->variables.count; v++) {
        const calibrated_variable *variable = &calibration->variables.items[v];
        const calibrated_column *columns = variable->columns.items;
        size_t count = variable->columns.count, failing = 0;
        bool is_whole = has_all_rows || count <= LONGEST_WHOLE;
        if (!is_whole)
            LIST_PUSH(job, rows, ((calibration_row){&variable->pooled, columns, count}));
        for (const calibrated_column *each = columns; each < columns + count; each++)
            if (is_whole || (each->summary.fault && failing++ < MOST_FAILING))
                LIST_PUSH(job, rows, ((calibration_row){&each->summary, each, 1}));
    }
    return rows;
}

void calibration_cells(job *job, const calibration *calibration, const recovery_summary *summary,
                       const char *cells[CALIBRATION_CELLS]) {
    if (!summary) {
        cells[0] = "";
        cells[1] = job_format(job, "in_eti%g", 100 * calibration->interval);
        cells[2] = "width/prior";
        cells[3] = "posterior";
        return;
    }
    cells[0] = summary->label;
    cells[1] = summary->count ? job_format(job, "%.0f%%", 100 * summary->coverage) : "-";
    cells[2] = isnan(summary->width) ? "-" : job_format(job, "%#.2g", summary->width);
    cells[3] = !summary->count                    ? "-"
               : summary->fault                   ? summary->fault
               : calibration_is_unlearnt(summary) ? "near prior"
                                                  : "ok";
}

const char *calibration_describe_run(job *job, const calibration *calibration) {
    const size_t *counts = calibration->counts;
    return job_format(
        job, "%s to simulated data, seed %llu: %s trusted, %s not, %s failed",
        printable_amount(job, calibration->truths->length, "fit"),
        (unsigned long long)calibration->seed, printable_count(job, counts[TRIAL_TRUSTED]),
        printable_count(job, counts[TRIAL_UNTRUSTED]), printable_count(job, counts[TRIAL_FAILED]));
}

/* A bin with its fair share is half as tall as the tallest that can be drawn. */
static const char *ranks_text(job *job, const recovery_summary *summary) {
    uint8_t heights[CALIBRATION_BINS];
    for (size_t bin = 0; summary->count && bin < CALIBRATION_BINS; bin++)
        heights[bin] = (uint8_t)MIN(summary->bins[bin] * CALIBRATION_BINS * HISTOGRAM_TALLEST * 7 /
                                        (16 * summary->count),
                                    HISTOGRAM_TALLEST);
    return cells_histogram(job, heights, summary->count ? CALIBRATION_BINS : 0);
}

const char *calibration_as_text(job *job, const calibration *calibration, table_style style) {
    text_table table = {CALIBRATION_CELLS + 1, .left_count = 1, .ends_with_drawing = true};
    const char *cells[CALIBRATION_CELLS + 1] = {[CALIBRATION_CELLS] = "ranks"};
    calibration_cells(job, calibration, NULL, cells);
    text_table_add_row(job, &table, cells);
    calibration_rows rows = calibration_list_rows(job, calibration, style.has_all_rows);
    for (const calibration_row *row = rows.items; row < rows.items + rows.count; row++) {
        calibration_cells(job, calibration, row->summary, cells);
        cells[CALIBRATION_CELLS] = ranks_text(job, row->summary);
        text_table_add_row(job, &table, cells);
    }
    text out = {0};
    text_table_write(job, &table, &out);
    text_append(job, &out, "\n%s\n", calibration_describe_run(job, calibration));
    return fit_end_with_verdict(job, &out, calibration->verdict, style);
}

static void put_column(job *job, json_object *entry, const recovery_summary *summary) {
    document_put_string(job, entry, "label", summary->label);
    document_put_count(job, entry, "fits", summary->count);
    document_put_real(job, entry, "coverage", summary->coverage);
    document_put_real(job, entry, "width_ratio", summary->width);
    document_put_real(job, entry, "p_value", summary->p_value);
    document_put_string(job, entry, "fault", summary->fault);
    json_object *bins = document_put_array(job, entry, "rank_counts");
    for (size_t bin = 0; bin < CALIBRATION_BINS; bin++)
        document_put_count(job, bins, NULL, summary->bins[bin]);
}

const char *calibration_as_json(job *job, const calibration *calibration) {
    json_object *document = document_new(job);
    fit_put_verdict(job, document, calibration->verdict);
    document_put_count(job, document, "seed", calibration->seed);
    document_put_real(job, document, "interval", calibration->interval);
    document_put_count(job, document, "fits", calibration->truths->length);
    document_put_count(job, document, "untrusted_fits", calibration->counts[TRIAL_UNTRUSTED]);
    document_put_count(job, document, "failed_fits", calibration->counts[TRIAL_FAILED]);
    json_object *variables = document_put_object(job, document, "variables");
    calibration_rows rows = calibration_list_rows(job, calibration, true);
    for (const calibration_row *row = rows.items; row < rows.items + rows.count; row++) {
        const char *name = calibration->truths->columns[row->columns->column].name;
        put_column(job, document_put_object(job, variables, name), row->summary);
    }
    return document_text(job, document);
}
