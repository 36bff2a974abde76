/* The outcomes, sorted by the rows that they follow. */
#pragma once

#include "compiler/forms/predict/clones.h"

typedef struct {
    const ast_variable *column; /* Data that has these rows; NULL if they are an outcome's own. */
    row_clones clones;          /* For the same rows again, if there is a column. */
    size_t first_unit, row_count;
} row_table;

typedef struct outcome_tables {
    model_info *info;
    LIST(row_table) tables;
    size_t *table_of; /* For each of the study's outcomes. */
    size_t unit_count;
    outcome_list outcomes; /* In the same order, with no censoring yet. */
    size_t width;          /* Of those that can be predicted. */
    const bool *is_scored; /* NULL, or whether each outcome counts in a row's likelihood. */
} outcome_tables;

/* The place of a variable among the outcomes, or SIZE_MAX. */
size_t outcome_tables_find_outcome(const model_info *info, const ast_variable *variable);
/* By slot, what an outcome's distributions read, through transformed data too. */
const bool *outcome_tables_reads(const model_info *info, const ast_variable *outcome);
/* Whether a variable has an entry for each row of some outcome. */
bool outcome_tables_has_rows(const outcome_tables *all, const ast_variable *variable);
/* Where a known value keeps an element that is counted with the first index varying fastest. */
size_t outcome_tables_dense_place(const value *known, size_t element);
/* A known value's elements as reals, with the first index varying fastest, and NaN for blanks. */
double *outcome_tables_values(job *job, const value *known, const bool *blank);
