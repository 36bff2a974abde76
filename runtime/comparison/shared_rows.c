/* Fits are ranked on the rows that they all have. Two rows are the same if they have the same place
 * in their tables and the same outcomes, which covers blanks, --drop-missing and lags. If rows were
 * deleted from a file, they are matched by their outcomes and their common predictors, in order. */
#include "runtime/comparison/loo.h"

#include "base/hash.h"
#include "base/printable.h"

#include <string.h>
#include <xxhash.h>

enum { LEAST_DRAWS = 25 };
#define NO_ROW SIZE_MAX

static void list_rows(job *job, loo_fit *subject) {
    const likelihoods *source = &subject->source;
    size_t *units = JOB_ARRAY(job, size_t, source->unit_count + 1), count = 0;
    for (size_t unit = 0; unit < source->unit_count; unit++)
        if (!source->is_empty || !source->is_empty[unit])
            units[count++] = unit;
    subject->units = units;
    subject->shared_count = subject->own_count = count;
    if (count == 0)
        job_fail(job, "%s: error: the model observes no rows, so there is none to leave out",
                 subject->estimate.name);
    const draws *draws = subject->fit->draws;
    if ((source->thinned_count ? source->thinned_count : draws->chain_count * draws->length) <
        LEAST_DRAWS)
        job_fail(job, "%s: error: loo needs at least %d draws", subject->estimate.name,
                 LEAST_DRAWS);
}

static _Noreturn void refuse_values(job *job, const loo_fit *a, const loo_fit *b) {
    job_fail(job,
             "error: %s and %s observe different values, or the same in another order, so they "
             "cannot be ranked\nFit both to the same rows and outcomes, or name a common one with "
             "--outcome. To weigh y against log(y), write y ~ lognormal(...).",
             a->estimate.name, b->estimate.name);
}

/* For fits whose rows cannot be matched one by one. */
static void check_same_rows(job *job, const loo_fit *a, const loo_fit *b) {
    const char *first = a->estimate.name, *second = b->estimate.name;
    if (a->own_count != b->own_count)
        job_fail(job,
                 "error: %s has %s and %s has %s, so they cannot be ranked\nFit both to the same "
                 "rows. Without a model's own rows, nothing shows which they share.",
                 first, printable_amount(job, a->own_count, "row"), second,
                 printable_count(job, b->own_count));
    const likelihoods *x = &a->source, *y = &b->source;
    bool has_models = x->fingerprint && y->fingerprint;
    if (!has_models && !(x->observed_hash && y->observed_hash))
        job_warn(
            job,
            "%s: warning: this has no observed data, so the ranking assumes that the fits have "
            "the same outcomes in the same order",
            x->observed_hash ? second : first);
    else if (has_models ? x->fingerprint != y->fingerprint : x->observed_hash != y->observed_hash)
        refuse_values(job, a, b);
}

static void check_scales(job *job, const loo_fit *a, const loo_fit *b) {
    const likelihoods *x = &a->source, *y = &b->source;
    if (x->transforms == y->transforms || !(x->observed_hash && y->observed_hash))
        return;
    if (x->is_of_left_sides && y->is_of_left_sides)
        refuse_values(job, a, b);
    job_warn(job,
             "%s: warning: this gives a distribution to a function of an outcome, such as log(y), "
             "so the ranking holds only if both log likelihoods are on one scale\nFor log(y), "
             "log_lik must subtract log(y).",
             x->transforms ? a->estimate.name : b->estimate.name);
}

static bool is_key(const void *keys, size_t number, const void *key) {
    return ((const uint64_t *)keys)[number] == *(const uint64_t *)key;
}

/* A key that has been met is changed until it is new, so repeated rows pair up in order. */
static hash_table number_keys(job *job, uint64_t *keys, size_t count) {
    hash_table numbers = {0};
    const uint64_t *plain = job_copy(job, keys, count, sizeof *keys);
    uint64_t *repeats = JOB_ARRAY(job, uint64_t, count);
    for (size_t i = 0; i < count; i++) {
        size_t first = hash_find(&numbers, plain[i], is_key, keys, &plain[i]);
        if (first != HASH_ABSENT)
            keys[i] = XXH3_64bits_withSeed(&plain[i], sizeof *plain, ++repeats[first]);
        hash_add(job, &numbers, keys[i], i);
    }
    return numbers;
}

