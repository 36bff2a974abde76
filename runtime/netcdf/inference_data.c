#include "runtime/netcdf/inference_data.h"

#include "runtime/netcdf/netcdf.h"

#include <string.h>

static const char name_in_memory[] = "InferenceData";

const inference_data *inference_data_of_file(job *job, const char *path) {
    inference_data made = {.name = job_format(job, "%s", path)};
    return job_copy(job, &made, 1, sizeof made);
}

static bool is_complete(const mc_filled_array *filled) {
    const mc_array *array = &filled->array;
    if (!array->group || !array->name || (array->rank && !array->dimensions))
        return false;
    for (size_t d = 0; d < array->rank; d++)
        if (!array->dimensions[d].name)
            return false;
    return filled->values || mapped_array_size(array) == 0;
}

const inference_data *inference_data_of_arrays(job *job, const mc_filled_array *arrays,
                                               size_t count) {
    for (size_t i = 0; i < count; i++) {
        const mc_array *array = &arrays[i].array;
        if (!is_complete(&arrays[i]))
            job_fail(job, "%s: error: array %zu lacks its values, its group or a name",
                     name_in_memory, i + 1);
        if (array->rank > ARRAY_FILE_MAX_RANK)
            job_fail(job, "%s: error: '%s' in the group '%s' has more than %d dimensions",
                     name_in_memory, array->name, array->group, ARRAY_FILE_MAX_RANK);
    }
    inference_data made = {name_in_memory, arrays, count};
    return job_copy(job, &made, 1, sizeof made);
}

inference_groups inference_data_select(job *job, const inference_data *data, const char *groups) {
    inference_groups found = {0};
    if (!data->arrays) {
        found.file = netcdf_read(job, data->name, groups);
        found.arrays = array_file_unpack(found.file);
        found.verdict = found.file->verdict;
        return found;
    }
    char *rest = job_format(job, "%s", groups);
    for (const char *group; (group = strsep(&rest, ","));)
        for (const mc_filled_array *each = data->arrays; each < data->arrays + data->count; each++)
            if (strcmp(each->array.group, group) == 0 && mapped_array_size(&each->array) > 0) {
                LIST_PUSH(job, found.arrays, (mapped_array){each->array, each->values});
                found.verdict = found.verdict ? found.verdict : each->verdict_record;
            }
    return found;
}
