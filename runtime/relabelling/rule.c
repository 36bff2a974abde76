#include "runtime/relabelling/rule.h"

#include "runtime/relabelling/hungarian.h"

#include <math.h>

enum { MOST_KEYS = 4096 };

/* What a group's generators do to one place. */
typedef struct {
    uint32_t swaps, flips; /* Those that move it, as sets. */
    size_t partners[2];    /* Under the even swaps and the odd ones. */
    exchange mirror;
    bool is_barred;
} column_action;

static exchange from_side(exchange e, int side) {
    return side ? (exchange){e.second, e.first, e.sign, e.shift} : e;
}

static void note_generator(column_action *actions, const label_group *group, size_t index,
                           bool is_later) {
    const involution *change = &group->generators[index];
    for (size_t i = 0; i < 2 * change->exchanges.count; i++) {
        exchange e = from_side(change->exchanges.items[i / 2], i % 2);
        column_action *own = &actions[e.first];
        if (is_later) {
            own->is_barred = true;
        } else if (index + 1 < group->label_count) {
            own->swaps |= (uint32_t)1 << index;
            own->partners[index % 2] = e.second;
            own->is_barred |= e.sign < 0;
        } else {
            own->flips |= (uint32_t)1 << (index + 1 - group->label_count);
            own->mirror = e;
        }
    }
}

/* Follows a place of the first label through the swaps. A key is moved only by its own label's. */
static bool follow(const column_action *actions, const bool *is_allowed, size_t count,
                   size_t *places) {
    for (size_t k = 0; k < count; k++) {
        const column_action *own = &actions[places[k]];
        uint32_t bit = (uint32_t)1 << k, swaps = bit >> 1 | (k + 1 < count ? bit : 0);
        if (own->is_barred || !is_allowed[places[k]] || !is_allowed[own->mirror.second] ||
            own->swaps != swaps || own->flips != (actions[places[0]].flips ? bit : 0))
            return false;
        if (k + 1 < count)
            places[k + 1] = own->partners[k % 2];
    }
    /* If a pair has no sign, its order is otherwise arbitrary. */
    return actions[places[0]].flips || (count > 1 && (count > 2 || places[0] < places[1]));
}

rule rule_with_all_keys(job *job, label_groups groups, size_t group, const bool *is_allowed,
                        size_t width) {
    column_action *actions = JOB_BLOCK(job, column_action, width);
    for (size_t place = 0; place < width; place++)
        actions[place] = (column_action){.mirror = {place, place, 1, 0}};
    for (size_t g = group; g < groups.count; g++)
        for (size_t i = 0; i < label_group_size(&groups.items[g]); i++)
            note_generator(actions, &groups.items[g], i, g > group);
    rule made = {.group = group};
    size_t count = groups.items[group].label_count, places[SYMMETRY_MOST_LABELS];
    for (places[0] = 0; places[0] < width && made.keys.count < MOST_KEYS; places[0]++)
        for (size_t k = follow(actions, is_allowed, count, places) ? 0 : count; k < count; k++)
            LIST_PUSH(job, made.keys, (rule_key){actions[places[k]].mirror, .weight = 1});
    job_block_free(job, actions);
    return made;
}

rule_key rule_key_at(const label_group *group, size_t label, size_t place) {
    const involution *flip = group->has_flips ? label_group_flip(group, label) : &(involution){0};
    for (size_t i = 0; i < 2 * flip->exchanges.count; i++) {
        exchange e = from_side(flip->exchanges.items[i / 2], i % 2);
        if (e.first == place)
            return (rule_key){e, .weight = 1};
    }
    return (rule_key){{place, place, 1, 0}, .weight = 1};
}

static double distance(const rule *rule, size_t count, size_t place, size_t label, bool is_flipped,
                       const double *values) {
    double sum = 0;
    for (size_t first = 0; first < rule->keys.count; first += count) {
        const rule_key *wanted = &rule->keys.items[first + place];
        double value = rule_key_value(&rule->keys.items[first + label], values, is_flipped);
        sum += wanted->weight * (value - wanted->pivot) * (value - wanted->pivot);
    }
    return sum;
}

image image_identity(void) {
    image made = {0};
    for (size_t k = 0; k < SYMMETRY_MOST_LABELS; k++)
        made.sources[k] = k;
    return made;
}

image rule_nearest(const rule *rule, const label_group *group, const double *values) {
    size_t count = group->label_count;
    assignment_costs costs;
    bool flips[SYMMETRY_MOST_LABELS][SYMMETRY_MOST_LABELS];
    image found = image_identity();
    for (size_t place = 0; place < count; place++)
        for (size_t label = 0; label < count; label++) {
            double plain = distance(rule, count, place, label, false, values);
            double flipped =
                group->has_flips ? distance(rule, count, place, label, true, values) : plain;
            if (!isfinite(plain + flipped))
                return found;
            flips[place][label] = flipped < plain;
            costs[place][label] = fmin(plain, flipped);
        }
    assignment_solve(costs, count, found.sources);
    for (size_t place = 0; place < count; place++)
        found.flips[found.sources[place]] = flips[place][found.sources[place]];
    return found;
}

bool image_apply(const image *image, const label_group *group, double *values) {
    size_t count = group->label_count, goals[SYMMETRY_MOST_LABELS] = {0};
    bool moves = false;
    for (size_t k = 0; k < count; k++) {
        goals[image->sources[k]] = k;
        moves |= image->flips[k] || image->sources[k] != k;
        if (image->flips[k] && values)
            involution_apply(label_group_flip(group, k), values);
    }
    for (size_t sorted = 1; values && sorted < count; sorted++)
        for (size_t k = sorted; k > 0 && goals[k - 1] > goals[k]; k--) {
            size_t goal = goals[k];
            goals[k] = goals[k - 1];
            goals[k - 1] = goal;
            involution_apply(&group->generators[k - 1], values);
        }
    return moves;
}

void rule_transfer_list(archive *archive, rule_list *rules, label_groups groups, size_t width) {
    ARCHIVE_LIST(archive, *rules, 3);
    for (size_t r = 0; r < rules->count; r++) {
        rule *rule = &rules->items[r];
        archive_place(archive, &rule->group, groups.count);
        archive_flag(archive, &rule->is_order);
        const label_group *group = &groups.items[rule->group];
        ARCHIVE_LIST(archive, rule->keys, 3);
        archive_require(archive,
                        rule->keys.count > 0 && rule->keys.count % group->label_count == 0);
        for (size_t i = 0; i < rule->keys.count; i++) {
            rule_key *key = &rule->keys.items[i];
            archive_place(archive, &key->mirror.first, width);
            if (archive->is_loading)
                *key = rule_key_at(group, i % group->label_count, key->mirror.first);
            archive_real(archive, &key->pivot);
            archive_real(archive, &key->weight);
        }
    }
}
