/* NetCDF-4 files. HDF5 runs in a program of its own, mcmcc-netcdf: loading it would slow every
 * start, and some damaged files make it crash or loop. */
#pragma once

#include "base/output_file.h"
#include "runtime/netcdf/array_file.h"

/* Whether the path ends in .nc, or the file starts as HDF5's do. */
bool netcdf_is_file(const char *path);

array_file *netcdf_new_array_file(job *job);

/* The numeric variables of those groups, named with commas between, that the file has. */
array_file *netcdf_read(job *job, const char *path, const char *groups);
/* The caller commits the file. */
void netcdf_write(array_file *array_file, output_file *file);
