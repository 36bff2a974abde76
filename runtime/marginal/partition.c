/* The Hessian comes from differences of the gradient. Entry (i, j), with j eliminated no earlier
 * than i, is read from the difference in which j moves. So columns can move together unless one is
 * the later partner of a row that also meets another. A mean that all effects share is eliminated
 * last, and takes one colour; the effects all take a second. A wrong pattern only spoils the
 * approximation, never the draws. */
#include "runtime/marginal/partition.h"

#include "base/scratch.h"
#include "runtime/chain/sparsity.h"
#include "runtime/sparse/concavity.h"

#include <limits.h>
#include <math.h>
#include <string.h>

/* Each of these is scanned on a fine grid. */
enum { MOST_IRREGULAR = 4 };
/* A variable with more scales than a few holds local ones, unless the model has this many latent
 * values for each. */
enum { FEW_SCALES = 8, LEAST_GOVERNED = 3 };
/* The form of a few latent values is worth finding only if a gradient for each takes so many
 * operations in all. Until there are many, the whole search is cheap, so no concavity is sought. */
enum { FEW_LATENTS = 6, MANY_LATENTS = 20 };
#define LEAST_COST_FOR_FORM 4e3
/* A whole factor allows an exploration and independent draws, so a cover replaces it only if it
 * takes so many operations, and so many times the cover's. */
#define LEAST_COVERED_COST 1e6
#define COVER_MARGIN 4.0

static size_t count_candidates(const element_kind *kinds, const model_variable *variable) {
    size_t count = 0;
    for (size_t i = 0; i < variable->position_count; i++)
        count += kinds[variable->position_offset + i] >= ELEMENT_COEFFICIENT;
    return count;
}

/* Whole variables are taken, the smallest first. */
static void choose_hyperparameters(partition *p, const model *model, bool *is_hyper) {
    size_t irregular_count = 0;
    for (size_t size = 1; size <= MOST_HYPERPARAMETERS; size++)
        for (size_t v = 0; v < model->variable_count; v++) {
            const model_variable *variable = &model->variables[v];
            if (!variable_is_continuous(variable) || count_candidates(p->kinds, variable) != size ||
                p->hyper_count + size > MOST_HYPERPARAMETERS)
                continue;
            size_t first = variable->position_offset;
            if (p->kinds[first] >= ELEMENT_ANGLE && irregular_count + size > MOST_IRREGULAR)
                continue;
            irregular_count += p->kinds[first] >= ELEMENT_ANGLE ? size : 0;
            for (size_t i = first; i < first + variable->position_count; i++)
                if ((is_hyper[i] = p->kinds[i] >= ELEMENT_COEFFICIENT))
                    p->hypers[p->hyper_count++] = i;
        }
}

/* The offsets are taken to be of the kind given. */
static partition *partition_of_kinds(job *job, const model *model, const element_kind *given,
                                     element_kind of_offsets) {
    partition *p = JOB_NEW(job, partition);
    element_kind *kinds = JOB_ARRAY(job, element_kind, model->dimension);
    for (size_t i = 0; i < model->dimension; i++)
        kinds[i] = given[i] == ELEMENT_OFFSET ? of_offsets : given[i];
    p->kinds = kinds;
    p->is_held = JOB_ARRAY(job, bool, model->dimension);
    choose_hyperparameters(p, model, p->is_held);
    p->latents = JOB_ARRAY(job, size_t, model->dimension);
    for (size_t i = 0; i < model->dimension; i++)
        if (!p->is_held[i]) {
            p->is_held[i] = p->kinds[i] == ELEMENT_SCALE;
            p->latents[p->latent_count++] = i;
            p->has_loose_angles |=
                p->kinds[i] == ELEMENT_ANGLE && partition_is_loose_interval(p, model, i);
            p->has_latent_scales |=
                p->kinds[i] == ELEMENT_SCALE || p->kinds[i] == ELEMENT_COEFFICIENT;
        }
    for (size_t i = 0; i < model->dimension; i++)
        p->held_count += p->is_held[i];
    return p;
}

