/* The checker's entry points, and the walk over a program's blocks. */
#include "compiler/check/checker.h"
#include "grammar/parse.h"

checker *check_new(job *job) {
    return JOB_KEEP(job, (checker){.job = job});
}

void check_fail(checker *checker, span where, const char *format, ...) {
    const char *message;
    TEXT_FORMAT_ARGUMENTS(checker->job, message, format);
    const ast_expression *call = checker->user_call;
    if (call && where.source && where.source->is_library)
        span_fail(checker->job, call->where, "%s cannot take (%s)\nIn its definition, %s",
                  call->text, type_list(checker, call->operands), message);
    span_fail(checker->job, where, "%s", message);
}

static void require_declarations(checker *checker, ast_statements statements) {
    ast_block block = checker->frame->block;
    for (size_t i = 0; i < statements.count; i++) {
        const ast_statement *statement = statements.items[i];
        bool is_empty = statement->kind == STATEMENT_BLOCK && statement->statements.count == 0;
        if (statement->kind == STATEMENT_DECLARE ? !statement->variable->value : is_empty)
            continue;
        const char *home = block == BLOCK_DATA ? "transformed data" : "transformed parameters";
        if (statement->kind == STATEMENT_TILDE)
            home = checker->frame->is_extended ? "priors or likelihood" : "model";
        check_fail(checker, statement->where,
                   "the %s block only declares variables\nMove this to the %s block.",
                   ast_block_names[block], home);
    }
}

static void check_block(checker *checker, ast_block block) {
    ast_statements *statements = &checker->program->blocks[block];
    span title = checker->program->block_places[block];
    checker->frame->block = block;
    if (title.source && checker->program->is_stan &&
        (block == BLOCK_PRIORS || block == BLOCK_LIKELIHOOD))
        check_fail(checker, title, "a .stan file has no %s block\nName the file .model to use it.",
                   ast_block_names[block]);
    if (block == BLOCK_DATA || block == BLOCK_PARAMETERS)
        require_declarations(checker, *statements);
    size_t mark = checker->frame->in_scope.count;
    if (block == BLOCK_PRIORS)
        priors_check_block(checker, statements);
    else
        for (size_t i = 0; i < statements->count; i++)
            statement_check(checker, statements->items[i]);
    if (block == BLOCK_LIKELIHOOD || block == BLOCK_MODEL)
        scope_forget(checker, mark);
}

static ast_program *check_parsed(checker *checker, ast_program *program) {
    bool has_block = false;
    for (int block = 0; block < BLOCK_COUNT; block++)
        has_block |= program->block_places[block].source != NULL;
    if (!has_block && !program->is_stan)
        job_fail(checker->job, "%s: error: the model is empty", program->source->path);
    if (!has_block)
        job_warn(checker->job, "%s: warning: the model is empty", program->source->path);

    checker->program = program;
    checker->frame = JOB_NEW(checker->job, check_frame);
    checker->frame->is_extended = !program->is_stan;
    function_check_users(checker);
    for (int block = BLOCK_DATA; block < BLOCK_COUNT; block++)
        check_block(checker, (ast_block)block);
    factor_find_in_matrices(checker);
    scope_forget(checker, 0);
    left_sides_finish(checker);
    program->slot_count = checker->frame->slot_count;
    function_find_recursion(checker);
    rows_check(checker);
    samples_check(checker);
    return program;
}

ast_program *check_program(checker *checker, const source *source) {
    return check_parsed(checker, parse_program(checker->job, source, NULL));
}

ast_program *check_program_again(checker *checker, const ast_program *earlier) {
    return check_parsed(checker, parse_program(checker->job, earlier->source, earlier));
}

typedef struct {
    checker *checker;
    const char *name;
    const part_request *request; /* NULL for a call of the library's function. */
    const ast_type *types;
    size_t count;
    span where;
    ast_expression *call;
} resolution;

static ast_expression *call_part(const resolution *r, ast_expressions arguments) {
    checker *checker = r->checker;
    const part_request *request = r->request;
    ast_expression *upper = request->has_upper ? arguments.items[--arguments.count] : NULL;
    ast_expression *lower = request->has_lower ? arguments.items[--arguments.count] : NULL;
    ast_expressions operands = node_list(checker, arguments.items, request->has_outcome);
    arguments.items += operands.count;
    arguments.count -= operands.count;
    ast_expression *tree = request->wrapper
                               ? template_with_leaves(checker, request->wrapper, arguments.items)
                               : template_tree(checker, r->where, request->family, arguments);
    if (lower || upper)
        tree = template_truncated(checker, tree, lower, upper);
    checker->template_use = r->where;
    checker->lacking_format = request->lacking_format;
    LIST_PUSH(checker->job, operands, tree);
    ast_expression *call = template_call_part(checker, r->name, r->where, operands);
    return node_require(checker, call, request->result, "a draw");
}

static void resolve(void *argument) {
    resolution *r = argument;
    checker *checker = r->checker;
    checker->frame = JOB_NEW(checker->job, check_frame);
    checker->frame->is_library = checker->frame->is_extended = true;
    checker->user_call = NULL;
    checker->instance_depth = 0;
    ast_expressions arguments = {0};
    for (size_t i = 0; i < r->count; i++) {
        ast_variable *variable = scope_temporary(checker, "argument", r->where, r->types[i]);
        variable->role = VARIABLE_ARGUMENT;
        variable->type.factor = NULL;
        LIST_PUSH(checker->job, arguments, node_variable(checker, r->where, variable));
    }
    r->name = job_format(checker->job, "%s", r->name);
    r->call =
        r->request ? call_part(r, arguments) : call_library(checker, r->name, r->where, arguments);
    function_find_recursion(checker);
}

