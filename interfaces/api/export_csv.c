#include "interfaces/api/export.h"

void export_csv(exporting *export) {
    job *job = export->job;
    if (!export->fit_path || !fit_has_model(export->fit))
        job_fail(job, "error: Stan CSV files are written into a fit's folder, and these draws "
                      "have none");
    bool is_written = folder_add_csv(job, export->fit_path, export->options->output.force,
                                     export->fit->session.stop, (size_t)mc_fit_defaults().threads);
    json_object *files = document_put_array(job, export->record, "files");
    for (size_t c = 0; c < export->fit->fit.draws->chain_count; c++)
        document_put_string(job, files, NULL, folder_chain_path(job, export->fit_path, c));
    export->path = export->fit_path;
    export->headline = job_format(
        job, is_written ? "Wrote Stan CSV files in %s." : "%s has its Stan CSV files already.",
        export->path);
    export->advice = "In Python, cmdstanpy.from_csv loads them.";
}
