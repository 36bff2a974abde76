/* The steps from a formula and a table to a model. */
#include "compiler/draft/drafting.h"

typedef void variable_visitor(drafting *d, draft_variable *variable);

/* A variable that the formula only removes is never visited, so its column is not read. */
static void visit_variables(drafting *d, variable_visitor *visit) {
    for (size_t b = 0; b <= d->groups.count; b++) {
        draft_terms terms = b ? d->groups.items[b - 1].terms : d->fixed.terms;
        for (size_t t = 0; t < terms.count; t++)
            for (size_t i = 0; i < terms.items[t].count; i++)
                visit(d, terms.items[t].items[i]);
    }
    for (size_t i = 0; i < d->smooths.count; i++) {
        visit(d, d->smooths.items[i].input);
        if (d->smooths.items[i].by)
            visit(d, d->smooths.items[i].by);
    }
    for (size_t i = 0; i < d->offsets.count; i++)
        visit(d, d->offsets.items[i]);
}

static void request_variable(drafting *d, draft_variable *variable) {
    if (!variable->factor)
        columns_request(d, variable->node);
}

static void refuse_outcome(const drafting *d, const formula_node *node) {
    const draft_column *outcome = d->outcome.column;
    if (outcome && node->kind == FORMULA_NAME && header_best_match(&d->table.header, node->text) &&
        !node->keyword && d->table.header.names[columns_field(d, node)] == outcome->title)
        span_fail(d->job, node->where, "this is the outcome, so it cannot also be a predictor");
    for (size_t i = 0; i < node->operands.count; i++)
        refuse_outcome(d, node->operands.items[i]);
}

static void check_variable(drafting *d, draft_variable *variable) {
    refuse_outcome(d, variable->node);
    if (terms_has_variable(d->offsets, variable) &&
        (columns_factor(d, variable->node, false) || draft_is_call(variable->node, "poly")))
        span_fail(d->job, variable->node->where, "an offset must be one number for each row");
}

/* The outcome is declared first. */
static void request_columns(drafting *d) {
    families_request_outcome(d);
    terms_expand(d);
    visit_variables(d, request_variable);
    visit_variables(d, check_variable);
    for (size_t b = 0; b < d->groups.count; b++)
        for (size_t i = 0; i < d->groups.items[b].grouping.count; i++)
            refuse_outcome(d, d->groups.items[b].grouping.items[i]->node);
}

draft_result draft_model(job *job, const draft_options *options) {
    source text = {"formula", job_format(job, "%s", options->formula),
                   .length = strlen(options->formula)};
    drafting d = {job, options, .formula = formula_read(job, JOB_KEEP(job, text))};
    data_options reading = options->data;
    reading.drop_missing = true;
    d.files = data_open(job, &reading);
    columns_inspect(&d);
    request_columns(&d);
    columns_read(&d);
    visit_variables(&d, numbers_of_variable);
    families_settle(&d);
    effects_design(&d);
    aliasing_resolve(&d);
    if (d.drops_rows && !options->data.drop_missing)
        job_warn(job, "note: fit the model with --drop-missing");
    return (draft_result){writing_model(&d), families_name(job, d.outcome.family), d.drops_rows};
}
