/* The outcome: its form in the formula, its family, and the scale of its linear predictor. */
#include "compiler/draft/drafting.h"

#include <math.h>

enum { MOST_CATEGORIES = 50, MOST_RATINGS = 7 };

/* The first name is ours, and the others are those of R's packages and of the distributions. */
static const char *const NAMES[FAMILY_UNKNOWN] = {
    [FAMILY_NORMAL] = "normal gaussian",
    [FAMILY_STUDENT] = "student_t student t scat",
    [FAMILY_LOGNORMAL] = "lognormal",
    [FAMILY_GAMMA] = "gamma",
    [FAMILY_BETA] = "beta beta_family betar",
    [FAMILY_BERNOULLI] = "bernoulli logistic",
    [FAMILY_BINOMIAL] = "binomial",
    [FAMILY_POISSON] = "poisson",
    [FAMILY_NEGATIVE_BINOMIAL] = "negative_binomial neg_binomial neg_binomial_2 negbin nbinom2 nb",
    [FAMILY_INFLATED_POISSON] = "zero_inflated_poisson zip",
    [FAMILY_INFLATED_NEGATIVE_BINOMIAL] =
        "zero_inflated_negative_binomial zero_inflated_neg_binomial zinb",
    [FAMILY_ORDINAL] = "ordinal ordered_logistic cumulative ocat",
    [FAMILY_CATEGORICAL] = "categorical multinomial multinom",
    [FAMILY_WEIBULL] = "weibull"};

static draft_family family_named(const char *name) {
    draft_family family = 0;
    for (; name && family < FAMILY_UNKNOWN; family++) {
        for (const char *next = NAMES[family]; *next; next += strspn(next, " ")) {
            char word[64] = {0};
            size_t length = strcspn(next, " ");
            memcpy(word, next, length);
            next += length;
            if (header_compare(name, word))
                return family;
        }
    }
    return FAMILY_UNKNOWN;
}

bool draft_knows_family(const char *name) {
    return family_named(name) != FAMILY_UNKNOWN;
}

const char *families_name(job *job, draft_family family) {
    return job_string(job, NAMES[family], strcspn(NAMES[family], " "));
}

static bool has_categories(draft_family family) {
    return family == FAMILY_ORDINAL || family == FAMILY_CATEGORICAL;
}

/* For cbind(successes, failures), Surv(time, event) and Surv(entry, time, event). */
static void split_pair(drafting *d, draft_family family, const char *names) {
    draft_outcome *y = &d->outcome;
    const formula_node **arguments = arguments_match(d, y->whole, names);
    if (y->family != FAMILY_UNKNOWN && y->family != family &&
        !(family == FAMILY_WEIBULL && (y->family == FAMILY_LOGNORMAL || y->family == FAMILY_GAMMA)))
        span_fail(d->job, y->whole->where, "this outcome is %s, not %s",
                  family == FAMILY_WEIBULL ? "weibull, lognormal or gamma" : "binomial",
                  families_name(d->job, y->family));
    if (family == FAMILY_BINOMIAL && !arguments[1])
        span_fail(d->job, y->whole->where, "write cbind(successes, failures)");
    y->family = y->family == FAMILY_UNKNOWN ? family : y->family;
    y->node = arguments_unbracketed(arguments[0]);
    *(family == FAMILY_BINOMIAL ? &y->failures : &y->event) = arguments[1];
    if (family == FAMILY_BINOMIAL || !arguments[2])
        return;
    y->event = arguments[2];
    y->entry = arguments[1] ? y->node : NULL;
    y->node = arguments[1] ? arguments_unbracketed(arguments[1]) : y->node;
}

