#include "runtime/comparison/loo.h"

static void put_high_rows(job *job, json_object *entry, const loo_fit *subject) {
    json_object *places = document_put_array(job, entry, "high_k_rows");
    size_t count;
    const size_t *high = loo_high_cases(job, subject, &count);
    for (size_t i = 0; i < count; i++) {
        json_object *place = document_put_object(job, places, NULL);
        document_put_count(job, place, "index", high[i]);
        document_put_string(job, place, "label", loo_case_label(job, subject, high[i]));
    }
}

static void put_refits(job *job, json_object *entry, const loo_fit *subject) {
    json_object *refits = document_put_array(job, entry, "refits");
    json_object **rows = JOB_ARRAY(job, json_object *, subject->refits.count + 1);
    const char **labels = loo_refit_labels(job, subject);
    for (size_t r = 0; r < subject->refits.count; r++) {
        const loo_refit *own = &subject->refits.items[r];
        json_object *refit = document_put_object(job, refits, NULL);
        document_put_string(job, refit, "label", labels[r]);
        document_put_real(job, refit, "mcse", own->error);
        document_put_bool(job, refit, "trusted", !own->doubt);
        document_put_string(job, refit, "message", own->doubt);
        document_put_count(job, refit, "further_refits", own->rung_count);
        rows[r] = document_put_array(job, refit, "rows");
    }
    for (size_t c = 0; c < subject->estimate.row_count; c++)
        if (subject->cases[c].refit != NO_REFIT)
            document_put_count(job, rows[subject->cases[c].refit], NULL, c);
}

static void put_fit(job *job, json_object *entry, const loo_fit *subject) {
    const mc_loo_estimate *estimate = &subject->estimate;
    document_put_string(job, entry, "name", estimate->name);
    document_put_bool(job, entry, "trusted", loo_fit_is_trusted(subject));
    document_put_real(job, entry, "elpd", estimate->elpd);
    document_put_real(job, entry, "elpd_se", estimate->elpd_se);
    document_put_real(job, entry, "p_loo", estimate->p_loo);
    document_put_real(job, entry, "elpd_difference", estimate->elpd_difference);
    document_put_real(job, entry, "difference_se", estimate->difference_se);
    document_put_real(job, entry, "weight", estimate->weight);
    document_put_real(job, entry, "k_limit", estimate->k_limit);
    document_put_real(job, entry, "mcse", estimate->mcse);
    document_put_count(job, entry, "unshared_rows", subject->own_count - subject->shared_count);
    put_high_rows(job, entry, subject);
    json_object *integrated = document_put_array(job, entry, "integrated_rows");
    for (size_t c = 0; c < estimate->row_count; c++)
        if (subject->cases[c].is_integrated)
            document_put_count(job, integrated, NULL, c);
    document_put_bool(job, entry, "lags_integrated", subject->has_lags);
    document_put_count(job, entry, "refit_budget", subject->budget);
    document_put_string(job, entry, "refit_refusal", subject->refusal);
    put_refits(job, entry, subject);
    json_object *places = document_put_array(job, entry, "row_places");
    for (size_t c = 0; c < estimate->row_count; c++)
        document_put_count(job, places, NULL, estimate->row_places[c]);
    document_put_reals(job, entry, "row_elpd", estimate->row_elpd, estimate->row_count);
    document_put_reals(job, entry, "pareto_k", estimate->pareto_k, estimate->row_count);
    document_put_reals(job, entry, "row_mcse", estimate->row_mcse, estimate->row_count);
}

const char *loo_as_json(job *job, const loo_analysis *analysis) {
    static const char *const methods[] = {"psis", "kfold", "by", "future", "data"};
    const loo_fit *first = analysis->fits;
    const char *sharing = loo_sharing(job, analysis);
    json_object *document = document_new(job);
    document_put_bool(job, document, "trusted", loo_is_trusted(analysis));
    document_put_string(job, document, "verdict", loo_verdict(job, analysis));
    document_put_string(job, document, "method", methods[analysis->method]);
    document_put_strings(job, document, "notes", &sharing, sharing != NULL);
    document_put_count(job, document, "rows", first->estimate.row_count);
    if (first->labels)
        document_put_strings(job, document, "groups", first->labels, first->estimate.row_count);
    json_object *fits = document_put_array(job, document, "fits");
    for (size_t i = 0; i < analysis->count; i++)
        put_fit(job, document_put_object(job, fits, NULL), &analysis->fits[analysis->ranking[i]]);
    return document_text(job, document);
}
