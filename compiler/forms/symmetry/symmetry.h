/* A model's relabellings, as runtime/model/model.h asks for them. */
#pragma once

#include "compiler/lower/lower.h"
#include "runtime/model/symmetries.h"

typedef struct {
    job *lowering_job;
    const lowered *plain;
    const model *model;   /* With its discrete values, if it has any. */
    double gradient_cost; /* Of the form that is sampled. */
    const double *position;
    void (*mute)(workspace *work); /* Keeps trials of the output from printing. */
} symmetry_request;

/* There are none if the density is too large or too irregular to trace. */
const symmetries *symmetry_find(job *job, const symmetry_request *request);
