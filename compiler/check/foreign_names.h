/* Our equivalents of names from PyMC, NumPy, BUGS, R and older Stan. */
#pragma once

#include "base/job.h"

/* Each gives a line break and then advice, or NULL. Case is ignored. */
const char *foreign_names_of_variable(job *job, const char *name);
const char *foreign_names_of_function(job *job, const char *name);
const char *foreign_names_of_distribution(job *job, const char *name);
