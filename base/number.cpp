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

double number_round(double value, int decimals) {
    char digits[2 * NUMBER_TEXT_SIZE];
    if (!std::isfinite(value) || value == 0)
        return value;
    int after_first = decimals + int(std::floor(std::log10(std::fabs(value))));
    if (after_first < 0)
        return std::round(value * std::pow(10.0, decimals)) / std::pow(10.0, decimals) + 0.0;
    char *end = std::to_chars(digits, digits + sizeof digits, value, std::chars_format::scientific,
                              after_first < 16 ? after_first : 16)
                    .ptr;
    std::from_chars(digits, end, value);
    return value;
}

double number_to_digits(double value, int digits) {
    // These powers are exact, so dividing a whole number by one rounds as reading it would.
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (!std::isfinite(value) || value == 0)
        return value;
    int places = digits - 1 - int(std::floor(std::log10(std::fabs(value))));
    if (digits <= 12 && places >= 0 && places <= 22)
        return std::rint(value * powers[places]) / powers[places];
    char text[NUMBER_TEXT_SIZE];
    char *end =
        std::to_chars(text, text + sizeof text, value, std::chars_format::scientific, digits - 1)
            .ptr;
    number_read(text, end, &value);
    return value;
}

const char *number_read(const char *begin, const char *end, double *value) {
    std::from_chars_result result = std::from_chars(begin, end, *value);
    return result.ec == std::errc() ? result.ptr : begin;
}
