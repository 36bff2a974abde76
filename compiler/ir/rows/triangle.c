#include "compiler/ir/rows/triangle.h"

#include "base/vector.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 128 };

/* Applies the Householder reflection that folds column j of a block into row j of a triangle (Golub
 * and Van Loan, Matrix Computations, 5.1). The block is column-major, and padded with zeros. */
VECTORISED static void fold_column(double *triangle_row, double *block, size_t rows, size_t j,
                                   size_t columns) {
    double *x = block + j * BLOCK_ROWS, largest = 0, squares = 0;
    for (size_t i = 0; i < rows; i++)
        largest = MAX(fabs(x[i]), largest);
    if (largest == 0)
        return;
    for (size_t i = 0; i < rows; i++)
        squares += (x[i] / largest) * (x[i] / largest);
    double head = triangle_row[j], norm = -copysign(hypot(head, largest * sqrt(squares)), head);
    double strength = (norm - head) / norm;
    for (size_t i = 0; i < rows; i++)
        x[i] /= head - norm;
    triangle_row[j] = norm;
    for (size_t k = j + 1; k < columns; k++) {
        double *y = block + k * BLOCK_ROWS;
        double along = strength * (triangle_row[k] + vector_dot(x, y, vector_stride(rows)));
        triangle_row[k] -= along;
        vector_add_scaled(y, -along, x, vector_stride(rows));
    }
}

/* Lists the rows group by group; starts gets where each group begins, and the end. */
static size_t *sort_by_group(job *job, const row_grouping *groups, size_t **starts) {
    size_t *order = JOB_BLOCK(job, size_t, groups->group.count);
    size_t *next = JOB_ZEROED_BLOCK(job, size_t, groups->count + 2);
    for (size_t row = 0; row < groups->group.count; row++)
        next[ir_column_index_at(&groups->group, row) + 2]++;
    for (size_t g = 2; g < groups->count + 2; g++)
        next[g] += next[g - 1];
    for (size_t row = 0; row < groups->group.count; row++)
        order[next[ir_column_index_at(&groups->group, row) + 1]++] = row;
    *starts = next;
    return order;
}

static reduced_rows reduced_new(job *job, size_t most_rows, size_t column_count) {
    size_t size = most_rows * column_count;
    return (reduced_rows){JOB_ZEROED_BLOCK(job, double, size), JOB_BLOCK(job, ir_scalar, most_rows),
                          0};
}

/* A row whose diagonal is zero was never touched. */
static void keep_rows(reduced_rows *into, const double *triangle, size_t first, size_t end,
                      size_t column_count, size_t sample) {
    for (size_t j = first; j < end; j++) {
        if (triangle[j * column_count + j] == 0)
            continue;
        memcpy(into->values + into->count * column_count, triangle + j * column_count,
               column_count * sizeof(double));
        into->samples[into->count++].integer = (int64_t)sample;
    }
}

void triangle_reduce(job *job, const ir_column *columns, size_t column_count, size_t local_count,
                     const ir_column *weights, const row_grouping *groups, reduced_rows *grouped,
                     reduced_rows *pooled) {
    size_t *starts, *order = sort_by_group(job, groups, &starts);
    double *triangle = JOB_ARRAY(job, double, column_count *column_count);
    double *block = JOB_BLOCK(job, double, column_count *BLOCK_ROWS);
    *grouped = reduced_new(job, groups->count * local_count, column_count);
    *pooled = reduced_new(job, column_count - local_count, column_count);
    for (size_t g = 0; g < groups->count; g++) {
        memset(triangle, 0, local_count * column_count * sizeof *triangle);
        for (size_t first = starts[g]; first < starts[g + 1]; first += BLOCK_ROWS) {
            size_t rows = MIN(BLOCK_ROWS, starts[g + 1] - first);
            for (size_t i = 0; i < rows; i++) {
                double scale = sqrt(fabs(ir_column_at(weights, order[first + i]).real));
                for (size_t j = 0; j < column_count; j++)
                    block[j * BLOCK_ROWS + i] =
                        scale * ir_column_at(&columns[j], order[first + i]).real;
            }
            for (size_t j = 0; j < column_count; j++)
                vector_fill(block + j * BLOCK_ROWS + rows, vector_stride(rows) - rows, 0);
            for (size_t j = 0; j < column_count; j++)
                fold_column(triangle + j * column_count, block, rows, j, column_count);
        }
        keep_rows(grouped, triangle, 0, local_count, column_count, order[starts[g]]);
    }
    keep_rows(pooled, triangle, local_count, column_count, column_count, 0);
    job_block_free(job, block);
    job_block_free(job, starts);
    job_block_free(job, order);
}
