/* What the findings of the row analysis mean for the data. A row can be dropped unless the program
 * depends on the rows' order, and values that meet by position must be in the same order. */
#include "compiler/check/rows.h"

void rows_couple(const tracer *tracer, axis rows, span where) {
    if (rows && !rows_owner(tracer, rows)->rows_coupled_at.source)
        rows_owner(tracer, rows)->rows_coupled_at = where;
}

static const ast_variable *levels_along(const ast_expression *value) {
    const ast_variable *labelled = value->labels ? value->labels->of[0] : NULL;
    return labelled && labelled->column == COLUMN_FACTOR ? labelled : NULL;
}

static void refuse_levels(const tracer *tracer, axis rows, const ast_variable *factor, span where) {
    if (!factor || !rows_owner(tracer, rows)->column)
        return;
    const char *title = factor_title(factor);
    check_fail(tracer->checker, where,
               "the levels of '%s' would pair by position with the rows of '%s'\nIndex a value for "
               "each level by the factor, as in b[%s]. Declare a column with one value for each "
               "level as in: column real u by %s;",
               title, rows_owner(tracer, rows)->name, factor->name, title);
}

void rows_meet(const tracer *tracer, axis rows, const ast_expression *value, int dimension,
               axis other) {
    if (!other || (rows ^ other) & AXIS_FLAT) {
        refuse_levels(tracer, rows, dimension ? NULL : levels_along(value), value->where);
        rows_couple(tracer, rows, value->where);
        rows_couple(tracer, other, value->where);
        return;
    }
    ast_pairing pair = {rows_owner(tracer, rows), rows_owner(tracer, other), value->where};
    if (pair.first != pair.second && pair.first->column && pair.second->column)
        LIST_PUSH(tracer->checker->job, tracer->checker->program->pairings, pair);
}

/* For operands that go together element by element. */
static void require_same_levels(const tracer *tracer, const ast_expression *e) {
    const ast_variable *so_far = NULL;
    for (size_t i = 0; i < e->operands.count; i++) {
        const ast_expression *operand = e->operands.items[i];
        const ast_variable *own = !e->is_mapped || e->is_mapped[i] ? levels_along(operand) : NULL;
        if (own && so_far && own != so_far)
            check_fail(tracer->checker, operand->where,
                       "this has one entry for each level of '%s', so it cannot pair by position "
                       "with the levels of '%s'\nIndex each by its factor, or join the factors "
                       "with 'by'.",
                       factor_title(own), factor_title(so_far));
        so_far = own ? own : so_far;
    }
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

static row_form take_step(tracer *tracer, const ast_expression *e, const row_form *parts) {
    row_step step = rows_step(tracer->checker->job, e, parts);
    bool is_index = e->kind == EXPRESSION_INDEX;
    for (size_t i = 0; i < step.findings.count; i++) {
        row_finding found = step.findings.items[i];
        const ast_expression *part = *walk_part(e, found.part);
        if (is_index && found.use == ROWS_ORDERED && found.part > 0)
            refuse_levels(tracer, found.axis, part->type.factor, e->where);
        /* A range may end at another table's count without pairing the two. */
        if (found.use == ROWS_PAIRED && !(is_index && step.roles[found.part] == PART_LENGTH))
            rows_meet(tracer, found.axis, part, found.dimension, found.other);
        if (found.use == ROWS_ORDERED || found.use == ROWS_FLATTENED || found.use == ROWS_NUMBERED)
            rows_couple(tracer, found.axis, found.use == ROWS_NUMBERED ? part->where : e->where);
    }
    return step.form;
}

static row_form *of_parts(tracer *tracer, const ast_expression *e, size_t first) {
    size_t count = walk_part_count(e);
    row_form *parts = count ? JOB_ARRAY(tracer->checker->job, row_form, count) : NULL;
    for (size_t i = first; i < count; i++)
        if (*walk_part(e, i))
            parts[i] = rows_of_expression(tracer, *walk_part(e, i));
    return parts;
}

row_form rows_of_index(tracer *tracer, const ast_expression *e, row_form base) {
    row_form *parts = of_parts(tracer, e, 1);
    parts[0] = base;
    return take_step(tracer, e, parts);
}

row_form rows_of_value(tracer *tracer, const ast_expression *expression) {
    row_form found = rows_of_expression(tracer, expression);
    rows_couple(tracer, found.position, expression->where);
    found.position = AXIS_NONE;
    return found;
}

row_form rows_of_expression(tracer *tracer, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return rows_read(tracer, e);
    const row_form *parts = of_parts(tracer, e, 0);
    if (e->kind == EXPRESSION_CALL && e->map == MAP_NONE) {
        if (function_is_users(e->function))
            return rows_of_call(tracer, e, parts);
        note_columns(tracer, e);
    } else if (e->kind == EXPRESSION_CALL || e->kind == EXPRESSION_OPERATOR ||
               (e->kind == EXPRESSION_CHOICE && ast_rank(e->operands.items[0]->type) > 0)) {
        require_same_levels(tracer, e);
    }
    return take_step(tracer, e, parts);
}
