/* The whole state of a run. With the model and the options, it decides every later draw. */
#pragma once

#include "runtime/ensemble/setup.h"
#include "runtime/ensemble/start.h"
#include "runtime/ensemble/warmup.h"
#include "runtime/marginal/audit.h"

/* What is remembered of the draws of attempts that another kernel then replaced. */
typedef struct {
    size_t attempts, divergences;
    interval *ranges; /* For each column, where most of them lay; NULL if there were none. */
} discarded;

/* The latest audit. It is not saved, as it follows from the rest. */
typedef struct {
    long length; /* The iterations that it judged. */
    audit_finding found;
    uint64_t gradient_count; /* Those that no chain has been charged yet. */
} kept_audit;

/* How a run began. That decides the form of the model which its chains hold, so a resumed run must
 * begin in the same way before it can load the rest. The first and third differ in the rule that
 * chose whether to sum discrete parameters out: version 0.1.0 went by the size of their table, and
 * a new run goes by counted work. A checkpoint stores these numbers. */
typedef enum {
    BEGUN_BY_SIZE,
    BEGUN_WITH_INDICATORS,
    BEGUN_BY_WORK,
    BEGUN_WITH_SUBSAMPLING,
    BEGUN_AT_KNOWN_MODES, /* Those that a plan for subsampling found before it failed. */
    NOT_BEGUN
} run_beginning;

typedef struct {
    ensemble *ensemble;
    warmup *warmup;
    diagnostics *diagnostics;
    bool is_sampling, has_ended;
    long done, planned; /* Iterations of each chain in this attempt, before the present round. */
    bool is_lengthened; /* The diagnostics or the audit have asked for more draws. */
    bool is_extended;   /* The user has, after the run had ended. */
    bool has_long_moves;
    run_beginning resumed; /* That of the checkpoint from which it goes on. */
    known_modes known_modes;
    discarded discarded;
    kept_audit audit;
    position_moments *moments; /* NULL, or as from setup_begin. */

    /* For reports only. A resumed run is taken to have begun as long ago as it had worked. */
    double began, warmup_seconds;
} run;

static inline draws *run_draws(const run *run) {
    return run->ensemble->draws[DRAWS_KEPT];
}
