/* Draws on disk, and runs that stop and go on from their checkpoints. */
#include "base/files.h"
#include "base/source.h"
#include "runtime/draws/store.h"
#include "runtime/sampling/checkpoint.h"
#include "tests/support/testing.h"
#include "tests/support/toy_model.h"

#include <stdlib.h>
#include <string.h>

static void remove_folder(void *path) {
    files_remove_tree(path);
}

static const char *new_folder(job *job) {
    char *path = mkdtemp(job_format(job, "/tmp/mcmcc-test-XXXXXX"));
    assert_non_null(path);
    job_defer(job, remove_folder, path);
    return path;
}

static const sampler_kind samplers[] = {SAMPLER_AUTO, SAMPLER_HMC, SAMPLER_METROPOLIS,
                                        SAMPLER_TEMPERING};

/* With a checkpoint at every chance, a run advances though no part of it may replay the rest. */
static void a_run_goes_on_from_its_checkpoint(void **state) {
    for (size_t k = 0; k < COUNT_OF(samplers); k++) {
        sampling_options options = toy_short_options(samplers[k]);
        toy_budget whole = {0};
        sampling_result expected = toy_run_peaks(*state, 2, options, &whole), found;
        options.folder = new_folder(*state);
        options.checkpoint_seconds = 1e-9;
        int parts = 0;
        do {
            assert_in_range(++parts, 1, 8);
            found =
                toy_run_peaks(*state, 2, options, &(toy_budget){.most_calls = whole.calls * 2 / 5});
        } while (found.is_interrupted);
        assert_in_range(parts, 3, 8);
        assert_int_equal(found.gradient_count, expected.gradient_count);
        toy_expect_same_draws(found.draws, expected.draws);
        toy_expect_same_draws(found.warmup, expected.warmup);
        toy_expect_same_draws(checkpoints_read_draws(*state, options.folder), expected.draws);
    }
}

static void draws_too_large_for_memory_resume_alike(void **state) {
    sampling_options options = toy_options(6);
    options.sampler = SAMPLER_METROPOLIS;
    options.step_size = 0.03;
    options.warmup = 0;
    options.draws = 500;
    sampling_result expected = toy_run_peaks(*state, 5000, options, &(toy_budget){0});
    options.folder = new_folder(*state);
    options.checkpoint_seconds = 0.01;
    assert_true(
        toy_run_peaks(*state, 5000, options, &(toy_budget){.most_calls = 1500}).is_interrupted);
    options.only_loads = true;
    toy_expect_same_draws(toy_run_peaks(*state, 5000, options, &(toy_budget){0}).draws,
                          expected.draws);
    options.only_loads = false;
    toy_expect_same_draws(toy_run_peaks(*state, 5000, options, &(toy_budget){0}).draws,
                          expected.draws);
}

static double value_at(size_t chain, size_t index, size_t field) {
    return (double)((index * 2 + chain) * 10000 + field);
}

/* The draws outgrow memory halfway. */
static void expect_to_read_back(job *job, size_t width, size_t length) {
    draws *made = JOB_NEW(job, draws);
    *made = (draws){.job = job, .column_count = width - STAT_COUNT, .chain_count = 2};
    for (size_t half = 0; half < 2; half++) {
        draws_resize(made, (half + 1) * length / 2);
        for (size_t n = half * length; n < (half + 1) * length; n++) {
            double *row = draws_place_row(made, n % 2, n / 2);
            for (size_t f = 0; f < width; f++)
                row[f] = value_at(n % 2, n / 2, f);
        }
    }
    double *values = JOB_ARRAY(job, double, MAX(4 * length, width));
    for (size_t f = 0; f < width; f += f % 97 < 3 ? 1 : 94) {
        draws_gather(made, f, values);
        for (size_t n = 0; n < 2 * length; n += 7)
            assert_true(values[n] == value_at(n / length, n % length, f));
    }
    draws_gather_block(made, (draws_range){width - 2, 2}, values);
    assert_true(values[3 * length + 1] == value_at(1, 1, width - 1));
    for (size_t i = 0; i < length; i += length / 5 - 1) {
        draws_read_row(made, 1, i, values);
        for (size_t f = 0; f < width; f++)
            assert_true(values[f] == value_at(1, i, f));
    }
    draws_check(made);
}

/* As docs/reference/files.md gives the file of version 0.1.0. */
static void expect_whole_rows(job *job, size_t width) {
    enum { LENGTH = 30 };
    const char *path = job_format(job, "%s/draws", new_folder(job));
    draws *made =
        JOB_KEEP(job, (draws){.job = job, .column_count = width - STAT_COUNT, .chain_count = 2});
    store_keep_rows_whole(made);
    store_attach(made, path, true);
    draws_resize(made, LENGTH);
    for (size_t c = 0; c < 2; c++) {
        for (size_t i = 0; i < LENGTH; i++)
            for (size_t f = 0; f < width; f++)
                draws_place_row(made, c, i)[f] = value_at(c, i, f);
        store_flush(made, c, LENGTH);
    }
    const char *bytes = source_read(job, path)->text;
    size_t rows = MAX(4096 / width, 1);
    for (size_t n = 0; n < 2 * width * LENGTH; n += 7) {
        size_t c = n % 2, i = n / 2 % LENGTH, f = n / 2 / LENGTH;
        double value;
        memcpy(&value, bytes + 8 * (((i / rows * 2 + c) * rows + i % rows) * width + f), 8);
        assert_true(value == value_at(c, i, f));
    }
}

