#include "runtime/data/header.h"

#include "base/hash.h"
#include "runtime/data/data_frame.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* How many rows with text are tried as the header. */
enum { ROWS_SEARCHED = 30 };
/* An index costs about as much as searching for this many names. */
enum { FEW_WANTED = 8 };

bool header_is_pattern(const char *wanted) {
    return strchr(wanted, '*') != NULL;
}

static const char *skip_ignored(const char *text) {
    for (;; text++) {
        if (text[0] == '\xC2' && text[1] == '\xA0')
            text++;
        else if (!*text || !strchr(" _-.\r\n", *text))
            return text;
    }
}

header_match header_compare(const char *name, const char *wanted) {
    if (strcmp(name, wanted) == 0)
        return MATCH_EXACT;
    if (!*name)
        return MATCH_NONE;
    if (header_is_pattern(wanted)) {
        if (fnmatch(wanted, name, FNM_NOESCAPE) == 0)
            return MATCH_EXACT;
        return fnmatch(wanted, name, FNM_NOESCAPE | FNM_CASEFOLD) == 0 ? MATCH_LOOSE : MATCH_NONE;
    }
    for (;; name++, wanted++) {
        name = skip_ignored(name);
        wanted = skip_ignored(wanted);
        if (strncasecmp(name, wanted, 1) != 0)
            return MATCH_NONE;
        if (!*name)
            return MATCH_LOOSE;
    }
}

/* Names that match loosely have the same hash, and so the same bucket. */
typedef struct header_index {
    size_t *firsts; /* For each bucket, one more than its first field, or zero. */
    size_t *nexts;  /* For each field, the same for the next of its bucket. */
} header_index;

static size_t bucket_of(const header *header, const char *name) {
    uint64_t hash = 0;
    for (; *(name = skip_ignored(name)); name++)
        hash = hash_mix(hash ^ hash >> 32, (uint64_t)tolower((unsigned char)*name));
    return (hash >> 32) % (header->count + 1);
}

header header_indexed(job *job, header plain) {
    header_index index = {JOB_ARRAY(job, size_t, plain.count + 1),
                          JOB_ARRAY(job, size_t, plain.count)};
    for (size_t field = plain.count; field-- > 0;) {
        size_t *first = &index.firsts[bucket_of(&plain, plain.names[field])];
        index.nexts[field] = *first;
        *first = field + 1;
    }
    plain.index = job_copy(job, &index, 1, sizeof index);
    return plain;
}

bool header_next_match(const header *header, const char *wanted, header_match match,
                       size_t *field) {
    const header_index *index = header_is_pattern(wanted) ? NULL : header->index;
    size_t at = index ? index->firsts[bucket_of(header, wanted)] - 1 : *field;
    while (at < header->count &&
           (at < *field || header_compare(header->names[at], wanted) != match))
        at = index ? index->nexts[at] - 1 : at + 1;
    *field = MIN(at, header->count);
    return at < header->count;
}

header_match header_best_match(const header *header, const char *wanted) {
    header_match best = MATCH_EXACT;
    while (best != MATCH_NONE && !header_next_match(header, wanted, best, &(size_t){0}))
        best--;
    return best;
}

typedef struct {
    job *job;
    label_set wanted;
    unsigned char delimiter;
    size_t rows_seen;
    header best;
    size_t best_matches;
    bool best_may_be_title;
} header_search;

static size_t count_matches(job *job, const record *record, label_set wanted) {
    header row = {.names = JOB_BLOCK(job, const char *, record->count), .count = record->count};
    for (size_t i = 0; i < record->count; i++)
        row.names[i] = record->cells[i].text;
    row = wanted.count > FEW_WANTED ? header_indexed(job, row) : row;
    size_t matches = 0;
    for (size_t w = 0; w < wanted.count; w++)
        matches += header_best_match(&row, wanted.labels[w]) != MATCH_NONE;
    job_block_free(job, row.names);
    return matches;
}

static bool is_better(const header_search *search, const record *record, size_t matches) {
    if (search->best.count == 0 || matches != search->best_matches)
        return matches >= search->best_matches;
    if (record->row == search->best.row)
        return record->count > search->best.count;
    if (record->row < search->best.row)
        return record->filled > 1;
    /* When no name matches, a later row of numbers with decimal commas must not be taken for the
     * header. */
    double number;
    return search->best_may_be_title && record->filled > 1 &&
           !cell_read_real(record->cells[1], DECIMAL_POINT, &number);
}

