#include "runtime/relabelling/record.h"

#include "base/text.h"

#include <math.h>

enum { MOST_RULES_SHOWN = 3, MOST_NAMES_SHOWN = 6 };

/* The ways to move a value, as fit.json names them. The first two list pairs. */
static const struct {
    const char *name;
    bool is_pair;
    double sign, shift;
} moves[] = {{"exchange", true, 1, 0},
             {"exchange_negated", true, -1, 0},
             {"negate", false, -1, 0},
             {"complement", false, -1, 1}};

static void list_variables(job *job, const draws *draws, const bool *is_listed, text *out) {
    size_t count = 0, shown = 0;
    for (size_t v = 0; v < draws->variable_count; v++)
        count += is_listed[v];
    for (size_t v = 0; v < draws->variable_count && shown < MOST_NAMES_SHOWN; v++) {
        if (!is_listed[v])
            continue;
        shown++;
        text_append(job, out, "%s%s",
                    shown == 1       ? ""
                    : shown == count ? " and "
                                     : ", ",
                    draws->variables[v].name);
    }
    if (shown < count)
        text_append(job, out, " and %zu more", count - shown);
}

static void describe_rule(job *job, const record_source *source, const rule *rule, text *out) {
    if (!rule->is_order) {
        bool *is_key = JOB_ARRAY(job, bool, source->draws->variable_count);
        for (size_t i = 0; i < rule->keys.count; i++)
            is_key[source->columns[rule->keys.items[i].mirror.first]->variable] = true;
        text_append(job, out, "it is nearest to a fixed pivot in ");
        list_variables(job, source->draws, is_key, out);
        return;
    }
    exchange first = rule->keys.items->mirror;
    if (first.sign < 0)
        text_append(job, out, "%g < ", first.shift / 2);
    for (size_t i = 0; i < rule->keys.count; i++)
        text_append(job, out, "%s%s", i ? " < " : "",
                    source->columns[rule->keys.items[i].mirror.first]->label);
}

static const char *describe_rules(job *job, const record_source *source) {
    text out = {0};
    size_t count = source->rules.count;
    for (size_t i = 0; i < MIN(count, MOST_RULES_SHOWN); i++) {
        text_append(job, &out, "%s", i == 0 ? "" : i + 1 == count ? " and " : ", ");
        describe_rule(job, source, &source->rules.items[i], &out);
    }
    if (count > MOST_RULES_SHOWN)
        text_append(job, &out, " and so on");
    return out.characters;
}

static void mark_variable(const record_source *source, size_t place, bool *is_moved) {
    if (source->columns[place])
        is_moved[source->columns[place]->variable] = true;
}

const char *record_note(job *job, const record_source *source) {
    bool *is_moved = JOB_ARRAY(job, bool, source->draws->variable_count), permutes = false;
    for (size_t r = 0; r < source->rules.count; r++) {
        const label_group *group = &source->all->of_row.items[source->rules.items[r].group];
        for (size_t g = 0; g < label_group_size(group); g++) {
            const involution *change = &group->generators[g];
            permutes |= involution_permutes(change);
            for (size_t i = 0; i < change->exchanges.count; i++) {
                mark_variable(source, change->exchanges.items[i].first, is_moved);
                mark_variable(source, change->exchanges.items[i].second, is_moved);
            }
            for (size_t i = 0; i < change->label_swaps.count; i++)
                mark_variable(source, change->label_swaps.items[i].place, is_moved);
        }
    }
    text names = {0};
    list_variables(job, source->draws, is_moved, &names);
    return job_format(
        job, "Relabelled each draw so that %s, as the model leaves the %s of %s open.",
        describe_rules(job, source), permutes ? "labels" : "sign", text_string(&names));
}

/* A value that the fit does not hold has no name. */
static const char *name_at(const record_source *source, size_t place) {
    return source->columns[place] ? source->columns[place]->name : NULL;
}

static json_object *array_in(job *job, json_object *object, const char *key) {
    json_object *array = document_member(object, key);
    return array ? array : document_put_array(job, object, key);
}

static void write_involution(job *job, const record_source *source, const involution *change,
                             json_object *object) {
    for (size_t i = 0; i < change->exchanges.count; i++) {
        exchange e = change->exchanges.items[i];
        const char *names[] = {name_at(source, e.first), name_at(source, e.second)};
        for (size_t m = 0; m < COUNT_OF(moves) && (names[0] || names[1]); m++) {
            if (moves[m].is_pair != (e.first != e.second) || moves[m].sign != e.sign ||
                moves[m].shift != e.shift)
                continue;
            if (moves[m].is_pair)
                document_put_strings(job, array_in(job, object, moves[m].name), NULL, names, 2);
            else
                document_put_string(job, array_in(job, object, moves[m].name), NULL, names[0]);
        }
    }
    json_object *columns = NULL;
    for (size_t i = 0; i < change->label_swaps.count; i++) {
        const label_swap *swap = &change->label_swaps.items[i];
        if (i > 0 &&
            (swap->labels[0] != swap[-1].labels[0] || swap->labels[1] != swap[-1].labels[1]))
            columns = NULL;
        if (!name_at(source, swap->place))
            continue;
        if (!columns) {
            json_object *entry = document_put_object(job, array_in(job, object, "rename"), NULL);
            document_put_reals(job, entry, "labels", swap->labels, 2);
            columns = document_put_array(job, entry, "columns");
        }
        document_put_string(job, columns, NULL, name_at(source, swap->place));
    }
}

