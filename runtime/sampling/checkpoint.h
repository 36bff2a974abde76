/* Saves a run from time to time, in the folder that its options name, and takes it up again. The
 * files are described in docs/reference/files.md. */
#pragma once

#include "runtime/sampling/run.h"

typedef struct checkpoints checkpoints;

/* From now on the run's rounds pause for checkpoints. */
checkpoints *checkpoints_new(run *run);
/* Loads the latest, and returns false if there is none. */
bool checkpoints_load(checkpoints *checkpoints);
/* Call it only while no round is half planned, and never after an interrupt. */
void checkpoints_save(checkpoints *checkpoints);
/* The kept draws were discarded, so the latest checkpoint must go before they are overwritten. */
void checkpoints_expire(checkpoints *checkpoints);

/* The name of each file of rows: beside the checkpoint, and in the folder above once the fit has
 * finished. */
extern const char *const draws_files[DRAWS_KINDS];

/* Which of those places the checkpoint in this folder counts on, or a new run writes to. */
const char *checkpoints_find_rows(job *job, const char *folder, draws_kind kind);

bool checkpoints_exist(job *job, const char *folder);
run_beginning checkpoints_read_beginning(job *job, const char *folder);
/* The draws that every chain had kept at the latest checkpoint, or NULL if there is none. It needs
 * no model. */
draws *checkpoints_read_draws(job *job, const char *folder);
