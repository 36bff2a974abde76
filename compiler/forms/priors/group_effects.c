#include "compiler/forms/priors/group_effects.h"

#include "compiler/forms/priors/density_statements.h"

typedef struct {
    const model_info *info;
    expression_visitor *visit;
    void *context;
    bool *is_expanded; /* By slot. */
    bool *is_effect;   /* By slot: it holds the effects, or a multiple of them. */
    const ast_expression *multiplier;
} effect_search;

static effect_search search_new(const model_info *info, expression_visitor *visit, void *context) {
    return (effect_search){info, visit, context, JOB_ARRAY(info->job, bool, info->first_clone + 1),
                           .is_effect = JOB_ARRAY(info->job, bool, info->first_clone + 1)};
}

typedef void store_visitor(effect_search *s, const ast_variable *variable,
                           const ast_expression *value, const void *context);

static void visit_stores(effect_search *s, const ast_statement *each, store_visitor *visit,
                         const void *context) {
    if (each->kind == STATEMENT_ASSIGN && walk_root(each->target))
        visit(s, walk_root(each->target), each->value, context);
    if (each->kind == STATEMENT_DECLARE && each->variable->value)
        visit(s, each->variable, each->variable->value, context);
    WALK_INNER (inner, each)
        visit_stores(s, inner, visit, context);
}

static void expand(void *context, const ast_expression *addend);

static void expand_store(effect_search *s, const ast_variable *variable,
                         const ast_expression *value, const void *wanted) {
    if (variable == wanted)
        densities_visit_addends(value, expand, s);
}

static void expand(void *context, const ast_expression *addend) {
    effect_search *s = context;
    const ast_variable *root = walk_root(addend);
    if (!root || root->role == VARIABLE_PARAMETER) {
        s->visit(s->context, addend);
    } else if (!addend->is_data && !s->is_expanded[root->slot]) {
        s->is_expanded[root->slot] = true;
        visit_stores(s, &(ast_statement){.kind = STATEMENT_BLOCK, .statements = s->info->body},
                     expand_store, root);
    }
}

void effects_visit_addends(const model_info *info, const ast_expression *sum,
                           expression_visitor *visit, void *context) {
    effect_search s = search_new(info, visit, context);
    densities_visit_addends(sum, expand, &s);
}

/* A product of matrices is a call, and so is a user's function that scales effects. */
static bool may_be_product(const ast_expression *e) {
    if (e->kind == EXPRESSION_CALL)
        return !ast_is_scalar(e->type);
    return e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_MULTIPLY;
}

static bool is_effect(const effect_search *s, const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TRANSPOSE)
        return is_effect(s, e->operands.items[0]);
    return walk_root(e) && s->is_effect[walk_root(e)->slot];
}

static const ast_expression *multiplier_in(const effect_search *s, const ast_expression *e) {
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
    effect_search *s = context;
    s->multiplier = s->multiplier ? s->multiplier : multiplier_in(s, e);
}

const ast_expression *effects_multiplier(const model_info *info, const ast_variable *effects) {
    effect_search s = search_new(info, NULL, NULL);
    s.is_effect[effects->slot] = true;
    for (size_t i = 0; i < info->body.count; i++)
        walk_all(info->body.items[i], note_multiplier, &s);
    return s.multiplier;
}

typedef struct {
    const effect_search *search;
    bool is_found;
} effect_match;

static void note_effect(void *context, const ast_expression *addend) {
    effect_match *seen = context;
    seen->is_found |= is_effect(seen->search, addend) || multiplier_in(seen->search, addend);
}

static bool adds_effect(const effect_search *s, const ast_expression *sum) {
    effect_match seen = {s, false};
    densities_visit_addends(sum, note_effect, &seen);
    return seen.is_found;
}

static void spread_effect(effect_search *s, const ast_variable *variable,
                          const ast_expression *value, const void *unused) {
    (void)unused;
    s->is_effect[variable->slot] |= adds_effect(s, value);
}

static void visit_if_partnered(void *context, const ast_expression *e) {
    effect_search *s = context;
    if (e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_ADD && adds_effect(s, e))
        densities_visit_addends(e, expand, s);
}

void effects_visit_partners(const model_info *info, const ast_variable *effects,
                            expression_visitor *visit, void *context) {
    effect_search s = search_new(info, visit, context);
    s.is_effect[effects->slot] = true;
    visit_stores(&s, &(ast_statement){.kind = STATEMENT_BLOCK, .statements = info->body},
                 spread_effect, NULL);
    for (size_t i = 0; i < info->body.count; i++)
        walk_all(info->body.items[i], visit_if_partnered, &s);
}
