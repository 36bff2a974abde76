/* An entry of the precision with both unknowns inside is part of the matrix. One with a single
 * unknown inside joins the row of the product for that unknown and that entry's scale. Most of a
 * sweep's algebra is this product, so its rows are sorted by length and summed several at a time
 * (Kreutzer, Hager, Wellein, Fehske and Bishop, 2014). */
#include "runtime/sparse/restriction.h"

#include "base/scratch.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int unknown;
    size_t previous; /* In its row, plus one. */
    double number;
} coupled_entry;

typedef struct {
    int rank;
    size_t length, latest; /* The latter is the number of its last entry, plus one. */
} coupled_row;

typedef struct {
    job *job, *scratch;
    const gathered_sums *sums;
    const int *ranks;
    sum_terms matrix, linear, coupling;
    coupled_entry *entries;
    size_t entry_count;
    LIST(coupled_row) rows;
    size_t *row_of; /* For each rank, its latest row plus one. */
    restriction made;
} restrictor;

static int longest_first(const void *first, const void *second) {
    const coupled_row *a = first, *b = second;
    return a->length != b->length ? (a->length < b->length ? 1 : -1) : a->rank - b->rank;
}

static void add_entry(restrictor *r, size_t first_row, int rank, int unknown, double number) {
    if (r->row_of[rank] <= first_row) {
        LIST_PUSH(r->scratch, r->rows, (coupled_row){.rank = rank});
        r->row_of[rank] = r->rows.count;
    }
    coupled_row *row = &r->rows.items[r->row_of[rank] - 1];
    r->entries[r->entry_count++] = (coupled_entry){unknown, row->latest, number};
    row->latest = r->entry_count;
    row->length++;
}

/* The scales differ, so the coupling's terms keep the order of the rows. */
static void divide_scale(restrictor *r, size_t k) {
    const scaled_sums *matrix = &r->sums->matrix;
    size_t first_row = r->rows.count;
    for (uint32_t at = matrix->starts[k]; at < matrix->starts[k + 1]; at++) {
        int i = r->sums->pattern.rows[matrix->places[at]], j = r->sums->columns[matrix->places[at]];
        if (r->ranks[i] >= 0 && r->ranks[j] >= 0)
            sum_terms_add(r->scratch, &r->matrix, matrix->scales[k],
                          factor_place(r->made.assembly.plan, r->ranks[i], r->ranks[j]),
                          matrix->numbers[at]);
        else if (r->ranks[i] >= 0)
            add_entry(r, first_row, r->ranks[i], j, -matrix->numbers[at]);
        else if (r->ranks[j] >= 0)
            add_entry(r, first_row, r->ranks[j], i, -matrix->numbers[at]);
    }
    if (r->rows.count > first_row)
        qsort(r->rows.items + first_row, r->rows.count - first_row, sizeof(coupled_row),
              longest_first);
    for (size_t row = first_row; row < r->rows.count; row++)
        sum_terms_add(r->scratch, &r->coupling, matrix->scales[k], r->rows.items[row].rank, 0);
}

static void keep_linear(restrictor *r) {
    const scaled_sums *linear = &r->sums->linear;
    for (size_t k = 0; k < linear->scale_count; k++)
        for (uint32_t at = linear->starts[k]; at < linear->starts[k + 1]; at++)
            if (r->ranks[linear->places[at]] >= 0)
                sum_terms_add(r->scratch, &r->linear, linear->scales[k],
                              r->ranks[linear->places[at]], linear->numbers[at]);
}

static void lay_out_slices(restrictor *r) {
    size_t count = r->made.slice_count = (r->rows.count + WIDE_LANES - 1) / WIDE_LANES;
    size_t *starts = JOB_ARRAY(r->job, size_t, count + 1);
    for (size_t row = 0; row < r->rows.count; row++) {
        size_t *slice = starts + row / WIDE_LANES;
        slice[1] = MAX(slice[1], slice[0] + WIDE_LANES * r->rows.items[row].length);
    }
    int *unknowns = JOB_ARRAY(r->job, int, starts[count]);
    double *numbers = vectors_new(r->job, 1, starts[count]);
    for (size_t row = 0; row < r->rows.count; row++) {
        size_t at = starts[row / WIDE_LANES] + row % WIDE_LANES;
        for (size_t e = r->rows.items[row].latest; e; e = r->entries[e - 1].previous) {
            unknowns[at] = r->entries[e - 1].unknown;
            numbers[at] = r->entries[e - 1].number;
            at += WIDE_LANES;
        }
    }
    r->made.slice_starts = starts;
    r->made.unknowns = unknowns;
    r->made.numbers = numbers;
}

static void build(job *scratch, void *context) {
    restrictor *r = context;
    const scaled_sums *matrix = &r->sums->matrix;
    assembly *own = &r->made.assembly;
    r->scratch = scratch;
    r->entries = JOB_BLOCK(scratch, coupled_entry, (size_t)matrix->starts[matrix->scale_count] + 1);
    r->row_of = JOB_ARRAY(scratch, size_t, own->plan->count);
    for (size_t k = 0; k < matrix->scale_count; k++)
        divide_scale(r, k);
    keep_linear(r);
    lay_out_slices(r);
    own->matrix = scaled_sums_of(r->job, &r->matrix, NULL);
    own->linear = scaled_sums_of(r->job, &r->linear, NULL);
    r->made.coupling = scaled_sums_of(r->job, &r->coupling, NULL);
    own->cost = own->form->factor_cost + scaled_sums_cost(&own->matrix);
    r->made.cost =
        own->cost + own->plan->factor_cost + 2 * (double)r->made.slice_starts[r->made.slice_count];
}

restriction restriction_new(job *job, const latent_form *form, const gathered_sums *sums,
                            const factor_plan *plan, const int *ranks) {
    restrictor r = {job, .sums = sums, .ranks = ranks, .made.assembly = {form, .plan = plan}};
    scratch_run(job, build, &r);
    return r.made;
}

VECTORISED void restriction_couple(const restriction *r, const double *unknowns, double *coupled) {
    const double *x = unknowns;
    for (size_t slice = 0; slice < r->slice_count; slice++) {
        lanes low = {0}, high = {0};
        for (size_t at = r->slice_starts[slice]; at < r->slice_starts[slice + 1];
             at += WIDE_LANES) {
            const int *k = r->unknowns + at;
            low += LANES(r->numbers, at) * (lanes){x[k[0]], x[k[1]], x[k[2]], x[k[3]]};
            high +=
                LANES(r->numbers, at + VECTOR_LANES) * (lanes){x[k[4]], x[k[5]], x[k[6]], x[k[7]]};
        }
        LANES(coupled, slice * WIDE_LANES) = low;
        LANES(coupled, slice * WIDE_LANES + VECTOR_LANES) = high;
    }
}

void restriction_set_linear(const restriction *r, const double *weights, const double *coupled,
                            double *linear) {
    scaled_sums coupling = r->coupling;
    coupling.numbers = coupled;
    memset(linear, 0, r->assembly.plan->count * sizeof *linear);
    scaled_sums_add(&r->assembly.linear, weights, linear);
    scaled_sums_add(&coupling, weights, linear);
}
