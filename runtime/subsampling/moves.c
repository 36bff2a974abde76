/* Some Metropolis steps on the surrogate make a proposal that is reversible for it, so what is left
 * to test is the sum of the rows' excesses d_i: how much more each term has changed than its
 * polynomial. Prado, Nemeth and Sherlock (arXiv 2407.19602) test that exactly on a few rows.
 *
 * Let b_i bound |d_i|, the same in both directions. Row i is picked a Poisson number of times, with
 * mean u_i = b_i - max(d_i, 0). The reverse move would have the mean v_i = b_i + min(d_i, 0), and
 * u_i - v_i = -d_i. So in the Metropolis ratio that includes the picks, exp(d_i) cancels, and there
 * is left v_i / u_i for each pick. Picks are made at the rate b_i, which needs no row to be read,
 * and then thinned.
 *
 * The bounds hold only within the region. If either end is outside it, the model's own density
 * decides. That rule is the same in both directions, so the draws are exact everywhere. */
#include "runtime/subsampling/moves.h"

#include <string.h>

/* The share of steps that are along one element's direction, which can follow a long tail. */
#define LINE_SHARE 0.2
#define LINE_FREEDOM 2.0
/* Any higher rate is valid too, and makes the test less noisy where it costs nothing. */
#define LEAST_PICKS 12.0
/* In standard deviations. */
#define FAR_SCALE 4.0

static surrogate_point point_new(job *job, const row_surrogate_space *space) {
    return (surrogate_point){vectors_new(job, 1, space->dimension),
                             .inputs = vectors_new(job, 1, space->form->input_count)};
}

subsampler *subsampler_new(job *job, const subsampling_plan *plan) {
    row_surrogate_space space = row_surrogate_space_new(job, plan->form);
    return JOB_KEEP(job, (subsampler){plan, space, point_new(job, &space), point_new(job, &space),
                                      point_new(job, &space),
                                      .whitened = vectors_new(job, 1, space.dimension)});
}

static double standardise(const scale_skew *skew, const double *position) {
    return (position[skew->element] - skew->centre) / skew->sd;
}

double subsampling_skew(const subsampling_plan *plan, const double *position) {
    double sum = 0;
    for (size_t k = 0; k < plan->skews.count; k++) {
        double z = standardise(&plan->skews.items[k], position);
        sum += plan->skews.items[k].cubic * z * z * z;
    }
    return sum;
}

static bool evaluate(subsampler *s, surrogate_point *p) {
    const student_t *t = &s->plan->proposal;
    double square = student_t_whiten(t, p->position, s->whitened);
    p->proposal = student_t_log_kernel(t, square);
    p->surrogate = row_surrogate_density(&s->space, s->plan->surrogate, p->position);
    p->stepped = p->surrogate + subsampling_skew(s->plan, p->position);
    /* Far out along a scale, a polynomial may rise without end. */
    for (size_t k = 0; k < s->plan->skews.count; k++)
        if (fabs(standardise(&s->plan->skews.items[k], p->position)) > FAR_SCALE)
            p->stepped = fmin(p->stepped, s->plan->top_density + p->proposal);
    memcpy(p->inputs, s->space.inputs, s->space.form->input_count * sizeof(double));
    return p->surrogate > -INFINITY;
}

bool subsampler_enter(subsampler *s, const double *position) {
    memcpy(s->moved.position, position, s->space.dimension * sizeof *position);
    return evaluate(s, &s->moved);
}

void subsampler_direction(const student_t *shape, size_t element, double *whitened) {
    const double *row = shape->factor + element * shape->count;
    double square = 0;
    for (size_t j = 0; j <= element; j++)
        square += row[j] * row[j];
    for (size_t j = 0; j < shape->count; j++)
        whitened[j] = j <= element ? row[j] / sqrt(square) : 0;
}

bool subsampler_step(subsampler *s, random_stream *random) {
    const student_t *t = &s->plan->proposal;
    bool is_independent = random_uniform(random) > LINE_SHARE;
    if (is_independent) {
        student_t_draw(t, random, s->trial.position);
    } else {
        subsampler_direction(t, random_below(random, t->count), s->whitened);
        double size = 2 * student_t_stretch(random, LINE_FREEDOM);
        size *= random_normal(random);
        student_t_step(t, s->moved.position, size, s->whitened, s->trial.position);
    }
    evaluate(s, &s->trial);
    double log_ratio = s->trial.stepped - s->moved.stepped +
                       (is_independent ? s->moved.proposal - s->trial.proposal : 0);
    bool is_accepted = log(random_uniform(random)) < log_ratio;
    s->counts.proposals += is_independent;
    s->counts.acceptances += is_independent && is_accepted;
    if (is_accepted) {
        surrogate_point left = s->moved;
        s->moved = s->trial;
        s->trial = left;
    }
    return is_accepted;
}