static bool has_predictor(const row_identity *rows, const char *name) {
    for (size_t i = 0; i < rows->predictors.count; i++)
        if (strcmp(rows->predictors.items[i].name, name) == 0)
            return true;
    return false;
}

static uint64_t *keys_of(job *job, const loo_fit *own, const loo_fit *other, bool is_by_place) {
    const row_identity *rows = own->source.rows;
    uint64_t *keys = JOB_ARRAY(job, uint64_t, own->own_count);
    for (size_t row = 0; row < own->own_count; row++) {
        size_t unit = own->units[row];
        keys[row] = is_by_place ? hash_mix(1, rows->places[unit]) : rows->outcomes[unit];
    }
    for (size_t i = 0; !is_by_place && i < rows->predictors.count; i++) {
        const row_predictor *each = &rows->predictors.items[i];
        uint64_t seed = XXH3_64bits(each->name, strlen(each->name));
        for (size_t row = 0; has_predictor(other->source.rows, each->name) && row < own->own_count;
             row++)
            if (own->units[row] - each->first_unit < each->count)
                keys[row] += XXH3_64bits_withSeed(&each->values[own->units[row] - each->first_unit],
                                                  sizeof(double), seed);
    }
    return keys;
}

/* For each row of the first, the second's or NO_ROW. Returns NULL if they do not go together. */
static size_t *match_rows(job *job, const loo_fit *a, const loo_fit *b, bool is_by_place) {
    uint64_t *ours = keys_of(job, a, b, is_by_place), *theirs = keys_of(job, b, a, is_by_place);
    number_keys(job, ours, a->own_count);
    hash_table numbers = number_keys(job, theirs, b->own_count);
    size_t *partners = JOB_ARRAY(job, size_t, a->own_count), count = 0, next = 0;
    for (size_t row = 0; row < a->own_count; row++) {
        size_t partner = partners[row] = hash_find(&numbers, ours[row], is_key, theirs, &ours[row]);
        if (partner == HASH_ABSENT)
            continue;
        if (partner < next ||
            a->source.rows->outcomes[a->units[row]] != b->source.rows->outcomes[b->units[partner]])
            return NULL;
        next = partner + 1;
        count++;
    }
    return count > (is_by_place ? 0 : MIN(a->own_count, b->own_count) / 2) ? partners : NULL;
}

static void keep_shared(job *job, loo_fit *fits, size_t count) {
    size_t **partners = JOB_ARRAY(job, size_t *, count), rows = fits[0].own_count;
    bool *is_lacking = JOB_ARRAY(job, bool, rows);
    for (size_t i = 1; i < count; i++) {
        if (!(partners[i] = match_rows(job, &fits[0], &fits[i], true)) &&
            !(partners[i] = match_rows(job, &fits[0], &fits[i], false)))
            refuse_values(job, &fits[0], &fits[i]);
        for (size_t row = 0; row < rows; row++)
            is_lacking[row] |= partners[i][row] == NO_ROW;
    }
    for (size_t i = 0; i < count; i++) {
        size_t *units = JOB_ARRAY(job, size_t, rows), kept = 0;
        for (size_t row = 0; row < rows; row++)
            if (!is_lacking[row])
                units[kept++] = fits[i].units[i ? partners[i][row] : row];
        if (kept == 0)
            job_fail(job, "error: no row is in all of the fits, so they cannot be ranked");
        fits[i].units = units;
        fits[i].shared_count = kept;
    }
}

void loo_share_rows(job *job, loo_fit *fits, size_t count) {
    bool can_match = count > 1;
    for (size_t i = 0; i < count; i++) {
        list_rows(job, &fits[i]);
        can_match &= fits[i].source.rows != NULL;
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (!can_match)
                check_same_rows(job, &fits[earlier], &fits[i]);
            check_scales(job, &fits[earlier], &fits[i]);
        }
    }
    if (can_match)
        keep_shared(job, fits, count);
}
