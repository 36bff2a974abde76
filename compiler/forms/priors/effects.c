#include "compiler/forms/priors/effects.h"

#include "compiler/forms/priors/densities.h"

typedef struct {
    const study *study;
    expression_visitor *visit;
    void *context;
    bool *is_expanded; /* By slot. */
    bool *is_effect;   /* By slot: it holds the effects, or a multiple of them. */
    const ast_expression *multiplier;
} search;

static search search_new(const study *study, expression_visitor *visit, void *context) {
    return (search){study, visit, context, JOB_ARRAY(study->job, bool, study->first_twin + 1),
                    .is_effect = JOB_ARRAY(study->job, bool, study->first_twin + 1)};
}

typedef void store_visitor(search *s, const ast_variable *variable, const ast_expression *value,
                           const void *context);

static void visit_stores(search *s, const ast_statement *each, store_visitor *visit,
                         const void *context) {
    if (each->kind == STATEMENT_ASSIGN && walk_root(each->target))
        visit(s, walk_root(each->target), each->value, context);
    if (each->kind == STATEMENT_DECLARE && each->variable->value)
        visit(s, each->variable, each->variable->value, context);
    WALK_INNER (inner, each)
        visit_stores(s, inner, visit, context);
}

static void expand(void *context, const ast_expression *addend);

static void expand_store(search *s, const ast_variable *variable, const ast_expression *value,
                         const void *wanted) {
    if (variable == wanted)
        densities_visit_addends(value, expand, s);
}

static void expand(void *context, const ast_expression *addend) {
    search *s = context;
    const ast_variable *root = walk_root(addend);
    if (!root || root->role == VARIABLE_PARAMETER) {
        s->visit(s->context, addend);
    } else if (!addend->is_data && !s->is_expanded[root->slot]) {
        s->is_expanded[root->slot] = true;
        visit_stores(s, &(ast_statement){.kind = STATEMENT_BLOCK, .statements = s->study->body},
                     expand_store, root);
    }
}

void effects_visit_addends(const study *study, const ast_expression *sum, expression_visitor *visit,
                           void *context) {
    search s = search_new(study, visit, context);
    densities_visit_addends(sum, expand, &s);
}

/* A product of matrices is a call, and so is a user's function that scales effects. */
static bool may_be_product(const ast_expression *e) {
    if (e->kind == EXPRESSION_CALL)
        return !ast_is_scalar(e->type);
    return e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_MULTIPLY;
}

static bool is_effect(const search *s, const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TRANSPOSE)
        return is_effect(s, e->operands.items[0]);
    return walk_root(e) && s->is_effect[walk_root(e)->slot];
}

static const ast_expression *multiplier_in(const search *s, const ast_expression *e) {
    const ast_expression *other = NULL;
    bool has_effect = false;
    for (size_t i = 0; may_be_product(e) && i < e->operands.count; i++) {
        const ast_expression *operand = e->operands.items[i];
        if (is_effect(s, operand))
            has_effect = true;
        else if (!operand->is_data && operand->type.base != TYPE_INT)
            other = operand;
    }
    return has_effect ? other : NULL;
}

static void note_multiplier(void *context, const ast_expression *e) {
    search *s = context;
    s->multiplier = s->multiplier ? s->multiplier : multiplier_in(s, e);
}

const ast_expression *effects_multiplier(const study *study, const ast_variable *effects) {
    search s = search_new(study, NULL, NULL);
    s.is_effect[effects->slot] = true;
    for (size_t i = 0; i < study->body.count; i++)
        walk_all(study->body.items[i], note_multiplier, &s);
    return s.multiplier;
}

typedef struct {
    const search *search;
    bool is_found;
} sighting;

static void note_effect(void *context, const ast_expression *addend) {
    sighting *seen = context;
    seen->is_found |= is_effect(seen->search, addend) || multiplier_in(seen->search, addend);
}

static bool adds_effect(const search *s, const ast_expression *sum) {
    sighting seen = {s, false};
    densities_visit_addends(sum, note_effect, &seen);
    return seen.is_found;
}

static void spread_effect(search *s, const ast_variable *variable, const ast_expression *value,
                          const void *unused) {
    (void)unused;
    s->is_effect[variable->slot] |= adds_effect(s, value);
}

static void visit_if_partnered(void *context, const ast_expression *e) {
    search *s = context;
    if (e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_ADD && adds_effect(s, e))
        densities_visit_addends(e, expand, s);
}

void effects_visit_partners(const study *study, const ast_variable *effects,
                            expression_visitor *visit, void *context) {
    search s = search_new(study, visit, context);
    s.is_effect[effects->slot] = true;
    visit_stores(&s, &(ast_statement){.kind = STATEMENT_BLOCK, .statements = study->body},
                 spread_effect, NULL);
    for (size_t i = 0; i < study->body.count; i++)
        walk_all(study->body.items[i], visit_if_partnered, &s);
}
