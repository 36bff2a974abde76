#ifdef __x86_64__
#define ROUTINES lanes_avx512
#define WIDTH 8
#define HAS_FMA 1
#define FLAGS "-mavx512f", "-mavx512dq", "-mavx512vl", "-mfma", NULL
#define SLEEF(name, accuracy) Sleef_finz_##name##d8_##accuracy##avx512f
#include "compiler/backend/vector/arithmetic.inc"
#endif
