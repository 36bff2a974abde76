#include "interfaces/netcdf/program.h"

#include "base/number.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { SECONDS_A_DAY = 86400, MOMENT_SIZE = 64 };
/* Beyond this many seconds from 1970, a year no longer has four digits. */
#define FARTHEST_MOMENT 2.5e11

static void read_values(const netcdf_reader *reader, hid_t scale, hid_t type, void *values) {
    read_check(reader, H5Dread(scale, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
}

/* NetCDF may store a string as a row of characters, so a label may take several values. */
static void read_strings(const netcdf_reader *reader, hid_t scale, size_t size, size_t value_count,
                         const char **labels) {
    job *job = reader->job;
    hid_t type = H5Dget_type(scale);
    if (H5Tis_variable_str(type) > 0) {
        read_check(reader, value_count == size ? 0 : -1);
        char **strings = JOB_ARRAY(job, char *, size);
        read_values(reader, scale, type, (void *)strings);
        for (size_t i = 0; i < size; i++) {
            labels[i] = job_format(job, "%s", strings[i] ? strings[i] : "");
            H5free_memory(strings[i]);
        }
        return;
    }
    char *characters = job_alloc(job, value_count, H5Tget_size(type));
    size_t width = value_count / size * H5Tget_size(type);
    read_values(reader, scale, type, characters);
    for (size_t i = 0; i < size; i++)
        labels[i] = job_string(job, characters + i * width, width);
}

/* Reads units such as "days since 2024-01-01 00:00:00". Returns the seconds in one, or zero. */
static double read_time_units(const char *units, double *origin) {
    static const struct {
        const char *name;
        double seconds;
    } known[] = {{"days", SECONDS_A_DAY}, {"hours", 3600},        {"minutes", 60},
                 {"seconds", 1},          {"milliseconds", 1e-3}, {"microseconds", 1e-6},
                 {"nanoseconds", 1e-9}};
    const char *since = units ? strstr(units, " since ") : NULL;
    struct tm start = {0};
    const char *rest = since ? strptime(since, " since %Y-%m-%d", &start) : NULL;
    if (!rest)
        return 0;
    if (*rest)
        strptime(rest + 1, "%H:%M:%S", &start);
    *origin = (double)timegm(&start);
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strncmp(units, known[i].name, (size_t)(since - units)) == 0)
            return known[i].seconds;
    return 0;
}

/* Writes them as pandas does: with the time of day only if some have one. */
static bool label_moments(const netcdf_reader *reader, hid_t scale, const double *values,
                          size_t size, const char **labels) {
    double origin = 0, unit = read_time_units(read_attribute(reader, scale, "units"), &origin);
    bool has_times = false;
    for (size_t i = 0; i < size; i++) {
        double moment = origin + values[i] * unit;
        if (unit == 0 || !(fabs(moment) < FARTHEST_MOMENT))
            return false;
        has_times |= fmod(round(moment), SECONDS_A_DAY) != 0;
    }
    for (size_t i = 0; i < size; i++) {
        time_t moment = (time_t)round(origin + values[i] * unit);
        struct tm parts;
        char *label = job_alloc(reader->job, MOMENT_SIZE, 1);
        (void)strftime(label, MOMENT_SIZE, has_times ? "%F %T" : "%F", gmtime_r(&moment, &parts));
        labels[i] = label;
    }
    return true;
}

static bool label_integers(const netcdf_reader *reader, hid_t scale, size_t size,
                           const char **labels) {
    long long *values = JOB_ARRAY(reader->job, long long, size);
    read_values(reader, scale, H5T_NATIVE_LLONG, values);
    const char *kind = read_attribute(reader, scale, "dtype");
    bool is_boolean = kind && strcmp(kind, "bool") == 0, only_counts = !is_boolean;
    for (size_t i = 0; i < size; i++) {
        only_counts &= values[i] == (long long)i;
        labels[i] = !is_boolean ? job_format(reader->job, "%lld", values[i])
                    : values[i] ? "True"
                                : "False";
    }
    return !only_counts;
}

const char *const *coordinates_read(const netcdf_reader *reader, hid_t scale, size_t size) {
    job *job = reader->job;
    const char *name = read_attribute(reader, scale, "NAME");
    H5T_class_t class = H5Tget_class(H5Dget_type(scale));
    if ((name && strstr(name, "not a netCDF variable")) ||
        (class != H5T_STRING && class != H5T_FLOAT && class != H5T_INTEGER))
        return NULL;
    size_t count = read_size(reader, scale);
    bool fits = count == size || (class == H5T_STRING && count > 0 && count % size == 0);
    read_check(reader, fits ? 0 : -1);
    const char **labels = JOB_ARRAY(job, const char *, size);
    if (class == H5T_STRING) {
        read_strings(reader, scale, size, count, labels);
        return labels;
    }
    double *values = JOB_ARRAY(job, double, size);
    read_values(reader, scale, H5T_NATIVE_DOUBLE, values);
    if (label_moments(reader, scale, values, size, labels))
        return labels;
    if (class == H5T_INTEGER)
        return label_integers(reader, scale, size, labels) ? labels : NULL;
    for (size_t i = 0; i < size; i++) {
        char *label = job_alloc(job, NUMBER_TEXT_SIZE + 1, 1);
        number_write_in_full(label, values[i]);
        labels[i] = label;
    }
    return labels;
}
