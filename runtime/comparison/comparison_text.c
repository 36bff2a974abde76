#include "runtime/comparison/comparison.h"

#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/diagnostics/ranking.h"
#include "runtime/fit/cells.h"

#include <math.h>

enum { ROW_CELLS = 8, MOST_ROWS = 30, LARGEST_ROWS = 15, MOST_NAMES = 6 };

const char *comparison_verdict(job *job, const comparison *comparison) {
    bool untrusted[2] = {comparison->fits[0]->verdict.problems.count > 0,
                         comparison->fits[1]->verdict.problems.count > 0};
    const char *finding =
        comparison->differing_count
            ? job_format(job, "%s of %s by more than %.1f standard errors",
                         printable_count(job, comparison->differing_count),
                         job_format(job, "%s %s", printable_count(job, comparison->column_count),
                                    comparison->differing_count == 1 ? "differs" : "differ"),
                         comparison->limit)
            : job_format(job,
                         "the largest difference is %.1f standard errors, and chance allows %.1f",
                         comparison->largest, comparison->limit);
    if (untrusted[0] && untrusted[1])
        return job_format(job, "Cannot tell, as neither run is trusted: %s.", finding);
    if (untrusted[0] || untrusted[1])
        return job_format(job, "Cannot tell, as %s is not trusted: %s.",
                          comparison->names[untrusted[1]], finding);
    return job_format(job, "They %s: %s.", comparison->differing_count ? "disagree" : "agree",
                      finding);
}

static const char *z_text(job *job, double z) {
    if (isnan(z))
        return "-";
    if (fabs(z) >= 100)
        return z > 0 ? ">99" : "<-99";
    return job_format(job, "%.1f", round(z * 10) / 10 + 0.0);
}

static void add_row(job *job, text_table *table, const comparison *comparison,
                    const compared_column *column) {
    const char *cells[ROW_CELLS] = {comparison_label(comparison, column)};
    for (size_t side = 0; side < 2; side++) {
        const column_summary *summary = comparison_summary(comparison, column, side);
        cells[1 + side] = cells_rounded(job, summary->mean, summary->mcse_mean);
        cells[4 + side] = cells_rounded(job, summary->sd, summary->mcse_sd);
    }
    cells[3] = z_text(job, column->mean_z);
    cells[6] = z_text(job, column->sd_z);
    cells[7] = column->differs ? (column->is_by_rank ? "differs (by rank)" : "differs")
                               : (column->is_by_rank ? "(by rank)" : "");
    text_table_add_row(job, table, cells);
}

static void write_table(job *job, const comparison *comparison, table_style style, text *out) {
    size_t count = comparison->column_count;
    const compared_column *rows = comparison->columns;
    bool is_shortened = !style.has_all_rows && count > MOST_ROWS;
    double *keys = JOB_ARRAY(job, double, count);
    for (size_t i = 0; is_shortened && i < count; i++)
        keys[i] = -fmax(fmax(fabs(rows[i].mean_z), fabs(rows[i].sd_z)), 0);
    const size_t *order = order_by_keys(job, keys, count).items;
    text_table table = {.column_count = ROW_CELLS, .left_count = 1, .ends_with_drawing = true};
    text_table_add_row(
        job, &table,
        (const char *[]){"", "mean_A", "mean_B", "z_mean", "sd_A", "sd_B", "z_sd", ""});
    for (size_t i = 0; i < (is_shortened ? LARGEST_ROWS : count); i++)
        add_row(job, &table, comparison, &rows[order[i]]);
    text_table_write(job, &table, out);
    if (is_shortened)
        text_append(job, out, "(the %d largest differences of %s; --all shows every row)\n",
                    LARGEST_ROWS, printable_count(job, count));
    text_append(job, out, "z is A less B, in Monte Carlo standard errors.\n\n");
}

static void write_names(job *job, name_list names, text *out) {
    for (size_t i = 0; i < MIN(names.count, MOST_NAMES); i++)
        text_append(job, out, "%s%s", i ? ", " : "", printable_line(job, names.items[i]));
    if (names.count > MOST_NAMES)
        text_append(job, out, " and %s more", printable_count(job, names.count - MOST_NAMES));
    text_append(job, out, ".");
}

static void write_unmatched(job *job, name_list names, char letter, text *out) {
    if (names.count == 0)
        return;
    text_append(job, out, "Only in %c, so not compared: ", letter);
    write_names(job, names, out);
    text_append(job, out, "\n");
}

