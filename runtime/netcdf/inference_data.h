/* ArviZ's InferenceData, whether it is a NetCDF file or arrays that the caller holds. */
#pragma once

#include "runtime/netcdf/array_file.h"

typedef struct {
    const char *name;              /* For messages. That of a file is its path. */
    const mc_filled_array *arrays; /* NULL for a file. */
    size_t count;
} inference_data;

typedef struct {
    mapped_arrays arrays;
    const char *verdict; /* The record that an export left in one of the groups, or NULL. */
    array_file *file;    /* NULL, or what holds the values until job_release. */
} inference_groups;

const inference_data *inference_data_of_file(job *job, const char *path);
/* The arrays are checked, and are not copied. */
const inference_data *inference_data_of_arrays(job *job, const mc_filled_array *arrays,
                                               size_t count);

/* The arrays with values in those groups, which are named with commas between. */
inference_groups inference_data_select(job *job, const inference_data *data, const char *groups);
