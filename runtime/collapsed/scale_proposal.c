/* Most proposals are independent draws from a mixture. Its main part is a multivariate Student's t,
 * stretched differently on the two sides of each median, since the logarithm of a weakly determined
 * scale is skewed. Each other part throws one element far, and draws the rest from their margins.
 * The Hastings ratio is that of the whole mixture, so a neck that warm-up never saw is left as
 * readily as it is entered. The other proposals are short steps, for where the mixture fits badly.
 */
#include "runtime/collapsed/scale_proposal.h"

#include "base/scratch.h"
#include "runtime/chain/metric_matrix.h"
#include "runtime/chain/student_t.h"

#include <float.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>

#define FREEDOM 7.0
#define SHORT_SHARE 0.06
/* A far throw is a Cauchy, since a vague prior's neck is hundreds long. Its share is the least, and
 * more for a wider margin. */
#define FAR_FREEDOM 1.0
#define FAR_WIDTH 2.0
#define LEAST_FAR_SHARE 0.015
#define MOST_FAR_SHARE 0.12
#define FAR_SHARE_A_WIDTH 0.5
#define SHORT_STEP 1.2
#define MOST_BEND 0.6
/* The width, over the mean distance from the median, that suits a normal best. */
#define WIDTH_A_DEVIATION 1.2
/* The draws that an earlier width counts for, and likewise a correlation of zero. */
#define EARLIER_DRAWS 6.0
#define UNCORRELATED_DRAWS 60.0

scale_proposal scale_proposal_new(job *job, const size_t *elements, size_t count) {
    metric identity = metric_new(job, count, 0);
    scale_proposal made = {count, elements, .correlation = JOB_KEEP(job, identity)};
    for (size_t side = 0; side < 2; side++)
        vector_fill(made.widths[side], count, 1);
    return made;
}

/* The wider a margin, the more its tail is bent out, as a neck's density falls only slowly. */
static double bend_of(double width) {
    return fmin(width, MOST_BEND);
}

static double value_of(const scale_proposal *p, size_t j, double score) {
    double width = p->widths[score > 0][j];
    return p->centre[j] + width * sinh(bend_of(width) * score) / bend_of(width);
}

static double score_of(const scale_proposal *p, size_t j, double value) {
    double width = p->widths[value > p->centre[j]][j];
    return asinh(bend_of(width) * (value - p->centre[j]) / width) / bend_of(width);
}

typedef struct {
    job *job;
    scale_proposal *proposal;
    const window *draws;
} proposal_fit;

static double drawn_value(const proposal_fit *f, size_t draw, size_t j) {
    return window_position(f->draws, draw)[f->proposal->elements[j]];
}

static void fit_margin(const proposal_fit *f, size_t j, double *values, size_t total) {
    scale_proposal *p = f->proposal;
    for (size_t i = 0; i < total; i++)
        values[i] = drawn_value(f, i, j);
    p->centre[j] = gsl_stats_median(values, 1, total);
    double distances[2] = {0};
    for (size_t i = 0; i < total; i++)
        distances[values[i] > p->centre[j]] += fabs(values[i] - p->centre[j]);
    for (size_t side = 0; side < 2; side++)
        p->widths[side][j] =
            (WIDTH_A_DEVIATION * distances[side] + EARLIER_DRAWS * p->widths[side][j]) /
            ((double)total / 2 + EARLIER_DRAWS);
}

static void fit(job *scratch, void *context) {
    const proposal_fit *f = context;
    scale_proposal *p = f->proposal;
    size_t total = window_draw_count(f->draws), stride = vector_stride(p->count);
    double *values = JOB_ARRAY(scratch, double, total);
    for (size_t j = 0; j < p->count; j++)
        fit_margin(f, j, values, total);
    double *products = vectors_new(scratch, p->count, stride);
    double *rows = vectors_new(scratch, p->count, stride);
    for (size_t i = 0; i < total; i++) {
        hyper_vector scores = {0};
        for (size_t j = 0; j < p->count; j++)
            scores[j] = score_of(p, j, drawn_value(f, i, j));
        for (size_t j = 0; j < p->count; j++)
            vector_add_scaled(products + j * stride, scores[j], scores, stride);
    }
    for (size_t j = 0; j < p->count; j++)
        for (size_t k = 0; k < p->count; k++)
            rows[j * stride + k] = j == k
                                       ? 1
                                       : products[j * stride + k] /
                                             sqrt((products[j * stride + j] + UNCORRELATED_DRAWS) *
                                                  (products[k * stride + k] + UNCORRELATED_DRAWS));
    const metric *correlation = metric_of_covariance(f->job, rows, p->count);
    p->correlation = correlation ? correlation : p->correlation;
}

