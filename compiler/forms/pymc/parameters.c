/* Parameters. One whose prior PyMC has, with the same support, becomes that random variable. Any
 * other is flat on its declared support, and its priors are terms of the log density. */
#include "compiler/forms/pymc/translator.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Either may have no code. */
typedef struct {
    phrase lower, upper;
} bound_phrases;

/* The transforms that keep a flat variable to a structured type. */
static const char *const transforms[CONSTRAINT_COUNT] = {
    [CONSTRAINT_SUM_TO_ZERO_VECTOR] = "pm.distributions.transforms.ZeroSumTransform([-1])",
    [CONSTRAINT_SUM_TO_ZERO_MATRIX] = "pm.distributions.transforms.ZeroSumTransform([-2, -1])",
    [CONSTRAINT_CHOLESKY_FACTOR_CORR] = "CorrelationFactor()",
    [CONSTRAINT_CHOLESKY_FACTOR_COV] = "CovarianceFactor()",
    [CONSTRAINT_CORR_MATRIX] = "CorrelationMatrix()",
    [CONSTRAINT_COV_MATRIX] = "CovarianceMatrix()",
};

/* The parameter whose free elements are a density's outcome, or NULL. */
static const ast_variable *subject_of(const ast_expression *call) {
    const ast_expression *outcome = density_outcome(call);
    const ast_variable *root = walk_root(outcome);
    if (!root || root->role != VARIABLE_PARAMETER)
        return NULL;
    /* The first statement about a parameter with a reference level is its prior. */
    return outcome->kind == EXPRESSION_VARIABLE || root->has_reference ? root : NULL;
}

void parameters_find_priors(translator *t) {
    const ast_program *program = known_program(t->model);
    for (ast_block block = BLOCK_PRIORS; block <= BLOCK_MODEL; block++) {
        for (size_t i = 0; i < program->blocks[block].count; i++) {
            const ast_statement *statement = program->blocks[block].items[i];
            term described = term_describe(t->job, statement);
            const ast_expression *call = density_of(&described);
            const ast_variable *subject = call ? subject_of(call) : NULL;
            if (subject && !t->globals[subject->slot].prior)
                t->globals[subject->slot].prior = statement;
        }
    }
}

/* A definition may come before its statement, so it reads only what is final already, or a
 * parameter that can be defined first. */
static bool is_unavailable(const ast_expression *part, const void *context) {
    const translator *t = context;
    if (part->kind == EXPRESSION_CALL)
        return function_is_users(part->function) && !part->is_data;
    if (part->kind != EXPRESSION_VARIABLE)
        return false;
    const ast_variable *variable = part->variable;
    const python_binding *bound = &t->globals[variable->slot];
    if (variable->role != VARIABLE_PARAMETER)
        return !bound->is_set ||
               (variable->is_reassigned && variable->role >= VARIABLE_PARAMETER) ||
               variable->role == VARIABLE_LOCAL;
    if (bound->is_set)
        return false;
    return bound->is_being_defined || variable->block != BLOCK_PARAMETERS ||
           walk_find(variable->layout->lower, is_unavailable, context) ||
           walk_find(variable->layout->upper, is_unavailable, context);
}

/* The compiler's own bound may be a call of the library, whose value it then has already. */
static phrase translate_bound(translator *t, const ast_expression *bound, double constant) {
    if (!bound)
        return (phrase){0};
    bool is_known =
        bound->kind == EXPRESSION_CALL && bound->type.base == TYPE_INT && fabs(constant) < 0x1p53;
    phrase value = is_known ? phrase_integer((int64_t)constant) : translate_expression(t, bound);
    return value.code ? value : phrase_of(phrase_spell(t, value));
}

