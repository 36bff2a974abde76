/* What division.c and shares.c have in common. */
#pragma once

#include "compiler/shards/division.h"

typedef struct {
    job *job;
    share *shares;
    bool is_in_rows;      /* Inside a loop over the rows. */
    bool is_rows_nearest; /* That loop is the innermost. */
    ast_statements row_terms;
} divider;

static inline bool share_is_additive(share s) {
    return s == SHARE_COUNT || s == SHARE_SUM;
}

_Noreturn void divider_refuse_mixing(const divider *d, span where);

share share_of(divider *d, const ast_expression *e);
/* The same, where only SHARE_COMMON and SHARE_ROW will do. The expression may be NULL. */
share share_of_plain(divider *d, const ast_expression *e);
