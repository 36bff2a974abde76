/* What `check` and `emit` show of a model. */
#include "base/printable.h"
#include "base/scratch.h"
#include "base/text_table.h"
#include "interfaces/api/model.h"
#include "runtime/marginal/partition.h"
#include "runtime/model/latent_form.h"

typedef struct {
    mc_model *model;
    unsigned flags;
    const char *result;
} showing;

static const char *role_name(const model_variable *variable) {
    if (variable->role == ROLE_PARAMETER)
        return variable->is_integer ? "discrete parameter" : "parameter";
    return variable->role == ROLE_DERIVED ? "derived" : "generated";
}

static const char *names_of_side(job *job, const model *model, const bool *is_hyper, bool side) {
    name_list names = {0};
    for (const model_variable *v = model->variables; v < model->variables + model->variable_count;
         v++)
        if (variable_is_continuous(v) && v->position_count && is_hyper[v->position_offset] == side)
            LIST_PUSH(job, names, v->name);
    return text_join(job, names);
}

typedef struct {
    job *job;
    const model *model;
    LIST(finding) findings;
} finding_list;

static void add_latent_block(job *scratch, void *context) {
    finding_list *list = context;
    const model *model = list->model;
    job_watch(scratch, job_watched(list->job));
    const partition *chosen = partition_new(scratch, model);
    const bool *is_hyper = chosen->is_held;
    const latent_form *form = chosen->held_count && model->find_latent_form
                                  ? model->find_latent_form(scratch, model, is_hyper)
                                  : NULL;
    if (!form)
        return;
    const char *others = printable_amount(scratch, form->predictors.count, "term");
    const char *words =
        job_format(list->job, "latent Gaussian block: %s (%s); given %s, it is normal%s",
                   names_of_side(scratch, model, is_hyper, false),
                   printable_amount(scratch, form->unknown_count, "value"),
                   names_of_side(scratch, model, is_hyper, true),
                   form->predictors.count ? job_format(scratch, " but for %s", others) : "");
    LIST_PUSH(list->job, list->findings, (finding){.text = words});
}

static finding_list list_findings(job *job, const mc_model *model) {
    const pass_session *passes = compiled_passes(model->compiled);
    finding_list list = {job, .model = model->model};
    LIST_PUSH_ALL(job, list.findings, passes->findings.items, passes->findings.count);
    scratch_run(job, add_latent_block, &list);
    return list;
}

static const char *describe_as_json(job *job, const mc_model *model, unsigned flags) {
    json_object *document = document_new(job);
    document_put_string(job, document, "model", model->name);
    document_put_bool(job, document, "sizes_checked", model->compiled != NULL);
    if (!model->compiled)
        return document_text(job, document);
    document_put_count(job, document, "dimension", model->model->dimension);
    const char *const *updates = compiled_updates(job, model->compiled, !(flags & MC_SHOW_UPDATES));
    json_object *parameters = document_put_array(job, document, "parameters");
    json_object *quantities = document_put_array(job, document, "quantities");
    for (size_t v = 0; v < model->model->variable_count; v++) {
        const model_variable *variable = &model->model->variables[v];
        bool is_parameter = variable->role == ROLE_PARAMETER;
        json_object *entry = document_put_object(job, is_parameter ? parameters : quantities, NULL);
        document_put_string(job, entry, "name", variable->name);
        document_put_string(job, entry, "role", role_name(variable));
        json_object *extents = document_put_array(job, entry, "shape");
        for (int d = 0; d < variable->shape.rank; d++)
            document_put_count(job, extents, NULL, variable->shape.extents[d]);
        document_put_count(job, entry, "size", shape_size(&variable->shape));
        if (is_parameter) {
            document_put_string(job, entry, "support", variable->support);
            document_put_string(job, entry, "gibbs", updates[v]);
        }
    }
    json_object *findings = document_put_array(job, document, "findings");
    finding_list list = list_findings(job, model);
    for (size_t i = 0; i < list.findings.count; i++) {
        const finding *found = &list.findings.items[i];
        json_object *entry = document_put_object(job, findings, NULL);
        if (found->where.source)
            document_put_count(job, entry, "line", (uint64_t)span_line(found->where));
        document_put_string(job, entry, "text", found->text);
    }
    return document_text(job, document);
}

static const char *size_text(job *job, const shape *shape) {
    text size = {0};
    for (int d = 0; d < shape->rank; d++)
        text_append(job, &size, "%s%s", d ? " x " : "", printable_count(job, shape->extents[d]));
    return shape->rank ? size.characters : "scalar";
}

static const char *describe_as_text(job *job, const mc_model *model, unsigned flags) {
    const char *path = printable_line(job, model->options.path);
    if (!model->compiled)
        return job_format(job,
                          "%s: the syntax and types are right. Sizes were not checked, because no "
                          "data were given.",
                          path);
    const char *const *updates = compiled_updates(job, model->compiled, !(flags & MC_SHOW_UPDATES));
    bool has_updates = false;
    for (size_t v = 0; v < model->model->variable_count; v++)
        has_updates |= updates[v] != NULL;
    text_table table = {.column_count = 4 + has_updates, .left_count = 4 + has_updates};
    text_table_add_row(job, &table,
                       (const char *[]){"name", "role", "size", "support", "gibbs update"});
    for (size_t v = 0; v < model->model->variable_count; v++) {
        const model_variable *variable = &model->model->variables[v];
        text_table_add_row(job, &table,
                           (const char *[]){variable->name, role_name(variable),
                                            size_text(job, &variable->shape),
                                            variable->support ? variable->support : "",
                                            updates[v] ? updates[v] : ""});
    }
    text out = {0};
    text_table_write(job, &table, &out);
    text_append(job, &out, "\n");
    finding_list list = list_findings(job, model);
    for (size_t i = 0; i < list.findings.count; i++) {
        const finding *found = &list.findings.items[i];
        if (found->where.source)
            text_append(job, &out, "line %d: ", span_line(found->where));
        text_append(job, &out, "%s\n", printable_line(job, found->text));
    }
    if (!has_updates && model->model->dimension + model->model->discrete_count > 0)
        text_append(job, &out, "Add --updates to list the Gibbs updates, which takes a while.\n");
    text_append(job, &out, "%s: no errors; %s to sample.", path,
                printable_amount(job, model->model->dimension, "dimension"));
    return out.characters;
}

static void describe(void *argument) {
    showing *call = argument;
    call->result = (call->flags & MC_SHOW_JSON ? describe_as_json : describe_as_text)(
        call->model->session.job, call->model, call->flags);
}

const char *mc_model_describe(mc_model *model, unsigned flags, mc_failure **error) {
    showing call = {model, flags, NULL};
    return call_run_interruptibly(&model->session, describe, &call, error) ? call.result : NULL;
}

static void emit(void *argument) {
    showing *call = argument;
    const mc_model *model = call->model;
    job *job = model->session.job;
    model_require_compiled(job, model);
    bool is_ir = model->options.dumped_pass != NULL;
    call->result = is_ir ? text_string(&compiled_passes(model->compiled)->dump)
                         : compiled_c(job, model->compiled);
    if (call->flags & MC_SHOW_JSON) {
        json_object *document = document_new(job);
        document_put_string(job, document, is_ir ? "ir" : "c", call->result);
        call->result = document_text(job, document);
    }
}

const char *mc_model_emit(mc_model *model, unsigned flags, mc_failure **error) {
    showing call = {model, flags, NULL};
    return call_run(&model->session, emit, &call, error) ? call.result : NULL;
}
