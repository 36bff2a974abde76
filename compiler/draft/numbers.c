/* The arithmetic of a formula, as in log(x) or I(x / 10). Each expression is translated into the
 * model's language, and worked out on the rows, whose values set the priors. */
#include "compiler/draft/drafting.h"

#include <math.h>

enum { MOST_DEGREE = 10 };

draft_moments numbers_moments(const double *values, size_t count) {
    draft_moments m = {.least = INFINITY, .most = -INFINITY, .are_whole = true};
    double squares = 0;
    for (const double *x = values; x < values + count; x++) {
        if (isnan(*x))
            continue;
        double step = *x - m.mean;
        m.mean += step / (double)++m.count;
        squares += step * (*x - m.mean);
        m.least = fmin(m.least, *x);
        m.most = fmax(m.most, *x);
        m.are_whole &= *x == floor(*x) && fabs(*x) < 0x1p53;
    }
    m.sd = m.count > 1 ? sqrt(squares / (double)(m.count - 1)) : 0;
    return m;
}

static draft_number new_number(const drafting *d, const char *code, draft_binding binding) {
    return (draft_number){code, binding, .values = JOB_BLOCK(d->job, double, d->row_count)};
}

static draft_number scalar(const drafting *d, const char *code, double value) {
    draft_number number = new_number(d, code, BINDS_TIGHTLY);
    number.is_scalar = true;
    for (size_t i = 0; i < d->row_count; i++)
        number.values[i] = value;
    return number;
}

static draft_number of_name(drafting *d, const formula_node *name) {
    const draft_column *column = columns_number(d, name);
    if (column)
        return (draft_number){column->name,  BINDS_TIGHTLY,   column->name,
                              column->title, column->numbers, .is_date = column->kind == DATA_DATE};
    if (strcmp(name->text, "pi") == 0)
        return scalar(d, "pi()", M_PI);
    return arguments_truth(d, name, false) ? scalar(d, "1", 1) : scalar(d, "0", 0);
}

static double operate(const char *operation, double a, double b) {
    switch (*operation) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    case '^': return pow(a, b);
    case '&': return a != 0 && b != 0;
    case '|': return a != 0 || b != 0;
    case '=': return a == b;
    case '!': return a != b;
    case '<': return operation[1] ? a <= b : a < b;
    default: return operation[1] ? a >= b : a > b;
    }
}

/* g == "Low", with the factor on either side. The code is NULL if neither is a factor. */
static draft_number of_label_test(drafting *d, const formula_node *node) {
    for (size_t side = 0; side < 2; side++) {
        const formula_node *other = node->operands.items[1 - side];
        const draft_column *factor =
            columns_factor(d, node->operands.items[side], other->kind == FORMULA_STRING);
        if (!factor)
            continue;
        const char *label = arguments_label(d, other);
        size_t level = text_place(label, factor->levels.labels, factor->levels.count);
        if (level == factor->levels.count)
            span_fail(d->job, other->where, "this is not a level of '%s'\nIts levels are %s.",
                      factor->title, labels_list(d->job, factor->levels));
        draft_number test = new_number(d,
                                       job_format(d->job, "%s %s %s", factor->name, node->text,
                                                  spell_label(d, label, other->where)),
                                       BINDS_LOOSELY);
        for (size_t i = 0; i < d->row_count; i++)
            test.values[i] = operate(node->text, factor->numbers[i], (double)level);
        return test;
    }
    return (draft_number){0};
}

static draft_number of_prefix(drafting *d, const formula_node *node) {
    draft_number x = numbers_evaluate(d, node->operands.items[0]);
    bool is_minus = *node->text == '-';
    const char *operand = spell_operand(d, &x, BINDS_TIGHTLY);
    draft_number result = new_number(d, job_format(d->job, is_minus ? "-%s" : "%s == 0", operand),
                                     is_minus ? BINDS_AS_SUM : BINDS_LOOSELY);
    result.is_scalar = x.is_scalar;
    result.stem = is_minus ? NULL : job_format(d->job, "not_%s", x.stem);
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = is_minus ? -x.values[i] : x.values[i] == 0;
    return result;
}

