#include "compiler/forms/latent/templates.h"

#include <string.h>

enum { MOST_TEMPLATES = 500 };

static bool is_recorded(const template_set *set, int32_t node) {
    return !node || node == set->predictor.node ||
           set->g->nodes.items[node].mark >= set->first_mark;
}

static void record_step(template_set *set, const latent_node *step, const symbolic *x,
                        size_t depth) {
    latent_graph *g = set->g;
    if (depth + step->count + set->next_mark - set->first_mark > TEMPLATE_MOST_STEPS)
        latent_graph_give_up(g, "a term is too large");
    for (size_t i = 0; i < step->count; i++)
        if (!is_recorded(set, x[i].node)) {
            latent_node *node = &g->nodes.items[x[i].node];
            record_step(set, node, latent_node_operands(g, node), depth + 1);
            node->mark = set->next_mark++;
        }
    LIST_RESERVE_BLOCK(g->job, set->words, 3 + (size_t)step->count);
    LIST_RESERVE_BLOCK(g->job, set->inputs, step->count);
    int32_t *word = set->words.items + set->words.count;
    *word++ = step->op;
    *word++ = step->special;
    *word++ = (int32_t)step->count;
    for (size_t i = 0; i < step->count; i++) {
        symbolic input = x[i];
        if (!symbolic_is_known(input) && !isfinite(input.number))
            latent_graph_give_up(g, "a term has no finite slope");
        if (input.node == set->predictor.node) {
            *word++ = TEMPLATE_PREDICTOR;
            input.number /= set->predictor.number;
            input.factor = set->predictor.factor ? LATENT_UNIT_FACTOR : input.factor;
        } else if (input.node) {
            *word++ =
                TEMPLATE_FIRST_STEP + (int32_t)(g->nodes.items[input.node].mark - set->first_mark);
        } else {
            *word++ = TEMPLATE_ONE;
        }
        set->inputs.items[set->inputs.count++] = input;
    }
    set->words.count += 3 + step->count;
}

static bool matches(const void *templates, size_t number, const void *key) {
    const term_template *t = &((const term_template *)templates)[number];
    const template_set *set = key;
    return t->word_count == set->words.count &&
           memcmp(t->words, set->words.items, t->word_count * sizeof *t->words) == 0;
}

static term_template *find_template(template_set *set) {
    job *job = set->g->job;
    uint64_t sum = 0;
    for (size_t i = 0; i < set->words.count; i++)
        sum = 33 * sum + (uint64_t)set->words.items[i];
    uint64_t hash = hash_mix(0, sum);
    size_t number = hash_find(&set->numbers, hash, matches, set->templates.items, set);
    if (number != HASH_ABSENT)
        return &set->templates.items[number];
    if (set->templates.count == MOST_TEMPLATES)
        latent_graph_give_up(set->g, "there are too many kinds of term");
    term_template made = {
        .words = job_copy(job, set->words.items, set->words.count, sizeof(int32_t)),
        .word_count = set->words.count,
        .slots = JOB_ARRAY(job, template_slot, set->inputs.count),
        .slot_count = set->inputs.count,
    };
    for (size_t i = 0; i < made.slot_count; i++)
        made.slots[i] = (template_slot){.number = set->inputs.items[i].number,
                                        .factor = set->inputs.items[i].factor};
    hash_add(job, &set->numbers, hash, set->templates.count);
    LIST_PUSH(job, set->templates, made);
    return &set->templates.items[set->templates.count - 1];
}

static void grow_columns(job *job, term_template *t) {
    LIST_RESERVE_BLOCK(job, t->predictors, 1);
    size_t capacity = t->predictors.capacity;
    for (template_slot *slot = t->slots; slot < t->slots + t->slot_count; slot++) {
        if (slot->numbers)
            slot->numbers = job_block_resize(job, slot->numbers, capacity, sizeof(double));
        if (slot->factors)
            slot->factors = job_block_resize(job, slot->factors, capacity, sizeof(int32_t));
    }
}

static void set_slot(job *job, const term_template *t, template_slot *slot, symbolic input) {
    size_t row = t->predictors.count;
    if (!slot->numbers && input.number != slot->number) {
        slot->numbers = JOB_BLOCK(job, double, t->predictors.capacity);
        for (size_t i = 0; i < row; i++)
            slot->numbers[i] = slot->number;
    }
    if (!slot->factors && input.factor != slot->factor) {
        slot->factors = JOB_BLOCK(job, int32_t, t->predictors.capacity);
        for (size_t i = 0; i < row; i++)
            slot->factors[i] = slot->factor;
    }
    if (slot->numbers)
        slot->numbers[row] = input.number;
    if (slot->factors)
        slot->factors[row] = input.factor;
}

void templates_add(template_set *set, const symbolic *parts, size_t count, symbolic predictor,
                   int32_t predictor_number) {
    job *job = set->g->job;
    set->words.count = set->inputs.count = 0;
    set->predictor = predictor;
    set->first_mark = ++set->next_mark;
    record_step(set, &(latent_node){.op = IR_ADD, .count = (uint32_t)count}, parts, 0);
    latent_graph_spend(set->g, set->next_mark - set->first_mark);
    term_template *t = find_template(set);
    if (t->predictors.count == t->predictors.capacity)
        grow_columns(job, t);
    for (size_t i = 0; i < t->slot_count; i++)
        set_slot(job, t, &t->slots[i], set->inputs.items[i]);
    t->predictors.items[t->predictors.count++] = predictor_number;
}
