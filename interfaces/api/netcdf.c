#include "runtime/netcdf/netcdf.h"
#include "base/text.h"
#include "interfaces/api/arrays.h"
#include "interfaces/api/export.h"

#include <string.h>

void export_netcdf(exporting *export) {
    job *job = export->job;
    if (export->fit->path && netcdf_is_file(export->fit->path))
        job_fail(job, "%s: error: this is a NetCDF file already", export->fit->path);
    fit_arrays arrays =
        arrays_list(job, export->fit, !export->options->omits_outcomes, export->options->rows);
    array_file *array_file = netcdf_new_array_file(job);
    array_file->verdict = fit_verdict_record(job, &export->fit->fit);
    json_object *groups = document_put_array(job, export->record, "groups");
    text listed = {0};
    for (size_t i = 0; i < arrays.count; i++) {
        const mc_array *array = &arrays.items[i];
        arrays_copy(job, export->fit, array, export->options->seed,
                    array_file_add(array_file, array));
        if (i > 0 && strcmp(array->group, array[-1].group) == 0)
            continue;
        document_put_string(job, groups, NULL, array->group);
        text_append(job, &listed, "%s%s", i ? ", " : "", array->group);
    }
    netcdf_write(array_file, export->file);
    job_release(job, array_file);
    job_poll(job);
    export->path = output_file_commit(export->file);
    export->advice =
        job_format(job, "It has %s.\nIn Python, arviz.from_netcdf loads it.", text_string(&listed));
}
