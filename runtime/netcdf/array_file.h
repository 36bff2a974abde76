/* Arrays on their way to or from the program mcmcc-netcdf, in a file that both map. */
#pragma once

#include "base/list.h"
#include "base/shape.h"
#include "mcmcc.h"

#include <stdio.h>

/* A variable's own dimensions follow those of the chain and the draw. */
enum { ARRAY_FILE_MAX_RANK = SHAPE_MAX_RANK + 2 };

/* The program's reply on success. Any other reply is an error message. */
#define ARRAY_FILE_DONE "done"

/* The attribute of the draws' group that holds mc_fit_verdict_record. */
#define ARRAY_FILE_VERDICT "mcmcc_verdict"

typedef struct {
    mc_array array;
    const double *values; /* The last index varies fastest. */
} mapped_array;

typedef LIST(mapped_array) mapped_arrays;

typedef struct {
    void *bytes;
    size_t length;
} file_mapping;

typedef struct {
    job *job;
    FILE *file;
    const char *source_path; /* The NetCDF file that was read, or NULL. */
    file_mapping own, source;
    /* NULL, or that attribute. It goes with the next array, and is set again by unpacking. */
    const char *verdict;
} array_file;

/* Takes over an open file, which the job closes. */
array_file *array_file_new(job *job, int descriptor);

/* Appends an array, and returns the room for its values, which lasts until the next call. */
double *array_file_add(array_file *array_file, const mc_array *array);
/* Appends an array whose values lie ready in the source file, at an offset that is not zero. */
void array_file_refer(array_file *array_file, const mc_array *array, size_t offset);

/* The arrays last as long as the job, or until job_release closes the file. */
mapped_arrays array_file_unpack(array_file *array_file);

/* The number of values, or SIZE_MAX if there are more. */
size_t mapped_array_size(const mc_array *array);
