#include "runtime/sampling/checkpoint.h"

#include "base/clock.h"
#include "base/files.h"
#include "runtime/draws/store.h"
#include "runtime/ensemble/relabelling.h"
#include "runtime/sampling/samplers.h"

#include <libgen.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum { FORMAT_VERSION = 2 };
#define SIGNATURE 0x000a0d63636d636dULL /* "mcmcc\r\n" */

/* In seconds. The time between checkpoints is a share of the time worked, within these bounds, and
 * longer if they would otherwise take more than a small share of it. */
#define SHORTEST_PERIOD 0.25
#define LONGEST_PERIOD 10.0
#define LONGEST_COSTLY_PERIOD 600.0
#define WORKED_SHARE 0.1
#define COST_SHARE 0.025

const char *const draws_files[DRAWS_KINDS] = {"draws.bin", "warmup.bin"};
/* A run that version 0.1.0 began goes on with these. */
static const char *const whole_row_files[DRAWS_KINDS] = {"draws", "warmup"};

struct checkpoints {
    run *run;
    const char *path;
    bool exists, is_durable;
};

static run_beginning beginning_of(const run *run) {
    const ensemble *ensemble = run->ensemble;
    if (ensemble->subsampling)
        return BEGUN_WITH_SUBSAMPLING;
    if (run->known_modes.places[0])
        return BEGUN_AT_KNOWN_MODES;
    if (ensemble->exploration && ensemble->exploration->is_conditional)
        return BEGUN_WITH_INDICATORS;
    return run->resumed == BEGUN_BY_SIZE ? BEGUN_BY_SIZE : BEGUN_BY_WORK;
}

static run_beginning transfer_head(archive *archive, run_beginning how) {
    archive_require(archive, archive_number(archive, SIGNATURE, UINT64_MAX) == SIGNATURE);
    uint64_t version = archive_number(archive, FORMAT_VERSION, UINT64_MAX);
    archive_require(archive, version > 0);
    archive->is_first_format = version == 1;
    if (version > FORMAT_VERSION)
        job_fail(archive->job, "%s: error: a newer mcmcc wrote this; update it", archive->name);
    return archive->is_first_format ? BEGUN_BY_SIZE
                                    : ARCHIVE_COUNT(archive, how, BEGUN_AT_KNOWN_MODES);
}

static void expect(archive *archive, uint64_t value) {
    archive_require(archive, archive_number(archive, value, UINT64_MAX) == value);
}

/* A run has its columns from the model, so the stored ones are only compared with them. */
static void expect_columns(archive *archive, draws *own) {
    draws *stored = archive->is_loading ? JOB_NEW(archive->job, draws) : own;
    draws_transfer_columns(archive, stored);
    archive_require(archive, stored->column_count == own->column_count &&
                                 stored->chain_count == own->chain_count &&
                                 stored->dimension == own->dimension);
    for (size_t k = 0; archive->is_loading && k < own->column_count; k++)
        archive_require(archive, strcmp(stored->columns[k].name, own->columns[k].name) == 0);
}

static void transfer_length(archive *archive, draws *draws) {
    size_t length = archive_number(archive, draws->length, SAMPLING_MOST_ITERATIONS);
    if (archive->is_loading)
        draws_resize(draws, length);
}

static size_t transfer_rows(archive *archive, draws *draws, size_t chain, size_t count) {
    ARCHIVE_COUNT(archive, count, draws->length);
    store_transfer_checksum(archive, draws, chain, count);
    return count;
}

static void transfer_draws(archive *archive, ensemble *ensemble) {
    expect_columns(archive, ensemble->draws[DRAWS_KEPT]);
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++) {
        transfer_length(archive, ensemble->draws[kind]);
        for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++)
            m->stored[kind] =
                transfer_rows(archive, ensemble->draws[kind], m->index, m->stored[kind]);
    }
}

static void transfer_discarded(archive *archive, discarded *past, size_t column_count) {
    ARCHIVE_COUNT(archive, past->attempts, INT16_MAX);
    ARCHIVE_COUNT(archive, past->divergences, CHAIN_MOST_COUNT);
    if (past->attempts > 0 && archive->is_loading)
        past->ranges = JOB_ARRAY(archive->job, interval, column_count);
    for (size_t k = 0; past->attempts > 0 && k < column_count; k++) {
        archive_real(archive, &past->ranges[k].low);
        archive_real(archive, &past->ranges[k].high);
    }
}

