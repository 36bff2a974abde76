/* The state of a draft, shared by its steps, which draft.c lists. */
#pragma once

#include "base/text.h"
#include "compiler/draft/draft.h"
#include "grammar/formula.h"
#include "runtime/data/inspect.h"
#include "runtime/data/labels.h"

#include <string.h>

/* One declaration of the data block. A header has two if it is both a number and a factor. */
typedef struct {
    name_list headers; /* Several for a factor of their combinations. */
    span where;
    data_kind kind;
    label_set listed;      /* The levels that the formula gives. */
    const char *reference; /* NULL, or the level that the formula puts first. */
    bool is_ordered, is_outcome;
    const char *name, *title;
    const char *type;    /* If not the usual one for its kind. */
    const char *comment; /* Or NULL. */
    const data_value *value;
    double *numbers; /* NaN for a blank. Those of a factor are its levels' places, from 0. */
    label_set levels;
} draft_column;

typedef enum {
    BINDS_LOOSELY,
    BINDS_AS_SUM,
    BINDS_AS_PRODUCT,
    BINDS_AS_POWER,
    BINDS_TIGHTLY
} draft_binding;

/* An expression with a number for each row. */
typedef struct {
    const char *code; /* In the model's language. */
    draft_binding binding;
    const char *stem, *title; /* For the names of its parameters, and for comments. */
    double *values;
    bool is_scalar, is_date;
    bool is_switch; /* It is always 0 or 1. */
} draft_number;

typedef struct {
    size_t count; /* Of the values that are not blank. */
    double mean, sd, least, most;
    bool are_whole;
} draft_moments;

/* What the formula's operators combine: a factor, a number, or the several numbers of `poly`. */
typedef struct {
    const formula_node *node;
    const char *key; /* Equal for equal expressions. */
    draft_column *factor;
    LIST(draft_number) numbers;
    /* Of a yes/no column or a comparison, 1 less its number; otherwise NULL. */
    const draft_number *negation;
} draft_variable;

typedef LIST(draft_variable *) draft_term;
typedef LIST(draft_term) draft_terms;

typedef struct {
    const draft_number *number;
    double centre;
} draft_slope;

typedef struct {
    const draft_column *factor;
    size_t level;
} draft_condition;

/* One coefficient, or one for each level of its index. It multiplies its slopes, in the rows that
 * meet its conditions. With none of these it is the intercept. */
typedef struct {
    span where;
    LIST(draft_slope) slopes;
    LIST(draft_condition) conditions;
    const draft_column *index;
    bool has_reference;
    bool holds_location; /* It stands for the intercept. */
    bool is_confounded;  /* The data tell only sums of its coefficients and others. */
    double reach;        /* Its prior's scale, as a multiple of the predictor's. */
} draft_effect;
typedef LIST(draft_effect) draft_effects;

/* The fixed terms, or those left of a bar. */
typedef struct {
    span where;
    draft_terms terms;
    bool has_intercept, is_correlated;
    draft_term grouping; /* Right of the bar. */
    draft_column *group;
    draft_effects effects;
} draft_block;

typedef struct {
    span where;
    draft_variable *input, *by;
} draft_smooth;

typedef enum {
    FAMILY_NORMAL,
    FAMILY_STUDENT,
    FAMILY_LOGNORMAL,
    FAMILY_GAMMA,
    FAMILY_BETA,
    FAMILY_BERNOULLI,
    FAMILY_BINOMIAL,
    FAMILY_POISSON,
    FAMILY_NEGATIVE_BINOMIAL,
    FAMILY_INFLATED_POISSON,
    FAMILY_INFLATED_NEGATIVE_BINOMIAL,
    FAMILY_ORDINAL,
    FAMILY_CATEGORICAL,
    FAMILY_WEIBULL,
    FAMILY_UNKNOWN
} draft_family;

typedef struct {
    const formula_node *whole, *node; /* The left side, and the outcome within it. */
    const formula_node *failures, *event, *entry;
    draft_column *column; /* NULL if it is an expression. */
    draft_number number, trials, events, entries;
    const char *censored; /* Code, or NULL. */
    double event_count;
    label_set categories;
    draft_family family;
    const char *reason; /* Why the family was proposed; NULL if it was given. */
    /* A typical value of the linear predictor, and how far it may vary among the rows. */
    double location, scale;
} draft_outcome;

