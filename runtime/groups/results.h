/* The results of fitting one model to each group of a table's rows. */
#pragma once

#include "base/text.h"
#include "runtime/fit/fit.h"

/* One group's result as a line of JSON, with no line end: its label, rows, seed and warnings, and
 * either the summary of its fit or the error that it met. */
typedef struct {
    const char *label;
    size_t rows;
    uint64_t seed;
    name_list warnings;
    const fit *fit;
    const char *error;
} group_outcome;

const char *results_record(job *job, const group_outcome *outcome);
/* The label in a record, or NULL if the text is not a whole record. */
const char *results_label(job *job, const char *record);

typedef struct {
    const char *by;
    double interval;
    name_list records;  /* In the order of their labels. */
    bool is_partial;    /* More groups are still to come. */
    const char *folder; /* NULL unless they are saved. */
} group_results;

typedef struct {
    size_t trusted, untrusted, failed;
    bool is_trusted; /* The fit is finished, and every group is trusted. */
    const char *first_error, *line;
} group_verdict;

group_verdict results_verdict(job *job, const group_results *results);

/* Calls visit with each record, which is freed after the call. */
void results_visit(job *job, const group_results *results,
                   void (*visit)(void *context, json_object *record), void *context);

/* Why the group is not trusted, in one line, or NULL. */
const char *results_trouble(job *job, json_object *record);

/* Adds the verdict and the counts to an object. */
void results_put_verdict(job *job, const group_results *results, group_verdict verdict,
                         json_object *object);
const char *results_as_json(job *job, const group_results *results, group_verdict verdict);
const char *results_as_text(job *job, const group_results *results, group_verdict verdict,
                            table_style style);
/* An empty text that can take all the records without growing, which would leave copies behind. */
text results_room(job *job, const group_results *results);
/* A row for each group and variable. */
const char *results_as_csv(job *job, const group_results *results);
