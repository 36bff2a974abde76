/* Individualisation and refinement, as in graph isomorphism, with the fingerprint's gradient as the
 * refinement. If a symmetry maps one point to another, it still does after a gradient step from
 * each. So we start from two points that differ only by the wanted change, and take steps until no
 * more unknowns are distinguished; equal values then show where each unknown must go. That is only
 * a guess. The proof is that the fingerprint is the same at a random point and at its image, and
 * that the change preserves the parameters' support. */
#include "compiler/forms/symmetry/colour_refinement.h"

#include <stdlib.h>
#include <string.h>

#include <xxhash.h>

enum { MOST_REFINEMENTS = 24, MOST_SIGN_GUESSES = 3 };

typedef struct {
    uint64_t kind;
    residue magnitude;
    size_t index;
} colour;

struct refiner {
    job *job;
    const unknowns *all;
    fingerprint *fingerprint;
    random_stream random;
    size_t taken;
    uint64_t *kinds; /* The same for unknowns that have the same support. */
    residue *gradient, *points[2], *trials[2];
    colour *sorted[2];
    size_t *targets; /* The guess: where each unknown goes, and whether it is negated. */
    bool *negates;
};

refiner *refiner_new(job *job, const unknowns *all) {
    size_t count = all->count;
    refiner *r = JOB_KEEP(job, (refiner){.job = job,
                                         .all = all,
                                         .fingerprint = fingerprint_new(job, all),
                                         .random = random_seeded(0, 0, RANDOM_DATA),
                                         .kinds = JOB_ARRAY(job, uint64_t, count),
                                         .gradient = JOB_ARRAY(job, residue, count),
                                         .targets = JOB_ARRAY(job, size_t, count),
                                         .negates = JOB_ARRAY(job, bool, count)});
    for (int side = 0; side < 2; side++) {
        r->points[side] = JOB_ARRAY(job, residue, count);
        r->trials[side] = JOB_ARRAY(job, residue, count);
        r->sorted[side] = JOB_ARRAY(job, colour, count);
    }
    for (size_t i = 0; i < count; i++) {
        const unknown *u = &all->items[i];
        const double facts[] = {u->kind, u->range.low, u->range.high,
                                (double)(u->kind == UNKNOWN_FIXED ? i : u->block_size)};
        r->kinds[i] = XXH3_64bits(facts, sizeof facts);
    }
    return r;
}

size_t refiner_count(const refiner *r) {
    return r->taken;
}

size_t refiner_cost(const refiner *r) {
    return fingerprint_cost(r->fingerprint);
}

static residue draw(refiner *r) {
    return random_below(&r->random, RESIDUE_PRIME);
}

/* Shifts each block so that it sums to 1. */
static void normalise(const refiner *r, residue *point) {
    residue share = 0;
    for (size_t i = 0, size = 0; i < r->all->count; i++) {
        const unknown *u = &r->all->items[i];
        if (!unknown_is_in_block(u) || u->block != i)
            continue;
        if (u->block_size != size)
            share = residue_invert(residue_of_count(size = u->block_size));
        residue lack = RESIDUE_ONE;
        for (size_t k = i; k < i + size; k++)
            lack = residue_subtract(lack, point[k]);
        for (size_t k = i; k < i + size; k++)
            point[k] = residue_add(point[k], residue_multiply(lack, share));
    }
}

static colour colour_of(const refiner *r, const residue *point, size_t index) {
    bool is_signed = r->all->items[index].kind == UNKNOWN_SIGNED;
    return (colour){r->kinds[index], is_signed ? residue_magnitude(point[index]) : point[index],
                    index};
}

static bool are_alike(colour a, colour b) {
    return a.kind == b.kind && a.magnitude == b.magnitude;
}

bool refiner_are_alike(const refiner *r, const residue *colouring, size_t first, size_t second) {
    return are_alike(colour_of(r, colouring, first), colour_of(r, colouring, second));
}

