#ifdef __x86_64__
#define ROUTINES lanes_avx2
#define WIDTH 4
#define HAS_FMA 1
#define FLAGS "-mavx2", "-mfma", NULL
#define SLEEF(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2
#include "compiler/backend/vector/arithmetic.inc"
#endif
