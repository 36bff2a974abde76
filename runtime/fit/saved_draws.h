/* The draws of a finished fit, in the binary files that docs/reference/files.md describes. The rows
 * have the layout of a run's own store, so a run's file usually only needs a new name. */
#pragma once

#include "runtime/draws/stan_csv.h"

#define SAVED_DRAWS_LAYOUT "layout.bin"

/* A file that is whole, and the name that it is to have in the fit's folder. */
typedef struct {
    const char *path, *name;
} staged_file;

typedef struct {
    LIST(staged_file) files;
    const char *hash; /* Of the kept rows. */
    bool has_csv;     /* Whether the caller has staged Stan CSV files too. */
} staged_draws;

/* Writes what is needed in the state folder, and changes nothing that the fit there shows. */
staged_draws saved_draws_stage(job *job, const char *state, const draws *kept,
                               const stan_csv_header *header);

/* Fails if the files are damaged. If header is not NULL, it receives what Stan's CSV files need
 * besides, with any warm-up rows. The draws are as stan_csv_read would give them. */
draws *saved_draws_read(job *job, const char *folder, stan_csv_header *header);
/* The same hash, for draws that saved_draws_read gave. */
const char *saved_draws_hash(job *job, const draws *draws);