static bound_phrases declared_bounds(translator *t, const ast_variable *parameter,
                                     bool wants_upper) {
    const ast_layout *layout = parameter->layout;
    const model_variable *described = values_description(t, parameter);
    bound_phrases declared = {
        translate_bound(t, layout->lower, described->lower),
        translate_bound(t, wants_upper ? layout->upper : NULL, described->upper)};
    if (layout->constraint == CONSTRAINT_POSITIVE_ORDERED)
        declared.lower = phrase_of("0.0");
    return declared;
}

/* NaN unless the bound is a literal. */
static double number_in(translator *t, phrase bound) {
    char *end;
    double number = strtod(phrase_spell(t, bound), &end);
    return *end ? NAN : number;
}

/* Whether a bound plainly adds nothing to another. The sign is 1 for lower bounds, else -1. */
static bool is_implied(translator *t, phrase bound, phrase by, int sign) {
    if (!bound.code || !by.code)
        return !bound.code;
    return strcmp(phrase_spell(t, bound), phrase_spell(t, by)) == 0 ||
           sign * number_in(t, by) >= sign * number_in(t, bound);
}

static bool is_zero(translator *t, phrase value) {
    return value.code && number_in(t, value) == 0;
}

/* A bound of the support that is a whole number or one of the arguments; any other has no code. */
static phrase own_bound(translator *t, const dist *dist, const char *side) {
    const char *plain = fact_find(dist->facts, FACT_REGRESSION);
    const ast_function *bound = library_parse_part(t->job, plain ? plain : dist->name, side);
    const ast_expression *value = bound ? bound->body->statements.items[0]->value : NULL;
    if (value && value->kind == EXPRESSION_INTEGER)
        return phrase_of(
            job_format(t->job, "%d%s", (int)value->integer, dist->is_discrete ? "" : ".0"));
    for (size_t i = 0; value && value->kind == EXPRESSION_VARIABLE && i < bound->parameters.count;
         i++)
        if (strcmp(bound->parameters.items[i]->name, value->text) == 0)
            return phrase_fill(t, "{0}", &dist->values[i + 1]);
    return (phrase){0};
}

static bound_phrases own_bounds(translator *t, const dist *dist) {
    return (bound_phrases){own_bound(t, dist, "lower"), own_bound(t, dist, "upper")};
}

static bool has_symbolic_part(const dist *dist) {
    bool found = dist->lower.is_symbolic || dist->upper.is_symbolic;
    for (size_t i = 1; i < dist->count; i++)
        found |= dist->values[i].is_symbolic;
    return found;
}

/* Declared bounds cut a prior without normalising it. Truncating it instead changes the density by
 * a constant only if the prior and its bounds are fixed. */
static bool truncate_to_declared(translator *t, dist *dist, bound_phrases declared) {
    bound_phrases own = own_bounds(t, dist);
    phrase *cuts[] = {&dist->lower, &dist->upper};
    const phrase wanted[] = {declared.lower, declared.upper}, given[] = {own.lower, own.upper};
    bool must_be_fixed = false;
    for (int side = 0, sign = 1; side < 2; side++, sign = -1) {
        if (is_implied(t, wanted[side], given[side], sign) ||
            is_implied(t, wanted[side], *cuts[side], sign))
            continue;
        if (cuts[side]->code ||
            (given[side].code && !is_implied(t, given[side], wanted[side], sign)))
            return false;
        *cuts[side] = wanted[side];
        must_be_fixed = true;
    }
    /* PyMC keeps a truncated variable within the bounds that it is given, and no others. */
    for (int side = 0; side < 2 && !dist->is_discrete && (dist->lower.code || dist->upper.code);
         side++) {
        must_be_fixed |= !cuts[side]->code && given[side].code;
        *cuts[side] = cuts[side]->code ? *cuts[side] : given[side];
    }
    return !must_be_fixed || (!has_symbolic_part(dist) && !dist->wrapper);
}

