/* Wrappers that PyMC has no class for, and nests of them. Each becomes an object of the class in
 * helpers.py that its @pymc fact names, with the same arguments in the same order. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

static bool is_family(const ast_expression *tree) {
    return tree->function && tree->function->name[0] != '_';
}

bool wrappers_are_spelt(const ast_expression *tree) {
    bool is_spelt = !tree->function || function_fact(tree, FACT_PYMC);
    for (size_t i = 0; i < tree->operands.count; i++)
        is_spelt &=
            !walk_is_tree(tree->operands.items[i]) || wrappers_are_spelt(tree->operands.items[i]);
    return is_spelt;
}

typedef struct {
    translator *t;
    const ast_function *density;
    const phrase *leaves;
    size_t next;
} tree_speller;

static bool starts_at_zero(job *job, const char *family) {
    const ast_function *bound = library_parse_part(job, family, "lower");
    const ast_expression *value = bound ? bound->body->statements.items[0]->value : NULL;
    return value && value->kind == EXPRESSION_INTEGER && value->integer == 0;
}

static phrase spell_family(tree_speller *s, const ast_expression *tree, bool needs_tails) {
    translator *t = s->t;
    const char *name = function_stem(t->job, tree->function), *facts = tree->function->facts;
    bool has_tails = fact_has_word(facts, FACT_PYMC_HAS, "tails");
    if (needs_tails && !has_tails)
        translator_refuse(t, "the tails of '%s', which bounds and censoring need", name);
    const phrase *values = s->leaves + s->next - 1;
    s->next += tree->operands.count;
    const char *options = job_format(
        t->job, "%s%s%s", function_ends_in(tree->function, SUFFIX_LPMF) ? ", step=1" : "",
        fact_find(facts, FACT_CATEGORIES) ? ", first=1" : "",
        starts_at_zero(t->job, name) ? ", positive=True" : "");
    pymc_class class = density_parse_class(t->job, fact_find(facts, FACT_PYMC));
    if (class.name)
        return phrase_fill(t,
                           job_format(t->job, "Family.of(pm.%s.dist({0})%s)", class.name, options),
                           PHRASES(phrase_fill(t, class.arguments, values)));
    const char *tail = has_tails ? job_format(t->job, "%s_logcdf", name) : "None";
    return phrase_fill(t, job_format(t->job, "Family(%s_logp, %s, {0}%s)", name, tail, options),
                       PHRASES(phrase_join(t, values + 1, tree->operands.count)));
}

static phrase spell_leaf(tree_speller *s, const ast_expression *wrapper) {
    bool is_probability = function_fact(wrapper, FACT_MIXES) &&
                          ast_is_scalar(s->density->parameters.items[s->next]->type);
    const phrase *own = &s->leaves[s->next++];
    return is_probability ? phrase_fill(s->t, "pt.stack([{0}, 1 - {0}], axis=-1)", own) : *own;
}

static phrase spell(tree_speller *s, const ast_expression *tree, bool needs_tails) {
    translator *t = s->t;
    if (is_family(tree))
        return phrase_settle(t, spell_family(s, tree, needs_tails),
                             job_format(t->job, "%s_law", function_stem(t->job, tree->function)));
    size_t count = tree->operands.count;
    if (count == 0)
        return phrase_of("None");
    needs_tails |= tree->function && !function_fact(tree, FACT_WEIGHS) &&
                   !function_fact(tree, FACT_MIXES) && !function_fact(tree, FACT_ADDS_ZERO);
    phrase *parts = JOB_ARRAY(t->job, phrase, count);
    for (size_t i = 0; i < count; i++) {
        const ast_expression *own = tree->operands.items[i];
        parts[i] = walk_is_tree(own) ? spell(s, own, needs_tails) : spell_leaf(s, tree);
    }
    phrase all = phrase_join(t, parts, count);
    if (!tree->function)
        return phrase_fill(t, "[{0}]", &all);
    return phrase_settle(
        t, phrase_fill(t, job_format(t->job, "%s({0})", function_fact(tree, FACT_PYMC)), &all),
        "law");
}

phrase wrappers_logp(translator *t, const ast_expression *call, const phrase *leaves) {
    tree_speller s = {t, call->function, leaves, 1};
    phrase law = spell(&s, call->function->parts->wrapper, false);
    phrase logp = phrase_fill(t, "{0}.logp({1})", PHRASES(law, leaves[0]));
    logp.is_symbolic = true;
    return logp;
}