void families_request_outcome(drafting *d) {
    draft_outcome *y = &d->outcome;
    y->node = y->whole = arguments_unbracketed(d->formula->operands.items[0]);
    y->family = family_named(d->options->family);
    if (draft_is_call(y->whole, "cbind"))
        split_pair(d, FAMILY_BINOMIAL, "successes failures");
    else if (draft_is_call(y->whole, "Surv"))
        split_pair(d, FAMILY_WEIBULL, "time time2 event");
    else if (draft_is_operator(y->whole, "|"))
        span_fail(
            d->job, y->whole->where,
            "an outcome takes no bar\nWrite cbind(successes, failures), or Surv(time, event).");
    if (draft_is_call(y->node, "log") && y->node->operands.count == 1 &&
        y->node->operands.items[0]->kind == FORMULA_NAME &&
        (y->family == FAMILY_UNKNOWN || y->family == FAMILY_NORMAL)) {
        y->family = FAMILY_LOGNORMAL;
        y->node = y->node->operands.items[0];
    }
    y->column = columns_factor(d, y->node, has_categories(y->family));
    if (!y->column && y->node->kind == FORMULA_NAME)
        y->column = columns_number(d, y->node);
    if (y->column)
        y->column->is_outcome = !y->failures;
    columns_request(d, y->node);
    if (y->entry)
        columns_request(d, y->entry);
    if (y->failures || y->event)
        columns_request(d, y->failures ? y->failures : y->event);
    if (d->columns.count == 0)
        span_fail(d->job, y->whole->where, "the outcome must read a column");
}

static bool is_count(double x) {
    return x >= 0 && x == floor(x) && x < 0x1p53;
}

static bool is_positive(double x) {
    return x > 0;
}

static bool is_share(double x) {
    return x > 0 && x < 1;
}

static bool is_binary(double x) {
    return x == 0 || x == 1;
}

static void require(const drafting *d, const formula_node *node, const double *values,
                    bool (*holds)(double), const char *need) {
    for (size_t i = 0; i < d->row_count; i++)
        if (!isnan(values[i]) && !holds(values[i]))
            span_fail(d->job, node->where, "this is %s in %s, but the %s family needs %s",
                      spell_number(d, values[i]), columns_locate(d, i),
                      families_name(d->job, d->outcome.family), need);
}

/* Of the standardized values: the mean of a power. */
static double standard_moment(const double *values, size_t count, int power) {
    draft_moments m = numbers_moments(values, count);
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += isnan(values[i]) ? 0 : pow((values[i] - m.mean) / m.sd, power);
    return sum / (double)m.count;
}

static double *transformed(const drafting *d, double (*transform)(double)) {
    double *values = JOB_BLOCK(d->job, double, d->row_count);
    for (size_t i = 0; i < d->row_count; i++)
        values[i] = transform(d->outcome.number.values[i]);
    return values;
}

double families_count(const drafting *d, double value) {
    size_t count = 0;
    for (size_t i = 0; i < d->row_count; i++)
        count += d->outcome.number.values[i] == value;
    return (double)count;
}

static draft_family because(drafting *d, draft_family family, const char *reason) {
    d->outcome.reason = reason;
    return family;
}

/* The predictors may explain some of the spread, but each wider family has the narrower as a limit,
 * so that costs little. */
static draft_family propose_for_counts(drafting *d, draft_moments m) {
    double variance = m.sd * m.sd;
    if (variance < 1.5 * m.mean)
        return because(d, FAMILY_POISSON, "counts, with a variance near or below their mean");
    double shape = m.mean * m.mean / (variance - m.mean), n = (double)m.count;
    double expected = pow(shape / (shape + m.mean), shape);
    if (families_count(d, 0) / n > expected + 0.05 + 3 * sqrt(expected * (1 - expected) / n))
        return because(d, FAMILY_INFLATED_NEGATIVE_BINOMIAL,
                       "counts, with more zeros than their spread explains");
    return because(d, FAMILY_NEGATIVE_BINOMIAL, "counts, with a variance well above their mean");
}

static bool are_ratings(const drafting *d, draft_moments m) {
    bool has_all =
        m.are_whole && m.least == 1 && m.most >= 3 && m.most <= MOST_RATINGS && m.count >= 30;
    for (int k = 2; has_all && k < m.most; k++)
        has_all = families_count(d, k) > 0;
    return has_all;
}