/* Half of a distribution that is centred on 0 has twice its density, whatever the scale. */
static const char *half_class(translator *t, const dist *dist, bound_phrases declared,
                              ast_strings *arguments) {
    pymc_class half = density_parse_class(t->job, fact_find(dist->facts, FACT_PYMC_HALF));
    if (!half.name || !is_zero(t, dist->values[function_location_scale(dist->facts).location]) ||
        !is_zero(t, declared.lower) || declared.upper.code || dist->upper.code ||
        (dist->lower.code && !is_zero(t, dist->lower)))
        return NULL;
    LIST_PUSH(t->job, *arguments, phrase_fill(t, half.arguments, dist->values).code);
    return half.name;
}

/* Whether the class keeps to the declared structure, or can be made to by ordering. */
static bool has_structure(translator *t, const ast_layout *layout, const dist *dist) {
    const ast_function *support = library_parse_part(t->job, dist->name, "support");
    if (support && support->result_constraint)
        return layout->constraint == support->result_constraint;
    if (dist->outcome_rank)
        return !layout->constraint && !layout->lower && !layout->upper;
    if (!ast_is_ordered(layout))
        return !layout->constraint;
    bound_phrases own = own_bounds(t, dist);
    bool is_positive = layout->constraint == CONSTRAINT_POSITIVE_ORDERED;
    return !layout->lower && !layout->upper && !own.upper.code && !dist->upper.code &&
           (!own.lower.code || (is_positive && is_zero(t, own.lower))) &&
           (!dist->lower.code || (is_positive && is_zero(t, dist->lower)));
}

static void push_extents(translator *t, const ast_variable *parameter, ast_strings *items) {
    const char *extents = values_extents_argument(t, parameter, true);
    if (parameter->has_reference)
        extents = job_format(t->job, "shape=%zu",
                             shape_size(&values_description(t, parameter)->shape) - 1);
    if (extents)
        LIST_PUSH(t->job, *items, extents);
}

static void push_ordering(translator *t, const ast_variable *parameter, ast_strings *items) {
    const shape *shape = &values_description(t, parameter)->shape;
    bool is_positive = parameter->layout->constraint == CONSTRAINT_POSITIVE_ORDERED;
    text_push(t->job, items, "default_transform=pm.distributions.transforms.%s",
              is_positive ? "Ordered(positive=True)" : "ordered");
    const char *start = job_format(t->job, "np.linspace(%s, %zu)", is_positive ? "1, 2" : "-1, 1",
                                   shape->extents[shape->rank - 1]);
    if (shape->rank > 1)
        start = job_format(t->job, "np.broadcast_to(%s, %s)", start, values_shape(t, shape));
    text_push(t->job, items, "initval=%s", start);
}

/* PyMC would start at the centre of the whole distribution, even if that lies on a bound. */
static void push_start_inside(translator *t, const dist *dist, const shape *shape,
                              ast_strings *items) {
    const char *pattern = !dist->upper.code   ? "{0} + 1"
                          : !dist->lower.code ? "{1} - 1"
                                              : "({0} + {1}) / 2";
    phrase start = phrase_fill(t, pattern, PHRASES(dist->lower, dist->upper));
    if (shape->rank)
        start = phrase_fill(t, "{0} + np.zeros({1})",
                            PHRASES(start, phrase_of(values_shape(t, shape))));
    write_keyword(t, items, "initval", start);
}

/* Writes the random variable, whose first item is still to be named. If PyMC's values are not the
 * parameter's, those follow as a deterministic. */
static void write_variable(translator *t, const ast_variable *parameter, python_binding *bound,
                           const char *callee, ast_strings items, int64_t offset) {
    const char *name = bound->value.code, *saved = job_format(t->job, "\"%s\"", bound->saved_name);
    const char *kind = parameter->has_reference ? "others" : offset ? "index" : NULL;
    const char *free_name = kind ? job_format(t->job, "%s_%s", bound->saved_name, kind) : NULL;
    const char *drawn = kind ? name_claim(t->job, &t->python, free_name, false) : name;
    items.items[0] =
        kind ? job_format(t->job, "\"%s\"", name_claim(t->job, &t->pymc, free_name, false)) : saved;
    write_call(t, drawn, callee, items);
    bound->value.is_symbolic = bound->is_set = true;
    if (!kind)
        return;
    phrase whole = {drawn, offset, .is_symbolic = true};
    if (offset)
        bound->value = whole;
    else
        whole = phrase_fill(t, "pt.concatenate([[0.0], {0}])", &whole);
    write_saved(t, parameter, offset ? NULL : name, whole);
}

