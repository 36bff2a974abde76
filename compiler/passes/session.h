/* What a caller asks of the optimiser, and what it finds. */
#pragma once

#include "compiler/ir/ir.h"

typedef struct {
    span where;
    const char *text; /* In a user's words: "12,573 rows reduced to 386 groups". */
} finding;

typedef struct {
    /* Names of passes to leave out, separated by commas, or NULL. */
    const char *skipped;
    /* If set, dump receives the IR after the pass with this name. An unknown name fails. */
    const char *dumped;
    /* For tests: does to a few rows what it would do to very many. */
    bool takes_few_as_many;
    text dump;
    LIST(finding) findings;
    bool is_hot;          /* Every function gets the passes that those with derivatives do. */
    bool skips_rows;      /* Rows are left out by branches on data, which are worth keeping. */
    bool is_careful;      /* Derivatives follow the rules of compiler/derive/careful.c. */
    bool data_is_invalid; /* A check on data alone was seen to fail. */
} pass_session;
