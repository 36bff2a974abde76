/* The text of a draft, while it is written. */
#pragma once

#include "compiler/draft/drafting.h"

/* A longer sum is written in parts, since the parser limits the depth of an expression. */
enum { WRITING_MOST_SUMMANDS = 200 };

typedef struct {
    drafting *d;
    job *job;
    text priors, likelihood;
    label_dictionary mentioned; /* The words of the code so far. */
    const char *suffix;         /* For the names of one category's parameters, or empty. */
    name_list summands;         /* Of the linear predictor. */
} model_writer;

/* Adds an indented line of code. The comment may be NULL. */
void writing_line(model_writer *w, text *block, const char *comment, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* Adds a comment, wrapped. Inside a block, it starts a paragraph. */
void writing_comment(model_writer *w, text *block, bool is_inside, const char *format, ...)
    PRINTF_LIKE(4, 5);
/* To two digits. */
const char *writing_scale(const model_writer *w, double scale);

/* predictor.c: writes the priors of one linear predictor, and lists its summands. */
void predictor_write(model_writer *w, double location);
/* That of the outcome or, if nothing stands for the intercept, also its distance from 0. */
double predictor_scale(const drafting *d);
/* The centre and the scale of a prior for what stands for the intercept, as in "4.5, 2.5". */
const char *predictor_location(const model_writer *w, const draft_effect *effect, double location);
