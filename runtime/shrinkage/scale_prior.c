/* A latent form leaves out the terms that read only scales. They are what is left of the model's
 * density once the regression's is taken off. With every element of a variable at one value, they
 * give that variable's prior at the value, as many times over as it has elements. */
#include "runtime/shrinkage/scale_prior.h"

#include <string.h>

/* A variable with more scales than this holds local ones. */
enum { FEW_SCALES = 8 };
/* The grids of the table and of its moments, and how far they go in value and in log density. */
#define FINE_STEP 0.0625
#define COARSE_STEP 0.25
#define MOST_REACH 200.0
#define DEPTH 20.0
/* In standard deviations. Normal and exponential priors have fallen that far by here. */
#define LIGHT_REACH 3.5
/* Less than this is taken for the error in measuring it. */
#define LEAST_RATE 1e-3
/* In log density. Beyond this, the tables would spoil too many proposals. */
#define MOST_MISFIT 0.5

typedef struct {
    job *job;
    scale_prior *prior;
    chain *chain;
    point point;
    regression_scales scales, base;
    double *scratch;
} prober;

double scale_prior_evaluate(const regression *r, const regression_scales *scales, chain *chain,
                            point *point) {
    double *zeros = chain->scratch[0];
    vector_fill(zeros, r->count, 0);
    regression_write(r, scales, zeros, point->position);
    chain_try_density(chain, point);
    double rest = point->lp - regression_log_density(r, scales, zeros, r->outcome);
    return isfinite(rest) ? rest : -INFINITY;
}

double scale_prior_offset(const scale_prior *prior, const double *rates, const double *position) {
    double offset = 0;
    for (size_t g = 0; g < prior->global_count; g++)
        offset += rates[g] * position[prior->globals[g]];
    return offset;
}

/* The first and the last piece go on for ever. */
double scale_prior_look_up(const local_scales *locals, double value) {
    double place = (value - locals->origin) / FINE_STEP;
    size_t piece = place > 0 ? (size_t)MIN(place, (double)locals->table_size - 2) : 0;
    const double *ends = locals->table + piece;
    return ends[0] + (place - (double)piece) * (ends[1] - ends[0]);
}

static bool sort_scales(job *job, const partition *partition, const model *model,
                        scale_prior *prior) {
    for (size_t v = 0; v < model->variable_count; v++) {
        const model_variable *variable = &model->variables[v];
        size_t first = variable->position_offset, count = variable->position_count, held = 0;
        if (!variable_is_continuous(variable))
            continue;
        for (size_t i = first; i < first + count; i++) {
            if (partition->kinds[i] >= ELEMENT_ANGLE)
                return false;
            held += partition->is_held[i];
        }
        if (held > FEW_SCALES && held == count) {
            LIST_PUSH(job, prior->locals, (local_scales){.first = first, .count = count});
            continue;
        }
        if (prior->global_count + held > MOST_GLOBAL_SCALES)
            return false;
        for (size_t i = first; i < first + count; i++)
            if (partition->is_held[i])
                prior->globals[prior->global_count++] = i;
    }
    return prior->locals.count > 0 && prior->locals.count <= MOST_LOCAL_VARIABLES;
}

static void compute_scales(prober *p) {
    regression_compute_scales(p->prior->regression, p->point.position, &p->scales, p->scratch);
}

static void fill(prober *p, const local_scales *locals, double value) {
    vector_fill(p->point.position + locals->first, locals->count, value);
}

/* Moves the elements whose index has a bit set, and then those in which it is clear. A variance
 * that reads one element changes with exactly one of each such pair, and so spells out its index.
 */
static bool match_coefficients(prober *p, local_scales *locals) {
    size_t count = p->prior->regression->count, all_bits = 0;
    size_t *changes[] = {JOB_ARRAY(p->job, size_t, count), JOB_ARRAY(p->job, size_t, count)};
    for (size_t bit = 1; bit < locals->count; all_bits |= bit, bit *= 2)
        for (size_t side = 0; side < 2; side++) {
            for (size_t i = 0; i < locals->count; i++)
                p->point.position[locals->first + i] = ((i & bit) != 0) == side ? 0.5 : 0;
            compute_scales(p);
            if (p->scales.noise != p->base.noise)
                return false;
            for (size_t j = 0; j < count; j++)
                changes[side][j] |= p->scales.variances[j] != p->base.variances[j] ? bit : 0;
        }
    fill(p, locals, 0);
    locals->coefficients = JOB_ARRAY(p->job, size_t, locals->count);
    for (size_t i = 0; i < locals->count; i++)
        locals->coefficients[i] = NO_COEFFICIENT;
    locals->are_alike = p->prior->locals.count == 1;
    for (size_t j = 0, first = count; j < count; j++) {
        size_t i = changes[1][j];
        if ((changes[0][j] | i) == 0)
            continue;
        if ((changes[0][j] ^ i) != all_bits || i >= locals->count ||
            locals->coefficients[i] != NO_COEFFICIENT)
            return false;
        locals->coefficients[i] = j;
        first = MIN(first, j);
        locals->are_alike &= p->base.variances[j] == p->base.variances[first];
    }
    return true;
}

