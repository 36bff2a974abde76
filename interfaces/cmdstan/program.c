/* An executable is a script whose last line is a comment of JSON. That holds all the program's
 * texts, so it goes on working whatever becomes of their files. */
#include "interfaces/cmdstan/program.h"

#include "base/source.h"

#include <string.h>

void program_write(tool *tool, const char *path, const stan_program *program) {
    job *job = tool->job;
    json_object *record = document_new(job);
    document_put_string(job, record, "name", program->name);
    document_put_string(job, record, "flags", program->flags);
    document_put_bool(job, record, "threads", program->has_threads);
    document_put_string(job, record, "path", program->options.path);
    document_put_string(job, record, "text", program->options.text);
    document_put_string(job, record, "include_paths", program->options.include_paths);
    json_object *included = document_put_array(job, record, "included");
    for (const char *const *each = program->options.included; *each; each++)
        document_put_string(job, included, NULL, *each);
    tool_write_script(tool, path, "model \"$0\"", document_line(job, record));
}

stan_program program_read(job *job, const char *path) {
    const char *comment = strstr(source_read(job, path)->text, "\n# {");
    json_object *record = document_parse(job, comment ? comment + strlen("\n# ") : "");
    json_object *included = document_member(record, "included");
    size_t count = document_length(included);
    if (!document_word(record, "text") || !document_word(record, "path") || count % 2)
        job_fail(job, "%s: error: the executable is damaged; make it again", path);
    const char **files = JOB_ARRAY(job, const char *, count + 1);
    for (size_t i = 0; i < count; i++)
        files[i] = document_string(json_object_array_get_idx(included, i));
    return (stan_program){document_string(document_member(record, "name")),
                          document_string(document_member(record, "flags")),
                          json_object_get_boolean(document_member(record, "threads")),
                          {.path = document_word(record, "path"),
                           .text = document_word(record, "text"),
                           .language = "stan",
                           .include_paths = document_word(record, "include_paths"),
                           .included = files}};
}