static int compare_colours(const void *first, const void *second) {
    const colour *a = first, *b = second;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->magnitude != b->magnitude)
        return a->magnitude < b->magnitude ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static const colour *sort_colours(const refiner *r, const residue *point) {
    for (size_t i = 0; i < r->all->count; i++)
        r->sorted[0][i] = colour_of(r, point, i);
    qsort(r->sorted[0], r->all->count, sizeof(colour), compare_colours);
    return r->sorted[0];
}

void refiner_find_alike(const refiner *r, const residue *colouring, bool *is_alike) {
    const colour *sorted = sort_colours(r, colouring);
    for (size_t i = 0, count = r->all->count; i < count; i++)
        is_alike[sorted[i].index] = (i > 0 && are_alike(sorted[i], sorted[i - 1])) ||
                                    (i + 1 < count && are_alike(sorted[i], sorted[i + 1]));
}

/* Zero does not count, so that learning a sign is progress too. */
static size_t count_colours(const refiner *r, const residue *point) {
    const colour *sorted = sort_colours(r, point);
    size_t count = 0;
    for (size_t i = 0; i < r->all->count; i++)
        count += sorted[i].magnitude != 0 && (i == 0 || !are_alike(sorted[i], sorted[i - 1]));
    return count;
}

static residue take_step(refiner *r, residue *point, residue rate) {
    r->taken++;
    normalise(r, point);
    residue value = fingerprint_take(r->fingerprint, point, r->gradient);
    for (size_t i = 0; i < r->all->count; i++)
        point[i] = residue_add(point[i], residue_multiply(rate, r->gradient[i]));
    normalise(r, point);
    return value;
}

/* The second point may be NULL. Returns false if no symmetry takes the first to it. */
static bool refine(refiner *r, residue *first, residue *second) {
    size_t before = 0, count = count_colours(r, first);
    for (int round = 0; round < MOST_REFINEMENTS && (round == 0 || count > before); round++) {
        residue rate = draw(r), value = take_step(r, first, rate);
        if (second && take_step(r, second, rate) != value)
            return false;
        before = count;
        count = count_colours(r, first);
    }
    return true;
}

residue *refiner_first_colouring(refiner *r, bool keeps_signs) {
    residue *colouring = JOB_ARRAY(r->job, residue, r->all->count);
    for (size_t i = 0; i < r->all->count; i++) {
        const unknown *u = &r->all->items[i];
        bool is_zero = u->kind == UNKNOWN_SIGNED && (!keeps_signs || u->centre != 0);
        colouring[i] = is_zero ? 0 : r->kinds[i] % RESIDUE_PRIME;
    }
    refine(r, colouring, NULL);
    return colouring;
}

void refiner_pin(refiner *r, residue *colouring, const size_t *pinned, size_t count) {
    for (size_t i = 0; i < count; i++)
        colouring[pinned[i]] = draw(r);
    refine(r, colouring, NULL);
}

/* Unknowns that are still alike, such as those of equal rows, are matched in their order. */
static bool guess(const refiner *r) {
    residue *const *points = r->points;
    size_t moved = 0;
    for (size_t i = 0; i < r->all->count; i++) {
        r->targets[i] = i;
        r->negates[i] = false;
        for (int side = 0; side < 2; side++)
            r->sorted[side][moved] = colour_of(r, points[side], i);
        moved += points[0][i] != points[1][i];
    }
    for (int side = 0; side < 2; side++)
        qsort(r->sorted[side], moved, sizeof(colour), compare_colours);
    for (size_t k = 0; k < moved; k++) {
        colour from = r->sorted[0][k], to = r->sorted[1][k];
        if (!are_alike(from, to))
            return false;
        r->targets[from.index] = to.index;
        r->negates[from.index] = points[0][from.index] != points[1][to.index];
    }
    return true;
}

/* A block must go to a block as a whole. A discrete element either keeps its value and moves, or
 * stays and swaps two of its values. */
static bool keeps_block(const refiner *r, size_t first) {
    const unknown *items = r->all->items;
    size_t target = items[r->targets[first]].block, reordered = 0;
    for (size_t k = 0; k < items[first].block_size; k++) {
        if (items[r->targets[first + k]].block != target)
            return false;
        reordered += r->targets[first + k] != target + k;
    }
    return items[first].kind == UNKNOWN_SHARE || reordered == 0 ||
           (reordered == 2 && target == first);
}

