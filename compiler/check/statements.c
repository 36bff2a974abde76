/* Statements, apart from declarations and `~`. */
#include "compiler/check/checker.h"
#include "compiler/check/stan_rules.h"

#define LINK_ADVICE "\nPut the inverse of a link on the right, as in: p = inv_logit(a + b * x);"

static void require_assignable(checker *checker, ast_variable *variable, span where) {
    if (variable->role == VARIABLE_LOOP || variable->role == VARIABLE_ARGUMENT)
        check_fail(
            checker, where, "'%s' is %s, so it cannot be assigned to\nCopy it to a new variable.",
            variable->name, variable->role == VARIABLE_LOOP ? "a loop variable" : "an argument");
    if (variable->process)
        check_fail(checker, where,
                   "'%s' belongs to a process, so it cannot be assigned to\nGive the new value "
                   "another name.",
                   variable->name);
    if (variable->block != checker->frame->block)
        check_fail(
            checker, where,
            "'%s' belongs to the %s block, so it cannot be assigned to here\nGive the new value "
            "another name.%s",
            variable->name, ast_block_names[variable->block],
            variable->column && checker->frame->block == BLOCK_LIKELIHOOD
                ? " An outcome takes ~, as in: y ~ normal(mu, sigma);"
                : "");
    if (variable->role == VARIABLE_PARAMETER)
        priors_note_assignment(checker, variable, where);
    variable->is_reassigned = true;
}

static ast_expression *check_target(checker *checker, ast_expression *target) {
    if (target->kind == EXPRESSION_TUPLE) {
        for (size_t i = 0; i < target->operands.count; i++)
            target->operands.items[i] = check_target(checker, target->operands.items[i]);
        return expression_check(checker, target);
    }
    const ast_expression *name = target;
    while (name->kind == EXPRESSION_INDEX || name->kind == EXPRESSION_PART)
        name = name->operands.items[0];
    if (name->kind != EXPRESSION_VARIABLE)
        check_fail(checker, target->where,
                   "only a variable, or a part of one, can be assigned to%s",
                   name->kind == EXPRESSION_CALL ? LINK_ADVICE : "");
    ast_variable *variable = scope_find(checker, name->text);
    if (!variable)
        hint_unknown_variable(checker, name);
    require_assignable(checker, variable, name->where);
    bool was_used = variable->is_used;
    target = expression_check(checker, target);
    variable->is_used = was_used;
    return target;
}

ast_expression *statement_assigned_value(checker *checker, const char *name, ast_type type,
                                         ast_expression *value) {
    if (type_cost(value->type, type, checker->frame->is_extended) < COST_IMPOSSIBLE)
        return node_convert(checker, value, type);
    const ast_variable *variable = scope_find(checker, name);
    const char *hint = "";
    if (type.base == TYPE_INT && variable && !variable->layout)
        hint = "\nIts type came from its first value; write 0.0 in place of 0 to make it a real.";
    else if (type_is_sequence(type) && type_is_sequence(value->type) &&
             type.depth + value->type.depth == 0)
        hint = "\nTranspose the value, as in x'.";
    else if (type_equal(type, VECTOR_TYPE) && ast_is_scalar(value->type))
        hint = "\nTo fill a vector, write rep_vector(value, size).";
    check_fail(checker, value->where, "this is %s, but '%s' needs %s here%s",
               type_phrase(checker, value->type), name, type_phrase(checker, type), hint);
}

static void check_increment(checker *checker, ast_statement *statement, bool is_jacobian) {
    const char *name = statement->target->text;
    if (statement->operation != OPERATOR_ADD)
        check_fail(checker, statement->where, "'%s' can only be added to, with +=", name);
    if (is_jacobian)
        call_require_jacobian(checker, "jacobian +=", statement->where);
    else
        call_require_target(checker, "target +=", statement->where);
    ast_expression *value = expression_check(checker, statement->value);
    if (!type_is_numeric(value->type))
        check_fail(checker, value->where, "%s cannot be added to %s",
                   type_phrase(checker, value->type), name);
    statement->kind = is_jacobian ? STATEMENT_JACOBIAN : STATEMENT_TARGET;
    statement->target = NULL;
    statement->value = node_convert_scalars(checker, value, TYPE_REAL);
}

