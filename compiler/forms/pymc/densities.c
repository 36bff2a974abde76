/* Distributions: as PyMC's classes where it has them, and otherwise as terms of the log density.
 *
 * A family's @pymc fact is a class, whose arguments are a pattern as in calls.c. Or it is `helper`:
 * then helpers.py has NAME_logp, and with `@pymc_has tails` NAME_logcdf.
 *
 * A wrapper's @pymc_lpdf and @pymc_lpmf are patterns for its log density, in the places that
 * wrapped_logp lists. A class may follow, whose name is a prefix that the family must have.
 * Those cover one wrapper around one family, and wrappers.c has the rest. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

static bool is(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static const char *wrapper_spelling(const char *facts, bool is_discrete) {
    return fact_find(facts, is_discrete ? FACT_PYMC_LPMF : FACT_PYMC_LPDF);
}

static bool needs_tree(const ast_expression *call) {
    ast_density_parts parts = function_parts(call->function);
    return parts.wrapper &&
           (parts.count != parts.end - parts.first + 2 ||
            !wrapper_spelling(parts.wrapper->function->facts, function_is_call(call, SUFFIX_LPMF)));
}

bool density_is_spelt(const ast_expression *call) {
    if (!function_is_call(call, SUFFIX_DENSITY | SUFFIX_TAIL))
        return false;
    ast_density_parts parts = function_parts(call->function);
    return parts.wrapper ? wrappers_are_spelt(parts.wrapper)
                         : fact_find(parts.family->facts, FACT_PYMC) != NULL;
}

pymc_class density_parse_class(job *job, const char *text) {
    const char *open = text ? strchr(text, '(') : NULL;
    if (!open)
        return (pymc_class){0};
    return (pymc_class){job_string(job, text, (size_t)(open - text)),
                        job_string(job, open + 1, strlen(open) - 2)};
}

/* That of an operand, for one outcome. */
static int own_rank(const ast_expression *call, size_t number) {
    const char *ranks = function_fact(call, FACT_RANKS);
    return ranks ? ranks[number] - '0' : ast_rank(call->function->parameters.items[number]->type);
}

const ast_expression *density_of(const term *term) {
    return term->distribution && density_is_spelt(term->value) ? term->value : NULL;
}

/* The checker flattens an outcome together with the arguments that go with it. */
static const ast_expression *unflattened(const ast_expression *operand) {
    operand = walk_unconverted(operand);
    bool is_flat = operand->kind == EXPRESSION_BUILTIN && operand->builtin == BUILTIN_FLAT;
    return is_flat ? walk_unconverted(operand->operands.items[0]) : operand;
}

const ast_expression *density_outcome(const ast_expression *call) {
    const ast_expression *outcome = unflattened(call->operands.items[0]);
    bool is_alone = own_rank(call, 0) == 0;
    for (size_t i = 1; i < call->operands.count; i++)
        is_alone &= ast_is_scalar(call->operands.items[i]->type);
    return is_alone && function_fact(outcome, FACT_FLATTENS)
               ? unflattened(outcome->operands.items[0])
               : outcome;
}

/* How many dimensions an operand has beyond those that one outcome needs. */
static int spare_rank(const ast_expression *call, size_t number) {
    const ast_expression *operand =
        number ? unflattened(call->operands.items[number]) : density_outcome(call);
    return ast_rank(operand->type) - own_rank(call, number);
}

static phrase *value_of(dist *dist, const ast_expression *call, size_t number) {
    ast_density_parts parts = function_parts(call->function);
    if (dist->leaves)
        return &dist->leaves[number];
    if (number == 0 || (number >= parts.first && number < parts.end))
        return &dist->values[number ? number - parts.first + 1 : 0];
    return number == parts.lower   ? &dist->lower
           : number == parts.upper ? &dist->upper
                                   : &dist->extra;
}

