/* Newton's method climbs on ever larger samples of the rows, so that the last stage takes a pass or
 * two. One more pass expands each row at the top, and bounds it over a region that should hold the
 * posterior. A trial run then counts the kernel's work. None of this bears on exactness, since the
 * test holds for any centre, region and proposal. */
#include "runtime/subsampling/plan.h"

#include "base/blas.h"
#include "base/scratch.h"
#include "runtime/subsampling/rival_modes.h"

#include <string.h>

enum { FEWEST_ROWS_FOR_EACH_ELEMENT = 150, FIRST_SAMPLE = 1000, GROWTH = 8, START_TRIES = 20 };
enum { SAMPLE_STEPS = 100, WHOLE_STEPS = 15, MOST_REGIONS = 2, LEAST_FREEDOM = 6 };
enum { TUNING_STEPS = 500, FITTING_STEPS_FOR_EACH_ELEMENT = 300, TRIAL_ITERATIONS = 150 };
/* A cheaper gradient gives a whole fit in about the time that a plan takes. */
#define LEAST_GRADIENT_COST 1e5
/* In log density, for climbs. */
#define ROUGH 0.3
#define FINE 0.01
/* In standard deviations: where the inputs are probed, and how far the region reaches beyond the
 * root of a predictor's count of inputs. */
#define PROBE 3.0
#define MARGIN 4.0
#define SKEW_PROBE 2.5
/* The least radius, as a share of an input's size. */
#define THICKNESS 1e-9
/* A row with a greater bound costs less in the surrogate than among the picks. */
#define GREATEST_BOUND 1.0
#define WIDEST_SCALE 0.15
/* Shares of proposals that are accepted. */
#define GOOD_ACCEPTANCE 0.45
#define LEAST_ACCEPTANCE 0.08
#define LEAST_EXACT_ACCEPTANCE 0.5
/* Independent draws that an iteration should accept. */
#define DRAWS_AN_ITERATION 2.0
/* In gradients, for an iteration. NUTS seldom takes fewer, with its warm-up. */
#define MOST_WORK 2.0

typedef struct {
    job *job, *scratch;
    chain *chain;
    random_stream random;
    subsampling_plan *plan;
    row_surrogate_space space;
    normal_fit top;
    quadratic *polynomials;
    double *bounds;
    subsampler *mover;
    known_modes *known;
    bool is_made;
} planner;

static row_set even_sample(planner *p, size_t count) {
    int64_t *rows = JOB_ARRAY(p->scratch, int64_t, count);
    double *weights = JOB_ARRAY(p->scratch, double, count);
    size_t total = p->plan->form->row_count;
    for (size_t i = 0; i < count; i++) {
        size_t first = i * total / count, end = (i + 1) * total / count;
        rows[i] = (int64_t)(first + random_below(&p->random, end - first));
        weights[i] = (double)(end - first);
    }
    return (row_set){count, rows, weights};
}

/* A scale that governs k parameters has an sd of at least 1 / sqrt(2 k) in its logarithm. One that
 * is known better is the data's, and has no funnel. */
static bool are_scales_tight(const planner *p) {
    size_t count = p->space.dimension;
    double widest = fmin(WIDEST_SCALE, 0.9 / sqrt(2 * (double)count));
    for (size_t i = 0; i < count; i++) {
        const double *row = p->top.shape.factor + i * count;
        double variance = 0;
        for (size_t j = 0; j <= i; j++)
            variance += row[j] * row[j];
        if (p->plan->kinds[i] >= ELEMENT_COEFFICIENT && variance > widest * widest)
            return false;
    }
    return true;
}

/* The origin comes first, since it keeps every predictor small. */
static bool find_start(planner *p, row_surrogate s) {
    for (int tries = 0; tries < START_TRIES; tries++) {
        if (row_surrogate_density(&p->space, s, p->top.shape.centre) > -INFINITY)
            return true;
        for (size_t i = 0; i < p->space.dimension; i++)
            p->top.shape.centre[i] = ldexp(2 * random_uniform(&p->random) - 1, 1 - tries % 4);
    }
    return false;
}

/* A sample may have no top, as when it lacks a category, but it must not lead the climb astray. */
static bool climb_to_top(planner *p) {
    size_t total = p->plan->form->row_count, size = p->space.dimension * sizeof(double);
    size_t count = MAX(FIRST_SAMPLE, FEWEST_ROWS_FOR_EACH_ELEMENT * p->space.dimension / 5);
    int steps = SAMPLE_STEPS;
    for (; 3 * count <= total; count *= GROWTH, steps = WHOLE_STEPS) {
        row_surrogate sample = {.rows = even_sample(p, count)};
        if (!find_start(p, sample))
            return false;
        const double *start = job_copy(p->scratch, p->top.shape.centre, 1, size);
        double weight = (double)total / (double)count;
        if (!row_surrogate_climb(&p->space, sample, &p->top, weight * ROUGH, steps))
            memcpy(p->top.shape.centre, start, size);
    }
    row_surrogate whole = {.rows.count = total};
    return row_surrogate_climb(&p->space, whole, &p->top, ROUGH, WHOLE_STEPS) &&
           are_scales_tight(p);
}