static void check_assignment(checker *checker, ast_statement *statement) {
    ast_expression *target = statement->target;
    if (target->kind == EXPRESSION_VARIABLE && !scope_find(checker, target->text)) {
        bool is_plain = statement->operation == OPERATOR_NONE;
        bool is_jacobian = same_text(target->text, "jacobian") && !is_plain;
        if (is_jacobian || same_text(target->text, "target")) {
            check_increment(checker, statement, is_jacobian);
            return;
        }
        if (is_plain && checker->frame->is_extended) {
            declaration_infer(checker, statement);
            return;
        }
    }
    statement->target = target = check_target(checker, target);
    stan_rules_assignment(checker, statement);
    ast_expression *value = expression_check(checker, statement->value);
    if (statement->operation != OPERATOR_NONE)
        value = operator_apply(checker, statement->operation, statement->where, target, value);
    const ast_variable *variable = walk_root(target);
    statement->value =
        statement_assigned_value(checker, variable ? variable->name : "(...)", target->type, value);
}

static bool check_message(checker *checker, ast_statement *statement) {
    const ast_expression *call = statement->value;
    if (same_text(call->text, "print"))
        statement->kind = STATEMENT_PRINT;
    else if (same_text(call->text, "reject"))
        statement->kind = STATEMENT_REJECT;
    else if (same_text(call->text, "fatal_error"))
        statement->kind = STATEMENT_FATAL;
    else
        return false;
    statement->value = NULL;
    statement->items = call->operands;
    for (size_t i = 0; i < statement->items.count; i++)
        statement->items.items[i] = expression_check_or_text(checker, statement->items.items[i]);
    return true;
}

/* `x <- a` reads as `x < -a`, perhaps inside a looser operator. */
static bool is_arrow(const ast_expression *node) {
    for (; node->kind == EXPRESSION_OPERATOR || node->kind == EXPRESSION_CHOICE;
         node = node->operands.items[0]) {
        if (node->kind != EXPRESSION_OPERATOR || node->operation != OPERATOR_LESS)
            continue;
        span right = node->operands.items[1]->where;
        if (right.begin > 0 && has_prefix(right.source->text + right.begin - 1, "<-"))
            return true;
    }
    return false;
}

static void check_call(checker *checker, ast_statement *statement) {
    ast_expression *value = statement->value;
    if (is_arrow(value))
        check_fail(checker, value->where, "an assignment is written with =, not <-%s",
                   value->operands.items[0]->kind == EXPRESSION_CALL ? LINK_ADVICE : "");
    if (value->kind != EXPRESSION_CALL)
        check_fail(checker, value->where, "this value is not used%s",
                   value->kind == EXPRESSION_OPERATOR && value->operation == OPERATOR_EQUAL
                       ? "\nAn assignment is written with one =."
                       : "");
    if (check_message(checker, statement))
        return;
    statement->value = call_check(checker, value);
    if (statement->value->type.base != TYPE_VOID)
        check_fail(checker, value->where, "the value of %s is not used%s", value->text,
                   call_is_density(value->text)
                       ? "\nTo add it to the density, put 'target +=' before it."
                       : "");
}

static void check_return(checker *checker, ast_statement *statement) {
    check_frame *frame = checker->frame;
    if (!frame->routine)
        check_fail(checker, statement->where, "return belongs in a function");
    const ast_function *function = &frame->routine->function;
    if (function->result.base == TYPE_VOID && statement->value)
        check_fail(checker, statement->where, "%s is void, so it returns no value", function->name);
    if (function->result.base == TYPE_VOID)
        return;
    if (!statement->value)
        check_fail(checker, statement->where, "%s must return %s", function->name,
                   type_phrase(checker, function->result));
    statement->value = expression_check(checker, statement->value);
    if (function->result.base == TYPE_AUTO)
        LIST_PUSH(checker->job, frame->returns, statement);
    else
        statement->value = node_require(checker, statement->value, function->result, "the result");
}

static ast_expression *check_condition(checker *checker, ast_expression *condition) {
    condition = expression_check(checker, condition);
    if (!ast_is_scalar(condition->type))
        check_fail(
            checker, condition->where, "a condition must be a single value, but this is %s%s",
            type_phrase(checker, condition->type),
            checker->frame->is_extended ? "\nTo choose row by row, write: condition ? a : b" : "");
    return operator_truth(checker, condition);
}

static void check_in_scope(checker *checker, ast_statement *const *statements, size_t count) {
    size_t mark = scope_open(checker);
    for (size_t i = 0; i < count; i++)
        statement_check(checker, statements[i]);
    scope_close(checker, mark);
}

static void check_loop_body(checker *checker, ast_statement *loop) {
    size_t mark = scope_open(checker);
    if (loop->variable)
        scope_declare(checker, loop->variable, VARIABLE_LOOP);
    checker->frame->loop_depth++;
    statement_check(checker, loop->body);
    checker->frame->loop_depth--;
    scope_close(checker, mark);
}

static ast_statement *declare(checker *checker, ast_variable *variable, ast_expression *value) {
    variable->value = value;
    return node_statement(checker, variable->where,
                          (ast_statement){.kind = STATEMENT_DECLARE, .variable = variable});
}

