#include <half.stan>
real quarter(real x) { return half(half(x)); }
