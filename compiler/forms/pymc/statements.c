/* Declarations, assignments and blocks. A variable that changes is a tensor from the start, with a
 * batch's axis if it is declared in one, so that its Python name means the same in every round. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

static const char *const unsupported[] = {
    [STATEMENT_RETURN] = "a return before the end of its function",
    [STATEMENT_WHILE] = "a while loop",
    [STATEMENT_BREAK] = "break",
    [STATEMENT_CONTINUE] = "continue",
    [STATEMENT_FATAL] = "fatal_error",
};

static bool is_saved(const ast_variable *variable) {
    return variable->role >= VARIABLE_PARAMETER;
}

static bool is_name(phrase value) {
    return !value.code || !strpbrk(value.code, " ([.-");
}

static const char *python_name(translator *t, const ast_variable *variable) {
    return is_saved(variable) ? translator_binding(t, variable)->value.code
                              : name_claim(t->job, &t->python, variable->name, true);
}

static void set_binding(translator *t, const ast_variable *variable, phrase value) {
    python_binding *bound = translator_binding(t, variable);
    bound->value = value;
    bound->is_set = true;
    bound->filter_count = t->at.filters.count;
}

void translator_bind(translator *t, const ast_variable *variable, phrase value) {
    if (variable->role != VARIABLE_ARGUMENT || !is_name(value)) {
        const char *name = python_name(t, variable);
        if (is_saved(variable)) {
            write_saved(t, variable, name, value);
            translator_binding(t, variable)->saved_name = NULL;
            value.is_symbolic = true;
        } else {
            write_line(t, "%s = %s", name, phrase_spell(t, value));
        }
        value.code = name;
        value.offset = 0;
        value.is_boolean = false;
    }
    set_binding(t, variable, value);
}

/* An int that changes stays a Python int, since it usually serves as an index or a bound. */
static bool is_counter(translator *t, const ast_variable *variable) {
    return variable->type.base == TYPE_INT && ast_is_scalar(variable->type) && !t->at.batch &&
           !is_saved(variable);
}

static phrase as_variable(translator *t, phrase value, const ast_variable *variable,
                          bool is_batched) {
    bool is_integer = variable->type.base == TYPE_INT;
    if (!value.is_symbolic)
        value = phrase_fill(t, "pt.as_tensor({0}, dtype=\"{1}64\")",
                            PHRASES(value, phrase_of(is_integer ? "int" : "float")));
    if (is_batched && !value.is_batched)
        value = phrase_fill(t, "pt.repeat({0}[None], {1}, axis=0)",
                            PHRASES(value, translator_batch_size(t)));
    value.is_batched = is_batched;
    return value;
}

static phrase zeros_for(translator *t, const ast_variable *variable) {
    const ast_layout *layout = variable->layout;
    phrase extents[SHAPE_MAX_RANK + 1];
    size_t count = 0;
    if (t->at.batch)
        extents[count++] = translator_batch_size(t);
    for (size_t d = 0; walk_extent(layout, d); d++)
        extents[count++] = translate_expression(t, walk_extent(layout, d));
    phrase all = phrase_join(t, extents, count);
    if (all.is_batched)
        translator_refuse(t, "a size that differs between the rounds of a loop");
    phrase zeros =
        phrase_fill(t, count == 1 ? "pt.zeros({0}{1})" : "pt.zeros(({0}){1})",
                    PHRASES(all, phrase_of(layout->base == TYPE_INT ? ", \"int64\"" : "")));
    zeros.is_batched = t->at.batch != NULL;
    return zeros;
}

static void declare_changing(translator *t, const ast_variable *variable) {
    phrase value = variable->value ? translate_expression(t, variable->value) : phrase_integer(0);
    if (!is_counter(t, variable) || value.is_symbolic)
        value = variable->value ? as_variable(t, value, variable, t->at.batch != NULL)
                                : zeros_for(t, variable);
    const char *name = python_name(t, variable);
    write_line(t, "%s = %s", name, phrase_spell(t, value));
    set_binding(t, variable,
                (phrase){name, .is_symbolic = value.is_symbolic, .is_batched = value.is_batched,
                         .can_stray = variable->type.base == TYPE_INT && value.can_stray});
}

