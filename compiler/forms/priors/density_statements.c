#include "compiler/forms/priors/density_statements.h"

typedef struct {
    model_info *info;
    bool *is_added; /* By slot: the variable is an addend of a `target +=`. */
    ast_statements parts;
    int depth; /* Of loops and branches. */
} density_splitter;

void densities_visit_addends(const ast_expression *sum, expression_visitor *visit, void *context) {
    bool is_operator = sum->kind == EXPRESSION_OPERATOR;
    bool adds = is_operator && sum->operation == OPERATOR_ADD;
    if (adds || sum->kind == EXPRESSION_CONVERT ||
        (is_operator && sum->operation == OPERATOR_SUBTRACT))
        densities_visit_addends(sum->operands.items[0], visit, context);
    else
        visit(context, sum);
    if (adds)
        densities_visit_addends(sum->operands.items[1], visit, context);
}

static void note_added(void *is_added, const ast_expression *addend) {
    if (addend->kind == EXPRESSION_VARIABLE)
        ((bool *)is_added)[addend->variable->slot] = true;
}

static bool list_term(model_info *info, ast_statement *statement, bool is_top) {
    term found = term_describe(info->job, statement);
    if (!found.call || !(function_is_call(found.call, SUFFIX_LPDF) || found.is_distribution))
        return false;
    found.is_whole = found.is_distribution && is_top && term_covers_subject(&found);
    LIST_PUSH(info->job, info->terms, found);
    return true;
}

static void add_part(void *context, const ast_expression *addend) {
    density_splitter *s = context;
    ast_statement *part = JOB_NEW(s->info->job, ast_statement);
    *part = (ast_statement){
        .kind = STATEMENT_TARGET, .where = addend->where, .value = (ast_expression *)addend};
    if (addend->kind == EXPRESSION_CALL && list_term(s->info, part, s->depth == 0))
        LIST_PUSH(s->info->job, s->parts, part);
}

/* The parts go first, since the statement may change a variable that they read. */
static ast_statement *split(density_splitter *s, ast_statement *statement) {
    job *job = s->info->job;
    if (!statement)
        return NULL;
    if (statement->kind == STATEMENT_TILDE)
        (void)list_term(s->info, statement, s->depth == 0);
    if (statement->kind == STATEMENT_TARGET ||
        (statement->kind == STATEMENT_ASSIGN && statement->target->kind == EXPRESSION_VARIABLE &&
         s->is_added[statement->target->variable->slot])) {
        s->parts = (ast_statements){0};
        densities_visit_addends(statement->value, add_part, s);
        LIST_PUSH(job, s->parts, statement);
        return JOB_KEEP(job, (ast_statement){.kind = STATEMENT_BLOCK, .statements = s->parts});
    }
    if (!statement->body && statement->kind != STATEMENT_BLOCK)
        return statement;
    ast_statement *copy = job_copy(job, statement, 1, sizeof *statement);
    s->depth++;
    copy->body = split(s, statement->body);
    copy->otherwise = split(s, statement->otherwise);
    s->depth--;
    copy->statements = (ast_statements){0};
    for (size_t i = 0; i < statement->statements.count; i++)
        LIST_PUSH(job, copy->statements, split(s, statement->statements.items[i]));
    return copy;
}

model_info *densities_model_info(job *job, original_model original) {
    model_info *made = model_info_new(job, original);
    density_splitter s = {made, .is_added = JOB_ARRAY(job, bool, made->unit->slot_count + 1)};
    for (size_t i = 0; i < made->terms.count; i++)
        if (made->terms.items[i].statement->kind == STATEMENT_TARGET)
            densities_visit_addends(made->terms.items[i].statement->value, note_added, s.is_added);
    made->terms = (term_list){0};
    for (size_t i = 0; i < made->body.count; i++)
        made->body.items[i] = split(&s, made->body.items[i]);
    model_info_reindex(made);
    return made;
}
