#include "interfaces/api/export.h"

#include "base/path.h"
#include "compiler/forms/pymc/pymc.h"
#include "interfaces/api/model.h"
#include "interfaces/api/result.h"

#include <string.h>
#include <unistd.h>

typedef struct {
    exporting *export;
    const text *contents;
    const char *path;
} data_writing;

/* The script's path with another ending, as the script itself works it out. */
static const char *beside(const exporting *export, const char *ending) {
    int folder = (int)(path_name(export->path) - export->path);
    return job_format(export->job, "%.*s%s", folder, export->path,
                      output_file_name_after(export->job, export->path, ending));
}

static void write_data(void *argument) {
    const data_writing *call = argument;
    mc_output output = call->export->options->output;
    output.path = call->path;
    output_file *file =
        result_new_file(call->export->job, &output, NULL, call->export->fit->privacy);
    output_file_write(file, call->contents->characters, call->contents->length);
    output_file_commit(file);
}

/* The data take their name from the script's, which is settled only once that is in place. */
static const char *add_data(exporting *export, const text *contents) {
    data_writing call = {export, contents, beside(export, PYMC_DATA_ENDING)};
    if (job_run(export->job, write_data, &call))
        return call.path;
    (void)unlink(export->path);
    job_fail(export->job, "%s", job_format(export->job, "%s", job_error(export->job)));
}

static const char *shell_word(job *job, const char *path) {
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+./";
    path = job_format(job, "%s%s", *path == '-' ? "./" : "", path);
    if (path[strspn(path, plain)] == '\0')
        return path;
    text word = {0};
    for (const char *at = path; *at; at++)
        text_append(job, &word, "%.*s", *at == '\'' ? 4 : 1, *at == '\'' ? "'\\''" : at);
    return job_format(job, "'%s'", word.characters);
}

void export_pymc(exporting *export) {
    job *job = export->job;
    const char *asked = export->options->output.path;
    if (asked && strcmp(path_name(asked), "pymc.py") == 0)
        job_fail(job, "%s: error: a script with this name would import itself; choose another",
                 asked);
    const char *ending = asked ? strrchr(asked, '.') : NULL;
    if (ending && strcmp(ending, PYMC_DRAWS_ENDING) == 0)
        job_fail(
            job,
            "%s: error: a script with this name would save its draws over itself; end it in .py",
            asked);
    if (export->fit->fit.is_simulated)
        job_fail(job,
                 "%s: error: these draws are from the prior, and the script would sample the "
                 "posterior\nExport a fit, and call pm.sample_prior_predictive on its model.",
                 fit_path(export->fit, "the fit"));
    const lowered *model = compiled_original(fit_model(job, export->fit)->compiled).plain;
    pymc_files files = pymc_translate(job, model, export->options->seed);
    output_file_write(export->file, files.script.characters, files.script.length);
    export->path = output_file_commit(export->file);
    const char *data = files.data.length ? add_data(export, &files.data) : NULL;
    const char *draws = beside(export, PYMC_DRAWS_ENDING);
    if (files.left_out.count)
        job_warn(job,
                 "warning: the script leaves out generated quantities that are random or have no "
                 "translation: %s",
                 text_join(job, files.left_out));
    document_put_string(job, export->record, "data", data);
    document_put_string(job, export->record, "draws", draws);
    document_put_strings(job, export->record, "left_out", files.left_out.items,
                         files.left_out.count);
    export->advice = job_format(
        job,
        "%sSample it, and compare the two posteriors:\n  python %s\n"
        "  mcmcc compare %s %s",
        data ? job_format(job, "Its data are in %s.\n", data) : "", shell_word(job, export->path),
        export->fit_path ? shell_word(job, export->fit_path) : "FIT", shell_word(job, draws));
}
