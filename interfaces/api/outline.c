/* What a program declares, calls and includes, in the form that `stanc --info` gives. */
#include "compiler/analysis/walk.h"
#include "compiler/check/check.h"
#include "compiler/library/library.h"
#include "interfaces/api/language.h"
#include "interfaces/api/result.h"

#include "base/document.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    job *job;
    json_object *variables;
    name_list functions, distributions;
} outliner;

static void put_type(job *job, json_object *entry, ast_type type) {
    if (type.base == TYPE_TUPLE) {
        json_object *parts = document_put_array(job, entry, "type");
        for (size_t i = 0; i < type.part_count; i++)
            put_type(job, document_put_object(job, parts, NULL), type.parts[i]);
    } else {
        const char *scalar = type.base == TYPE_INT ? "int" : "real";
        document_put_string(job, entry, "type", ast_is_complex(type.base) ? "complex" : scalar);
    }
    document_put_count(job, entry, "dimensions", (uint64_t)ast_rank(type));
}

static void note_declaration(void *context, const ast_statement *s) {
    const outliner *o = context;
    if (s->kind == STATEMENT_DECLARE && s->variable->role != VARIABLE_LOCAL)
        put_type(o->job, document_put_object(o->job, o->variables, s->variable->name),
                 s->variable->type);
}

static void note_name(job *job, name_list *names, const char *name) {
    if (!text_is_among(name, *names))
        LIST_PUSH(job, *names, name);
}

/* The checker writes operators as calls too, but the text of those is no function's name. */
static void note_call(void *context, const ast_expression *e) {
    outliner *o = context;
    bool is_call =
        e->kind == EXPRESSION_CALL || e->kind == EXPRESSION_BUILTIN || e->kind == EXPRESSION_SOLVER;
    if (!is_call || !e->text || !e->where.source ||
        (e->kind == EXPRESSION_CALL && !e->function->facts))
        return;
    const char *written = e->where.source->text + e->where.begin;
    size_t length = strlen(e->text);
    if (strncmp(written, e->text, length) != 0 ||
        written[length + strspn(written + length, " \t\r\n")] != '(')
        return;
    const char *suffix = strrchr(e->text, '_');
    bool is_density = suffix && strstr("_lpdf _lpmf _lupdf _lupmf _cdf _lcdf _lccdf ",
                                       job_format(o->job, "%s ", suffix));
    note_name(o->job, is_density ? &o->distributions : &o->functions, e->text);
}

static void note_tilde(void *context, const ast_statement *s) {
    outliner *o = context;
    const char *name = s->kind == STATEMENT_TILDE ? s->tilde->distribution : NULL;
    if (name && library_facts(job_format(o->job, "%s_lpmf", name)))
        note_name(o->job, &o->distributions, job_format(o->job, "%s_lupmf", name));
    else if (name && library_facts(job_format(o->job, "%s_lpdf", name)))
        note_name(o->job, &o->distributions, job_format(o->job, "%s_lupdf", name));
}

static void note_calls(outliner *o, const ast_statement *s) {
    walk_statements(s, note_tilde, o);
    walk_all(s, note_call, o);
}

static int compare_names(const void *first, const void *second) {
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

static void put_sorted(job *job, json_object *document, const char *key, name_list names) {
    if (names.count)
        qsort((void *)names.items, names.count, sizeof *names.items, compare_names);
    document_put_strings(job, document, key, names.items, names.count);
}

static void outline(void *argument) {
    static const struct {
        const char *key;
        ast_block block;
    } listed[] = {{"inputs", BLOCK_DATA},
                  {"parameters", BLOCK_PARAMETERS},
                  {"transformed parameters", BLOCK_TRANSFORMED_PARAMETERS},
                  {"generated quantities", BLOCK_GENERATED_QUANTITIES}};
    const result_call *call = argument;
    job *job = call->result->session.job;
    mc_model_options options = *(const mc_model_options *)call->request;
    if (mc_model_options_fault(&options))
        job_fail(job, "error: %s", mc_model_options_fault(&options));
    options.path = options.path ? options.path : "model";
    const ast_program *program = check_program(check_new(job), language_read_model(job, &options));
    json_object *document = document_new(job);
    outliner o = {.job = job};
    for (size_t k = 0; k < COUNT_OF(listed); k++) {
        o.variables = document_put_object(job, document, listed[k].key);
        for (size_t i = 0; i < program->blocks[listed[k].block].count; i++)
            walk_statements(program->blocks[listed[k].block].items[i], note_declaration, &o);
    }
    for (ast_block block = 0; block < BLOCK_COUNT; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            note_calls(&o, program->blocks[block].items[i]);
    for (size_t i = 0; i < program->functions.count; i++)
        note_calls(&o, program->functions.items[i]->body);
    put_sorted(job, document, "functions", o.functions);
    put_sorted(job, document, "distributions", o.distributions);
    name_list included = {0};
    for (size_t i = 1; i < program->sources.count; i++)
        note_name(job, &included, program->sources.items[i]->path);
    document_put_strings(job, document, "included_files", included.items, included.count);
    call->result->text = document_text(job, document);
}

mc_result *mc_model_outline(const mc_model_options *options, mc_failure **error) {
    return result_make(outline, options, MC_SHOW_JSON, options->listener, error);
}