static double log_prior(prober *p) {
    compute_scales(p);
    return scale_prior_evaluate(p->prior->regression, &p->scales, p->chain, &p->point);
}

static double log_prior_of_each(prober *p, const local_scales *locals, double value) {
    fill(p, locals, value);
    double each = log_prior(p) / (double)locals->count;
    fill(p, locals, 0);
    return each;
}

typedef struct {
    interval range;
    double mean, sd; /* NaN if the prior does not die away. */
} prior_shape;

static prior_shape measure_shape(prober *p, const local_scales *locals) {
    double best = -INFINITY, sums[3] = {0}, ends[2] = {0};
    for (int side = 0; side < 2; side++)
        for (int k = side;; k++) {
            double value = (side ? k : -k) * COARSE_STEP;
            double level = log_prior_of_each(p, locals, value);
            if (fabs(value) > MOST_REACH || !isfinite(level))
                return (prior_shape){.mean = NAN, .sd = NAN};
            double kept = exp(fmin(best - level, 0)), weight = exp(fmin(level - best, 0));
            for (int power = 0; power < 3; power++, weight *= value)
                sums[power] = kept * sums[power] + weight;
            best = fmax(best, level);
            ends[side] = value;
            if (level < best - DEPTH)
                break;
        }
    double mean = sums[1] / sums[0];
    return (prior_shape){{ends[0], ends[1]}, mean, sqrt(sums[2] / sums[0] - mean * mean)};
}

static bool tabulate(prober *p, local_scales *locals) {
    prior_shape shape = measure_shape(p, locals);
    if (!(shape.sd > 0))
        return false;
    locals->mean = shape.mean;
    locals->sd = shape.sd;
    locals->has_heavy_tail = shape.range.high > shape.mean + LIGHT_REACH * shape.sd;
    locals->origin = shape.range.low;
    locals->table_size = 1 + (size_t)((shape.range.high - shape.range.low) / FINE_STEP);
    locals->table = JOB_ARRAY(p->job, double, locals->table_size);
    for (size_t k = 0; k < locals->table_size; k++)
        locals->table[k] = log_prior_of_each(p, locals, locals->origin + (double)k * FINE_STEP);
    for (size_t g = 0; g < p->prior->global_count; g++) {
        p->point.position[p->prior->globals[g]] = 1;
        locals->shifts[g] = measure_shape(p, locals).mean - shape.mean;
        p->point.position[p->prior->globals[g]] = 0;
    }
    return vector_is_finite(locals->table, locals->table_size) &&
           vector_is_finite(locals->shifts, p->prior->global_count);
}

static double mean_log_variance(prober *p, const local_scales *locals, double value) {
    fill(p, locals, value);
    compute_scales(p);
    fill(p, locals, 0);
    log_sum logs = {0, 1};
    double count = 0;
    for (size_t i = 0; i < locals->count; i++)
        if (locals->coefficients[i] != NO_COEFFICIENT) {
            log_sum_add(&logs, p->scales.variances[locals->coefficients[i]]);
            count++;
        }
    return log_sum_total(logs) / count;
}

/* Rates are measured at small scales, where a slab has no effect. */
static double low_value(const local_scales *locals) {
    return locals->mean - 6 * locals->sd;
}

static void measure_ridges(prober *p, local_scales *locals) {
    double low = low_value(locals), base = mean_log_variance(p, locals, low);
    double own = base - mean_log_variance(p, locals, low - 1);
    for (size_t g = 0; g < p->prior->global_count; g++) {
        p->point.position[p->prior->globals[g]] = -1;
        double ridge = (mean_log_variance(p, locals, low) - base) / own;
        p->point.position[p->prior->globals[g]] = 0;
        locals->ridges[g] = isfinite(ridge) ? ridge : locals->shifts[g];
    }
}

static scale_line measure_line(prober *p, scale_line line) {
    const scale_prior *prior = p->prior;
    const local_scales *first = prior->locals.items;
    double *position = p->point.position, low = low_value(first);
    double base = mean_log_variance(p, first, low);
    for (size_t g = 0; g < prior->global_count; g++)
        position[prior->globals[g]] = -line.direction[g];
    for (size_t v = 0; v < prior->locals.count; v++) {
        double shift = scale_prior_offset(prior, first[v].shifts, position);
        line.ridge_rates[v] = shift - scale_prior_offset(prior, first[v].ridges, position);
        fill(p, &first[v], shift);
    }
    double rate = base - mean_log_variance(p, first, low + position[first->first]);
    line.variance_rate = fabs(rate) > LEAST_RATE ? rate : 0;
    line.noise_rate = log(p->base.noise / p->scales.noise);
    vector_fill(position, p->chain->stride, 0);
    return line;
}

