/* A product c * A * B of two rows adds -c (a_i b_j + a_j b_i) to entry (i, j) of the precision. The
 * entries are gathered one column at a time, from the rows that name its unknown, as in Gustavson's
 * product of sparse matrices (1978). Terms with the same factors are merged, so a normal likelihood
 * costs one term for each entry, however many rows it has. */
#include "runtime/sparse/assembly.h"

#include "base/list.h"
#include "base/scratch.h"

#include <string.h>

/* A term is compared with this many of its entry's latest. One that is missed only costs time. */
enum { MOST_COMPARED = 8 };
#define MOST_TERMS 3e7
/* The pairs of entries that may be visited for each operation that a factorisation may take. */
#define VISITS_AN_OPERATION 20.0

typedef struct {
    const latent_entry *first, *end;
} row_span;

/* An unknown's appearance in one row of a product, with the row that it multiplies. */
typedef struct {
    const latent_entry *others;
    int32_t other_count, weight, factor;
    double number;
} appearance;

typedef struct {
    sum_scale scale;
    int32_t previous;
    double number;
} linked_term;

typedef struct {
    job *job, *scratch;
    const latent_form *form;
    double most_cost;
    size_t *starts; /* Of each unknown's appearances. */
    appearance *appearances;
    double visits, unmerged;
    LIST(linked_term) linked;
    int32_t *latest; /* For each row of the present column, its latest term plus one. */
    LIST(int) rows;
    sum_terms matrix, linear; /* Their places number the pattern's entries, and the unknowns. */
    dense_rows dense;
    const assembly *made;
} assembly_builder;

static size_t first_curvature(const latent_form *form) {
    return vector_stride(form->factor_count);
}

static size_t first_slope(const latent_form *form) {
    return first_curvature(form) + vector_stride(form->predictors.count);
}

static row_span span_of(const latent_rows *rows, size_t row) {
    return (row_span){rows->entries + rows->starts[row], rows->entries + rows->starts[row + 1]};
}

/* With no appearances yet, it only counts them. */
static void add_side(assembly_builder *b, row_span own, row_span other, size_t weight,
                     double number) {
    for (const latent_entry *entry = own.first; entry < own.end; entry++) {
        if ((size_t)entry->unknown == b->form->unknown_count)
            continue;
        if (b->appearances)
            b->appearances[b->starts[entry->unknown + 1]++] =
                (appearance){other.first, (int32_t)(other.end - other.first), (int32_t)weight,
                             entry->factor, number * entry->number};
        else
            b->starts[entry->unknown + 2]++;
    }
}

/* It lists such a row on the first pass. */
static bool is_left_dense(assembly_builder *b, dense_row row) {
    bool is_dense = dense_rows_want(row.first, row.end);
    if (is_dense && !b->appearances)
        LIST_PUSH(b->job, b->dense.rows, row);
    return is_dense;
}

static void add_sides(assembly_builder *b, const latent_entry *one) {
    const latent_form *form = b->form;
    b->visits = b->unmerged = 0;
    for (const latent_product *p = form->products; p < form->products + form->product_count; p++) {
        row_span left = span_of(&form->rows, (size_t)p->left);
        row_span right = span_of(&form->rows, (size_t)p->right);
        bool is_square = p->left == p->right;
        if (is_square && is_left_dense(b, (dense_row){left.first, left.end, p->factor,
                                                      .curvature_number = 2 * p->number}))
            continue;
        add_side(b, left, right, (size_t)p->factor, is_square ? 2 * p->number : p->number);
        if (!is_square)
            add_side(b, right, left, (size_t)p->factor, p->number);
        b->visits += (double)(left.end - left.first) * (double)(right.end - right.first);
    }
    for (size_t r = 0; r < form->predictors.count; r++) {
        row_span row = span_of(&form->predictors, r);
        if (is_left_dense(b, (dense_row){row.first, row.end, (int32_t)(first_curvature(form) + r),
                                         (int32_t)(first_slope(form) + r), .curvature_number = 1,
                                         .slope_number = 1}))
            continue;
        add_side(b, row, row, first_curvature(form) + r, 1);
        add_side(b, row, (row_span){one, one + 1}, first_slope(form) + r, 1);
        b->unmerged += (double)(row.end - row.first) * (double)(row.end - row.first + 3) / 2;
    }
    if (!b->appearances)
        dense_rows_list_columns(b->job, &b->dense, form->unknown_count);
    size_t width = b->dense.columns.count;
    if (width > 0) {
        row_span all = {b->dense.columns.items, b->dense.columns.items + width};
        add_side(b, all, all, LATENT_UNIT_FACTOR, 0);
        b->unmerged += (double)width * (double)(width + 2 * b->dense.rows.count);
    }
}

