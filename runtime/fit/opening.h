/* A fit from the files or the arrays that hold its draws. */
#pragma once

#include "runtime/fit/fit.h"

/* Reads one fit folder or NetCDF file, or Stan CSV files and folders of them. An interval of zero
 * takes the fit's own, or else the default. */
fit opening_read(job *job, const char *const *paths, size_t count, double interval,
                 double default_interval, size_t threads);
fit opening_read_inference_data(job *job, const inference_data *data, double interval,
                                size_t threads);
