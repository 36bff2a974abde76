/* The rows that one refit leaves out. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a refit does with a unit. A positive number says that the unit is blank, and then scored as
 * part of the case with that number. A case is a row, or a group whose rows are scored jointly. */
enum { UNIT_BLANK = -1, UNIT_GIVEN = 0 };

typedef struct {
    const int64_t *cases; /* By unit. */
    size_t case_count;
    /* The outcomes that are not scored are blank too, and no case reads another's rows. */
    bool takes_whole_rows;
    /* A rung of a ladder has one case, whose likelihood stays in the density with this power. */
    bool is_rung;
    double power;
} fold;