static void rows_of_the_first_format_stay_whole(void **state) {
    expect_whole_rows(*state, 300);
    expect_whole_rows(*state, 9001);
}

static void draws_on_disk_read_back_in_every_way(void **state) {
    expect_to_read_back(*state, 9001, 600);
    expect_to_read_back(*state, 101, 50000);
}

typedef struct {
    job *job;
    sampling_options options;
} trial;

static void resume_briefly(void *argument) {
    const trial *trial = argument;
    checkpoints_read_draws(trial->job, trial->options.folder);
    toy_run_peaks(trial->job, 2, trial->options, &(toy_budget){.most_calls = 300});
}

/* The checksum is made right again, as anyone could. Returns whether the file was refused. */
static bool is_refused(sampling_options options, const source *saved, size_t at, uint64_t value) {
    FILE *file = fopen(saved->path, "w+e");
    assert_non_null(file);
    size_t after = at + sizeof value;
    (void)fwrite(saved->text, 1, at, file);
    (void)fwrite(&value, sizeof value, 1, file);
    (void)fwrite(saved->text + after, 1, saved->length - sizeof value - after, file);
    assert_true(archive_seal(file));
    (void)fclose(file);
    trial trial = {job_new(), options};
    bool has_run = job_run(trial.job, resume_briefly, &trial);
    job_free(trial.job);
    return !has_run;
}

/* Counts and indices are small, and so have high bytes of zero. */
static bool holds_count(const source *saved, size_t at) {
    return saved->text[at] && memcmp(saved->text + at + 2, "\0\0\0\0\0", 6) == 0;
}

static void a_forged_checkpoint_is_refused_or_harmless(void **state) {
    static const uint64_t values[] = {0, 1, 2, 5, 13, 33, 1000, 1ULL << 40, 0x7ffULL << 52, ~0ULL};
    random_stream random = random_seeded(1, 0, RANDOM_DATA);
    const char *rounds = getenv("MCMCC_FORGERIES");
    long count = rounds ? strtol(rounds, NULL, 10) : 60 / testing_case_stride(), refusals = 0;
    for (size_t k = 0; k < 2 * COUNT_OF(samplers); k++) {
        sampling_options options = toy_short_options(samplers[k / 2]);
        toy_budget whole = {0};
        toy_run_peaks(*state, 2, options, &whole);
        options.folder = new_folder(*state);
        options.checkpoint_seconds = 1e-9;
        toy_run_peaks(*state, 2, options,
                      &(toy_budget){.most_calls = whole.calls * (k % 2 ? 9 : 4) / 10});
        const source *saved =
            source_read(*state, job_format(*state, "%s/checkpoint", options.folder));
        options.checkpoint_seconds = 1e9;
        for (long n = 0; n < count; n++) {
            size_t at;
            do
                at = random_bits(&random) % (saved->length - 16);
            while (!holds_count(saved, at));
            at += random_bits(&random) % 3 * 8 * (at + 40 < saved->length);
            refusals +=
                is_refused(options, saved, at, values[random_bits(&random) % COUNT_OF(values)]);
        }
    }
    assert_in_range(refusals, count, 7 * count);
}

/* Each count in turn becomes zero. An empty window of a walk would otherwise double for ever. */
static void a_checkpoint_with_any_count_of_zero_ends(void **state) {
    sampling_options options = toy_short_options(SAMPLER_METROPOLIS);
    options.warmup = 400;
    options.folder = new_folder(*state);
    options.checkpoint_seconds = 1e-9;
    toy_run_peaks(*state, 2, options, &(toy_budget){.most_calls = 450});
    const source *saved = source_read(*state, job_format(*state, "%s/checkpoint", options.folder));
    options.checkpoint_seconds = 1e9;
    size_t refusals = 0;
    for (size_t at = 0; at + 16 <= saved->length; at++)
        if (holds_count(saved, at))
            refusals += is_refused(options, saved, at, 0);
    assert_true(refusals > 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TOY_TEST(a_run_goes_on_from_its_checkpoint),
        TOY_TEST(draws_too_large_for_memory_resume_alike),
        TOY_TEST(rows_of_the_first_format_stay_whole),
        TOY_TEST(draws_on_disk_read_back_in_every_way),
        TOY_TEST(a_forged_checkpoint_is_refused_or_harmless),
        TOY_TEST(a_checkpoint_with_any_count_of_zero_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