static bool list_appearances(assembly_builder *b) {
    size_t count = b->form->unknown_count;
    const latent_entry *one = JOB_KEEP(b->scratch, (latent_entry){(int32_t)count, .number = 1});
    b->starts = JOB_ARRAY(b->scratch, size_t, count + 2);
    add_sides(b, one);
    if (b->visits > VISITS_AN_OPERATION * b->most_cost ||
        b->unmerged > fmin(b->most_cost, MOST_TERMS))
        return false;
    for (size_t k = 0; k < count; k++)
        b->starts[k + 2] += b->starts[k + 1];
    b->appearances = JOB_BLOCK(b->scratch, appearance, b->starts[count + 1] + 1);
    add_sides(b, one);
    return true;
}

static inline void link_term(assembly_builder *b, int row, linked_term term, int most_compared) {
    for (int32_t at = b->latest[row]; at && most_compared-- > 0;) {
        linked_term *known = &b->linked.items[at - 1];
        if (sum_scales_match(known->scale, term.scale)) {
            known->number += term.number;
            return;
        }
        at = known->previous;
    }
    if (!(term.previous = b->latest[row]) && (size_t)row < b->form->unknown_count)
        LIST_PUSH(b->scratch, b->rows, row);
    LIST_PUSH(b->scratch, b->linked, term);
    b->latest[row] = (int32_t)b->linked.count;
}

static void close_row(assembly_builder *b, int row, sum_terms *into, int place, double sign) {
    for (int32_t at = b->latest[row]; at; at = b->linked.items[at - 1].previous) {
        const linked_term *term = &b->linked.items[at - 1];
        sum_terms_add(b->scratch, into, term->scale, place, sign * term->number);
    }
    b->latest[row] = 0;
}

static void gather_column(assembly_builder *b, int column) {
    size_t first_row = b->rows.count, count = b->form->unknown_count;
    b->linked.count = 0;
    for (size_t at = b->starts[column]; at < b->starts[column + 1]; at++) {
        appearance own = b->appearances[at];
        int most_compared = (size_t)own.weight < b->form->factor_count ? MOST_COMPARED : 0;
        for (const latent_entry *other = own.others; other < own.others + own.other_count; other++)
            if (other->unknown >= column)
                link_term(b, other->unknown,
                          (linked_term){{own.weight, MIN(own.factor, other->factor),
                                         MAX(own.factor, other->factor)},
                                        .number = own.number * other->number},
                          most_compared);
    }
    for (size_t k = first_row; k < b->rows.count; k++)
        close_row(b, b->rows.items[k], &b->matrix, (int)k, -1);
    close_row(b, (int)count, &b->linear, column, 1);
}

static const assembly *assembly_of(job *job, const latent_form *form, const factor_plan *plan,
                                   scaled_sums matrix, scaled_sums linear, dense_rows dense) {
    double cost = form->factor_cost + scaled_sums_cost(&matrix) + dense_rows_cost(&dense) +
                  (double)factor_cell_count(plan);
    return JOB_KEEP(job, (assembly){form, plan, matrix, linear, dense, cost});
}

