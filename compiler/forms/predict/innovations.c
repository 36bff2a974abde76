#include "compiler/forms/predict/innovations.h"

static location_scale_form form_of(const term *term) {
    return function_location_scale(term->parts.family->facts);
}

bool innovations_exist(const model_info *info, const ast_variable *parameter) {
    const ast_layout *layout = parameter->layout;
    term_list own = info->distributions[parameter->slot];
    bool exist = ast_rank(parameter->type) > 0 && !layout->constraint && !layout->upper &&
                 !model_info_weight_on(info, parameter);
    for (const term *t = own.items; t < own.items + own.count; t++)
        exist &= t->is_plain && form_of(t).scale &&
                 (!layout->lower || form_of(t).is_on_log_scale) && !(t->is_whole && own.count > 1);
    return exist;
}

static ir_node *argument(lowering *l, distribution_use use, size_t number) {
    return value_scalar(l, use.piece->arguments[number], IR_REAL);
}

const value *innovations_find(lowering *l, distribution_use use) {
    location_scale_form form = form_of(use.term);
    ir_node *x = value_scalar(l, value_read(l, use.given), IR_REAL);
    x = form.is_on_log_scale ? ir_unary(&l->b, IR_LOG, x) : x;
    x = ir_binary(&l->b, IR_SUB, x, argument(l, use, form.location));
    return value_of(l, ir_binary(&l->b, IR_DIV, x, argument(l, use, form.scale)));
}

const value *innovations_apply(lowering *l, distribution_use use) {
    location_scale_form form = form_of(use.term);
    ir_node *x = value_scalar(l, value_read(l, use.given), IR_REAL);
    x = ir_binary(&l->b, IR_MUL, x, argument(l, use, form.scale));
    x = ir_binary(&l->b, IR_ADD, x, argument(l, use, form.location));
    return value_of(l, form.is_on_log_scale ? ir_unary(&l->b, IR_EXP, x) : x);
}