/* Whether a parameter's upper bound is only the number of its prior's categories. */
static bool ends_at_last_category(translator *t, const ast_variable *parameter,
                                  const ast_expression *call) {
    const ast_expression *upper = parameter->layout->upper;
    if (!upper || (upper->kind == EXPRESSION_CALL && *upper->function->name == '_'))
        return true;
    ast_expression **last = &call->operands.items[call->operands.count - 1];
    ast_expression size = {.kind = EXPRESSION_BUILTIN,
                           .builtin = BUILTIN_SIZE,
                           .where = call->where,
                           .type.base = TYPE_INT,
                           .operands = {last, 1, 1}};
    data_value count;
    bool has_cuts = fact_has_word(call->function->facts, FACT_CATEGORIES, "ordered");
    return ast_rank((*last)->type) == 1 && known_evaluate(t->model, &size, &count) &&
           values_description(t, parameter)->upper >= (double)(*count.integers + has_cuts);
}

static bool define_by_prior(translator *t, const ast_variable *parameter, python_binding *bound) {
    const ast_expression *call = term_describe(t->job, bound->prior).value;
    for (size_t i = 1; i < call->operands.count; i++)
        if (walk_find(call->operands.items[i], is_unavailable, t))
            return false;
    dist read = density_read(t, call, false);
    bool is_inflated = read.is_discrete && fact_find(read.wrapper, FACT_ADDS_ZERO);
    if (ast_rank(read.outcome->type) - read.outcome_rank < read.rank ||
        (read.wrapper && !is_inflated) || read.leaves ||
        !has_structure(t, parameter->layout, &read))
        return false;
    name_list items = text_list_of(t->job, "");
    bool is_category = fact_find(read.facts, FACT_CATEGORIES);
    if (is_category && !ends_at_last_category(t, parameter, call))
        return false;
    bound_phrases declared = declared_bounds(t, parameter, !is_category);
    const char *class = half_class(t, &read, declared, &items);
    if (!class && truncate_to_declared(t, &read, declared))
        class = density_class(t, &read, &items);
    if (!class)
        return false;
    bool needs_start = strcmp(class, "Truncated") == 0 && !read.is_discrete &&
                       strcmp(read.class.name, "Normal") != 0;
    /* A starting value may not depend on other parameters. */
    if (needs_start && (read.lower.is_symbolic || read.upper.is_symbolic))
        return false;

    push_extents(t, parameter, &items);
    if (ast_is_ordered(parameter->layout))
        push_ordering(t, parameter, &items);
    else if (needs_start)
        push_start_inside(t, &read, &values_description(t, parameter)->shape, &items);
    bound->value.can_stray = read.is_discrete && strcmp(class, "Bernoulli") != 0;
    write_variable(t, parameter, bound, job_format(t->job, "pm.%s", class), items, is_category);
    return true;
}

static const char *flat_on_structure(translator *t, const ast_variable *parameter,
                                     ast_strings *items) {
    ast_constraint constraint = parameter->layout->constraint;
    const shape *shape = &values_description(t, parameter)->shape;
    const size_t *last = &shape->extents[shape->rank - 1];
    if (constraint == CONSTRAINT_SIMPLEX || constraint == CONSTRAINT_ROW_STOCHASTIC) {
        text_push(t->job, items, "a=np.ones(%zu)", *last);
        return "pm.Dirichlet";
    }
    bool is_centred =
        constraint == CONSTRAINT_SUM_TO_ZERO_VECTOR || constraint == CONSTRAINT_SUM_TO_ZERO_MATRIX;
    if (!transforms[constraint] || (!is_centred && last[-1] != *last))
        translator_refuse(t, "this %s", ast_constraints[constraint].keyword);
    write_keyword(t, items, "default_transform", phrase_of(transforms[constraint]));
    if (!is_centred)
        LIST_PUSH(t->job, *items,
                  shape->rank == 2 ? job_format(t->job, "initval=np.eye(%zu)", *last)
                                   : job_format(t->job, "initval=np.broadcast_to(np.eye(%zu), %s)",
                                                *last, values_shape(t, shape)));
    return "pm.Flat";
}

