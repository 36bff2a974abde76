/* Distinct labels, numbered from zero in the order met. A zeroed dictionary is empty. */
#pragma once

#include "base/hash.h"
#include "runtime/data/data.h"

#include <stdint.h>

typedef struct {
    LIST(const char *) labels;
    hash_table numbers;
} label_dictionary;

/* Returns the label's number, having copied the label in if it is new. */
int64_t labels_add(job *job, label_dictionary *dictionary, const char *label);
/* Returns -1 if the label is not there. */
int64_t labels_find(const label_dictionary *dictionary, const char *label);
/* The same, for the first bytes of a text. */
int64_t labels_find_part(const label_dictionary *dictionary, const char *text, size_t length);
/* For each label of the first dictionary, its number in the second, or -1. */
int64_t *labels_translate(job *job, const label_dictionary *from, const label_dictionary *to);

/* Renumbers the labels: by value if all are numbers, which it then returns true for, else by
 * bytes. */
bool labels_sort(job *job, label_dictionary *dictionary, decimal_mark stated);

#define LABELS_REMEDY "If they are one, correct the data; if not, add --exact-labels."

/* Finds two labels that differ only in case, spacing, width, a final full stop, or the encoding of
 * Latin accents. Returns NULL if there are none; otherwise a clause, perhaps empty, for a
 * difference that cannot be seen. */
const char *labels_find_lookalikes(job *job, label_set labels, const char *pair[2]);
/* A label, such as NaN, that other programs write for a missing value; or NULL. */
const char *labels_find_missing_mark(label_set labels);

/* The first few in quotes, with commas between, for a message. */
const char *labels_list(job *job, label_set labels);
