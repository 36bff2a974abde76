#include "interfaces/api/settings.h"

#include "interfaces/api/option_table.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

static bool is_recorded(const option *row, const char *part) {
    return strcmp(row->part, part) == 0 && option_is_for(row, "fit") && !row->is_unrecorded;
}

static void record(job *job, json_object *object, const option *row, const void *member) {
    char key[OPTION_KEYWORD_SIZE];
    option_keyword(row, key);
    if (row->type == OPTION_SWITCH) {
        document_put_bool(job, object, key, *(const bool *)member);
    } else if (row->type == OPTION_TEXT) {
        document_put_string(job, object, key, *(const char *const *)member);
    } else if (row->type == OPTION_TEXTS) {
        const char *const *list = *(const char *const *const *)member;
        document_put_strings(job, object, key, list, call_list_length(list));
    } else if (option_is_unset(row, member)) {
        document_put_string(job, object, key, NULL);
    } else if (row->type == OPTION_REAL) {
        document_put_real(job, object, key, option_number(row, member));
    } else {
        document_put_count(job, object, key,
                           row->type == OPTION_UNSIGNED ? *(const uint64_t *)member
                                                        : (uint64_t)option_number(row, member));
    }
}

static void recall(job *job, json_object *object, const option *row, void *member) {
    char key[OPTION_KEYWORD_SIZE];
    json_object *value;
    if (!json_object_object_get_ex(object, option_keyword(row, key), &value))
        return;
    if (row->type == OPTION_SWITCH) {
        *(bool *)member = json_object_get_boolean(value);
    } else if (row->type == OPTION_TEXT) {
        *(const char **)member = document_word(object, key);
    } else if (row->type == OPTION_TEXTS) {
        const char **list = JOB_ARRAY(job, const char *, document_length(value) + 1);
        for (size_t i = 0; i < document_length(value); i++)
            list[i] = document_string(json_object_array_get_idx(value, i));
        *(const char *const **)member = list;
    } else if (row->type == OPTION_UNSIGNED) {
        *(uint64_t *)member = json_object_get_uint64(value);
    } else {
        double number = document_real(value);
        option_set_number(row, member, isnan(number) ? row->unset : number);
    }
}

void settings_record_part(job *job, json_object *object, const char *part, const void *values) {
    for (const option *row = option_table; row->name; row++)
        if (is_recorded(row, part))
            record(job, object, row, (const char *)values + row->offset);
}

void settings_recall_part(job *job, json_object *object, const char *part, void *values) {
    for (const option *row = option_table; row->name; row++)
        if (is_recorded(row, part))
            recall(job, object, row, (char *)values + row->offset);
}

static const char *add_init(job *job, folder_copies *copies, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        job_fail(job, "%s: error: --init needs a plain file, of which the fit keeps a copy", path);
    return folder_add_frame(job, copies, source_read(job, path));
}

json_object *settings_record(job *job, const mc_model *model, const mc_fit_options *options,
                             folder_copies *copies) {
    mc_fit_options recorded = *options;
    recorded.init_path = options->init_path ? add_init(job, copies, options->init_path) : NULL;
    recorded.sampler = options->sampler ? options->sampler : "auto";
    json_object *settings = document_new(job);
    document_put_shared(job, settings, "inputs", model->inputs);
    document_put_string(job, settings, "engine", model->options.engine);
    settings_record_part(job, settings, "fit", &recorded);
    return settings;
}

mc_fit_options settings_recall(job *job, const char *folder, json_object *settings) {
    mc_fit_options options = mc_fit_defaults();
    settings_recall_part(job, settings, "fit", &options);
    json_object *init = document_member(settings, "init");
    options.init_path = init ? model_find_copy(job, folder, init) : NULL;
    const char *fault = options.sampler ? mc_fit_options_fault(&options) : "it names no sampler";
    if (fault)
        job_fail(job, "%s/fit.json: error: this is not the record of a run that can go on: %s",
                 folder, fault);
    return options;
}
