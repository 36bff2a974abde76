#include "runtime/model/symmetries.h"

#include "runtime/model/scales.h"

#include <string.h>

void involution_apply(const involution *change, double *values) {
    for (size_t i = 0; i < change->exchanges.count; i++) {
        const exchange *e = &change->exchanges.items[i];
        double first = values[e->first];
        values[e->first] = e->shift + e->sign * values[e->second];
        values[e->second] = e->shift + e->sign * first;
    }
    for (size_t i = 0; i < change->label_swaps.count; i++) {
        const label_swap *swap = &change->label_swaps.items[i];
        values[swap->place] = label_swap_apply(swap, values[swap->place]);
    }
}

bool involution_permutes(const involution *change) {
    for (size_t i = 0; i < change->exchanges.count; i++)
        if (change->exchanges.items[i].first != change->exchanges.items[i].second)
            return true;
    return false;
}

void symmetries_expand(const symmetries *all, const double *position, double *state) {
    memcpy(state, position, all->dimension * sizeof *state);
    for (size_t i = 0; i < all->simplexes.count; i++) {
        const simplex_place *s = &all->simplexes.items[i];
        helmert_expand(position + s->position, s->stride, s->size, state + s->state);
    }
}

void symmetries_project(const symmetries *all, const double *state, double *position) {
    memcpy(position, state, all->dimension * sizeof *state);
    for (size_t i = 0; i < all->simplexes.count; i++) {
        const simplex_place *s = &all->simplexes.items[i];
        helmert_project(state + s->state, s->size, position + s->position, s->stride);
    }
}

void involution_transfer(archive *archive, involution *change, size_t width) {
    ARCHIVE_LIST(archive, change->exchanges, 4);
    for (size_t i = 0; i < change->exchanges.count; i++) {
        exchange *e = &change->exchanges.items[i];
        archive_place(archive, &e->first, width);
        archive_place(archive, &e->second, width);
        archive_real_within(archive, &e->sign, -1, 1);
        archive_real_within(archive, &e->shift, 0, 1);
    }
    ARCHIVE_LIST(archive, change->label_swaps, 3);
    for (size_t i = 0; i < change->label_swaps.count; i++) {
        label_swap *swap = &change->label_swaps.items[i];
        archive_place(archive, &swap->place, width);
        for (int side = 0; side < 2; side++)
            archive_real_within(archive, &swap->labels[side], -0x1p53, 0x1p53);
    }
}

static void transfer_groups(archive *archive, label_groups *groups, size_t width) {
    ARCHIVE_LIST(archive, *groups, 2);
    for (size_t g = 0; g < groups->count; g++) {
        label_group *group = &groups->items[g];
        ARCHIVE_COUNT(archive, group->label_count, SYMMETRY_MOST_LABELS);
        archive_flag(archive, &group->has_flips);
        archive_require(archive, group->label_count > !group->has_flips);
        if (archive->is_loading)
            group->generators = JOB_ARRAY(archive->job, involution, label_group_size(group));
        for (size_t i = 0; i < label_group_size(group); i++)
            involution_transfer(archive, &group->generators[i], width);
    }
}

void symmetries_transfer(archive *archive, symmetries *all, const model *model) {
    all->dimension = model->dimension;
    ARCHIVE_COUNT(archive, all->first_discrete, model->dimension + model->output_count);
    ARCHIVE_COUNT(archive, all->state_size, all->first_discrete + model->output_count);
    archive_require(archive, all->first_discrete >= all->dimension &&
                                 all->state_size >= all->first_discrete + model->discrete_count);
    transfer_groups(archive, &all->of_state, all->state_size);
    transfer_groups(archive, &all->of_row, model->output_count);
    archive_require(archive, all->of_row.count == all->of_state.count);
    for (size_t g = 0; g < all->of_row.count; g++) {
        const label_group *row = &all->of_row.items[g], *state = &all->of_state.items[g];
        archive_require(archive, row->label_count == state->label_count &&
                                     row->has_flips == state->has_flips);
    }
    ARCHIVE_LIST(archive, all->simplexes, 4);
    for (size_t i = 0; i < all->simplexes.count; i++) {
        simplex_place *s = &all->simplexes.items[i];
        archive_place(archive, &s->position, all->dimension);
        ARCHIVE_COUNT(archive, s->stride, all->dimension);
        ARCHIVE_COUNT(archive, s->state, all->first_discrete);
        ARCHIVE_COUNT(archive, s->size, all->first_discrete - s->state);
        archive_require(archive,
                        s->size > 1 && s->position + (s->size - 2) * s->stride < all->dimension);
    }
    ARCHIVE_LIST(archive, all->redrawn, 1);
    for (size_t i = 0; i < all->redrawn.count; i++)
        archive_place(archive, &all->redrawn.items[i], model->output_count);
}
