#include "compiler/lower/known.h"

#include "compiler/lower/lowering.h"

typedef struct {
    unit *unit;
    const ast_expression *expression;
    const value *result;
} known_evaluation;

static void evaluate(void *argument) {
    known_evaluation *call = argument;
    call->result = evaluate_expression(call->unit, call->expression);
}

bool known_evaluate(const lowered *model, const ast_expression *expression, data_value *result) {
    known_evaluation call = {model->unit, expression, NULL};
    model->unit->depth = 0;
    if (expression->kind == EXPRESSION_VARIABLE && !expression->skips_blanks)
        call.result = model->unit->globals[expression->variable->slot].known;
    else if (!job_run(model->unit->job, evaluate, &call))
        return false;
    const value *known = call.result;
    if (!known || known->kind == VALUE_TUPLE)
        return false;
    const ir_scalar *elements = known->kind == VALUE_SCALAR ? &known->scalar->detail.constant
                                                            : known->buffer->detail.data->values +
                                                                  value_count_of(known->offset);
    *result = (data_value){.is_integer = known->type == IR_INT,
                           .shape.rank = known->rank,
                           .reals = (double *)elements};
    for (int d = 0; d < known->rank; d++)
        result->shape.extents[d] = value_count_of(known->extents[d]);
    return true;
}

const data_value *known_data(const lowered *model, const ast_variable *variable) {
    return model->unit->globals[variable->slot].data;
}

const label_set *known_labels(const lowered *model, const ast_variable *variable) {
    return binding_labels(model->unit, variable);
}

const ast_variable *known_imputing(const lowered *model, const ast_variable *column) {
    return model->unit->globals[column->slot].imputed;
}

ast_variables known_declared(const lowered *model, ast_block block) {
    return model->unit->declared[block];
}

const ast_program *known_program(const lowered *model) {
    return model->unit->options.program;
}