/* Whether one statement among these sets the whole variable, and nothing else assigns to it. */
static bool is_set_once(job *job, const ast_variable *variable, ast_statements statements) {
    size_t count = 0, whole_count = 0;
    ast_variables assigned = {0};
    for (size_t i = 0; i < statements.count; i++) {
        const ast_expression *target = statements.items[i]->target;
        tree_assigned(job, statements.items[i], &assigned);
        whole_count +=
            target && target->kind == EXPRESSION_VARIABLE && target->variable == variable;
    }
    for (size_t i = 0; i < assigned.count; i++)
        count += assigned.items[i] == variable;
    return count == 1 && whole_count == 1;
}

static void declare(translator *t, const ast_variable *variable, ast_statements scope) {
    if (variable->role == VARIABLE_PARAMETER) {
        parameters_define(t, variable);
        return;
    }
    if (ast_is_complex(variable->type.base))
        translator_refuse(t, "the complex variable '%s'", variable->name);
    if (variable->type.base == TYPE_TUPLE)
        translator_refuse(t, "the tuple '%s'", variable->name);
    python_binding *bound = translator_binding(t, variable);
    bound->is_set = false;
    if (bound->is_left_out)
        return;
    bound->is_being_defined =
        !variable->value && variable->is_reassigned && is_set_once(t->job, variable, scope);
    if (variable->value && !variable->is_reassigned)
        translator_bind(t, variable, translate_expression(t, variable->value));
    else if (!bound->is_being_defined)
        declare_changing(t, variable);
}

/* Adds the increments of all a batch's rounds to a number from outside it. */
static void accumulate(translator *t, phrase total, const ast_expression *increment) {
    phrase terms = density_weigh_term(t, translate_expression(t, increment), 0);
    if (terms.is_symbolic && !total.is_symbolic)
        translator_refuse(t, "an int that changes, and depends on parameters");
    const char *pattern = terms.is_batched ? "{0} + {1}.sum()" : "{0} + {1}";
    write_line(t, "%s = %s", total.code, phrase_fill(t, pattern, PHRASES(total, terms)).code);
}

static void assign(translator *t, const ast_statement *statement) {
    const ast_variable *variable = walk_root(statement->target);
    if (!variable)
        translator_refuse(t, "an assignment to a tuple");
    python_binding *bound = translator_binding(t, variable);
    if (t->at.batch && bound->is_set && !bound->value.is_batched && tree_increment(statement)) {
        accumulate(t, bound->value, tree_increment(statement));
        return;
    }
    phrase value = translate_expression(t, statement->value);
    if (bound->is_being_defined) {
        bound->is_being_defined = false;
        translator_bind(t, variable, value);
        return;
    }
    phrase old = translate_expression(t, statement->target), whole = bound->value;
    if (t->at.guard.code)
        value = phrase_fill(
            t, "pt.where({0}, {1}, {2})",
            PHRASES(phrase_widen(t, t->at.guard, ast_rank(statement->target->type)), value, old));
    if (!whole.is_symbolic && value.is_symbolic)
        translator_refuse(t, "an int that changes, and depends on parameters");
    bound->value.can_stray |= variable->type.base == TYPE_INT && value.can_stray;
    bool is_filtered = whole.is_batched && bound->filter_count < t->at.filters.count;
    if (statement->target->kind != EXPRESSION_VARIABLE || is_filtered)
        value =
            phrase_fill(t, "{0}.set({1})", PHRASES(translate_place(t, statement->target), value));
    else if (whole.is_symbolic)
        value = as_variable(t, value, variable, whole.is_batched);
    write_line(t, "%s = %s", whole.code, phrase_spell(t, value));
}

