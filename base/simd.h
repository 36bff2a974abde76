/* Vectors of WIDTH lanes. A boolean lane is all ones or all zeros. */
typedef __INT64_TYPE__ int64_t;
typedef __UINT64_TYPE__ uint64_t;
typedef double reals __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
typedef int64_t ints __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));
typedef uint64_t words __attribute__((vector_size(8 * WIDTH), aligned(8), may_alias));

#if WIDTH == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#elif WIDTH == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#else
#define EACH_LANE(f) f(0), f(1)
#endif

#define LANE_NUMBER(lane) lane
#define LANE_NUMBERS ((ints){EACH_LANE(LANE_NUMBER)})
#define SPREAD_REAL(x) ((x) - (reals){0})
#define SPREAD_INT(x) ((x) + (ints){0})
#define CHOOSE(mask, x, y) (((mask) & (ints)(x)) | (~(mask) & (ints)(y)))

#if defined __clang__ && __clang_major__ >= 17 && defined __FMA__
#define FUSED(x, y, z) __builtin_elementwise_fma((reals)(x), (reals)(y), (reals)(z))
#elif WIDTH == 8 && defined __AVX512DQ__
#define FUSED(x, y, z) (reals) __builtin_ia32_vfmaddpd512_mask(x, y, z, 255, 4)
#elif WIDTH == 4 && defined __FMA__
#define FUSED(x, y, z) (reals) __builtin_ia32_vfmaddpd256(x, y, z)
#elif WIDTH == 2 && defined __FMA__
#define FUSED(x, y, z) (reals) __builtin_ia32_vfmaddpd(x, y, z)
#elif WIDTH == 2 && defined __aarch64__
#define FUSED(x, y, z)                                                                             \
    ({                                                                                             \
        reals sum_ = z;                                                                            \
        __asm__("fmla %0.2d, %1.2d, %2.2d" : "+w"(sum_) : "w"(x), "w"(y));                         \
        sum_;                                                                                      \
    })
#else
#define FUSED_LANE(lane) __builtin_fma(x_[lane], y_[lane], z_[lane])
#define FUSED(x, y, z)                                                                             \
    ({                                                                                             \
        reals xs_ = x, ys_ = y, zs_ = z, x_ = xs_, y_ = ys_, z_ = zs_;                             \
        (reals){EACH_LANE(FUSED_LANE)};                                                            \
    })
#endif

#if (WIDTH == 8 && defined __AVX512DQ__) || (WIDTH < 8 && defined __AVX__)
#define ROOT(x)                                                                                    \
    ({                                                                                             \
        reals root_;                                                                               \
        __asm__("vsqrtpd %1, %0" : "=v"(root_) : "v"(x));                                          \
        root_;                                                                                     \
    })
#else
#define ROOT_LANE(lane) __builtin_sqrt(square_[lane])
#define ROOT(x)                                                                                    \
    ({                                                                                             \
        reals square_ = x;                                                                         \
        (reals){EACH_LANE(ROOT_LANE)};                                                             \
    })
#endif

/* A bit for each true lane. */
#if WIDTH == 8 && defined __AVX512DQ__
typedef long long long_longs __attribute__((vector_size(64)));
#define TRUE_LANES(mask) __builtin_ia32_cvtq2mask512((long_longs)(mask))
#elif WIDTH == 4 && defined __AVX__
#define TRUE_LANES(mask) __builtin_ia32_movmskpd256((reals)(mask))
#elif WIDTH == 2 && defined __SSE2__
#define TRUE_LANES(mask) __builtin_ia32_movmskpd((reals)(mask))
#else
#define TRUE_LANES(mask)                                                                           \
    ({                                                                                             \
        ints mask_ = mask;                                                                         \
        int bits_ = 0;                                                                             \
        for (int lane_ = 0; lane_ < WIDTH; lane_++)                                                \
            bits_ |= (mask_[lane_] < 0) << lane_;                                                  \
        bits_;                                                                                     \
    })
#endif

/* Round i of a loop adds to part i % 8 of a sum, and the parts meet in this order. */
#define TOTAL(s) ((((s)[0] + (s)[4]) + ((s)[2] + (s)[6])) + (((s)[1] + (s)[5]) + ((s)[3] + (s)[7])))