static const char *flat_within_bounds(translator *t, const ast_variable *parameter,
                                      ast_strings *items) {
    const ast_layout *layout = parameter->layout;
    bound_phrases declared = declared_bounds(t, parameter, true);
    bool is_discrete = layout->base == TYPE_INT;
    if (is_discrete && (!declared.lower.code || !declared.upper.code ||
                        declared.lower.is_symbolic || declared.upper.is_symbolic))
        translator_refuse(t, "this prior for '%s'\nDeclare it with a fixed lower and upper bound.",
                          parameter->name);
    if (!declared.upper.code && !layout->lower && ast_is_ordered(layout)) {
        push_ordering(t, parameter, items);
        return declared.lower.code ? "pm.HalfFlat" : "pm.Flat";
    }
    if (!declared.upper.code && (!declared.lower.code || is_zero(t, declared.lower)))
        return declared.lower.code ? "pm.HalfFlat" : "pm.Flat";
    write_keyword(t, items, "lower", declared.lower);
    write_keyword(t, items, "upper", declared.upper);
    if (ast_is_ordered(layout))
        LIST_PUSH(t->job, *items, "ordered=True");
    bool is_literal = declared.lower.code && declared.upper.code && !ast_is_ordered(layout) &&
                      isfinite(number_in(t, declared.lower) - number_in(t, declared.upper));
    return is_discrete ? "pm.DiscreteUniform" : is_literal ? "pm.Uniform" : "flat_between";
}

static void define_flat(translator *t, const ast_variable *parameter, python_binding *bound) {
    name_list items = text_list_of(t->job, "");
    const ast_layout *layout = parameter->layout;
    const char *callee = layout->constraint && !ast_is_ordered(layout)
                             ? flat_on_structure(t, parameter, &items)
                             : flat_within_bounds(t, parameter, &items);
    push_extents(t, parameter, &items);
    bound->value.can_stray = layout->base == TYPE_INT;
    write_variable(t, parameter, bound, callee, items, 0);
}

void parameters_define(translator *t, const ast_variable *parameter) {
    python_binding *bound = &t->globals[parameter->slot];
    if (bound->is_set)
        return;
    span before = t->where;
    t->where = parameter->where;
    if (bound->is_being_defined || ast_has_parts(parameter->type))
        translator_refuse(t, "the declaration of '%s'", parameter->name);
    bound->is_being_defined = true;
    if (!bound->prior || !define_by_prior(t, parameter, bound)) {
        bound->prior = NULL;
        define_flat(t, parameter, bound);
    }
    t->where = before;
}

void parameters_impute(translator *t, const ast_variable *column) {
    const ast_variable *parameter = known_imputing(t->model, column);
    python_binding blanks = {.value.code = name_claim(t->job, &t->python, parameter->name, false),
                             .saved_name = name_claim(t->job, &t->pymc, parameter->name, false)};
    t->where = column->where;
    define_flat(t, parameter, &blanks);
    python_binding *bound = &t->globals[column->slot];
    const char *whole =
        name_claim(t->job, &t->python, job_format(t->job, "%s_filled", column->name), false);
    write_line(t, "%s = pt.as_tensor(%s)[~%s].set(%s)", whole, bound->cells, bound->present,
               blanks.value.code);
    bound->value = (phrase){.code = whole, .is_symbolic = true};
}