static draft_number of_operator(drafting *d, const formula_node *node) {
    const char *operation = *node->text == '&' ? "&&" : *node->text == '|' ? "||" : node->text;
    if (node->operands.count == 1)
        return of_prefix(d, node);
    if (strchr(":%", *operation))
        span_fail(d->job, node->where, "'%s' is not supported inside a function", operation);
    draft_number result = strchr("=!", *operation) ? of_label_test(d, node) : (draft_number){0};
    if (result.code)
        return result;
    draft_number a = numbers_evaluate(d, node->operands.items[0]);
    draft_number b = numbers_evaluate(d, node->operands.items[1]);
    draft_binding binding = strchr("+-", *operation)   ? BINDS_AS_SUM
                            : strchr("*/", *operation) ? BINDS_AS_PRODUCT
                            : *operation == '^'        ? BINDS_AS_POWER
                                                       : BINDS_LOOSELY;
    bool chains = binding == BINDS_AS_SUM || binding == BINDS_AS_PRODUCT;
    const char *space = *operation == '^' ? "" : " ";
    result = new_number(d,
                        job_format(d->job, "%s%s%s%s%s", spell_operand(d, &a, binding + !chains),
                                   space, operation, space, spell_operand(d, &b, binding + 1)),
                        binding);
    result.is_scalar = a.is_scalar && b.is_scalar;
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = operate(operation, a.values[i], b.values[i]);
    return result;
}

static draft_number standardized(drafting *d, const draft_number *x, span where) {
    draft_moments m = numbers_moments(x->values, d->row_count);
    if (!(m.sd > 0))
        span_fail(d->job, where, "this has too few distinct values to be scaled");
    draft_number result =
        new_number(d, job_format(d->job, "standardize(%s)", x->code), BINDS_TIGHTLY);
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = (x->values[i] - m.mean) / m.sd;
    return result;
}

static draft_number of_scale(drafting *d, const formula_node *call) {
    const formula_node **arguments = arguments_match(d, call, "x center scale");
    draft_number x = numbers_evaluate(d, arguments[0]);
    if (!arguments_truth(d, arguments[1], true))
        span_fail(d->job, arguments[1]->where, "to scale without centring, write I(x / sd(x))");
    if (arguments_truth(d, arguments[2], true))
        return standardized(d, &x, call->where);
    draft_number result = new_number(
        d, job_format(d->job, "%s - mean(%s)", spell_operand(d, &x, BINDS_AS_SUM), x.code),
        BINDS_AS_SUM);
    double mean = numbers_moments(x.values, d->row_count).mean;
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = x.values[i] - mean;
    return result;
}

/* ifelse(), pmin(), pmax(), and a logarithm to a base. */
static draft_number of_several(drafting *d, const formula_node *call) {
    bool is_choice = draft_is_call(call, "ifelse"), is_log = draft_is_call(call, "log");
    bool is_least = draft_is_call(call, "pmin");
    const formula_node **arguments = arguments_match(d, call,
                                                     is_choice ? "test yes no"
                                                     : is_log  ? "x base"
                                                               : "x y");
    draft_number x[3], result = new_number(d, NULL, BINDS_TIGHTLY);
    result.is_scalar = true;
    for (int k = 0; k < 2 + is_choice; k++) {
        if (!arguments[k])
            span_fail(d->job, call->where, "%s() needs %d arguments", call->text, 2 + is_choice);
        x[k] = numbers_evaluate(d, arguments[k]);
        result.is_scalar &= x[k].is_scalar;
    }
    result.code = is_choice ? job_format(d->job, "(%s ? %s : %s)", x[0].code, x[1].code, x[2].code)
                  : is_log  ? job_format(d->job, "(log(%s) / log(%s))", x[0].code, x[1].code)
                           : job_format(d->job, "%s(%s, %s)", is_least ? "fmin" : "fmax", x[0].code,
                                        x[1].code);
    for (size_t i = 0; i < d->row_count; i++) {
        double a = x[0].values[i], b = x[1].values[i];
        result.values[i] = is_choice ? (a != 0 ? b : x[2].values[i])
                           : is_log  ? log(a) / log(b)
                                     : (is_least ? fmin : fmax)(a, b);
    }
    return result;
}

