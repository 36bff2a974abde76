#include "runtime/fit/saved_draws.h"

#include "base/scratch.h"
#include "runtime/draws/store.h"
#include "runtime/sampling/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define SIGNATURE 0x000a74756f79616cULL /* "layout\n" */
#define MOST_SECONDS 1e10

typedef struct {
    const char *folder;       /* For loading. */
    bool skips_warmup;        /* Likewise. */
    draws *rows[DRAWS_KINDS]; /* Those whose stores are the files. */
    stan_csv_header header;
    const char *const *names;
} draws_layout;

static void transfer_chains(archive *archive, draws *draws) {
    draws->chain_count = archive_length(archive, draws->chain_count, 5);
    archive_require(archive, draws->chain_count > 0);
    draws->dimension = archive_length(archive, draws->dimension, draws->chain_count);
    if (archive->is_loading)
        draws->chains = JOB_ARRAY(archive->job, draws_chain, draws->chain_count);
    for (draws_chain *chain = draws->chains; chain < draws->chains + draws->chain_count; chain++) {
        if (archive->is_loading)
            chain->inverse_metric = JOB_ARRAY(archive->job, double, draws->dimension);
        archive_real(archive, &chain->step_size);
        archive_reals(archive, chain->inverse_metric, draws->dimension);
        ARCHIVE_COUNT(archive, chain->warmup_iterations, SIZE_MAX);
        archive_real_within(archive, &chain->warmup_seconds, 0, MOST_SECONDS);
        archive_real_within(archive, &chain->sampling_seconds, 0, MOST_SECONDS);
    }
}

/* Names go into lines of CSV files as they are. */
static const char *transfer_name(archive *archive, const char *name) {
    name = archive_name(archive, name);
    archive_require(archive, *name && !strpbrk(name, ",\r\n"));
    return name;
}

static void transfer_rows(archive *archive, const draws_layout *layout, draws_kind kind) {
    draws *draws = layout->rows[kind];
    size_t length = archive_number(archive, draws->length, UINT32_MAX);
    if (archive->is_loading) {
        store_attach(draws, job_format(draws->job, "%s/%s", layout->folder, draws_files[kind]),
                     false);
        draws_resize(draws, length);
    }
    for (size_t c = 0; c < draws->chain_count; c++)
        store_transfer_checksum(archive, draws, c, length);
    if (archive->is_loading)
        store_close_if_held(draws);
}

static void transfer_layout(archive *archive, void *context) {
    draws_layout *layout = context;
    draws *kept = layout->rows[DRAWS_KEPT];
    archive_require(archive, archive_number(archive, SIGNATURE, UINT64_MAX) == SIGNATURE);
    layout->header.model_name = archive_name(archive, layout->header.model_name);
    ARCHIVE_COUNT(archive, layout->header.seed, UINT64_MAX);
    ARCHIVE_COUNT(archive, layout->header.thin, INT32_MAX);
    ARCHIVE_COUNT(archive, kept->max_depth, INT16_MAX);
    transfer_chains(archive, kept);
    size_t count = archive_length(archive, kept->column_count, 1);
    layout->names = archive_strings(archive, layout->names, count, transfer_name);
    if (archive->is_loading)
        stan_csv_name_columns(kept, layout->names, count);
    transfer_rows(archive, layout, DRAWS_KEPT);
    if (!archive_number(archive, layout->rows[DRAWS_WARMUP] != NULL, 1) || layout->skips_warmup)
        return;
    if (archive->is_loading) {
        layout->rows[DRAWS_WARMUP] = job_copy(archive->job, kept, 1, sizeof *kept);
        layout->rows[DRAWS_WARMUP]->store = NULL;
    }
    transfer_rows(archive, layout, DRAWS_WARMUP);
}

const char *saved_draws_hash(job *job, const draws *draws) {
    return job_format(job, "%016" PRIx64, store_hash(draws));
}

