#include "runtime/draws/stan_csv.h"

#include "base/csv_writer.h"
#include "base/files.h"
#include "base/parallel.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PIECE_BYTES = 32 * 1024, VALUES_TOGETHER = 128 };

typedef struct {
    const draws *draws;
    const stan_csv_header *header;
    const char *const *paths;
    const size_t *fields; /* Those of a row that are written. */
    size_t field_count;
    double *rows; /* One for each worker. */
    int *errors;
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

/* A failed write is found afterwards, from the stream's error flag. */
static void write_bytes(void *file, const char *bytes, size_t length) {
    (void)fwrite(bytes, 1, length, file);
}

/* Values that wait to become text, and text that waits to be written. */
typedef struct {
    FILE *file;
    double values[VALUES_TOGETHER];
    char separators[VALUES_TOGETHER], text[PIECE_BYTES + VALUES_TOGETHER * NUMBER_TEXT_SIZE];
    size_t length, piece;
    bool has_failed;
} row_writer;

/* Each write ends at a multiple of the piece's size, which costs the system least. */
static void write_values(row_writer *w, size_t count) {
    char *end =
        number_write_list(w->text + w->length, w->values, w->separators, count, write_value);
    for (w->length = (size_t)(end - w->text); w->length >= w->piece; w->piece = PIECE_BYTES) {
        w->has_failed |= fwrite(w->text, 1, w->piece, w->file) != w->piece;
        w->length -= w->piece;
        memmove(w->text, w->text + w->piece, w->length);
    }
}

static void write_rows(FILE *file, const stan_csv_task *task, const draws *draws, size_t chain,
                       double *row) {
    row_writer w = {file, .piece = PIECE_BYTES - (size_t)ftello(file) % PIECE_BYTES};
    size_t count = 0, width = task->field_count;
    for (size_t i = 0; i < draws->length && !w.has_failed && !*task->header->stop; i++) {
        draws_read_row(draws, chain, i, row);
        for (size_t f = 0; f < width; f++) {
            if (count == VALUES_TOGETHER) {
                write_values(&w, count);
                count = 0;
            }
            w.values[count] = row[task->fields[f]];
            w.separators[count++] = ',';
        }
        w.separators[count - 1] = '\n';
    }
    write_values(&w, count);
    write_bytes(file, w.text, w.length);
}

size_t stan_csv_warmup(const draws *draws, const stan_csv_header *header) {
    return header->warmup ? header->warmup->length * (size_t)header->thin
                          : draws->chains[0].warmup_iterations;
}

int stan_csv_max_depth(const draws *draws) {
    enum { STAN_DEFAULT = 10 };
    return draws->max_depth ? draws->max_depth : STAN_DEFAULT;
}

static void write_header(csv_writer *w, const stan_csv_task *task, size_t chain) {
    const draws *draws = task->draws;
    const stan_csv_header *header = task->header;
    size_t thin = (size_t)header->thin;
    (void)fprintf(w->out.context,
                  "# model = %s\n# method = sample\n# num_samples = %zu\n# num_warmup = %zu\n"
                  "# save_warmup = %s\n# thin = %zu\n# algorithm = hmc\n# max_depth = %d\n"
                  "# metric = diag_e\n# id = %zu\n# seed = %" PRIu64 "\n# mcmcc_version = %s\n",
                  header->model_name, draws->length * thin, stan_csv_warmup(draws, header),
                  header->warmup ? "true" : "false", thin, stan_csv_max_depth(draws), chain + 1,
                  header->seed, MCMCC_VERSION);
    for (size_t f = 0; f < task->field_count; f++) {
        size_t field = task->fields[f];
        csv_put_word(w, f < STAT_COUNT ? draws_stat_names[f]
                                       : draws->columns[field - STAT_COUNT].name);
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

static void write_adaptation(FILE *file, const draws *draws, const draws_chain *chain) {
    write_number(file, "# Adaptation terminated\n# Step size = ", chain->step_size);
    (void)fputs("\n# Diagonal elements of inverse mass matrix:\n# ", file);
    for (size_t d = 0; d < draws->dimension; d++)
        write_number(file, d ? ", " : "", chain->inverse_metric[d]);
    (void)fputc('\n', file);
}

/* Readers take no exponent here, and %f would follow the host's locale. */
static void write_seconds(FILE *file, const char *before, double seconds, const char *phase) {
    long microseconds = lround(seconds * 1e6);
    (void)fprintf(file, "#  %13s %ld.%06ld seconds (%s)\n", before, microseconds / 1000000,
                  microseconds % 1000000, phase);
}

static void write_chain(void *context, size_t index, size_t worker) {
    const stan_csv_task *task = context;
    double *row = task->rows + worker * draws_width(task->draws);
    const draws_chain *chain = &task->draws->chains[index];
    FILE *file = files_create(task->paths[index]);
    if (!file) {
        task->errors[index] = errno;
        return;
    }
    csv_writer w = {.out = {.write = write_bytes, .context = file}};
    write_header(&w, task, index);
    if (task->header->warmup)
        write_rows(file, task, task->header->warmup, index, row);
    write_adaptation(file, task->draws, chain);
    write_rows(file, task, task->draws, index, row);
    (void)fputs("#\n", file);
    write_seconds(file, "Elapsed Time:", chain->warmup_seconds, "Warm-up");
    write_seconds(file, "", chain->sampling_seconds, "Sampling");
    write_seconds(file, "", chain->warmup_seconds + chain->sampling_seconds, "Total");
    (void)fputs("#\n", file);
    task->errors[index] = files_finish(file, task->paths[index], false);
}

int stan_csv_write(job *job, const draws *draws, const stan_csv_header *header,
                   const char *const *paths, size_t threads) {
    stan_csv_task task = {draws, header, paths, .errors = JOB_ARRAY(job, int, draws->chain_count)};
    task.fields = draws_saved_fields(job, draws, &task.field_count);
    task.rows = JOB_ARRAY(job, double, MIN(threads, draws->chain_count) * draws_width(draws));
    parallel_run(draws->chain_count, threads, write_chain, &task);
    draws_check(draws);
    if (header->warmup)
        draws_check(header->warmup);
    for (size_t c = 0; c < draws->chain_count; c++)
        if (task.errors[c])
            return task.errors[c];
    return *header->stop ? EINTR : 0;
}
