/* From a formula and a table to the text of a .model file. */
#pragma once

#include "runtime/data/data.h"

typedef struct {
    const char *formula;
    const char *family; /* NULL to propose one. */
    label_set factors;  /* Columns to read as labels, whatever they hold. */
    data_options data;
} draft_options;

typedef struct {
    const char *text, *family;
    bool drops_rows; /* It needs --drop-missing. */
} draft_result;

bool draft_knows_family(const char *name);
draft_result draft_model(job *job, const draft_options *options);
