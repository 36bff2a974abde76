/* Detects prior-data conflict. If the parameters came from their priors, then so does a posterior
 * draw, on average over data sets. So each value's prior quantile is uniform, and one that stays
 * far in a tail shows a conflict. A few draws are enough, and using their median is conservative.
 *
 * A prior can also overwhelm the data. An intercept then stays near its prior, and a scale grows to
 * cover the distance. No value need be in a tail, but the values with that scale all lie on one
 * side of their location. */
#include "runtime/verdict/conflicts.h"

#include "base/text.h"

#include <ctype.h>
#include <float.h>
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <string.h>

enum { DRAW_COUNT = 9, MOST_CAUTIONS = 3, LONGEST_QUOTE = 80 };
/* A normal's tail at four standard deviations. It is divided among a statement's elements. */
#define FAR_TAIL 3.2e-5
/* A Cauchy's tail is this small only some hundreds of scales out. */
#define FAR_HEAVY_TAIL 2e-3

/* One statement's elements in each draw. */
typedef struct {
    const density_element *elements[DRAW_COUNT];
    size_t count;
    bool is_blamed, is_excused;
} statement_sample;

typedef struct {
    job *job;
    prior_probe *probe;
    const draws *draws;
    double *rows[DRAW_COUNT];
    statement_sample *samples; /* For each statement. */
    problem_list found;
} conflict_search;

static double median(double values[DRAW_COUNT]) {
    for (size_t d = 0; d < DRAW_COUNT; d++)
        if (isnan(values[d]))
            return NAN;
    return gsl_stats_median(values, 1, DRAW_COUNT);
}

static statement_sample *sample_of(const conflict_search *q, const density_statement *statement) {
    return &q->samples[statement - q->probe->statements];
}

static void read_rows(conflict_search *q, size_t row_size) {
    const draws *draws = q->draws;
    for (size_t d = 0; d < DRAW_COUNT; d++) {
        size_t draw = (2 * d + 1) * draws->chain_count * draws->length / (2 * (size_t)DRAW_COUNT);
        q->rows[d] = JOB_ARRAY(q->job, double, row_size + JOB_BLOCK_SLACK / sizeof(double));
        for (const draws_variable *v = draws->variables;
             v < draws->variables + draws->variable_count; v++)
            if (v->role != ROLE_GENERATED && v->column_count)
                draws_read(draws, draw / draws->length, (draws_range){draw % draws->length, 1},
                           (draws_range){STAT_COUNT + v->first_column, v->column_count},
                           q->rows[d] + v->output_offset);
    }
}

/* A statement under a branch may have other elements in each draw, and then keeps none. */
static void list_priors(const conflict_search *q, size_t d) {
    size_t count, statement_count = q->probe->statement_count;
    const density_element *all = q->probe->list_priors(q->probe, q->rows[d], &count);
    size_t *counts = JOB_ARRAY(q->job, size_t, statement_count);
    density_element **next = JOB_ARRAY(q->job, density_element *, statement_count);
    for (size_t i = 0; i < count; i++)
        counts[(size_t)all[i].statement]++;
    for (size_t s = 0; s < statement_count; s++) {
        statement_sample *own = &q->samples[s];
        own->count = d == 0 || own->count == counts[s] ? counts[s] : 0;
        own->elements[d] = next[s] = JOB_ARRAY(q->job, density_element, counts[s] + 1);
    }
    for (size_t i = 0; i < count; i++)
        *next[(size_t)all[i].statement]++ = all[i];
}

static const draws_variable *variable_of(const conflict_search *q,
                                         const density_statement *statement) {
    for (size_t v = 0; statement->variable && v < q->draws->variable_count; v++)
        if (strcmp(q->draws->variables[v].name, statement->variable) == 0)
            return &q->draws->variables[v];
    return NULL;
}

/* One element's prior, within the bounds that its variable is declared with. */
typedef struct {
    prior_probe *probe;
    const density_element *element;
    double ends[2];
} prior;

static prior prior_of(const conflict_search *q, const density_statement *statement,
                      const draws_variable *variable, const density_element *element) {
    bool is_bounded = variable && variable->role == ROLE_PARAMETER && !statement->outcome.source;
    return (prior){q->probe,
                   element,
                   {fmax(element->lower, is_bounded ? variable->lower : -INFINITY),
                    fmin(element->upper, is_bounded ? variable->upper : INFINITY)}};
}

