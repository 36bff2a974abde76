/* Stan's older data format: the assignments that R's dump and rstan's stan_rdump write. */
#pragma once

#include "runtime/data/input.h"

/* Whether the text starts with an assignment by an arrow, after any comments. */
bool r_dump_starts(const char *text);

/* Returns the same data as Stan's JSON, in an unnamed file that lasts as long as the job. */
FILE *r_dump_to_json(job *job, const data_input *input);
