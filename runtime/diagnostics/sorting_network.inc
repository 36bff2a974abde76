/* The network for registers of WIDTH words. sorting_network.c includes this once for each width. */
#define words NAMED(words)
#define UNROLLED _Pragma("GCC unroll 16")
#define INLINED static inline __attribute__((always_inline))

typedef uint32_t words __attribute__((vector_size(WIDTH * sizeof(uint32_t)), may_alias));
typedef words NAMED(loose_words) __attribute__((aligned(sizeof(uint32_t))));

INLINED words NAMED(lane_numbers)(void) {
    words numbers;
    UNROLLED for (uint32_t lane = 0; lane < WIDTH; lane++)
        numbers[lane] = lane;
    return numbers;
}

/* All ones in the lanes whose number has the bit. */
INLINED words NAMED(lanes_with)(uint32_t bit) {
    return (words)((NAMED(lane_numbers)() & bit) != 0);
}

INLINED void NAMED(exchange)(words *low, words *high) {
    words lesser = (words)LESSER(*low, *high);
    *high = (words)GREATER(*low, *high);
    *low = lesser;
}

/* The stages of a merge among rows that are `step` apart. A negative step sorts them downwards. */
INLINED void NAMED(merge_held)(words *first, ptrdiff_t step, int stages) {
    words held[HELD_ROWS];
    UNROLLED for (int i = 0; i < 1 << stages; i++)
        held[i] = first[i * step];
    UNROLLED for (int stage = stages - 1; stage >= 0; stage--)
        UNROLLED for (int i = 0; i < 1 << stages; i++)
            if (!(i >> stage & 1))
                NAMED(exchange)(&held[i], &held[i + (1 << stage)]);
    UNROLLED for (int i = 0; i < 1 << stages; i++)
        first[i * step] = held[i];
}

/* Sorts each lane of 2^bits rows, which rises and then falls or is a rotation of that. */
static void NAMED(merge_rows)(words *first, ptrdiff_t direction, int bits) {
    words *end = first + direction * ((ptrdiff_t)1 << bits);
    while (bits > 0) {
        int stages = (bits - 1) % HELD_STAGES + 1;
        bits -= stages;
        ptrdiff_t step = direction * ((ptrdiff_t)1 << bits);
        for (words *group = first; group != end; group += step * (1 << stages))
            for (words *row = group; row != group + step; row += direction)
                switch (stages) {
                case 1: NAMED(merge_held)(row, step, 1); break;
                case 2: NAMED(merge_held)(row, step, 2); break;
                case 3: NAMED(merge_held)(row, step, 3); break;
                default: NAMED(merge_held)(row, step, HELD_STAGES);
                }
    }
}

/* Batcher's odd-even merge sort, which needs fewer comparisons. It first inverts the odd lanes. */
static void NAMED(sort_held)(words *first, ptrdiff_t direction) {
    words held[HELD_ROWS];
    UNROLLED for (int i = 0; i < HELD_ROWS; i++)
        held[i] = first[i * direction] ^ NAMED(lanes_with)(1);
    UNROLLED for (int phase = 0; phase < HELD_STAGES; phase++)
        UNROLLED for (int stage = phase; stage >= 0; stage--)
            UNROLLED for (int i = 0; i < HELD_ROWS; i++) {
                int other = i + (1 << stage);
                if ((i >> stage & 1) == (stage < phase) && (i ^ other) >> (phase + 1) == 0)
                    NAMED(exchange)(&held[i], &held[other]);
            }
    UNROLLED for (int i = 0; i < HELD_ROWS; i++)
        first[i * direction] = held[i];
}

/* A half that is sorted from its far end falls, as the merge needs. */
static void NAMED(sort_rows)(words *first, ptrdiff_t direction, int bits) {
    if (bits == HELD_STAGES) {
        NAMED(sort_held)(first, direction);
        return;
    }
    NAMED(sort_rows)(first, direction, bits - 1);
    NAMED(sort_rows)(first + direction * (((ptrdiff_t)1 << bits) - 1), -direction, bits - 1);
    NAMED(merge_rows)(first, direction, bits);
}

/* Merges each 2^stages lanes. Those that are to fall are held with their bits inverted, so that
 * every comparison is the same. `inverted` has the lanes that change their direction now. */
INLINED void NAMED(merge_lanes)(words *rows, int bits, int stages, words inverted) {
    for (words *row = rows; row < rows + ((size_t)1 << bits); row++) {
        words own = *row ^ inverted;
        UNROLLED for (int stage = stages - 1; stage >= 0; stage--) {
            words other = __builtin_shuffle(own, NAMED(lane_numbers)() ^ 1U << stage);
            words picks = NAMED(lane_numbers)() + (NAMED(lanes_with)(1U << stage) & WIDTH);
            NAMED(exchange)(&own, &other);
            own = __builtin_shuffle(own, other, picks);
        }
        *row = own;
    }
    NAMED(merge_rows)(rows, 1, bits);
}

