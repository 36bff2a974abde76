#include "runtime/sparse/dense_rows.h"

#include "base/blas.h"

#include <cblas.h>
#include <string.h>

enum { LEAST_FACTORS = 24 };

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

void dense_rows_list_columns(job *job, dense_rows *dense, size_t unknown_count) {
    if (dense->rows.count == 0)
        return;
    blas_require(job);
    int *column_of = dense->column_of = JOB_ARRAY(job, int, unknown_count + 1);
    for (const dense_row *row = dense->rows.items; row < dense->rows.items + dense->rows.count;
         row++)
        for (const latent_entry *entry = row->first; entry < row->end; entry++)
            column_of[entry->unknown] = true;
    for (size_t k = 0; k < unknown_count; k++)
        if (column_of[k]) {
            column_of[k] = (int)dense->columns.count;
            LIST_PUSH(job, dense->columns, (latent_entry){.unknown = (int32_t)k});
        }
    column_of[unknown_count] = (int)dense->columns.count;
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
                               .slope_number = row->slope_number * weights[row->slope]};
    return made;
}

size_t dense_rows_scratch_count(const dense_rows *dense) {
    size_t width = dense->columns.count + 1;
    return (2 * dense->rows.count + width) * width;
}

double dense_rows_cost(const dense_rows *dense) {
    double width = (double)dense->columns.count;
    return (double)dense->rows.count * width * (6 + 2 * width / FACTOR_BLAS_SPEED) +
           2 * width * width;
}

void dense_rows_add(const dense_rows *dense, const double *weights, double *scratch, double *cells,
                    double *linear) {
    size_t count = dense->rows.count, width = dense->columns.count + 1;
    if (count == 0)
        return;
    double *plain = memset(scratch, 0, count * width * sizeof *scratch);
    double *weighted = plain + count * width, *product = weighted + count * width;
    for (size_t r = 0; r < count; r++) {
        const dense_row *row = &dense->rows.items[r];
        for (const latent_entry *entry = row->first; entry < row->end; entry++)
            plain[r * width + (size_t)dense->column_of[entry->unknown]] +=
                entry->number * weights[entry->factor];
        double curvature = row->curvature_number * weights[row->curvature];
        for (size_t j = 0; j < width; j++)
            weighted[r * width + j] = curvature * plain[r * width + j];
        weighted[r * width + width - 1] += row->slope_number * weights[row->slope];
    }
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, (int)width, (int)width, (int)count, 1,
                weighted, (int)width, plain, (int)width, 0, product, (int)width);
    const int *place = dense->places;
    for (size_t j = 0; j + 1 < width; j++) {
        for (size_t i = j; i + 1 < width; i++)
            cells[*place++] -= product[j * width + i];
        if (linear)
            linear[dense->ranks[dense->columns.items[j].unknown]] += product[j * width + width - 1];
    }
}
