/* Processes. `f ~ NAME(...)` stands for the statements of the library's _NAME_process, which are
 * checked in its place as if the user had written them. So every later phase sees an ordinary
 * model, and finds its structure by itself. docs/internals/library.md says how to write one.
 *
 * The body is parsed afresh, each parameter is replaced by its argument, and each of its own names
 * by one that cannot clash. What depends only on data moves to transformed data. */
#include "compiler/check/processes.h"

#include <stdlib.h>

typedef struct {
    checker *checker;
    ast_process *process;
    const ast_function *definition;
    ast_expressions arguments;
    span statement, call, name; /* The user's, which all the body's places become. */
    const char *saved_prefix;
    bool is_nested;   /* It is part of another process, which is the one that is saved. */
    name_table saved; /* The body's names for what is saved with the draws, to their new ones. */
} expansion;

const char *process_usage(checker *checker, const char *name) {
    job *job = checker->job;
    if (function_user(checker, job_format(job, "%s_lpdf", name)) ||
        function_user(checker, job_format(job, "%s_lpmf", name)))
        return NULL;
    return fact_find(library_facts(job_format(job, "_%s_process", name)), FACT_PROCESS);
}

static const char *root_name(const ast_expression *outcome) {
    while (outcome->kind == EXPRESSION_INDEX)
        outcome = outcome->operands.items[0];
    return outcome->text;
}

static const char *save(expansion *x, const char *name) {
    job *job = x->checker->job;
    const char *renamed = same_text(name, "values")
                              ? x->process->name
                              : job_format(job, "%s_%s", x->saved_prefix, name);
    names_set(job, &x->saved, name, (void *)renamed);
    return renamed;
}

static void find_saved(expansion *x) {
    ast_statements body = x->definition->body->statements;
    for (size_t i = 0; i < body.count; i++) {
        const ast_tilde *tilde = body.items[i]->tilde;
        if (tilde && !process_usage(x->checker, tilde->call->text))
            save(x, root_name(tilde->outcome));
    }
    if (!x->is_nested)
        save(x, "values");
    const char *tolerance = fact_find(x->definition->facts, FACT_TOLERANCE);
    if (tolerance) {
        size_t length = strcspn(tolerance, " ");
        x->process->missed = save(x, job_string(x->checker->job, tolerance, length));
        x->process->tolerance = strtod(tolerance + length, NULL);
    }
}

static const char *renamed(const expansion *x, const char *name) {
    const char *saved = names_get(&x->saved, name);
    return saved ? saved : job_format(x->checker->job, "%s %s", x->process->name, name);
}

static void adopt_expression(const expansion *x, ast_expression **place) {
    ast_expression *e = *place;
    if (!e)
        return;
    e->where = x->call;
    for (size_t i = 0; i < walk_part_count(e); i++)
        adopt_expression(x, walk_part(e, i));
    if (e->kind != EXPRESSION_VARIABLE)
        return;
    for (size_t i = 0; i < x->arguments.count; i++)
        if (same_text(e->text, x->definition->parameters.items[i]->name))
            *place = x->arguments.items[i];
    e->text = renamed(x, e->text);
}

static void adopt_statement(const expansion *x, ast_statement *s) {
    s->where = x->statement;
    ast_expression **own[] = {&s->target, &s->value, &s->last};
    for (size_t i = 0; i < COUNT_OF(own); i++)
        adopt_expression(x, own[i]);
    if (s->tilde) {
        adopt_expression(x, &s->tilde->outcome);
        adopt_expression(x, &s->tilde->call);
    }
    ast_variable *variable = s->variable;
    if (variable) {
        variable->name = renamed(x, variable->name);
        variable->where = x->name;
        adopt_expression(x, &variable->value);
    }
    if (variable && variable->layout) {
        variable->layout->where = x->call;
        for (size_t i = 0; i < variable->layout->sizes.count; i++)
            adopt_expression(x, &variable->layout->sizes.items[i]);
    }
    WALK_INNER (inner, s)
        adopt_statement(x, inner);
}

static bool is_same_place(span a, span b) {
    return a.source == b.source && a.begin == b.begin && a.end == b.end;
}

/* A message starts with the name of the call, and the user knows only the process's. */
static void name_call(void *context, const ast_expression *e) {
    const expansion *x = context;
    if (e->kind == EXPRESSION_CALL &&
        (is_same_place(e->where, x->call) || is_same_place(e->where, x->statement)))
        ((ast_expression *)e)->text = x->process->kind;
}

static bool is_named(const expansion *x, const ast_variable *variable, const char *name) {
    return same_text(variable->name, renamed(x, name));
}