/* The inputs' second moments about the centre, from two probes along each axis of the shape. */
static double *measure_inputs(planner *p, const student_t *shape) {
    size_t count = p->plan->form->input_count;
    const double *centre = p->polynomials->centre, *inputs = p->space.inputs;
    double *moments = JOB_ARRAY(p->scratch, double, count *count);
    double *place = JOB_ARRAY(p->scratch, double, shape->count);
    for (size_t k = 0; k < 2 * shape->count; k++) {
        vector_fill(place, shape->count, 0);
        place[k / 2] = k % 2 ? PROBE : -PROBE;
        student_t_step(shape, shape->centre, 1, place, place);
        if (row_surrogate_rest(&p->space, place) == -INFINITY)
            continue;
        for (size_t i = 0; i < count; i++)
            for (size_t j = 0; j < count; j++)
                moments[i * count + j] +=
                    (inputs[i] - centre[i]) * (inputs[j] - centre[j]) / (2 * PROBE * PROBE);
    }
    return moments;
}

static bool shape_ellipsoid(planner *p, const row_predictor *predictor, const double *moments,
                            student_t *ellipsoid) {
    size_t count = predictor->count, all = p->plan->form->input_count;
    double *scale = JOB_ARRAY(p->scratch, double, count *count);
    double radius = sqrt((double)count) + MARGIN;
    *ellipsoid = student_t_new(p->job, count, 1);
    for (size_t i = 0; i < count; i++) {
        double centre = ellipsoid->centre[i] = p->polynomials->centre[predictor->inputs[i]];
        for (size_t j = 0; j <= i; j++)
            scale[i * count + j] =
                radius * radius * moments[predictor->inputs[i] * all + predictor->inputs[j]];
        scale[i * count + i] *= 1 + THICKNESS;
        scale[i * count + i] += pow(THICKNESS * (fabs(centre) + THICKNESS), 2);
    }
    return student_t_set_scale(ellipsoid, scale);
}

static bool shape_region(planner *p, const student_t *shape) {
    const rowwise_form *form = p->plan->form;
    if (row_surrogate_rest(&p->space, shape->centre) == -INFINITY)
        return false;
    *p->polynomials = quadratic_new(p->job, form->input_count);
    memcpy(p->polynomials->centre, p->space.inputs, form->input_count * sizeof(double));
    const double *moments = measure_inputs(p, shape);
    row_region *region = &p->plan->region;
    region->ellipsoids = job_alloc(p->job, form->loop_count, sizeof *region->ellipsoids);
    for (size_t loop = 0; loop < form->loop_count; loop++)
        for (size_t k = 0; k < form->loops[loop].predictor_count; k++)
            if (!shape_ellipsoid(p, &form->loops[loop].predictors[k], moments,
                                 &region->ellipsoids[loop][k]))
                return false;
    return true;
}

typedef struct {
    double step, term, pick;
} unit_work;

/* In gradients of the model: a step with no true terms, each of those, and a pick. The last two
 * gather a row's data from memory, and a pick also expands the row and evaluates it twice. */
static unit_work work_of(const planner *p) {
    const rowwise_form *form = p->plan->form;
    double gradient = p->chain->model->gradient_cost, row = gradient / (double)form->row_count;
    double inputs = (double)form->input_count, size = (double)form->rest->dimension;
    return (unit_work){(10 * chain_step_cost(form->rest) + 3 * size * size) / gradient,
                       (3 * row + 4 * inputs) / gradient,
                       (10 * row + 50 * inputs + 200) / gradient};
}

static bool bound_rows(planner *p) {
    subsampling_plan *plan = p->plan;
    size_t count = plan->form->row_count;
    size_t most = (size_t)(MOST_WORK / (2 * DRAWS_AN_ITERATION * work_of(p).term));
    if (!row_sums_add_bounded(p->space.reader, plan->region, GREATEST_BOUND, most, p->polynomials,
                              p->bounds))
        return false;
    LIST(int64_t) exact = {0};
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        if (!(p->bounds[i] <= GREATEST_BOUND)) {
            LIST_PUSH(p->job, exact, (int64_t)i);
            p->bounds[i] = 0;
        }
        plan->totals[i] = total += p->bounds[i];
    }
    plan->surrogate = (row_surrogate){p->polynomials, {exact.count, .rows = exact.items}};
    return true;
}

