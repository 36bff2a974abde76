/* Every option, stated once. The command's parser, help, manual page and completions, the checks of
 * the C API, the settings in fit.json, and Python's keywords and messages are all read from these
 * rows. The command and the Python extension compile this file's code in, since the shared library
 * exports only mcmcc.h. */
#pragma once

#include "mcmcc.h"

/* What the command acts on by itself. */
typedef struct {
    bool json, all_rows, mixing, lists_updates, has_draws, is_timed, is_likelihood, force;
    const char *out;  /* Takes the result that would be printed. */
    const char *file; /* The --out of a command that makes a file, and prints only a note of it. */
    const char *page, *point, *target, *function;
    const char *const *new_rows; /* The files that loo scores. */
    double interval;
} command_options;

/* Each option sets a member of one of these parts. */
typedef struct {
    mc_data_options data;
    mc_model_options model;
    mc_fit_options fit;
    mc_calibrate_options calibrate;
    mc_resume_options resume;
    mc_predict_options predict;
    mc_loo_options loo;
    mc_export_options export;
    mc_markov_options markov;
    mc_draft_options draft;
    mc_report_options report;
    command_options command;
} option_values;

/* The C type of the member. */
typedef enum {
    OPTION_SWITCH,
    OPTION_TEXT,
    OPTION_TEXTS, /* It may be repeated, and the list ends with NULL. */
    OPTION_INT,
    OPTION_LONG,
    OPTION_UNSIGNED, /* Of 64 bits. */
    OPTION_REAL
} option_type;

/* A list of words is written as it reads in a message: "a, b or c". */
typedef struct {
    const char *name;     /* As the command spells it, less the dashes. */
    const char *commands; /* The list of those that take it; NULL is all of them. */
    const char *placeholder, *help;

    const char *part;
    size_t part_offset, offset; /* Of the part in option_values, and of the member in the part. */
    option_type type;

    const char *choices;
    /* A count's least and greatest values, or the bounds that a real lies strictly between. The
     * second is zero for no limit. */
    int least, most;
    const char *fault;    /* The message for a value outside the choices or the limits. */
    const char *if_twice; /* The message for a second value. With none, the last one counts. */
    bool is_optional;     /* In the C API, a number may be the next member, for "not given". */
    int unset;            /* Zero or MC_AUTOMATIC. */
    bool is_unrecorded;   /* A fit's record leaves it out, and a resumed fit does without it. */
    const char *keyword;  /* In Python and fit.json, if that is not the name with underscores. */
    bool is_command_only, is_python_only;
} option;

/* --family also takes the names that other packages use, so its row has no list of choices. */
#define OPTION_FAMILIES                                                                            \
    "normal, student_t, lognormal, gamma, beta, bernoulli, binomial, poisson, negative_binomial, " \
    "zero_inflated_poisson, zero_inflated_negative_binomial, ordinal, categorical or weibull"

enum { OPTION_MOST_ROWS = 256, OPTION_KEYWORD_SIZE = 32 };

/* Ends with a row that has no name. */
extern const option option_table[];

/* Fills the buffer and returns it. */
const char *option_keyword(const option *row, char buffer[OPTION_KEYWORD_SIZE]);
bool option_is_for(const option *row, const char *command);

/* The place of a word in a list, counted from one; -1 if it is not there; zero for NULL. */
int option_place(const char *list, const char *word);
/* The same, among the choices of the option with this name. */
int option_choice(const char *name, const char *word);

/* These take the address of the row's member, which must be a number to be read or set as one. */
double option_number(const option *row, const void *member);
void option_set_number(const option *row, void *member, double value);
bool option_is_unset(const option *row, const void *member);
bool option_is_valid(const option *row, const void *member);

/* The message for the first member of a part that is neither unset nor valid, or NULL. */
const char *option_part_fault(const char *part, const void *values);
