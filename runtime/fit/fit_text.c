#include "runtime/fit/fit.h"

#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/fit/cells.h"
#include "runtime/fit/process_parts.h"
#include "runtime/fit/shares.h"

#include <string.h>

enum { LONGEST_WHOLE = 20, FIRST_ROWS = 5, LAST_ROWS = 2, TROUBLED_ROWS = 3 };
enum { WRAP_COLUMN = 88, MOST_SHARES = 6 };

static void add_column(job *job, text_table *table, const char *label,
                       const column_summary *summary) {
    const char *cells[CELL_COUNT];
    cells_of_column(job, label, summary, cells);
    cells[CELL_HISTOGRAM] = cells_histogram(job, summary->bins, summary->bin_count);
    text_table_add_row(job, table, cells);
}

static bool is_in_verdict(const assessment *assessment, size_t column) {
    return (assessment->columns[column].lacks_ess && column == assessment->least_ess_column) ||
           (assessment->columns[column].fails_r_hat && column == assessment->worst_r_hat_column);
}

/* A long variable shows its ends, the elements that the verdict's line names, and a few others in
 * trouble. A part of a process shows only those last two kinds. Returns whether it hid any. */
static bool add_variable(job *job, text_table *table, const fit *fit,
                         const draws_variable *variable, bool is_part, table_style style) {
    size_t count = variable->column_count, hidden = 0, troubled = 0;
    bool is_whole = style.has_all_rows || (!is_part && count <= LONGEST_WHOLE);
    for (size_t i = 0; i < count; i++) {
        const column_summary *summary = &fit->assessment->columns[variable->first_column + i];
        bool is_shown =
            is_whole || (!is_part && (i < FIRST_ROWS || i + LAST_ROWS >= count)) ||
            is_in_verdict(fit->assessment, variable->first_column + i) ||
            ((summary->lacks_ess || summary->fails_r_hat) && troubled++ < TROUBLED_ROWS);
        if (!is_shown) {
            hidden++;
            continue;
        }
        if (hidden && !is_part) {
            const char *cells[CELL_COUNT];
            cells_of_label(job_format(job, "... %s more", printable_count(job, hidden)), cells);
            text_table_add_row(job, table, cells);
        }
        hidden = 0;
        add_column(job, table, fit->draws->columns[variable->first_column + i].label, summary);
    }
    return !is_whole;
}

static void write_table(job *job, const fit *fit, table_style style, text *out) {
    text_table table = {.column_count = CELL_COUNT, .left_count = 1, .ends_with_drawing = true};
    const char *cells[CELL_COUNT];
    cells_of_heading(job, fit->interval, cells);
    text_table_add_row(job, &table, cells);
    bool is_shortened = false;
    const bool *is_part = process_parts_find(job, fit);
    for (size_t v = 0; v < fit->draws->variable_count; v++)
        if (fit->draws->variables[v].is_saved)
            is_shortened |=
                add_variable(job, &table, fit, &fit->draws->variables[v], is_part[v], style);
    text_table_write(job, &table, out);
    text_append(job, out, "%s\n", is_shortened ? "(--all shows every row)\n" : "");
}

/* Gives the likeliest values, in their own order. */
static void write_shares(job *job, const draws *draws, size_t column, text *out) {
    value_shares all = shares_of_column(job, draws, column);
    size_t shown = 0;
    double rest = 0;
    for (size_t i = 0; i < all.count; i++) {
        size_t rank = 0;
        for (size_t k = 0; k < all.count; k++)
            rank += k < i ? all.items[k].share >= all.items[i].share
                          : all.items[k].share > all.items[i].share;
        if (rank >= MOST_SHARES) {
            rest += all.items[i].share;
            continue;
        }
        if (shown++ == 0)
            text_append(job, out, "P(%s)", printable_line(job, draws->columns[column].label));
        text_append(job, out, "  %.0f: %.2f", all.items[i].value, all.items[i].share);
    }
    if (shown > 0)
        text_append(job, out, "%s\n", rest > 0 ? job_format(job, "  others: %.2f", rest) : "");
}

