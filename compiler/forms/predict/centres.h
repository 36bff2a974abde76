/* Predicting without some effects: each takes the centre of its prior, given the other parameters,
 * in place of its draws. That goes for the new levels and rows of a twin too. */
#pragma once

#include "compiler/forms/predict/changes.h"
#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/predict/query.h"

/* Marks the parameters that the names stand for, which the wanted outcomes must read, if only
 * through the priors of states that a forecast draws. With changes,
 * it frees the new rows from giving a factor that only picks among the centres. */
void centres_choose(model_info *info, name_list names, const bool *is_wanted, bool draws_states,
                    column_changes *changes);

static inline bool centres_has(const model_info *info, const ast_variable *variable) {
    return info->is_centred && info->is_centred[variable->slot % info->first_clone];
}

/* Binds the marked parameters, before anything reads them. */
void centres_bind(query *query);
/* Follows the lowering of a statement. If that declared the rows of a marked process, they become
 * 0. */
void centres_clear_process(const query *query, const ast_statement *s);
/* The location of a location-scale family, on the scale of its values, and otherwise the mean. */
const value *centres_value(lowering *l, distribution_use use);