static draft_family propose(drafting *d, draft_moments m) {
    const draft_outcome *y = &d->outcome;
    if (y->categories.count > 2)
        return y->column->is_ordered ? because(d, FAMILY_ORDINAL, "labels in order")
                                     : because(d, FAMILY_CATEGORICAL, "labels with no order");
    if (m.are_whole && m.least == 0 && m.most == 1)
        return because(d, FAMILY_BERNOULLI, "of two kinds");
    if (y->column && !d->offsets.count && are_ratings(d, m))
        return because(d, FAMILY_ORDINAL, "ratings from 1 upwards");
    /* Whole numbers that keep well away from 0 are more often rounded measurements. */
    bool has_exposure = false;
    for (size_t i = 0; i < d->offsets.count; i++)
        has_exposure |= draft_is_call(d->offsets.items[i]->node, "log");
    if (y->column && m.are_whole && m.least >= 0 && (m.least <= 5 || has_exposure))
        return propose_for_counts(d, m);
    if (y->column && m.least > 0 && m.most < 1)
        return because(d, FAMILY_BETA, "between 0 and 1");
    double skew = standard_moment(y->number.values, d->row_count, 3);
    if (y->column && m.least > 0 && skew > 1 &&
        fabs(standard_moment(transformed(d, log), d->row_count, 3)) < skew / 2)
        return because(d, FAMILY_LOGNORMAL, "positive, and skewed to the right");
    if (standard_moment(y->number.values, d->row_count, 4) > 6)
        return because(d, FAMILY_STUDENT, "numbers, a few of them far from the rest");
    return because(d, FAMILY_NORMAL, "numbers with no strong skew or outlier");
}

/* The outcome may not be read as its own number of trials, so cbind(s, n - s) has n of them, and
 * cbind(s, f) has a second declaration of s. */
static void find_trials(drafting *d) {
    draft_outcome *y = &d->outcome;
    const formula_node *rest = arguments_unbracketed(y->failures);
    draft_number failures = numbers_evaluate(d, rest);
    require(d, rest, failures.values, is_count, "counts of failures");
    if (draft_is_operator(rest, "-") && rest->operands.count == 2 &&
        strcmp(numbers_evaluate(d, rest->operands.items[1]).code, y->number.code) == 0) {
        rest = arguments_unbracketed(rest->operands.items[0]);
        y->trials = numbers_evaluate(d, rest);
    } else {
        draft_column *again = JOB_KEEP(d->job, *y->column);
        again->name = spell_name(d, "successes");
        again->type = "int<lower=0>";
        again->comment = "Read again for the trials, which an outcome cannot give.";
        LIST_PUSH(d->job, d->columns, again);
        y->trials.code = spell_name(d, "trials");
        text_push(d->job, &d->definitions, "%s = %s + %s;", y->trials.code, again->name,
                  failures.code);
        y->trials.values = JOB_BLOCK(d->job, double, d->row_count);
        for (size_t i = 0; i < d->row_count; i++)
            y->trials.values[i] = y->number.values[i] + failures.values[i];
    }
    draft_column *counts = rest->kind == FORMULA_NAME ? columns_number(d, rest) : NULL;
    if (counts)
        counts->type = "int<lower=0>";
    else if (rest->kind != FORMULA_NUMBER)
        span_fail(d->job, y->failures->where,
                  "the failures must be a column, or the trials less the successes, as in cbind(s, "
                  "n - s)");
}