/* Returns false if the terms are too many. */
static bool gather(assembly_builder *b, sparse_pattern *pattern) {
    size_t count = b->form->unknown_count;
    if (!list_appearances(b))
        return false;
    int *starts = JOB_ARRAY(b->scratch, int, count + 1);
    b->latest = JOB_ARRAY(b->scratch, int32_t, count + 1);
    for (size_t column = 0; column < count; column++) {
        gather_column(b, (int)column);
        starts[column + 1] = (int)b->rows.count;
        if ((double)b->matrix.count > fmin(b->most_cost, MOST_TERMS))
            return false;
    }
    job_block_free(b->scratch, b->appearances);
    *pattern = (sparse_pattern){count, starts, b->rows.items};
    return true;
}

bool assembly_gather(job *scratch, const latent_form *form, double most_cost,
                     gathered_sums *gathered) {
    assembly_builder b = {scratch, scratch, form, .most_cost = most_cost};
    if (!gather(&b, &gathered->pattern) || b.dense.rows.count > 0)
        return false;
    int *columns = JOB_ARRAY(scratch, int, b.rows.count);
    for (size_t column = 0, at = 0; column < form->unknown_count; column++)
        while ((int)at < gathered->pattern.starts[column + 1])
            columns[at++] = (int)column;
    gathered->columns = columns;
    gathered->matrix = scaled_sums_of(scratch, &b.matrix, NULL);
    gathered->linear = scaled_sums_of(scratch, &b.linear, NULL);
    job_block_free(scratch, b.matrix.items);
    return true;
}

static void build(job *scratch, void *context) {
    assembly_builder *b = context;
    size_t count = b->form->unknown_count;
    b->scratch = scratch;
    sparse_pattern pattern;
    if (!gather(b, &pattern))
        return;
    const factor_plan *plan =
        b->rows.count ? factor_plan_new(b->job, scratch, pattern, b->most_cost) : NULL;
    if (!plan)
        return;
    int *places = JOB_ARRAY(scratch, int, b->rows.count);
    for (size_t column = 0; column < count; column++)
        for (int at = pattern.starts[column]; at < pattern.starts[column + 1]; at++)
            places[at] = factor_place(plan, plan->ranks[b->rows.items[at]], plan->ranks[column]);
    dense_rows_place(b->job, &b->dense, plan);
    b->made = assembly_of(b->job, b->form, plan, scaled_sums_of(b->job, &b->matrix, places),
                          scaled_sums_of(b->job, &b->linear, plan->ranks), b->dense);
}

const assembly *assembly_new(job *job, const latent_form *form, double most_cost) {
    assembly_builder b = {job, .form = form, .most_cost = most_cost};
    scratch_run(job, build, &b);
    return b.made;
}

const assembly *assembly_freeze(job *job, const assembly *source, const assembly_values *values) {
    size_t kept = source->form->factor_count;
    return assembly_of(job, source->form, source->plan,
                       scaled_sums_fix(job, &source->matrix, values->weights, kept),
                       scaled_sums_fix(job, &source->linear, values->weights, kept),
                       dense_rows_fix(job, &source->dense, values->weights, kept));
}

assembly_values assembly_values_new(job *job, const assembly *assembly) {
    const latent_form *form = assembly->form;
    size_t stride = vector_stride(form->predictors.count);
    double *weights = vectors_new(job, 1, first_slope(form) + stride);
    return (assembly_values){weights,
                             weights + first_curvature(form),
                             weights + first_slope(form),
                             vectors_new(job, 1, stride),
                             vectors_new(job, 1, form->scratch_size),
                             vectors_new(job, 1, dense_rows_scratch_count(&assembly->dense))};
}

void assembly_set_hyperparameters(const assembly *assembly, const assembly_values *values,
                                  const double *position) {
    assembly->form->compute_factors(assembly->form, position, values->weights, values->scratch);
}

void assembly_add_up(const assembly *assembly, const assembly_values *values, double *cells,
                     double *linear) {
    memset(cells, 0, factor_cell_count(assembly->plan) * sizeof *cells);
    scaled_sums_add(&assembly->matrix, values->weights, cells);
    if (linear) {
        memset(linear, 0, assembly->plan->count * sizeof *linear);
        scaled_sums_add(&assembly->linear, values->weights, linear);
    }
    dense_rows_add(&assembly->dense, values->weights, values->dense_scratch, cells, linear);
}
