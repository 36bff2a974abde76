#include "base/number.h"

#include <charconv>
#include <cmath>
#include <cstdint>

char *number_write(char *out, double value) {
    return std::to_chars(out, out + NUMBER_TEXT_SIZE - 1, value).ptr;
}

char *number_write_in_full(char *out, double value) {
    double size = std::fabs(value);
    if (!(size < 0x1p53) || size != double(int64_t(size)))
        return number_write(out, value);
    *out = '-';
    return std::to_chars(out + std::signbit(value), out + NUMBER_TEXT_SIZE - 1,
                         uint64_t(int64_t(size)))
        .ptr;
}

const char *number_read(const char *begin, const char *end, double *value) {
    std::from_chars_result result = std::from_chars(begin, end, *value);
    return result.ec == std::errc() ? result.ptr : begin;
}
