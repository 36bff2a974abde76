/* Changes to the columns of the rows that are predicted, as by --replace 'tv = tv * 1.1'. They are
 * made in order, and each sees those before it. A list that is NULL changes nothing. */
#pragma once

#include "compiler/forms/predict/clones.h"
#include "runtime/data/labels.h"
#include "runtime/predict/shown_rows.h"

typedef struct column_changes column_changes;

column_changes *changes_new(const model_info *info);
/* The text is "NAME = VALUE". */
void changes_add_replacement(column_changes *changes, const char *text);
/* The text is "NAME=FIRST,SECOND", and the side is 0 or 1. */
void changes_add_contrast(column_changes *changes, const char *text, size_t side);
/* Gives every row the first level, for a factor that makes no difference. */
void changes_add_any_level(column_changes *changes, const ast_variable *factor);

bool changes_set(const column_changes *changes, const ast_variable *variable);
/* Whether they need the variable's given values. */
bool changes_read(const column_changes *changes, const ast_variable *variable);
/* Whether they give it values without those. */
bool changes_supply(const column_changes *changes, const ast_variable *variable);
/* A variable that the contrast changes and that is among these needs, or NULL. */
const ast_variable *changes_find_contrasted(const column_changes *changes, const bool *needs);

/* Changes the values, which are by slot. For new rows, the clones say which variables have so many
 * rows, and the fit has the rest. The levels are as in new_rows. With neither, the values are all
 * the fit's. */
void changes_apply(column_changes *changes, const data_value **values, const row_clones *clones,
                   const label_dictionary *levels, size_t row_count);
/* Fails if a change bears on nothing that is needed. The needs are by the slots of twins. */
void changes_require_effect(const column_changes *changes, const bool *needs);
/* The columns that replacements have changed. */
changed_columns changes_shown(const column_changes *changes);