/* The probability beyond x, before any bound cuts the prior. */
static double whole_tail(const prior *p, double x, bool is_upper) {
    double below = isinf(x) ? NAN : p->probe->log_below(p->probe, p->element, x);
    if (isnan(below))
        return (x > p->element->value) != is_upper;
    return is_upper ? -expm1(below) : exp(below);
}

/* Ignores the bound on this tail's side, since being near a bound does not make a value extreme. */
static double tail(const prior *p, double x, bool is_upper) {
    return whole_tail(p, x, is_upper) / whole_tail(p, p->ends[!is_upper], is_upper);
}

/* The point that has this probability beyond it. Bisection on asinh reaches any size. */
static double quantile(const prior *p, double share, bool is_upper) {
    const double unit = 1e-150;
    double goal = share * whole_tail(p, p->ends[!is_upper], is_upper), low = -700, high = 700;
    for (int halving = 0; halving < 56; halving++) {
        double middle = (low + high) / 2;
        *((whole_tail(p, unit * sinh(middle), is_upper) < goal) == is_upper ? &high : &low) =
            middle;
    }
    return unit * sinh(low);
}

/* From one tenfold fall of the tail to the next, how the distance grows: by about 1 in a normal or
 * an exponential, by 10 in a Cauchy, and by 0.1 where a flat density meets its bound. */
static double tail_growth(const prior *p, double share, bool is_upper) {
    share = fmax(share, 1e-9);
    double near = quantile(p, share, is_upper), middle = quantile(p, share / 10, is_upper);
    return (quantile(p, share / 100, is_upper) - middle) / (middle - near);
}

static const char *quote(job *job, span where) {
    text words = {0};
    for (uint32_t i = where.begin; i < where.end && where.source->text[i] != ';'; i++) {
        unsigned char c = (unsigned char)where.source->text[i];
        if (words.length >= LONGEST_QUOTE && isspace(c)) {
            text_append(job, &words, " ...");
            break;
        }
        if (!isspace(c) || !isspace((unsigned char)where.source->text[i + 1]))
            text_append(job, &words, "%c", isspace(c) ? ' ' : c);
    }
    return text_string(&words);
}

static const char *cite(job *job, const density_statement *statement) {
    return job_format(job, "'%s' on line %d%s%s", quote(job, statement->where),
                      span_line(statement->where), statement->is_included ? " of " : "",
                      statement->is_included ? statement->where.source->path : "");
}

static const char *rounded(job *job, double x) {
    return job_format(job, fabs(x) >= 100 && fabs(x) < 1e6 ? "%.0f" : "%.3g", x);
}

static const char *label_of(const conflict_search *q, const density_statement *statement,
                            double value) {
    if (statement->outcome.source)
        return quote(q->job, statement->outcome);
    const draws_variable *variable = variable_of(q, statement);
    for (size_t i = 0; variable && i < variable->column_count; i++)
        if (q->rows[0][variable->output_offset + i] == value)
            return q->draws->columns[variable->first_column + i].label;
    return statement->variable;
}

static void report(conflict_search *q, const density_statement *blamed, const char *message,
                   const char *advice) {
    name_list names = text_list_of(q->job, blamed->variable);
    LIST_PUSH(q->job, q->found, ((problem){"prior", names, message, advice}));
    sample_of(q, blamed)->is_blamed = true;
}

static double median_value(const statement_sample *own, size_t element) {
    double values[DRAW_COUNT];
    for (size_t d = 0; d < DRAW_COUNT; d++)
        values[d] = own->elements[d][element].value;
    return median(values);
}

static void report_tail(conflict_search *q, const density_statement *statement, const prior *p,
                        size_t element, bool is_upper) {
    job *job = q->job;
    const statement_sample *own = sample_of(q, statement);
    const char *label = label_of(q, statement, p->element->value);
    const char *value = rounded(job, median_value(own, element));
    report(q, statement,
           job_format(job,
                      "The prior of %s is far from the data. The draws of %s are near %s, but %s "
                      "puts 99%% of its mass %s %s.",
                      statement->variable, label, value, cite(job, statement),
                      is_upper ? "below" : "above", rounded(job, quantile(p, 0.01, is_upper))),
           job_format(job,
                      "Check the units. Then widen or move that prior until it covers the values "
                      "that %s could have, or standardize the data.",
                      statement->variable));
}

