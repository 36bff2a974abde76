#include "interfaces/api/result.h"

#include <string.h>

typedef struct {
    const mc_output *output;
    const char *text; /* NULL only checks the place. */
} output_saving;

output_file *result_new_file(job *job, const mc_output *output, const char *default_name,
                             privacy inputs) {
    privacy all = {0};
    privacy_join(job, &all, inputs);
    for (size_t i = 0; i < call_list_length(output->inputs); i++)
        privacy_add(job, &all, output->inputs[i]);
    return output_file_new(job, output->path, default_name, output->force, all);
}

static void save(void *argument) {
    const result_call *call = argument;
    const output_saving *request = call->request;
    job *job = call->result->session.job;
    if (!request->output->path)
        job_fail(job, "error: no file was named for the result");
    output_file *file = result_new_file(job, request->output, NULL, (privacy){0});
    if (!request->text)
        return;
    size_t length = strlen(request->text);
    output_file_write(file, request->text, length);
    if (length && request->text[length - 1] != '\n')
        output_file_write(file, "\n", 1);
    output_file_commit(file);
}

bool mc_output_check(const mc_output *output, mc_failure **error) {
    return mc_output_save(output, NULL, error);
}

bool mc_output_save(const mc_output *output, const char *text, mc_failure **error) {
    mc_result *scratch =
        result_make(save, &(output_saving){output, text}, 0, (mc_listener){0}, error);
    bool is_saved = scratch != NULL;
    mc_result_free(scratch);
    return is_saved;
}

const char *result_save_page(job *job, const mc_output *output, const char *default_name,
                             privacy inputs, const char *page) {
    output_file *file = result_new_file(job, output, default_name, inputs);
    output_file_write(file, page, strlen(page));
    return output_file_commit(file);
}
