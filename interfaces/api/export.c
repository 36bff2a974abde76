#include "interfaces/api/export.h"

#include "base/printable.h"
#include "interfaces/api/option_table.h"
#include "interfaces/api/result.h"

typedef struct {
    const char *ending;
    void (*write)(exporting *export);
} export_format;

/* In the order of the choices of --to. */
static const export_format formats[] = {
    {".nc", export_netcdf},
    {"_pymc.py", export_pymc},
    {NULL, export_csv},
};

const char *mc_export_options_fault(const mc_export_options *options) {
    mc_export_options no_format = {.format = ""};
    const char *fault = option_part_fault("export", options->format ? options : &no_format);
    if (!fault && options->output.path && !formats[option_choice("to", options->format) - 1].ending)
        return "--to csv writes into the fit's folder, so it takes no --out";
    return fault;
}

static void write_export(void *argument) {
    const result_call *call = argument;
    exporting export = *(const exporting *)call->request;
    job *job = call->result->session.job;
    const mc_export_options *options = export.options;
    if (mc_export_options_fault(options))
        job_fail(job, "error: %s", mc_export_options_fault(options));
    fit_require_finished(job, export.fit);
    const export_format *format = &formats[option_choice("to", options->format) - 1];
    export.job = job;
    export.fit_path = fit_path(export.fit, NULL);
    if (format->ending) {
        const char *name = output_file_name_after(job, fit_path(export.fit, ""), format->ending);
        export.file = result_new_file(job, &options->output, name, export.fit->privacy);
    }
    export.record = document_new(job);
    document_put_string(job, export.record, "format", options->format);
    format->write(&export);
    document_put_string(job, export.record, "path", export.path);
    if (!export.headline)
        export.headline = job_format(job, "Wrote %s.", export.path);
    call->result->is_trusted = true;
    call->result->text =
        call->flags & MC_SHOW_JSON
            ? document_text(job, export.record)
            : printable_lines(job, job_format(job, "%s\n%s", export.headline, export.advice));
}

mc_result *mc_fit_export(mc_fit *fit, const mc_export_options *options, unsigned flags,
                         mc_failure **error) {
    return result_make(write_export, &(exporting){.fit = fit, .options = options}, flags,
                       fit->session.listener, error);
}
