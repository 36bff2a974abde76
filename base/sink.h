/* Buffered output for text that is too long to hold in memory. A sink allocates nothing, so any
 * thread may have one. */
#pragma once

#include "base/number.h"

#include <stddef.h>

enum { SINK_BYTES = 32 * 1024 };

typedef struct {
    void (*write)(void *context, const char *bytes, size_t length);
    void *context;
    size_t length; /* Under SINK_BYTES between calls, so that a byte and a number always fit. */
    char bytes[SINK_BYTES + NUMBER_TEXT_SIZE];
} sink;

/* Flushes the buffer. Call it at the end. */
void sink_flush(sink *out);
void sink_put(sink *out, const char *string);

/* Keeps what the caller has written in the buffer, up to this end. */
static inline void sink_advance(sink *out, const char *end) {
    out->length = (size_t)(end - out->bytes);
    if (out->length >= SINK_BYTES)
        sink_flush(out);
}

static inline void sink_put_byte(sink *out, char byte) {
    out->bytes[out->length] = byte;
    sink_advance(out, out->bytes + out->length + 1);
}

static inline void sink_put_number(sink *out, number_writer *write, double value) {
    sink_advance(out, write(out->bytes + out->length, value));
}
