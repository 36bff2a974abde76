#include "interfaces/netcdf/program.h"

#include "base/capacity.h"
#include "base/platform/attributes.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Deflate cannot shrink anything by more than this. */
enum { GREATEST_COMPRESSION = 1040 };
enum { LEAST_SECONDS = 3, BYTES_A_SECOND = 5000000, LEAST_HEAP_BYTES = 1 << 30 };
#define PLAIN_SAVE "save it again with ArviZ's to_netcdf"

typedef struct {
    const char *name;
    hid_t dataset;
    haddr_t address;
    bool is_read;
    mc_dimension dimension;
} group_dataset;

typedef LIST(group_dataset) member_list;

int64_t read_check(const netcdf_reader *reader, int64_t result) {
    if (result < 0)
        job_fail(reader->job, "the file is damaged: cannot read %s", reader->place);
    return result;
}

const char *read_attribute(const netcdf_reader *reader, hid_t object, const char *name) {
    if (!read_check(reader, H5Aexists(object, name)))
        return NULL;
    hid_t attribute = read_check(reader, H5Aopen(object, name, H5P_DEFAULT));
    hid_t type = H5Aget_type(attribute);
    if (H5Tget_class(type) != H5T_STRING ||
        H5Sget_simple_extent_npoints(H5Aget_space(attribute)) != 1)
        return NULL;
    read_check(reader, H5Tget_size(type) <= reader->file_bytes ? 0 : -1);
    char *string = job_alloc(reader->job, H5Tget_size(type) + 1, 1), *given = NULL;
    if (H5Tis_variable_str(type) <= 0) {
        read_check(reader, H5Aread(attribute, type, string));
        return string;
    }
    read_check(reader, H5Aread(attribute, type, (void *)&given));
    string = job_format(reader->job, "%s", given ? given : "");
    H5free_memory(given);
    return string;
}

static void check_storage(const netcdf_reader *reader, hid_t properties) {
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) != 0)
        job_fail(reader->job, "%s keeps its values in other files, which are never opened; %s",
                 reader->place, PLAIN_SAVE);
    for (int i = 0; i < H5Pget_nfilters(properties); i++) {
        H5Z_filter_t filter =
            H5Pget_filter2(properties, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL);
        if (filter != H5Z_FILTER_DEFLATE && filter != H5Z_FILTER_SHUFFLE &&
            filter != H5Z_FILTER_FLETCHER32)
            job_fail(reader->job, "%s is compressed with HDF5 filter %d, not with zlib; %s",
                     reader->place, filter, PLAIN_SAVE);
    }
}

/* HDF5 would make up the values of chunks that were never written. */
static bool has_every_chunk(hid_t dataset, hid_t properties, hid_t space) {
    hsize_t extents[H5S_MAX_RANK] = {0}, chunk[H5S_MAX_RANK], stored = 0;
    if (H5Pget_layout(properties) != H5D_CHUNKED)
        return true;
    int rank = H5Pget_chunk(properties, H5S_MAX_RANK, chunk);
    H5Sget_simple_extent_dims(space, extents, NULL);
    double needed = 1;
    for (int d = 0; d < rank; d++)
        needed *= ceil((double)extents[d] / (double)chunk[d]);
    return H5Dget_num_chunks(dataset, space, &stored) >= 0 && (double)stored >= needed;
}

size_t read_size(const netcdf_reader *reader, hid_t dataset) {
    hid_t properties = read_check(reader, H5Dget_create_plist(dataset));
    check_storage(reader, properties);
    hid_t space = read_check(reader, H5Dget_space(dataset));
    int64_t size = read_check(reader, H5Sget_simple_extent_npoints(space));
    double bytes = (double)size * (double)H5Tget_size(H5Dget_type(dataset));
    double stored = (double)MIN(H5Dget_storage_size(dataset), reader->file_bytes);
    if (size > 0 && (bytes > stored * (H5Pget_nfilters(properties) ? GREATEST_COMPRESSION : 1) ||
                     !has_every_chunk(dataset, properties, space)))
        job_fail(reader->job, "the file is damaged or unfinished: it lacks values of %s",
                 reader->place);
    if (size > capacity_of_container())
        job_fail(reader->job, "%s has %lld values, but this machine's memory allows %lld",
                 reader->place, (long long)size, (long long)capacity_of_container());
    return (size_t)size;
}

