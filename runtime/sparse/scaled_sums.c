#include "runtime/sparse/scaled_sums.h"

#include "base/scratch.h"

struct sum_term {
    int scale, place;
    double number;
};

static bool matches_scale(const void *items, size_t number, const void *key) {
    return sum_scales_match(((const sum_scale *)items)[number], *(const sum_scale *)key);
}

void sum_terms_add(job *scratch, sum_terms *terms, sum_scale scale, int place, double number) {
    uint64_t hash = hash_mix(hash_mix(hash_mix(0, (uint64_t)scale.first), (uint64_t)scale.second),
                             (uint64_t)scale.third);
    size_t found =
        hash_find(&terms->scale_numbers, hash, matches_scale, terms->scales.items, &scale);
    if (found == HASH_ABSENT) {
        hash_add(scratch, &terms->scale_numbers, hash, found = terms->scales.count);
        LIST_PUSH(scratch, terms->scales, scale);
    }
    if (terms->count == terms->capacity) {
        terms->capacity = 2 * terms->capacity + 64;
        terms->items =
            job_block_resize(scratch, terms->items, terms->capacity, sizeof *terms->items);
    }
    terms->items[terms->count++] = (struct sum_term){(int)found, place, number};
}

scaled_sums scaled_sums_of(job *job, const sum_terms *terms, const int *places) {
    size_t count = terms->scales.count;
    uint32_t *starts = JOB_ARRAY(job, uint32_t, count + 2);
    int *sorted_places = JOB_ARRAY(job, int, terms->count);
    double *numbers = JOB_ARRAY(job, double, terms->count);
    for (size_t k = 0; k < terms->count; k++)
        starts[terms->items[k].scale + 2]++;
    for (size_t k = 0; k < count; k++)
        starts[k + 2] += starts[k + 1];
    for (size_t k = 0; k < terms->count; k++) {
        struct sum_term term = terms->items[k];
        uint32_t at = starts[term.scale + 1]++;
        sorted_places[at] = places ? places[term.place] : term.place;
        numbers[at] = term.number;
    }
    return (scaled_sums){count, job_copy(job, terms->scales.items, count, sizeof(sum_scale)),
                         starts, sorted_places, numbers};
}

typedef struct {
    job *job;
    scaled_sums sums;
    const double *weights;
    size_t first_fixed;
} fixing;

static void fix(job *scratch, void *context) {
    fixing *f = context;
    const scaled_sums *from = &f->sums;
    sum_terms terms = {0};
    int last_place = 0;
    for (size_t k = 0; k < from->scale_count; k++) {
        sum_scale scale = from->scales[k];
        bool is_fixed = (size_t)scale.first >= f->first_fixed;
        double weight = is_fixed ? f->weights[scale.first] : 1;
        scale.first = is_fixed ? 0 : scale.first;
        for (uint32_t at = from->starts[k]; at < from->starts[k + 1]; at++) {
            sum_terms_add(scratch, &terms, scale, from->places[at], weight * from->numbers[at]);
            last_place = MAX(last_place, from->places[at]);
        }
    }
    scaled_sums sorted = scaled_sums_of(scratch, &terms, NULL);
    /* For each place, one more than the number of its latest merged term. */
    size_t *latest = JOB_ARRAY(scratch, size_t, (size_t)last_place + 1);
    terms.items = job_block_resize(scratch, terms.items, terms.count + 1, sizeof *terms.items);
    terms.count = 0;
    for (size_t k = 0; k < sorted.scale_count; k++) {
        size_t first = terms.count;
        for (uint32_t at = sorted.starts[k]; at < sorted.starts[k + 1]; at++) {
            int place = sorted.places[at];
            if (latest[place] <= first) {
                terms.items[terms.count] = (struct sum_term){(int)k, place, 0};
                latest[place] = ++terms.count;
            }
            terms.items[latest[place] - 1].number += sorted.numbers[at];
        }
    }
    f->sums = scaled_sums_of(f->job, &terms, NULL);
}

scaled_sums scaled_sums_fix(job *job, const scaled_sums *sums, const double *weights,
                            size_t first_fixed) {
    fixing f = {job, *sums, weights, first_fixed};
    scratch_run(job, fix, &f);
    return f.sums;
}

void scaled_sums_add(const scaled_sums *sums, const double *weights, double *vector) {
    const int *places = sums->places;
    const double *numbers = sums->numbers;
    for (size_t k = 0, at = 0; k < sums->scale_count; k++) {
        double weight = sum_scale_value(sums->scales[k], weights);
        for (size_t end = sums->starts[k + 1]; at < end; at++)
            vector[places[at]] += weight * numbers[at];
    }
}

double scaled_sums_cost(const scaled_sums *sums) {
    return 8 * (double)sums->scale_count + 3 * (double)sums->starts[sums->scale_count];
}
