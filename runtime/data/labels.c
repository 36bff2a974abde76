#include "runtime/data/labels.h"

#include "base/text.h"
#include "runtime/data/cell.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { MOST_LISTED = 12 };

static bool is_label(const void *labels, size_t number, const void *key) {
    const char *held = ((const char *const *)labels)[number];
    const cell *sought = key;
    return strncmp(held, sought->text, sought->length) == 0 && !held[sought->length];
}

int64_t labels_add(job *job, label_dictionary *dictionary, const char *label) {
    cell key = {label, strlen(label)};
    uint64_t hash = XXH3_64bits(label, key.length);
    size_t number = hash_find(&dictionary->numbers, hash, is_label, dictionary->labels.items, &key);
    if (number == HASH_ABSENT) {
        number = dictionary->labels.count;
        LIST_PUSH(job, dictionary->labels, job_string(job, label, key.length));
        hash_add(job, &dictionary->numbers, hash, number);
    }
    return (int64_t)number;
}

int64_t labels_find_part(const label_dictionary *dictionary, const char *text, size_t length) {
    size_t number = hash_find(&dictionary->numbers, XXH3_64bits(text, length), is_label,
                              dictionary->labels.items, &(cell){text, length});
    return number == HASH_ABSENT ? -1 : (int64_t)number;
}

int64_t labels_find(const label_dictionary *dictionary, const char *label) {
    return labels_find_part(dictionary, label, strlen(label));
}

typedef struct {
    double value;
    const char *label;
} sort_key;

static int compare_keys(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return strcmp(a->label, b->label);
}

static bool read_values(sort_key *keys, size_t count, decimal_mark mark) {
    for (size_t i = 0; i < count; i++) {
        /* Words such as "yes" and "inf" are numbers only in a column of numbers. So are
         * percentages, since saved fits have such levels in the order of their bytes. */
        const char *label = keys[i].label;
        if (!strpbrk(label, "0123456789") || strchr(label, '%') ||
            !cell_read_real((cell){label, strlen(label)}, mark, &keys[i].value))
            return false;
    }
    return true;
}

bool labels_sort(job *job, label_dictionary *dictionary, decimal_mark stated) {
    size_t count = dictionary->labels.count;
    sort_key *keys = JOB_BLOCK(job, sort_key, count);
    for (size_t i = 0; i < count; i++)
        keys[i].label = dictionary->labels.items[i];
    bool are_numbers = (stated && read_values(keys, count, stated)) ||
                       read_values(keys, count, DECIMAL_POINT) ||
                       read_values(keys, count, DECIMAL_COMMA);
    for (size_t i = 0; !are_numbers && i < count; i++)
        keys[i].value = 0;
    qsort(keys, count, sizeof *keys, compare_keys);
    hash_clear(job, &dictionary->numbers);
    hash_reserve(job, &dictionary->numbers, count);
    for (size_t i = 0; i < count; i++) {
        const char *label = dictionary->labels.items[i] = keys[i].label;
        hash_add(job, &dictionary->numbers, XXH3_64bits(label, strlen(label)), i);
    }
    job_block_free(job, keys);
    return are_numbers;
}

/* Reads a no-break space, an apostrophe or a full-width form (U+FF01 to U+FF5E) as ASCII, and
 * moves to its last byte. */
static char take_plain(const char **at) {
    const unsigned char *c = (const unsigned char *)*at;
    if (c[0] == 0xC2 && c[1] == 0xA0) {
        *at += 1;
        return ' ';
    }
    int point = c[0] >> 4 == 0xE && c[1] && c[2]
                    ? (c[0] & 0xF) << 12 | (c[1] & 0x3F) << 6 | (c[2] & 0x3F)
                    : 0;
    bool is_wide = point >= 0xFF01 && point <= 0xFF5E;
    if (!is_wide && point != 0x2019)
        return **at;
    *at += 2;
    return (char)(is_wide ? point - 0xFF01 + '!' : '\'');
}

static const char *fold(job *job, const char *label) {
    char *folded = JOB_ARRAY(job, char, strlen(label) + 1), *out = folded;
    for (const char *c = label; *c; c++) {
        char plain = take_plain(&c);
        if (plain >= 'A' && plain <= 'Z')
            *out++ = (char)(plain - 'A' + 'a');
        else if (!strchr(" \t\r\n", plain) && (plain != '.' || c[1]))
            *out++ = plain;
    }
    /* pandas writes 7.0 for 7 in a column that has had a blank. */
    if (out - folded > 2 && strcmp(out - 2, ".0") == 0)
        out[-2] = '\0';
    return folded;
}