/* Puts lane after lane. Interleaving the two halves of a square, over and over, transposes it. */
static void NAMED(transpose)(const words *rows, size_t count, words *lanes) {
    words low = (NAMED(lane_numbers)() >> 1) + (NAMED(lanes_with)(1) & WIDTH);
    for (size_t first = 0; first < count; first += WIDTH) {
        words square[WIDTH], next[WIDTH];
        UNROLLED for (int i = 0; i < WIDTH; i++)
            square[i] = rows[first + i];
        UNROLLED for (int round = 0; round < __builtin_ctz(WIDTH); round++) {
            UNROLLED for (int i = 0; i < WIDTH; i++)
                next[i] = __builtin_shuffle(square[i / 2], square[(i + WIDTH) / 2],
                                            low + (uint32_t)(i % 2 * WIDTH / 2));
            UNROLLED for (int i = 0; i < WIDTH; i++)
                square[i] = next[i];
        }
        UNROLLED for (size_t i = 0; i < WIDTH; i++)
            lanes[(i * count + first) / WIDTH] = square[i];
    }
}

/* The padding is greater than any value's word. */
static void NAMED(make_words)(const double *restrict values, size_t count, value_range range,
                              int bits, uint32_t *restrict made) {
    double scale = (double)((UINT32_MAX >> bits) - 1) / (range.most - range.least);
    uint32_t i = 0;
    for (; i + WIDTH <= count; i += WIDTH, values += WIDTH, made += WIDTH)
        for (uint32_t lane = 0; lane < WIDTH; lane++)
            made[lane] =
                (uint32_t)(int32_t)((values[lane] - range.least) * scale) << bits | (i + lane);
    for (; i < count; i++)
        *made++ = (uint32_t)(int32_t)((*values++ - range.least) * scale) << bits | i;
    for (; i < 1U << bits; i++)
        *made++ = UINT32_MAX;
}

/* Leaves only the index in each word. */
static size_t NAMED(list_doubts)(uint32_t *sorted, size_t count, int bits, uint32_t *doubts) {
    uint32_t *next = doubts, index_mask = (1U << bits) - 1;
    for (size_t first = 0; first < count; first += MASK_BITS) {
        uint64_t mask = 0;
        UNROLLED for (size_t i = 0; i < MASK_BITS; i += WIDTH) {
            words *own = (words *)(sorted + first + i);
            words later = *(NAMED(loose_words) *)(sorted + first + i + 1);
            mask |= (uint64_t)EQUAL_LANES(*own | index_mask, later | index_mask) << i;
            *own &= index_mask;
        }
        if (count - first <= MASK_BITS)
            mask &= (1ULL << (count - first - 1)) - 1;
        for (; mask; mask &= mask - 1)
            *next++ = (uint32_t)first + (uint32_t)__builtin_ctzll(mask);
    }
    return (size_t)(next - doubts);
}

/* Folded values need only the last merge. That sorts their words by the upper part whatever the
 * indices are, since cutting those off commutes with every comparison. */
static void NAMED(merge_folded)(const network_task *task, int row_bits) {
    const uint32_t *made = task->doubts, *order = task->order;
    size_t rows = (size_t)1 << row_bits;
    for (size_t lane = 0, first = 0; lane < WIDTH; lane++, first += rows) {
        size_t filled = MIN(task->count - MIN(first, task->count), rows);
        uint32_t *word = task->scratch + lane;
        _Pragma("GCC unroll 4") for (size_t row = 0; row < filled; row++)
            word[row * WIDTH] = made[order[first + row]];
        for (size_t row = filled; row < rows; row++)
            word[row * WIDTH] = UINT32_MAX;
    }
    NAMED(merge_lanes)((words *)task->scratch, row_bits, __builtin_ctz(WIDTH), (words){0});
}

static size_t NAMED(order)(const network_task *task) {
    int bits = index_bits(task->count), row_bits = bits - __builtin_ctz(WIDTH);
    words *rows = (words *)task->scratch;
    NAMED(make_words)(task->values, task->count, task->range, bits,
                      task->is_folded ? task->doubts : task->scratch);
    if (task->is_folded) {
        NAMED(merge_folded)(task, row_bits);
    } else {
        NAMED(sort_rows)(rows, 1, row_bits);
        UNROLLED for (int stages = 1; stages <= __builtin_ctz(WIDTH); stages++)
            NAMED(merge_lanes)(rows, row_bits, stages,
                               NAMED(lanes_with)(1U << (stages - 1)) ^
                                   NAMED(lanes_with)(1U << stages));
    }
    NAMED(transpose)(rows, (size_t)1 << row_bits, (words *)task->order);
    return NAMED(list_doubts)(task->order, task->count, bits, task->doubts);
}

#undef words
#undef UNROLLED
#undef INLINED
#undef WIDTH
#undef NAMED
#undef LESSER
#undef GREATER
#undef EQUAL_LANES