static const latent_form *find_form(job *job, const partition *partition, const model *model) {
    size_t count = partition->latent_count;
    bool may_pay =
        count >= MANY_LATENTS ||
        (count >= FEW_LATENTS && (double)count * chain_step_cost(model) >= LEAST_COST_FOR_FORM);
    if (!model->find_latent_form || partition->hyper_count == 0 || !may_pay ||
        partition->has_latent_scales)
        return NULL;
    return model->find_latent_form(job, model, partition->is_held);
}

typedef struct {
    const model *model;
    const element_kind *kinds;
    bool is_log_concave;
} offset_trial;

static void try_holding_offsets(job *scratch, void *context) {
    offset_trial *t = context;
    const partition *held = partition_of_kinds(scratch, t->model, t->kinds, ELEMENT_COEFFICIENT);
    const latent_form *form =
        held->latent_count < MANY_LATENTS ? NULL : find_form(scratch, held, t->model);
    t->is_log_concave =
        form && concavity_holds(scratch, form, vectors_new(scratch, 1, t->model->dimension));
}

/* Each further hyperparameter makes the exploration dearer, and a mixture's weights would lead it
 * to spikes where Laplace's method fails. So offsets are held only for a log-concave form. */
partition *partition_new(job *job, const model *model) {
    offset_trial trial = {model, .kinds = model->classify
                                              ? model->classify(job, model)
                                              : JOB_ARRAY(job, element_kind, model->dimension)};
    for (size_t i = 0; i < model->dimension; i++)
        if (trial.kinds[i] == ELEMENT_OFFSET) {
            scratch_run(job, try_holding_offsets, &trial);
            break;
        }
    return partition_of_kinds(job, model, trial.kinds,
                              trial.is_log_concave ? ELEMENT_COEFFICIENT : ELEMENT_LATENT);
}

void partition_make_whole(job *job, partition *partition, const model *model) {
    if (model->dimension > MOST_HYPERPARAMETERS)
        return;
    element_kind *kinds = JOB_ARRAY(job, element_kind, model->dimension);
    for (size_t i = 0; i < model->dimension; i++) {
        if (partition->kinds[i] >= ELEMENT_ANGLE)
            return;
        bool is_scale = partition->kinds[i] == ELEMENT_SCALE ||
                        variable_is_bounded(variable_holding(model->variables, i));
        kinds[i] = is_scale ? ELEMENT_SCALE : ELEMENT_COEFFICIENT;
    }
    *partition = *partition_of_kinds(job, model, kinds, ELEMENT_LATENT);
    partition->is_whole = true;
}

typedef LIST(int) neighbour_list;

typedef struct {
    job *job, *scratch;
    partition *partition;
    chain *chain;
    const int64_t *const *discrete;
    double most_cost;
    point trial;
    double *slopes;
    neighbour_list *neighbours; /* Of each latent value, itself left out. */
    bool is_planned;
} partition_planner;

static const double *latent_slopes(void *context, const double *values) {
    partition_planner *p = context;
    const partition *partition = p->partition;
    memset(p->slopes, 0, partition->latent_count * sizeof *p->slopes);
    for (size_t k = 0; k < partition->latent_count; k++)
        p->trial.position[partition->latents[k]] = values[k];
    for (int side = 0; side < (p->discrete ? 2 : 1); side++) {
        if (p->discrete)
            p->chain->model->set_discrete(p->chain->work, p->discrete[side]);
        if (chain_must_stop(p->chain) || !chain_try(p->chain, &p->trial))
            return NULL;
        for (size_t k = 0; k < partition->latent_count; k++)
            p->slopes[k] += p->trial.gradient[partition->latents[k]];
    }
    return p->slopes;
}

static void join(partition_planner *p, size_t first, size_t second) {
    LIST_PUSH(p->scratch, p->neighbours[first], (int)second);
    LIST_PUSH(p->scratch, p->neighbours[second], (int)first);
}

