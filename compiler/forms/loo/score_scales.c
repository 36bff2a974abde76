/* A density of f(y) differs from one of y by log |f'(y)|. A tail probability does not differ at
 * all, and a weighted density differs by the weight times that. A part of the target that reads the
 * outcome and no parameter has no effect on the fit, so it is taken for the user's own Jacobian. */
#include "compiler/forms/loo/score_scales.h"

#include "compiler/forms/predict/row_filter.h"

#include <xxhash.h>

static bool is_operator(const ast_expression *e, ast_operator operation) {
    return e->kind == EXPRESSION_OPERATOR && e->operation == operation;
}

static bool is_sum(const ast_expression *e) {
    return is_operator(e, OPERATOR_ADD) || is_operator(e, OPERATOR_SUBTRACT);
}

static bool is_among(const ast_expression *e, const void *context) {
    const ast_variables *variables = context;
    for (size_t i = 0; e->kind == EXPRESSION_VARIABLE && i < variables->count; i++)
        if (e->variable == variables->items[i])
            return true;
    return false;
}

static bool is_constant(const model_info *info, const ast_expression *e) {
    return !(dependencies_of(info->unit->dependencies, e) & ON_PARAMETERS);
}

static bool has_constant_part(const model_info *info, const ast_expression *e,
                              const ast_variables *read) {
    if (is_constant(info, e))
        return walk_find(e, is_among, read) != NULL;
    for (size_t i = 0; is_sum(e) && i < e->operands.count; i++)
        if (has_constant_part(info, e->operands.items[i], read))
            return true;
    return false;
}

static bool has_own_jacobian(const model_info *info, ast_variables read) {
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        if (!t->is_likelihood || t->subject)
            continue;
        if (t->reads_parameters ? t->value && has_constant_part(info, t->value, &read)
                                : model_info_needs_any(model_info_reads_of(info, t), read))
            return true;
    }
    return false;
}

static bool weighs(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_fact(e, FACT_WEIGHS) != NULL;
}

static bool has_point_masses(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_fact(e, FACT_CENSORS) || function_fact(e, FACT_ADDS_ZERO);
}

static bool is_density(const ast_expression *e, const void *unused) {
    (void)unused;
    return function_is_call(e, SUFFIX_DENSITY);
}

static bool multiplies_density(const ast_expression *e, const void *unused) {
    return (is_operator(e, OPERATOR_MULTIPLY) || is_operator(e, OPERATOR_DIVIDE)) &&
           walk_find(e, is_density, unused);
}

static bool is_weighted(const term *t) {
    return walk_find(t->parts.wrapper, weighs, NULL) ||
           walk_find(t->value, multiplies_density, NULL);
}

bool score_scales_are_weighted(const outcome_tables *all) {
    const term_list *terms = &all->info->terms;
    for (const term *t = terms->items; t < terms->items + terms->count; t++)
        if (t->is_likelihood && is_weighted(t) && row_filter_scores(all, t))
            return true;
    return false;
}

typedef struct {
    const ast_variable *outcome;
    bool is_found;
} tail_search;

static void note_tail(void *context, const ast_expression *e) {
    tail_search *search = context;
    search->is_found |=
        function_is_call(e, SUFFIX_TAIL) && walk_root(e->operands.items[0]) == search->outcome;
}

scaling_kind score_scales_kind(const model_info *info, const ast_variable *outcome,
                               const ast_variable *column) {
    ast_variable *both[] = {(ast_variable *)outcome, (ast_variable *)column};
    if (has_own_jacobian(info, (ast_variables){both, 2, 2}))
        return SCALES_ALREADY;
    tail_search tails = {outcome, false};
    for (size_t i = 0; i < info->body.count; i++)
        walk_all(info->body.items[i], note_tail, &tails);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        bool is_own =
            t->subject ? t->subject == outcome : model_info_reads_of(info, t)[outcome->slot];
        if (is_own && (t->parts.is_censored || is_weighted(t) ||
                       walk_find(t->parts.wrapper, has_point_masses, NULL)))
            return SCALES_UNEVENLY;
    }
    return tails.is_found ? SCALES_UNEVENLY : SCALES_AS_DENSITY;
}

typedef struct {
    const model_info *info;
    uint64_t hash;
} left_side_hash;

static uint64_t hash_text(span where, uint64_t seed) {
    return XXH3_64bits_withSeed(where.source->text + where.begin, where.end - where.begin, seed);
}

/* The same words are another function if the power of pow(y, lambda) is another. */
static void hash_meaning(void *context, const ast_expression *e) {
    left_side_hash *h = context;
    if (e->kind == EXPRESSION_CALL && function_is_users(e->function))
        h->hash = hash_text(e->function->whole, h->hash);
    if (e->kind != EXPRESSION_VARIABLE || !term_is_data(e->variable) || e->type.base != TYPE_REAL ||
        !ast_is_scalar(e->type))
        return;
    const global *g = model_info_global(h->info, e->variable);
    if (g->known && !g->absence)
        h->hash = hash_mix(h->hash, (uint64_t)evaluate_element(g->known, 0).integer);
}

static uint64_t hash_left_side(const model_info *info, const ast_expression *side) {
    left_side_hash h = {info, hash_text(side->where, 0)};
    walk_expression(side, hash_meaning, &h);
    return h.hash;
}

/* For a density inside a term, as in a mixture of log(y) that is written out. */
static void hash_inner(void *context, const ast_expression *e) {
    left_side_hash *h = context;
    const ast_expression *side =
        function_is_call(e, SUFFIX_LPDF) ? walk_unconverted(e->operands.items[0]) : NULL;
    if (side && is_constant(h->info, side) && !is_sum(side) && !term_subject_of(side) &&
        walk_find(side, is_among, &h->info->outcomes))
        h->hash = hash_left_side(h->info, side);
}

uint64_t score_scales_hash(const outcome_tables *all, bool as_written) {
    const model_info *info = all->info;
    uint64_t hash = 0;
    bool is_written_out = false;
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        const ast_tilde *tilde = t->statement->tilde;
        const ast_tilde *written = as_written && tilde ? tilde->written : NULL;
        is_written_out |= t->is_likelihood && !t->call;
        if (!t->is_likelihood || !t->call || (t->subject && !written))
            continue;
        const ast_expression *side = (written ? written->density : t->call)->operands.items[0];
        if (dependencies_of(info->unit->dependencies, side) & ON_SIZES && !walk_root(side) &&
            side->operands.count)
            hash += hash_left_side(info, side);
    }
    if (!hash && !is_written_out)
        return 0;
    if (has_own_jacobian(info, info->outcomes))
        return hash ? hash_mix(hash, 1) : 0;
    left_side_hash inner = {info, hash};
    for (size_t i = 0; !hash && i < info->body.count; i++)
        walk_all(info->body.items[i], hash_inner, &inner);
    return inner.hash;
}
