#include "interfaces/netcdf/program.h"

#include <errno.h>
#include <string.h>

typedef struct {
    const char *name;
    hid_t dataset;
} scale;

typedef struct {
    job *job;
    hid_t string_type;
    hid_t group;
    LIST(scale) scales; /* Of the present group. */
} netcdf_writer;

static int64_t check(const netcdf_writer *writer, int64_t result) {
    if (result < 0)
        job_fail(writer->job, "%s", errno ? strerror(errno) : "the HDF5 library refused it");
    errno = 0;
    return result;
}

/* NetCDF lists things in the order of their making. Without times, equal fits give equal files. */
static hid_t new_properties(hid_t class) {
    hid_t properties = H5Pcreate(class);
    unsigned order = H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED;
    H5Pset_obj_track_times(properties, false);
    H5Pset_attr_creation_order(properties, order);
    if (class != H5P_DATASET_CREATE)
        H5Pset_link_creation_order(properties, order);
    return properties;
}

static void put_attribute(const netcdf_writer *writer, hid_t object, const char *name,
                          const char *value) {
    check(writer, H5LTset_attribute_string(object, ".", name, value));
}

/* It quotes the user's labels, so unlike the other attributes it is UTF-8. */
static void put_verdict(const netcdf_writer *writer, const char *verdict) {
    hid_t space = check(writer, H5Screate(H5S_SCALAR));
    hid_t attribute =
        check(writer, H5Acreate2(writer->group, ARRAY_FILE_VERDICT, writer->string_type, space,
                                 H5P_DEFAULT, H5P_DEFAULT));
    check(writer, H5Awrite(attribute, writer->string_type, (const void *)&verdict));
}

static hid_t put_dataset(const netcdf_writer *writer, const char *name, const mc_array *array,
                         hid_t stored_type, hid_t given_type, const void *values) {
    if (strchr(name, '/'))
        job_fail(writer->job, "NetCDF allows no slash in a name, as in '%s'", name);
    hsize_t extents[ARRAY_FILE_MAX_RANK];
    for (size_t d = 0; d < array->rank; d++)
        extents[d] = array->dimensions[d].size;
    hid_t space = check(writer, H5Screate_simple((int)array->rank, extents, NULL));
    hid_t dataset = check(writer, H5Dcreate2(writer->group, name, stored_type, space, H5P_DEFAULT,
                                             new_properties(H5P_DATASET_CREATE), H5P_DEFAULT));
    check(writer, H5Dwrite(dataset, given_type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    return dataset;
}

static hid_t find_scale(netcdf_writer *writer, const mc_dimension *dimension) {
    for (size_t i = 0; i < writer->scales.count; i++)
        if (strcmp(writer->scales.items[i].name, dimension->name) == 0)
            return writer->scales.items[i].dataset;
    int64_t *numbers = JOB_ARRAY(writer->job, int64_t, dimension->size);
    for (size_t i = 0; i < dimension->size; i++)
        numbers[i] = (int64_t)(i * (dimension->skipped + 1));
    hid_t type = dimension->labels ? writer->string_type : H5T_NATIVE_INT64;
    hid_t dataset =
        put_dataset(writer, dimension->name, &(mc_array){.rank = 1, .dimensions = dimension}, type,
                    type, dimension->labels ? (const void *)dimension->labels : numbers);
    check(writer, H5DSset_scale(dataset, dimension->name));
    LIST_PUSH(writer->job, writer->scales, (scale){dimension->name, dataset});
    return dataset;
}

static void put_variable(netcdf_writer *writer, const mapped_array *variable) {
    const mc_array *array = &variable->array;
    hid_t scales[ARRAY_FILE_MAX_RANK];
    for (size_t d = 0; d < array->rank; d++)
        scales[d] = find_scale(writer, &array->dimensions[d]);
    hid_t type = array->type == MC_VALUE_REAL      ? H5T_NATIVE_DOUBLE
                 : array->type == MC_VALUE_INTEGER ? H5T_NATIVE_INT64
                                                   : H5T_NATIVE_INT8;
    hid_t dataset =
        put_dataset(writer, array->name, array, type, H5T_NATIVE_DOUBLE, variable->values);
    if (array->type == MC_VALUE_BOOLEAN)
        put_attribute(writer, dataset, "dtype", "bool");
    for (unsigned d = 0; d < array->rank; d++)
        check(writer, H5DSattach_scale(dataset, scales[d], d));
    check(writer, H5Dclose(dataset));
}

void write_file(array_file *array_file, const char *path) {
    mapped_arrays contents = array_file_unpack(array_file);
    netcdf_writer writer = {.job = array_file->job, .string_type = H5Tcopy(H5T_C_S1)};
    H5Tset_size(writer.string_type, H5T_VARIABLE);
    H5Tset_cset(writer.string_type, H5T_CSET_UTF8);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18);
    H5Pset_alignment(access, 1, sizeof(double));
    H5Pset_fclose_degree(access, H5F_CLOSE_STRONG);
    H5Pset_file_locking(access, false, true);
    hid_t file =
        check(&writer, H5Fcreate(path, H5F_ACC_TRUNC, new_properties(H5P_FILE_CREATE), access));
    for (size_t i = 0; i < contents.count; i++) {
        const char *group = contents.items[i].array.group;
        if (i == 0 || strcmp(group, contents.items[i - 1].array.group) != 0) {
            writer.group =
                check(&writer, H5Gcreate2(file, group, H5P_DEFAULT,
                                          new_properties(H5P_GROUP_CREATE), H5P_DEFAULT));
            writer.scales.count = 0;
            put_attribute(&writer, writer.group, "inference_library", "mcmcc");
            put_attribute(&writer, writer.group, "inference_library_version", MCMCC_VERSION);
        }
        if (i == 0 && array_file->verdict)
            put_verdict(&writer, array_file->verdict);
        put_variable(&writer, &contents.items[i]);
    }
    check(&writer, H5Fflush(file, H5F_SCOPE_GLOBAL));
    check(&writer, H5Fclose(file));
}
