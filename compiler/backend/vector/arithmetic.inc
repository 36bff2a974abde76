/* The routines for one instruction set, which the file that includes this one describes. */
#include "compiler/backend/vector/routines.h"
#include "base/simd.h"

enum { PARTS = LANES / WIDTH, ALL_LANES = (1 << WIDTH) - 1 };

#define EACH_PART(part) _Pragma("GCC unroll 8") for (size_t part = 0; part < PARTS; part++)

/* The lanes of the vector at this round that come before the end. */
static inline ints within(size_t round, size_t count) {
    return (ints)(LANE_NUMBERS < SPREAD_INT((int64_t)count - (int64_t)round));
}

static inline bool has(const lanes_operand *a, bool value, size_t count) {
    lanes_operand x = *a;
    ints found = {0}, flip = SPREAD_INT((int64_t)value - 1);
    for (; count >= LANES; count -= LANES, x.values += x.step)
        EACH_PART (part)
            found |= ((const ints *)x.values)[part] ^ flip;
    for (size_t i = 0; i < count; i += WIDTH)
        found |= (*(const ints *)(x.values + i) ^ flip) & within(i, count);
    return TRUE_LANES(found) != 0;
}

#include "compiler/backend/vector/maths.inc"

#include "compiler/backend/vector/draws.inc"

#define OPEN_reals(x) lanes_operand x##s = *x##_operand;
#define OPEN_ints OPEN_reals
#define OPEN_none(x) (void)x##_operand;
#define TAKE_reals(x) reals x = ((const reals *)x##s.values)[part];
#define TAKE_ints(x) ints x = ((const ints *)x##s.values)[part];
#define TAKE_none(x)
#define STEP_reals(x) x##s.values += x##s.step;
#define STEP_ints STEP_reals
#define STEP_none(x)

// clang-format off
#define VECTOR_OP(op, result, first, second, third, value)                                         \
    static void block_##op(ir_scalar *out, const lanes_operand *a_operand,                         \
                           const lanes_operand *b_operand, const lanes_operand *c_operand,         \
                           size_t count) {                                                         \
        OPEN_##first(a) OPEN_##second(b) OPEN_##third(c)                                           \
        for (ir_scalar *end = out + count; out < end; out += LANES) {                              \
            EACH_PART(part) {                                                                      \
                TAKE_##first(a) TAKE_##second(b) TAKE_##third(c)                                   \
                ((result *)out)[part] = value;                                                     \
            }                                                                                      \
            STEP_##first(a) STEP_##second(b) STEP_##third(c)                                       \
        }                                                                                          \
    }
#include "compiler/backend/vector/vector_ops.def"
// clang-format on

static void spread(ir_scalar *out, ir_scalar value, size_t count) {
    for (size_t i = 0; i < count; i += LANES)
        EACH_PART (part)
            ((ints *)(out + i))[part] = SPREAD_INT(value.integer);
}

static void count_from(ir_scalar *out, int64_t first, size_t count) {
    for (size_t i = 0; i < count; i += WIDTH)
        *(ints *)(out + i) = LANE_NUMBERS + (first + (int64_t)i);
}

/* Separate loads are as quick as the gather instructions on most processors, and far quicker on
 * some. The last round stands in for those past the end. */
#define PICK_ALL()                                                                                 \
    size_t i = 0;                                                                                  \
    for (; i + WIDTH <= count; i += WIDTH)                                                         \
        *(reals *)(out + i) = (reals){EACH_LANE(PICK_LANE)};                                       \
    if (i < count)                                                                                 \
        *(reals *)(out + i) = (reals) {                                                            \
            EACH_LANE(PICK_LAST_LANE)                                                              \
        }
#define PICK_LANE(lane) from[PLACE(i + lane)].real
#define PICK_LAST_LANE(lane) from[PLACE(MIN(i + lane, count - 1))].real

static void gather(ir_scalar *out, const ir_scalar *from, const ir_scalar *places, size_t count) {
#define PLACE(round) places[round].integer
    PICK_ALL();
#undef PLACE
}

static void stride(ir_scalar *out, const ir_scalar *from, int64_t stride, size_t count) {
#define PLACE(round) ((int64_t)(round)*stride)
    PICK_ALL();
#undef PLACE
}

static void store(ir_scalar *to, const lanes_operand *a, size_t count) {
    lanes_operand x = *a;
    for (; count >= LANES; count -= LANES, to += LANES, x.values += x.step)
        EACH_PART (part)
            ((ints *)to)[part] = ((const ints *)x.values)[part];
    for (size_t i = 0; i < count % LANES; i++)
        to[i] = x.values[i];
}

static void add_to(ir_scalar *to, const lanes_operand *a, size_t count) {
    lanes_operand x = *a;
    for (; count >= LANES; count -= LANES, to += LANES, x.values += x.step)
        EACH_PART (part)
            ((reals *)to)[part] += ((const reals *)x.values)[part];
    for (size_t i = 0; i < count; i++)
        to[i].real += x.values[i].real;
}

static inline reals add_term(reals sum, lanes_operand x, lanes_operand y, size_t part,
                             bool is_product) {
    reals a = ((const reals *)x.values)[part], b = ((const reals *)y.values)[part];
    if (is_product)
        return FUSED(a, b, sum);
    return sum + a;
}

static inline __attribute__((always_inline)) void
add_terms(ir_scalar *parts, lanes_operand x, lanes_operand y, size_t count, bool is_product) {
    reals sums[PARTS];
    EACH_PART (part)
        sums[part] = ((reals *)parts)[part];
    for (; count >= LANES; count -= LANES, x.values += x.step, y.values += y.step)
        EACH_PART (part)
            sums[part] = add_term(sums[part], x, y, part, is_product);
    EACH_PART (part) {
        if (part * WIDTH < count) {
            reals more = add_term(sums[part], x, y, part, is_product);
            sums[part] = (reals)CHOOSE(within(part * WIDTH, count), more, sums[part]);
        }
        ((reals *)parts)[part] = sums[part];
    }
}

static void sum(ir_scalar *parts, const lanes_operand *a, size_t count) {
    add_terms(parts, *a, *a, count, false);
}

static void sum_products(ir_scalar *parts, const lanes_operand *a, const lanes_operand *b,
                         size_t count) {
    add_terms(parts, *a, *b, count, true);
}

static double total(const ir_scalar *parts) {
    return TOTAL(&parts->real);
}

const lanes_routines ROUTINES = {
    .width = WIDTH,
    .has_fma = HAS_FMA,
    .flags = (const char *const[]){FLAGS},
#define VECTOR_OP(op, ...) .arithmetic[IR_##op] = block_##op,
#include "compiler/backend/vector/vector_ops.def"
#define IR_MATHS(op, name, arity) .maths[IR_##op] = block_##name,
#include "compiler/ir/ops.def"
    .pooled_log = pooled_log,
    .pooled_log1p = pooled_log1p,
    .special = block_special,
    .spread = spread,
    .count_from = count_from,
    .gather = gather,
    .stride = stride,
    .store = store,
    .add_to = add_to,
    .sum = sum,
    .sum_products = sum_products,
    .total = total,
    .has = has,
    .random_words = random_words,
    .uniforms = uniforms,
    .poissons = poissons,
    .binomials = binomials,
    .gammas = gammas,
};
