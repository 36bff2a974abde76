/* Lowering and running a function of one draw's parameters. */
#pragma once

#include "compiler/forms/predict/model_info.h"

/* `before` and `after` hold the variables that read themselves while they are drawn. */
enum { QUERY_ROW, QUERY_VALUES, QUERY_BEFORE, QUERY_AFTER, QUERY_DRAW_KEY };

typedef struct {
    const model_info *info;
    lowering *l;
    ir_node *values;
    size_t width;
    bool *reads; /* As in draw_function. */

    size_t call_count; /* How often it is likely to run, which says how much to optimise it. */
    bool is_random;
    bool skips_rows; /* As in pass_session. */
    bool retries;    /* A rejection calls for another try, as it does in a prior with bounds. */
    /* A variable that reads itself is drawn again until it settles, so that a statement on a whole
     * series can read its earlier values. */
    bool iterates;
    bool has_own_streams; /* Its elements do, so no numbers can be drawn ahead for a whole loop. */
    LIST(size_t) state_ends; /* Of each such variable. */
    size_t state_count;
    span state_place; /* Of the first statement whose variable reads itself. */
} query;

query query_begin(const model_info *info, size_t width, size_t call_count);
/* For a row that has more values after the model's own. */
query query_begin_wide(const model_info *info, size_t row_width, size_t width, size_t call_count);
/* For a function with other arguments, whose caller says where the parameters are and runs it. */
query query_begin_with(const model_info *info, const ir_argument *arguments, size_t count);
void query_note_read(const query *query, const ast_variable *parameter);
/* Stores this in the values. */
void query_fill(const query *query, double value);
/* Binds each wanted parameter to the row, unless it is bound, and fails if wanted data are absent.
 */
void query_bind(const query *query, const bool *needs);
/* Binds a variable to a copy of these values, with the kind of number that its shape has. */
void query_bind_copy(const query *query, const ast_variable *variable, const value *shape,
                     const value *values);
/* Binds what the slice needs, and lowers it, offering each statement to intercept first. */
void query_lower(const query *query, const slice *slice,
                 bool (*intercept)(lowering *, const ast_statement *), void *context);
const draw_function *query_finish(const query *query);
