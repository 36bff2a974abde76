/* Runs Markov chains on a model: starts them, tunes a kernel, and keeps draws from it. */
#pragma once

#include "runtime/chain/options.h"
#include "runtime/diagnostics/diagnostics.h"
#include "runtime/diagnostics/problem.h"
#include "runtime/model/model.h"

typedef struct {
    /* After an interrupt, the draws that every chain had finished, which may be none. */
    draws *draws;
    draws *warmup; /* NULL unless the options ask for it. */
    bool is_interrupted, is_extended, is_tempered;
    diagnostics *diagnostics; /* Of the draws; it keeps the test that ended the sampling. */
    const char *metric;       /* "diagonal", "low-rank", "dense", "laplace" or "none". */
    uint64_t gradient_count;  /* Of all chains, warm-up included. */
    double warmup_seconds, sampling_seconds; /* Discarded attempts count as warm-up. */
    /* What the sampler chose to do, as sentences: those that a reader of the draws should see, and
     * those that only explain the run. */
    const char *const *notes, *const *details;
    size_t note_count, detail_count;
    problem_list problems;           /* Why mass may be missing although the chains agree. */
    struct json_object *relabelling; /* NULL, or the rule by which the draws were relabelled. */
} sampling_result;

sampling_options sampling_defaults(void);

/* The result lasts as long as the job, and may point into the model. Fails the job, with the
 * model's own explanation, when no start can be found or the model stops with a fatal error. */
sampling_result sampling_run(job *job, const model *model, const sampling_options *options);