static void note_entry(void *context, size_t row, size_t column, const double *value, double step) {
    (void)value;
    (void)step;
    if (row != column)
        join(context, row, column);
}

static void remove_repeats(partition_planner *p) {
    size_t count = p->partition->latent_count, *seen_by = JOB_ARRAY(p->scratch, size_t, count);
    for (size_t k = 0; k < count; k++) {
        neighbour_list *list = &p->neighbours[k];
        size_t kept = 0;
        for (size_t i = 0; i < list->count; i++)
            if (seen_by[list->items[i]] != k + 1) {
                seen_by[list->items[i]] = k + 1;
                list->items[kept++] = list->items[i];
            }
        list->count = kept;
    }
}

/* A row that was given up on is known by symmetry, except where it meets another such row. */
static bool find_neighbours(partition_planner *p) {
    const partition *partition = p->partition;
    size_t count = partition->latent_count;
    double *values = JOB_ARRAY(p->scratch, double, count);
    for (size_t k = 0; k < count; k++)
        values[k] = p->trial.position[partition->latents[k]];
    if (!latent_slopes(p, values))
        return false;
    double step_cost = chain_step_cost(p->chain->model);
    const bool *is_dense = sparsity_find(
        p->scratch,
        &(sparse_function){values, job_copy(p->scratch, p->slopes, count, sizeof(double)), count,
                           count, 1, 4 * SPARSITY_MOST_INPUTS + 2 * p->most_cost / step_cost, p,
                           latent_slopes, note_entry});
    if (!is_dense || chain_must_stop(p->chain))
        return false;
    LIST(size_t) dense = {0};
    for (size_t k = 0; k < count; k++)
        if (is_dense[k])
            LIST_PUSH(p->scratch, dense, k);
    if (pow((double)dense.count, 3) / 3 + (double)dense.count * step_cost > p->most_cost)
        return false;
    for (size_t a = 0; a < dense.count; a++)
        for (size_t b = 0; b < a; b++)
            join(p, dense.items[a], dense.items[b]);
    remove_repeats(p);
    return true;
}

/* Renumbers the latent values in their order of elimination. */
static bool order(partition_planner *p) {
    partition *made = p->partition;
    size_t count = made->latent_count, total = 0;
    int *starts = JOB_ARRAY(p->scratch, int, count + 1);
    for (size_t k = 0; k < count && total < INT_MAX / 4; k++)
        starts[k + 1] = (int)(total += p->neighbours[k].count);
    if (total >= INT_MAX / 4)
        return false;
    int *rows = JOB_ARRAY(p->scratch, int, total + 1);
    for (size_t k = 0; k < count; k++)
        for (size_t i = 0; i < p->neighbours[k].count; i++)
            rows[(size_t)starts[k] + i] = p->neighbours[k].items[i];
    made->plan =
        factor_plan_new(p->job, p->scratch, (sparse_pattern){count, starts, rows}, p->most_cost);
    if (!made->plan)
        return false;
    const neighbour_list *lists = job_copy(p->scratch, p->neighbours, count, sizeof *lists);
    const size_t *elements = job_copy(p->scratch, made->latents, count, sizeof *elements);
    for (size_t k = 0; k < count; k++) {
        p->neighbours[k] = lists[made->plan->order[k]];
        made->latents[k] = elements[made->plan->order[k]];
        for (size_t i = 0; i < p->neighbours[k].count; i++)
            p->neighbours[k].items[i] = made->plan->ranks[p->neighbours[k].items[i]];
    }
    made->rows = JOB_ARRAY(p->job, int, total / 2 + count);
    made->places = JOB_ARRAY(p->job, int, total / 2 + count);
    return true;
}

static void lay_out(partition_planner *p) {
    partition *made = p->partition;
    made->column_starts = JOB_ARRAY(p->job, int, made->latent_count + 1);
    for (int column = 0, next = 0; column < (int)made->latent_count; column++) {
        for (size_t i = 0; i < p->neighbours[column].count; i++)
            if (p->neighbours[column].items[i] < column)
                made->rows[next++] = p->neighbours[column].items[i];
        made->rows[next++] = column;
        made->column_starts[column + 1] = next;
        for (int at = made->column_starts[column]; at < next; at++)
            made->places[at] = factor_place(made->plan, made->rows[at], column);
    }
}

