/* The fit folder, as docs/reference/files.md describes it. */
#pragma once

#include "base/privacy.h"
#include "runtime/fit/copies.h"
#include "runtime/fit/fit.h"
#include "runtime/fit/saved_draws.h"

#define FOLDER_CONFIG "chain-1_config.json"
#define FOLDER_GROUP_TABLE "groups.csv"
#define FOLDER_GROUP_RECORDS "groups.jsonl"
#define FOLDER_UNFINISHED "Not trusted: the fit is unfinished."

/* Makes the folder as private as the inputs, and writes their copies and the record of an
 * unfinished fit, after which it can be resumed. */
void folder_begin(job *job, const destination *destination, json_object *settings,
                  folder_copies copies, privacy inputs);
/* The folder within it for checkpoints and for files that are not yet whole. */
const char *folder_state(job *job, const destination *destination);
/* Its path alone, for reading. */
const char *folder_state_in(job *job, const char *folder);
/* Writes the draws there, and their CSV files if the settings' "csv" asks for those. */
staged_draws folder_stage_draws(job *job, const destination *destination, fit *fit,
                                json_object *settings, const stan_csv_header *header,
                                size_t threads);
/* Moves them into place, writes the final record, and commits the destination. */
void folder_finish(job *job, destination *destination, fit *fit, json_object *settings,
                   staged_draws staged);
/* Writes the CSV files of a finished fit. Returns false if it has them; only force replaces any. */
bool folder_add_csv(job *job, const char *path, bool force, const atomic_bool *stop,
                    size_t threads);

/* Copies a finished fit's folder, which must still hold these draws, and commits the destination.
 */
void folder_duplicate(job *job, destination *destination, const char *folder, const draws *draws,
                      privacy inputs);

typedef struct {
    const char *name, *text;
} folder_file;

/* The same for a fit that keeps these files in place of draws, and nothing to resume from. */
void folder_finish_with(job *job, destination *destination, const folder_file *files, size_t count,
                        json_object *record);

/* Every record begins with these keys, which mark the folder as ours. */
json_object *folder_new_record(job *job, json_object *settings);
/* The column of a fit made with --by, or NULL. */
const char *folder_grouping(json_object *record);
/* As folder_read_record, and it warns if a copy has changed, or if more is waiting in the folder.
 */
json_object *folder_open_record(job *job, const char *path);
/* Part of folder_open_record: says if a later run of the model went to another folder. */
void folder_note_later_fit(job *job, const char *path, json_object *record);
/* NULL if the path is not a fit folder. */
json_object *folder_read_record(job *job, const char *folder);
bool folder_is_finished(json_object *record);
/* False for format 1, whose draws are its CSV files. */
bool folder_has_binary_draws(json_object *record);
/* Whether the record's hash is that of these draws, which were read from its folder. */
bool folder_holds_draws(job *job, json_object *record, const draws *draws);
/* Records the draws that a fit is being extended to; zero removes the mark. */
void folder_mark_extension(job *job, const destination *destination, json_object *record,
                           long draws);

const char *folder_chain_path(job *job, const char *folder, size_t chain);
/* The table is computed afresh whenever it is shown, and takes kilobytes for each column. */
void folder_forget_variables(json_object *record);

/* The most values that a fit with these settings writes as Stan CSV files. */
double folder_most_csv_values(json_object *settings);
