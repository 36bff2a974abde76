/* The steps of predictions.c that a forecast takes too. */
#pragma once

#include "compiler/forms/predict/drawing.h"

/* Gives a blank the value that other statements read: the source's or, with none, the fit's. */
void predictions_fill_blanks(const query *query, const drawn *outcome, const drawn *source);
/* Runs the guards, which see each of the variables as it was predicted. */
void predictions_guard(const query *query, drawn_list variables, ast_statements guards,
                       ast_statements body, bool is_expected);
bool predictions_may_be_rejected(drawn_list variables);