/* Where the rows were expanded, the surrogate is the model's density, unless rounding spoils it. */
static bool agrees_with_model(planner *p, const double *centre) {
    point *here = p->chain->here;
    memcpy(here->position, centre, p->space.dimension * sizeof(double));
    return chain_try_density(p->chain, here) &&
           fabs(here->lp - row_surrogate_density(&p->space, p->plan->surrogate, centre)) < FINE;
}

/* A scale that the data say little about, such as a dispersion, goes far enough for the rows' third
 * derivatives to add up. Two passes measure what the earlier scales have left of their sum. */
static void measure_skews(planner *p) {
    subsampling_plan *plan = p->plan;
    const student_t *t = &p->top.shape;
    row_surrogate whole = {.rows.count = plan->form->row_count};
    double *place = JOB_ARRAY(p->scratch, double, t->count);
    plan->skews.count = 0;
    for (size_t i = 0; i < t->count; i++) {
        if (plan->kinds[i] < ELEMENT_COEFFICIENT)
            continue;
        scale_skew skew = {i, .centre = t->centre[i]};
        for (int side = -1; side <= 1; side += 2) {
            subsampler_direction(t, i, place);
            student_t_step(t, t->centre, side * SKEW_PROBE, place, place);
            skew.sd = (place[i] - t->centre[i]) / (side * SKEW_PROBE);
            double excess = row_surrogate_density(&p->space, whole, place);
            excess -= row_surrogate_density(&p->space, plan->surrogate, place);
            skew.cubic +=
                side * (excess - subsampling_skew(plan, place)) / (2 * pow(SKEW_PROBE, 3));
        }
        skew.cubic = isfinite(skew.cubic) ? skew.cubic : 0;
        LIST_PUSH(p->job, plan->skews, skew);
    }
}

static double measure_acceptance(planner *p) {
    memset(&p->mover->counts, 0, sizeof p->mover->counts);
    for (int step = 0; step < TUNING_STEPS; step++)
        subsampler_step(p->mover, &p->random);
    return p->mover->counts.acceptances / p->mover->counts.proposals;
}

/* A skewed posterior, as a rare category gives, has other moments than its top suggests. */
static void fit_proposal_to_draws(planner *p) {
    student_t *t = &p->plan->proposal;
    size_t count = t->count, steps = FITTING_STEPS_FOR_EACH_ELEMENT * count;
    double *mean = JOB_ARRAY(p->scratch, double, count);
    double *scale = JOB_ARRAY(p->scratch, double, count *count);
    for (size_t step = 0; step < steps; step++) {
        subsampler_step(p->mover, &p->random);
        const double *x = p->mover->moved.position;
        for (size_t i = 0; i < count; i++) {
            double share = (x[i] - t->centre[i]) / (double)steps;
            mean[i] += share;
            for (size_t j = 0; j <= i; j++)
                scale[i * count + j] += share * (x[j] - t->centre[j]);
        }
    }
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j <= i; j++)
            scale[i * count + j] -= mean[i] * mean[j];
    if (student_t_set_scale(t, scale))
        for (size_t i = 0; i < count; i++)
            t->centre[i] += mean[i];
    subsampler_enter(p->mover, p->top.shape.centre);
}

static bool tune_proposal(planner *p) {
    subsampling_plan *plan = p->plan;
    size_t count = p->space.dimension;
    memcpy(plan->proposal.centre, p->top.shape.centre, count * sizeof(double));
    memcpy(plan->proposal.factor, p->top.shape.factor, count * count * sizeof(double));
    plan->top_density = p->top.log_density;
    measure_skews(p);
    if (!subsampler_enter(p->mover, plan->proposal.centre))
        return false;
    double acceptance = measure_acceptance(p);
    for (int fits = 0; fits < 2 && acceptance < GOOD_ACCEPTANCE; fits++) {
        fit_proposal_to_draws(p);
        acceptance = measure_acceptance(p);
    }
    plan->steps = (int)ceil(DRAWS_AN_ITERATION / fmax(acceptance, LEAST_ACCEPTANCE)) + 1;
    return acceptance > LEAST_ACCEPTANCE;
}

/* In gradients of the model, for so many iterations of the trial. */
static double work_of_trial(const planner *p, double iterations) {
    const subsampling_plan *plan = p->plan;
    unit_work work = work_of(p);
    double step = work.step + work.term * (double)plan->surrogate.rows.count;
    return iterations * (plan->steps + 1) * step + work.pick * p->mover->counts.picks +
           2 * p->mover->counts.passes;
}

