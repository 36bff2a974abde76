#include "runtime/draws/stan_csv.h"

#include "base/csv_writer.h"
#include "base/files.h"
#include "base/parallel.h"
#include "base/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Large writes, each at a multiple of its size, cost the system least. */
enum { BUFFER_BYTES = 64 * 1024, VALUES_TOGETHER = 128, OPERATIONS_PER_VALUE = 50 };

typedef struct {
    const draws *draws;
    const stan_csv_header *header;
    const char *const *paths;
    const size_t *fields; /* Those of a row that are written. */
    size_t field_count;
    double *rows;  /* One for each worker, */
    char *buffers; /* and likewise. */
    int *errors;
    stan_csv_form form;
    const char *doubts; /* As comments. */
} stan_csv_task;

/* Counts are written in full, since readers take 1e+05 for a real. */
static char *write_value(char *out, double value) {
    if (isnan(value))
        return stpcpy(out, "nan");
    return signbit(value) || value >= 1e15 ? number_write(out, value)
                                           : number_write_in_full(out, value);
}

static void write_number(FILE *file, const char *before, double value) {
    char digits[NUMBER_TEXT_SIZE];
    *write_value(digits, value) = '\0';
    (void)fprintf(file, "%s%s", before, digits);
}

/* Integers must stay as they are. */
static double rounded(const stan_csv_task *task, double value) {
    int digits = task->form.csv->digits;
    return digits == 0 || value == rint(value) ? value : number_to_digits(value, digits);
}

/* A failed write is found afterwards, from the stream's error flag. */
static void write_bytes(void *file, const char *bytes, size_t length) {
    (void)fwrite(bytes, 1, length, file);
}

/* Values that wait to become text. */
typedef struct {
    double values[VALUES_TOGETHER];
    char separators[VALUES_TOGETHER];
    size_t count;
} value_queue;

static bool write_values(FILE *file, value_queue *queue) {
    char text[VALUES_TOGETHER * NUMBER_TEXT_SIZE];
    char *end =
        number_write_list(text, queue->values, queue->separators, queue->count, write_value);
    queue->count = 0;
    return fwrite(text, 1, (size_t)(end - text), file) == (size_t)(end - text);
}

static void write_rows(FILE *file, const stan_csv_task *task, const draws *draws, size_t chain,
                       double *row) {
    value_queue queue = {0};
    for (size_t i = 0; i < draws->length && !*task->header->stop; i++) {
        draws_read_row(draws, chain, i, row);
        for (size_t f = 0; f < task->field_count; f++) {
            if (queue.count == VALUES_TOGETHER && !write_values(file, &queue))
                return;
            queue.values[queue.count] = rounded(task, row[task->fields[f]]);
            queue.separators[queue.count++] = ',';
        }
        queue.separators[queue.count - 1] = '\n';
    }
    (void)write_values(file, &queue);
}

size_t stan_csv_warmup(const draws *draws, const stan_csv_header *header) {
    return header->warmup ? header->warmup->length * (size_t)header->thin
                          : draws->chains[0].warmup_iterations;
}

int stan_csv_max_depth(const draws *draws) {
    enum { STAN_DEFAULT = 10 };
    return draws->max_depth ? draws->max_depth : STAN_DEFAULT;
}

static void write_settings(FILE *file, const stan_csv_task *task, size_t chain) {
    const draws *draws = task->draws;
    const stan_csv_header *header = task->header;
    size_t thin = (size_t)header->thin;
    (void)fprintf(file,
                  "# model = %s\n# method = sample\n# num_samples = %zu\n# num_warmup = %zu\n"
                  "# save_warmup = %s\n# thin = %zu\n# algorithm = hmc\n# max_depth = %d\n"
                  "# metric = diag_e\n# id = %zu\n# seed = %" PRIu64 "\n# mcmcc_version = %s\n",
                  header->model_name, draws->length * thin, stan_csv_warmup(draws, header),
                  header->warmup ? "true" : "false", thin, stan_csv_max_depth(draws), chain + 1,
                  header->seed, MCMCC_VERSION);
}

static void write_header(csv_writer *w, const stan_csv_task *task, size_t chain) {
    if (task->header->form)
        (void)fputs(task->form.csv->preambles[chain], w->out.context);
    else
        write_settings(w->out.context, task, chain);
    const char *const *stats = task->form.stat_names ? task->form.stat_names : draws_stat_names;
    for (size_t f = 0; f < task->field_count; f++) {
        size_t field = task->fields[f];
        csv_put_word(w, field < STAT_COUNT ? stats[field]
                                           : task->draws->columns[field - STAT_COUNT].name);
    }
    csv_end_row(w);
    sink_flush(&w->out);
}

bool stan_csv_is_ours(const char *path) {
    enum { HEADER_BYTES = 1024 };
    char head[HEADER_BYTES];
    FILE *file = files_open(path, O_RDONLY, "rb");
    if (!file)
        return false;
    head[fread(head, 1, sizeof head - 1, file)] = '\0';
    (void)fclose(file);
    return strstr(head, "\n# mcmcc_version = ") != NULL;
}

