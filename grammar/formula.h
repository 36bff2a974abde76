/* A model formula in R's syntax, as a tree. What its operators mean is left to compiler/draft. */
#pragma once

#include "base/list.h"
#include "base/source.h"

typedef enum {
    FORMULA_NUMBER,
    FORMULA_NAME, /* Without any backticks. */
    FORMULA_STRING,
    FORMULA_DOT,
    FORMULA_CALL,
    FORMULA_OPERATOR, /* With one operand or two. */
    FORMULA_BRACKETS
} formula_kind;

typedef struct formula_node formula_node;
typedef LIST(const formula_node *) formula_nodes;

struct formula_node {
    formula_kind kind;
    span where;
    const char *text;    /* The name, the string, the function or the operator. */
    const char *keyword; /* For a named argument, or NULL. */
    double number;
    formula_nodes operands;
    int height;
};

/* Trees are walked by recursion, so this bounds the use of the stack. */
enum { FORMULA_MOST_HEIGHT = 2000 };

/* The result is the operator "~", with two operands. A syntax error fails the job. */
const formula_node *formula_read(job *job, const source *text);
