/* Truncated and wrapped distributions. Each use gets the text of a density for one row, which is
 * then vectorised like any other. */
#include "compiler/check/checker.h"

typedef struct {
    checker *checker;
    const distribution *dist;
    const char *parameters; /* As in ", a1, a2". */
    text body;
} wrapper_writer;

const ast_function *wrapper_scalar_density(checker *checker, const distribution *dist) {
    ast_type outcome = dist->is_discrete ? INT_TYPE : REAL_TYPE;
    ast_expressions given =
        tilde_arguments(checker, dist, node_placeholder(checker, dist->where, outcome));
    ast_expressions scalars = {0};
    for (size_t i = 0; i < given.count; i++) {
        ast_type type = given.items[i]->type;
        if (type_is_numeric(type))
            type = ARRAY_TYPE(type_scalar(type), 0);
        LIST_PUSH(checker->job, scalars, node_placeholder(checker, dist->where, type));
    }
    overload chosen = overload_find(checker, dist->density_name, scalars);
    if (!chosen.definition)
        chosen = overload_find(checker, dist->density_name, given);
    return chosen.definition ? &chosen.definition->function : NULL;
}

/* The text of a call of the density, or of one of the tails, at a point. */
static const char *at(const wrapper_writer *writer, const char *suffix, const char *point) {
    checker *checker = writer->checker;
    const distribution *dist = writer->dist;
    const char *name =
        suffix ? job_format(checker->job, "%s_%s", dist->name, suffix) : dist->density_name;
    if (!function_exists(checker, name))
        check_fail(checker, dist->where, "%s cannot be %s, because there is no %s", dist->name,
                   dist->lower || dist->upper ? "bounded or truncated" : "censored", name);
    return job_format(checker->job, "%s(%s%s)", function_spelling(checker, name), point,
                      writer->parameters);
}

static bool has_tail(const wrapper_writer *writer, const char *suffix) {
    return function_exists(writer->checker,
                           job_format(writer->checker->job, "%s_%s", writer->dist->name, suffix));
}

/* No draw can mend data that lies outside fixed bounds, and a check can name its row. */
static void write_bound_checks(wrapper_writer *writer) {
    const distribution *dist = writer->dist;
    const char *const check = "if (y %c %s) reject(\"the outcome must be at %s \", %s, "
                              "\", where it is truncated, but it is \", y);\n";
    if (dist->lower && dist->lower->is_data)
        text_append(writer->checker->job, &writer->body, check, '<', "lower", "least", "lower");
    if (dist->upper && dist->upper->is_data)
        text_append(writer->checker->job, &writer->body, check, '>', "upper", "most", "upper");
}

static void write_truncated(wrapper_writer *writer) {
    job *job = writer->checker->job;
    const distribution *dist = writer->dist;
    /* The lower bound is itself in the support, so a discrete tail starts one below it. */
    const char *below = dist->is_discrete ? "lower - 1" : "lower", *mass;
    if (!dist->upper)
        mass = at(writer, "lccdf", below);
    else if (!dist->lower)
        mass = at(writer, "lcdf", "upper");
    else if (has_tail(writer, "lccdf"))
        mass = job_format(job, "_log_mass_between(%s, %s, %s, %s)", at(writer, "lcdf", below),
                          at(writer, "lccdf", below), at(writer, "lcdf", "upper"),
                          at(writer, "lccdf", "upper"));
    else
        mass = job_format(job, "log_diff_exp(%s, %s)", at(writer, "lcdf", "upper"),
                          at(writer, "lcdf", below));
    text_append(job, &writer->body, "return %s - %s", at(writer, NULL, "y"), mass);
    if (dist->lower && !dist->outcome_is_in_bounds)
        text_append(job, &writer->body, " + _log_indicator(y >= lower)");
    if (dist->upper && !dist->outcome_is_in_bounds)
        text_append(job, &writer->body, " + _log_indicator(y <= upper)");
    text_append(job, &writer->body, ";");
}

/* A censored value is the least, or the most, that the true one can be. */
static void write_censored(wrapper_writer *writer) {
    const distribution *dist = writer->dist;
    const char *tail = dist->wrapper == WRAPPER_LEFT_CENSORED
                           ? at(writer, "lcdf", "y")
                           : at(writer, "lccdf", dist->is_discrete ? "y - 1" : "y");
    text_append(writer->checker->job, &writer->body, "return extra ? %s : %s;", tail,
                at(writer, NULL, "y"));
}

static void write_with_zeros(wrapper_writer *writer) {
    job *job = writer->checker->job;
    const char *zero = "log(extra)",
               *other = job_format(job, "_log1m(extra) + %s", at(writer, NULL, "y"));
    /* A continuous distribution has no mass at zero, so the two wrappers then agree. */
    if (writer->dist->is_discrete && writer->dist->wrapper == WRAPPER_HURDLE)
        other = job_format(job, "%s - log1m_exp(%s)", other, at(writer, NULL, "0"));
    else if (writer->dist->is_discrete)
        zero = job_format(job, "log_sum_exp(log(extra), %s)", other);
    text_append(
        job, &writer->body,
        "if (!(extra >= 0 && extra <= 1))\n"
        "  reject(\"the probability of zero must be between 0 and 1, but it is \", extra);\n"
        "return y == 0 ? %s : %s;",
        zero, other);
}

ast_expression *wrapper_density(checker *checker, const distribution *dist, ast_expression *outcome,
                                const char *shown, span where) {
    job *job = checker->job;
    const ast_function *density = wrapper_scalar_density(checker, dist);
    if (!density)
        check_fail(checker, dist->where,
                   "only a distribution of single numbers can be bounded, truncated or wrapped");
    const char *scalar = dist->is_discrete ? "int" : "real";
    text signature = {0}, parameters = {0};
    text_append(job, &signature, "real _wrapped_%s(%s y", dist->density_name, scalar);
    for (size_t i = 1; i < density->parameters.count; i++) {
        ast_type type = density->parameters.items[i]->type;
        text_append(job, &signature, ", %s a%zu", check_type_name(job, type), i);
        text_append(job, &parameters, ", a%zu", i);
    }
    ast_expressions arguments = tilde_arguments(checker, dist, outcome);
    wrapper_writer writer = {checker, dist, text_string(&parameters), {0}};
    if (dist->lower) {
        text_append(job, &signature, ", %s lower", scalar);
        LIST_PUSH(job, arguments, dist->lower);
    }
    if (dist->upper) {
        text_append(job, &signature, ", %s upper", scalar);
        LIST_PUSH(job, arguments, dist->upper);
    }
    if (dist->lower || dist->upper) {
        if (outcome->is_data && checker->frame->is_extended)
            write_bound_checks(&writer);
        write_truncated(&writer);
    } else if (dist->wrapper <= WRAPPER_LEFT_CENSORED) {
        text_append(job, &signature, ", int extra");
        LIST_PUSH(job, arguments, operator_truth(checker, dist->wrapper_argument));
        write_censored(&writer);
    } else {
        text_append(job, &signature, ", real extra");
        LIST_PUSH(job, arguments, dist->wrapper_argument);
        write_with_zeros(&writer);
    }
    const char *definition =
        job_format(job, "%s) {\n%s\n}", text_string(&signature), text_string(&writer.body));
    return call_made(checker, definition, shown, where, arguments);
}