static haddr_t address_of(hid_t object) {
    H5O_info_t information = {0};
    H5Oget_info2(object, &information, H5O_INFO_BASIC);
    return information.addr;
}

static herr_t note_scale(hid_t dataset, unsigned dimension, hid_t scale, void *address) {
    (void)dataset, (void)dimension;
    *(haddr_t *)address = address_of(scale);
    return 1;
}

/* NetCDF stores a dimension as a dataset, which holds the coordinate if there is one. */
static mc_dimension find_dimension(netcdf_reader reader, member_list members,
                                   const group_dataset *variable, unsigned place, size_t size) {
    haddr_t address = HADDR_UNDEF;
    if (read_check(&reader, H5DSget_num_scales(variable->dataset, place)) > 0)
        read_check(&reader,
                   H5DSiterate_scales(variable->dataset, place, NULL, note_scale, &address));
    for (group_dataset *scale = members.items; scale < members.items + members.count; scale++) {
        if (scale->address != address)
            continue;
        reader.place = job_format(reader.job, "the coordinate '%s'", scale->name);
        if (!scale->is_read)
            scale->dimension = (mc_dimension){
                scale->name, size, .labels = coordinates_read(&reader, scale->dataset, size)};
        scale->is_read = true;
        read_check(&reader, scale->dimension.size == size ? 0 : -1);
        return scale->dimension;
    }
    return (mc_dimension){job_format(reader.job, "%s_dim_%u", variable->name, place), .size = size};
}

/* The value that stands for a missing one. */
static double fill_value(const netcdf_reader *reader, hid_t dataset) {
    double fill = NAN;
    if (H5Aexists(dataset, "_FillValue") <= 0)
        return fill;
    hid_t attribute = read_check(reader, H5Aopen(dataset, "_FillValue", H5P_DEFAULT));
    if (H5Sget_simple_extent_npoints(H5Aget_space(attribute)) == 1)
        read_check(reader, H5Aread(attribute, H5T_NATIVE_DOUBLE, &fill));
    return fill;
}