/* Returns whether the chains' recent warm-up draws are stored too. */
static bool transfer_attempt(archive *archive, run *run) {
    archive_flag(archive, &run->is_sampling);
    archive_flag(archive, &run->has_ended);
    ARCHIVE_COUNT(archive, run->planned, SAMPLING_MOST_ITERATIONS);
    ARCHIVE_COUNT(archive, run->done, run->planned);
    bool may_tune_again = archive_number(archive, false, 1) && !run->has_ended;
    archive_flag(archive, &run->is_lengthened);
    archive_flag(archive, &run->is_extended);
    archive_skip_retired(archive, 1);
    if (!archive->is_first_format)
        transfer_discarded(archive, &run->discarded, run_draws(run)->column_count);
    double worked = clock_seconds() - run->began;
    archive_real_within(archive, &worked, 0, 1e10);
    archive_real_within(archive, &run->warmup_seconds, 0, worked);
    if (archive->is_loading)
        run->began = clock_seconds() - worked;
    return !run->is_sampling || may_tune_again;
}

/* In the first format, a chain's round could end early, at a divergence whose row was not kept. */
static void reopen_short_rounds(run *run) {
    ensemble *ensemble = run->ensemble;
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        long kept = (long)m->stored[DRAWS_KEPT] * ensemble->options->thin - run->done;
        if (m->state == ROUND_DONE && kept >= 0 && kept < ensemble->round.length) {
            m->state = ROUND_BEGUN;
            m->iterations = kept;
        }
    }
}

static void transfer_run(archive *archive, void *context) {
    run *run = context;
    ensemble *ensemble = run->ensemble;
    const sampling_options *options = ensemble->options;
    run_beginning how = transfer_head(archive, beginning_of(run));
    archive_require(archive, (how == BEGUN_WITH_SUBSAMPLING) == (ensemble->subsampling != NULL));
    transfer_draws(archive, ensemble);
    expect(archive, options->seed);
    expect(archive, options->sampler);
    expect(archive, (uint64_t)options->thin);
    bool has_history = transfer_attempt(archive, run);
    ensemble_transfer(archive, ensemble);
    samplers_transfer(archive, run->warmup);
    for (member *m = ensemble->members; m < ensemble->members + ensemble->count; m++) {
        member_transfer(archive, m);
        if (has_history)
            history_transfer(archive, &m->history);
    }
    if (!archive->is_first_format)
        relabelling_transfer(archive, ensemble->relabelling);
    else if (run->is_sampling && !run->has_ended)
        reopen_short_rounds(run);
    long length = run->is_sampling ? (run->planned + options->thin - 1) / options->thin : 0;
    archive_require(archive, ensemble->draws[DRAWS_KEPT]->length == (size_t)length &&
                                 (length > 0) == (run->warmup->stage == STAGE_TUNED) &&
                                 (length > 0) == run->is_sampling &&
                                 run->is_sampling >= run->has_ended);
}

static void schedule(const checkpoints *checkpoints, double cost) {
    const run *run = checkpoints->run;
    double now = clock_seconds(), given = run->ensemble->options->checkpoint_seconds;
    double period = fmin(fmax(WORKED_SHARE * (now - run->began), SHORTEST_PERIOD), LONGEST_PERIOD);
    period = fmax(period, fmin(cost / COST_SHARE, LONGEST_COSTLY_PERIOD));
    run->ensemble->pause.due = now + (given > 0 ? given : period);
}

static void write_checkpoint(checkpoints *checkpoints) {
    ensemble *ensemble = checkpoints->run->ensemble;
    const char *folder = ensemble->options->folder;
    *ensemble->options->has_checkpoint = true;
    bool is_durable = clock_seconds() - checkpoints->run->began > FILES_DURABLE_SECONDS;
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++) {
        for (size_t c = 0; c < ensemble->count; c++)
            store_flush(ensemble->draws[kind], c, ensemble->members[c].stored[kind]);
        if (is_durable)
            store_sync(ensemble->draws[kind]);
        draws_check(ensemble->draws[kind]);
    }
    /* The checkpoint is of no use without the copies of the model and its data. */
    if (is_durable && !checkpoints->is_durable)
        files_sync_tree(job_format(ensemble->job, "%s/..", folder));
    int error =
        archive_save(ensemble->job, checkpoints->path, is_durable, transfer_run, checkpoints->run);
    if (error)
        job_fail(ensemble->job, "%s: error: cannot save the run's state there: %s",
                 checkpoints->path, strerror(error));
    if (is_durable)
        files_sync(folder);
    checkpoints->exists = true;
    checkpoints->is_durable = is_durable;
}

void checkpoints_save(checkpoints *checkpoints) {
    const ensemble *ensemble = checkpoints->run->ensemble;
    double start = clock_seconds();
    if (!ensemble->options->only_loads)
        write_checkpoint(checkpoints);
    schedule(checkpoints, clock_seconds() - start + ensemble->pause.overrun);
}

static void save_at_pause(void *context) {
    checkpoints_save(context);
}

void checkpoints_expire(checkpoints *checkpoints) {
    if (checkpoints->exists)
        checkpoints->run->ensemble->pause.due = 0;
}

static const char *checkpoint_path(job *job, const char *folder) {
    return job_format(job, "%s/checkpoint", folder);
}

