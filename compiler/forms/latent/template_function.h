/* A template's first two derivatives, as IR. */
#pragma once

#include "compiler/forms/latent/templates.h"

/* The function's arguments. The results are the slope and then the curvature. */
enum { TEMPLATE_ARGUMENT_PREDICTOR, TEMPLATE_ARGUMENT_PARAMETERS, TEMPLATE_ARGUMENT_RESULTS };

/* It has no control. Parameter 2 i is slot i's column of numbers, and the next is its factor. */
const ir_function *template_differentiate(const latent_graph *g, const term_template *t);
