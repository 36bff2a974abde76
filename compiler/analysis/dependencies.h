/* What each value of a program depends on: how far on the data, and on which parameters. */
#pragma once

#include "grammar/ast.h"

/* The flags of a dependence. Each level of data includes the one before. */
enum {
    ON_SIZES = 1,   /* On scalars or sizes among the data. */
    ON_COLUMNS = 3, /* On containers among the data. */
    ON_PARAMETERS = 4
};

static inline bool depends_on(unsigned flags, unsigned wanted) {
    return (flags & wanted) == wanted;
}

typedef struct {
    job *job;
    const ast_program *program;
    /* By slot, each variable's flags, and the set of the unknowns that it depends on. */
    unsigned char *flags;
    uint64_t *sets;
    /* By slot, the bit in a set of a parameter, or of an outcome whose blanks may become one. */
    size_t *bits;
    size_t words; /* Of a set. */
} dependencies;

const dependencies *dependencies_find(job *job, const ast_program *program);

/* The flags of an expression, which may be NULL. */
unsigned dependencies_of(const dependencies *d, const ast_expression *e);
/* Those of a statement, given those of the statement around it. */
unsigned dependencies_of_statement(const dependencies *d, const ast_statement *s, unsigned around);

/* The unknowns that a statement reads, or that decide whether it runs within the outermost one. */
const uint64_t *dependencies_unknowns(const dependencies *d, const ast_statement *s,
                                      const ast_statement *outermost);