static void translate_in_scope(translator *t, const ast_statement *statement,
                               ast_statements scope) {
    span before = t->where;
    t->where = statement->where;
    switch (statement->kind) {
    case STATEMENT_DECLARE: declare(t, statement->variable, scope); break;
    case STATEMENT_ASSIGN: assign(t, statement); break;
    case STATEMENT_TILDE:
    case STATEMENT_TARGET:
    case STATEMENT_JACOBIAN: density_translate_statement(t, statement); break;
    case STATEMENT_CALL: translate_expression(t, statement->value); break;
    case STATEMENT_IF: translate_if(t, statement); break;
    case STATEMENT_FOR: translate_for(t, statement); break;
    case STATEMENT_BLOCK: translate_statements(t, statement->statements); break;
    case STATEMENT_PRINT: break;
    case STATEMENT_REJECT: density_add_term(t, phrase_of("-np.inf"), 0, "rejection"); break;
    default: translator_refuse(t, "%s", unsupported[statement->kind]);
    }
    t->where = before;
}

void translate_statement(translator *t, const ast_statement *statement) {
    translate_in_scope(t, statement, (ast_statements){0});
}

void translate_statements(translator *t, ast_statements statements) {
    statements = tree_sink_scratch(t->job, statements);
    for (size_t i = 0; i < statements.count; i++)
        translate_in_scope(t, statements.items[i], statements);
}

/* A derived quantity outside its declared bounds rejects the draw. */
static void enforce_bound(translator *t, const ast_variable *variable, bool is_lower) {
    const ast_layout *layout = variable->layout;
    const ast_expression *limit = !layout ? NULL : is_lower ? layout->lower : layout->upper;
    if (!limit)
        return;
    phrase term = phrase_fill(
        t, is_lower ? "pt.where({0} >= {1}, 0.0, -np.inf)" : "pt.where({0} <= {1}, 0.0, -np.inf)",
        PHRASES(translator_binding(t, variable)->value, translate_expression(t, limit)));
    density_add_term(t, term, ast_rank(variable->type),
                     job_format(t->job, "%s_%s", variable->name, is_lower ? "lower" : "upper"));
}

static void translate_generated(translator *t, const ast_statement *statement) {
    translate_in_scope(t, statement, known_program(t->model)->blocks[BLOCK_GENERATED_QUANTITIES]);
}

/* Generated quantities do not change the posterior, so those with no translation are left out. */
static void try_each_generated(translator *t, ast_statements statements) {
    for (size_t i = 0; i < statements.count; i++) {
        const ast_statement *statement = statements.items[i];
        if (translator_try(t, translate_generated, statement))
            continue;
        ast_variables lost = {0};
        tree_assigned(t->job, statement, &lost);
        if (statement->kind == STATEMENT_DECLARE)
            LIST_PUSH(t->job, lost, statement->variable);
        for (size_t v = 0; v < lost.count; v++) {
            python_binding *bound = translator_binding(t, lost.items[v]);
            bound->is_set = bound->is_being_defined = false;
        }
    }
}

/* The first pass finds what is lost, and the second does not declare it. */
static void translate_generated_block(translator *t, ast_statements statements) {
    size_t length = t->body.length, slot_count = known_program(t->model)->slot_count;
    size_t name_count = t->python.scoped.count;
    python_binding *before = job_copy(t->job, t->globals, slot_count, sizeof *before);
    try_each_generated(t, statements);
    for (size_t slot = 0; slot < slot_count; slot++) {
        before[slot].is_left_out = before[slot].saved_name && !t->globals[slot].is_set;
        t->globals[slot] = before[slot];
    }
    write_take_back(t, length);
    name_release(&t->python, name_count);
    try_each_generated(t, statements);
}

void translate_block(translator *t, ast_block block) {
    ast_statements statements = known_program(t->model)->blocks[block];
    if (block == BLOCK_GENERATED_QUANTITIES)
        translate_generated_block(t, statements);
    else
        translate_statements(t, statements);
    ast_variables declared = known_declared(t->model, block);
    for (size_t i = 0; i < declared.count; i++) {
        const ast_variable *variable = declared.items[i];
        const python_binding *bound = translator_binding(t, variable);
        t->where = variable->where;
        if (!bound->is_set)
            LIST_PUSH(t->job, t->left_out, variable->name);
        else if (variable->role != VARIABLE_PARAMETER && bound->saved_name)
            write_saved(t, variable, NULL, bound->value);
        if (variable->role == VARIABLE_DERIVED) {
            enforce_bound(t, variable, true);
            enforce_bound(t, variable, false);
        }
    }
}