dist density_read(translator *t, const ast_expression *call, bool wants_outcome) {
    ast_density_parts parts = function_parts(call->function);
    const char *facts = parts.family->facts;
    dist made = {.name = function_stem(t->job, parts.family),
                 .facts = facts,
                 .class = density_parse_class(t->job, fact_find(facts, FACT_PYMC)),
                 .wrapper = parts.wrapper ? parts.wrapper->function->facts : NULL,
                 .outcome = density_outcome(call),
                 .count = 1 + parts.end - parts.first,
                 .outcome_rank = own_rank(call, 0),
                 .is_discrete = call->operands.items[0]->type.base == TYPE_INT};
    made.leaves = needs_tree(call) ? JOB_ARRAY(t->job, phrase, parts.count) : NULL;
    for (size_t i = 0; i < call->operands.count; i++)
        made.rank = MAX(made.rank, spare_rank(call, i));
    for (size_t i = !wants_outcome; i < parts.count; i++) {
        phrase value =
            translate_expression(t, i ? unflattened(call->operands.items[i]) : made.outcome);
        if (value.is_batched && function_fact(call, FACT_REGRESSION))
            translator_refuse(t, "'%s' in a loop", call->text);
        value = phrase_widen(t, value, made.rank - spare_rank(call, i));
        /* PyMC counts categories from 0. */
        if (i == 0 && !made.leaves && fact_find(facts, FACT_CATEGORIES))
            value = phrase_plus(value, -1);
        /* Every part that is there has code. */
        *value_of(&made, call, i) = value.code ? value : phrase_of(phrase_spell(t, value));
    }
    return made;
}

static bool is_censored(const dist *dist) {
    return fact_find(dist->wrapper, FACT_CENSORS);
}

static bool has_tails(const dist *dist) {
    return fact_has_word(dist->facts, FACT_PYMC_HAS, "tails");
}

static phrase class_arguments(translator *t, const dist *dist) {
    return phrase_fill(t, dist->class.arguments, dist->values);
}

static phrase unnamed(translator *t, const char *class, phrase arguments) {
    return phrase_fill(t, "pm.{0}.dist({1})", PHRASES(phrase_of(class), arguments));
}

/* PyMC takes a value to be censored if it equals its bound. */
static void push_censoring(translator *t, const dist *dist, ast_strings *arguments) {
    bool is_right = fact_has_word(dist->wrapper, FACT_CENSORS, "right");
    phrase bound =
        phrase_fill(t, is_right ? "np.where({0}, {1}, np.inf)" : "np.where({0}, {1}, -np.inf)",
                    PHRASES(phrase_truth(t, dist->extra), dist->values[0]));
    write_keyword(t, arguments, "lower", is_right ? phrase_of("None") : bound);
    write_keyword(t, arguments, "upper", is_right ? bound : phrase_of("None"));
}

const char *density_class(translator *t, const dist *dist, ast_strings *arguments) {
    bool is_truncated = dist->lower.code || dist->upper.code;
    if (dist->leaves || !dist->class.name ||
        (!dist->values[0].code && strstr(dist->class.arguments, "{0}")))
        return NULL;
    if (is_truncated || is_censored(dist)) {
        if (!has_tails(dist) || (is_censored(dist) && dist->extra.is_symbolic))
            return NULL;
        LIST_PUSH(t->job, *arguments, unnamed(t, dist->class.name, class_arguments(t, dist)).code);
        write_keyword(t, arguments, "lower", dist->lower);
        write_keyword(t, arguments, "upper", dist->upper);
        if (!is_truncated)
            push_censoring(t, dist, arguments);
        return is_truncated ? "Truncated" : "Censored";
    }
    pymc_class prefix = {"", NULL};
    if (dist->wrapper) {
        const char *class = strstr(wrapper_spelling(dist->wrapper, dist->is_discrete), "; ");
        prefix = density_parse_class(t->job, class ? class + 2 : NULL);
        if (!prefix.name || !fact_has_word(dist->facts, FACT_PYMC_HAS, prefix.name))
            return NULL;
        LIST_PUSH(t->job, *arguments,
                  phrase_fill(t, prefix.arguments, PHRASES(dist->values[0], dist->extra)).code);
    }
    LIST_PUSH(t->job, *arguments, class_arguments(t, dist).code);
    if (fact_has_word(dist->facts, FACT_CATEGORIES, "ordered"))
        LIST_PUSH(t->job, *arguments, "compute_p=False");
    return job_format(t->job, "%s%s", prefix.name, dist->class.name);
}

/* "logp", "logcdf" or "logccdf" of the distribution itself, element by element. */
static phrase evaluate(translator *t, const dist *dist, const char *kind, phrase point) {
    if (!is(kind, "logp") && !has_tails(dist))
        translator_refuse(t, "the tails of '%s', which bounds and censoring need", dist->name);
    if (dist->class.name)
        return phrase_fill(t, "pm.{0}({1}, {2})",
                           PHRASES(phrase_of(kind),
                                   unnamed(t, dist->class.name, class_arguments(t, dist)), point));
    phrase rest = phrase_join(t, dist->values + 1, dist->count - 1);
    const char *pattern = is(kind, "logp")     ? "{0}_logp({1}, {2})"
                          : is(kind, "logcdf") ? "{0}_logcdf({1}, {2})"
                                               : "pt.log1mexp({0}_logcdf({1}, {2}))";
    phrase result = phrase_fill(t, pattern, PHRASES(phrase_of(dist->name), point, rest));
    result.is_symbolic = true;
    return result;
}

