/* What a formula's scanner and parser share. */
#pragma once

#include "grammar/formula.h"

typedef struct {
    job *job;
    span place; /* Of the text that the scanner matched last. */
    void *scanner;
    const formula_node *result;
} formula_reader;

#include "grammar/formula_parser.h"

void *formula_scanner_new(formula_reader *reader);
int formula_scanner_next(FORMULA_STYPE *value, void *scanner);
