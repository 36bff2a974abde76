/* The fit folder, as docs/fit-folder.md describes it. */
#pragma once

#include "runtime/draws/stan_csv.h"
#include "runtime/fit/copies.h"
#include "runtime/fit/fit.h"

/* Writes the copies and the record of an unfinished fit, after which it can be resumed. */
void folder_begin(job *job, const destination *destination, json_object *settings,
                  folder_copies copies);
/* The folder within it for checkpoints and for files that are not yet whole. */
const char *folder_state(job *job, const destination *destination);
/* Its path alone, for reading. */
const char *folder_state_in(job *job, const char *folder);
/* Writes the CSV files there. */
void folder_stage_draws(job *job, const destination *destination, const fit *fit,
                        const stan_csv_header *header, size_t threads);
/* Moves them into place, writes the final record, and commits the destination. */
void folder_finish(job *job, destination *destination, fit *fit, json_object *settings);

typedef struct {
    const char *name, *text;
} folder_file;

/* The same for a fit that keeps these files in place of draws, and nothing to resume from. */
void folder_finish_with(job *job, destination *destination, const folder_file *files, size_t count,
                        json_object *record);

json_object *folder_new_record(job *job, json_object *settings);
/* The column of a fit made with --by, or NULL. */
const char *folder_grouping(json_object *record);
/* As folder_read_record, and it says if more is waiting in the folder. */
json_object *folder_open_record(job *job, const char *path);
/* NULL if the path is not a fit folder. */
json_object *folder_read_record(job *job, const char *folder);
bool folder_is_finished(json_object *record);
/* Every record begins with these keys, which mark the folder as ours. */
void folder_write_record(job *job, const destination *destination, json_object *record,
                         bool is_durable);
/* Records the draws that a fit is being extended to; zero removes the mark. */
void folder_mark_extension(job *job, const destination *destination, json_object *record,
                           long draws);

/* Reads one fit folder or NetCDF file, or Stan CSV files and folders of them. An interval of zero
 * takes the fit's own, or else the default. */
fit folder_open(job *job, const char *const *paths, size_t count, double interval,
                double default_interval, size_t threads);
