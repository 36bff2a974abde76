/* Questions about the checked tree. */
#include "compiler/forms/pymc/translator.h"

typedef struct {
    job *job;
    ast_variables *found;
} assigned_variables;

static void gather_assigned(void *context, const ast_statement *statement) {
    assigned_variables *gathered = context;
    WALK_STORED (variable, statement->target)
        LIST_PUSH(gathered->job, *gathered->found, variable);
}

void tree_assigned(job *job, const ast_statement *statement, ast_variables *found) {
    walk_statements(statement, gather_assigned, &(assigned_variables){job, found});
}

/* The uses of one variable in a loop's body. */
typedef struct {
    const ast_variable *variable, *counter;
    size_t count;
    size_t increment_count;
    size_t counted_at[SHAPE_MAX_RANK]; /* Those in which this index is the loop's counter. */
    bool is_declared_inside;
} uses;

static bool is_variable(const ast_expression *expression, const ast_variable *variable) {
    return expression->kind == EXPRESSION_VARIABLE && expression->variable == variable;
}

static void note_use(void *context, const ast_expression *expression) {
    uses *found = context;
    found->count += is_variable(expression, found->variable);
    if (expression->kind != EXPRESSION_INDEX ||
        !is_variable(expression->operands.items[0], found->variable))
        return;
    for (size_t i = 0; i < expression->indices.count; i++) {
        ast_index index = expression->indices.items[i];
        found->counted_at[i] +=
            index.kind == INDEX_SINGLE && is_variable(index.first, found->counter);
    }
}

const ast_expression *tree_increment(const ast_statement *statement) {
    const ast_expression *sum = statement->value;
    bool is_increment = statement->kind == STATEMENT_ASSIGN && sum->kind == EXPRESSION_OPERATOR &&
                        sum->operation == OPERATOR_ADD && ast_is_scalar(sum->type) &&
                        statement->target->kind == EXPRESSION_VARIABLE &&
                        is_variable(sum->operands.items[0], statement->target->variable);
    return is_increment ? sum->operands.items[1] : NULL;
}

static void note_uses(void *context, const ast_statement *statement) {
    uses *found = context;
    found->increment_count +=
        tree_increment(statement) && statement->target->variable == found->variable;
    if (statement->kind == STATEMENT_DECLARE) {
        found->is_declared_inside |= statement->variable == found->variable;
        for (size_t d = 0; d < SHAPE_MAX_RANK; d++)
            walk_expression(walk_extent(statement->variable->layout, d), note_use, found);
    }
    WALK_OWN (own, statement)
        walk_expression(own, note_use, found);
}

bool tree_rounds_are_independent(job *job, const ast_statement *loop) {
    ast_variables assigned = {0};
    tree_assigned(job, loop->body, &assigned);
    for (size_t v = 0; v < assigned.count; v++) {
        uses found = {.variable = assigned.items[v], .counter = loop->variable};
        walk_statements(loop->body, note_uses, &found);
        /* An increment uses its variable twice, and the order of increments does not matter. */
        bool is_own = found.is_declared_inside || found.count == 2 * found.increment_count;
        for (size_t i = 0; i < SHAPE_MAX_RANK; i++)
            is_own |= found.counted_at[i] == found.count;
        if (!is_own)
            return false;
    }
    return true;
}

static size_t use_count(const ast_statement *statement, const ast_variable *variable) {
    uses found = {.variable = variable};
    walk_statements(statement, note_uses, &found);
    return found.count;
}

/* The first of a body's statements to use the variable, looking inside blocks. */
static const ast_statement *first_use(const ast_statement *body, const ast_variable *variable) {
    for (size_t i = 0; i < body->statements.count; i++)
        if (use_count(body->statements.items[i], variable))
            return first_use(body->statements.items[i], variable);
    return body;
}

/* Whether a loop's body sets all of a scalar or a sequence before it reads any. */
static bool overwrites(const ast_statement *body, const ast_variable *variable) {
    const ast_statement *first = first_use(body, variable);
    if (use_count(first, variable) != 1 || ast_rank(variable->type) > 1)
        return false;
    if (ast_is_scalar(variable->type))
        return first->kind == STATEMENT_ASSIGN && is_variable(first->target, variable);
    if (first->kind != STATEMENT_FOR)
        return first->kind == STATEMENT_ASSIGN && is_variable(first->target, variable) &&
               walk_is_steady(walk_extent(variable->layout, 0));
    const ast_statement *inner = first_use(first->body, variable);
    return walk_fills(first, inner) && walk_root(inner->target) == variable;
}

/* The place of the one statement that uses a variable, or the count if there is no such one. */
static size_t only_user(ast_statements statements, const ast_variable *variable) {
    size_t found = statements.count;
    for (size_t i = 0; i < statements.count; i++) {
        if (!use_count(statements.items[i], variable))
            continue;
        if (found < statements.count)
            return statements.count;
        found = i;
    }
    return found;
}

ast_statements tree_sink_scratch(job *job, ast_statements statements) {
    ast_statements kept = {0};
    statements.items = job_copy(job, statements.items, statements.count, sizeof(ast_statement *));
    for (size_t i = 0; i < statements.count; i++) {
        ast_statement *statement = statements.items[i];
        const ast_variable *variable = statement->variable;
        bool is_candidate = statement->kind == STATEMENT_DECLARE && !variable->value &&
                            variable->role == VARIABLE_LOCAL;
        size_t user = is_candidate ? only_user(statements, variable) : statements.count;
        const ast_statement *loop = user < statements.count ? statements.items[user] : NULL;
        if (!loop || loop->kind != STATEMENT_FOR ||
            use_count(loop->body, variable) != use_count(loop, variable) ||
            !overwrites(loop->body, variable)) {
            LIST_PUSH(job, kept, statement);
            continue;
        }
        ast_statement body = {.kind = STATEMENT_BLOCK, .where = loop->body->where};
        LIST_PUSH(job, body.statements, statement);
        LIST_PUSH(job, body.statements, loop->body);
        statements.items[user] = job_copy(job, loop, 1, sizeof *loop);
        statements.items[user]->body = JOB_KEEP(job, body);
    }
    return kept;
}
