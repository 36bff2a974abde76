/* The template is built as a function and put through forward mode twice, so its derivatives follow
 * the model's own rules, the library's stated slopes included. */
#include "compiler/forms/latent/template_function.h"

#include "compiler/passes/pass.h"

#include <string.h>

enum { ARGUMENT_COUNT = TEMPLATE_ARGUMENT_RESULTS + 1 };

static ir_node *parameter(ir_builder *b, size_t number) {
    return ir_load(b, ir_argument_buffer(b, TEMPLATE_ARGUMENT_PARAMETERS),
                   ir_int(b, (int64_t)number));
}

/* The first slot with the same numbers, so that the builder shares the work on them. */
static size_t first_alike(const term_template *t, size_t slot) {
    size_t first = 0, bytes = t->predictors.count * sizeof(double);
    while (!t->slots[first].numbers ||
           (first < slot && memcmp(t->slots[first].numbers, t->slots[slot].numbers, bytes) != 0))
        first++;
    return first;
}

static ir_node *scaled_input(ir_builder *b, const term_template *t, size_t number, ir_node *x) {
    const template_slot *slot = &t->slots[number];
    ir_node *scale =
        slot->numbers ? parameter(b, 2 * first_alike(t, number)) : ir_real(b, slot->number);
    if (slot->factors || slot->factor)
        scale = ir_binary(b, IR_MUL, scale, parameter(b, 2 * number + 1));
    return ir_is_real(scale, 1) ? x : ir_binary(b, IR_MUL, ir_convert(b, x, IR_REAL), scale);
}

static ir_node *build_step(ir_builder *b, const latent_graph *g, const int32_t *word, ir_node **x) {
    ir_op op = (ir_op)word[0];
    size_t count = (size_t)word[2];
    bool is_real = op == IR_SPECIAL || op == IR_ADD;
    for (size_t i = 0; i < count; i++)
        x[i] = ir_convert(b, x[i], is_real ? IR_REAL : ir_ops[op].operands[i]);
    if (op == IR_SPECIAL)
        return ir_emit(b, op, IR_REAL, (ir_detail){.special = g->specials.items[word[1]]}, x,
                       count);
    if (op != IR_ADD)
        return ir_emit(b, op, ir_ops[op].result, (ir_detail){0}, x, count);
    ir_node *sum = x[0];
    for (size_t i = 1; i < count; i++)
        sum = ir_binary(b, IR_ADD, sum, x[i]);
    return sum;
}

static const ir_function *build_term(const latent_graph *g, const term_template *t) {
    const ir_argument arguments[ARGUMENT_COUNT] = {
        {"predictor", IR_REAL, IR_ACTIVE, 1},
        {"parameters", IR_REAL, IR_INPUT, 2 * (int64_t)t->slot_count},
        {"results", IR_REAL, IR_OUTPUT, 2},
    };
    ir_builder b = ir_begin_function(g->job, "term", arguments, ARGUMENT_COUNT);
    ir_node **values = JOB_ARRAY(g->job, ir_node *, TEMPLATE_FIRST_STEP + t->word_count);
    ir_node **inputs = JOB_ARRAY(g->job, ir_node *, t->slot_count);
    values[TEMPLATE_ONE] = ir_real(&b, 1);
    values[TEMPLATE_PREDICTOR] =
        ir_load(&b, ir_argument_buffer(&b, TEMPLATE_ARGUMENT_PREDICTOR), ir_int(&b, 0));
    size_t count = TEMPLATE_FIRST_STEP, slot = 0;
    for (const int32_t *word = t->words; word < t->words + t->word_count; word += 3 + word[2]) {
        for (int32_t i = 0; i < word[2]; i++)
            inputs[i] = scaled_input(&b, t, slot++, values[word[3 + i]]);
        values[count++] = build_step(&b, g, word, inputs);
    }
    ir_store(&b, ir_argument_buffer(&b, TEMPLATE_ARGUMENT_RESULTS), ir_int(&b, 1),
             values[count - 1]);
    return ir_end_function(&b);
}

typedef struct {
    ir_copier c;
    ir_node *results[2]; /* The last one, and its tangent unless that is zero. */
} result_shifter;

/* Takes the direction to be 1. */
static void note_results(ir_copier *c, const ir_node *node) {
    ir_node *const *x = node->operands;
    bool is_tangent = ir_is_access(node) && x[0]->detail.number >= ARGUMENT_COUNT;
    if (node->op == IR_LOAD && is_tangent)
        c->copies[node->id] = ir_real(&c->b, 1);
    else if (node->op != IR_STORE)
        ir_copy_node(c, node);
    else if (ir_is_integer(x[1], 1))
        ((result_shifter *)c)->results[is_tangent] = ir_copied(c, x[2]);
}

/* The last result moves to the first place, and its derivative takes the last. */
static const ir_function *differentiate(optimiser *o, const ir_function *function) {
    result_shifter s = {.c = ir_copier_new(o->job, pass_tangent(o, function), note_results)};
    ir_builder *b = &s.c.b;
    *b = ir_begin_function(o->job, function->name, function->arguments, ARGUMENT_COUNT);
    ir_copy_block(&s.c, s.c.old->body);
    for (int i = 0; i < 2; i++)
        ir_store(b, ir_argument_buffer(b, TEMPLATE_ARGUMENT_RESULTS), ir_int(b, i),
                 s.results[i] ? s.results[i] : ir_real(b, 0));
    return ir_end_function(b);
}

/* Once there is no more to differentiate, these operations are their first operands. */
static void drop_steering(ir_copier *c, const ir_node *node) {
    if (node->op == IR_SLOPE || node->op == IR_DETACH)
        c->copies[node->id] = ir_copied(c, node->operands[0]);
    else
        ir_copy_node(c, node);
}

const ir_function *template_differentiate(const latent_graph *g, const term_template *t) {
    optimiser o = {.job = g->job};
    const ir_function *second = differentiate(&o, differentiate(&o, build_term(g, t)));
    ir_copier c = ir_copier_new(g->job, second, drop_steering);
    return pass_prune(&o, ir_copy_function(&c));
}
