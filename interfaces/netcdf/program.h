/* The parts of mcmcc-netcdf, which moves arrays between an array_file and a NetCDF-4 file. The
 * process does one job and ends, so it closes only what is large or must reach the disk. */
#pragma once

#include "runtime/netcdf/array_file.h"

#include <hdf5.h>
#include <hdf5_hl.h>

typedef struct {
    job *job;
    array_file *array_file;
    size_t file_bytes;
    const char *place; /* What is being read, for messages. */
} netcdf_reader;

/* Passes on a result of HDF5's, and fails if it is negative. */
int64_t read_check(const netcdf_reader *reader, int64_t result);
/* NULL unless the object has such an attribute, and it is one string. */
const char *read_attribute(const netcdf_reader *reader, hid_t object, const char *name);
/* The number of values, once it is sure that this file holds them all and that they would fit. */
size_t read_size(const netcdf_reader *reader, hid_t dataset);

/* The values of a dimension's coordinate as text; NULL if they only count from zero. */
const char *const *coordinates_read(const netcdf_reader *reader, hid_t scale, size_t size);

/* Reads compressed doubles on several threads. Returns false if HDF5 must read them itself. */
bool chunks_inflate(job *job, hid_t dataset, const mc_array *array, double *values);

/* The groups are named with commas between. */
void read_file(array_file *array_file, const char *path, const char *groups);
void write_file(array_file *array_file, const char *path);
