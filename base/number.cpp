#include "base/number.h"

#include <charconv>

char *number_write(char *out, double value) {
    return std::to_chars(out, out + NUMBER_TEXT_SIZE - 1, value).ptr;
}

const char *number_read(const char *begin, const char *end, double *value) {
    std::from_chars_result result = std::from_chars(begin, end, *value);
    return result.ec == std::errc() ? result.ptr : begin;
}
