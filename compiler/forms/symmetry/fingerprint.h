/* A density evaluated in a finite field, where equal results at a random point prove an identity.
 */
#pragma once

#include "compiler/forms/symmetry/residue.h"
#include "compiler/forms/symmetry/unknowns.h"

typedef struct fingerprint fingerprint;

fingerprint *fingerprint_new(job *job, const unknowns *all);

/* The point holds each unknown's distance from its centre. The gradient may be NULL. */
residue fingerprint_take(fingerprint *f, const residue *point, residue *gradient);
/* Whether the latest one divided by zero, and so proves nothing. */
bool fingerprint_was_singular(const fingerprint *f);

/* The operations in one. */
size_t fingerprint_cost(const fingerprint *f);
