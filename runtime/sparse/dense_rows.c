#include "runtime/sparse/dense_rows.h"

#include "base/blas.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_FACTORS = 24, BATCH = 64 };

typedef struct {
    int32_t key, index;
} sort_key;

bool dense_rows_want(const latent_entry *first, const latent_entry *end) {
    int32_t seen[LEAST_FACTORS];
    size_t count = 0;
    for (; end - first >= (ptrdiff_t)(LEAST_FACTORS - count) && count < LEAST_FACTORS; first++) {
        size_t same = 0;
        while (same < count && seen[same] != first->factor)
            same++;
        seen[same] = first->factor;
        count += same == count;
    }
    return count == LEAST_FACTORS;
}

static int compare_keys(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1)
                            : (a->index > b->index) - (a->index < b->index);
}

static void order_columns(job *job, dense_rows *dense, size_t unknown_count) {
    sort_key *uses = JOB_ZEROED_BLOCK(job, sort_key, unknown_count + 1);
    for (const dense_row *row = dense->rows.items; row < dense->rows.items + dense->rows.count;
         row++)
        for (const latent_entry *entry = row->first; entry < row->end; entry++)
            uses[entry->unknown] = (sort_key){uses[entry->unknown].key - 1, entry->unknown};
    qsort(uses, unknown_count, sizeof *uses, compare_keys);
    dense->column_of = JOB_ARRAY(job, int, unknown_count + 1);
    for (size_t k = 0; k < unknown_count && uses[k].key < 0; k++) {
        dense->column_of[uses[k].index] = (int)k;
        LIST_PUSH(job, dense->columns, (latent_entry){.unknown = uses[k].index});
    }
    dense->column_of[unknown_count] = (int)dense->columns.count;
    job_block_free(job, uses);
}

static void order_rows(job *job, dense_rows *dense) {
    size_t count = dense->rows.count;
    sort_key *reaches = JOB_ZEROED_BLOCK(job, sort_key, count);
    dense_row *given = JOB_BLOCK(job, dense_row, count);
    for (size_t r = 0; r < count; r++) {
        given[r] = dense->rows.items[r];
        reaches[r].index = (int32_t)r;
        for (const latent_entry *entry = given[r].first; entry < given[r].end; entry++)
            if ((size_t)dense->column_of[entry->unknown] < dense->columns.count)
                reaches[r].key = MAX(reaches[r].key, dense->column_of[entry->unknown] + 1);
    }
    qsort(reaches, count, sizeof *reaches, compare_keys);
    for (size_t r = 0; r < count; r++) {
        dense->rows.items[r] = given[reaches[r].index];
        dense->rows.items[r].reach = (size_t)reaches[r].key;
    }
    job_block_free(job, given);
    job_block_free(job, reaches);
}

void dense_rows_list_columns(job *job, dense_rows *dense, size_t unknown_count) {
    if (dense->rows.count == 0)
        return;
    blas_require(job);
    order_columns(job, dense, unknown_count);
    order_rows(job, dense);
}

void dense_rows_place(job *job, dense_rows *dense, const factor_plan *plan) {
    size_t count = dense->columns.count;
    const latent_entry *columns = dense->columns.items;
    int *next = dense->places = JOB_ARRAY(job, int, count *(count + 1) / 2);
    dense->ranks = plan->ranks;
    for (size_t j = 0; j < count; j++)
        for (size_t i = j; i < count; i++)
            *next++ = factor_place(plan, plan->ranks[columns[i].unknown],
                                   plan->ranks[columns[j].unknown]);
}

dense_rows dense_rows_fix(job *job, const dense_rows *dense, const double *weights,
                          size_t first_fixed) {
    dense_rows made = *dense;
    made.rows.items = job_copy(job, dense->rows.items, dense->rows.count, sizeof(dense_row));
    for (dense_row *row = made.rows.items; row < made.rows.items + made.rows.count; row++)
        if ((size_t)row->curvature >= first_fixed)
            *row = (dense_row){row->first, row->end,
                               .curvature_number = row->curvature_number * weights[row->curvature],
                               .slope_number = row->slope_number * weights[row->slope],
                               .reach = row->reach};
    return made;
}

size_t dense_rows_scratch_count(const dense_rows *dense) {
    size_t width = dense->columns.count + 1;
    return (BATCH + 2 + width) * width;
}

double dense_rows_cost(const dense_rows *dense) {
    double width = (double)dense->columns.count, cost = 2 * width * width;
    for (size_t r = 0; r < dense->rows.count; r++) {
        double reach = (double)dense->rows.items[r].reach;
        cost += reach * (6 + reach / FACTOR_BLAS_SPEED);
    }
    return cost;
}

typedef struct {
    const dense_rows *dense;
    const double *weights;
    double *row, *scaled; /* One row with its constant, and a batch times its curvatures' roots. */
    double *gradient, *precision;
} dense_sums;

VECTORISED static void scale_row(const dense_sums *s, const dense_row *row, double curvature,
                                 size_t reach, double *restrict scaled) {
    const int *column_of = s->dense->column_of;
    double *plain = s->row, *restrict gradient = s->gradient;
    double *constant = plain + s->dense->columns.count;
    memset(plain, 0, reach * sizeof *plain);
    *constant = 0;
    for (const latent_entry *entry = row->first; entry < row->end; entry++)
        plain[column_of[entry->unknown]] += entry->number * s->weights[entry->factor];
    double slope = curvature * *constant + row->slope_number * s->weights[row->slope];
    double root = sqrt(fabs(curvature));
    for (size_t j = 0; j < reach; j++) {
        gradient[j] += slope * plain[j];
        scaled[j] = root * plain[j];
    }
}

/* The concave rows fill the batch from its start, and any others from its end. */
static void add_batch(const dense_sums *s, const dense_row *rows, size_t count) {
    size_t reach = rows[count - 1].reach, concave = 0, convex = 0;
    for (const dense_row *row = rows; row < rows + count; row++) {
        double curvature = row->curvature_number * s->weights[row->curvature];
        size_t place = curvature > 0 ? count - ++convex : concave++;
        scale_row(s, row, curvature, reach, s->scaled + place * reach);
    }
    int width = (int)s->dense->columns.count;
    if (reach > 0 && concave > 0)
        cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)reach, (int)concave, 1, s->scaled,
                    (int)reach, 1, s->precision, width);
    if (reach > 0 && convex > 0)
        cblas_dsyrk(CblasColMajor, CblasLower, CblasNoTrans, (int)reach, (int)convex, -1,
                    s->scaled + concave * reach, (int)reach, 1, s->precision, width);
}

void dense_rows_add(const dense_rows *dense, const double *weights, double *scratch, double *cells,
                    double *linear) {
    size_t count = dense->rows.count, width = dense->columns.count;
    if (count == 0)
        return;
    double *gradient = scratch + (BATCH + 1) * (width + 1);
    dense_sums sums = {dense, weights, scratch, scratch + width + 1, gradient, gradient + width};
    vector_fill(gradient, width, 0);
    for (size_t j = 0; j < width; j++)
        memset(sums.precision + j * width + j, 0, (width - j) * sizeof *scratch);
    for (size_t first = 0; first < count; first += BATCH)
        add_batch(&sums, dense->rows.items + first, MIN(count - first, BATCH));
    const int *place = dense->places;
    for (size_t j = 0; j < width; j++) {
        for (size_t i = j; i < width; i++)
            cells[*place++] += sums.precision[j * width + i];
        if (linear)
            linear[dense->ranks[dense->columns.items[j].unknown]] += gradient[j];
    }
}
