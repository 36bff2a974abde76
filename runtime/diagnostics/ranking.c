#include "runtime/diagnostics/ranking.h"

#include "base/platform/platform.h"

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

static void radix_sort(order_entry *entries, order_entry *scratch, size_t count) {
    uint32_t low[DIGITS] = {0}, high[DIGITS] = {0};
    for (size_t i = 0; i < count; i++) {
        low[entries[i].key % DIGITS]++;
        high[entries[i].key / DIGITS]++;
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

/* A radix sort on the position within the range, which separates nearly all draws. The key is
 * monotone, so only runs of equal keys are left, and each is sorted recursively. A run's range is a
 * million times narrower, which bounds the depth. */
static void sort_entries(const double *values, order_entry *entries, order_entry *scratch,
                         size_t count) {
    if (count <= SHORT_RUN) {
        insertion_sort(values, entries, count);
        return;
    }
    double least = values[entries[0].index], most = least;
    for (size_t i = 1; i < count; i++) {
        least = MIN(least, values[entries[i].index]);
        most = MAX(most, values[entries[i].index]);
    }
    if (least == most)
        return;
    for (size_t i = 0; i < count; i++) {
        double position = (values[entries[i].index] - least) / (most - least);
        entries[i].key = (uint32_t)(position * (DIGITS * DIGITS - 1));
    }
    radix_sort(entries, scratch, count);
    for (size_t begin = 0, end = 1; end <= count; end++) {
        if (end < count && entries[end].key == entries[begin].key)
            continue;
        if (end - begin > 1)
            sort_entries(values, entries + begin, scratch, end - begin);
        begin = end;
    }
}

void order_values(const double *values, size_t count, order_entry *entries, order_entry *scratch) {
    for (size_t i = 0; i < count; i++)
        entries[i].index = (uint32_t)i;
    sort_entries(values, entries, scratch, count);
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