static ast_statement block_of(checker *checker, ast_statement *first, ast_statement *second) {
    ast_statement block = {.kind = STATEMENT_BLOCK, .where = second->where};
    LIST_PUSH(checker->job, block.statements, first);
    LIST_PUSH(checker->job, block.statements, second);
    return block;
}

/* Becomes { all = value; for (i in 1:size(all)) { x = all[i]; body } }. */
static void check_foreach(checker *checker, ast_statement *loop) {
    ast_expression *value = expression_check(checker, loop->value);
    span where = value->where;
    if (ast_rank(value->type) == 0)
        check_fail(checker, where,
                   "a loop runs over a container or a range, such as 1:N, but this is %s",
                   type_phrase(checker, value->type));
    if (ast_real_base(value->type.base) == TYPE_MATRIX && value->type.depth == 0)
        value = call_library(checker, "to_vector", where, LIST_OF(checker, value));
    ast_variable *all = scope_temporary(checker, "elements", where, value->type);
    ast_variable *position = scope_temporary(checker, "position", where, INT_TYPE);
    position->role = VARIABLE_LOOP;
    ast_expression *elements = node_variable(checker, where, all);
    ast_expression *element =
        index_one(checker, elements,
                  (ast_index){INDEX_SINGLE, node_variable(checker, where, position), NULL});
    loop->variable->type = element->type;
    check_loop_body(checker, loop);
    loop->variable->role = VARIABLE_LOCAL;

    ast_statement body = block_of(checker, declare(checker, loop->variable, element), loop->body);
    ast_statement counted = {
        .kind = STATEMENT_FOR,
        .variable = position,
        .value = node_integer(checker, where, 1),
        .last = builtin_apply(checker, BUILTIN_SIZE, where, LIST_OF(checker, elements)),
        .body = node_statement(checker, loop->where, body)};
    *loop = block_of(checker, declare(checker, all, value),
                     node_statement(checker, loop->where, counted));
}

void statement_check(checker *checker, ast_statement *statement) {
    switch (statement->kind) {
    case STATEMENT_DECLARE: declaration_check(checker, statement); break;
    case STATEMENT_ASSIGN: check_assignment(checker, statement); break;
    case STATEMENT_TILDE: tilde_check(checker, statement); break;
    case STATEMENT_CALL: check_call(checker, statement); break;
    case STATEMENT_RETURN: check_return(checker, statement); break;
    case STATEMENT_FOREACH: check_foreach(checker, statement); break;
    case STATEMENT_IF:
        statement->value = check_condition(checker, statement->value);
        check_in_scope(checker, &statement->body, 1);
        check_in_scope(checker, &statement->otherwise, statement->otherwise ? 1 : 0);
        break;
    case STATEMENT_WHILE:
        statement->value = check_condition(checker, statement->value);
        check_loop_body(checker, statement);
        break;
    case STATEMENT_FOR:
        statement->value = expression_check_int(checker, statement->value, "the start of a loop");
        statement->last = expression_check_int(checker, statement->last, "the end of a loop");
        statement->variable->type = INT_TYPE;
        check_loop_body(checker, statement);
        break;
    case STATEMENT_BREAK:
    case STATEMENT_CONTINUE:
        if (checker->frame->loop_depth == 0)
            check_fail(checker, statement->where, "break and continue belong in a loop");
        break;
    default:
        check_in_scope(checker, statement->statements.items, statement->statements.count);
        break;
    }
}

static bool runs_once_at_least(const ast_statement *loop) {
    return node_is_literal(loop->value) && node_is_literal(loop->last) &&
           node_literal(loop->value) <= node_literal(loop->last);
}

bool statement_always_leaves(const ast_statement *statement) {
    for (size_t i = 0; i < statement->statements.count; i++)
        if (statement_always_leaves(statement->statements.items[i]))
            return true;
    if (statement->kind == STATEMENT_IF)
        return statement->otherwise && statement_always_leaves(statement->body) &&
               statement_always_leaves(statement->otherwise);
    if (statement->kind == STATEMENT_WHILE)
        return node_is_literal(statement->value) && node_literal(statement->value) != 0 &&
               !walk_can_jump(statement->body, STATEMENT_BREAK);
    if (statement->kind == STATEMENT_FOR)
        return runs_once_at_least(statement) && statement_always_leaves(statement->body) &&
               !walk_can_jump(statement->body, STATEMENT_BREAK) &&
               !walk_can_jump(statement->body, STATEMENT_CONTINUE);
    return statement->kind == STATEMENT_RETURN || statement->kind == STATEMENT_REJECT ||
           statement->kind == STATEMENT_FATAL;
}
