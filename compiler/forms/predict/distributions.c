#include "compiler/forms/predict/distributions.h"

#include "compiler/check/library.h"

#include <math.h>
#include <string.h>

typedef struct {
    lowering *l;
    const model_info *info;
    const char *name;
    bool is_users, is_discrete, is_hurdle, has_zeros;
    const value *lower, *upper;
    text signature, names, body; /* The names are those of the distribution's own parameters. */
    value_list arguments;
    LIST(ast_type) types;
} draw_writer;

static bool is_defined(const model_info *info, bool by_user, const char *format, const char *stem) {
    const char *name = job_format(info->job, format, stem); // NOLINT: the formats are literals.
    const ast_functions *functions = &info->unit->options.program->functions;
    size_t count = 0;
    for (size_t i = 0; by_user && i < functions->count; i++)
        count += strcmp(functions->items[i]->name, name) == 0;
    if (!by_user)
        (void)library_find(name, &count);
    return count > 0;
}

const char *distribution_refusal(const model_info *info, const term *term) {
    const char *name = term->family;
    if (is_defined(info, term->is_users, "%s_rng", name) ||
        function_has(term->call, FUNCTION_IS_REGRESSION))
        return NULL;
    return job_format(info->job, "there is no %s_rng to draw with%s", name,
                      term->is_users ? "\nDefine it in the functions block." : "");
}

bool distribution_can_be_bounded(const model_info *info, const term *term) {
    const char *name = term->family;
    return !term->is_wrapped && ast_is_scalar(term->call->function->parameters.items[0]->type) &&
           is_defined(info, term->is_users, "%s_lcdf", name) &&
           is_defined(info, term->is_users, "%s_lccdf", name);
}

static void add_parameter(draw_writer *w, const char *name, ast_type type, const value *argument) {
    job *job = w->l->job;
    text_append(job, &w->signature, "%s%s %s", w->types.count ? ", " : "",
                check_type_name(job, type), name);
    LIST_PUSH(job, w->types, type);
    LIST_PUSH(job, w->arguments, argument);
}

static void add_own_parameter(draw_writer *w, ast_type type, const value *argument) {
    const char *name = job_format(w->l->job, "a%zu", w->types.count);
    text_append(w->l->job, &w->names, "%s%s", w->types.count ? ", " : "", name);
    add_parameter(w, name, type, argument);
}

static const value *tighter(lowering *l, const value *a, const value *b, ir_op op) {
    if (!a || !b)
        return a ? a : b;
    return value_of(l,
                    ir_binary(&l->b, op, value_scalar(l, a, IR_REAL), value_scalar(l, b, IR_REAL)));
}

/* Two kinds of distribution take from their outcome what a draw must be told. */
static void add_implied_parameters(draw_writer *w, distribution_use use, bool is_first) {
    lowering *l = w->l;
    const ast_type integer = {.base = TYPE_INT};
    if (is_first && !w->is_users && strncmp(w->name, "lkj_corr", strlen("lkj_corr")) == 0)
        add_own_parameter(w, integer, value_of(l, use.piece->arguments[0]->extents[0]));
    if (is_first || w->is_users || !strstr(w->name, "multinomial"))
        return;
    if (!use.given)
        span_fail(l->job, l->b.where, "%s takes its total from '%s', so the data must give that",
                  w->name, use.term->subject->name);
    add_own_parameter(w, integer,
                      call_library_named(l, "sum", w->name, use.piece->types, &use.given, 1));
}

static draw_writer writer_new(lowering *l, const model_info *info, distribution_use use) {
    const density_piece *p = use.piece;
    const ast_tilde *tilde = use.term->statement->tilde;
    tilde = p->call == use.term->call ? tilde : NULL;
    draw_writer w = {.l = l,
                     .info = info,
                     .name = tilde ? tilde->inner : function_stem(l->job, p->call->function),
                     .is_users = use.term->is_users,
                     .is_discrete = function_is_call(p->call, SUFFIX_LPMF),
                     .is_hurdle = tilde && strcmp(tilde->distribution, "hurdle") == 0};
    w.has_zeros = tilde && use.term->is_wrapped && !use.term->censoring;
    w.is_hurdle &= w.has_zeros && w.is_discrete;
    size_t count = p->count;
    const value *chance = w.has_zeros ? p->arguments[--count] : NULL;
    w.upper =
        tighter(l, use.upper, tilde && tilde->has_upper ? p->arguments[--count] : NULL, IR_FMIN);
    w.lower =
        tighter(l, use.lower, tilde && tilde->has_lower ? p->arguments[--count] : NULL, IR_FMAX);
    add_implied_parameters(&w, use, true);
    for (size_t i = 1; i < count; i++)
        add_own_parameter(&w, p->types[i], p->arguments[i]);
    add_implied_parameters(&w, use, false);
    if (chance)
        add_parameter(&w, "chance", (ast_type){.base = TYPE_REAL}, chance);
    return w;
}

