/* The reader of new rows. new_data.c reads them, and new_bindings.c gives them to the clones. */
#pragma once

#include "compiler/forms/predict/changes.h"
#include "compiler/forms/predict/new_rows.h"

typedef struct {
    const model_info *info;
    job *job;
    const new_rows *plan; /* For the fit's own levels. */
    const bool *may_need; /* NULL, or by slot: what a measurement would need. */
    bool allows_new_levels;
    column_changes *changes;
    ast_variables variables;
    request_list requests;
    data_value *values;
    label_dictionary *levels; /* By a factor's slot: the fit's, and then the new ones. */
    size_t *level_counts;     /* As in clone_request. */
    bool has_new_levels;
} new_data_reader;

bool new_data_is_needed(const new_data_reader *r, const new_rows *rows,
                        const ast_variable *variable);
/* Whether the plan can draw it where the data do not give it. */
bool new_data_may_be_drawn(const new_data_reader *r, const new_rows *rows,
                           const ast_variable *variable);
/* A value for each level: the fit's, and then those that the new data give for the new levels. */
const void *new_data_joined_contents(new_data_reader *r, const ast_variable *variable,
                                     const data_value *data);
/* Fails if data that have no entry for each row differ from the fit's. */
void new_data_require_unchanged(const new_data_reader *r, const ast_variable *variable,
                                const data_value *data);
void new_data_note_new_levels(const new_data_reader *r);
/* Returns whether the plan needs a factor that had not been recoded. */
bool new_data_recode_needed(new_data_reader *r, const new_rows *rows, data_value *coded);
/* Gives the values in the fit's codes. */
data_value *new_data_read_values(new_data_reader *r, data_files *files, input_columns *inputs,
                                 size_t *row_count);
