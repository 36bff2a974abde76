/* What a simulation draws after the parameters, and the statements that it then runs. */
#pragma once

#include "compiler/forms/predict/outcome_tables.h"

typedef struct {
    ast_statements body; /* The model's, after the transformed data that follow the outcomes. */
    /* The outcomes, and the parameters that read them, as a GARCH volatility reads its series. */
    ast_variables late;
} simulation_order;

simulation_order simulated_order(const outcome_tables *all);