void scale_proposal_fit(job *job, scale_proposal *proposal, const window *draws) {
    if (proposal->count > 0)
        scratch_run(job, fit, &(proposal_fit){job, proposal, draws});
}

static double far_share(const scale_proposal *p, size_t j) {
    double width = fmax(p->widths[0][j], p->widths[1][j]);
    return fmin(LEAST_FAR_SHARE + FAR_SHARE_A_WIDTH * width, MOST_FAR_SHARE) /
           sqrt((double)p->count);
}

static double density_of_scores(const scale_proposal *p, const double *scores) {
    hyper_vector whitened = {0};
    metric_whiten(p->correlation, (hyper_vector){0}, scores, whitened);
    double square = vector_dot(whitened, whitened, vector_stride(p->count));
    return exp(student_t_log_standard(p->count, FREEDOM, square) -
               metric_log_volume(p->correlation));
}

static double log_density(const scale_proposal *p, const double *place) {
    hyper_vector scores = {0};
    double volume = 1, margins = 1, far = 0, main_share = 1;
    for (size_t j = 0; j < p->count; j++) {
        scores[j] = score_of(p, j, place[j]);
        double width = p->widths[place[j] > p->centre[j]][j];
        double slope = width * cosh(bend_of(width) * scores[j]);
        double margin = gsl_ran_tdist_pdf(scores[j], FREEDOM) / slope;
        double thrown =
            gsl_ran_tdist_pdf((place[j] - p->centre[j]) / FAR_WIDTH, FAR_FREEDOM) / FAR_WIDTH;
        far = far * margin + margins * far_share(p, j) * thrown;
        margins *= margin;
        volume *= slope;
        main_share -= far_share(p, j);
    }
    return log(main_share * density_of_scores(p, scores) / volume + far);
}

double scale_proposal_draw(const scale_proposal *p, const double *from, random_stream *random,
                           double *to) {
    hyper_vector normals = {0}, scores = {0};
    random_fill_normal(random, normals, p->count);
    metric_colour(p->correlation, normals, scores);
    if (random_uniform(random) < SHORT_SHARE) {
        for (size_t j = 0; j < p->count; j++)
            to[j] = from[j] + SHORT_STEP / sqrt((double)p->count) * scores[j] *
                                  (p->widths[0][j] + p->widths[1][j]) / 2;
        return 0;
    }
    size_t far = 0;
    for (double left = random_uniform(random); far < p->count; far++)
        if ((left -= far_share(p, far)) < 0)
            break;
    double stretch = student_t_stretch(random, FREEDOM);
    for (size_t j = 0; j < p->count; j++)
        if (far == p->count)
            to[j] = value_of(p, j, stretch * scores[j]);
        else if (j == far)
            to[j] = p->centre[j] + FAR_WIDTH * student_t_stretch(random, FAR_FREEDOM) * normals[j];
        else
            to[j] = value_of(p, j, student_t_stretch(random, FREEDOM) * normals[j]);
    return log_density(p, from) - log_density(p, to);
}

void scale_proposal_transfer(archive *archive, scale_proposal *p) {
    for (size_t j = 0; j < p->count; j++) {
        archive_real_within(archive, &p->centre[j], -DBL_MAX, DBL_MAX);
        for (size_t side = 0; side < 2; side++)
            archive_real_within(archive, &p->widths[side][j], DBL_MIN, DBL_MAX);
    }
    if (p->count == 0)
        return;
    p->correlation = metric_transfer(archive, p->correlation, p->count);
    archive_require(archive, p->correlation && p->correlation->dimension == p->count);
}
