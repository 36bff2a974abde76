#include "compiler/forms/predict/guarding.h"

slice guarding_slice(const model_info *info, ast_statements guards, ast_statements body) {
    slice made = model_info_slice(info);
    slice_want_guards(&made, guards);
    slice_cut(&made, body);
    return made;
}

const bool *guarding_reads(const model_info *info, ast_statement *guard, ast_statements body) {
    return guarding_slice(info, (ast_statements){&guard, 1, 1}, body).needs;
}

void guarding_check_constraints(lowering *l, ast_statements guards) {
    for (size_t i = 0; i < guards.count; i++) {
        const ast_variable *variable = guard_constrained(guards.items[i]);
        if (variable)
            layout_check(l, variable, function_look_up(l, variable));
    }
}

void guarding_lower(const query *query, ast_statements guards, ast_statements body) {
    slice statements = guarding_slice(query->info, guards, body);
    query_lower(query, &statements, NULL, NULL);
    guarding_check_constraints(query->l, guards);
}
