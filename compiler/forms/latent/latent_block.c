/* The density runs once on symbolic values (symbolic_run.c), and each term that it adds is sorted
 * into products and general terms (term_sorter.c). Every step is an identity of real arithmetic, or
 * drops what does not vary with the latent values, so the form is proved for all positions that the
 * model accepts. Anything else fails the search's own job, which gives all its memory back. */
#include "compiler/forms/latent/latent_block.h"

#include "base/scratch.h"
#include "compiler/forms/latent/hyper_code.h"
#include "compiler/forms/latent/running_values.h"
#include "compiler/forms/latent/symbolic_run.h"
#include "compiler/forms/latent/template_code.h"

typedef struct {
    latent_form form;
    hyper_code factors;
    template_code templates;
} compiled_form;

typedef struct {
    job *job; /* It holds the form. */
    const ir_function *density;
    const engine *engine;
    const bool *is_hyper;
    size_t dimension;
    compiled_form *found;
} form_search;

static void compute_factors(const latent_form *form, const double *position, double *factors,
                            double *scratch) {
    hyper_code_run(&((const compiled_form *)form)->factors, position, factors, scratch);
}

static void differentiate(const latent_form *form, const double *factors, const double *predictors,
                          double *slopes, double *curvatures, double *scratch) {
    template_code_run(&((const compiled_form *)form)->templates, factors, predictors, slopes,
                      curvatures, scratch);
}

static latent_rows finish_rows(latent_graph *g, row_list *rows, const int32_t *numbers) {
    latent_entry *entries =
        job_block_resize(rows->job, rows->entries.items, rows->entries.count, sizeof *entries);
    for (size_t i = 0; i < rows->entries.count; i++) {
        entries[i].unknown = numbers[entries[i].unknown];
        if (entries[i].factor)
            entries[i].factor = hyper_number(&g->factors, entries[i].factor);
    }
    return (latent_rows){row_list_count(rows), rows->starts.items, entries};
}

static void search(job *scratch, void *context) {
    form_search *s = context;
    job_watch(scratch, job_watched(s->job));
    size_t *latents = JOB_BLOCK(scratch, size_t, s->dimension), count = 0;
    for (size_t i = 0; i < s->dimension; i++)
        if (!s->is_hyper[i])
            latents[count++] = i;
    if (!count)
        job_fail(scratch, "there are no latent values");
    latent_graph *g = latent_graph_new(scratch, count);
    term_sorter *sorter = term_sorter_new(s->job, g);
    symbolic_run(sorter, s->density, s->engine, s->is_hyper, s->dimension);
    unknown_choice choice = running_values_choose(sorter);
    for (size_t k = 0; k < count; k++)
        choice.elements[k] = latents[choice.elements[k]];

    compiled_form *made = s->found = JOB_NEW(s->job, compiled_form);
    latent_form *form = &made->form;
    *form = (latent_form){.unknown_count = count,
                          .latents = choice.elements,
                          .products = sorter->products.items,
                          .product_count = sorter->products.count,
                          .compute_factors = compute_factors,
                          .differentiate = differentiate};
    form->elements = finish_rows(g, &choice.rows, choice.numbers);
    form->rows = finish_rows(g, &sorter->rows, choice.numbers);
    form->predictors = finish_rows(g, &sorter->predictors, choice.numbers);
    for (size_t i = 0; i < form->product_count; i++)
        sorter->products.items[i].factor = hyper_number(&g->factors, form->products[i].factor);
    made->templates = template_code_new(s->job, &sorter->templates);
    made->factors = hyper_code_new(s->job, &g->factors, s->engine);
    form->factor_count = made->factors.factor_count;
    form->scratch_size = MAX(made->factors.scratch_size, made->templates.scratch_size);
    form->factor_cost = made->factors.cost;
    form->predictor_cost = made->templates.cost;
}

static void search_with_scratch(void *context) {
    scratch_run(((form_search *)context)->job, search, context);
}

const latent_form *latent_block_find(job *job, const ir_function *density, const engine *engine,
                                     const bool *is_hyper, size_t dimension) {
    form_search s = {scratch_new(job), density, engine, is_hyper, dimension, NULL};
    job_watch(s.job, job_watched(job));
    if (scratch_try(job, s.job, search_with_scratch, &s))
        return &s.found->form;
    job_release(job, s.job);
    return NULL;
}
