/* Writes the model: its heading, its data, its family's parameters and its likelihood. */
#include "compiler/draft/writing.h"

#include "base/printable.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>

enum { LINE_WIDTH = 100 };

/* Only the columns that the code mentions are declared. */
static void note_words(model_writer *w, const char *code) {
    while (*code) {
        size_t length = 0;
        while (isalnum((unsigned char)code[length]) || code[length] == '_')
            length++;
        if (length)
            labels_add(w->job, &w->mentioned, job_string(w->job, code, length));
        code += *code == '"' ? strcspn(code + 1, "\"") + 2 : MAX(length, 1);
    }
}

/* Users' text is spelt so that it cannot end a comment, or disturb a terminal. */
static void put_comment(model_writer *w, text *block, const char *indent, const char *comment) {
    size_t room = LINE_WIDTH - strlen(indent) - strlen("// ");
    for (const char *rest = printable_line(w->job, comment); *rest; rest += strspn(rest, " ")) {
        size_t length = strlen(rest) <= room ? strlen(rest) : room;
        while (length > 0 && rest[length] && rest[length] != ' ')
            length--;
        length = length ? length : strcspn(rest + 1, " ") + 1;
        text_append(w->job, block, "%s// %.*s\n", indent, (int)length, rest);
        rest += length;
    }
}

void writing_comment(model_writer *w, text *block, bool is_inside, const char *format, ...) {
    const char *comment;
    TEXT_FORMAT_ARGUMENTS(w->job, comment, format);
    if (is_inside && block->length)
        text_append(w->job, block, "\n");
    put_comment(w, block, is_inside ? "  " : "", comment);
}

/* The length of a long line's first part. It ends between two terms of a sum if it can, and else
 * after a comma, outside as many brackets as it can. */
static size_t find_break(const char *code, size_t room) {
    size_t best = strlen(code);
    if (best <= room)
        return best;
    int depth = 0, best_depth = INT_MAX;
    for (size_t i = 1; code[i] && (i <= room || best_depth == INT_MAX); i++) {
        i += code[i] == '"' ? strcspn(code + i + 1, "\"") + 1 : 0;
        depth += (strchr("([", code[i]) != NULL) - (strchr(")]", code[i]) != NULL);
        bool may_break = code[i] == ' ' &&
                         (code[i - 1] == ',' || (strchr("+-", code[i + 1]) && code[i + 2] == ' '));
        if (may_break && depth <= best_depth && (i <= room || best_depth == INT_MAX)) {
            best = i;
            best_depth = depth;
        }
    }
    return best;
}

void writing_line(model_writer *w, text *block, const char *comment, const char *format, ...) {
    const char *code;
    TEXT_FORMAT_ARGUMENTS(w->job, code, format);
    note_words(w, code);
    const char *remark =
        comment ? job_format(w->job, "  // %s", printable_line(w->job, comment)) : "";
    if (comment && 2 + strlen(code) + strlen(remark) > LINE_WIDTH) {
        put_comment(w, block, "  ", comment);
        remark = "";
    }
    for (int indent = 2; *code; indent = 6) {
        size_t length = find_break(code, (size_t)(LINE_WIDTH - indent));
        text_append(w->job, block, "%*s%.*s%s\n", indent, "", (int)length, code, remark);
        code += length + (code[length] == ' ');
    }
}

const char *writing_scale(const model_writer *w, double scale) {
    return spell_number(w->d, spell_round(scale, scale, 2));
}

/* Gives the sum of the summands a name, which it returns. */
static const char *write_sum(model_writer *w, const char *wanted) {
    const char *name = NULL;
    if (w->summands.count == 0)
        LIST_PUSH(w->job, w->summands, "0.0");
    for (size_t first = 0; first < w->summands.count; first += WRITING_MOST_SUMMANDS) {
        const char *earlier = name;
        name = spell_name(w->d, "%s%s", wanted, w->suffix);
        text code = {0};
        text_append(w->job, &code, "%s = %s", name, earlier ? earlier : "");
        for (size_t i = first; i < MIN(w->summands.count, first + WRITING_MOST_SUMMANDS); i++)
            text_append(w->job, &code, "%s%s", i ? " + " : "", w->summands.items[i]);
        writing_line(w, &w->likelihood, NULL, "%s;", text_string(&code));
    }
    return name;
}

