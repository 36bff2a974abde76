/* The verdict's one line. Its figures are those of the table's worst rows. */
#pragma once

#include "runtime/diagnostics/diagnostics.h"

const char *line_of_trust(job *job, const draws *draws, const assessment *assessment);
const char *line_of_distrust(job *job, const draws *draws, const assessment *assessment);
