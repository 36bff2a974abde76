/* The routines for any processor. Where SLEEF is not named, its work falls to libm. */
#define ROUTINES lanes_baseline
#define WIDTH 2
#define FLAGS NULL

#if defined __x86_64__
#define HAS_FMA 0
#define SLEEF(name, accuracy) Sleef_cinz_##name##d2_##accuracy##sse2
#elif defined __aarch64__
#define HAS_FMA 1
#define SLEEF(name, accuracy) Sleef_finz_##name##d2_##accuracy##advsimd
#else
#define HAS_FMA 0
#endif

#include "compiler/backend/vector/arithmetic.inc"