static const char *add_parameter(model_writer *w, const char *wanted, const char *prior,
                                 const char *comment) {
    const char *name = spell_name(w->d, "%s", wanted);
    writing_line(w, &w->priors, comment, "%s ~ %s;", name, prior);
    return name;
}

/* The prior is on 1 / sqrt(shape), which is 0 where there is no such noise, and so is weak for any
 * size of outcome (Simpson et al., 2017). */
static const char *add_shape(model_writer *w, const char *wanted, const char *comment) {
    const char *noise = add_parameter(w, wanted, "half_normal(2)", comment),
               *shape = spell_name(w->d, "shape");
    writing_line(w, &w->priors, NULL, "%s = 1 / %s^2;", shape, noise);
    return shape;
}

static const char *write_counts(model_writer *w, const char *eta) {
    draft_family family = w->d->outcome.family;
    const char *counts = job_format(w->job, "poisson_log(%s)", eta);
    if (family == FAMILY_NEGATIVE_BINOMIAL || family == FAMILY_INFLATED_NEGATIVE_BINOMIAL)
        counts = job_format(w->job, "neg_binomial_2_log(%s, %s)", eta,
                            add_shape(w, "dispersion", "At 0, the counts are Poisson."));
    if (family < FAMILY_INFLATED_POISSON)
        return counts;
    return job_format(
        w->job, "zero_inflated(%s, %s)",
        add_parameter(w, "extra_zeros", "beta(1, 1)", "The share of rows that can only be 0."),
        counts);
}

static const char *write_noise(model_writer *w, const char *mu) {
    const draft_outcome *y = &w->d->outcome;
    const char *sigma = add_parameter(
        w, "sigma",
        job_format(w->job, "half_normal(%s)", writing_scale(w, 2 * predictor_scale(w->d))), NULL);
    if (y->family != FAMILY_STUDENT)
        return job_format(w->job, "%s(%s, %s)", families_name(w->job, y->family), mu, sigma);
    const char *nu = spell_name(w->d, "nu");
    writing_line(w, &w->priors, "The fewer degrees of freedom, the more outliers.",
                 "real<lower=1> %s ~ gamma(2, 0.1);", nu);
    return job_format(w->job, "student_t(%s, %s, %s)", nu, mu, sigma);
}

static const char *write_cuts(model_writer *w, const char *eta) {
    const drafting *d = w->d;
    const char *cut = spell_name(w->d, "cut");
    size_t count = d->outcome.categories.count - 1;
    draft_effect wider = *d->fixed.effects.items;
    wider.reach *= 2;
    writing_line(w, &w->priors, "Where one level gives way to the next.",
                 "ordered[%zu] %s ~ normal(%s);", count, cut,
                 predictor_location(w, &wider, -d->outcome.location));
    return job_format(w->job, "ordered_logistic(%s, %s)", eta, cut);
}

/* Writes the family's own parameters, and returns the distribution. */
static const char *write_family(model_writer *w, const char *eta) {
    job *job = w->job;
    const draft_outcome *y = &w->d->outcome;
    if (y->family == FAMILY_BERNOULLI)
        return job_format(job, "bernoulli_logit(%s)", eta);
    if (y->family == FAMILY_BINOMIAL)
        return job_format(job, "binomial_logit(%s, %s)", y->trials.code, eta);
    if (y->family != FAMILY_POISSON)
        writing_comment(w, &w->priors, true, "How the rows vary about the predictor.");
    const char *shape;
    switch (y->family) {
    case FAMILY_NORMAL:
    case FAMILY_STUDENT:
    case FAMILY_LOGNORMAL: return write_noise(w, eta);
    case FAMILY_GAMMA:
        shape = add_shape(w, "variation", "The standard deviation over the mean.");
        return job_format(job, "gamma(%s, %s * exp(-%s))", shape, shape, eta);
    case FAMILY_BETA:
        return job_format(
            job, "beta_proportion(inv_logit(%s), %s)", eta,
            add_shape(w, "variation", "The shape is the precision: the sum of a beta's two."));
    case FAMILY_WEIBULL:
        return job_format(
            job, "weibull(%s, exp(%s))",
            add_parameter(w, "shape", "lognormal(0, 1.5)", "Above 1, the hazard rises with time."),
            eta);
    case FAMILY_ORDINAL: return write_cuts(w, eta);
    default: return write_counts(w, eta);
    }
}

