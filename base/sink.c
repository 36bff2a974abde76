#include "base/sink.h"

void sink_flush(sink *out) {
    out->write(out->context, out->bytes, out->length);
    out->length = 0;
}

void sink_put(sink *out, const char *string) {
    while (*string)
        sink_put_byte(out, *string++);
}
