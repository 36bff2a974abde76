/* JSON text as tokens in a job's memory. */
#pragma once

#include "base/job.h"
#include "base/json_scan.h"

/* The text is under 2 GB, and a NUL follows it. The name is for messages. */
json_tokens json_tokens_read(job *job, const char *name, const char *text, size_t length);

/* The same for an object that any text may follow. Returns false if there is none. */
bool json_tokens_read_object(job *job, const char *text, size_t length, json_tokens *tokens);
/* Gives their memory back early. */
void json_tokens_free(job *job, json_tokens *tokens);

/* The token after a value and all that it holds. */
size_t json_token_after(const json_tokens *tokens, size_t token);
const char *json_string_at(const json_tokens *tokens, size_t token);
