/* How expressions use rows. Rows count as coupled unless every use is known to treat them alike
 * wherever they stand, and values that meet by position must be in the same order. */
#include "compiler/check/rows.h"

/* Functions whose result does not depend on the order of their arguments' rows. */
static const char *const summaries[] = {
    "sum",         "prod",     "mean",     "sd",        "variance",  "min",
    "max",         "quantile", "norm1",    "norm2",     "crossprod", "log_sum_exp",
    "dot_product", "dot_self", "distance", "qr_thin_R", "sort_asc",  "squared_distance"};

/* Functions with a row of result for each row, or each count, of their arguments. */
static const char *const followers[] = {"standardize",
                                        "bspline",
                                        "to_vector",
                                        "to_row_vector",
                                        "to_array_1d",
                                        "append_col",
                                        "col",
                                        "softmax",
                                        "log_softmax",
                                        "qr_thin_Q",
                                        "rows_dot_product",
                                        "rows_dot_self",
                                        "rep_array",
                                        "rep_vector",
                                        "rep_matrix",
                                        "rep_row_vector",
                                        "zeros_vector",
                                        "zeros_array",
                                        "zeros_int_array",
                                        "ones_vector",
                                        "ones_array",
                                        "ones_int_array",
                                        "_standardize",
                                        "diag_post_multiply",
                                        "_bspline"};

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (same_text(name, names[i]))
            return true;
    return false;
}

void rows_couple(trace value, span where) {
    if (value.kind >= TRACE_POSITION && !value.rows->rows_coupled_at.source)
        value.rows->rows_coupled_at = where;
}

static const ast_variable *levels_along(const ast_expression *value) {
    const ast_variable *labelled = value->labels ? value->labels->of[0] : NULL;
    return labelled && labelled->column == COLUMN_FACTOR ? labelled : NULL;
}

static void refuse_levels(const tracer *tracer, trace rows, const ast_variable *factor,
                          span where) {
    if (!factor || rows.kind < TRACE_POSITION || !rows.rows->column)
        return;
    const char *title = factor_title(factor);
    check_fail(tracer->checker, where,
               "the levels of '%s' would pair by position with the rows of '%s'\nIndex a value for "
               "each level by the factor, as in b[%s]. Declare a column with one value for each "
               "level as in: column real u by %s;",
               title, rows.rows->name, factor->name, title);
}

static void note_pairing(const tracer *tracer, trace a, trace b, span where) {
    if (a.rows != b.rows && a.rows->column && b.rows->column)
        LIST_PUSH(tracer->checker->job, tracer->checker->program->pairings,
                  ((ast_pairing){a.rows, b.rows, where}));
}

trace rows_meet(tracer *tracer, trace so_far, const ast_expression *other, trace others) {
    if (so_far.kind != TRACE_ALONG || ast_rank(other->type) == 0)
        return so_far;
    if (others.kind == TRACE_ALONG) {
        note_pairing(tracer, so_far, others, other->where);
    } else {
        refuse_levels(tracer, so_far, levels_along(other), other->where);
        rows_couple(so_far, other->where);
    }
    return so_far;
}

static void require_same_levels(const tracer *tracer, const ast_variable **so_far,
                                const ast_expression *operand) {
    const ast_variable *own = levels_along(operand);
    if (own && *so_far && own != *so_far)
        check_fail(tracer->checker, operand->where,
                   "this has one entry for each level of '%s', so it cannot pair by position with "
                   "the levels of '%s'\nIndex each by its factor, or join the factors with 'by'.",
                   factor_title(own), factor_title(*so_far));
    *so_far = own ? own : *so_far;
}

/* The operands go together element by element: those that are marked or, with no marks, all. */
static trace meet_all(tracer *tracer, const ast_expression *e, const trace *traces,
                      const bool *is_marked) {
    trace result = {0};
    const ast_variable *levels = NULL;
    for (size_t i = e->operands.count; i-- > 0;)
        if ((!is_marked || is_marked[i]) && traces[i].kind == TRACE_ALONG)
            result = traces[i];
    for (size_t i = 0; i < e->operands.count; i++) {
        if (is_marked && !is_marked[i]) {
            rows_couple(traces[i], e->where);
            continue;
        }
        require_same_levels(tracer, &levels, e->operands.items[i]);
        rows_meet(tracer, result, e->operands.items[i], traces[i]);
    }
    return ast_rank(e->type) > 0 ? result : (trace){0};
}

/* The first operand that follows or counts rows, which any others that follow rows pair with. */
static trace pair_all(const tracer *tracer, const ast_expression *e, const trace *traces) {
    trace result = {0};
    for (size_t i = 0; i < e->operands.count; i++) {
        if (!result.rows && traces[i].kind >= TRACE_COUNT)
            result = (trace){TRACE_ALONG, traces[i].rows};
        else if (traces[i].kind == TRACE_ALONG)
            note_pairing(tracer, result, traces[i], e->where);
    }
    return result;
}

static trace couple_all(const ast_expression *e, const trace *traces) {
    for (size_t i = 0; i < e->operands.count; i++)
        rows_couple(traces[i], e->where);
    return (trace){0};
}

static const ast_variable *columns_along(const ast_expression *value, int dimension) {
    const ast_variable *labelled =
        value->labels && dimension >= 0 ? value->labels->of[dimension] : NULL;
    return labelled && labelled->column == COLUMN_MATRIX ? labelled : NULL;
}

