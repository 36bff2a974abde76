/* Stan's JSON data format. */
#pragma once

#include "runtime/data/data.h"

typedef struct {
    const char *name; /* For messages. */
    struct json_object *root;
    const struct frame *frame; /* If set, it holds the values, and the root only their names. */
} json_data;

/* The text, which a NUL follows, must be one object. */
json_data json_data_parse(job *job, const char *name, const char *text, size_t length);
/* An object of one member, from "name=value". */
json_data json_data_assign(job *job, const char *assignment);

/* A tuple's part, "pair.1", is there if the tuple is. */
bool json_data_has(const json_data *data, const char *name);
label_set json_data_names(job *job, const json_data *data);

/* Fills in the type, the shape and the elements. */
data_value json_data_read(job *job, const json_data *data, const data_request *request);

/* "data.json: x[2, 3]". */
const char *json_data_locate(job *job, const json_data *data, const data_request *request,
                             const shape *shape, size_t element);
