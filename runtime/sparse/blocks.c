/* A block is a set of whole variables. The largest variable that no block holds yet seeds the next,
 * and the others join it while its factor stays cheap, the most nearly nested first. So each large
 * factor of a crossed design gets a block, with its slopes and the factors that it is nested in,
 * and the fixed effects are in every block. That overlap is what makes the sweeps mix at a rate
 * that does not depend on the design's size (Papaspiliopoulos, Roberts and Zanella, 2020). */
#include "runtime/sparse/blocks.h"

#include "base/scratch.h"
#include "runtime/sparse/unknowns.h"

enum { MOST_VARIABLES = 64, MOST_BLOCKS = 8, MOST_CURVED_TERMS = 64 };
/* A block's factor may cost so many leapfrog steps, or so many operations for each unknown. */
#define MOST_FACTOR_STEPS 2.0
#define MOST_COST_EACH 300.0
/* No factor takes fewer operations for an entry of its matrix. */
#define LEAST_ENTRY_COST 6.0
/* In leapfrog steps, for gathering the precision and for one sweep. */
#define MOST_SWEEP_STEPS 40.0
/* An intercept meets at least this share of the unknowns. */
#define INTERCEPT_SHARE 0.8
#define MOST_CROSSING_RATIO 4.0
#define MOST_DENSE 300.0
#define MOST_SPARSE_CROSSING 6.0
#define NUDGE 0.1

typedef uint64_t variable_set;

typedef struct {
    job *job, *scratch;
    const cover_request *request;
    gathered_sums sums;
    size_t variable_count;
    int *variable_of; /* For each unknown. */
    double sizes[MOST_VARIABLES], entries[MOST_VARIABLES][MOST_VARIABLES];
    bool has_intercept[MOST_VARIABLES];
    variable_set members[MOST_BLOCKS];
    size_t seeds[MOST_BLOCKS];
    int *numbers; /* Of each unknown within the latest set, or -1. */
    block_cover cover;
    bool is_made;
} cover_builder;

static bool holds(variable_set set, size_t variable) {
    return set >> variable & 1;
}

static assembly_values values_at(job *scratch, const cover_request *r, const double *position) {
    assembly whole = {.form = r->form};
    assembly_values values = assembly_values_new(scratch, &whole);
    assembly_set_hyperparameters(&whole, &values, position);
    return values;
}

/* The position, with the hyperparameters from one number up to another changed. */
static const double *nudged(job *scratch, const cover_request *r, size_t first, size_t end) {
    double *position =
        job_copy(scratch, r->position, vector_stride(r->model->dimension), sizeof(double));
    for (size_t j = first; j < end; j++)
        position[r->hypers[j]] += NUDGE / (double)(1 + j);
    return position;
}

/* A term that is not quadratic and reads a hyperparameter may be a funnel, which one fixed parabola
 * would not open. */
static bool is_nearly_normal(job *scratch, const cover_request *r) {
    const latent_form *form = r->form;
    size_t count = form->predictors.count;
    if (count == 0 || count > MOST_CURVED_TERMS)
        return count == 0;
    double *unknowns = JOB_ARRAY(scratch, double, form->unknown_count + 1);
    for (size_t k = 0; k <= form->unknown_count; k++)
        unknowns[k] = k < form->unknown_count ? sin(1 + (double)k) : 1;
    assembly_values ends[] = {values_at(scratch, r, r->position),
                              values_at(scratch, r, nudged(scratch, r, 0, r->hyper_count))};
    for (const assembly_values *v = ends; v < ends + COUNT_OF(ends); v++) {
        unknowns_predict(form, v->weights, unknowns, v->predictors);
        form->differentiate(form, v->weights, v->predictors, v->slopes, v->curvatures, v->scratch);
    }
    for (size_t i = 0; i < count; i++)
        if (ends[0].predictors[i] != ends[1].predictors[i] ||
            ends[0].slopes[i] != ends[1].slopes[i])
            return false;
    return true;
}

static bool number_variables(cover_builder *b) {
    const latent_form *form = b->request->form;
    const model *model = b->request->model;
    int *numbers = JOB_ARRAY(b->scratch, int, model->variable_count);
    b->variable_of = JOB_ARRAY(b->scratch, int, form->unknown_count);
    for (size_t k = 0; k < form->unknown_count; k++) {
        int *number =
            &numbers[variable_holding(model->variables, form->latents[k]) - model->variables];
        if (*number == 0 && (*number = (int)++b->variable_count) > MOST_VARIABLES)
            return false;
        b->sizes[b->variable_of[k] = *number - 1]++;
    }
    return b->variable_count > 1;
}

