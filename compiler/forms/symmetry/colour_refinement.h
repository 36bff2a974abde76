/* Finds the symmetry that makes a given change to a few unknowns, and proves it. */
#pragma once

#include "compiler/forms/symmetry/fingerprint.h"
#include "runtime/model/symmetries.h"

typedef struct refiner refiner;

refiner *refiner_new(job *job, const unknowns *all);
/* How many fingerprints it has taken, and what each costs. */
size_t refiner_count(const refiner *r);
size_t refiner_cost(const refiner *r);

/* A colouring is a point at which two unknowns are equal only if the density has not yet
 * distinguished them, and one is zero only if its sign is still free. With keeps_signs, no negation
 * fixes it, apart from that of a probability. */
residue *refiner_first_colouring(refiner *r, bool keeps_signs);
/* Gives these unknowns colours of their own, so that later symmetries leave them where they are. */
void refiner_pin(refiner *r, residue *colouring, const size_t *pinned, size_t count);
bool refiner_are_alike(const refiner *r, const residue *colouring, size_t first, size_t second);
/* For each unknown, whether another is like it. */
void refiner_find_alike(const refiner *r, const residue *colouring, bool *is_alike);

/* Looks for a symmetry of the colouring that exchanges two of the seeds, or negates one if the two
 * are the same, and fixes the other seeds. It moves as little else as it can. On success, it gives
 * the change to the state. */
bool refiner_prove(refiner *r, const residue *colouring, const size_t *seeds, size_t count,
                   size_t first, size_t second, involution *found);
