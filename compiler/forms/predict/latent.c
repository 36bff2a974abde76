#include "compiler/forms/predict/latent.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_CHOICES = 1000 };

static double choices_of(const model_variable *variable) {
    return variable->upper - variable->lower + 1;
}

size_t latents_choices(const latent_list *latents) {
    size_t count = 1;
    for (size_t i = 0; i < latents->count; i++)
        count *= (size_t)choices_of(latents->items[i].described);
    return count;
}

/* Every term that reads the variable must be a likelihood or its own prior, and read only the value
 * of its own row. */
static bool stays_in_its_row(const model_info *info, const row_table *rows, const ast_variable *z) {
    for (size_t t = 0; t < info->terms.count; t++) {
        const term *each = &info->terms.items[t];
        if (!model_info_reads_of(info, each)[z->slot])
            continue;
        slice again = model_info_slice(info);
        for (size_t i = 0; i < rows->clones.terms.count; i++)
            if (rows->clones.terms.items[i].original == each)
                LIST_PUSH(info->job, again.roots, rows->clones.terms.items[i].clone);
        slice_cut(&again, rows->clones.body);
        bool follows_rows =
            !each->subject || clones_axis(&rows->clones, each->subject, 0) == AXIS_ROWS;
        if (!again.roots.count || again.poison || again.needs[z->slot] || !follows_rows ||
            !(each->is_likelihood || (each->subject && each->subject->type.base == TYPE_INT)))
            return false;
    }
    return true;
}

static void add_latents(const model_info *info, const row_table *rows, latent_list *found) {
    latent_list own = *found;
    const ast_variable *failed = NULL;
    double choices = (double)latents_choices(found);
    for (ast_block block = BLOCK_PARAMETERS; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < info->unit->declared[block].count; i++) {
            const ast_variable *z = info->unit->declared[block].items[i];
            if (z->role != VARIABLE_PARAMETER || z->type.base != TYPE_INT ||
                clones_axis(&rows->clones, z, 0) != AXIS_ROWS)
                continue;
            const model_variable *described =
                &info->unit->model->variables.items[model_info_global(info, z)->first_part];
            choices *= choices_of(described);
            if (ast_rank(z->type) > 1 || !(choices <= MOST_CHOICES) ||
                !stays_in_its_row(info, rows, z))
                failed = failed ? failed : z;
            LIST_PUSH(info->job, own, ((latent){z, described, rows->first_unit}));
        }
    }
    if (!failed)
        *found = own;
    else
        span_warn(info->job, failed->where,
                  "'%s' cannot be summed out row by row, so each row's likelihood is conditional "
                  "on its draws",
                  failed->name);
}

latent_list latents_find(const outcome_tables *all) {
    latent_list found = {0};
    for (size_t i = 0; i < all->tables.count; i++)
        if (all->tables.items[i].column)
            add_latents(all->info, &all->tables.items[i], &found);
    return found;
}

typedef struct {
    draw_function function;
    const draw_function *conditional;
    latent_list latents;
} summed_likelihood;

typedef struct {
    const summed_likelihood *code;
    draw_workspace *inner;
    double *terms, *log_priors;
} marginal_workspace;

static void workspace_free(draw_workspace *held) {
    marginal_workspace *work = (marginal_workspace *)held;
    work->code->conditional->workspace_free(work->inner);
    free(work->terms);
    free(work->log_priors);
    free(work);
}

static draw_workspace *workspace_new(const draw_function *function) {
    marginal_workspace *work = calloc(1, sizeof *work);
    if (!work)
        return NULL;
    work->code = (const summed_likelihood *)function;
    work->inner = work->code->conditional->workspace_new(work->code->conditional);
    work->terms = calloc(1, 2 * function->width * sizeof(double) + JOB_BLOCK_SLACK);
    work->log_priors = calloc(function->width + 1, sizeof(double));
    if (work->inner && work->terms && work->log_priors)
        return (draw_workspace *)work;
    workspace_free((draw_workspace *)work);
    return NULL;
}

static double log_add(double a, double b) {
    double high = fmax(a, b);
    return isinf(fmin(a, b)) ? high : high + log1p(exp(-fabs(a - b)));
}

/* Every row takes the same choice at once, since none reads another's. */
static run_status run(draw_workspace *held, double *row, uint64_t draw_key, random_stream *random,
                      double *values) {
    marginal_workspace *work = (marginal_workspace *)held;
    const summed_likelihood *code = work->code;
    size_t width = code->function.width, choices = latents_choices(&code->latents);
    for (size_t i = 0; i < width; i++)
        values[i] = work->log_priors[i] = -INFINITY;
    for (size_t choice = 0; choice < choices; choice++) {
        for (size_t k = 0, rest = choice; k < code->latents.count; k++) {
            const model_variable *z = code->latents.items[k].described;
            for (size_t i = 0; i < z->shape.extents[0]; i++)
                row[z->offset + i] = z->lower + (double)(rest % (size_t)choices_of(z));
            rest /= (size_t)choices_of(z);
        }
        run_status status = code->conditional->run(work->inner, row, draw_key, random, work->terms);
        if (status != RUN_OK)
            return status;
        for (size_t i = 0; i < width; i++) {
            values[i] = log_add(values[i], work->terms[i] + work->terms[width + i]);
            work->log_priors[i] = log_add(work->log_priors[i], work->terms[width + i]);
        }
    }
    for (size_t i = 0; i < width; i++)
        values[i] -= work->log_priors[i];
    return RUN_OK;
}

static const char *explain(job *job, draw_workspace *held) {
    const marginal_workspace *work = (marginal_workspace *)held;
    return work->code->conditional->explain(job, work->inner);
}

const draw_function *latents_sum_out(const model_info *info, const latent_list *latents,
                                     const draw_function *conditional) {
    job *job = info->job;
    /* The fit need not have saved what is summed out. */
    bool *reads =
        job_copy(job, conditional->reads, info->unit->model->variables.count, sizeof *reads);
    for (size_t k = 0; k < latents->count; k++)
        reads[latents->items[k].described - info->unit->model->variables.items] = false;
    summed_likelihood made = {
        {conditional->width / 2, reads, workspace_new, workspace_free, run, explain},
        conditional,
        *latents};
    return job_copy(job, &made, 1, sizeof made);
}
