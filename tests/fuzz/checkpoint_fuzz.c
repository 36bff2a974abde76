/* Checkpoints and the stored draws. Random bytes would get no further than the first few values, so
 * the input picks a real checkpoint with its first byte, and the rest is a list of changes to it.
 * The checksum is then made right again, as anyone could, and the run is resumed. */
#include "base/files.h"
#include "runtime/sampling/checkpoint.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/toy_model.h"

#include <assert.h>
#include <string.h>
#include <sys/stat.h>

enum { WORD = 8, RESUMED_CALLS = 150, MOMENTS = 2, FILE_COUNT = 3 };

static const sampler_kind SAMPLERS[] = {SAMPLER_AUTO, SAMPLER_HMC, SAMPLER_METROPOLIS,
                                        SAMPLER_TEMPERING};
static const char *const FILES[FILE_COUNT] = {"run/checkpoint", "run/draws.bin", "run/warmup.bin"};

typedef struct {
    job *job;
    sampler_kind sampler;
    toy_budget budget;
    double checkpoint_seconds;
} trial;

static void resume(void *argument) {
    trial *t = argument;
    sampling_options options = toy_short_options(t->sampler);
    options.folder = "run";
    options.threads = 1;
    options.checkpoint_seconds = t->checkpoint_seconds;
    toy_run_peaks(t->job, 2, options, &t->budget);
}

static void read_draws(void *argument) {
    const trial *t = argument;
    checkpoints_read_draws(t->job, "run");
}

/* The files of a run that was stopped in its warm-up, or near its end. They are made once. */
static const source *const *saved_files(size_t sampler, size_t moment) {
    static const source *saved[COUNT_OF(SAMPLERS)][MOMENTS][FILE_COUNT];
    static const source nothing = {.text = ""};
    static job *keeper;
    const source **files = saved[sampler][moment];
    if (files[0])
        return files;
    keeper = keeper ? keeper : job_new();
    trial t = {job_new(), SAMPLERS[sampler], .checkpoint_seconds = 1e-9};
    toy_run_peaks(t.job, 2, toy_short_options(t.sampler), &t.budget);
    t.budget = (toy_budget){.most_calls = t.budget.calls * (moment ? 9 : 4) / 10};
    files_remove_tree("run");
    mkdir("run", S_IRWXU);
    resume(&t);
    job_free(t.job);
    for (size_t i = 0; i < FILE_COUNT; i++) {
        struct stat status;
        files[i] =
            i == 0 || stat(FILES[i], &status) == 0 ? source_read(keeper, FILES[i]) : &nothing;
    }
    return files;
}

typedef struct {
    uint8_t kind, place[2], value[WORD];
} change;

/* Values are counted from the end, since a header of another length comes first. */
static void apply(const change *c, char *bytes, size_t *length) {
    size_t place = c->place[0] + 256U * c->place[1];
    if (*length < WORD)
        return;
    char *word = bytes + *length - WORD * (1 + place % (*length / WORD));
    uint64_t value;
    memcpy(&value, word, WORD);
    switch (c->kind % 8) {
    case 0: memcpy(&value, c->value, WORD); break;
    case 1: value += (uint64_t)(c->value[0] - 128); break;
    case 2: value ^= (uint64_t)1 << c->value[0] % 64; break;
    case 3: value = (uint64_t)c->value[0] << 52 | (uint64_t)c->value[1] << 60; break;
    case 4: bytes[place % *length] = (char)c->value[0]; return;
    case 5: *length -= place % *length; return;
    default: value = c->value[0] % 64;
    }
    memcpy(word, &value, WORD);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return -1;
    size_t sampler = bytes[0] % COUNT_OF(SAMPLERS);
    const source *const *saved = saved_files(sampler, bytes[0] / COUNT_OF(SAMPLERS) % MOMENTS);
    trial t = {job_new(), SAMPLERS[sampler], {.most_calls = RESUMED_CALLS}, 1e9};
    for (size_t i = 0; i < FILE_COUNT; i++) {
        size_t length = saved[i]->length - (i == 0 ? WORD : 0);
        char *contents = job_string(t.job, saved[i]->text, length);
        for (size_t at = 1; at + sizeof(change) <= size; at += sizeof(change))
            if ((bytes[at] < 224 ? 0 : 1 + bytes[at] / 16 % 2U) == i)
                apply((const change *)(bytes + at), contents, &length);
        fuzz_write(FILES[i], contents, length);
    }
    FILE *file = fopen(FILES[0], "r+e");
    bool is_sealed = file && fseek(file, 0, SEEK_END) == 0 && archive_seal(file);
    assert(is_sealed);
    (void)fclose(file);
    job_run(t.job, read_draws, &t);
    bool has_run = job_run(t.job, resume, &t);
    assert(has_run || size > sizeof(change));
    job_free(t.job);
    return 0;
}