static void add_bounds(draw_writer *w) {
    lowering *l = w->l;
    const ast_type real = {.base = TYPE_REAL};
    const value *none[] = {value_of(l, ir_real(&l->b, -INFINITY)),
                           value_of(l, ir_real(&l->b, INFINITY))};
    add_parameter(w, "lower", real, w->lower ? value_as_reals(l, w->lower) : none[0]);
    add_parameter(w, "upper", real, w->upper ? value_as_reals(l, w->upper) : none[1]);
}

static void write(draw_writer *w, const char *format, ...) PRINTF_LIKE(2, 3);
static void write(draw_writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    text_append_list(w->l->job, &w->body, format, arguments);
    va_end(arguments);
}

/* The text of a call such as normal_lcdf(x, a0, a1). The point may be NULL. */
static const char *call_text(const draw_writer *w, const char *suffix, const char *point) {
    job *job = w->l->job;
    const char *name = job_format(job, "%s_%s", w->name, suffix);
    if (!is_defined(w->info, w->is_users, "%s", name))
        span_fail(job, w->l->b.where, "predicting from this needs a function %s", name);
    if (point)
        point = job_format(job, w->is_discrete ? "_to_int(%s)%s" : "%s%s", point,
                           w->names.length ? ", " : "");
    return job_format(job, "%s%s(%s%s)", w->is_users ? USER_PREFIX : "", name, point ? point : "",
                      text_string(&w->names));
}

/* The text of a fact that the library knows of the distribution, or NULL. */
static const char *fact_text(const draw_writer *w, const char *fact) {
    const char *name = job_format(w->l->job, "_%s_%s", w->name, fact);
    if (w->is_users || !is_defined(w->info, false, "%s", name))
        return NULL;
    return job_format(w->l->job, "%s(%s)", name, text_string(&w->names));
}

static void write_ends(draw_writer *w) {
    const char *lowest = fact_text(w, "lower"), *highest = fact_text(w, "upper");
    write(w, "real low = fmax(lower, %s);\nreal high = fmin(upper, %s);\n",
          lowest ? lowest : "lower", highest ? highest : "upper");
}

/* A function of the point that rises through the truncation, taken from the smaller tail. */
static const char *rise_text(const draw_writer *w, const char *point) {
    job *job = w->l->job;
    const char *above = w->lower ? job_format(job, "-%s", call_text(w, "lccdf", point)) : NULL;
    if (above && !w->upper)
        return above;
    const char *below = call_text(w, "lcdf", point);
    return above ? job_format(job, "(is_far ? %s : %s)", above, below) : below;
}

/* Plain draws mostly land inside. Where they do not, bisection inverts the distribution function.
 * It finds the least point above `low` that reaches the goal. */
static void write_truncated_draw(draw_writer *w) {
    const char *kind = w->is_discrete ? "_to_int" : "";
    write_ends(w);
    write(w, "for (attempt in 1:16) {\n x = %s;\n if (x >= low && x <= high) return x;\n}\n",
          call_text(w, "rng", NULL));
    write(w, "if (!(low <= high)) reject(\"the truncation leaves no value\");\nlow -= %d;\n",
          w->is_discrete);
    if (w->lower && w->upper)
        write(w, "int is_far = !is_inf(low) && %s > -log2();\n", call_text(w, "lcdf", "low"));
    else
        write(w, "int is_far = %d;\n", w->lower != NULL);
    write(w,
          "real start = is_inf(low) ? (is_far ? 0.0 : negative_infinity()) : %s;\n"
          "real end = is_inf(high) ? (is_far ? positive_infinity() : 0.0) : %s;\n"
          "if (!(start < end)) reject(\"the truncation leaves no probability\");\n"
          "real sign = is_far ? -1 : 1;\nreal u = _uniform_draw();\n"
          "real goal = sign * log_sum_exp(log(u) + sign * start, log1m(u) + sign * end);\n"
          "real stride = 1;\nreal middle;\nfor (halving in 1:2200) {\n"
          " middle = is_inf(high) ? (is_inf(low) ? 0.0 : low + stride)\n"
          "  : is_inf(low) ? high - stride : %s(0.5 * low + 0.5 * high);\n"
          " if (!is_inf(low) && !is_inf(high) && (middle <= low || middle >= high)) break;\n"
          " stride *= 2;\n if (%s < goal) low = middle; else high = middle;\n}\n"
          "return %s(high);",
          rise_text(w, "low"), rise_text(w, "high"), w->is_discrete ? "floor" : "",
          rise_text(w, "middle"), kind);
}

