/* The first two derivatives of each template, as vector code on blocks of its instances. */
#pragma once

#include "compiler/forms/latent/templates.h"

typedef struct template_program template_program;

typedef struct {
    const template_program *programs;
    size_t count, scratch_size;
    double cost;
} template_code;

/* Gives numbers to the factors that it reads. */
template_code template_code_new(job *job, const template_set *set);
void template_code_run(const template_code *code, const double *factors, const double *predictors,
                       double *slopes, double *curvatures, double *scratch);
