#include "grammar/ast.h"

const ast_constraint_row ast_constraints[CONSTRAINT_COUNT] = {
#define CONSTRAINT(name, keyword, base, fewest, most, transform)                                   \
    [CONSTRAINT_##name] = {keyword, transform, base, fewest, most},
#include "grammar/constraints.def"
#undef CONSTRAINT
};

const char *const ast_block_names[BLOCK_COUNT] = {
    [BLOCK_FUNCTIONS] = "functions",
    [BLOCK_DATA] = "data",
    [BLOCK_TRANSFORMED_DATA] = "transformed data",
    [BLOCK_PARAMETERS] = "parameters",
    [BLOCK_TRANSFORMED_PARAMETERS] = "transformed parameters",
    [BLOCK_PRIORS] = "priors",
    [BLOCK_LIKELIHOOD] = "likelihood",
    [BLOCK_MODEL] = "model",
    [BLOCK_GENERATED_QUANTITIES] = "generated quantities"};

ast_expression *ast_expression_new(job *job, ast_expression_kind kind, span where) {
    ast_expression *node = JOB_NEW(job, ast_expression);
    node->kind = kind;
    node->where = where;
    return node;
}

const ast_statement *ast_as_written(job *job, const ast_statement *statement) {
    if (!statement->tilde || !statement->tilde->written)
        return statement;
    ast_statement *copy = job_copy(job, statement, 1, sizeof *copy);
    copy->tilde = job_copy(job, statement->tilde->written, 1, sizeof *copy->tilde);
    return copy;
}
