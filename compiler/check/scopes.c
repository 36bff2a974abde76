/* Which variables are visible. No variable hides another, so one table serves a whole frame. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

ast_variable *scope_find(const checker *checker, const char *name) {
    return names_get(&checker->frame->variables, name);
}

static void give_slot(checker *checker, ast_variable *variable, ast_role role) {
    variable->role = role;
    variable->block = checker->frame->block;
    variable->is_data = variable->takes_only_data || variable->block == BLOCK_DATA ||
                        variable->block == BLOCK_TRANSFORMED_DATA;
    variable->slot = checker->frame->slot_count++;
}

void scope_declare(checker *checker, ast_variable *variable, ast_role role) {
    check_frame *frame = checker->frame;
    const char *name = variable->name;
    const ast_variable *other = scope_find(checker, name);
    if (!other && !frame->routine)
        other = names_get(&checker->shared_sets, name);
    if (other)
        check_fail(checker, variable->where, "'%s' is already declared, on line %d", name,
                   span_line(other->where));
    if (!frame->is_library && same_text(name, "target"))
        check_fail(checker, variable->where, "'target' is a reserved word, so it cannot be a name");
    if (!frame->is_library && has_suffix(name, "__"))
        check_fail(checker, variable->where, "names that end in __ are kept for the sampler");
    stan_rules_variable(checker, variable);
    type_require_rank(checker, variable->type, variable->where);
    give_slot(checker, variable, role);
    names_set(checker->job, &frame->variables, name, variable);
    LIST_PUSH(checker->job, frame->in_scope, variable);
}

ast_variable *scope_temporary(checker *checker, const char *name, span where, ast_type type) {
    ast_variable *variable = JOB_NEW(checker->job, ast_variable);
    *variable = (ast_variable){.name = name, .where = where, .type = type, .is_used = true};
    give_slot(checker, variable, VARIABLE_LOCAL);
    return variable;
}

size_t scope_open(checker *checker) {
    checker->frame->scope_depth++;
    return checker->frame->in_scope.count;
}

/* Without a likelihood, a parameter's draws are a use in themselves. */
static bool should_be_used(const checker *checker, const ast_variable *variable) {
    if (variable->role == VARIABLE_PARAMETER)
        return checker->program->blocks[BLOCK_LIKELIHOOD].count > 0;
    return variable->role == VARIABLE_LOCAL || variable->role == VARIABLE_DATA ||
           variable->role == VARIABLE_TRANSFORMED_DATA;
}

void scope_forget(checker *checker, size_t mark) {
    /* Each warning searches the names in scope, so a flood of them would take quadratic time. */
    enum { MOST_WARNINGS = 20 };
    check_frame *frame = checker->frame;
    for (size_t i = mark; i < frame->in_scope.count; i++) {
        const ast_variable *variable = frame->in_scope.items[i];
        if (frame->is_extended && !frame->is_library && !variable->is_used &&
            should_be_used(checker, variable) && job_warning_count(checker->job) < MOST_WARNINGS)
            span_warn(checker->job, variable->where, "'%s' is never used%s", variable->name,
                      variable->layout ? "" : hint_nearest_variable(checker, variable->name));
        names_set(checker->job, &frame->variables, variable->name, NULL);
    }
    frame->in_scope.count = mark;
}

void scope_close(checker *checker, size_t mark) {
    scope_forget(checker, mark);
    checker->frame->scope_depth--;
}

ast_role scope_role(const checker *checker) {
    static const ast_role roles[BLOCK_COUNT] = {[BLOCK_DATA] = VARIABLE_DATA,
                                                [BLOCK_TRANSFORMED_DATA] =
                                                    VARIABLE_TRANSFORMED_DATA,
                                                [BLOCK_PARAMETERS] = VARIABLE_PARAMETER,
                                                [BLOCK_TRANSFORMED_PARAMETERS] = VARIABLE_DERIVED,
                                                [BLOCK_PRIORS] = VARIABLE_DERIVED,
                                                [BLOCK_GENERATED_QUANTITIES] = VARIABLE_GENERATED};
    return checker->frame->scope_depth > 0 ? VARIABLE_LOCAL : roles[checker->frame->block];
}