/* Moves the line with the greatest of those rates to the front, unless they are all 0. */
static scale_line *lead_with(scale_prior *prior, bool is_for_noise) {
    scale_line *front = &prior->lines[prior->leading_count], *best = NULL;
    double most = 0;
    for (scale_line *line = front; line < prior->lines + prior->global_count; line++) {
        double rate = fabs(is_for_noise ? line->noise_rate : line->variance_rate);
        if (rate > most && (is_for_noise || line->noise_rate == 0)) {
            most = rate;
            best = line;
        }
    }
    if (!best)
        return NULL;
    scale_line chosen = *best;
    *best = *front;
    *front = chosen;
    prior->leading_count++;
    return front;
}

/* Where the noise scales the variances too, the first line makes up for that in the second. */
static void choose_lines(prober *p) {
    scale_prior *prior = p->prior;
    for (size_t g = 0; g < prior->global_count; g++) {
        scale_line line = {.global = g};
        line.direction[g] = 1;
        prior->lines[g] = measure_line(p, line);
    }
    const scale_line *variances = lead_with(prior, false);
    scale_line *noise = lead_with(prior, true);
    if (variances && noise) {
        noise->direction[variances->global] = -noise->variance_rate / variances->variance_rate;
        *noise = measure_line(p, *noise);
    }
}

/* What the tables miss of the prior, with the local scales at random. */
static double misfit_at_random(prober *p, random_stream *random) {
    double *position = p->point.position, tabled = 0;
    for (size_t v = 0; v < p->prior->locals.count; v++) {
        const local_scales *locals = &p->prior->locals.items[v];
        double offset = scale_prior_offset(p->prior, locals->shifts, position);
        for (size_t i = 0; i < locals->count; i++) {
            double value = locals->mean + locals->sd * (3 * random_uniform(random) - 1.5);
            position[locals->first + i] = offset + value;
            tabled += scale_prior_look_up(locals, value);
        }
    }
    return log_prior(p) - tabled;
}

/* The tables do not fit if the elements have different priors, or depend on each other. */
static bool tables_fit(prober *p) {
    random_stream random = random_seeded(0, 0, RANDOM_SEARCH);
    for (size_t g = 0; g < p->prior->global_count; g++)
        p->point.position[p->prior->globals[g]] = -random_uniform(&random);
    double first = misfit_at_random(p, &random);
    for (int trial = 0; trial < 4; trial++)
        if (!(fabs(misfit_at_random(p, &random) - first) < MOST_MISFIT))
            return false;
    return true;
}

static bool measure(prober *p) {
    local_scales *all = p->prior->locals.items, *end = all + p->prior->locals.count;
    regression_compute_scales(p->prior->regression, p->point.position, &p->base, p->scratch);
    for (local_scales *locals = all; locals < end; locals++)
        if (!match_coefficients(p, locals))
            return false;
    for (local_scales *locals = all; locals < end; locals++) {
        if (!tabulate(p, locals))
            return false;
        measure_ridges(p, locals);
    }
    choose_lines(p);
    return tables_fit(p);
}

/* The coefficients with no local scale are factored together in every move, however few the rows.
 * Until the scales are matched, each is taken to govern a coefficient of its own. */
static double cost_of_ungoverned(job *job, const scale_prior *prior, size_t count) {
    bool *is_governed = JOB_ARRAY(job, bool, count);
    size_t governed = 0;
    for (size_t v = 0; v < prior->locals.count; v++) {
        const local_scales *locals = &prior->locals.items[v];
        governed += locals->coefficients ? 0 : locals->count;
        for (size_t i = 0; locals->coefficients && i < locals->count; i++) {
            size_t j = locals->coefficients[i];
            if (j != NO_COEFFICIENT && !is_governed[j]) {
                is_governed[j] = true;
                governed++;
            }
        }
    }
    return regression_cost(count - MIN(governed, count), count);
}

const scale_prior *scale_prior_find(job *job, const partition *partition, chain *chain,
                                    double most_cost) {
    const model *model = chain->model;
    scale_prior *prior = JOB_NEW(job, scale_prior);
    if (!sort_scales(job, partition, model, prior))
        return NULL;
    const latent_form *form = model->find_latent_form(job, model, partition->is_held);
    if (!form || cost_of_ungoverned(job, prior, form->unknown_count) > most_cost)
        return NULL;
    double *position = vectors_new(job, 1, chain->stride);
    for (size_t i = 0; i < model->dimension; i++)
        position[i] = 0.5 * sin(1 + (double)i);
    const regression *r = prior->regression = regression_find(job, form, position, most_cost);
    vector_fill(position, model->dimension, 0);
    if (!r)
        return NULL;
    prober p = {job,
                prior,
                chain,
                {.position = position},
                regression_scales_new(job, r),
                regression_scales_new(job, r),
                vectors_new(job, 1, regression_scratch_size(r))};
    return measure(&p) && cost_of_ungoverned(job, prior, r->count) <= most_cost ? prior : NULL;
}
