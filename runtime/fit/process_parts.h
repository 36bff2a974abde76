/* The parameters that a process is computed from, such as the weights of a spline's basis. The user
 * never wrote them, so tables and plots show the process instead. They are still saved and judged.
 */
#pragma once

#include "runtime/fit/fit.h"

/* Adds the key "process_parts" to the record of a run, if there are any. */
void process_parts_record(job *job, const model *model, json_object *run);
/* For each variable of the draws, whether it is a part of a process that is saved too. */
bool *process_parts_find(job *job, const fit *fit);
/* The same for one of the columns in the result of fit_as_json, such as "f_noise.3". */
bool process_parts_has_column(job *job, json_object *summary, const char *column);