static phrase truncated_logp(translator *t, const dist *dist) {
    phrase y = dist->values[0], below = phrase_plus(dist->lower, -dist->is_discrete), mass, inside;
    if (dist->lower.code && dist->upper.code) {
        mass = phrase_fill(
            t, "pm.math.logdiffexp({0}, {1})",
            PHRASES(evaluate(t, dist, "logcdf", dist->upper), evaluate(t, dist, "logcdf", below)));
        inside =
            phrase_fill(t, "({0} >= {1}) & ({0} <= {2})", PHRASES(y, dist->lower, dist->upper));
    } else if (dist->lower.code) {
        mass = evaluate(t, dist, "logccdf", below);
        inside = phrase_fill(t, "{0} >= {1}", PHRASES(y, dist->lower));
    } else {
        mass = evaluate(t, dist, "logcdf", dist->upper);
        inside = phrase_fill(t, "{0} <= {1}", PHRASES(y, dist->upper));
    }
    return phrase_fill(t, "pt.where({0}, {1} - {2}, -np.inf)",
                       PHRASES(inside, evaluate(t, dist, "logp", y), mass));
}

/* The places are the outcome y; the wrapper's own argument; and the family's log density at y, its
 * log probabilities of at most y and of at least y, and its log density at 0. The last is the log
 * density at a real y that is not 0, where it might spoil the gradient. */
static phrase wrapped_logp(translator *t, const dist *dist) {
    const char *spelling = wrapper_spelling(dist->wrapper, dist->is_discrete);
    const char *pattern = job_string(t->job, spelling, strcspn(spelling, ";"));
    phrase y = dist->values[0];
    phrase places[7] = {y, is_censored(dist) ? phrase_truth(t, dist->extra) : dist->extra};
    if (strstr(pattern, "{2}"))
        places[2] = evaluate(t, dist, "logp", y);
    if (strstr(pattern, "{3}"))
        places[3] = evaluate(t, dist, "logcdf", y);
    if (strstr(pattern, "{4}"))
        places[4] = evaluate(t, dist, "logccdf", phrase_plus(y, -dist->is_discrete));
    if (strstr(pattern, "{5}"))
        places[5] = evaluate(t, dist, "logp", phrase_integer(0));
    if (strstr(pattern, "{6}"))
        places[6] =
            evaluate(t, dist, "logp", phrase_fill(t, "pt.where(pt.eq({0}, 0), 1.0, {0})", &y));
    return phrase_fill(t, pattern, places);
}

static phrase logp_of(translator *t, dist dist) {
    if (!dist.wrapper && !dist.lower.code && !dist.upper.code)
        return evaluate(t, &dist, "logp", dist.values[0]);
    for (size_t i = 0; i < dist.count; i++)
        dist.values[i] = phrase_settle(t, dist.values[i], "value");
    return dist.wrapper ? wrapped_logp(t, &dist) : truncated_logp(t, &dist);
}

static phrase sum_of(translator *t, phrase terms, int rank) {
    if (rank == 0)
        return terms;
    if (!terms.is_batched)
        return phrase_fill(t, "{0}.sum()", &terms);
    for (int d = 0; d < rank; d++)
        terms = phrase_fill(t, "{0}.sum(axis=-1)", &terms);
    return terms;
}

phrase density_translate_call(translator *t, const ast_expression *call) {
    dist read = density_read(t, call, true);
    const char *kind = function_is_call(call, SUFFIX_DENSITY)            ? "logp"
                       : is(strrchr(call->function->name, '_'), "_lcdf") ? "logcdf"
                                                                         : "logccdf";
    return sum_of(t, evaluate(t, &read, kind, read.values[0]), read.rank);
}

phrase density_weigh_term(translator *t, phrase term, int rank) {
    if (t->at.guard.code)
        term = phrase_fill(t, "pt.where({0}, {1}, 0)", PHRASES(t->at.guard, sum_of(t, term, rank)));
    if (t->at.batch && !term.is_batched)
        term = phrase_fill(t, "{0} * {1}", PHRASES(translator_batch_size(t), term));
    return term;
}

