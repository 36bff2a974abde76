/* Each value becomes one 32-bit word: its place within the range, above its index. The first part
 * never falls as the value rises, so sorted words leave only neighbours that share it in doubt.
 *
 * The words are sorted by Batcher's (1968) bitonic network, which has no branches. Word number
 * lane * rows + row lies in that lane of that row, so most comparisons are between whole rows, and
 * only ten of the 78 stages for 4,096 words cross the lanes. */
#include "runtime/diagnostics/sorting_network.h"

#include "base/platform/attributes.h"

/* Beyond the most, the index leaves too few bits to tell the values apart. */
enum { LEAST_COUNT = 64, MOST_COUNT = 1 << 14, LEAST_INDEX_BITS = 8, MASK_BITS = 64 };
/* So many stages are taken while their rows stay in registers. */
enum { HELD_STAGES = 4, HELD_ROWS = 1 << HELD_STAGES };

static int index_bits(size_t count) {
    int bits = LEAST_INDEX_BITS;
    while ((size_t)1 << bits < count)
        bits++;
    return bits;
}

size_t network_room(size_t count) {
    return MAX((size_t)1 << index_bits(MIN(count, MOST_COUNT)), count) + MASK_BITS;
}

#ifdef PLATFORM_PICKS_REGISTERS
#include <immintrin.h>

#pragma GCC push_options
#pragma GCC target("avx2")
#define WIDTH 8
#define NAMED(name) name##_8
#define LESSER(a, b) _mm256_min_epu32((__m256i)(a), (__m256i)(b))
#define GREATER(a, b) _mm256_max_epu32((__m256i)(a), (__m256i)(b))
#define EQUAL_LANES(a, b) _mm256_movemask_ps((__m256)((a) == (b)))
#include "runtime/diagnostics/sorting_network.inc"
#pragma GCC pop_options

#pragma GCC push_options
#pragma GCC target("avx512f")
#define WIDTH 16
#define NAMED(name) name##_16
#define LESSER(a, b) _mm512_min_epu32((__m512i)(a), (__m512i)(b))
#define GREATER(a, b) _mm512_max_epu32((__m512i)(a), (__m512i)(b))
#define EQUAL_LANES(a, b) _mm512_cmpeq_epi32_mask((__m512i)(a), (__m512i)(b))
#include "runtime/diagnostics/sorting_network.inc"
#pragma GCC pop_options

size_t network_lanes(size_t count) {
    if (count < LEAST_COUNT || count > MOST_COUNT)
        return 0;
    return __builtin_cpu_supports("avx512f") ? 16 : __builtin_cpu_supports("avx2") ? 8 : 0;
}

size_t network_order(size_t lanes, const network_task *task) {
    return (lanes == 16 ? order_16 : order_8)(task);
}
#else
size_t network_lanes(size_t count) {
    (void)count;
    return 0;
}

size_t network_order(size_t lanes, const network_task *task) {
    (void)lanes, (void)task;
    __builtin_unreachable();
}
#endif