static const value *call_written(draw_writer *w, ast_type result, const char *name) {
    job *job = w->l->job;
    if (result.base == TYPE_ROW_VECTOR && result.depth == 0)
        result.base = TYPE_VECTOR;
    const char *definition = job_format(job, "%s %s(%s) {\n%s\n}", check_type_name(job, result),
                                        name, text_string(&w->signature), text_string(&w->body));
    return call_library_named(w->l, definition, w->name, w->types.items, w->arguments.items,
                              w->types.count);
}

const value *distribution_draw(lowering *l, const model_info *info, distribution_use use) {
    draw_writer w = writer_new(l, info, use);
    if (w.is_hurdle && strcmp(w.name, "discrete_range") == 0)
        span_fail(l->job, l->b.where, "a hurdle can be drawn only for a distribution of counts");
    if (w.is_hurdle)
        w.lower = value_of(l, ir_real(&l->b, 1));
    if (w.has_zeros)
        write(&w, "if (_uniform_draw() < chance) return 0;\n");
    if (w.lower || w.upper) {
        add_bounds(&w);
        write_truncated_draw(&w);
    } else {
        write(&w, "return %s;", call_text(&w, "rng", NULL));
    }
    return call_written(&w, use.piece->types[0], "_drawn_rng");
}

const value *distribution_draw_untruncated(lowering *l, const model_info *info,
                                           distribution_use use) {
    draw_writer w = writer_new(l, info, use);
    if (!w.is_users)
        return call_library_named(l, job_format(l->job, "%s_rng", w.name), w.name, w.types.items,
                                  w.arguments.items, w.types.count - w.has_zeros);
    write(&w, "return %s;", call_text(&w, "rng", NULL));
    return call_written(&w, use.piece->types[0], "_drawn_rng");
}

void distribution_truncate(lowering *l, const model_info *info, distribution_use use, ir_node **low,
                           ir_node **high) {
    use.lower = value_of(l, *low);
    use.upper = value_of(l, *high);
    draw_writer w = writer_new(l, info, use);
    *low = w.lower->scalar;
    *high = w.upper->scalar;
}

/* With no upper end, the part that is cut off is the finite one. */
static void write_truncated_count_mean(draw_writer *w, const char *mean) {
    const char *mass = call_text(w, "lpmf", "k");
    write_ends(w);
    write(w, "real total = 0;\n");
    if (w->upper)
        write(w,
              "real log_mass = negative_infinity();\n"
              "for (k in _to_int(low):_to_int(high)) log_mass = log_sum_exp(log_mass, %s);\n"
              "for (k in _to_int(low):_to_int(high)) total += k * exp(%s - log_mass);\n"
              "return total;",
              mass, mass);
    else
        write(w,
              "real log_mass = %s;\nif (log_mass < -10) {\n int k = _to_int(low);\n"
              " real share = 1;\n while (share > 1e-17) {\n  share = exp(%s - log_mass);\n"
              "  total += k * share;\n  k += 1;\n }\n return total;\n}\n"
              "for (k in _to_int(%s):_to_int(low) - 1) total += k * exp(%s);\n"
              "return (%s - total) * exp(-log_mass);",
              call_text(w, "lccdf", "low - 1"), mass, fact_text(w, "lower"), mass, mean);
}

const value *distribution_mean(lowering *l, const model_info *info, distribution_use use) {
    draw_writer w = writer_new(l, info, use);
    const char *mean = fact_text(&w, "mean");
    bool is_truncated = w.lower || w.upper;
    bool is_summed = w.is_discrete && fact_text(&w, "lower");
    if (!mean || (is_truncated && !is_summed && !fact_text(&w, "mean_between")))
        span_fail(l->job, l->b.where,
                  "--expected has no formula for the mean of %s%s\nLeave it out: the mean of the "
                  "predictions estimates the same value.",
                  is_truncated ? "a truncated " : "", w.name);
    if (is_truncated)
        add_bounds(&w);
    if (is_truncated && is_summed)
        write_truncated_count_mean(&w, mean);
    else if (is_truncated)
        write(&w, "return _%s_mean_between(%s, lower, upper);", w.name, text_string(&w.names));
    else if (w.is_hurdle)
        write(&w, "return (1 - chance) * %s / -expm1(%s);", mean, call_text(&w, "lpmf", "0"));
    else
        write(&w, "return %s%s;", w.has_zeros ? "(1 - chance) * " : "", mean);
    int rank = ast_rank(use.piece->types[0]);
    ast_type result = {.base = rank == 0 ? TYPE_REAL : rank == 1 ? TYPE_VECTOR : TYPE_MATRIX};
    return call_written(&w, result, "_expected");
}
