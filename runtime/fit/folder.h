/* The fit folder, as docs/fit-folder.md describes it. */
#pragma once

#include "runtime/draws/stan_csv.h"
#include "runtime/fit/destination.h"
#include "runtime/fit/fit.h"

/* A copy of an input, and its path within the folder. */
typedef struct {
    const char *path;
    const source *source;
} folder_copy;

typedef LIST(folder_copy) folder_copies;

/* Adds a model and its includes, placed so that the includes are still found. Returns the model's
 * place. */
const char *folder_add_model(job *job, folder_copies *copies, const source *const *sources,
                             size_t count);
/* Adds data that are already in memory, and returns their place. */
const char *folder_add_frame(job *job, folder_copies *copies, const source *packed);
/* Reads a data file now, since it may change while the fit runs. Returns its place, or NULL, with a
 * warning, for a stream that cannot be read again. */
const char *folder_add_data(job *job, folder_copies *copies, const char *path);

/* Stages the draws and the copies, and returns the folder that holds them. */
const char *folder_begin(job *job, destination *destination, const fit *fit,
                         const stan_csv_header *header, folder_copies copies, size_t threads);
/* Adds fit.json, and moves the folder into place. */
void folder_finish(job *job, destination *destination, const char *staged, fit *fit,
                   json_object *settings);

/* Reads one fit folder or NetCDF file, or Stan CSV files and folders of them. An interval of zero
 * takes the fit's own, or else the default. */
fit folder_open(job *job, const char *const *paths, size_t count, double interval,
                double default_interval, size_t threads);