static void count_entries(cover_builder *b) {
    sparse_pattern pattern = b->sums.pattern;
    int *degrees = JOB_ARRAY(b->scratch, int, pattern.count);
    b->numbers = JOB_ARRAY(b->scratch, int, pattern.count);
    for (size_t column = 0; column < pattern.count; column++)
        for (int at = pattern.starts[column]; at < pattern.starts[column + 1]; at++) {
            int own = b->variable_of[column], other = b->variable_of[pattern.rows[at]];
            degrees[column]++;
            degrees[pattern.rows[at]]++;
            b->entries[own][other]++;
            b->entries[other][own] += own != other;
        }
    for (size_t k = 0; k < pattern.count; k++)
        b->has_intercept[b->variable_of[k]] |= degrees[k] > INTERCEPT_SHARE * (double)pattern.count;
}

/* Numbers the set's unknowns. Returns NULL if their factor would be dear. */
static const factor_plan *plan_set(cover_builder *b, job *owner, variable_set set) {
    double size = 0, entries = 0;
    for (size_t v = 0; v < b->variable_count; v++)
        for (size_t w = 0; w <= v && holds(set, v); w++) {
            entries += holds(set, w) ? b->entries[v][w] : 0;
            size += w == v ? b->sizes[v] : 0;
        }
    double most_cost = fmax(MOST_FACTOR_STEPS * b->request->step_cost, MOST_COST_EACH * size);
    if (LEAST_ENTRY_COST * entries > most_cost)
        return NULL;
    sparse_pattern whole = b->sums.pattern;
    int count = 0, next = 0;
    for (size_t k = 0; k < whole.count; k++)
        b->numbers[k] = holds(set, (size_t)b->variable_of[k]) ? count++ : -1;
    int *starts = JOB_BLOCK(b->scratch, int, (size_t)count + 1);
    int *rows = JOB_BLOCK(b->scratch, int, (size_t)entries + 1);
    starts[0] = 0;
    for (size_t k = 0; k < whole.count; k++) {
        if (b->numbers[k] < 0)
            continue;
        for (int at = whole.starts[k]; at < whole.starts[k + 1]; at++)
            if (b->numbers[whole.rows[at]] >= 0)
                rows[next++] = b->numbers[whole.rows[at]];
        starts[b->numbers[k] + 1] = next;
    }
    const factor_plan *plan = factor_plan_new(
        owner, b->scratch, (sparse_pattern){(size_t)count, starts, rows}, most_cost);
    job_block_free(b->scratch, starts);
    job_block_free(b->scratch, rows);
    return plan;
}

static bool is_cheap(cover_builder *b, variable_set set) {
    job *trial = scratch_new(b->scratch);
    bool is_planned = plan_set(b, trial, set) != NULL;
    job_release(b->scratch, trial);
    return is_planned;
}

/* The variable outside the set with the least key, or the count if there is none. */
static size_t least_outside(const cover_builder *b, variable_set set, const double *keys,
                            double sign) {
    size_t best = b->variable_count;
    for (size_t v = 0; v < b->variable_count; v++)
        if (!holds(set, v) && (best == b->variable_count || sign * keys[v] < sign * keys[best]))
            best = v;
    return best;
}

/* How many unknowns of the second variable meet one of the first. It is 1 for nested factors. */
static double crossing(const cover_builder *b, size_t first, size_t second) {
    return b->entries[first][second] / b->sizes[first];
}

/* Departments mix well with the lecturers in them, and would only slow the students' block. */
static bool is_nested_elsewhere(const cover_builder *b, size_t seed, size_t v) {
    for (size_t other = 0; other < b->variable_count && !b->has_intercept[v]; other++)
        if (b->sizes[other] > b->sizes[v] && crossing(b, other, v) > 0.5 &&
            crossing(b, seed, v) > MOST_CROSSING_RATIO * crossing(b, other, v))
            return true;
    return false;
}

/* Ordering two large factors that are well crossed would take long, only to refuse them. */
static bool may_join(cover_builder *b, variable_set set, size_t seed, size_t v) {
    bool is_hopeless = b->sizes[v] > MOST_DENSE && crossing(b, seed, v) > MOST_SPARSE_CROSSING;
    return !is_hopeless && !is_nested_elsewhere(b, seed, v) &&
           is_cheap(b, set | (variable_set)1 << v);
}

