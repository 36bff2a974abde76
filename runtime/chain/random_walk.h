/* Random-walk Metropolis, with Metropolis's or Barker's acceptance rule. Steps are symmetric on
 * their own scale, and the acceptance ratio includes the Jacobian from that scale to the
 * position. */
#pragma once

#include "runtime/chain/chain.h"
#include "runtime/chain/options.h"
#include "runtime/model/bounds.h"

/* How one element steps. With no finite bound, it steps as the position does. */
typedef struct {
    interval bounds;
    bool multiplies;
} walk_element;

/* The context of a walk's kernel. Each chain has its own. */
typedef struct {
    const walk_element *elements;
    bool uses_barker;
    double *accepts; /* Each element's chance of acceptance in the latest sweep. */
} walk;

const walk_element *walk_elements(job *job, const model *model, proposal_kind proposal);

/* The element's value on the scale where its steps add. */
double walk_coordinate(const walk_element *element, double position);

/* Proposes one normal step for all the elements, shaped by the kernel's metric. */
void walk_move(chain *chain);

/* Proposes a step for each element in turn, by its own scale in the kernel's metric. */
void walk_sweep(chain *chain);