static double logit(double p) {
    return log(p / (1 - p));
}

static double inverse_logit(double x) {
    return 1 / (1 + exp(-x));
}

/* Each has its name in R, and in the model's language. */
static const struct {
    const char *name, *translation;
    double (*apply)(double);
} FUNCTIONS[] = {{"log", "log", log},       {"log2", "log2", log2},
                 {"log10", "log10", log10}, {"log1p", "log1p", log1p},
                 {"exp", "exp", exp},       {"expm1", "expm1", expm1},
                 {"sqrt", "sqrt", sqrt},    {"abs", "abs", fabs},
                 {"sin", "sin", sin},       {"cos", "cos", cos},
                 {"tan", "tan", tan},       {"asin", "asin", asin},
                 {"atan", "atan", atan},    {"tanh", "tanh", tanh},
                 {"asinh", "asinh", asinh}, {"floor", "floor", floor},
                 {"ceiling", "ceil", ceil}, {"qlogis", "logit", logit},
                 {"logit", "logit", logit}, {"plogis", "inv_logit", inverse_logit}};

static _Noreturn void refuse_function(const drafting *d, const formula_node *call) {
    static const char *const SPLINES[] = {"te", "ti", "t2", "ns", "bs", "gp", "lo", "rcs"};
    name_list known = {0};
    for (size_t f = 0; f < COUNT_OF(FUNCTIONS); f++)
        LIST_PUSH(d->job, known, FUNCTIONS[f].name);
    if (draft_is_call(call, "poly") || draft_is_call(call, "s") || draft_is_call(call, "offset"))
        span_fail(d->job, call->where, "%s() is a term, and cannot be used here", call->text);
    if (text_place(call->text, SPLINES, COUNT_OF(SPLINES)) < COUNT_OF(SPLINES))
        span_fail(d->job, call->where, "%s() is not supported\nFor a smooth curve, write s(x).",
                  call->text);
    span_fail(d->job, call->where,
              "%s() is not supported\nA formula may use s, offset, I, factor, ordered, relevel, "
              "poly, scale, ifelse, pmin, pmax, mean, sd, min, max, %s.",
              call->text, text_join(d->job, known));
}

static draft_number of_call(drafting *d, const formula_node *call) {
    static const char *const SUMMARIES[] = {"mean", "sd", "min", "max"};
    if (draft_is_call(call, "scale"))
        return of_scale(d, call);
    if (draft_is_call(call, "ifelse") || draft_is_call(call, "pmin") ||
        draft_is_call(call, "pmax") || (draft_is_call(call, "log") && call->operands.count > 1))
        return of_several(d, call);
    size_t summary = text_place(call->text, SUMMARIES, COUNT_OF(SUMMARIES)), f = 0;
    while (f < COUNT_OF(FUNCTIONS) && !draft_is_call(call, FUNCTIONS[f].name))
        f++;
    bool is_identity = draft_is_call(call, "as.numeric") || draft_is_call(call, "I");
    if (f == COUNT_OF(FUNCTIONS) && summary == COUNT_OF(SUMMARIES) && !is_identity)
        refuse_function(d, call);
    draft_number x = numbers_evaluate(d, *arguments_match(d, call, "x"));
    if (is_identity)
        return x;
    if (summary < COUNT_OF(SUMMARIES)) {
        draft_moments m = numbers_moments(x.values, d->row_count);
        return scalar(d, job_format(d->job, "%s(%s)", call->text, x.code),
                      (double[]){m.mean, m.sd, m.least, m.most}[summary]);
    }
    draft_number result = new_number(
        d, job_format(d->job, "%s(%s)", FUNCTIONS[f].translation, x.code), BINDS_TIGHTLY);
    result.is_scalar = x.is_scalar;
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = FUNCTIONS[f].apply(x.values[i]);
    return result;
}

static draft_number of_node(drafting *d, const formula_node *node) {
    if (columns_factor(d, node, false))
        span_fail(d->job, node->where, "this is a factor, but a number is needed here");
    switch (node->kind) {
    case FORMULA_NUMBER: return scalar(d, spell_number(d, node->number), node->number);
    case FORMULA_NAME: return of_name(d, node);
    case FORMULA_OPERATOR: return of_operator(d, node);
    case FORMULA_CALL: return of_call(d, node);
    default: span_fail(d->job, node->where, "a number is needed here");
    }
}

