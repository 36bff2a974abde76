/* Which parameters each term reads. A variable depends on all that is ever stored in it, and a
 * statement on every condition in the outermost statement around it. */
#include "compiler/lower/lowering.h"

#include <string.h>

typedef struct {
    unit *unit;
    size_t words;   /* Of a set, which has a bit for each of the model's variables. */
    uint64_t *sets; /* One for each slot. */
    bool has_grown;
} analysis;

static uint64_t *set_of(const analysis *a, const ast_variable *variable) {
    return a->sets + variable->slot * a->words;
}

static bool add_set(const analysis *a, uint64_t *to, const uint64_t *from) {
    uint64_t added = 0;
    for (size_t i = 0; i < a->words; i++) {
        added |= from[i] & ~to[i];
        to[i] |= from[i];
    }
    return added != 0;
}

static void add_reads(const analysis *a, uint64_t *set, const ast_expression *e) {
    if (!e || (e->kind == EXPRESSION_BUILTIN && e->builtin <= BUILTIN_NUM_ELEMENTS))
        return;
    if (e->kind == EXPRESSION_VARIABLE)
        add_set(a, set, set_of(a, e->variable));
    if (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET)
        memset(set, 0xFF, a->words * sizeof *set);
    for (size_t i = 0; i < e->operands.count; i++)
        add_reads(a, set, e->operands.items[i]);
    for (size_t i = 0; i < e->indices.count; i++) {
        add_reads(a, set, e->indices.items[i].first);
        add_reads(a, set, e->indices.items[i].last);
    }
}

static void add_statement_reads(const analysis *a, uint64_t *set, const ast_statement *s) {
    add_reads(a, set, s->kind == STATEMENT_DECLARE ? s->variable->value : s->value);
    add_reads(a, set, s->target);
    add_reads(a, set, s->last);
    add_reads(a, set, s->tilde ? s->tilde->density : NULL);
}

static void add_conditions(const analysis *a, uint64_t *set, const ast_statement *s) {
    if (!s)
        return;
    if (s->body)
        add_statement_reads(a, set, s);
    add_conditions(a, set, s->body);
    add_conditions(a, set, s->otherwise);
    for (size_t i = 0; i < s->statements.count; i++)
        add_conditions(a, set, s->statements.items[i]);
}

static void store(analysis *a, const ast_expression *target, const uint64_t *set) {
    const ast_variable *variable = lower_root(target);
    if (variable)
        a->has_grown |= add_set(a, set_of(a, variable), set);
    for (size_t i = 0; !variable && i < target->operands.count; i++)
        store(a, target->operands.items[i], set);
}

static void spread(analysis *a, const ast_statement *s, const uint64_t *conditions, uint64_t *set) {
    if (!s)
        return;
    memcpy(set, conditions, a->words * sizeof *set);
    add_statement_reads(a, set, s);
    if (s->kind == STATEMENT_ASSIGN)
        store(a, s->target, set);
    else if (s->variable)
        a->has_grown |= add_set(a, set_of(a, s->variable), set);
    spread(a, s->body, conditions, set);
    spread(a, s->otherwise, conditions, set);
    for (size_t i = 0; i < s->statements.count; i++)
        spread(a, s->statements.items[i], conditions, set);
}

static void mark_parameter(analysis *a, const ast_variable *parameter, const ast_variable *holder) {
    const lowered *model = a->unit->model;
    size_t first = a->unit->globals[parameter->slot].first_part;
    for (size_t i = first; i < model->variables.count; i++) {
        span declared = model->variables.items[i].declared;
        if (declared.source != parameter->where.source || declared.begin != parameter->where.begin)
            break;
        set_of(a, holder)[i / 64] |= (uint64_t)1 << i % 64;
    }
}

static void describe_term(const analysis *a, model_term *term, const uint64_t *set) {
    const lowered *model = a->unit->model;
    LIST(size_t) found = {0};
    for (size_t i = 0; i < model->variables.count; i++)
        if (set[i / 64] >> i % 64 & 1 && model->variables.items[i].role == ROLE_PARAMETER)
            LIST_PUSH(a->unit->job, found, i);
    term->dependencies = found.items;
    term->dependency_count = found.count;
}

void dependencies_find(unit *unit) {
    analysis a = {.unit = unit, .words = unit->model->variables.count / 64 + 1, .has_grown = true};
    a.sets = JOB_ARRAY(unit->job, uint64_t, (unit->slot_count + 2) * a.words);
    uint64_t *conditions = a.sets + unit->slot_count * a.words, *set = conditions + a.words;
    for (ast_block block = BLOCK_DATA; block <= BLOCK_PRIORS; block++) {
        for (size_t i = 0; i < unit->declared[block].count; i++) {
            const ast_variable *variable = unit->declared[block].items[i];
            const ast_variable *imputed = unit->globals[variable->slot].imputed;
            if (imputed || variable->role == VARIABLE_PARAMETER)
                mark_parameter(&a, imputed ? imputed : variable, variable);
        }
    }
    while (a.has_grown) {
        a.has_grown = false;
        for (ast_block block = BLOCK_TRANSFORMED_PARAMETERS; block <= BLOCK_MODEL; block++) {
            const ast_statements *statements = &unit->options.program->blocks[block];
            for (size_t i = 0; i < statements->count; i++) {
                memset(conditions, 0, a.words * sizeof *conditions);
                add_conditions(&a, conditions, statements->items[i]);
                spread(&a, statements->items[i], conditions, set);
            }
        }
    }
    for (size_t i = 0; i < unit->term_origins.count; i++) {
        memset(set, 0, a.words * sizeof *set);
        add_conditions(&a, set, unit->term_origins.items[i].outermost);
        add_statement_reads(&a, set, unit->term_origins.items[i].statement);
        describe_term(&a, &unit->model->terms.items[i], set);
    }
}