/* U+0300 to U+036F, in UTF-8. */
static bool is_combining_accent(const unsigned char *c) {
    return c[0] == 0xCC || (c[0] == 0xCD && c[1] < 0xB0);
}

/* The bytes of a Latin letter in U+00C0 to U+023F or U+1E00 to U+1EFF, or zero for any other. */
static size_t accented_letter_length(const unsigned char *c) {
    if (c[0] >= 0xC3 && c[0] <= 0xC8 && c[1])
        return 2;
    return c[0] == 0xE1 && c[1] >= 0xB8 && c[1] <= 0xBB && c[2] ? 3 : 0;
}

static bool has_combining_accent(const char *label) {
    for (const unsigned char *c = (const unsigned char *)label; *c; c++)
        if (is_combining_accent(c))
            return true;
    return false;
}

/* Puts one mark in the place of each accented letter, however it is encoded. */
static const char *mask_accents(job *job, const char *label) {
    char *masked = JOB_ARRAY(job, char, strlen(label) + 1), *out = masked;
    for (const unsigned char *c = (const unsigned char *)label; *c;) {
        size_t length = accented_letter_length(c);
        if (out > masked && is_combining_accent(c) && c[1]) {
            out[-1] = '\1';
            c += 2;
        } else {
            *out++ = (char)(length ? '\1' : *c);
            c += MAX(length, 1);
        }
    }
    return masked;
}

/* Finds a label with combining accents, and one with whole accented letters in the same places. */
static bool find_accent_variants(job *job, label_set labels, const char *pair[2]) {
    label_dictionary masks = {0};
    LIST(const char *) combined = {0};
    for (size_t i = 0; i < labels.count; i++)
        if (has_combining_accent(labels.labels[i]) &&
            (size_t)labels_add(job, &masks, mask_accents(job, labels.labels[i])) == combined.count)
            LIST_PUSH(job, combined, labels.labels[i]);
    for (size_t i = 0; i < labels.count && combined.count; i++) {
        int64_t match = labels_find(&masks, mask_accents(job, labels.labels[i]));
        if (match >= 0 && !has_combining_accent(labels.labels[i])) {
            pair[0] = combined.items[match];
            pair[1] = labels.labels[i];
            return true;
        }
    }
    return false;
}

const char *labels_find_lookalikes(job *job, label_set labels, const char *pair[2]) {
    label_dictionary folded = {0};
    for (size_t i = 0; i < labels.count; i++) {
        size_t first = (size_t)labels_add(job, &folded, fold(job, labels.labels[i]));
        if (first != i) {
            pair[0] = labels.labels[first];
            pair[1] = labels.labels[i];
            return "";
        }
    }
    return find_accent_variants(job, labels, pair)
               ? ", and their accents are encoded differently (Unicode NFD and NFC)"
               : NULL;
}

const char *labels_find_missing_mark(label_set labels) {
    static const char *const marks[] = {"nan", "n/a", "#n/a", "<na>", "null", "?", "."};
    for (size_t i = 0; i < labels.count; i++)
        for (size_t m = 0; m < COUNT_OF(marks); m++)
            if (strcasecmp(labels.labels[i], marks[m]) == 0)
                return labels.labels[i];
    return NULL;
}

const char *labels_list(job *job, label_set labels) {
    text list = {0};
    for (size_t i = 0; i < MIN(labels.count, MOST_LISTED); i++)
        text_append(job, &list, "%s%s", i ? ", " : "", cell_quoted(job, labels.labels[i]));
    if (labels.count > MOST_LISTED)
        text_append(job, &list, " and %zu more", labels.count - MOST_LISTED);
    return text_string(&list);
}

int64_t *labels_translate(job *job, const label_dictionary *from, const label_dictionary *to) {
    int64_t *numbers = JOB_ARRAY(job, int64_t, from->labels.count);
    for (size_t i = 0; i < from->labels.count; i++)
        numbers[i] = labels_find(to, from->labels.items[i]);
    return numbers;
}