/* Plain doubles stay where they are, since copying them would cost more than all the rest. */
static void add_values(const netcdf_reader *reader, hid_t dataset, const mc_array *array,
                       size_t count) {
    double fill = fill_value(reader, dataset);
    haddr_t offset = H5Dget_offset(dataset);
    if (isnan(fill) && offset > 0 && offset < reader->file_bytes && offset % sizeof(double) == 0 &&
        count <= (reader->file_bytes - offset) / sizeof(double) &&
        H5Tequal(H5Dget_type(dataset), H5T_NATIVE_DOUBLE) > 0) {
        array_file_refer(reader->array_file, array, offset);
        return;
    }
    double *values = array_file_add(reader->array_file, array);
    if (!chunks_inflate(reader->job, dataset, array, values))
        read_check(reader,
                   H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    for (size_t i = 0; !isnan(fill) && i < count; i++)
        values[i] = values[i] == fill ? NAN : values[i];
}

static void read_variable(netcdf_reader reader, const char *group, member_list members,
                          const group_dataset *variable) {
    hid_t dataset = variable->dataset;
    reader.place = job_format(reader.job, "'%s' in the group '%s'", variable->name, group);
    H5T_class_t class = read_check(&reader, H5Tget_class(H5Dget_type(dataset)));
    if ((class != H5T_FLOAT && class != H5T_INTEGER && class != H5T_ENUM) ||
        read_check(&reader, H5DSis_scale(dataset)))
        return;
    if (H5Aexists(dataset, "scale_factor") > 0 || H5Aexists(dataset, "add_offset") > 0)
        job_fail(reader.job, "%s is packed with a scale or an offset; %s", reader.place,
                 PLAIN_SAVE);
    size_t size = read_size(&reader, dataset);
    hsize_t extents[H5S_MAX_RANK];
    int64_t rank =
        read_check(&reader, H5Sget_simple_extent_dims(H5Dget_space(dataset), extents, NULL));
    if (rank > ARRAY_FILE_MAX_RANK)
        job_fail(reader.job, "%s has more than %d dimensions", reader.place, ARRAY_FILE_MAX_RANK);
    if (size == 0)
        return;
    mc_dimension dimensions[ARRAY_FILE_MAX_RANK];
    for (unsigned d = 0; d < rank; d++)
        dimensions[d] = find_dimension(reader, members, variable, d, extents[d]);
    mc_array array = {group, variable->name, class == H5T_FLOAT ? MC_VALUE_REAL : MC_VALUE_INTEGER,
                      (size_t)rank, dimensions};
    read_check(&reader, mapped_array_size(&array) == size ? 0 : -1);
    add_values(&reader, dataset, &array, size);
}

/* Any other kind of link could lead out of the file. */
static hid_t open_linked(const netcdf_reader *reader, hid_t parent, const char *name) {
    H5L_info_t link;
    read_check(reader, H5Lget_info(parent, name, &link, H5P_DEFAULT));
    if (link.type != H5L_TYPE_HARD)
        job_fail(reader->job, "'%s' is a link to somewhere else, which is never followed; %s", name,
                 PLAIN_SAVE);
    return read_check(reader, H5Oopen(parent, name, H5P_DEFAULT));
}

typedef struct {
    const netcdf_reader *reader;
    member_list members;
} group_listing;

/* A failure leaves HDF5 in mid-call, which is harmless since it is never called again. */
static herr_t add_member(hid_t group, const char *name, const H5L_info_t *link, void *context) {
    (void)link;
    group_listing *list = context;
    job *job = list->reader->job;
    hid_t object = open_linked(list->reader, group, name);
    if (H5Iget_type(object) == H5I_DATASET)
        LIST_PUSH(
            job, list->members,
            (group_dataset){job_format(job, "%s", name), object, address_of(object), false, {0}});
    return 0;
}

static void list_members(group_listing *list, hid_t group) {
    unsigned order = 0;
    H5Pget_link_creation_order(H5Gget_create_plist(group), &order);
    read_check(list->reader, H5Literate(group, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                                        H5_ITER_INC, NULL, add_member, list));
}

static void read_group(netcdf_reader reader, hid_t file, const char *name) {
    reader.place = job_format(reader.job, "the group '%s'", name);
    bool is_root = strcmp(name, "/") == 0;
    if (!is_root && !read_check(&reader, H5Lexists(file, name, H5P_DEFAULT)))
        return;
    hid_t root = read_check(&reader, H5Gopen2(file, "/", H5P_DEFAULT));
    hid_t group = is_root ? root : open_linked(&reader, file, name);
    if (H5Iget_type(group) != H5I_GROUP)
        return;
    reader.array_file->verdict = read_attribute(&reader, group, ARRAY_FILE_VERDICT);
    group_listing list = {.reader = &reader};
    list_members(&list, group);
    size_t own_count = list.members.count;
    /* A group may use the dimensions of the root. */
    if (!is_root)
        list_members(&list, root);
    for (size_t i = 0; i < own_count; i++)
        read_variable(reader, name, list.members, &list.members.items[i]);
}

static void lower_limit(int resource, rlim_t most) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0 && most < limit.rlim_cur)
        setrlimit(resource, &(struct rlimit){most, limit.rlim_max});
}

/* A damaged file can send HDF5 into a loop, or make it ask for any amount of memory. The values
 * themselves go to the array_file, which is not part of the heap. */
static void limit_resources(size_t file_bytes) {
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_CPU, LEAST_SECONDS + file_bytes / BYTES_A_SECOND);
#ifndef PLATFORM_IS_SANITIZED
    lower_limit(RLIMIT_DATA, LEAST_HEAP_BYTES + 16 * file_bytes);
#endif
}

static size_t check_file(job *job, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0)
        job_fail(job, "cannot read the file: %s", strerror(errno));
    if (!S_ISREG(status.st_mode))
        job_fail(job, "NetCDF can only be read from a plain file");
    if (status.st_size == 0)
        job_fail(job, "the file is empty");
    if (H5Fis_hdf5(path) <= 0)
        job_fail(job, "this is not a NetCDF-4 file, as ArviZ's to_netcdf writes");
    return (size_t)status.st_size;
}

void read_file(array_file *array_file, const char *path, const char *groups) {
    netcdf_reader reader = {array_file->job, array_file, check_file(array_file->job, path), NULL};
    limit_resources(reader.file_bytes);
    /* A notebook that has merely loaded the file may hold a lock on it. */
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    hid_t file = H5Fopen(path, H5F_ACC_RDONLY, access);
    if (file < 0)
        job_fail(reader.job, "the file is damaged, cut short, or still being written");
    char *rest = job_format(reader.job, "%s", groups);
    for (const char *name; (name = strsep(&rest, ","));)
        read_group(reader, file, name);
}