json_object *record_write(job *job, const record_source *source) {
    json_object *record = document_new(job);
    document_put_string(job, record, "rule", describe_rules(job, source));
    json_object *groups = document_put_array(job, record, "groups");
    for (const rule *r = source->rules.items; r < source->rules.items + source->rules.count; r++) {
        const label_group *group = &source->all->of_row.items[r->group];
        json_object *entry = document_put_object(job, groups, NULL);
        json_object *keys = document_put_array(job, entry, "keys");
        for (const rule_key *key = r->keys.items; key < r->keys.items + r->keys.count; key++) {
            json_object *described = document_put_object(job, keys, NULL);
            document_put_string(job, described, "column", name_at(source, key->mirror.first));
            document_put_real(job, described, "pivot", key->pivot);
            document_put_real(job, described, "weight", key->weight);
        }
        json_object *lists[] = {document_put_array(job, entry, "swaps"),
                                document_put_array(job, entry, "flips")};
        for (size_t g = 0; g < label_group_size(group); g++)
            write_involution(job, source, &group->generators[g],
                             document_put_object(job, lists[g + 1 >= group->label_count], NULL));
    }
    json_object *redrawn = document_put_array(job, record, "redrawn");
    for (size_t i = 0; i < source->all->redrawn.count; i++)
        if (name_at(source, source->all->redrawn.items[i]))
            document_put_string(job, redrawn, NULL, name_at(source, source->all->redrawn.items[i]));
    return record;
}

static json_object *item_of(json_object *array, size_t index) {
    return index < document_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

static size_t place_of(job *job, recorded_rule *read, json_object *name) {
    return (size_t)labels_add(job, &read->names, document_string(name));
}

static involution read_involution(job *job, recorded_rule *read, json_object *object) {
    involution change = {0};
    for (size_t m = 0; m < COUNT_OF(moves); m++) {
        json_object *list = document_member(object, moves[m].name);
        for (size_t i = 0; i < document_length(list); i++) {
            json_object *item = item_of(list, i);
            size_t first = place_of(job, read, moves[m].is_pair ? item_of(item, 0) : item);
            size_t second = moves[m].is_pair ? place_of(job, read, item_of(item, 1)) : first;
            LIST_PUSH(job, change.exchanges,
                      (exchange){first, second, moves[m].sign, moves[m].shift});
        }
    }
    json_object *renames = document_member(object, "rename");
    for (size_t r = 0; r < document_length(renames); r++) {
        json_object *labels = document_member(item_of(renames, r), "labels");
        json_object *columns = document_member(item_of(renames, r), "columns");
        for (size_t i = 0; i < document_length(columns); i++)
            LIST_PUSH(job, change.label_swaps,
                      (label_swap){
                          place_of(job, read, item_of(columns, i)),
                          {document_real(item_of(labels, 0)), document_real(item_of(labels, 1))}});
    }
    return change;
}

/* Returns false if the entry is damaged. */
static bool read_group(job *job, recorded_rule *read, json_object *entry) {
    json_object *swaps = document_member(entry, "swaps"), *flips = document_member(entry, "flips");
    json_object *keys = document_member(entry, "keys");
    size_t count = document_length(swaps) + 1;
    label_group group = {count, document_length(flips) > 0, JOB_ARRAY(job, involution, 2 * count)};
    if (count > SYMMETRY_MOST_LABELS || (group.has_flips && document_length(flips) != count) ||
        document_length(keys) == 0 || document_length(keys) % count != 0)
        return false;
    for (size_t g = 0; g < label_group_size(&group); g++)
        group.generators[g] = read_involution(
            job, read, g + 1 < count ? item_of(swaps, g) : item_of(flips, g + 1 - count));
    rule made = {.group = read->groups.count};
    for (size_t i = 0; i < document_length(keys); i++) {
        json_object *described = item_of(keys, i);
        rule_key key = rule_key_at(&group, i % count,
                                   place_of(job, read, document_member(described, "column")));
        key.pivot = document_real(document_member(described, "pivot"));
        key.weight = document_real(document_member(described, "weight"));
        if (!isfinite(key.pivot + key.weight))
            return false;
        LIST_PUSH(job, made.keys, key);
    }
    LIST_PUSH(job, read->groups, group);
    LIST_PUSH(job, read->rules, made);
    return true;
}

recorded_rule record_read(job *job, json_object *record, const char *path) {
    recorded_rule read = {.words = document_string(document_member(record, "rule"))};
    json_object *groups = document_member(record, "groups");
    for (size_t g = 0; g < MAX(document_length(groups), 1); g++)
        if (!read_group(job, &read, item_of(groups, g)))
            job_fail(job, "%s: error: the rule for relabelling in its fit.json is damaged", path);
    json_object *redrawn = document_member(record, "redrawn");
    for (size_t i = 0; i < document_length(redrawn); i++)
        LIST_PUSH(job, read.redrawn, place_of(job, &read, item_of(redrawn, i)));
    return read;
}
