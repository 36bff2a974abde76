/* What predicting other rows takes: twins for them, and their data. */
#pragma once

#include "compiler/forms/predict/drawing.h"
#include "compiler/forms/predict/outcome_tables.h"
#include "compiler/forms/predict/predict.h"
#include "runtime/data/labels.h"

struct new_rows {
    row_clones clones;
    drawn_list outcomes; /* The twins of the wanted ones. */
    /* The twins that those read and that the data do not give: parameters of rows and of levels,
     * and outcomes. */
    drawn_list fed;
    bool *needs;      /* By slot. */
    bool *must_exist; /* By slot: what transformed data reads, so that it cannot be drawn. */
    ast_statements preparation;
    input_columns inputs;
    const label_dictionary *levels; /* By a factor's slot: the fit's, and then the new ones. */
};

/* Makes the twins, and finds which are needed. It fails if they cannot be proved right. */
new_rows *new_rows_plan(const outcome_tables *all, const bool *is_wanted, clone_request request);
/* The variable of the fit that a twin stands for. */
const ast_variable *new_rows_original(const model_info *info, const ast_variable *clone);
