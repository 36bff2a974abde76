/* Work on data that lowering needs the result of: it is lowered by itself, and run at once. */
#include "compiler/backend/engine/engine.h"
#include "compiler/lower/lowering.h"
#include "compiler/pipeline/passes.h"

#include <string.h>

lowering *evaluate_begin(unit *unit, span where) {
    lowering *l = function_begin(unit, NULL, PURPOSE_SCRATCH, "prepare", NULL, 0);
    l->b.where = where;
    return l;
}

ir_program *lower_with_callbacks(job *job, const ir_program *plain, const ir_program *optimised) {
    ir_program *program = JOB_NEW(job, ir_program);
    for (size_t i = 0; i < plain->entries.count; i++) {
        ir_entry entry = plain->entries.items[i];
        entry.derivative = i > 0 && optimised ? optimised->entries.items[i].derivative : NULL;
        entry.needs_derivative = entry.derivative != NULL;
        LIST_PUSH(job, program->entries, entry);
    }
    program->lazy = optimised ? optimised->lazy : NULL;
    return program;
}

const value *evaluate_contents(lowering *l, const value *shape, const void *contents,
                               const char *name) {
    if (shape->rank == 0)
        return value_of(l, ir_constant(&l->b, shape->type, *(const ir_scalar *)contents));
    size_t count = value_count_of(value_size(l, shape));
    const ir_data *data = ir_data_new(l->job, shape->type, contents, count, name);
    return value_view(l, shape, ir_data_buffer(&l->b, data), ir_int(&l->b, 0));
}

ir_scalar evaluate_element(const value *known, size_t element) {
    if (known->kind == VALUE_SCALAR)
        return known->scalar->detail.constant;
    return known->buffer->detail.data->values[value_count_of(known->offset) + element];
}

static bool is_result(lowering *l, const value *v) {
    if (v->kind == VALUE_SCALAR)
        return ir_is_constant(v->scalar) && v->scalar->type == v->type;
    return v->kind == VALUE_VIEW && v->rank > 0 && v->buffer->op == IR_DATA &&
           ir_is_constant(v->offset) && value_has_constant_extents(v) && value_is_dense(l, v);
}

static void record(lowering *l, ir_node *x) {
    ir_emit(&l->b, IR_RECORD, IR_VOID, (ir_detail){.number = 0}, &x, 1);
}

static void record_value(lowering *l, const value *v) {
    for (int d = 0; d < v->rank; d++)
        record(l, v->extents[d]);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, v, v->rank, at);
    record(l, ir_convert(&l->b, value_element(l, v, at), v->type));
    value_end_loops(l, v->rank);
}

static const value *recall_value(lowering *l, const value *v, const ir_scalar **log) {
    value *shape = value_shape(l, v);
    for (int d = 0; d < v->rank; d++)
        shape->extents[d] = ir_int(&l->b, (*log)++->integer);
    size_t count = value_count_of(value_size(l, shape));
    ir_scalar *contents = JOB_BLOCK(l->job, ir_scalar, MAX(count, 1));
    contents[0].integer = 0;
    memcpy(contents, *log, count * sizeof *contents);
    *log += count;
    return evaluate_contents(l, shape, contents, v->kind == VALUE_VIEW ? v->buffer->name : NULL);
}

static machine *start_machine(lowering *l) {
    const ir_program *plain = &l->assembly->program, *optimised = NULL;
    if (plain->entries.count > 1)
        optimised = passes_run(l->job, plain, &(pass_session){0});
    machine *held =
        machine_for_program(l->job, lower_with_callbacks(l->job, plain, optimised), NULL);
    machine_set_random(held, &l->unit->random);
    machine_set_muted(held, l->purpose != PURPOSE_SCRATCH);
    return held;
}

const char *evaluate_try(lowering *l, const value **values, size_t count, void *const *arguments,
                         span *where) {
    value_list *leaves = JOB_ARRAY(l->job, value_list, count);
    for (size_t i = 0; i < count; i++) {
        leaves[i] = value_leaves(l, values[i]);
        for (size_t k = 0; k < leaves[i].count; k++)
            if (!is_result(l, leaves[i].items[k]))
                record_value(l, leaves[i].items[k]);
    }
    function_end(l, false);
    if (l->b.function->body->nodes.count == 0)
        return NULL;
    machine *held = start_machine(l);
    const char *cause = NULL;
    if (machine_call(held, l->number, arguments) != RUN_OK)
        cause = job_format(l->job, "%s", machine_failure(held, where));
    size_t length;
    const ir_scalar *log = cause || count == 0 ? NULL : machine_log(held, 0, &length);
    for (size_t i = 0; !cause && i < count; i++) {
        for (size_t k = 0; k < leaves[i].count; k++)
            if (!is_result(l, leaves[i].items[k]))
                leaves[i].items[k] = recall_value(l, leaves[i].items[k], &log);
        values[i] = value_with_leaves(l, values[i], leaves[i].items);
    }
    job_release(l->job, held);
    return cause;
}

void evaluate_values(lowering *l, const value **values, size_t count) {
    span where = {0};
    const char *cause = evaluate_try(l, values, count, NULL, &where);
    if (cause)
        span_fail(l->job, where, "%s", cause);
}

const value *evaluate_expression(unit *unit, const ast_expression *expression) {
    lowering *l = evaluate_begin(unit, expression->where);
    const value *result = lower_expression(l, expression);
    if (!l->read_stand_in) {
        evaluate_values(l, &result, 1);
        return result;
    }
    function_end(l, false);
    return is_result(l, result) ? result : NULL;
}