draws *saved_draws_read(job *job, const char *folder, stan_csv_header *header) {
    draws_layout layout = {folder, .skips_warmup = !header, .rows = {JOB_NEW(job, draws)}};
    layout.rows[DRAWS_KEPT]->job = job;
    archive_load(job, job_format(job, "%s/" SAVED_DRAWS_LAYOUT, folder), transfer_layout, &layout);
    layout.header.warmup = layout.rows[DRAWS_WARMUP];
    if (header)
        *header = layout.header;
    return layout.rows[DRAWS_KEPT];
}

typedef struct {
    job *job;
    const char *state;
    const draws *given[DRAWS_KINDS];
    const stan_csv_header *header;
    const size_t *fields; /* Those of a row that are saved. */
    size_t field_count;
    staged_draws staged;
} staging;

static const char *stage_as(staging *task, const char *name) {
    const char *path = job_format(task->job, "%s/%s.new", task->state, name);
    LIST_PUSH(task->job, task->staged.files, (staged_file){path, name});
    return path;
}

static bool saves_whole_rows(const staging *task) {
    bool is_whole = task->field_count == draws_width(task->given[DRAWS_KEPT]);
    for (size_t f = 0; is_whole && f < task->field_count; f++)
        is_whole = task->fields[f] == f;
    return is_whole;
}

static void copy_rows(job *scratch, const staging *task, const draws *from, draws *to) {
    size_t width = draws_width(from), together = draws_block_length(from);
    double *rows = JOB_BLOCK(scratch, double, together *width);
    draws_resize(to, from->length);
    for (size_t c = 0; c < from->chain_count; c++) {
        for (size_t i = 0; i < from->length && !store_has_failed(to); i++) {
            if (i % together == 0)
                draws_read(from, c, (draws_range){i, MIN(together, from->length - i)},
                           (draws_range){0, width}, rows);
            const double *row = rows + i % together * width;
            double *saved = draws_place_row(to, c, i);
            for (size_t f = 0; f < task->field_count; f++)
                saved[f] = row[task->fields[f]];
            if (*task->header->stop)
                job_fail(scratch, "interrupted");
        }
        draws_check(to);
        store_flush(to, c, from->length);
    }
    draws_check_in(scratch, from);
    draws_check(to);
}

/* Returns draws whose store is the file. Only their sizes and their chains are described. */
static draws *stage_rows(job *scratch, staging *task, draws_kind kind) {
    draws *rows = job_copy(scratch, task->given[kind], 1, sizeof *rows);
    const char *running = checkpoints_find_rows(task->job, task->state, kind);
    if (saves_whole_rows(task) && store_is_at(rows, running)) {
        store_trim(rows);
        LIST_PUSH(task->job, task->staged.files, (staged_file){running, draws_files[kind]});
        return rows;
    }
    rows->job = scratch;
    rows->store = NULL;
    rows->column_count = task->field_count - STAT_COUNT;
    const char *path = stage_as(task, draws_files[kind]);
    (void)unlink(path);
    store_attach(rows, path, true);
    copy_rows(scratch, task, task->given[kind], rows);
    return rows;
}

static void stage_all(job *scratch, void *context) {
    staging *task = context;
    const draws *kept = task->given[DRAWS_KEPT];
    task->fields = draws_saved_fields(scratch, kept, &task->field_count);
    const char **names = JOB_ARRAY(scratch, const char *, task->field_count);
    for (size_t f = STAT_COUNT; f < task->field_count; f++)
        names[f - STAT_COUNT] = kept->columns[task->fields[f] - STAT_COUNT].name;
    draws_layout layout = {.header = *task->header, .names = names};
    for (draws_kind kind = 0; kind < DRAWS_KINDS && task->given[kind]; kind++)
        layout.rows[kind] = stage_rows(scratch, task, kind);
    task->staged.hash = saved_draws_hash(task->job, layout.rows[DRAWS_KEPT]);
    const char *path = stage_as(task, SAVED_DRAWS_LAYOUT);
    int error = archive_save(scratch, path, false, transfer_layout, &layout);
    if (error)
        job_fail(scratch, "%s: error: cannot keep the draws there: %s", path, strerror(error));
}

staged_draws saved_draws_stage(job *job, const char *state, const draws *kept,
                               const stan_csv_header *header) {
    staging task = {job, state, {kept, header->warmup}, .header = header};
    scratch_run(job, stage_all, &task);
    return task.staged;
}