/* The element whose median tail is least, on each side. */
typedef struct {
    size_t element, far_count;
    double share;
} extreme;

static void find_extremes(const conflict_search *q, const density_statement *statement,
                          extreme sides[2]) {
    const statement_sample *own = sample_of(q, statement);
    const draws_variable *variable = variable_of(q, statement);
    for (size_t i = 0; i < own->count; i++) {
        prior first = prior_of(q, statement, variable, &own->elements[0][i]);
        bool is_upper = whole_tail(&first, first.element->value, true) < 0.5;
        /* Nearly every value is settled by its first draw. */
        if (!(whole_tail(&first, first.element->value, is_upper) < 0.05) && own->count > 1)
            continue;
        double shares[DRAW_COUNT];
        for (int side = 0; side < 2; side++) {
            for (size_t d = 0; d < DRAW_COUNT; d++) {
                prior p = prior_of(q, statement, variable, &own->elements[d][i]);
                shares[d] = tail(&p, p.element->value, side);
            }
            double share = median(shares);
            sides[side].far_count += share < FAR_TAIL;
            if (share < sides[side].share)
                sides[side] = (extreme){i, sides[side].far_count, share};
        }
    }
}

/* Some groups of a hierarchy may well be outliers, so there it takes half of them. A density that
 * is flat, or nearly so, up to its bound does not push a value away from it. */
static void check_tails(conflict_search *q, const density_statement *statement) {
    const statement_sample *own = sample_of(q, statement);
    extreme sides[2] = {{.share = 1}, {.share = 1}};
    find_extremes(q, statement, sides);
    if (statement->is_hierarchical && 2 * (sides[0].far_count + sides[1].far_count) < own->count)
        return;
    for (int side = 1; side >= 0 && !own->is_blamed; side--) {
        double share = sides[side].share * (statement->is_hierarchical ? 1 : (double)own->count);
        if (!(share < FAR_HEAVY_TAIL))
            continue;
        prior p = prior_of(q, statement, variable_of(q, statement),
                           &own->elements[0][sides[side].element]);
        if (tail_growth(&p, sides[side].share, side) > (share < FAR_TAIL ? 0.4 : 5))
            report_tail(q, statement, &p, sides[side].element, side);
    }
}

/* Of the standardised values of one draw, their mean in units of their own spread, or 0 if chance
 * explains it. */
static double lean(const density_element *elements, size_t count, double *offset) {
    double n = 0, sum = 0, squares = 0;
    *offset = 0;
    for (const density_element *e = elements; e < elements + count; e++) {
        if (!isfinite(e->standardised) || isfinite(e->lower) || isfinite(e->upper))
            continue;
        n++;
        sum += e->standardised;
        squares += e->standardised * e->standardised;
        *offset += (e->residual - *offset) / n;
    }
    if (n < 3)
        return 0;
    double ratio = sum / n / sqrt(fmax((squares - sum * sum / n) / (n - 1), DBL_MIN));
    return fabs(ratio) > 1 && gsl_cdf_tdist_Q(fmin(fabs(ratio), 1e6) * sqrt(n), n - 1) < 0.005
               ? ratio
               : 0;
}

/* An intercept whose posterior is narrow and well inside its prior is not constrained by it. */
static bool may_be_held(const conflict_search *q, const density_statement *intercept) {
    const statement_sample *own = sample_of(q, intercept);
    for (size_t i = 0; i < own->count; i++) {
        double least = 1, most = 0;
        for (size_t d = 0; d < DRAW_COUNT; d++) {
            prior p = prior_of(q, intercept, NULL, &own->elements[d][i]);
            double below = whole_tail(&p, p.element->value, false);
            least = fmin(least, below);
            most = fmax(most, below);
        }
        if (most - least > 0.25 || least < 0.1 || most > 0.9)
            return true;
    }
    return false;
}