static void forbid_later(const neighbour_list *later, int row, int column, const int *colours,
                         int *forbidden_for) {
    if (row > column)
        forbidden_for[colours[row]] = column + 1;
    for (size_t i = 0; i < later[row].count; i++)
        if (later[row].items[i] > column)
            forbidden_for[colours[later[row].items[i]]] = column + 1;
}

static void colour(partition_planner *p) {
    partition *made = p->partition;
    size_t count = made->latent_count;
    neighbour_list *later = JOB_ARRAY(p->scratch, neighbour_list, count);
    for (int column = 0; column < (int)count; column++)
        for (int at = made->column_starts[column]; made->rows[at] != column; at++)
            LIST_PUSH(p->scratch, later[made->rows[at]], column);
    int *colours = JOB_ARRAY(p->scratch, int, count);
    int *forbidden_for = JOB_ARRAY(p->scratch, int, count + 1);
    made->colour_starts = JOB_ARRAY(p->job, int, count + 1);
    for (int column = (int)count; column-- > 0;) {
        forbid_later(later, column, column, colours, forbidden_for);
        for (size_t i = 0; i < p->neighbours[column].count; i++)
            forbid_later(later, p->neighbours[column].items[i], column, colours, forbidden_for);
        while (forbidden_for[colours[column]] == column + 1)
            colours[column]++;
        made->colour_starts[colours[column]]++;
        made->colour_count = MAX(made->colour_count, (size_t)colours[column] + 1);
    }
    for (size_t c = 0; c < made->colour_count; c++)
        made->colour_starts[c + 1] += made->colour_starts[c];
    made->coloured = JOB_ARRAY(p->job, int, count);
    for (int column = (int)count; column-- > 0;)
        made->coloured[--made->colour_starts[colours[column]]] = column;
}

/* A polynomial is a quadratic if its gradient is linear along a line. */
static bool is_normal(partition_planner *p) {
    static const double places[] = {-3, 2, 0.4, 1e-4};
    const partition *partition = p->partition;
    size_t count = partition->latent_count;
    for (size_t k = 0; k < count; k++)
        if (partition->kinds[partition->latents[k]] != ELEMENT_PLAIN_LATENT)
            return false;
    double *values = JOB_ARRAY(p->scratch, double, 3 * count),
           *ends[] = {values + count, values + 2 * count};
    for (size_t at = 0; at < COUNT_OF(places) && count > 0; at++) {
        for (size_t k = 0; k < count; k++)
            values[k] =
                places[at] * (p->chain->here->position[partition->latents[k]] + sin(1 + (double)k));
        if (!latent_slopes(p, values))
            return false;
        if (at < 2)
            memcpy(ends[at], p->slopes, count * sizeof *values);
        double share = (places[at] - places[0]) / (places[1] - places[0]);
        for (size_t k = 0; k < count && at >= 2; k++)
            if (!(fabs(ends[0][k] + share * (ends[1][k] - ends[0][k]) - p->slopes[k]) <=
                  1e-9 * (fabs(ends[0][k]) + fabs(ends[1][k]))))
                return false;
    }
    return true;
}

/* A correlation near zero would hide the entries between distant states, which fall as its powers.
 */
static void strengthen_links(partition_planner *p) {
    const partition *partition = p->partition;
    double *position = p->trial.position;
    if (partition->hyper_count == 0)
        return;
    for (size_t j = 0; j < partition->hyper_count; j++) {
        size_t element = partition->hypers[j];
        const model_variable *variable = variable_holding(p->chain->model->variables, element);
        if (partition->kinds[element] >= ELEMENT_ANGLE)
            continue;
        if (isfinite(variable->lower) && variable->upper <= 1)
            position[element] = 5;
        else if (!variable_is_bounded(variable))
            position[element] = 0.99;
    }
    if (!chain_try(p->chain, &p->trial))
        memcpy(position, p->chain->here->position, p->chain->stride * sizeof *position);
}

