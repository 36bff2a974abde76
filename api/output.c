#include "api/result.h"
#include "runtime/output_file.h"

#include <string.h>

typedef struct {
    const mc_output *output;
    const char *source, *ending, *text;
} saving;

static void save(void *argument) {
    const result_call *call = argument;
    const saving *request = call->request;
    job *job = call->result->session.job;
    const char *name = output_file_name_after(job, request->source ? request->source : "",
                                              request->ending ? request->ending : ".txt");
    output_file *file = output_file_new(job, request->output->path, name, request->output->force);
    if (!request->text)
        return;
    size_t length = strlen(request->text);
    output_file_write(file, request->text, length);
    if (length && request->text[length - 1] != '\n')
        output_file_write(file, "\n", 1);
    call->result->text = output_file_commit(file);
    call->result->is_trusted = true;
}

bool mc_output_check(const mc_output *output, mc_failure **error) {
    mc_result *result = mc_output_save(output, NULL, NULL, NULL, error);
    mc_result_free(result);
    return result != NULL;
}

mc_result *mc_output_save(const mc_output *output, const char *source, const char *ending,
                          const char *text, mc_failure **error) {
    return result_make(save, &(saving){output, source, ending, text}, 0, (mc_listener){0}, error);
}