static void write_probabilities(job *job, const draws *draws, table_style style, text *out) {
    size_t length = out->length;
    for (const draws_variable *v = draws->variables; v < draws->variables + draws->variable_count;
         v++) {
        bool is_whole = style.has_all_rows || v->column_count <= LONGEST_WHOLE;
        for (size_t i = 0; v->is_saved && i < (is_whole ? v->column_count : FIRST_ROWS); i++)
            write_shares(job, draws, v->first_column + i, out);
    }
    text_append(job, out, "%s", out->length > length ? "\n" : "");
}

/* Later lines are indented as far as the lead is long. */
static void write_wrapped(job *job, text *out, const char *lead, const char *paragraph) {
    const char *word = printable_line(job, paragraph);
    size_t indent = strlen(lead), column = indent;
    text_append(job, out, "%s", lead);
    for (size_t length; *word; word += length + strspn(word + length, " ")) {
        length = strcspn(word, " ");
        if (column > indent && column + length >= WRAP_COLUMN) {
            text_append(job, out, "\n%*s", (int)indent, "");
            column = indent;
        }
        text_append(job, out, "%s%.*s", column > indent ? " " : "", (int)length, word);
        column += length + (column > indent);
    }
    text_append(job, out, "\n");
}

const char *fit_describe_run(job *job, const fit *fit) {
    text out = {0};
    text_append(job, &out, "%s of %s", printable_amount(job, fit->draws->chain_count, "chain"),
                printable_amount(job, fit->draws->length, "draw"));
    json_object *seed = document_member(fit->run, "seed");
    double seconds = document_real(document_member(document_member(fit->run, "seconds"), "total"));
    if (seconds > 0)
        text_append(job, &out, " in %s s", cells_rounded(job, seconds, MIN(seconds / 10, 1)));
    if (json_object_is_type(seed, json_type_int))
        text_append(job, &out, ", seed %s", document_text(job, seed));
    return out.characters;
}

static void write_run(job *job, const fit *fit, text *out) {
    text_append(job, out, "%s", fit_describe_run(job, fit));
    if (fit->folder)
        text_append(job, out, ", saved in %s", printable_line(job, fit->folder));
    text_append(job, out, ".\n");
    if (fit->is_too_wide_for_csv)
        text_append(job, out,
                    "For so many draws, Stan CSV files wait for 'mcmcc export %s --to csv'.\n",
                    printable_line(job, fit->folder));
    json_object *notes = document_member(fit->run, "notes");
    for (size_t i = 0; i < document_length(notes); i++)
        write_wrapped(job, out, "", document_string(json_object_array_get_idx(notes, i)));
}

static void write_problems(job *job, problem_list problems, const char *lead, text *out) {
    for (size_t i = 0; i < problems.count; i++) {
        text_append(job, out, "\n");
        write_wrapped(job, out, lead, problems.items[i].message);
        write_wrapped(job, out, "    Try: ", problems.items[i].advice);
    }
}

const char *fit_end_with_verdict(job *job, text *out, verdict verdict, table_style style) {
    const char *colour = verdict.problems.count ? "\033[1;31m" : "\033[1;32m";
    text_append(job, out, "%s%s%s\n", style.has_colour ? colour : "",
                printable_line(job, verdict.line), style.has_colour ? "\033[0m" : "");
    write_problems(job, verdict.problems, "Problem: ", out);
    write_problems(job, verdict.cautions, "Caution: ", out);
    return job_string(job, out->characters, out->length - 1);
}

const char *fit_verdict_as_text(job *job, const fit *fit, table_style style) {
    text out = {0};
    return fit_end_with_verdict(job, &out, fit->verdict, style);
}

const char *fit_as_text(job *job, const fit *fit, table_style style) {
    text out = {0};
    write_table(job, fit, style, &out);
    write_probabilities(job, fit->draws, style, &out);
    write_run(job, fit, &out);
    text_append(job, &out, "%s", fit_verdict_as_text(job, fit, style));
    return out.characters;
}