ast_expression *check_resolve_part(job *caller, checker *checker, const char *part,
                                   const part_request *request, const ast_type *types, size_t count,
                                   span where) {
    resolution r = {checker, part, request, types, count, where, NULL};
    if (caller == checker->job)
        resolve(&r);
    else if (!job_run(checker->job, resolve, &r))
        job_fail(caller, "%s", job_error(checker->job));
    return r.call;
}

ast_expression *check_resolve_in(job *caller, checker *checker, const char *name,
                                 const ast_type *types, size_t count, span where) {
    return check_resolve_part(caller, checker, name, NULL, types, count, where);
}

typedef struct {
    checker *checker;
    span text;
    ast_variables variables;
    const ast_variable *factor;
    ast_expression *checked;
} lone_expression;

/* A label, a factor with the same levels, or a choice between such values. */
static ast_expression *check_level(checker *checker, ast_expression *node,
                                   const ast_variable *factor) {
    if (node->kind == EXPRESSION_STRING)
        return factor_label(checker, node, factor);
    bool is_choice = node->kind == EXPRESSION_CHOICE;
    for (size_t side = 1; is_choice && side < node->operands.count; side++)
        node->operands.items[side] = check_level(checker, node->operands.items[side], factor);
    node = expression_check(checker, node);
    if (is_choice)
        node->type.factor = factor;
    if (node->type.factor != factor)
        check_fail(checker, node->where, "this must be a level of '%s', such as a label in quotes",
                   factor_title(factor));
    return node;
}

/* The checker notes how variables are used, so it works on copies. */
static void check_lone_expression(void *argument) {
    lone_expression *lone = argument;
    checker *checker = lone->checker;
    checker->frame = JOB_NEW(checker->job, check_frame);
    checker->frame->is_extended = true;
    checker->frame->block = BLOCK_DATA;
    checker->user_call = NULL;
    checker->instance_depth = 0;
    for (size_t i = 0; i < lone->variables.count; i++) {
        ast_variable *copy = job_copy(checker->job, lone->variables.items[i], 1, sizeof *copy);
        scope_declare(checker, copy, VARIABLE_ARGUMENT);
    }
    ast_expression *parsed = parse_expression(checker->job, lone->text);
    lone->checked = lone->factor ? check_level(checker, parsed, lone->factor)
                                 : expression_check(checker, parsed);
    function_find_recursion(checker);
}

ast_expression *check_expression_in(job *caller, checker *checker, span text,
                                    ast_variables variables, const ast_variable *factor) {
    lone_expression lone = {checker, text, variables, factor, NULL};
    if (!job_run(checker->job, check_lone_expression, &lone))
        job_fail(caller, "%s", job_format(caller, "%s", job_error(checker->job)));
    return lone.checked;
}

typedef struct {
    checker *checker;
    const char *name;
    size_t parameter_count;
    const ast_function *found;
} template_search;

static void find_template(void *argument) {
    template_search *s = argument;
    s->found =
        template_find(s->checker, job_format(s->checker->job, "%s", s->name), s->parameter_count);
}

const ast_function *check_find_template(job *caller, checker *checker, const char *name,
                                        size_t parameter_count) {
    template_search s = {checker, name, parameter_count, NULL};
    if (!job_run(checker->job, find_template, &s))
        job_fail(caller, "%s", job_error(checker->job));
    return s.found;
}

static blank_policy blank_policy_of(const ast_variable *variable) {
    if (variable->is_interval_end)
        return BLANKS_KEPT;
    if (!variable->is_outcome)
        return BLANKS_REFUSED;
    if (!variable->is_read_as_a_value)
        return BLANKS_SKIPPED;
    bool is_continuous = type_scalar(variable->type) == TYPE_REAL && !variable->has_point_masses;
    return is_continuous ? BLANKS_IMPUTED : BLANKS_REFUSED;
}

static const char *length_name_of(const ast_variable *variable) {
    if (variable->column || ast_rank(variable->type) != 1 || ast_is_complex(variable->type.base))
        return NULL;
    const ast_expression *size = walk_extent(variable->layout, 0);
    return size->kind == EXPRESSION_VARIABLE ? size->variable->name : NULL;
}

data_request check_data_request(const ast_variable *variable) {
    static const data_kind kinds[] = {[COLUMN_NONE] = DATA_DECLARED,
                                      [COLUMN_NUMBER] = DATA_COLUMN,
                                      [COLUMN_DATE] = DATA_DATE,
                                      [COLUMN_MATRIX] = DATA_MATRIX,
                                      [COLUMN_FACTOR] = DATA_FACTOR};
    return (data_request){
        .name = variable->name,
        .where = variable->where,
        .kind = kinds[variable->column],
        .is_integer = variable->type.base == TYPE_INT,
        .rank = ast_rank(variable->type),
        .is_matrix = variable->type.base == TYPE_MATRIX,
        .headers = variable->headers.items,
        .header_count = variable->headers.count,
        .table = variable->table.text,
        .by = variable->by.text,
        .shared_set = variable->shared_set.text,
        .listed_levels = {variable->listed_levels.count, variable->listed_levels.items},
        .length_name = length_name_of(variable),
        .blanks = blank_policy_of(variable),
        .has_open_ends = variable->is_interval_end,
        .is_for_matrix = variable->is_for_matrix,
        .is_summarised = variable->is_summarised,
        .rows_coupled_at = variable->rows_coupled_at};
}
