/* Distributions: as PyMC's classes where it has them, and otherwise as terms of the log density. */
#include "compiler/forms/pymc/translator.h"

#include <string.h>

/* The checker's name for a truncated or wrapped density starts with this. Its last parameters are
 * called lower and upper, or extra. */
static const char wrapped_prefix[] = "_wrapped_";

static const distribution_row distributions[] = {
#define DISTRIBUTION(...) {__VA_ARGS__},
#define SCALAR(...)
#define FUNCTION(...)
#include "compiler/forms/pymc/table.def"
};

static bool is(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static bool is_wrapped(const ast_expression *call) {
    return strncmp(call->function->name, wrapped_prefix, strlen(wrapped_prefix)) == 0;
}

static bool hides_library(const ast_expression *part, const void *name) {
    return part->kind == EXPRESSION_CALL && is(part->function->name, name) &&
           !part->function->where.source->is_library;
}

const distribution_row *density_find(const ast_expression *call) {
    if (!function_is_call(call, SUFFIX_DENSITY | SUFFIX_TAIL) || function_is_users(call->function))
        return NULL;
    const char *name = call->function->name, *suffix = strrchr(name, '_');
    if (is_wrapped(call)) {
        const ast_statements *body = &call->function->body->statements;
        name += strlen(wrapped_prefix);
        if (walk_find(body->items[body->count - 1]->value, hides_library, name))
            return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(distributions); i++)
        if (strlen(distributions[i].name) == (size_t)(suffix - name) &&
            strncmp(distributions[i].name, name, (size_t)(suffix - name)) == 0)
            return &distributions[i];
    return NULL;
}

const ast_expression *density_of(const term *term) {
    return term->distribution && density_find(term->value) ? term->value : NULL;
}

/* The checker flattens an outcome together with the arguments that go with it. */
static const ast_expression *unflattened(const ast_expression *operand) {
    operand = tree_without_conversion(operand);
    bool is_flat = operand->kind == EXPRESSION_BUILTIN && operand->builtin == BUILTIN_FLAT;
    return is_flat ? tree_without_conversion(operand->operands.items[0]) : operand;
}

const ast_expression *density_outcome(const ast_expression *call) {
    const ast_expression *outcome = unflattened(call->operands.items[0]);
    bool is_alone = !*density_find(call)->ranks;
    for (size_t i = 1; i < call->operands.count; i++)
        is_alone &= ast_is_scalar(call->operands.items[i]->type);
    bool is_reshaped = outcome->kind == EXPRESSION_CALL &&
                       is(outcome->function->name, "to_vector") &&
                       outcome->function->where.source->is_library;
    return is_alone && is_reshaped ? unflattened(outcome->operands.items[0]) : outcome;
}

/* How many dimensions an operand has beyond those that one outcome needs. */
static int spare_rank(const ast_expression *call, size_t number) {
    const char *ranks = density_find(call)->ranks;
    const ast_expression *operand =
        number ? unflattened(call->operands.items[number]) : density_outcome(call);
    return ast_rank(operand->type) - (number < strlen(ranks) ? ranks[number] - '0' : 0);
}

static phrase *value_of(dist *dist, const ast_expression *call, size_t number) {
    const char *name = is_wrapped(call) ? call->function->parameters.items[number]->name : "";
    return is(name, "lower")   ? &dist->lower
           : is(name, "upper") ? &dist->upper
           : is(name, "extra") ? &dist->extra
                               : &dist->values[number];
}

dist density_read(translator *t, const ast_expression *call, const char *wrapper,
                  bool wants_outcome) {
    dist made = {.row = density_find(call), .wrapper = "", .outcome = density_outcome(call)};
    made.is_discrete = call->operands.items[0]->type.base == TYPE_INT;
    for (size_t i = 0; i < call->operands.count; i++)
        made.rank = MAX(made.rank, spare_rank(call, i));
    made.count = 1;
    for (size_t i = !wants_outcome; i < call->operands.count; i++) {
        phrase value =
            translate_expression(t, i ? unflattened(call->operands.items[i]) : made.outcome);
        if (value.is_batched && function_has(call, FUNCTION_IS_REGRESSION))
            translator_refuse(t, "'%s' in a loop", call->text);
        value = phrase_widen(t, value, made.rank - spare_rank(call, i));
        phrase *place = value_of(&made, call, i);
        if (place == &made.extra)
            made.wrapper = wrapper;
        made.count += i && place == &made.values[i];
        if (i == 0 && made.row->traits & COUNTS_FROM_0)
            value = phrase_plus(value, -1);
        /* Every part that is there has code. */
        *place = value.code ? value : phrase_of(phrase_spell(t, value));
    }
    return made;
}

static bool is_censored(const dist *dist) {
    return strstr(dist->wrapper, "censored") != NULL;
}

static phrase class_arguments(translator *t, const dist *dist) {
    return phrase_fill(t, dist->row->arguments, dist->values);
}

static phrase unnamed(translator *t, const char *class, phrase arguments) {
    return phrase_fill(t, "pm.{0}.dist({1})", PHRASES(phrase_of(class), arguments));
}

/* PyMC takes a value to be censored if it equals its bound. */
static void push_censoring(translator *t, const dist *dist, ast_strings *arguments) {
    bool is_right = is(dist->wrapper, "right_censored");
    phrase bound =
        phrase_fill(t, is_right ? "np.where({0}, {1}, np.inf)" : "np.where({0}, {1}, -np.inf)",
                    PHRASES(phrase_truth(t, dist->extra), dist->values[0]));
    write_keyword(t, arguments, "lower", is_right ? phrase_of("None") : bound);
    write_keyword(t, arguments, "upper", is_right ? bound : phrase_of("None"));
}

const char *density_class(translator *t, const dist *dist, ast_strings *arguments) {
    const distribution_row *row = dist->row;
    bool is_truncated = dist->lower.code || dist->upper.code;
    if (!row->pymc || (!dist->values[0].code && strstr(row->arguments, "{0}")))
        return NULL;
    if (is_truncated || is_censored(dist)) {
        if (!(row->traits & HAS_TAILS) || (is_censored(dist) && dist->extra.is_symbolic))
            return NULL;
        LIST_PUSH(t->job, *arguments, unnamed(t, row->pymc, class_arguments(t, dist)).code);
        write_keyword(t, arguments, "lower", dist->lower);
        write_keyword(t, arguments, "upper", dist->upper);
        if (!is_truncated)
            push_censoring(t, dist, arguments);
        return is_truncated ? "Truncated" : "Censored";
    }
    /* A continuous distribution has no mass at zero, so the two wrappers then agree. */
    bool is_hurdle = is(dist->wrapper, "hurdle") || !dist->is_discrete;
    if (*dist->wrapper && !(row->traits & (is_hurdle ? HAS_HURDLE : HAS_INFLATED)))
        return NULL;
    if (*dist->wrapper)
        LIST_PUSH(t->job, *arguments, phrase_fill(t, "psi=1 - {0}", &dist->extra).code);
    LIST_PUSH(t->job, *arguments, class_arguments(t, dist).code);
    const char *prefix = !*dist->wrapper ? "" : is_hurdle ? "Hurdle" : "ZeroInflated";
    return job_format(t->job, "%s%s", prefix, row->pymc);
}

/* "logp", "logcdf" or "logccdf" of the distribution itself, element by element. */
static phrase evaluate(translator *t, const dist *dist, const char *kind, phrase point) {
    const distribution_row *row = dist->row;
    if (!is(kind, "logp") && !(row->traits & HAS_TAILS))
        translator_refuse(t, "the tails of '%s', which bounds and censoring need", row->name);
    if (row->pymc)
        return phrase_fill(
            t, "pm.{0}({1}, {2})",
            PHRASES(phrase_of(kind), unnamed(t, row->pymc, class_arguments(t, dist)), point));
    phrase rest = phrase_join(t, dist->values + 1, dist->count - 1);
    const char *pattern = is(kind, "logp")     ? "{0}_logp({1}, {2})"
                          : is(kind, "logcdf") ? "{0}_logcdf({1}, {2})"
                                               : "pt.log1mexp({0}_logcdf({1}, {2}))";
    phrase result = phrase_fill(t, pattern, PHRASES(phrase_of(row->name), point, rest));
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

static phrase logp_with_zeros(translator *t, const dist *dist) {
    phrase y = dist->values[0], zero = phrase_integer(0);
    /* The density of a real is never needed at 0, where it might spoil the gradient. */
    phrase point = dist->is_discrete ? y : phrase_fill(t, "pt.where(pt.eq({0}, 0), 1.0, {0})", &y);
    phrase other = evaluate(t, dist, "logp", point);
    if (dist->is_discrete && is(dist->wrapper, "hurdle"))
        other = phrase_fill(t, "{0} - pt.log1mexp({1})",
                            PHRASES(other, evaluate(t, dist, "logp", zero)));
    return phrase_fill(
        t,
        dist->is_discrete && is(dist->wrapper, "zero_inflated")
            ? "pt.logaddexp(pt.where(pt.eq({0}, 0), pt.log({1}), -np.inf), pt.log1p(-{1}) + {2})"
            : "pt.where(pt.eq({0}, 0), pt.log({1}), pt.log1p(-{1}) + {2})",
        PHRASES(y, dist->extra, other));
}

static phrase logp_of(translator *t, dist dist) {
    phrase y = dist.values[0];
    if (!*dist.wrapper && !dist.lower.code && !dist.upper.code)
        return evaluate(t, &dist, "logp", y);
    for (size_t i = 0; i < dist.count; i++)
        dist.values[i] = phrase_settle(t, dist.values[i], "value");
    y = dist.values[0];
    if (!*dist.wrapper)
        return truncated_logp(t, &dist);
    if (!is_censored(&dist))
        return logp_with_zeros(t, &dist);
    phrase tail = is(dist.wrapper, "left_censored")
                      ? evaluate(t, &dist, "logcdf", y)
                      : evaluate(t, &dist, "logccdf", phrase_plus(y, -dist.is_discrete));
    return phrase_fill(t, "pt.where({0}, {1}, {2})",
                       PHRASES(phrase_truth(t, dist.extra), tail, evaluate(t, &dist, "logp", y)));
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
    dist read = density_read(t, call, "", true);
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
    ast_strings items = {0};
    LIST_PUSH(t->job, items, name_term(t, name));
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
    phrase mask = translate_expression(t, dist->outcome);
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
    for (size_t i = 0; i < call->operands.count; i++) {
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
    ast_strings items = {0};
    LIST_PUSH(t->job, items, "");
    const char *class = density_class(t, dist, &items);
    if (!class)
        return false;
    items.items[0] = name_term(t, name);
    if (strncmp(class, "Ordered", strlen("Ordered")) == 0)
        LIST_PUSH(t->job, items, "compute_p=False");
    LIST_PUSH(t->job, items, job_format(t->job, "observed=%s", phrase_spell(t, outcome)));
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
    term described = term_describe(t->job, statement);
    const ast_expression *call = density_of(&described);
    if (!call) {
        translate_other_term(t, &described);
        return;
    }
    const ast_variable *subject = walk_root(density_outcome(call));
    if (subject && translator_binding(t, subject)->prior == statement)
        return;
    dist read = density_read(t, call, statement->tilde ? statement->tilde->distribution : "", true);
    phrase mask = present_cells(t, statement, &read);
    int indents = mask.code ? skip_blanks(t, call, &read, mask) : 0;
    t->at.indent += indents;
    const char *name = subject ? subject->name : read.row->name;
    if (!observe(t, call, &read, name))
        density_add_term(t, logp_of(t, read), read.rank, job_format(t->job, "%s_logp", name));
    t->at.indent -= indents;
}
