/* A fit's options, to and from the `settings` of its record. */
#include "api/run.h"

#include <math.h>
#include <sys/stat.h>

static const char *add_init(job *job, folder_copies *copies, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        job_fail(job, "%s: error: --init needs a plain file, of which the fit keeps a copy", path);
    return folder_add_frame(job, copies, source_read(job, path));
}

/* What is left to the sampler is recorded as null. */
json_object *settings_record(job *job, const mc_model *model, const mc_fit_options *options,
                             folder_copies *copies) {
    json_object *settings = document_new(job);
    document_put_shared(job, settings, "inputs", model->inputs);
    document_put_string(job, settings, "init",
                        options->init_path ? add_init(job, copies, options->init_path) : NULL);
    document_put_string(job, settings, "engine", model->options.engine);
    document_put_string(job, settings, "sampler", options->sampler ? options->sampler : "auto");
    document_put_real(job, settings, "steps", options->steps ? (double)options->steps : NAN);
    document_put_string(job, settings, "proposal", options->proposal);
    document_put_string(job, settings, "blocks", options->blocks);
    document_put_count(job, settings, "seed", options->seed);
    document_put_count(job, settings, "chains", (uint64_t)options->chains);
    document_put_real(job, settings, "draws", options->draws < 0 ? NAN : (double)options->draws);
    document_put_real(job, settings, "warmup", options->warmup < 0 ? NAN : (double)options->warmup);
    document_put_count(job, settings, "thin", (uint64_t)options->thin);
    document_put_real(job, settings, "step_size",
                      options->step_size > 0 ? options->step_size : NAN);
    document_put_real(job, settings, "target_accept",
                      options->target_accept > 0 ? options->target_accept : NAN);
    document_put_count(job, settings, "max_depth", (uint64_t)options->max_depth);
    document_put_bool(job, settings, "save_warmup", options->save_warmup);
    document_put_string(job, settings, "keep", options->keep);
    document_put_string(job, settings, "drop", options->drop);
    document_put_real(job, settings, "interval", options->interval);
    return settings;
}

static double real_or(json_object *settings, const char *key, double otherwise) {
    double value = document_real(document_member(settings, key));
    return isnan(value) ? otherwise : value;
}

/* A value beyond every option's range stays so. */
static int count_or(json_object *settings, const char *key, int otherwise) {
    return (int)fmin(fmax(real_or(settings, key, otherwise), INT32_MIN), INT32_MAX);
}

mc_fit_options settings_recall(job *job, const char *folder, json_object *settings) {
    mc_fit_options options = mc_fit_defaults();
    json_object *init = document_member(settings, "init");
    options.init_path = init ? model_find_copy(job, folder, init) : NULL;
    options.sampler = document_word(settings, "sampler");
    options.steps = count_or(settings, "steps", 0);
    options.proposal = document_word(settings, "proposal");
    options.blocks = document_word(settings, "blocks");
    options.seed = json_object_get_uint64(document_member(settings, "seed"));
    options.chains = count_or(settings, "chains", 0);
    options.draws = count_or(settings, "draws", MC_AUTOMATIC);
    options.warmup = count_or(settings, "warmup", MC_AUTOMATIC);
    options.thin = count_or(settings, "thin", 0);
    options.step_size = real_or(settings, "step_size", 0);
    options.target_accept = real_or(settings, "target_accept", 0);
    options.max_depth = count_or(settings, "max_depth", 0);
    options.save_warmup = json_object_get_boolean(document_member(settings, "save_warmup"));
    options.keep = document_word(settings, "keep");
    options.drop = document_word(settings, "drop");
    options.interval = real_or(settings, "interval", options.interval);
    const char *fault = options.sampler ? mc_fit_options_fault(&options) : "it names no sampler";
    if (fault)
        job_fail(job, "%s/fit.json: error: this is not the record of a run that can go on: %s",
                 folder, fault);
    return options;
}