/* In a product or a GLM, notes where the weights are labelled by another matrix. */
static void note_columns(const tracer *tracer, const ast_expression *call) {
    for (size_t i = 0; i + 1 < call->operands.count; i++) {
        const ast_expression *rows = call->operands.items[i];
        const ast_variable *own = columns_along(rows, ast_rank(rows->type) - 1);
        for (size_t k = i + 1; own && k < call->operands.count; k++) {
            const ast_variable *other = columns_along(call->operands.items[k], 0);
            if (other && other != own)
                LIST_PUSH(tracer->checker->job, tracer->checker->program->column_pairings,
                          ((ast_pairing){own, other, call->where}));
        }
    }
}

static trace of_library_call(tracer *tracer, const ast_expression *call, const trace *traces) {
    const char *name = call->function->name;
    ast_type first = call->operands.items[0]->type;
    note_columns(tracer, call);
    if (is_among(name, summaries, COUNT_OF(summaries)) || strstr(name, "_glm_")) {
        pair_all(tracer, call, traces);
        return (trace){0};
    }
    bool flattens = has_prefix(name, "to_") && ast_rank(first) > 1;
    if (is_among(name, followers, COUNT_OF(followers)) && !flattens)
        return pair_all(tracer, call, traces);
    if (same_text(name, "multiply") && first.base == TYPE_MATRIX) {
        rows_couple(traces[1], call->where);
        return traces[0];
    }
    return couple_all(call, traces);
}

static trace of_builtin(const ast_expression *e, const trace *traces) {
    if (e->operands.count == 0 || traces[0].kind != TRACE_ALONG)
        return (trace){0};
    ast_type type = e->operands.items[0]->type;
    bool is_sequence = ast_rank(type) == 1;
    if (e->builtin == BUILTIN_FLAT || (e->builtin == BUILTIN_TRANSPOSE && is_sequence))
        return traces[0];
    if (e->builtin > BUILTIN_NUM_ELEMENTS)
        return couple_all(e, traces);
    bool counts = e->builtin == BUILTIN_ROWS   ? type.base != TYPE_ROW_VECTOR
                  : e->builtin == BUILTIN_COLS ? type.base == TYPE_ROW_VECTOR
                  : e->builtin == BUILTIN_SIZE ? is_sequence || type.depth > 0
                                               : is_sequence && e->builtin != BUILTIN_DIMS;
    return counts ? (trace){TRACE_COUNT, traces[0].rows} : (trace){0};
}

/* Whether an index takes every row, or the one that a loop over all of them is at. */
static bool treats_rows_alike(ast_index index, trace first, trace last) {
    if (index.kind != INDEX_RANGE)
        return first.kind == TRACE_POSITION;
    return (!index.first || first.kind == TRACE_ONE) && (!index.last || last.kind == TRACE_COUNT);
}

trace rows_of_index(tracer *tracer, const ast_expression *e, trace base) {
    trace result = {0};
    bool has_dimension = false;
    for (size_t d = 0; d < e->indices.count; d++) {
        ast_index index = e->indices.items[d];
        trace first = index.first ? rows_of_expression(tracer, index.first) : (trace){0};
        trace last = index.last ? rows_of_value(tracer, index.last) : (trace){0};
        bool is_rows = d == 0 && base.kind == TRACE_ALONG;
        if (is_rows && treats_rows_alike(index, first, last)) {
            if (first.kind == TRACE_POSITION)
                note_pairing(tracer, first, base, e->where);
            else
                result = base;
        } else if (is_rows) {
            refuse_levels(tracer, base, index.first ? index.first->type.factor : NULL, e->where);
            rows_couple(base, e->where);
        }
        if (index.kind == INDEX_MANY && !has_dimension) {
            result = first;
        } else if (index.kind == INDEX_PAIRED) {
            rows_meet(tracer, result, index.first, first);
        } else if (!is_rows || index.kind == INDEX_RANGE) {
            if (d == 0)
                refuse_levels(tracer, first, levels_along(e->operands.items[0]), e->where);
            rows_couple(first, e->where);
        }
        has_dimension |= index.kind == INDEX_MANY || index.kind == INDEX_RANGE;
    }
    return result;
}

trace rows_of_value(tracer *tracer, const ast_expression *expression) {
    trace found = rows_of_expression(tracer, expression);
    if (found.kind != TRACE_POSITION)
        return found;
    rows_couple(found, expression->where);
    return (trace){0};
}

trace rows_of_expression(tracer *tracer, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return rows_read(tracer, e);
    if (e->kind == EXPRESSION_INDEX)
        return rows_of_index(tracer, e, rows_of_expression(tracer, e->operands.items[0]));
    if (e->operands.count == 0)
        return (trace){e->kind == EXPRESSION_INTEGER && e->integer == 1 ? TRACE_ONE : TRACE_NONE,
                       NULL};
    bool is_call = e->kind == EXPRESSION_CALL;
    bool is_users = is_call && e->map == MAP_NONE && !e->function->where.source->is_library;
    trace *traces = JOB_ARRAY(tracer->checker->job, trace, e->operands.count);
    for (size_t i = 0; i < e->operands.count; i++)
        traces[i] = (is_users ? rows_of_expression : rows_of_value)(tracer, e->operands.items[i]);
    if (is_users)
        return rows_of_call(tracer, e, traces);
    if (is_call && e->map == MAP_NONE)
        return of_library_call(tracer, e, traces);
    if (e->kind == EXPRESSION_BUILTIN)
        return of_builtin(e, traces);
    bool is_by_element = e->kind == EXPRESSION_OPERATOR || e->kind == EXPRESSION_CONVERT ||
                         (e->kind == EXPRESSION_CHOICE && ast_rank(e->operands.items[0]->type) > 0);
    if (is_call || is_by_element)
        return meet_all(tracer, e, traces, e->is_mapped);
    if (e->kind == EXPRESSION_CHOICE && traces[1].kind == TRACE_ALONG)
        return rows_meet(tracer, traces[1], e->operands.items[2], traces[2]);
    return couple_all(e, traces);
}
