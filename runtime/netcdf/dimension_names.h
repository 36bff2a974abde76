/* Names for the dimensions of InferenceData. There a name stands for one set of labels, may occur
 * only once in a variable, and must not be that of a variable. A zeroed collection is empty. */
#pragma once

#include "mcmcc.h"
#include "runtime/data/labels.h"

typedef struct {
    label_dictionary taken;
    LIST(mc_dimension) meanings; /* For each name in use. A variable's name has an unnamed entry. */
    LIST(mc_dimension)
    labelled; /* The named sets of labels, for variables that only inherit them. */
} dimension_names;

/* Call this for every variable before any choice. */
void dimension_names_note(job *job, dimension_names *names, const char *variable,
                          const shape *shape);

/* A variable called "chain" or "draw" gets an underscore. */
const char *dimension_names_variable(job *job, const char *variable);

/* For a variable that was not noted, and that gives way to any dimension of its name. */
const char *dimension_names_late_variable(job *job, dimension_names *names, const char *variable);

/* Fills in one dimension for each of the shape's. */
void dimension_names_choose(job *job, dimension_names *names, const char *variable,
                            const shape *shape, mc_dimension *dimensions);