static bool consider_row(void *context, const record *record) {
    header_search *search = context;
    if (record->filled == 0)
        return true;
    size_t matches = count_matches(search->job, record, search->wanted);
    if (is_better(search, record, matches)) {
        const char **names = JOB_ARRAY(search->job, const char *, record->count);
        for (size_t i = 0; i < record->count; i++)
            names[i] = job_string(search->job, record->cells[i].text, record->cells[i].length);
        search->best = (header){search->delimiter, record->row, names, record->count, NULL};
        search->best_matches = matches;
        search->best_may_be_title = record->filled == 1 && record->cells[0].length > 0;
    }
    bool is_certain = matches == search->wanted.count && record->filled > 1;
    return !is_certain && ++search->rows_seen < ROWS_SEARCHED;
}

typedef struct {
    size_t header_row, width;
    bool fits;
} width_trial;

static bool try_width(void *context, const record *record) {
    width_trial *trial = context;
    if (record->row == trial->header_row) {
        trial->fits = record->filled == record->count;
        for (size_t i = 0; i < record->count; i++)
            trial->fits &= !strpbrk(record->cells[i].text, ",;|\t");
    } else if (record->row > trial->header_row && record->filled > 0) {
        trial->fits &= record->count >= trial->width;
    }
    return record->row <= trial->header_row || record->filled == 0;
}

/* R's write.table puts one space between cells. Headers have spaces too, so this is a last resort,
 * and the next row must agree. */
static header between_spaces(const header_search *failed, const data_input *input) {
    header_search search = {.job = failed->job, .wanted = failed->wanted, .delimiter = ' '};
    records_scan(search.job, input, ' ', consider_row, &search);
    width_trial trial = {search.best.row, search.best.count, false};
    if (search.best_matches > 0)
        records_scan(search.job, input, ' ', try_width, &trial);
    return trial.fits ? search.best : failed->best;
}

/* Each further trip through R adds X.1, X.2 and so on. */
static bool is_name_from_r(const char *name) {
    return name[0] == 'X' &&
           (!name[1] || (name[1] == '.' && name[2] && !name[2 + strspn(name + 2, "0123456789")]));
}

typedef struct {
    const header *header;
    size_t field;
    uint64_t count, sum, largest, latest, step;
    bool are_whole, do_rise, are_even;
} number_trial;

static bool try_number(void *context, const record *record) {
    number_trial *trial = context;
    if (record->row <= trial->header->row || trial->field >= record->count || !record->filled)
        return true;
    cell found = record->cells[trial->field];
    trial->are_whole = found.length > 0 && strspn(found.text, "0123456789") == found.length;
    uint64_t number = strtoull(found.text, NULL, 10), step = number - trial->latest;
    trial->do_rise &= trial->count == 0 || number > trial->latest;
    trial->are_even &= trial->count < 2 || step == trial->step;
    trial->count++;
    trial->sum += number;
    trial->largest = MAX(trial->largest, number);
    trial->latest = number;
    trial->step = step;
    return trial->are_whole;
}

/* Subsetting leaves gaps in the numbers, and sorting shuffles them. Even steps of more than one are
 * a measurement's, and a table of just X and Y was typed so. */
bool header_is_row_numbers(job *job, const data_input *input, const header *header, size_t field) {
    if (header->count == 1 || (header->count == 2 && strcmp(header->names[1], "Y") == 0))
        return false;
    for (size_t i = 0; i <= field; i++)
        if (*header->names[i] && !is_name_from_r(header->names[i]))
            return false;
    number_trial trial = {header, field, .do_rise = true, .are_even = true};
    records_scan(job, input, header->delimiter, try_number, &trial);
    bool is_shuffled =
        trial.largest == trial.count && trial.sum == trial.count * (trial.count + 1) / 2;
    bool is_grid = trial.count > 2 && trial.are_even && trial.step > 1;
    return trial.are_whole && (is_shuffled || (trial.do_rise && !is_grid));
}

header header_find(job *job, const data_input *input, label_set wanted) {
    static const unsigned char DELIMITERS[] = {NO_DELIMITER, ',', '\t', ';', '|'};
    if (input->frame)
        return header_indexed(job, data_frame_header(job, input->frame));
    header_search search = {.job = job, .wanted = wanted};
    for (size_t i = 0; i < COUNT_OF(DELIMITERS); i++) {
        search.delimiter = DELIMITERS[i];
        search.rows_seen = 0;
        /* A wrong delimiter puts quotation marks out of place, which just ends its search. */
        records_scan(job, input, search.delimiter, consider_row, &search);
    }
    if (search.best_matches == 0)
        search.best = between_spaces(&search, input);
    if (search.best.count == 0)
        job_fail(job,
                 "%s: error: the file has no header row, or a quotation mark in it is unpaired",
                 input->name);
    return header_indexed(job, search.best);
}
