#include "base/json_tokens.h"

#include "base/source.h"

static size_t most_tokens(const char *text, size_t length) {
    size_t count = 1;
    for (size_t i = 0; i < length; i++)
        count += (text[i] == ',') + (text[i] == ':') + (text[i] == '[') + (text[i] == '{');
    return count;
}

/* Returns NULL, or what is wrong at the place. */
static const char *scan(job *job, const char *text, size_t length, json_tokens *tokens,
                        size_t *place) {
    size_t room = most_tokens(text, length);
    *tokens = (json_tokens){.kinds = JOB_BLOCK(job, uint8_t, room),
                            .values = JOB_BLOCK(job, json_value, room),
                            .strings = JOB_BLOCK(job, char, length + 1)};
    char *scratch = JOB_BLOCK(job, char, length + 1);
    const char *fault = json_scan(text, length, scratch, tokens, place);
    job_block_free(job, scratch);
    tokens->strings = job_block_resize(job, tokens->strings, tokens->string_bytes, 1);
    return fault;
}

json_tokens json_tokens_read(job *job, const char *name, const char *text, size_t length) {
    json_tokens tokens;
    size_t place;
    const char *fault = scan(job, text, length, &tokens, &place);
    if (fault) {
        source whole = {.path = name, .text = text, .length = length};
        span_fail(job, (span){&whole, (uint32_t)place, (uint32_t)place},
                  "this is not valid JSON: %s", fault);
    }
    return tokens;
}

bool json_tokens_read_object(job *job, const char *text, size_t length, json_tokens *tokens) {
    size_t place;
    (void)scan(job, text, length, tokens, &place);
    return tokens->count > 0 && tokens->kinds[0] == JSON_OBJECT &&
           tokens->values[0].container.end > 0;
}

void json_tokens_free(job *job, json_tokens *tokens) {
    job_block_free(job, tokens->kinds);
    job_block_free(job, tokens->values);
    job_block_free(job, tokens->strings);
}

size_t json_token_after(const json_tokens *tokens, size_t token) {
    return tokens->kinds[token] >= JSON_ARRAY ? tokens->values[token].container.end : token + 1;
}

const char *json_string_at(const json_tokens *tokens, size_t token) {
    return tokens->strings + tokens->values[token].string;
}