void density_add_term(translator *t, phrase term, int rank, const char *name) {
    term = density_weigh_term(t, term, rank);
    name_list items = text_list_of(t->job, name_term(t, name));
    LIST_PUSH(t->job, items, phrase_spell(t, phrase_tensor(t, term)));
    write_call(t, NULL, "pm.Potential", items);
}

/* The mask of an outcome's cells that count, with no code if all do. */
static phrase present_cells(translator *t, const ast_statement *statement, const dist *dist) {
    const ast_variable *column = statement->tilde ? statement->tilde->variable : NULL;
    python_binding *bound =
        column && column->role == VARIABLE_DATA ? translator_binding(t, column) : NULL;
    if (!bound || !bound->present || known_imputing(t->model, column))
        return (phrase){0};
    phrase whole = bound->value;
    bound->value = phrase_of(bound->present);
    phrase mask = translate_expression(t, statement->tilde->written ? statement->tilde->outcome
                                                                    : dist->outcome);
    bound->value = whole;
    return mask;
}

/* Leaves out the rows whose outcome is blank. Returns how many indents that took. */
static int skip_blanks(translator *t, const ast_expression *call, dist *dist, phrase mask) {
    if (!mask.is_batched && spare_rank(call, 0) == 0) {
        write_line(t, "if %s:", mask.code);
        return 1;
    }
    if (dist->rank + (t->at.batch != NULL) > 1 || t->at.guard.is_batched)
        translator_refuse(t, "blank cells in this statement");
    for (size_t i = 0; i < function_parts(call->function).count; i++) {
        phrase *value = value_of(dist, call, i), part = *value;
        if (!value->is_batched && spare_rank(call, i) == 0)
            continue;
        part.offset = 0;
        part.is_boolean = false;
        value->code = phrase_fill(t, "{0}[{1}]", PHRASES(part, mask)).code;
    }
    return 0;
}

static bool observe(translator *t, const ast_expression *call, const dist *dist, const char *name) {
    phrase outcome = dist->values[0];
    /* An observed variable has one term for each element of its data, and no more. */
    if (outcome.is_symbolic || t->at.guard.code || spare_rank(call, 0) < dist->rank ||
        outcome.is_batched != (t->at.batch != NULL))
        return false;
    name_list items = text_list_of(t->job, "");
    const char *class = density_class(t, dist, &items);
    if (!class)
        return false;
    items.items[0] = name_term(t, name);

    text_push(t->job, &items, "observed=%s", phrase_spell(t, outcome));
    write_call(t, NULL, job_format(t->job, "pm.%s", class), items);
    return true;
}

static void translate_other_term(translator *t, const term *term) {
    const ast_statement *statement = term->statement;
    const ast_expression *value = term->value;
    const ast_variable *subject = statement->tilde ? term->variable : NULL;
    if (subject && subject->role == VARIABLE_DATA && translator_binding(t, subject)->present &&
        !known_imputing(t->model, subject))
        translator_refuse(t, "blank cells under '%s'", value->text);
    data_value constant;
    if (!t->at.guard.code && values_evaluate(t, value, &constant))
        return;
    density_add_term(t, translate_expression(t, value), ast_rank(value->type),
                     job_format(t->job, "line_%d", span_line(statement->where)));
}

void density_translate_statement(translator *t, const ast_statement *statement) {
    term described = term_describe(t->job, ast_as_written(t->job, statement));
    const ast_expression *call = density_of(&described);
    if (!call) {
        described.variable = statement->tilde ? statement->tilde->variable : described.variable;
        translate_other_term(t, &described);
        return;
    }
    const ast_variable *subject = walk_root(density_outcome(call));
    if (subject && translator_binding(t, subject)->prior == statement)
        return;
    dist read = density_read(t, call, true);
    phrase mask = present_cells(t, statement, &read);
    int indents = mask.code ? skip_blanks(t, call, &read, mask) : 0;
    t->at.indent += indents;
    const ast_tilde *tilde = statement->tilde;
    const char *name = tilde && tilde->written
                           ? job_format(t->job, "%s_transformed", tilde->variable->name)
                       : subject ? subject->name
                                 : read.name;
    if (!observe(t, call, &read, name))
        density_add_term(t, read.leaves ? wrappers_logp(t, call, read.leaves) : logp_of(t, read),
                         read.rank, job_format(t->job, "%s_logp", name));
    t->at.indent -= indents;
}
