#include "compiler/forms/priors/prior_statements.h"

#include "compiler/forms/predict/distributions.h"
#include "compiler/forms/priors/group_effects.h"

#include <stdlib.h>

const char *statements_family(job *job, const term *term) {
    const char *plain = function_fact(term->call, FACT_REGRESSION);
    return plain                                             ? plain
           : density_has_normal_marginals(job, term->family) ? "normal"
                                                             : term->family;
}

location_scale_form statements_centring(job *job, const term *term) {
    const char *density = job_format(job, "%s_lpdf", statements_family(job, term));
    location_scale_form form = function_location_scale(library_facts(density));
    return form.is_skewed ? (location_scale_form){0} : form;
}

static bool is_observed(const term *term) {
    return term->subject ? term->subject->role != VARIABLE_PARAMETER
                         : term->call->operands.items[0]->is_data;
}

static bool can_be_probed(const model_info *info, const term *term) {
    const ast_expression *call = term->call;
    if (term->is_users || term->parts.wrapper || !function_is_call(call, SUFFIX_LPDF) ||
        (call->is_mapped && !call->is_mapped[0]))
        return false;
    if (!term->subject && !is_observed(term) &&
        depends_on(dependencies_of(info->unit->dependencies, call->operands.items[0]), ON_COLUMNS))
        return false;
    if (statements_family(info->job, term) != term->family)
        return true;
    return distribution_can_be_bounded(info, term) && term->parts.end <= DENSITY_MOST_ARGUMENTS + 1;
}

static bool is_real_unknown(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_VARIABLE && !e->is_data && e->type.base != TYPE_INT;
}

static const char *first_variable(const ast_expression *e) {
    const ast_expression *first = walk_find(e, is_real_unknown, NULL);
    return first ? first->variable->name : NULL;
}

/* The operand that is the location, or holds the intercept; NULL in any other family. */
static const ast_expression *location_of(job *job, const term *term) {
    const char *intercept = function_fact(term->call, FACT_INTERCEPT);
    size_t place =
        intercept ? strtoul(intercept, NULL, 10) : statements_centring(job, term).location;
    return place ? term->call->operands.items[place] : NULL;
}

static density_statement describe(const model_info *info, const term *term) {
    const ast_expressions *operands = &term->call->operands;
    const ast_expression *outcome = operands->items[0], *location = location_of(info->job, term);
    const ast_variable *root = term->subject ? term->subject : walk_root(outcome);
    density_statement made = {
        .where = term->statement->where,
        .is_included =
            term->statement->where.source != info->unit->options.program->sources.items[0],
        .variable = root ? root->name : first_variable(outcome),
        .outcome = root ? (span){0} : outcome->where,
        .is_observed = is_observed(term),
        .has_fixed_location = !location || location->is_data,
    };
    size_t count = term->parts.end;
    for (size_t i = 1; i < count; i++)
        made.is_hierarchical |= !operands->items[i]->is_data;
    size_t place = function_fact(term->call, FACT_REGRESSION)
                       ? count - 1
                       : statements_centring(info->job, term).scale;
    const ast_expression *scale = location ? operands->items[place] : NULL;
    if (root && ast_rank(root->type) > 0 && !made.is_observed && !made.is_hierarchical) {
        scale = effects_multiplier(info, root);
        made.is_hierarchical = made.is_noncentred = scale != NULL;
    }
    made.learns_scale = scale && !scale->is_data;
    made.scale = first_variable(scale);
    return made;
}

typedef enum { NO_INTERCEPT, AMONG_COEFFICIENTS, IN_A_VECTOR, A_SCALAR } intercept_kind;

typedef struct {
    const model_info *info;
    const density_statement *all;
    density_statement *own;
    intercept_kind best;
} intercept_candidates;

/* In X * beta, any of the coefficients may be an intercept. */
static void consider(void *context, const ast_expression *addend) {
    intercept_candidates *c = context;
    bool is_product = addend->kind == EXPRESSION_CALL && addend->operands.count == 2 &&
                      addend->operands.items[0]->is_data &&
                      ast_rank(addend->operands.items[0]->type) > 0;
    const ast_variable *root = walk_root(is_product ? addend->operands.items[1] : addend);
    if (!root)
        return;
    intercept_kind kind = is_product             ? AMONG_COEFFICIENTS
                          : ast_rank(root->type) ? IN_A_VECTOR
                                                 : A_SCALAR;
    for (size_t i = 0; i < c->info->terms.count && kind > c->best; i++) {
        if (c->info->terms.items[i].subject != root || c->all[i].is_hierarchical ||
            c->all[i].is_observed)
            continue;
        c->best = kind;
        c->own->intercept = &c->all[i];
        c->own->has_scalar_intercept = kind == A_SCALAR;
    }
}

const density_statement *statements_describe(model_info *info) {
    term_list kept = {0};
    LIST(density_statement) all = {0};
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        density_statement described =
            can_be_probed(info, t) ? describe(info, t) : (density_statement){0};
        if (!described.where.source || !(described.variable || described.is_observed))
            continue;
        LIST_PUSH(info->job, kept, *t);
        LIST_PUSH(info->job, all, described);
    }
    info->terms = kept;
    model_info_reindex(info);
    for (size_t i = 0; i < all.count; i++) {
        density_statement *own = &all.items[i];
        intercept_candidates c = {info, all.items, own, NO_INTERCEPT};
        if (own->learns_scale && !own->has_fixed_location)
            effects_visit_addends(info, location_of(info->job, &kept.items[i]), consider, &c);
        if (own->learns_scale && !own->intercept && kept.items[i].subject && !own->is_observed)
            effects_visit_partners(info, kept.items[i].subject, consider, &c);
    }
    return all.items;
}
