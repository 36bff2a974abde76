#include "base/vector.h"

#include <math.h>
#include <stdint.h>

/* No fused multiply-add, so that every processor gives the same bits. */
#define WIDTH 4
#define HAS_FMA 0
#include "base/simd.h"
#include "base/simd_maths.inc"

#define MAP_VECTOR(name)                                                                           \
    VECTORISED void vector_##name(double *out, const double *x, size_t count) {                    \
        for (size_t i = 0; i < count; i += WIDTH) {                                                \
            ints is_ordinary;                                                                      \
            reals given = *(const reals *)(x + i), result = ordinary_##name(given, &is_ordinary);  \
            if (!(is_ordinary[0] & is_ordinary[1] & is_ordinary[2] & is_ordinary[3]))              \
                for (int lane = 0; lane < WIDTH; lane++)                                           \
                    result[lane] = is_ordinary[lane] ? result[lane] : name(given[lane]);           \
            *(reals *)(out + i) = result;                                                          \
        }                                                                                          \
    }

MAP_VECTOR(exp)
MAP_VECTOR(expm1)

bool vector_is_finite(const double *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return false;
    return true;
}