typedef struct {
    job *job;
    const draft_options *options;
    const formula_node *formula;
    data_files *files;
    inspected_table table;
    inspected_column *kinds; /* By field. */
    bool *is_in_dot;         /* By field. */
    LIST(draft_column *) columns;
    size_t row_count;
    bool drops_rows;

    LIST(draft_variable *) variables;
    draft_block fixed;
    LIST(draft_block) groups;
    LIST(draft_smooth) smooths;
    draft_term offsets;
    draft_outcome outcome;

    label_dictionary names; /* Those that are taken. */
    name_list definitions;  /* The lines of transformed data. */
    name_list omissions;    /* A sentence for each term that is left out. */
} drafting;

static inline bool draft_is_call(const formula_node *node, const char *function) {
    return node->kind == FORMULA_CALL && strcmp(node->text, function) == 0;
}

static inline bool draft_is_operator(const formula_node *node, const char *operation) {
    return node->kind == FORMULA_OPERATOR && strcmp(node->text, operation) == 0;
}

/* spelling.c */

/* The formula's own text there, on one line. */
const char *spell_source(const drafting *d, const formula_node *node);
/* Letters, digits and underscores that recall the text; perhaps none. */
const char *spell_stem(job *job, const char *text);
/* Takes a name like this one that the language allows and nothing else has. */
const char *spell_name(drafting *d, const char *format, ...) PRINTF_LIKE(2, 3);
bool spell_is_name(const drafting *d, const char *name);
/* In quotes, as the model's language has them. */
const char *spell_header(const drafting *d, const char *header);
const char *spell_label(const drafting *d, const char *label, span where);
const char *spell_number(const drafting *d, double number);
/* To the place of one of the scale's digits, of which the first is 1. */
double spell_round(double number, double scale, int digit);
/* The code, in brackets if it binds less tightly than this. */
const char *spell_operand(const drafting *d, const draft_number *number, draft_binding binding);

/* arguments.c */

/* A call's arguments in the order of these names, or NULL for each that is absent. Any other is an
 * error. The names are separated by spaces, and those after "..." must be given by name. */
const formula_node **arguments_match(const drafting *d, const formula_node *call,
                                     const char *names);
bool arguments_truth(const drafting *d, const formula_node *argument, bool otherwise);
const char *arguments_label(const drafting *d, const formula_node *argument);
const formula_node *arguments_unbracketed(const formula_node *node);

/* columns.c */

/* Finds the table, and the kind of each column that the formula names. */
void columns_inspect(drafting *d);
size_t columns_field(const drafting *d, const formula_node *name);
/* The factor that the expression is, or NULL. With is_forced, any column is one. */
draft_column *columns_factor(drafting *d, const formula_node *node, bool is_forced);
draft_column *columns_number(drafting *d, const formula_node *name);
/* Whether the expression is a column of yes and no, or of true and false. */
bool columns_is_logical(const drafting *d, const formula_node *node);
/* Asks for the columns that an expression reads. */
void columns_request(drafting *d, const formula_node *node);
void columns_read(drafting *d);
/* Once they are read: the factor of the combinations of a term's factors. */
draft_column *columns_combined(drafting *d, draft_term term, span where);
const char *columns_locate(const drafting *d, size_t row);

/* terms.c */

/* Fills in the blocks, the smooths and the offsets. */
void terms_expand(drafting *d);
bool terms_has_variable(draft_term term, const draft_variable *variable);
/* Whether the block has the term that is this one less the variable. */
bool terms_has_margin(const draft_block *block, draft_term term, const draft_variable *variable);

/* numbers.c */

draft_number numbers_evaluate(drafting *d, const formula_node *node);
void numbers_of_variable(drafting *d, draft_variable *variable);
draft_moments numbers_moments(const double *values, size_t count);

/* families.c */

void families_request_outcome(drafting *d);
/* Checks the family against the outcome, or proposes one, and finds the predictor's scale. */
void families_settle(drafting *d);
/* The rows whose outcome has this value. */
double families_count(const drafting *d, double value);
const char *families_name(job *job, draft_family family);

/* effects.c */

void effects_design(drafting *d);
double effects_value(const draft_effect *effect, size_t row);
/* Whether it only ever multiplies 0 or 1. */
bool effects_is_switch(const draft_effect *effect);
const char *effects_title(const drafting *d, const draft_effect *effect);
void effects_leave_out(drafting *d, span where, const char *title, const char *reason);

/* aliasing.c */

/* Leaves out the fixed effects that others imply, and sets the reach of the rest. */
void aliasing_resolve(drafting *d);

/* writing.c */

const char *writing_model(drafting *d);
