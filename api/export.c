#include "api/export.h"

#include "api/result.h"
#include "runtime/printable.h"

#include <string.h>

typedef struct {
    const char *name, *ending;
    void (*write)(exporting *export);
} export_format;

static const export_format formats[] = {
    {"netcdf", ".nc", export_netcdf},
    {"pymc", "_pymc.py", export_pymc},
};

static const export_format *find_format(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(formats); i++)
        if (strcmp(name, formats[i].name) == 0)
            return &formats[i];
    return NULL;
}

const char *mc_export_options_fault(const mc_export_options *options) {
    return find_format(options->format) ? NULL : "--to takes netcdf or pymc";
}

static void write_export(void *argument) {
    const result_call *call = argument;
    exporting export = *(const exporting *)call->request;
    job *job = call->result->session.job;
    const mc_export_options *options = export.options;
    if (mc_export_options_fault(options))
        job_fail(job, "error: %s", mc_export_options_fault(options));
    fit_require_finished(job, export.fit);
    const export_format *format = find_format(options->format);
    export.job = job;
    export.fit_path = fit_path(export.fit, NULL);
    const char *name = output_file_name_after(job, fit_path(export.fit, ""), format->ending);
    export.file = output_file_new(job, options->output.path, name, options->output.force);
    export.record = document_new(job);
    document_put_string(job, export.record, "format", format->name);
    format->write(&export);
    document_put_string(job, export.record, "path", export.path);
    call->result->is_trusted = true;
    call->result->text =
        call->flags & MC_SHOW_JSON
            ? document_text(job, export.record)
            : printable_lines(job, job_format(job, "Wrote %s.\n%s", export.path, export.advice));
}

mc_result *mc_fit_export(mc_fit *fit, const mc_export_options *options, unsigned flags,
                         mc_failure **error) {
    return result_make(write_export, &(exporting){.fit = fit, .options = options}, flags,
                       fit->session.listener, error);
}