static bool varies_by_row(const drafting *d) {
    bool varies = d->fixed.effects.count > d->fixed.has_intercept || d->smooths.count;
    for (size_t i = 0; i < d->groups.count; i++)
        varies |= d->groups.items[i].effects.count > 0;
    for (size_t i = 0; i < d->offsets.count; i++)
        varies |= !d->offsets.items[i]->numbers.items->is_scalar;
    return varies;
}

/* Each category but the first has a predictor of its own. */
static void write_categories(model_writer *w) {
    const draft_outcome *y = &w->d->outcome;
    name_list predictors = {0};
    for (size_t k = 1; k < y->categories.count; k++) {
        const char *stem = spell_stem(w->job, y->categories.labels[k]);
        w->suffix = *stem ? job_format(w->job, "_%s", stem) : job_format(w->job, "_%zu", k + 1);
        writing_comment(w, &w->priors, true, "The log odds of %s against %s.",
                        y->categories.labels[k], y->categories.labels[0]);
        predictor_write(w, y->location + log((families_count(w->d, (double)k) + 0.5) /
                                             (families_count(w->d, 0) + 0.5)));
        LIST_PUSH(w->job, predictors, write_sum(w, "eta"));
    }
    const char *outcome = y->column->name;
    if (!varies_by_row(w->d)) {
        writing_line(w, &w->likelihood, NULL, "%s ~ categorical_logit([0, %s]');", outcome,
                     text_join(w->job, predictors));
        return;
    }
    text rows = {0};
    for (size_t k = 0; k < predictors.count; k++)
        text_append(w->job, &rows, ", %s'", predictors.items[k]);
    const char *logits = spell_name(w->d, "logits");
    writing_line(w, &w->likelihood, "A column for each level.",
                 "%s = [rep_row_vector(0, size(%s))%s]';", logits, outcome, text_string(&rows));
    writing_line(w, &w->likelihood, NULL, "%s ~ categorical_logit(%s);", outcome, logits);
}

static void write_likelihood(model_writer *w) {
    const draft_outcome *y = &w->d->outcome;
    if (y->family == FAMILY_CATEGORICAL) {
        write_categories(w);
        return;
    }
    predictor_write(w, y->location);
    const char *distribution =
        write_family(w, write_sum(w, y->family <= FAMILY_LOGNORMAL ? "mu" : "eta"));
    if (y->censored)
        distribution = job_format(w->job, "right_censored(%s, %s)", distribution, y->censored);
    if (y->entry)
        distribution = job_format(w->job, "%s T[%s, ]", distribution, y->entries.code);
    writing_line(w, &w->likelihood, NULL, "%s ~ %s;",
                 spell_operand(w->d, &y->number, BINDS_TIGHTLY), distribution);
}