/* For each level, the first row whose total is above it. The searches go in step, so that their
 * waits for memory overlap. */
static void find_rows(const subsampling_plan *plan, const double *levels, size_t count,
                      int64_t *rows) {
    memset(rows, 0, count * sizeof *rows);
    for (int64_t left = (int64_t)plan->form->row_count; left > 1; left -= left / 2)
        for (size_t k = 0; k < count; k++)
            rows[k] += left / 2 * (plan->totals[rows[k] + left / 2 - 1] <= levels[k]);
}

/* The log of the ratio that a block of picks gives. Each bound is the scale times the plan's. */
static double weigh_picks(subsampler *s, row_set picks, double scale, random_stream *random) {
    const double *totals = s->plan->totals;
    double excesses[ROW_BLOCK], ratio = 1;
    row_sums_find_excesses(s->space.reader, picks, s->plan->surrogate.quadratic->centre,
                           s->here.inputs, s->moved.inputs, excesses);
    for (size_t k = 0; k < picks.count; k++) {
        int64_t row = picks.rows[k];
        double bound = scale * (totals[row] - (row ? totals[row - 1] : 0));
        /* Only rounding can take an excess past its bound. */
        double share = fmin(fmax(excesses[k] / bound, -1), 1);
        if (share < 0)
            ratio *= 1 + share;
        else if (random_uniform(random) > share)
            ratio /= 1 - share;
    }
    s->counts.picks += (double)picks.count;
    return log(ratio);
}

/* The picks are the points of a Poisson process along the totals, so they come in order. */
static double log_ratio_of_picks(subsampler *s, double scale, random_stream *random) {
    double total = s->plan->totals[s->plan->form->row_count - 1], log_ratio = 0;
    if (total == 0)
        return 0;
    scale = fmax(scale, LEAST_PICKS / total);
    int64_t rows[ROW_BLOCK];
    double levels[ROW_BLOCK];
    row_set picks = {.rows = rows};
    for (double level = 0; level < total;) {
        level -= log(random_uniform(random)) / scale;
        if (level < total)
            levels[picks.count++] = level;
        if (picks.count == ROW_BLOCK || level >= total) {
            find_rows(s->plan, levels, picks.count, rows);
            log_ratio += weigh_picks(s, picks, scale, random);
            picks.count = 0;
        }
    }
    return log_ratio;
}

static double whole_excess(chain *chain, const surrogate_point *p) {
    point *spare = chain_spare_point(chain, chain_point_bit(chain, chain->here));
    memcpy(spare->position, p->position, chain->model->dimension * sizeof(double));
    return chain_density(chain, spare) ? spare->lp - p->surrogate : -INFINITY;
}

static bool test(subsampler *s, chain *chain, random_stream *random) {
    const subsampling_plan *plan = s->plan;
    double from = row_region_reach(plan->form, plan->region, s->here.inputs);
    double to = row_region_reach(plan->form, plan->region, s->moved.inputs), log_ratio;
    if (from <= 1 && to <= 1) {
        log_ratio = log_ratio_of_picks(s, row_bound_share(from) + row_bound_share(to), random);
    } else {
        s->counts.passes++;
        log_ratio = whole_excess(chain, &s->moved);
        log_ratio -= whole_excess(chain, &s->here);
    }
    log_ratio += (s->moved.surrogate - s->moved.stepped) - (s->here.surrogate - s->here.stepped);
    bool is_accepted = log(random_uniform(random)) < log_ratio;
    s->counts.tests++;
    s->counts.refusals += !is_accepted;
    return is_accepted;
}

bool subsampler_move(subsampler *s, chain *chain, random_stream *random) {
    size_t size = s->space.dimension * sizeof(double);
    if (!subsampler_enter(s, chain->here->position))
        return false;
    memcpy(s->here.position, s->moved.position, size);
    memcpy(s->here.inputs, s->moved.inputs, s->space.form->input_count * sizeof(double));
    s->here.surrogate = s->moved.surrogate;
    s->here.stepped = s->moved.stepped;
    bool has_moved = false;
    for (int step = 0; step < s->plan->steps; step++)
        has_moved |= subsampler_step(s, random);
    if (!has_moved || !test(s, chain, random))
        return false;
    memcpy(chain->here->position, s->moved.position, size);
    return true;
}