draft_number numbers_evaluate(drafting *d, const formula_node *node) {
    node = arguments_unbracketed(node);
    draft_number number = of_node(d, node);
    for (size_t i = 0; i < d->row_count; i++)
        if (isinf(number.values[i]) || (isnan(number.values[i]) && node->kind != FORMULA_NAME))
            span_fail(d->job, node->where, "this is %s in %s",
                      isinf(number.values[i]) ? "infinite" : "undefined", columns_locate(d, i));
    draft_moments m = numbers_moments(number.values, d->row_count);
    number.is_switch = m.are_whole && m.least >= 0 && m.most <= 1;
    number.title = number.title ? number.title : spell_source(d, node);
    number.stem = number.stem ? number.stem : spell_stem(d->job, number.title);
    return number;
}

/* R's orthogonal polynomials span the same functions as standardized powers, which are far easier
 * to read. */
static void add_powers(drafting *d, draft_variable *variable, const formula_node *call) {
    const formula_node **arguments = arguments_match(d, call, "x degree ... raw");
    double degree = arguments[1] ? arguments[1]->number : 1;
    if (arguments[1] && (degree < 1 || degree > MOST_DEGREE || degree != floor(degree)))
        span_fail(d->job, arguments[1]->where, "the degree must be a whole number from 1 to %d",
                  MOST_DEGREE);
    bool is_raw = arguments_truth(d, arguments[2], false);
    draft_number x = numbers_evaluate(d, arguments[0]), base = x;
    for (int k = 1; k <= (int)degree; k++) {
        draft_number power = base;
        if (k > 1)
            power = new_number(
                d, job_format(d->job, "%s^%d", spell_operand(d, &base, BINDS_TIGHTLY), k),
                BINDS_AS_POWER);
        for (size_t i = 0; k > 1 && i < d->row_count; i++)
            power.values[i] = pow(base.values[i], k);
        power.stem = k > 1 ? job_format(d->job, "%s_%d", x.stem, k) : x.stem;
        power.title = k > 1 ? power.code : x.title;
        if (!is_raw) {
            power = standardized(d, &power, call->where);
            const char *name = spell_name(d, "%s_poly%d", x.stem, k);
            text_push(d->job, &d->definitions, "%s = %s;", name, power.code);
            power.code = power.stem = power.title = name;
        }
        power.is_switch &= is_raw;
        base = k == 1 ? power : base;
        LIST_PUSH(d->job, variable->numbers, power);
    }
}

static bool is_logical(const drafting *d, const formula_node *node) {
    node = arguments_unbracketed(node);
    if (draft_is_call(node, "I"))
        return is_logical(d, node->operands.items[0]);
    return node->kind == FORMULA_OPERATOR ? strchr("<>=!&|", *node->text) != NULL
                                          : columns_is_logical(d, node);
}

static const draft_number *negation_of(const drafting *d, const draft_number *x) {
    draft_number result = new_number(
        d, job_format(d->job, "%s == 0", spell_operand(d, x, BINDS_TIGHTLY)), BINDS_LOOSELY);
    result.stem = job_format(d->job, "not_%s", x->stem);
    result.title = job_format(d->job, "not %s", x->title);
    result.is_switch = true;
    for (size_t i = 0; i < d->row_count; i++)
        result.values[i] = x->values[i] == 0;
    return JOB_KEEP(d->job, result);
}

void numbers_of_variable(drafting *d, draft_variable *variable) {
    if (variable->factor || variable->numbers.count)
        return;
    variable->factor = columns_factor(d, variable->node, false);
    if (draft_is_call(variable->node, "poly"))
        add_powers(d, variable, variable->node);
    else if (!variable->factor)
        LIST_PUSH(d->job, variable->numbers, numbers_evaluate(d, variable->node));
    if (!variable->factor && is_logical(d, variable->node))
        variable->negation = negation_of(d, variable->numbers.items);
}