bool checkpoints_exist(job *job, const char *folder) {
    return access(checkpoint_path(job, folder), F_OK) == 0;
}

static void read_head(archive *archive, void *how) {
    *(run_beginning *)how = transfer_head(archive, BEGUN_BY_WORK);
}

run_beginning checkpoints_read_beginning(job *job, const char *folder) {
    run_beginning saved = NOT_BEGUN;
    if (folder && checkpoints_exist(job, folder))
        archive_load(job, checkpoint_path(job, folder), read_head, &saved);
    return saved;
}

/* An extension only adds to a finished fit's file, so that fit stays whole meanwhile. */
const char *checkpoints_find_rows(job *job, const char *folder, draws_kind kind) {
    const char *running = job_format(job, "%s/%s", folder, draws_files[kind]);
    const char *kept =
        job_format(job, "%s/%s", dirname(job_format(job, "%s", folder)), draws_files[kind]);
    return checkpoints_exist(job, folder) && access(running, F_OK) != 0 && access(kept, F_OK) == 0
               ? kept
               : running;
}

static void attach(draws *draws, const char *folder, draws_kind kind, bool is_written) {
    const char *path = job_format(draws->job, "%s/%s", folder, whole_row_files[kind]);
    /* Once its checkpoint is gone, such a file would be taken for that of the next. */
    if (is_written && !checkpoints_exist(draws->job, folder))
        (void)unlink(path);
    if (access(path, F_OK) == 0)
        store_keep_rows_whole(draws);
    else
        path = checkpoints_find_rows(draws->job, folder, kind);
    /* An empty file made here would hide the true one after that was put back. */
    if (checkpoints_exist(draws->job, folder) && access(path, F_OK) != 0)
        job_fail(draws->job, "%s/checkpoint: error: this needs the fit's %s, which is missing",
                 folder, draws_files[kind]);
    store_attach(draws, path, is_written);
}

checkpoints *checkpoints_new(run *run) {
    ensemble *ensemble = run->ensemble;
    const sampling_options *options = ensemble->options;
    checkpoints *made = JOB_NEW(ensemble->job, checkpoints);
    *made = (checkpoints){run, .path = checkpoint_path(ensemble->job, options->folder)};
    made->exists = options->resumes && checkpoints_exist(ensemble->job, options->folder);
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (made->exists || !options->only_loads)
            attach(ensemble->draws[kind], options->folder, kind, !options->only_loads);
    ensemble->pause.take = save_at_pause;
    ensemble->pause.context = made;
    schedule(made, 0);
    return made;
}

static bool has_same_density(const chain *chain, double *gradient) {
    double lp = NAN, saved = chain->here->lp;
    return chain->model->log_density(chain->work, chain->here->position, &lp, gradient) == RUN_OK &&
           fabs(lp - saved) <= 1e-6 + 1e-10 * fabs(saved);
}

bool checkpoints_load(checkpoints *checkpoints) {
    ensemble *ensemble = checkpoints->run->ensemble;
    schedule(checkpoints, 0);
    if (!checkpoints->exists)
        return false;
    archive_load(ensemble->job, checkpoints->path, transfer_run, checkpoints->run);
    for (size_t c = 0; c < ensemble->count; c++) {
        /* The code with a gradient may round differently, and either may have been the last. */
        const chain *chain = ensemble->members[c].chain;
        bool is_known = !ensemble->subsampling || !isnan(chain->here->lp);
        if (is_known && !has_same_density(chain, NULL) &&
            !has_same_density(chain, chain->scratch[0]))
            job_fail(ensemble->job,
                     "%s: error: the model gives another density than when this was saved, so the "
                     "fit's copy of the model or its data has changed",
                     checkpoints->path);
    }
    for (draws_kind kind = 0; kind < DRAWS_KINDS && ensemble->draws[kind]; kind++)
        if (ensemble->options->only_loads)
            store_detach(ensemble->draws[kind]);
    schedule(checkpoints, 0);
    return true;
}

typedef struct {
    draws *draws;
    const char *folder;
} reading;

static void read_kept_draws(archive *archive, void *context) {
    const reading *task = context;
    draws *draws = task->draws;
    transfer_head(archive, BEGUN_BY_WORK);
    draws_transfer_columns(archive, draws);
    attach(draws, task->folder, DRAWS_KEPT, false);
    transfer_length(archive, draws);
    size_t least = draws->length;
    for (size_t c = 0; c < draws->chain_count; c++) {
        size_t count = transfer_rows(archive, draws, c, 0);
        least = MIN(least, count);
    }
    draws_resize(draws, least);
}

draws *checkpoints_read_draws(job *job, const char *folder) {
    if (!checkpoints_exist(job, folder))
        return NULL;
    reading task = {JOB_NEW(job, draws), folder};
    archive_load(job, checkpoint_path(job, folder), read_kept_draws, &task);
    return task.draws;
}