static bool is_well_formed(const refiner *r) {
    for (size_t i = 0; i < r->all->count; i++) {
        const unknown *u = &r->all->items[i];
        size_t target = r->targets[i];
        if (r->targets[target] != i || r->negates[target] != r->negates[i] ||
            (unknown_is_in_block(u) && u->block == i && !keeps_block(r, i)))
            return false;
    }
    return true;
}

static bool keeps_density(refiner *r) {
    residue *point = r->trials[0], *image = r->trials[1];
    for (size_t i = 0; i < r->all->count; i++)
        point[i] = draw(r);
    normalise(r, point);
    for (size_t i = 0; i < r->all->count; i++)
        image[r->targets[i]] = r->negates[i] ? residue_negate(point[i]) : point[i];
    r->taken += 2;
    residue value = fingerprint_take(r->fingerprint, point, NULL);
    return fingerprint_take(r->fingerprint, image, NULL) == value &&
           !fingerprint_was_singular(r->fingerprint);
}

/* In a product of three signed values, one alone tells nothing of the others, so we pick a sign for
 * the next that has none. Returns false if there is none to pick, or neither will do. */
static bool guess_a_sign(refiner *r) {
    size_t next = 0, bytes = r->all->count * sizeof(residue);
    while (next < r->all->count &&
           (r->all->items[next].kind != UNKNOWN_SIGNED || r->points[0][next] || r->points[1][next]))
        next++;
    for (int negates = 0; negates < 2 && next < r->all->count; negates++) {
        for (int side = 0; side < 2; side++)
            memcpy(r->trials[side], r->points[side], bytes);
        residue value = r->trials[0][next] = draw(r);
        r->trials[1][next] = negates ? residue_negate(value) : value;
        if (!refine(r, r->trials[0], r->trials[1]))
            continue;
        for (int side = 0; side < 2; side++)
            memcpy(r->points[side], r->trials[side], bytes);
        return true;
    }
    return false;
}

static involution describe_guess(const refiner *r) {
    involution made = {0};
    for (size_t i = 0; i < r->all->count; i++) {
        const unknown *u = &r->all->items[i], *other = &r->all->items[r->targets[i]];
        size_t target = r->targets[i];
        if (target < i || (target == i && !r->negates[i]))
            continue;
        if (u->kind != UNKNOWN_INDICATOR)
            LIST_PUSH(r->job, made.exchanges, (exchange){i, target, r->negates[i] ? -1 : 1, 0});
        else if (other->block == u->block)
            LIST_PUSH(r->job, made.label_swaps,
                      (label_swap){u->element,
                                   {u->range.low + (double)(i - u->block),
                                    u->range.low + (double)(target - u->block)}});
        else if (i == u->block)
            LIST_PUSH(r->job, made.exchanges, (exchange){u->element, other->element, 1, 0});
    }
    return made;
}

bool refiner_prove(refiner *r, const residue *colouring, const size_t *seeds, size_t count,
                   size_t first, size_t second, involution *found) {
    residue *before = r->points[0], *after = r->points[1];
    size_t a = seeds[first], b = seeds[second], bytes = r->all->count * sizeof(residue);
    bool negates = a == b || colouring[a] != colouring[b];
    memcpy(before, colouring, bytes);
    for (size_t i = 0; i < count; i++)
        before[seeds[i]] = draw(r);
    memcpy(after, before, bytes);
    after[a] = negates ? residue_negate(before[b]) : before[b];
    after[b] = negates ? residue_negate(before[a]) : before[a];
    if (!refine(r, before, after))
        return false;
    for (int guesses = 0; !guess(r) || !is_well_formed(r) || !keeps_density(r); guesses++)
        if (guesses == MOST_SIGN_GUESSES || !guess_a_sign(r))
            return false;
    *found = describe_guess(r);
    return true;
}