static void report_lean(conflict_search *q, const density_statement *statement, double offset) {
    job *job = q->job;
    const density_statement *blamed = statement->intercept ? statement->intercept : statement;
    const char *name = blamed->variable, *side = offset > 0 ? "above" : "below";
    const char *values =
        statement->outcome.source ? quote(job, statement->outcome) : statement->variable;
    text message = {0};
    text_append(job, &message, "The prior of %s is far from the data. ", name);
    if (blamed == statement)
        text_append(job, &message, "Its values lie well %s the centre of %s", side,
                    cite(job, blamed));
    else if (statement->has_scalar_intercept && !statement->is_noncentred)
        text_append(job, &message, "The values of %s put %s near %s, but %s holds it near %s",
                    values, name, rounded(job, median_value(sample_of(q, blamed), 0) + offset),
                    cite(job, blamed), rounded(job, median_value(sample_of(q, blamed), 0)));
    else
        text_append(
            job, &message,
            "The values of %s lie well %s where the model centres them, but %s holds %s back",
            values, side, cite(job, blamed), name);
    text_append(job, &message, ", so %s grows to cover the gap.",
                statement->scale ? statement->scale : "their scale");
    report(q, blamed, text_string(&message),
           job_format(job, "Check the units. Then %s, or standardize the data.",
                      blamed == statement ? "give that prior a mean that is a parameter"
                                          : "centre that prior on the data's scale and widen it"));
}

/* The first rows may be one-sided only because the data are sorted, so this test can only clear a
 * statement. */
static bool first_rows_lean(const conflict_search *q, const density_statement *observed) {
    size_t count;
    double offset;
    const density_element *first =
        q->probe->list_rows(q->probe, observed, false, q->rows[0], &count);
    return lean(first, count, &offset) != 0;
}

static void check_lean(conflict_search *q, const density_statement *statement) {
    const density_statement *intercept = statement->intercept;
    const draws_variable *variable = variable_of(q, statement);
    bool has_own_centre =
        statement->has_fixed_location && !statement->is_noncentred && !statement->is_observed;
    if (!statement->learns_scale || !(intercept || has_own_centre) ||
        (!intercept && variable && isfinite(variable->lower) + isfinite(variable->upper)) ||
        (intercept && !may_be_held(q, intercept)) ||
        (statement->is_observed && !first_rows_lean(q, statement)))
        return;
    double ratios[DRAW_COUNT], offsets[DRAW_COUNT];
    for (size_t d = 0, level_count = 0; d < DRAW_COUNT; d++) {
        size_t count = sample_of(q, statement)->count;
        const density_element *elements = sample_of(q, statement)->elements[d];
        if (statement->is_observed)
            elements = q->probe->list_rows(q->probe, statement, true, q->rows[d], &count);
        ratios[d] = lean(elements, count, &offsets[d]);
        if (ratios[d] == 0 && ++level_count > DRAW_COUNT / 2)
            return;
    }
    if (!(fabs(median(ratios)) > (intercept ? 1 : 2)))
        return;
    if (!intercept || !sample_of(q, intercept)->is_blamed)
        report_lean(q, statement, median(offsets));
    for (size_t s = 0; statement->scale && s < q->probe->statement_count; s++) {
        const char *name = q->probe->statements[s].variable;
        q->samples[s].is_excused |= name && strcmp(name, statement->scale) == 0;
    }
}

void conflicts_find(job *job, prior_probe *probe, size_t row_size, const draws *draws,
                    verdict *verdict) {
    const density_statement *first = probe->statements;
    size_t count = probe->statement_count, prior_count = 0;
    for (size_t s = 0; s < count; s++)
        prior_count += !first[s].is_observed;
    if (prior_count == 0 || draws->chain_count * draws->length < DRAW_COUNT)
        return;
    conflict_search q = {job, probe, draws, .samples = JOB_ARRAY(job, statement_sample, count)};
    read_rows(&q, row_size);
    for (size_t d = 0; d < DRAW_COUNT; d++)
        list_priors(&q, d);
    for (size_t s = 0; s < count; s++)
        check_lean(&q, &first[s]);
    for (size_t s = 0; s < count && q.found.count < MOST_CAUTIONS; s++)
        if (!q.samples[s].is_blamed && !q.samples[s].is_excused)
            check_tails(&q, &first[s]);
    LIST_PUSH_ALL(job, verdict->cautions, q.found.items, MIN(q.found.count, MOST_CAUTIONS));
}
