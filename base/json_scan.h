/* JSON text as a flat list of tokens, by RapidJSON. A number takes nine bytes, where a tree of
 * objects would take ten times that. The caller provides all the memory. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { JSON_MOST_NESTING = 64 };

/* An object's tokens are a string and then a value, for each member. A truth is the integer 1 or 0.
 */
enum {
    JSON_REAL,
    JSON_INTEGER,
    JSON_UNSIGNED,
    JSON_TRUTH,
    JSON_STRING,
    JSON_NULL,
    JSON_ARRAY,
    JSON_OBJECT
};

typedef union {
    double real;
    int64_t integer;
    uint64_t large; /* An unsigned one is too large to be an integer, as a seed may be. */
    size_t string;  /* Where it starts among the strings. */
    struct {
        uint32_t count, end; /* Of its elements or members, and the token after its last. */
    } container;
} json_value;

typedef struct {
    uint8_t *kinds;
    json_value *values;
    char *strings; /* Each ends with a NUL. */
    size_t count, string_bytes;
} json_tokens;

/* Reads the text up to its NUL. The tokens need room for one more than the text has of , : [ and {
 * together. The strings and the scratch each need as many bytes as the text and its NUL. Returns
 * NULL, or what is wrong and where. */
const char *json_scan(const char *text, size_t length, char *scratch, json_tokens *tokens,
                      size_t *place);

#ifdef __cplusplus
}
#endif
