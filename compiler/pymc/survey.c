/* Questions about the checked tree. */
#include "compiler/pymc/translator.h"

bool survey_any(const ast_expression *expression, expression_test *test, const void *context) {
    if (!expression)
        return false;
    if (test(expression, context))
        return true;
    for (size_t i = 0; i < expression->operands.count; i++)
        if (survey_any(expression->operands.items[i], test, context))
            return true;
    for (size_t i = 0; i < expression->indices.count; i++)
        if (survey_any(expression->indices.items[i].first, test, context) ||
            survey_any(expression->indices.items[i].last, test, context))
            return true;
    return false;
}

const ast_expression *survey_without_conversion(const ast_expression *expression) {
    while (expression->kind == EXPRESSION_CONVERT)
        expression = expression->operands.items[0];
    return expression;
}

const ast_variable *survey_root(const ast_expression *expression) {
    while (expression->kind == EXPRESSION_INDEX || expression->kind == EXPRESSION_PART)
        expression = expression->operands.items[0];
    return expression->kind == EXPRESSION_VARIABLE ? expression->variable : NULL;
}

typedef void statement_visit(const ast_statement *statement, void *context);

static void visit_all(const ast_statement *statement, statement_visit *visit, void *context) {
    if (!statement)
        return;
    visit(statement, context);
    visit_all(statement->body, visit, context);
    visit_all(statement->otherwise, visit, context);
    for (size_t i = 0; i < statement->statements.count; i++)
        visit_all(statement->statements.items[i], visit, context);
}

typedef struct {
    job *job;
    ast_variables *found;
} gathering;

static void gather_targets(const ast_expression *target, gathering *gathered) {
    if (survey_root(target))
        LIST_PUSH(gathered->job, *gathered->found, (ast_variable *)survey_root(target));
    for (size_t i = 0; target->kind == EXPRESSION_TUPLE && i < target->operands.count; i++)
        gather_targets(target->operands.items[i], gathered);
}

static void gather_assigned(const ast_statement *statement, void *context) {
    if (statement->kind == STATEMENT_ASSIGN)
        gather_targets(statement->target, context);
}

void survey_assigned(job *job, const ast_statement *statement, ast_variables *found) {
    visit_all(statement, gather_assigned, &(gathering){job, found});
}

typedef struct {
    const ast_variable *variable;
    size_t count;
} tally;

static void count_assignment(const ast_statement *statement, void *context) {
    tally *counted = context;
    counted->count +=
        statement->kind == STATEMENT_ASSIGN && survey_root(statement->target) == counted->variable;
}

size_t survey_assignment_count(const ast_statement *statement, const ast_variable *variable) {
    tally counted = {variable, 0};
    visit_all(statement, count_assignment, &counted);
    return counted.count;
}

/* The uses of one variable in a loop's body. */
typedef struct {
    const ast_variable *variable, *counter;
    size_t count;
    size_t counted_at[SHAPE_MAX_RANK]; /* Those in which this index is the loop's counter. */
    bool is_declared_inside;
} uses;

static bool is_variable(const ast_expression *expression, const ast_variable *variable) {
    return expression->kind == EXPRESSION_VARIABLE && expression->variable == variable;
}

static bool note_use(const ast_expression *expression, const void *context) {
    uses *found = (uses *)context;
    found->count += is_variable(expression, found->variable);
    if (expression->kind != EXPRESSION_INDEX ||
        !is_variable(expression->operands.items[0], found->variable))
        return false;
    for (size_t i = 0; i < expression->indices.count; i++) {
        ast_index index = expression->indices.items[i];
        found->counted_at[i] +=
            index.kind == INDEX_SINGLE && is_variable(index.first, found->counter);
    }
    return false;
}

static void note_uses(const ast_statement *statement, void *context) {
    uses *found = context;
    if (statement->kind == STATEMENT_DECLARE) {
        found->is_declared_inside |= statement->variable == found->variable;
        survey_any(statement->variable->value, note_use, found);
    }
    survey_any(statement->target, note_use, found);
    survey_any(statement->value, note_use, found);
    survey_any(statement->last, note_use, found);
    survey_any(statement->tilde ? statement->tilde->density : NULL, note_use, found);
}

bool survey_rounds_are_independent(job *job, const ast_statement *loop) {
    ast_variables assigned = {0};
    survey_assigned(job, loop->body, &assigned);
    for (size_t v = 0; v < assigned.count; v++) {
        uses found = {.variable = assigned.items[v], .counter = loop->variable};
        visit_all(loop->body, note_uses, &found);
        bool is_own = found.is_declared_inside;
        for (size_t i = 0; i < SHAPE_MAX_RANK; i++)
            is_own |= found.counted_at[i] == found.count;
        if (!is_own)
            return false;
    }
    return true;
}