/* Gives a checked statement its role, and puts it in the block for that. */
static void place(const expansion *x, ast_statement *s, ast_statements *out) {
    checker *checker = x->checker;
    ast_variable *variable = s->kind == STATEMENT_DECLARE ? s->variable : NULL;
    walk_all(s, name_call, (void *)x);
    if (variable && is_named(x, variable, "for_new_rows")) {
        x->process->for_new_rows = x->is_nested ? NULL : variable->value;
        return;
    }
    if (variable)
        LIST_PUSH(checker->job, x->process->declared, variable);
    if (variable && !variable->process) {
        variable->process = x->process;
        variable->is_used = true;
        variable->where = x->name;
        if (is_named(x, variable, "values") && !x->is_nested)
            x->process->values = variable;
        if (is_named(x, variable, "points"))
            x->process->points = variable;
        if (strchr(variable->name, ' '))
            variable->role = VARIABLE_LOCAL;
    }
    if (variable && variable->role == VARIABLE_LOCAL && process_is_data(variable->value)) {
        variable->role = VARIABLE_TRANSFORMED_DATA;
        variable->block = BLOCK_TRANSFORMED_DATA;
        variable->is_data = true;
        out = &checker->program->blocks[BLOCK_TRANSFORMED_DATA];
    }
    LIST_PUSH(checker->job, *out, s);
}

/* The name now passes from the saved values to the result, which has one for each row. */
static void declare_result(const expansion *x, ast_statement *result, ast_statements *out) {
    checker *checker = x->checker;
    ast_variable *rows = JOB_NEW(checker->job, ast_variable);
    *rows = (ast_variable){.name = x->process->name,
                           .where = x->name,
                           .type = VECTOR_TYPE,
                           .value = expression_check(checker, result->value),
                           .process = x->process,
                           .is_used = !checker->program->blocks[BLOCK_LIKELIHOOD].count};
    const ast_expression *input = x->arguments.items[0];
    const ast_labels *labels = input->type.factor ? rows->value->labels : input->labels;
    rows->labels.of[0] = labels ? labels->of[0] : NULL;
    names_set(checker->job, &checker->frame->variables, rows->name, NULL);
    scope_declare(checker, rows, VARIABLE_LOCAL);
    x->process->rows = rows;
    *result = (ast_statement){.kind = STATEMENT_DECLARE, .where = x->statement, .variable = rows};
    place(x, result, out);
}

static void require_new_name(checker *checker, const ast_tilde *tilde, const char *name) {
    const ast_variable *other = scope_find(checker, name);
    if (other && other->role == VARIABLE_DATA)
        check_fail(checker, tilde->outcome->where,
                   "'%s' is data, but a process is an unknown function\nGive the process a new "
                   "name, and use that in the likelihood, as in: %s ~ normal(f, sigma);",
                   name, name);
    if (other)
        check_fail(checker, tilde->outcome->where,
                   "'%s' is already declared, on line %d\nA process declares its own variable.",
                   name, span_line(other->where));
}

static void require_free_names(const expansion *x) {
    ast_statements body = x->definition->body->statements;
    for (size_t i = 0; i < body.count; i++) {
        const ast_expression *own =
            body.items[i]->tilde ? body.items[i]->tilde->outcome : body.items[i]->target;
        const char *name = own ? names_get(&x->saved, root_name(own)) : NULL;
        const ast_variable *other = name ? scope_find(x->checker, name) : NULL;
        if (other)
            check_fail(x->checker, x->name,
                       "this process saves a part of itself as '%s', but that is already "
                       "declared, on line %d\nRename one of them.",
                       name, span_line(other->where));
    }
}

void process_expand(checker *checker, const ast_statement *statement, ast_statements *out) {
    const ast_tilde *tilde = statement->tilde;
    check_frame *frame = checker->frame;
    const ast_process *outer = frame->process;
    const ast_expression *name = tilde->outcome->kind == EXPRESSION_INDEX
                                     ? tilde->outcome->operands.items[0]
                                     : tilde->outcome;
    if (tilde->lower || tilde->upper)
        check_fail(checker, statement->where, "a process cannot be truncated");
    ast_process *process = JOB_KEEP(
        checker->job, (ast_process){.name = name->kind == EXPRESSION_VARIABLE ? name->text : "f",
                                    .kind = tilde->call->text});
    if (name->kind == EXPRESSION_VARIABLE)
        require_new_name(checker, tilde, process->name);
    expansion x = {checker,
                   process,
                   .statement = statement->where,
                   .call = tilde->call->where,
                   .name = name->where,
                   .saved_prefix = outer ? outer->name : process->name,
                   .is_nested = outer != NULL};
    x.arguments = process_arguments(checker, tilde, process, &x.definition);
    x.definition = &function_copy(checker, x.definition)->function;
    frame->is_library = true;
    frame->process = outer ? outer : process;
    find_saved(&x);
    require_free_names(&x);
    const char *kernels = fact_find(x.definition->facts, FACT_KERNELS);
    checker->template_use = x.call;
    checker->lacking_format = job_format(checker->job, "%s takes only these kernels: %s",
                                         process->kind, kernels ? kernels : "");
    ast_statements body = x.definition->body->statements;
    for (size_t i = 0; i < body.count; i++)
        adopt_statement(&x, body.items[i]);
    for (size_t i = 0; i + 1 < body.count; i++) {
        ast_statements made = {0};
        priors_check_statement(checker, body.items[i], &made);
        for (size_t k = 0; k < made.count; k++)
            place(&x, made.items[k], out);
    }
    declare_result(&x, body.items[body.count - 1], out);
    frame->process = outer;
    frame->is_library = outer != NULL;
    if (!outer)
        LIST_PUSH(checker->job, checker->program->processes, process);
}
