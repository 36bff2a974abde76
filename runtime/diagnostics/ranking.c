#include "runtime/diagnostics/ranking.h"

#include "base/platform/platform.h"
#include "base/vector.h"

#include <math.h>
#include <stdlib.h>

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, SHORT_RUN = 32 };

static void insertion_sort(const double *values, order_entry *entries, size_t count) {
    for (size_t i = 1; i < count; i++) {
        order_entry entry = entries[i];
        size_t place = i;
        for (; place > 0 && values[entries[place - 1].index] > values[entry.index]; place--)
            entries[place] = entries[place - 1];
        entries[place] = entry;
    }
}

WIDELY_VECTORISED value_range order_range(const double *values, size_t count) {
    double least[WIDE_LANES], most[WIDE_LANES], faults[WIDE_LANES] = {0};
    FOR_WIDE_LANES (lane)
        least[lane] = most[lane] = values[0];
    size_t i = 0;
    for (; i + WIDE_LANES <= count; i += WIDE_LANES)
        FOR_WIDE_LANES (lane) {
            double value = values[i + lane];
            least[lane] = MIN(least[lane], value);
            most[lane] = MAX(most[lane], value);
            faults[lane] += 0 * value;
        }
    value_range range = {values[0], values[0]};
    double fault = 0;
    for (size_t lane = 0; lane < WIDE_LANES; lane++) {
        double extra = values[MIN(i + lane, count - 1)];
        range.least = MIN(range.least, MIN(least[lane], extra));
        range.most = MAX(range.most, MAX(most[lane], extra));
        fault += faults[lane] + 0 * extra;
    }
    return isnan(fault) ? (value_range){NAN, NAN} : range;
}

static value_range range_of_entries(const double *values, const order_entry *entries,
                                    size_t count) {
    value_range range = {values[entries[0].index], values[entries[0].index]};
    for (size_t i = 1; i < count; i++) {
        range.least = MIN(range.least, values[entries[i].index]);
        range.most = MAX(range.most, values[entries[i].index]);
    }
    return range;
}

/* The key is the position within the range. */
static void radix_sort(const double *values, value_range range, order_entry *entries,
                       order_entry *scratch, size_t count) {
    /* The reciprocal of a tiny range would overflow. */
    double lift = range.most - range.least < 0x1p-500 ? 0x1p600 : 1;
    double scale = (DIGITS * DIGITS - 1) / ((range.most - range.least) * lift);
    uint32_t low[DIGITS] = {0}, high[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        uint32_t key = (uint32_t)((values[entries[i].index] - range.least) * lift * scale);
        entries[i].key = key;
        low[key % DIGITS]++;
        high[key / DIGITS]++;
    }
    for (uint32_t digit = 0, low_end = 0, high_end = 0; digit < DIGITS; digit++) {
        low_end += low[digit];
        low[digit] = low_end - low[digit];
        high_end += high[digit];
        high[digit] = high_end - high[digit];
    }
    for (size_t i = 0; i < count; i++)
        scratch[low[entries[i].key % DIGITS]++] = entries[i];
    for (size_t i = 0; i < count; i++)
        entries[high[scratch[i].key / DIGITS]++] = scratch[i];
}

/* The radix sort separates nearly all draws. Its key is monotone, so only runs of equal keys are
 * left, and each is sorted recursively. A run's range is a million times narrower, which bounds the
 * depth. */
static void sort_entries(const double *values, value_range range, order_entry *entries,
                         order_entry *scratch, size_t count) {
    if (range.least == range.most)
        return;
    radix_sort(values, range, entries, scratch, count);
    for (size_t end = 1; end < count; end++) {
        if (entries[end].key != entries[end - 1].key)
            continue;
        order_entry *run = entries + end - 1;
        while (end < count && entries[end].key == run->key)
            end++;
        order_entries(values, (size_t)(entries + end - run), run, scratch);
    }
}

void order_values(const double *values, size_t count, order_entry *entries, order_entry *scratch) {
    for (size_t i = 0; i < count; i++)
        entries[i].index = (uint32_t)i;
    if (count <= SHORT_RUN)
        insertion_sort(values, entries, count);
    else
        sort_entries(values, order_range(values, count), entries, scratch, count);
}

void order_entries(const double *values, size_t count, order_entry *entries, order_entry *scratch) {
    if (count <= SHORT_RUN)
        insertion_sort(values, entries, count);
    else
        sort_entries(values, range_of_entries(values, entries, count), entries, scratch, count);
}

double order_quantile(const double *sorted, size_t count, double probability) {
    double position = probability * (double)(count - 1);
    size_t below = (size_t)position, above = MIN(below + 1, count - 1);
    return sorted[below] + (position - (double)below) * (sorted[above] - sorted[below]);
}

size_t order_count_below(const double *sorted, size_t count, double limit) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (sorted[middle] < limit)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

double order_share_beyond(const double *values, size_t count, double limit, bool is_below) {
    size_t beyond = 0;
    for (size_t i = 0; i < count; i++)
        beyond += is_below ? values[i] <= limit : values[i] >= limit;
    return (double)beyond / (double)count;
}

static int compare_keys(const void *a, const void *b, void *context) {
    size_t first = *(const size_t *)a, second = *(const size_t *)b;
    const double *keys = context;
    return keys[first] < keys[second] || (keys[first] == keys[second] && first < second) ? -1 : 1;
}

place_list order_by_keys(job *job, const double *keys, size_t count) {
    place_list order = {JOB_ARRAY(job, size_t, count), 0, count};
    for (size_t i = 0; i < count; i++)
        if (!isnan(keys[i]))
            order.items[order.count++] = i;
    platform_sort(order.items, order.count, sizeof *order.items, compare_keys, (void *)keys);
    return order;
}
