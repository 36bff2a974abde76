/* Checks and prints, with the values that their messages show. */
#include "compiler/lower/lowering.h"

#include <string.h>

typedef struct {
    LIST(const char *) pieces;
    ir_nodes values;
    text pending; /* What follows the last value. */
} draft;

static draft draft_new(lowering *l) {
    draft d = {0};
    if (l->callee)
        text_append(l->job, &d.pending, "%s: ", l->callee);
    return d;
}

static void end_piece(lowering *l, draft *d) {
    LIST_PUSH(l->job, d->pieces, text_string(&d->pending));
    d->pending = (text){0};
}

static void add_value(lowering *l, draft *d, ir_node *x) {
    end_piece(l, d);
    LIST_PUSH(l->job, d->values, x->type == IR_BOOL ? ir_convert(&l->b, x, IR_INT) : x);
}

static ir_message *finish(lowering *l, draft *d) {
    end_piece(l, d);
    return JOB_KEEP(l->job, (ir_message){.pieces = d->pieces.items});
}

static void emit_check(lowering *l, draft *d, ir_node *condition, run_status failure) {
    ir_message *message = finish(l, d);
    message->failure = failure;
    ir_check(&l->b, condition, message, d->values.items, d->values.count);
}

static void emit_print(lowering *l, draft *d, bool ends_line) {
    ir_message *message = finish(l, d);
    message->ends_line = ends_line;
    ir_emit(&l->b, IR_PRINT, IR_VOID, (ir_detail){.message = message}, d->values.items,
            d->values.count);
    *d = (draft){0};
}

void message_require(lowering *l, ir_node *condition, run_status failure, ir_node *const *values,
                     const char *format, ...) {
    if (ir_is_integer(condition, true))
        return;
    const char *rest;
    TEXT_FORMAT_ARGUMENTS(l->job, rest, format);
    draft d = draft_new(l);
    for (const char *mark; (mark = strstr(rest, "{}")); rest = mark + 2) {
        text_append(l->job, &d.pending, "%.*s", (int)(mark - rest), rest);
        add_value(l, &d, *values++);
    }
    text_append(l->job, &d.pending, "%s", rest);
    emit_check(l, &d, condition, failure);
}

/* Containers look as they do in Stan: [[1,2],[3,4]] and (1,2). */
static void describe(lowering *l, draft *d, const value *v) {
    if (v->rank > 0) {
        text_append(l->job, &d->pending, "[");
        emit_print(l, d, false);
        ir_node *index = ir_begin_for(&l->b, v->extents[0]);
        ir_begin_if(&l->b, ir_convert(&l->b, index, IR_BOOL));
        text_append(l->job, &d->pending, ",");
        emit_print(l, d, false);
        ir_end(&l->b);
        describe(l, d, value_at(l, v, &index, 1));
        emit_print(l, d, false);
        ir_end(&l->b);
        text_append(l->job, &d->pending, "]");
    } else if (v->kind == VALUE_TUPLE) {
        for (size_t i = 0; i < v->part_count; i++) {
            text_append(l->job, &d->pending, i ? "," : "(");
            describe(l, d, v->parts[i]);
        }
        text_append(l->job, &d->pending, ")");
    } else {
        add_value(l, d, value_scalar(l, v, v->type));
    }
}

void message_statement(lowering *l, const ast_statement *statement, ir_node *condition) {
    bool is_guarded = !ir_is_constant(condition);
    if (is_guarded)
        ir_begin_if(&l->b, condition);
    const ast_expressions *items = &statement->items;
    const value **values = JOB_ARRAY(l->job, const value *, items->count);
    for (size_t i = 0; i < items->count; i++)
        if (items->items[i]->kind != EXPRESSION_STRING)
            values[i] = value_settle(l, lower_expression(l, items->items[i]));
    draft d = draft_new(l);
    for (size_t i = 0; i < items->count; i++) {
        if (values[i])
            describe(l, &d, values[i]);
        else
            text_append(l->job, &d.pending, "%s", items->items[i]->text);
    }
    run_status failure = statement->kind == STATEMENT_REJECT ? RUN_REJECT : RUN_FATAL;
    const ast_function *within = l->frame->function;
    if (l->marks_limits && within && fact_find(within->facts, FACT_LIMIT))
        failure = RUN_UNDEFINED;
    if (statement->kind == STATEMENT_PRINT) {
        emit_print(l, &d, true);
    } else if (is_guarded && branch_speculate(l, true)) {
        ir_end(&l->b);
        emit_check(l, &d, ir_unary(&l->b, IR_NOT, condition), failure);
        return;
    } else {
        emit_check(l, &d, ir_bool(&l->b, false), failure);
    }
    if (is_guarded)
        ir_end(&l->b);
}

const char *message_indices(lowering *l, int rank) {
    text out = {0};
    for (int d = 0; d < rank; d++)
        text_append(l->job, &out, "%s{}%s", d ? ", " : "[", d == rank - 1 ? "]" : "");
    return text_string(&out);
}

const char *message_element(job *job, const char *name, const shape *shape, bool is_matrix,
                            size_t element) {
    size_t at[SHAPE_MAX_RANK];
    for (int place = shape->rank - 1; place >= 0; place--) {
        int d = is_matrix && place >= shape->rank - 2 ? 2 * shape->rank - 3 - place : place;
        at[d] = element % shape->extents[d];
        element /= shape->extents[d];
    }
    text out = {0};
    text_append(job, &out, "%s", name);
    for (int d = 0; d < shape->rank; d++) {
        const label_set *set = shape->labels[d];
        text_append(job, &out, "%s%s%s", d ? ", " : "[",
                    set ? set->labels[at[d]] : job_format(job, "%zu", at[d] + 1),
                    d == shape->rank - 1 ? "]" : "");
    }
    return text_string(&out);
}
