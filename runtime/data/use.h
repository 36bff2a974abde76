/* What has been read of one data file or frame, for its extract. */
#pragma once

#include "runtime/data/data_table.h"
#include "runtime/data/json.h"

struct data_use {
    data_input input;
    json_data document;      /* If it is JSON. */
    const data_table *table; /* NULL unless its rows were read. */
    label_dictionary names;  /* Of the columns or members to keep. */
};

/* These do nothing if no use is being recorded. */
void use_note_table(job *job, const data_table *table);
void use_note_field(job *job, const data_table *table, size_t field);
void use_note_member(job *job, const json_data *document, const char *name);
