/* Arrays on their way to or from the program mcmcc-netcdf, in a file that both map. */
#pragma once

#include "base/list.h"
#include "base/shape.h"
#include "mcmcc.h"

#include <stdio.h>

/* A variable's own dimensions follow those of the chain and the draw. */
enum { PARCEL_MAX_RANK = SHAPE_MAX_RANK + 2 };

/* The program's whole answer when it has done its work. Any other answer says why it has not. */
#define PARCEL_DONE "done"

typedef struct {
    mc_array array;
    const double *values; /* The last index varies fastest. */
} parcel_array;

typedef LIST(parcel_array) parcel_contents;

typedef struct {
    void *bytes;
    size_t length;
} parcel_mapping;

typedef struct {
    job *job;
    FILE *file;
    const char *source_path; /* The NetCDF file that was read, or NULL. */
    parcel_mapping own, source;
} parcel;

/* Takes over an open file, which the job closes. */
parcel *parcel_new(job *job, int descriptor);

/* Appends an array, and returns the room for its values, which lasts until the next call. */
double *parcel_add(parcel *parcel, const mc_array *array);
/* Appends an array whose values lie ready in the source file, at an offset that is not zero. */
void parcel_refer(parcel *parcel, const mc_array *array, size_t offset);

/* The arrays last as long as the job, or until job_release closes the parcel. */
parcel_contents parcel_unpack(parcel *parcel);

/* The number of values, or SIZE_MAX if there are more. */
size_t parcel_array_size(const mc_array *array);
