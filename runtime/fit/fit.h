/* A finished fit: its draws, their summary and verdict, and a record of the run. */
#pragma once

#include "base/document.h"
#include "runtime/netcdf/inference_data.h"
#include "runtime/verdict/verdict.h"

typedef struct {
    draws *draws;
    double interval;
    const assessment *assessment;
    verdict verdict;
    const char *folder; /* NULL unless the fit is saved. */
    /* The keys seed, gradient_evaluations, seconds, metric, notes and perhaps relabelling; NULL for
     * bare CSV files. */
    json_object *run;
    const inference_data *inference_data; /* NULL unless the draws were read from it. */
    bool is_partial;   /* The run has not ended, and these are its draws so far. */
    bool is_simulated; /* The draws are from the prior and the prior predictive distribution. */
    bool is_too_wide_for_csv; /* It was saved without them, though the user had not said so. */
} fit;

typedef struct {
    bool has_colour, has_all_rows;
} table_style;

/* A flag for each variable: those that --keep names or, for NULL, all that are saved. */
bool *fit_kept_variables(job *job, const draws *draws, const char *keep);
/* A view of the same draws that shows only those. */
const fit *fit_with_only(job *job, const fit *whole, const char *keep);

/* The table of saved columns, what the sampler did, and the verdict. */
const char *fit_as_text(job *job, const fit *fit, table_style style);
/* Adds a verdict with its problems and cautions, and returns all the text. */
const char *fit_end_with_verdict(job *job, text *out, verdict verdict, table_style style);

/* The last of those alone. */
const char *fit_verdict_as_text(job *job, const fit *fit, table_style style);

/* "4 chains of 1,000 draws in 0.01 s, seed 1" */
const char *fit_describe_run(job *job, const fit *fit);

/* Adds the same as fit_as_text to an object, whose "variables" can only be written out. The extras
 * are NULL, or have further keys for each column under its name. */
void fit_as_json(job *job, const fit *fit, json_object *extras, json_object *object);
/* The keys of the verdict alone. */
void fit_put_verdict(job *job, json_object *object, verdict verdict);
/* Reads back the verdict from such an object. */
verdict fit_recorded_verdict(job *job, json_object *object);

/* The verdict alone as JSON, for a file in another tool's format. It has the keys of fit_as_json,
 * and fit_hash_values as "values_hash". */
const char *fit_verdict_record(job *job, const fit *fit);
/* Covers the saved columns of each draw, whatever their names, order and types. */
const char *fit_hash_values(job *job, const draws *draws);