/* As in R's survival package, an event is 1 among 0s, or 2 among 1s. */
static void find_events(drafting *d) {
    draft_outcome *y = &d->outcome;
    if (columns_factor(d, y->event, false))
        span_fail(d->job, y->event->where,
                  "say which level is the event, as in Surv(time, status == \"dead\")");
    y->events = numbers_evaluate(d, y->event);
    draft_moments m = numbers_moments(y->events.values, d->row_count);
    int censored = m.are_whole && m.least >= 1 && m.most == 2;
    if (!censored)
        require(d, y->event, y->events.values, is_binary,
                "1 for an event, and 0 for a censored time");
    y->event_count = (m.mean - censored) * (double)m.count;
    y->censored =
        job_format(d->job, "%s == %d", spell_operand(d, &y->events, BINDS_AS_SUM), censored);
    if (y->event->kind == FORMULA_NAME && columns_number(d, y->event))
        columns_number(d, y->event)->type =
            censored ? "int<lower=1, upper=2>" : "int<lower=0, upper=1>";
}

static void find_entries(drafting *d) {
    draft_outcome *y = &d->outcome;
    y->entries = numbers_evaluate(d, y->entry);
    for (size_t i = 0; i < d->row_count; i++)
        if (y->entries.values[i] < 0 || y->entries.values[i] >= y->number.values[i])
            span_fail(
                d->job, y->entry->where,
                "an entry must be at least 0, and before its row's time, but this is %s in %s",
                spell_number(d, y->entries.values[i]), columns_locate(d, i));
}

static void check_categories(drafting *d, draft_moments m) {
    static const char *const RATINGS[MOST_RATINGS] = {"1", "2", "3", "4", "5", "6", "7"};
    draft_outcome *y = &d->outcome;
    if (y->reason && !y->categories.count) {
        y->column->kind = DATA_FACTOR;
        y->categories = (label_set){(size_t)m.most, RATINGS};
    } else if (!y->categories.count) {
        span_fail(d->job, y->node->where, "this family needs a column of labels as its outcome");
    } else if (y->family == FAMILY_ORDINAL && !y->column->value->levels_are_ordered) {
        span_fail(d->job, y->node->where,
                  "the data do not show the order of these levels: %s\nList them from the lowest, "
                  "as in ordered(%s, levels = c(\"Low\", \"Middle\", \"High\")).",
                  labels_list(d->job, y->categories), y->column->name);
    }
    if (y->categories.count > MOST_CATEGORIES && y->family == FAMILY_CATEGORICAL)
        span_fail(d->job, y->node->where, "the outcome has %zu labels, and may have at most %d",
                  y->categories.count, MOST_CATEGORIES);
}

static void check_support(drafting *d, draft_moments m) {
    draft_outcome *y = &d->outcome;
    const char *type = "int<lower=0>";
    if (has_categories(y->family)) {
        check_categories(d, m);
        return;
    }
    if (y->categories.count && (y->family != FAMILY_BERNOULLI || y->categories.count > 2))
        span_fail(d->job, y->node->where,
                  "the outcome has the labels %s, which the %s family cannot take",
                  labels_list(d->job, y->categories), families_name(d->job, y->family));
    switch (y->family) {
    case FAMILY_NORMAL:
    case FAMILY_STUDENT: return;
    case FAMILY_LOGNORMAL:
    case FAMILY_GAMMA:
    case FAMILY_WEIBULL:
        require(d, y->node, y->number.values, is_positive, "positive numbers");
        type = "real<lower=0>";
        break;
    case FAMILY_BETA:
        require(d, y->node, y->number.values, is_share, "numbers strictly between 0 and 1");
        type = "real<lower=0, upper=1>";
        break;
    case FAMILY_BERNOULLI:
        require(d, y->node, y->number.values, is_binary,
                "0 or 1\nFor counts out of a total, write cbind(successes, failures).");
        type = "int<lower=0, upper=1>";
        break;
    default: require(d, y->node, y->number.values, is_count, "counts");
    }
    if (y->column && !y->categories.count)
        y->column->type = type;
    else if (*type == 'i' && y->number.binding != BINDS_LOOSELY)
        span_fail(d->job, y->node->where, "this family's outcome must be a column%s",
                  y->family == FAMILY_BERNOULLI ? ", or a comparison such as I(y > 0)" : "");
}

