/* Declarations: their sizes, bounds and initial values, and what each block allows. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

ast_type declaration_type(checker *checker, const ast_layout *layout) {
    ast_type type = ARRAY_TYPE(layout->base, (int)layout->dimensions.count);
    if (layout->base != TYPE_TUPLE)
        return type;
    ast_type *parts = JOB_ARRAY(checker->job, ast_type, layout->parts.count);
    for (size_t i = 0; i < layout->parts.count; i++)
        parts[i] = declaration_type(checker, layout->parts.items[i]);
    type.parts = parts;
    type.part_count = layout->parts.count;
    return type;
}

ast_expression *declaration_size(checker *checker, ast_expression *size) {
    const ast_variable *factor = factor_named(checker, size);
    return factor ? factor_levels(checker, size->where, factor)
                  : expression_check_int(checker, size, "a size");
}

static void check_sizes(checker *checker, ast_expressions sizes) {
    for (size_t i = 0; i < sizes.count; i++) {
        /* A square matrix has one written size in both places. */
        bool repeats = i + 1 < sizes.count && sizes.items[i + 1] == sizes.items[i];
        sizes.items[i] = declaration_size(checker, sizes.items[i]);
        if (repeats)
            sizes.items[i + 1] = sizes.items[i];
        stan_rules_size(checker, sizes.items[i]);
    }
}

ast_expression *declaration_bound(checker *checker, ast_expression *bound, ast_type type) {
    if (!bound)
        return NULL;
    bound = expression_check(checker, bound);
    ast_type scalar = ARRAY_TYPE(type_scalar(type), 0);
    bool is_whole = !ast_is_scalar(bound->type) && !ast_is_scalar(type);
    return node_require(checker, bound, is_whole ? type : scalar, "a bound, offset or multiplier");
}

static void check_layout(checker *checker, ast_layout *layout, ast_type type) {
    if (layout->is_checked)
        return;
    layout->is_checked = true;
    stan_rules_layout(checker, layout);
    bool is_affine = layout->offset || layout->multiplier;
    if (scope_role(checker) == VARIABLE_LOCAL &&
        (layout->constraint || layout->lower || layout->upper || is_affine))
        check_fail(checker, layout->where,
                   "a local variable has no constraints; declare it as plain %s",
                   check_type_name(checker->job, ARRAY_TYPE(layout->base, 0)));
    if (ast_is_complex(layout->base) && (layout->lower || layout->upper || is_affine))
        check_fail(checker, layout->where,
                   "a complex type has no bounds, offset or multiplier\nDeclare its parts as "
                   "reals, and join them with to_complex.");
    if (layout->base == TYPE_INT && is_affine)
        check_fail(checker, layout->where, "an int has no offset or multiplier");
    ast_block block = checker->frame->block;
    if (layout->base == TYPE_INT && scope_role(checker) != VARIABLE_LOCAL &&
        (block == BLOCK_PARAMETERS || block == BLOCK_TRANSFORMED_PARAMETERS))
        check_fail(
            checker, layout->where,
            "the %s block cannot declare an int\nA discrete parameter goes in the priors block "
            "of a .model file, as in: n ~ poisson(20);",
            ast_block_names[block]);
    check_sizes(checker, layout->dimensions);
    check_sizes(checker, layout->sizes);
    layout->lower = declaration_bound(checker, layout->lower, type);
    layout->upper = declaration_bound(checker, layout->upper, type);
    layout->offset = declaration_bound(checker, layout->offset, type);
    layout->multiplier = declaration_bound(checker, layout->multiplier, type);
    for (size_t i = 0; i < layout->parts.count; i++)
        check_layout(checker, layout->parts.items[i], type.parts[i]);
}

void declaration_enter(checker *checker, ast_variable *variable, ast_role role) {
    scope_declare(checker, variable, role);
    for (size_t d = 0; walk_extent(variable->layout, d); d++)
        variable->labels.of[d] = factor_labels_of_size(walk_extent(variable->layout, d));
}

static void take_labels(ast_variable *variable) {
    if (variable->value->labels)
        for (int d = 0; d < ast_rank(variable->type); d++)
            if (!variable->labels.of[d])
                variable->labels.of[d] = variable->value->labels->of[d];
}

void declaration_check(checker *checker, ast_statement *statement) {
    ast_variable *variable = statement->variable;
    variable->type = declaration_type(checker, variable->layout);
    if (variable->column && !checker->frame->is_extended)
        check_fail(checker, statement->where,
                   "a .stan file has no columns or factors\nName the file .model to use them.");
    if (variable->column && variable->type.base == TYPE_INT)
        variable->type.depth = 1;
    if (variable->column == COLUMN_MATRIX && variable->headers.count == 0)
        check_fail(
            checker, variable->where,
            "a column matrix names its columns, as in: column matrix %s from \"age\", \"q*\";",
            variable->name);
    type_require_rank(checker, variable->type, variable->where);
    check_layout(checker, variable->layout, variable->type);
    if (variable->column)
        factor_declare(checker, variable);
    if (variable->column == COLUMN_MATRIX)
        variable->labels.of[1] = variable;
    if (variable->value)
        variable->value = statement_assigned_value(checker, variable->name, variable->type,
                                                   expression_check(checker, variable->value));
    declaration_enter(checker, variable, scope_role(checker));
    if (variable->value)
        take_labels(variable);
}

void declaration_infer(checker *checker, ast_statement *statement) {
    ast_variable *variable = JOB_NEW(checker->job, ast_variable);
    variable->name = statement->target->text;
    variable->where = statement->target->where;
    variable->value = expression_check(checker, statement->value);
    variable->type = variable->value->type;
    scope_declare(checker, variable, scope_role(checker));
    take_labels(variable);
    *statement =
        (ast_statement){.kind = STATEMENT_DECLARE, .where = statement->where, .variable = variable};
}