static bool choose_members(cover_builder *b) {
    variable_set covered = 0;
    for (size_t seed; (seed = least_outside(b, covered, b->sizes, -1)) < b->variable_count;) {
        variable_set set = (variable_set)1 << seed, tried = set;
        if (b->cover.count == MOST_BLOCKS || !is_cheap(b, set))
            return false;
        for (size_t v; (v = least_outside(b, tried, b->entries[seed], 1)) < b->variable_count;) {
            variable_set one = (variable_set)1 << v;
            tried |= one;
            set |= may_join(b, set, seed, v) ? one : 0;
        }
        b->seeds[b->cover.count] = seed;
        covered |= b->members[b->cover.count++] = set;
    }
    return b->cover.count > 1;
}

static latent_block make_block(cover_builder *b, variable_set set) {
    const factor_plan *plan = plan_set(b, b->job, set);
    int *unknowns = JOB_ARRAY(b->job, int, plan->count);
    for (size_t k = 0; k < b->sums.pattern.count; k++)
        if (b->numbers[k] >= 0)
            unknowns[b->numbers[k] = plan->ranks[b->numbers[k]]] = (int)k;
    latent_block block = {restriction_new(b->job, b->request->form, &b->sums, plan, b->numbers),
                          .unknowns = unknowns};
    b->cover.cost += block.restriction.cost;
    return block;
}

/* Counts each variable's terms on the diagonal that change with the hyperparameter. */
static void count_governed(const cover_builder *b, size_t hyper, double *counts) {
    const cover_request *r = b->request;
    const double *before = values_at(b->scratch, r, r->position).weights;
    const double *after = values_at(b->scratch, r, nudged(b->scratch, r, hyper, hyper + 1)).weights;
    const scaled_sums *matrix = &b->sums.matrix;
    for (size_t k = 0; k < matrix->scale_count; k++) {
        if (sum_scale_value(matrix->scales[k], before) == sum_scale_value(matrix->scales[k], after))
            continue;
        for (uint32_t at = matrix->starts[k]; at < matrix->starts[k + 1]; at++) {
            int column = b->sums.columns[matrix->places[at]];
            counts[b->variable_of[column]] += b->sums.pattern.rows[matrix->places[at]] == column;
        }
    }
}

/* A hyperparameter goes to the block that holds most of what it governs. Among equals, it goes
 * where those are most nearly nested, since the effects nested in them would hold them fast. */
static size_t choose_block(const cover_builder *b, size_t hyper) {
    double counts[MOST_VARIABLES] = {0}, most = -1, least_crossed = INFINITY;
    count_governed(b, hyper, counts);
    size_t best = 0;
    for (size_t k = 0; k < b->cover.count; k++) {
        double held = 0, crossed = 0;
        for (size_t v = 0; v < b->variable_count; v++)
            if (holds(b->members[k], v) && counts[v] > 0) {
                held += counts[v];
                crossed += crossing(b, b->seeds[k], v);
            }
        if (held > most || (held == most && crossed < least_crossed)) {
            best = k;
            most = held;
            least_crossed = crossed;
        }
    }
    return best;
}

static void build(job *scratch, void *context) {
    cover_builder *b = context;
    const cover_request *r = b->request;
    double most_cost = fmin(r->most_cost, MOST_SWEEP_STEPS * r->step_cost);
    b->scratch = scratch;
    if (!is_nearly_normal(scratch, r) || !number_variables(b) ||
        !assembly_gather(scratch, r->form, most_cost, &b->sums))
        return;
    count_entries(b);
    if (!choose_members(b))
        return;
    b->cover.blocks = JOB_ARRAY(b->job, latent_block, b->cover.count);
    for (size_t k = 0; k < b->cover.count; k++)
        b->cover.blocks[k] = make_block(b, b->members[k]);
    for (size_t j = 0; j < r->hyper_count; j++) {
        latent_block *block = &b->cover.blocks[choose_block(b, j)];
        LIST_PUSH(b->job, block->hypers, r->hypers[j]);
    }
    b->is_made = b->cover.cost <= most_cost;
}

const block_cover *block_cover_new(job *job, const cover_request *request) {
    cover_builder b = {job, .request = request};
    scratch_run(job, build, &b);
    return b.is_made ? JOB_KEEP(job, b.cover) : NULL;
}
