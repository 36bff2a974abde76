/* Stan's CSV format: one file for each chain. */
#pragma once

#include "mcmcc.h"
#include "runtime/draws/draws.h"

#include <stdatomic.h>

/* The starts of the comments that hold a draws_doubt. */
#define STAN_CSV_DOUBT "mcmcc_doubt"
#define STAN_CSV_ADVICE "mcmcc_advice"

/* The form of files that stand for CmdStan's own. */
typedef struct {
    const mc_csv *csv;
    /* NULL for a sampler's draws. Otherwise the names of the sampler's fields that are written, and
     * then NULL; the file then has no step and no metric. */
    const char *const *stat_names;
    bool is_timed;
} stan_csv_form;

typedef struct {
    const char *model_name;
    uint64_t seed;
    long thin;
    const draws *warmup;       /* NULL unless its rows are to be written too. */
    const atomic_bool *stop;   /* Ends the writing early, with EINTR. */
    const stan_csv_form *form; /* NULL in a fit's folder. */
} stan_csv_header;

/* The num_warmup of the header, from which readers work out how many rows to skip. */
size_t stan_csv_warmup(const draws *draws, const stan_csv_header *header);

/* Writes the saved columns to new files, one path for each chain. Unless the form rounds them,
 * values read back to the same bits. Returns zero, or the errno of a failure. */
int stan_csv_write(job *job, const draws *draws, const stan_csv_header *header,
                   const char *const *paths, size_t threads);

/* Reads our files or CmdStan's, without their warm-up rows. */
draws *stan_csv_read(job *job, const char *const *paths, size_t count, size_t threads);
/* Every row of a file from any of CmdStan's methods. */
draws *stan_csv_read_rows(job *job, const char *path);
/* Gives draws that have no columns these, with the variables that stan_csv_read would find. Their
 * dimension must be set. */
void stan_csv_name_columns(draws *draws, const char *const *names, size_t count);
/* Whether there is a file at the path, and its header says that mcmcc wrote it. */
bool stan_csv_is_ours(const char *path);
/* The header's max_depth. Readers count each draw whose depth reaches it as cut short, so draws
 * that come from no trees state Stan's default and not zero. */
int stan_csv_max_depth(const draws *draws);