static bool plan_from_form(partition_planner *p, const latent_form *form) {
    partition *made = p->partition;
    if (!(made->assembly = assembly_new(p->job, form, p->most_cost)))
        return false;
    made->plan = made->assembly->plan;
    for (size_t k = 0; k < made->latent_count; k++)
        made->latents[k] = form->latents[made->plan->order[k]];
    return true;
}

/* Other kinds of hyperparameter often have several modes, which only an exploration would find. */
static bool cover_form(const partition_planner *p, const latent_form *form) {
    partition *made = p->partition;
    const model *model = p->chain->model;
    double whole = made->assembly && partition_cost(made, model) <= p->most_cost
                       ? made->plan->factor_cost
                       : INFINITY;
    if (!made->may_be_covered || whole < LEAST_COVERED_COST)
        return false;
    for (size_t j = 0; j < made->hyper_count; j++)
        if (made->kinds[made->hypers[j]] != ELEMENT_SCALE)
            return false;
    made->cover = block_cover_new(
        p->job, &(cover_request){model, form, p->trial.position, made->hypers, made->hyper_count,
                                 chain_step_cost(model), whole / COVER_MARGIN});
    return made->cover != NULL;
}

static bool plan_differences(partition_planner *p) {
    p->neighbours = JOB_ARRAY(p->scratch, neighbour_list, p->partition->latent_count);
    if ((p->partition->latent_count > 0 && !find_neighbours(p)) || !order(p))
        return false;
    lay_out(p);
    colour(p);
    return true;
}

static void plan(job *scratch, void *context) {
    partition_planner *p = context;
    partition *partition = p->partition;
    size_t stride = p->chain->stride;
    p->scratch = scratch;
    p->trial.position = job_copy(scratch, p->chain->here->position, stride, sizeof(double));
    p->trial.gradient = vectors_new(scratch, 2, stride);
    p->slopes = p->trial.gradient + stride;
    strengthen_links(p);
    const latent_form *form = p->discrete ? NULL : find_form(p->job, partition, p->chain->model);
    bool is_assembled = form && plan_from_form(p, form);
    if ((form && cover_form(p, form)) || (!is_assembled && !plan_differences(p)))
        return;
    /* A form does not show where the model refuses the position. */
    partition->is_normal = (!form || form->predictors.count == 0) && is_normal(p);
    partition->is_log_concave = partition->assembly && partition->latent_count >= MANY_LATENTS &&
                                concavity_holds(scratch, form, p->trial.position);
    p->is_planned = partition_cost(partition, p->chain->model) <= p->most_cost;
}

bool partition_plan(job *job, partition *partition, chain *chain, const int64_t *const discrete[2],
                    double most_cost) {
    partition_planner p = {job, .partition = partition, .chain = chain, .discrete = discrete,
                           .most_cost = most_cost};
    scratch_run(job, plan, &p);
    return p.is_planned;
}

double partition_cost(const partition *partition, const model *model) {
    const assembly *assembly = partition->assembly;
    return (double)(partition->colour_count + 1) * chain_step_cost(model) +
           (assembly ? assembly->cost + assembly->form->predictor_cost : 0) +
           partition->plan->factor_cost;
}

bool partition_is_loose_interval(const partition *partition, const model *model, size_t element) {
    if (partition->kinds[element] < ELEMENT_ANGLE || partition->is_held[element])
        return false;
    const model_variable *variable = variable_holding(model->variables, element);
    return isfinite(variable->upper - variable->lower);
}

bool partition_is_global_scale(const partition *partition, const model *model, size_t element) {
    if (partition->kinds[element] != ELEMENT_SCALE)
        return false;
    size_t size = variable_holding(model->variables, element)->position_count;
    return size <= FEW_SCALES || LEAST_GOVERNED * size <= model->dimension - partition->held_count;
}