static void write_metric_row(FILE *file, const stan_csv_task *task, const double *row) {
    (void)fputs("# ", file);
    for (size_t d = 0; d < task->draws->dimension; d++)
        write_number(file, d ? ", " : "", rounded(task, row[d]));
    (void)fputc('\n', file);
}

static void write_adaptation(FILE *file, const stan_csv_task *task, const draws_chain *chain) {
    size_t dimension = task->draws->dimension;
    write_number(file, "# Adaptation terminated\n# Step size = ", rounded(task, chain->step_size));
    if (task->form.csv->has_unit_metric) {
        (void)fputs("\n# No free parameters for unit metric\n", file);
    } else if (chain->inverse_matrix) {
        (void)fputs("\n# Elements of inverse mass matrix:\n", file);
        for (size_t d = 0; d < MAX(dimension, 1); d++)
            write_metric_row(file, task, chain->inverse_matrix + d * dimension);
    } else {
        (void)fputs("\n# Diagonal elements of inverse mass matrix:\n", file);
        write_metric_row(file, task, chain->inverse_metric);
    }
}

/* Readers take no exponent here, and %f would follow the host's locale. */
static void write_seconds(FILE *file, const char *before, double seconds, const char *phase) {
    long microseconds = lround(seconds * 1e6);
    (void)fprintf(file, "#  %13s %ld.%06ld seconds (%s)\n", before, microseconds / 1000000,
                  microseconds % 1000000, phase);
}

static void write_times(FILE *file, const draws_chain *chain) {
    (void)fputs("#\n", file);
    write_seconds(file, "Elapsed Time:", chain->warmup_seconds, "Warm-up");
    write_seconds(file, "", chain->sampling_seconds, "Sampling");
    write_seconds(file, "", chain->warmup_seconds + chain->sampling_seconds, "Total");
    (void)fputs("#\n", file);
}

/* A path that the user named may be a device or a link, so it is neither replaced nor removed. */
static void write_chain(void *context, size_t index, size_t worker) {
    const stan_csv_task *task = context;
    const stan_csv_form *form = &task->form;
    const char *path = task->paths[index];
    double *row = task->rows + worker * draws_width(task->draws);
    FILE *file = task->header->form ? fopen(path, "we") : files_create(path);
    if (!file) {
        task->errors[index] = errno;
        return;
    }
    (void)setvbuf(file, task->buffers + worker * BUFFER_BYTES, _IOFBF, BUFFER_BYTES);
    csv_writer w = {.out = {.write = write_bytes, .context = file}};
    write_header(&w, task, index);
    if (task->header->warmup)
        write_rows(file, task, task->header->warmup, index, row);
    if (!form->stat_names)
        write_adaptation(file, task, &task->draws->chains[index]);
    if (!form->csv->omits_draws)
        write_rows(file, task, task->draws, index, row);
    if (form->is_timed)
        write_times(file, &task->draws->chains[index]);
    (void)fputs(task->doubts, file);
    task->errors[index] = task->header->form ? files_close(file) : files_finish(file, path, false);
}

static const char *doubts_as_comments(job *job, doubt_list doubts) {
    text out = {0};
    for (size_t i = 0; i < doubts.count; i++)
        text_append(job, &out, "# " STAN_CSV_DOUBT " = %s: %s\n# " STAN_CSV_ADVICE " = %s\n",
                    doubts.items[i].cause, printable_line(job, doubts.items[i].message),
                    printable_line(job, doubts.items[i].advice));
    return text_string(&out);
}

static void choose_fields(job *job, stan_csv_task *task) {
    size_t count;
    const size_t *saved = draws_saved_fields(job, task->draws, &count);
    size_t stats = task->form.stat_names ? 0 : STAT_COUNT;
    while (stats < STAT_COUNT && task->form.stat_names[stats])
        stats++;
    size_t *fields = job_copy(job, saved, count, sizeof *saved);
    memmove(fields + stats, fields + STAT_COUNT, (count - STAT_COUNT) * sizeof *fields);
    task->fields = fields;
    task->field_count = count - STAT_COUNT + stats;
}

int stan_csv_write(job *job, const draws *draws, const stan_csv_header *header,
                   const char *const *paths, size_t threads) {
    static const mc_csv plain = {0};
    stan_csv_task task = {draws, header, paths, .errors = JOB_ARRAY(job, int, draws->chain_count)};
    task.form = header->form ? *header->form : (stan_csv_form){.csv = &plain, .is_timed = true};
    task.doubts = doubts_as_comments(job, draws->doubts);
    choose_fields(job, &task);
    size_t values = task.field_count * draws->chain_count * draws->length;
    size_t workers =
        parallel_workers(MIN(threads, draws->chain_count), (double)values * OPERATIONS_PER_VALUE);
    task.rows = JOB_ARRAY(job, double, workers *draws_width(draws));
    task.buffers = JOB_BLOCK(job, char, workers *BUFFER_BYTES);
    parallel_run(draws->chain_count, workers, write_chain, &task);
    job_block_free(job, task.buffers);
    draws_check(draws);
    if (header->warmup)
        draws_check(header->warmup);
    for (size_t c = 0; c < draws->chain_count; c++)
        if (task.errors[c])
            return task.errors[c];
    return *header->stop ? EINTR : 0;
}