static bool passes_trial(planner *p) {
    subsampling_plan *plan = p->plan;
    point *here = p->chain->here;
    size_t size = p->space.dimension * sizeof(double);
    memcpy(here->position, p->top.shape.centre, size);
    memset(&p->mover->counts, 0, sizeof p->mover->counts);
    for (int done = 0; done < TRIAL_ITERATIONS; done++) {
        subsampler_move(p->mover, p->chain, &p->random);
        if (work_of_trial(p, TRIAL_ITERATIONS) > MOST_WORK * TRIAL_ITERATIONS)
            return false;
    }
    plan->work = work_of_trial(p, TRIAL_ITERATIONS) / TRIAL_ITERATIONS;
    plan->start = job_copy(p->job, here->position, 1, size);
    return p->mover->counts.refusals < (1 - LEAST_EXACT_ACCEPTANCE) * p->mover->counts.tests;
}

/* A region that the trial left is made again, around the proposal that was fitted in it. */
static bool fit_kernel(planner *p) {
    const student_t *shape = &p->top.shape;
    for (int regions = 1;; regions++, shape = &p->plan->proposal) {
        if (!shape_region(p, shape) || !bound_rows(p) || !agrees_with_model(p, shape->centre) ||
            !row_surrogate_climb(&p->space, p->plan->surrogate, &p->top, FINE, SAMPLE_STEPS) ||
            !tune_proposal(p))
            return false;
        bool has_passed = passes_trial(p);
        if (p->mover->counts.passes < 2 || regions == MOST_REGIONS)
            return has_passed;
    }
}

static void make_plan(job *scratch, void *context) {
    planner *p = context;
    subsampling_plan *plan = p->plan;
    p->scratch = scratch;
    p->space = row_surrogate_space_new(scratch, plan->form);
    p->space.stop = p->chain->stop;
    p->top = normal_fit_new(scratch, &p->space, 1);
    if (!climb_to_top(p))
        return;
    size_t count = p->space.dimension;
    plan->proposal = student_t_new(p->job, count, (double)MAX(count, LEAST_FREEDOM));
    p->polynomials = JOB_NEW(p->job, quadratic);
    plan->totals = JOB_BLOCK(p->job, double, plan->form->row_count);
    p->bounds = JOB_BLOCK(scratch, double, plan->form->row_count);
    p->mover = subsampler_new(scratch, plan);
    p->mover->space.stop = p->chain->stop;
    if (!fit_kernel(p) || !are_scales_tight(p))
        return;
    rival_finding found = rival_modes_search(scratch, p->chain->model, p->space, plan, &p->top,
                                             p->bounds, &p->random);
    p->is_made = found.is_alone;
    if (found.rival) {
        p->known->places[0] = job_copy(p->job, found.rival, count, sizeof(double));
        p->known->places[1] = job_copy(p->job, p->top.shape.centre, count, sizeof(double));
    }
}

/* Angles and thresholds need the exploration's scans. So do group effects with a scale, whose rows
 * read few of many inputs. A climb would refuse them too, but only after many dense passes. */
static bool are_kinds_easy(const subsampling_plan *plan, const model *model) {
    const rowwise_form *form = plan->form;
    size_t scales = 0, alone = 0;
    for (size_t i = 0; i < model->dimension; i++) {
        if (plan->kinds[i] >= ELEMENT_ANGLE)
            return false;
        scales += plan->kinds[i] >= ELEMENT_COEFFICIENT;
    }
    /* A scale of the data, unlike one of effects, is a predictor by itself. */
    for (const row_loop *loop = form->loops; loop < form->loops + form->loop_count; loop++)
        for (size_t k = 0; k < loop->predictor_count; k++)
            alone += loop->predictors[k].count == 1;
    double row_cost = model->gradient_cost / (double)form->row_count;
    return scales == 0 || (scales <= alone && (double)form->input_count < row_cost);
}

const subsampling_plan *subsampling_plan_new(job *job, chain *chain, uint64_t seed,
                                             known_modes *known) {
    const model *model = chain->model;
    if (!model->find_rowwise_form || !model->classify || model->dimension == 0 ||
        model->dimension > ROW_MOST_INPUTS || model->gradient_cost < LEAST_GRADIENT_COST)
        return NULL;
    const rowwise_form *form = model->find_rowwise_form(job, model);
    if (!form || form->row_count < FEWEST_ROWS_FOR_EACH_ELEMENT * model->dimension ||
        form->rest->gradient_cost > MOST_WORK * model->gradient_cost / 10)
        return NULL;
    planner p = {
        job, .chain = chain, .known = known, .random = random_seeded(seed, 0, RANDOM_GUIDE),
        .plan = JOB_KEEP(job, (subsampling_plan){form, .kinds = model->classify(job, model)})};
    if (!are_kinds_easy(p.plan, model))
        return NULL;
    blas_require(job);
    scratch_run(job, make_plan, &p);
    if (!p.is_made)
        job_block_free(job, p.plan->totals);
    return p.is_made ? p.plan : NULL;
}
