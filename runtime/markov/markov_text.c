#include "base/printable.h"
#include "base/text_table.h"
#include "runtime/diagnostics/ranking.h"
#include "runtime/markov/analysis.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_ROWS = 20, MOST_MATRIX_STATES = 12 };

static const char *number(job *job, double value) {
    return isnan(value) ? "-" : job_format(job, "%.6g", value);
}

static void write_matrix(job *job, text *out, const transitions *chain, const char *title,
                         const double *matrix, bool shows_all) {
    size_t count = chain->count;
    if (count > MOST_MATRIX_STATES && !shows_all) {
        text_append(job, out, "\n%s: add --all or --json to see it.\n", title);
        return;
    }
    text_append(job, out, "\n%s:\n", title);
    text_table table = {.column_count = count + 1, .left_count = 1};
    const char **cells = JOB_ARRAY(job, const char *, count + 1);
    for (size_t row = 0; row <= count; row++) {
        cells[0] = row ? chain->names[row - 1] : "from";
        for (size_t j = 0; j < count; j++)
            cells[j + 1] = row ? number(job, matrix[(row - 1) * count + j]) : chain->names[j];
        text_table_add_row(job, &table, cells);
    }
    text_table_write(job, &table, out);
}

static const char *class_text(job *job, const class_partition *partition, size_t state) {
    size_t index = partition->class_of[state];
    const state_class *own = &partition->classes[index];
    return own->is_closed ? job_format(job, "%zu (closed, period %zu)", index + 1, own->period)
                          : job_format(job, "%zu (transient)", index + 1);
}

static void add_state_row(job *job, text_table *table, const markov_analysis *a,
                          const size_t *state) {
    const char *cells[5] = {state ? a->chain.names[*state] : "state"};
    size_t count = 1;
    if (a->partition.count > 1)
        cells[count++] = state ? class_text(job, &a->partition, *state) : "class";
    table->left_count = count;
    const double *columns[] = {a->equilibrium.shares, a->distribution, a->frequencies};
    static const char *const titles[] = {"stationary", "distribution", "simulated"};
    for (size_t c = 0; c < COUNT_OF(columns); c++)
        if (columns[c])
            cells[count++] = state ? number(job, columns[c][*state]) : titles[c];
    table->column_count = count;
    text_table_add_row(job, table, cells);
}

static void write_states(job *job, text *out, const markov_analysis *a, bool shows_all) {
    size_t count = a->chain.count, shown = shows_all ? count : MIN(count, MOST_ROWS);
    const double *ranked = a->distribution ? a->distribution : a->equilibrium.shares;
    double *keys = JOB_ARRAY(job, double, count);
    for (size_t state = 0; shown < count && a->equilibrium.is_found && state < count; state++)
        keys[state] = -ranked[state];
    const size_t *order = order_by_keys(job, keys, count).items;
    text_table table = {0};
    add_state_row(job, &table, a, NULL);
    for (size_t i = 0; i < shown; i++)
        add_state_row(job, &table, a, &order[i]);
    text_table_write(job, &table, out);
    if (shown < count)
        text_append(job, out, "These are the %zu likeliest states; --all shows every one.\n",
                    shown);
}

static void write_nature(job *job, text *out, const markov_analysis *a) {
    const class_partition *partition = &a->partition;
    text_append(job, out, "%s; ", printable_amount(job, a->chain.count, "state"));
    if (partition->count == 1)
        text_append(job, out, "irreducible; ");
    else
        text_append(job, out, "reducible, with %s classes (%s closed); ",
                    printable_count(job, partition->count),
                    printable_count(job, partition->closed_count));
    if (partition->period > 1)
        text_append(job, out, "period %zu; ", partition->period);
    else if (partition->period == 1)
        text_append(job, out, "aperiodic; ");
    text_append(job, out, "%sreversible.\n\n", a->equilibrium.is_reversible ? "" : "not ");
}

static void write_figure(job *job, text *out, const char *name, double value) {
    if (!isnan(value))
        text_append(job, out, "\n%s: %.6g", name, value);
}

const char *markov_as_text(job *job, const markov_analysis *a, bool shows_all) {
    const mc_markov_options *options = a->options;
    text out = {0};
    write_nature(job, &out, a);
    write_states(job, &out, a, shows_all);
    if (a->matrix)
        write_matrix(job, &out, &a->chain, "Transition matrix", a->matrix, shows_all);
    if (a->power && !a->distribution)
        write_matrix(job, &out, &a->chain,
                     job_format(job, "After %s", printable_amount(job, options->steps, "step")),
                     a->power, shows_all);
    write_figure(job, &out, "Second eigenvalue (modulus)", a->second_eigenvalue);
    if (!isnan(a->mixing_time))
        text_append(job, &out, "\nMixing time: %s",
                    printable_amount(job, (size_t)a->mixing_time, "step"));
    else if (a->partition.closed_count > 1 || a->partition.period > 1)
        text_append(job, &out, "\nMixing time: none, as the chain never forgets its start");
    if (options->function_count) {
        write_figure(job, &out, "Expectation", a->expectation);
        write_figure(job, &out, "Asymptotic variance", a->asymptotic_variance);
        write_figure(job, &out, "Simulated average", a->frequencies ? a->path_average : NAN);
    }
    if (a->frequencies)
        text_append(job, &out, "\nSimulated %s from %s, with seed %" PRIu64,
                    printable_amount(job, options->simulated_steps, "step"),
                    printable_line(job, a->chain.names[a->start]), options->seed);
    if (a->peskun)
        text_append(job, &out, "\nIn Peskun's order, against %s: %s",
                    printable_line(job, options->versus_path), a->peskun);
    for (size_t i = 0; i < a->notes.count; i++)
        text_append(job, &out, "\n%s", a->notes.items[i]);
    return out.characters;
}
