/* JSON documents that last as long as a job. Each put adds to an object under a key or, when the
 * key is NULL, to the end of an array. */
#pragma once

#include "base/job.h"

#include <json-c/json.h>
#include <stdint.h>

json_object *document_new(job *job);
/* Fails with the path and the line if the file is not JSON. */
json_object *document_read(job *job, const char *path);
/* The object that the text starts with, or an empty one. job_release frees it early. */
json_object *document_parse(job *job, const char *text);
/* Lasts until the document changes. */
const char *document_text(job *job, json_object *document);
/* The same on one line. */
const char *document_line(job *job, json_object *document);
/* A string in quotes, for JSON that is too large to hold as a document. Python reads it too. */
const char *document_quote(job *job, const char *string);

json_object *document_put_object(job *job, json_object *parent, const char *key);
json_object *document_put_array(job *job, json_object *parent, const char *key);
/* A number that is not finite, and a NULL string, become null. */
void document_put_real(job *job, json_object *parent, const char *key, double value);
void document_put_string(job *job, json_object *parent, const char *key, const char *value);
void document_put_count(job *job, json_object *parent, const char *key, uint64_t value);
void document_put_bool(job *job, json_object *parent, const char *key, bool value);
void document_put_reals(job *job, json_object *parent, const char *key, const double *values,
                        size_t count);
void document_put_strings(job *job, json_object *parent, const char *key, const char *const *values,
                          size_t count);
/* An object that is too large to build, from its members as JSON text with a line for each. The
 * text must last while the document does. It is only written out, and cannot be looked into. */
void document_put_lines(job *job, json_object *parent, const char *key, const char *lines);
/* Shares a value of another document. */
void document_put_shared(job *job, json_object *parent, const char *key, json_object *value);

/* These take any value, and give NULL, NaN, zero or "" for what is not there. */
json_object *document_member(json_object *object, const char *key);
double document_real(json_object *value);
const char *document_string(json_object *value);
/* An object's string, or NULL if it is empty or not there. */
const char *document_word(json_object *object, const char *key);
size_t document_length(json_object *array);