static void write_column(model_writer *w, text *data, const draft_column *column) {
    text code = {0};
    if (column->kind == DATA_FACTOR)
        text_append(w->job, &code, "factor %s", column->name);
    else
        text_append(w->job, &code, "column %s %s",
                    column->kind == DATA_DATE ? "date"
                    : column->type            ? column->type
                                              : "real",
                    column->name);
    for (size_t i = 0; strcmp(column->name, column->title) != 0 && i < column->headers.count; i++)
        text_append(w->job, &code, "%s %s", i ? "," : " from",
                    spell_header(w->d, column->headers.items[i]));
    /* A frame's order of levels is written out, so that the model means the same with a file. */
    label_set listed = column->listed.count || column->is_ordered ? column->levels : (label_set){0};
    for (size_t i = 0; i < listed.count; i++)
        text_append(w->job, &code, "%s%s%s", i ? ", " : " in {",
                    spell_label(w->d, listed.labels[i], column->where),
                    i + 1 == listed.count ? "}" : "");
    writing_line(w, data, column->comment, "%s;", text_string(&code));
}

static const char *describe_predictor(const model_writer *w) {
    const draft_outcome *y = &w->d->outcome;
    switch (y->family) {
    case FAMILY_NORMAL: return "mean";
    case FAMILY_STUDENT: return "centre";
    case FAMILY_LOGNORMAL: return "mean of the logarithm";
    case FAMILY_BETA: return "logit of the mean";
    case FAMILY_BERNOULLI:
    case FAMILY_BINOMIAL: return "log odds";
    case FAMILY_ORDINAL: return "log odds of a higher level";
    case FAMILY_CATEGORICAL: return "log odds against the first level";
    case FAMILY_WEIBULL: return "logarithm of the time scale, so a positive one means longer times";
    case FAMILY_INFLATED_POISSON:
    case FAMILY_INFLATED_NEGATIVE_BINOMIAL:
        return "logarithm of the mean, apart from the extra zeros";
    default: return "logarithm of the mean";
    }
}

static void write_heading(model_writer *w, text *model) {
    const drafting *d = w->d;
    const draft_outcome *y = &d->outcome;
    writing_comment(w, model, false, "%s", spell_source(d, d->formula));
    text_append(w->job, model, "//\n");
    writing_comment(w, model, false,
                    "The family is %s%s%s. Effects add to the %s. The priors are weak on the scale "
                    "of the %s that this was drafted from; tighten them where you know more.",
                    families_name(w->job, y->family),
                    y->reason ? ", proposed because the outcomes are " : "",
                    y->reason ? y->reason : "", describe_predictor(w),
                    printable_amount(w->job, d->row_count, "row"));
    for (size_t i = 0; i < d->omissions.count; i++)
        writing_comment(w, model, false, "%s", d->omissions.items[i]);
    if (d->drops_rows)
        writing_comment(
            w, model, false,
            "Some rows have a blank where a value is needed, so fit this with --drop-missing.");
}

static void put_block(model_writer *w, text *model, const char *name, const text *lines) {
    if (lines->length)
        text_append(w->job, model, "%s {\n%s}\n", name, text_string(lines));
}

const char *writing_model(drafting *d) {
    model_writer w = {d, d->job, .suffix = ""};
    text model = {0}, data = {0}, definitions = {0};
    write_likelihood(&w);
    if (!w.priors.length)
        span_fail(d->job, d->fixed.where, "this leaves nothing to estimate");
    bool *is_needed = JOB_ARRAY(d->job, bool, d->definitions.count);
    for (size_t i = d->definitions.count; i-- > 0;) {
        const char *line = d->definitions.items[i];
        is_needed[i] = labels_find_part(&w.mentioned, line, strcspn(line, " ")) >= 0;
        note_words(&w, is_needed[i] ? line : "");
    }
    for (size_t i = 0; i < d->definitions.count; i++)
        if (is_needed[i])
            writing_line(&w, &definitions, NULL, "%s", d->definitions.items[i]);
    for (size_t i = 0; i < d->columns.count; i++)
        if (labels_find(&w.mentioned, d->columns.items[i]->name) >= 0)
            write_column(&w, &data, d->columns.items[i]);
    write_heading(&w, &model);
    put_block(&w, &model, "data", &data);
    put_block(&w, &model, "transformed data", &definitions);
    put_block(&w, &model, "priors", &w.priors);
    put_block(&w, &model, "likelihood", &w.likelihood);
    return job_string(d->job, text_string(&model), model.length - 1);
}
