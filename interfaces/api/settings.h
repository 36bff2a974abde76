/* The options that decide a fit's draws, to and from the `settings` of its record. */
#pragma once

#include "interfaces/api/model.h"

/* It adds any --init to the copies. */
json_object *settings_record(job *job, const mc_model *model, const mc_fit_options *options,
                             folder_copies *copies);
/* Fails unless they are valid, and any path that they name lies in the folder. */
mc_fit_options settings_recall(job *job, const char *folder, json_object *settings);

/* The same for any part of option_values. A number that is left to the sampler is recorded as null.
 * An option that the record lacks keeps its value, so older records still open. */
void settings_record_part(job *job, json_object *object, const char *part, const void *values);
void settings_recall_part(job *job, json_object *object, const char *part, void *values);
