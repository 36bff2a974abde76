#include "compiler/forms/symmetry/residue.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include <xxhash.h>

residue residue_hash(uint64_t value, uint64_t salt) {
    const uint64_t words[] = {value, salt};
    return XXH3_64bits(words, sizeof words) % RESIDUE_PRIME;
}

residue residue_of_real(double value) {
    if (signbit(value) && !isnan(value))
        return residue_negate(residue_of_real(-value));
    if (!isfinite(value))
        return residue_hash(isnan(value) != 0, UINT64_MAX);
    int exponent;
    uint64_t digits = (uint64_t)ldexp(frexp(value, &exponent), DBL_MANT_DIG);
    exponent -= DBL_MANT_DIG;
    residue base = residue_of_count(exponent < 0 ? (RESIDUE_PRIME + 1) / 2 : 2);
    return residue_multiply(residue_of_count(digits), residue_power(base, (uint64_t)abs(exponent)));
}
