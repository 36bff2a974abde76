/* Stan's JSON data format. */
#pragma once

#include "base/json_tokens.h"
#include "runtime/data/data.h"
#include "runtime/data/input.h"
#include "runtime/data/labels.h"

typedef struct {
    const char *name; /* For messages. */
    label_dictionary names;
    json_tokens tokens;
    size_t *members;                /* For each name, the token of its value. */
    const struct data_frame *frame; /* If set, it holds the values, and there are no tokens. */
    struct data_use *use;           /* As in data_input. */
} json_data;

/* The file must hold one object. */
json_data json_data_load(job *job, const data_input *input);
/* An object of one member, from "name=value". */
json_data json_data_assign(job *job, const char *assignment);

/* A tuple's part, "pair.1", is there if the tuple is. */
bool json_data_has(const json_data *data, const char *name);
label_set json_data_names(const json_data *data);

/* Fills in the type, the shape and the elements. */
data_value json_data_read(job *job, const json_data *data, const data_request *request);

/* "data.json: x[2, 3]". */
const char *json_data_locate(job *job, const json_data *data, const data_request *request,
                             const shape *shape, size_t element);