const char *comparison_relabelling(job *job, const comparison *comparison) {
    if (!comparison->rule)
        return NULL;
    text out = {0};
    text_append(job, &out, "In both, each draw is relabelled so that %s.",
                printable_line(job, comparison->rule));
    if (comparison->left_out.count) {
        text_append(job, &out,
                    " That needs more than the saved draws for these, so they are not compared: ");
        write_names(job, comparison->left_out, &out);
    }
    return out.characters;
}

const char *comparison_as_text(job *job, const comparison *comparison, table_style style) {
    text out = {0};
    write_table(job, comparison, style, &out);
    for (size_t side = 0; side < 2; side++) {
        const fit *fit = comparison->fits[side];
        text_append(job, &out, "%c is %s, %s of %s.\n", "AB"[side],
                    printable_line(job, comparison->names[side]),
                    printable_amount(job, fit->draws->chain_count, "chain"),
                    printable_amount(job, fit->draws->length, "draw"));
        if (fit->verdict.problems.count)
            text_append(job, &out, "  %s\n", printable_line(job, fit->verdict.line));
    }
    if (comparison->rule)
        text_append(job, &out, "%s\n", comparison_relabelling(job, comparison));
    for (size_t side = 0; side < 2; side++)
        write_unmatched(job, comparison->unmatched[side], "AB"[side], &out);
    const char *colour = comparison_is_trusted(comparison) ? "\033[1;32m" : "\033[1;31m";
    text_append(job, &out, "%s%s%s", style.has_colour ? colour : "",
                printable_line(job, comparison_verdict(job, comparison)),
                style.has_colour ? "\033[0m" : "");
    if (comparison->fits[0]->verdict.problems.count || comparison->fits[1]->verdict.problems.count)
        text_append(job, &out,
                    "\n'mcmcc summary' on a run gives the likely cause and what to try.");
    else if (comparison->differing_count)
        text_append(job, &out,
                    "\nIf they should be one model, check the priors, the parameterisations "
                    "and the data.");
    if (comparison->differing_count || comparison->unmatched[0].count ||
        comparison->unmatched[1].count)
        text_append(job, &out,
                    "\nIf they are different models, 'mcmcc loo' shows which predicts better.");
    return out.characters;
}

static void put_column(job *job, json_object *variables, const comparison *comparison,
                       const compared_column *column) {
    const char *name = comparison->fits[0]->draws->columns[column->columns[0]].name;
    json_object *entry = document_put_object(job, variables, name);
    document_put_string(job, entry, "label", comparison_label(comparison, column));
    json_object *means = document_put_array(job, entry, "mean");
    json_object *sds = document_put_array(job, entry, "sd");
    for (size_t side = 0; side < 2; side++) {
        document_put_real(job, means, NULL, comparison_summary(comparison, column, side)->mean);
        document_put_real(job, sds, NULL, comparison_summary(comparison, column, side)->sd);
    }
    document_put_real(job, entry, "z_mean", column->mean_z);
    document_put_real(job, entry, "z_sd", column->sd_z);
    document_put_bool(job, entry, "by_rank", column->is_by_rank);
    document_put_bool(job, entry, "differs", column->differs);
}

const char *comparison_as_json(job *job, const comparison *comparison) {
    json_object *document = document_new(job);
    document_put_bool(job, document, "agree", comparison->differing_count == 0);
    document_put_bool(job, document, "trusted",
                      comparison->fits[0]->verdict.problems.count == 0 &&
                          comparison->fits[1]->verdict.problems.count == 0);
    document_put_string(job, document, "verdict", comparison_verdict(job, comparison));
    document_put_real(job, document, "z_limit", comparison->limit);
    document_put_real(job, document, "z_largest", comparison->largest);
    if (comparison->rule) {
        json_object *relabelling = document_put_object(job, document, "relabelling");
        document_put_string(job, relabelling, "rule", comparison->rule);
        document_put_strings(job, relabelling, "left_out", comparison->left_out.items,
                             comparison->left_out.count);
    }
    json_object *fits = document_put_array(job, document, "fits");
    for (size_t side = 0; side < 2; side++) {
        const verdict *verdict = &comparison->fits[side]->verdict;
        json_object *entry = document_put_object(job, fits, NULL);
        document_put_string(job, entry, "name", comparison->names[side]);
        document_put_bool(job, entry, "trusted", verdict->problems.count == 0);
        document_put_string(job, entry, "verdict", verdict->line);
        document_put_strings(job, entry, "unmatched", comparison->unmatched[side].items,
                             comparison->unmatched[side].count);
    }
    json_object *variables = document_put_object(job, document, "variables");
    for (size_t i = 0; i < comparison->column_count; i++)
        put_column(job, variables, comparison, &comparison->columns[i]);
    return document_text(job, document);
}