/* The outcome on the scale of the linear predictor. Half a count keeps it finite. */
static double linked(const draft_outcome *y, size_t row) {
    double value = y->number.values[row];
    switch (y->family) {
    case FAMILY_NORMAL:
    case FAMILY_STUDENT: return value;
    case FAMILY_LOGNORMAL:
    case FAMILY_GAMMA:
    case FAMILY_WEIBULL: return log(value);
    case FAMILY_BETA: return log(value / (1 - value));
    case FAMILY_BINOMIAL: return log((value + 0.5) / (y->trials.values[row] - value + 0.5));
    case FAMILY_BERNOULLI:
    case FAMILY_ORDINAL:
    case FAMILY_CATEGORICAL: return 0;
    default: return log(value + 0.5);
    }
}

/* Where the link has no units, the scale is at least 1: counts that are mostly 0, or times that are
 * mostly censored alike, vary far less than their predictor may. */
static void find_scale(drafting *d, draft_moments m) {
    draft_outcome *y = &d->outcome;
    double *values = JOB_BLOCK(d->job, double, d->row_count);
    for (size_t i = 0; i < d->row_count; i++) {
        values[i] = linked(y, i);
        for (size_t k = 0; k < d->offsets.count; k++)
            values[i] -= d->offsets.items[k]->numbers.items->values[i];
    }
    draft_moments on_link = numbers_moments(values, d->row_count);
    y->location = on_link.mean;
    y->scale = y->family <= FAMILY_LOGNORMAL && on_link.sd > 0 ? on_link.sd : fmax(on_link.sd, 1);
    if (y->family == FAMILY_BERNOULLI)
        y->location += log(m.mean / (1 - m.mean));
    if (y->event)
        y->location += log((double)m.count / fmax(y->event_count, 1));
    if (y->event)
        y->scale = fmax(y->scale, 1);
    if (y->family >= FAMILY_POISSON && y->family <= FAMILY_INFLATED_NEGATIVE_BINOMIAL)
        y->location += log(m.mean / (m.mean + 0.5));
    if (!isfinite(y->location) || !isfinite(y->scale))
        span_fail(d->job, y->node->where,
                  "these numbers are too large; divide them by a power of 10");
}

void families_settle(drafting *d) {
    draft_outcome *y = &d->outcome;
    if (y->column && y->column->kind == DATA_FACTOR) {
        y->categories = y->column->levels;
        y->number = (draft_number){y->column->name, BINDS_TIGHTLY, .title = y->column->title,
                                   .values = y->column->numbers};
    } else {
        y->number = numbers_evaluate(d, y->node);
    }
    draft_moments m = numbers_moments(y->number.values, d->row_count);
    if (m.count == 0 || (m.sd == 0 && !y->failures))
        span_fail(d->job, y->node->where, "the outcome %s, so there is nothing to explain",
                  m.count ? "has only one value" : "is blank in every row");
    if (y->number.is_date)
        span_fail(d->job, y->node->where,
                  "a date cannot be the outcome\nSubtract another, as in I(end - start).");
    if (y->family == FAMILY_UNKNOWN)
        y->family = propose(d, m);
    if (y->family == FAMILY_BINOMIAL && !y->failures)
        y->family = FAMILY_BERNOULLI;
    if (y->family == FAMILY_BERNOULLI && y->categories.count == 2) {
        y->number.code = job_format(d->job, "%s == %s", y->column->name,
                                    spell_label(d, y->categories.labels[1], y->node->where));
        y->number.binding = BINDS_LOOSELY;
        /* A comparison cannot skip a blank, as a plain outcome does. */
        d->drops_rows |= m.count < d->row_count;
    }
    check_support(d, m);
    if (y->failures && !y->column)
        span_fail(d->job, y->node->where, "the successes must be a column");
    if (y->failures)
        find_trials(d);
    if (y->event)
        find_events(d);
    if (y->entry)
        find_entries(d);
    find_scale(d, m);
}
