/* Tables whose rows meet by position.
 *
 * Two files need not list their rows in one order. So their rows pair only where the columns that
 * both have tell the rows apart, and give each row one partner. The table of the later declaration
 * then takes the other's order, unless the model depends on that order: nothing shows which of the
 * two is meant. */
#include "runtime/data/binding.h"

#include "base/text.h"
#include "runtime/data/data_frame.h"
#include "runtime/data/use.h"

#include <string.h>

#define HOW_TO_MERGE "Merge them into one table"

/* Loose arrays in memory have no keys, and are taken in order as those of a JSON file are. */
static bool is_loose(const data_table *table) {
    return table->input->frame && table->input->frame->whole;
}

static bool has_rows(const data_binding *binding) {
    return binding->table && binding_follows_rows(binding, binding->table);
}

static bool are_columns(const data_binding *a, const data_binding *b) {
    return a->request.kind != DATA_DECLARED && b->request.kind != DATA_DECLARED;
}

static bool are_paired(const data_binding *a, const data_binding *b) {
    const data_request *first = &a->request, *second = &b->request;
    if (first->row_class && first->row_class == second->row_class)
        return true;
    /* The row analysis does not follow slices, so sliced data pair if they share a declared length.
     */
    return first->rows_coupled_at.source && second->rows_coupled_at.source && first->length_name &&
           second->length_name && strcmp(first->length_name, second->length_name) == 0;
}

/* Finds two paired bindings, one of each table. */
static bool find_pair(const binder *binder, const data_table *one, const data_table *other,
                      const data_binding *pair[2]) {
    const data_binding *end = binder->bindings + binder->count;
    pair[0] = NULL;
    for (const data_binding *a = binder->bindings; a < end; a++) {
        for (const data_binding *b = binder->bindings; binding_follows_rows(a, one) && b < end;
             b++) {
            if (binding_follows_rows(b, other) && are_paired(a, b) &&
                (!pair[0] || are_columns(a, b))) {
                pair[0] = a;
                pair[1] = b;
            }
        }
    }
    return pair[0] != NULL;
}

static span place_of(const data_binding *const pair[2]) {
    const data_request *later = &MAX(pair[0], pair[1])->request;
    return later->rows_paired_at.source ? later->rows_paired_at : later->where;
}

void binder_find_order(binder *binder) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (has_rows(each) && !each->table->order_matters_at.source) {
            each->table->order_matters_at = each->request.rows_coupled_at;
            each->table->ordered_name = each->request.name;
        }
    }
    data_table *end = binder->tables + binder->table_count;
    for (data_table *one = binder->tables; one < end; one++) {
        for (data_table *other = binder->tables; other < end; other++) {
            const data_binding *pair[2];
            if (one == other || !find_pair(binder, one, other, pair))
                continue;
            if (are_columns(pair[0], pair[1]))
                span_fail(binder->job, place_of(pair),
                          "'%s' and '%s' come from different tables, whose rows do not pair by "
                          "position\njoin the tables by a factor, with 'by' in the declaration",
                          pair[0]->request.name, pair[1]->request.name);
            one->order_matters_at = place_of(pair);
            one->ordered_name = pair[0]->request.name;
        }
    }
}

/* The columns that two tables share, read as labels. */
typedef struct {
    job *job;
    data_table *tables[2];
    LIST(size_t) fields[2];
    label_dictionary labels;
    int64_t *cells[2]; /* For each table, row after row. */
    int side;          /* The table being read. */
    size_t *entries;   /* For each row of its file: the entry, from 1, or zero. */
    size_t last_row;
} shared_keys;

static bool read_keys(void *context, const record *record) {
    shared_keys *s = context;
    size_t width = s->fields[0].count, entry = s->entries[record->row];
    for (size_t k = 0; entry && k < width; k++) {
        size_t field = s->fields[s->side].items[k] + s->tables[s->side]->has_row_names;
        s->cells[s->side][(entry - 1) * width + k] =
            labels_add(s->job, &s->labels, field < record->count ? record->cells[field].text : "");
    }
    job_poll(s->job);
    return record->row < s->last_row;
}

/* Row numbers only repeat the positions, so they are no key. */
static void find_shared_fields(shared_keys *s) {
    const data_table *one = s->tables[0], *other = s->tables[1];
    for (size_t i = 0; i < one->header.count; i++) {
        const char *name = one->header.names[i];
        header_match best = *name ? header_best_match(&other->header, name) : MATCH_NONE;
        size_t k = 0;
        if (best && header_next_match(&other->header, name, best, &k) &&
            !header_is_row_numbers(s->job, one->input, &one->header, i) &&
            !header_is_row_numbers(s->job, other->input, &other->header, k)) {
            LIST_PUSH(s->job, s->fields[0], i);
            LIST_PUSH(s->job, s->fields[1], k);
        }
    }
}

static shared_keys find_keys(job *job, data_table *one, data_table *other) {
    shared_keys s = {job, .tables = {one, other}};
    find_shared_fields(&s);
    for (; s.side < 2 && s.fields[0].count; s.side++) {
        const data_table *table = s.tables[s.side];
        s.cells[s.side] = JOB_ARRAY(job, int64_t, table->row_count * s.fields[0].count);
        s.last_row = data_table_last_row(table);
        s.entries = JOB_ARRAY(job, size_t, s.last_row + 1);
        for (size_t i = 0; i < table->row_count; i++)
            s.entries[table->rows[i]] = i + 1;
        (void)records_scan(job, table->input, table->header.delimiter, read_keys, &s);
    }
    return s;
}

/* For each row of the first table, the entry of the second that has its key. Returns NULL unless
 * that pairs them one to one. */
static const size_t *find_partners(const shared_keys *s) {
    size_t width = s->fields[0].count, count = s->tables[0]->row_count;
    size_t *partners = JOB_ARRAY(s->job, size_t, count);
    bool *is_taken = JOB_ARRAY(s->job, bool, count);
    label_dictionary keys = {0};
    text key = {0};
    for (size_t i = 0; i < 2 * count; i++, key.length = 0) {
        int side = i >= count;
        size_t entry = side ? i - count : i;
        for (size_t k = 0; k < width; k++)
            text_append(s->job, &key, "%lld ", (long long)s->cells[side][entry * width + k]);
        size_t place = (size_t)labels_add(s->job, &keys, text_string(&key));
        if (side == 0 ? place != i : place >= count || is_taken[place])
            return NULL;
        is_taken[place] = side;
        partners[place] = entry;
    }
    return partners;
}

/* Returns NULL if the keys agree on every row. */
static const char *find_difference(const shared_keys *s) {
    size_t width = s->fields[0].count;
    for (size_t i = 0; i < s->tables[0]->row_count * width; i++) {
        if (s->cells[0][i] == s->cells[1][i])
            continue;
        const char *sides[2];
        for (int side = 0; side < 2; side++)
            sides[side] =
                job_format(s->job, "%s in row %u of %s",
                           cell_quoted(s->job, s->labels.labels.items[s->cells[side][i]]),
                           s->tables[side]->rows[i / width], s->tables[side]->input->name);
        return job_format(
            s->job, "the column %s has %s, and %s",
            cell_quoted(s->job, s->tables[0]->header.names[s->fields[0].items[i % width]]),
            sides[0], sides[1]);
    }
    return NULL;
}

/* Whether the binding pairs with a value that has no key, whose order would be in doubt. */
static bool meets_keyless_value(const binder *binder, const data_binding *binding) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++)
        if ((each->document || (each->table && is_loose(each->table))) && are_paired(each, binding))
            return true;
    return false;
}

/* A table cannot be reordered if it has already been paired with another, or if it supplies a
 * scalar, which may stand in its first row alone. */
static bool may_reorder(const binder *binder, const data_table *one, const data_table *other) {
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (each->table != one && each->table != other)
            continue;
        if (each->request.rows_coupled_at.source || meets_keyless_value(binder, each) ||
            (each->table == other && each->request.rank == 0))
            return false;
    }
    return !other->leader;
}

static void permute(job *job, void *items, size_t size, const size_t *sources, size_t count) {
    char *old = JOB_BLOCK(job, char, size *count);
    memcpy(old, items, size * count);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + size * i, old + size * sources[i], size);
    job_block_free(job, old);
}

/* The fit must keep the keys, so that its copies pair in the same way. */
static void reorder(const shared_keys *s, const size_t *partners) {
    data_table *table = s->tables[1];
    permute(s->job, table->rows, sizeof *table->rows, partners, table->row_count);
    for (size_t c = 0; c < table->columns.count; c++)
        permute(s->job, table->columns.items[c]->values, sizeof(cell_value), partners,
                table->row_count);
    for (int side = 0; side < 2; side++)
        for (size_t k = 0; k < s->fields[side].count; k++)
            use_note_field(s->job, s->tables[side], s->fields[side].items[k]);
}

/* Puts the second table in the first one's order, or says why it cannot. */
static const char *pair_rows(const binder *binder, data_table *one, data_table *other) {
    job *job = binder->job;
    if (one->shard_count || other->shard_count)
        return "--shard deals out the rows of only one\n" HOW_TO_MERGE ".";
    if (one->row_count != other->row_count)
        return job_format(job, "they have %zu and %zu rows\n" HOW_TO_MERGE ".", one->row_count,
                          other->row_count);
    shared_keys s = find_keys(job, one, other);
    const size_t *partners = find_partners(&s);
    const char *difference = find_difference(&s);
    if (difference && !(partners && may_reorder(binder, one, other)))
        return job_format(job, "%s\n" HOW_TO_MERGE "%s.", difference,
                          partners ? ", or sort both into the order that the model expects" : "");
    if (difference)
        reorder(&s, partners);
    other->leader = one->leader ? one->leader : one;
    return partners ? NULL
                    : "no column that both have tells their rows apart\n" HOW_TO_MERGE
                      ", or give both a key column, such as id.";
}

/* Two series may be unrelated. But the same keys in another order are the same rows, misplaced. */
static const char *find_shuffle(job *job, data_table *one, data_table *other) {
    if (one->row_count != other->row_count)
        return NULL;
    shared_keys s = find_keys(job, one, other);
    const char *difference = find_difference(&s);
    return difference && find_partners(&s)
               ? job_format(job, "%s\nSort both into the order that the model expects.", difference)
               : NULL;
}

static void pair_tables(const binder *binder, data_table *one, data_table *other) {
    const data_binding *pair[2];
    bool is_paired = find_pair(binder, one, other, pair);
    const char *fault =
        is_paired ? pair_rows(binder, one, other) : find_shuffle(binder->job, one, other);
    /* A fit's copies have lost any keys that were found to agree. */
    if (fault && !binder->files->options.is_saved)
        span_fail(binder->job, is_paired ? place_of(pair) : other->order_matters_at,
                  "'%s' and '%s' come from different tables, whose rows %s by position, but %s",
                  is_paired ? pair[0]->request.name : one->ordered_name,
                  is_paired ? pair[1]->request.name : other->ordered_name,
                  is_paired ? "would pair" : "are read", fault);
}

void binder_pair_tables(const binder *binder) {
    if (data_are_from_old_fit(&binder->files->options))
        return;
    LIST(data_table *) seen = {0};
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        bool is_new =
            has_rows(each) && each->table->order_matters_at.source && !is_loose(each->table);
        for (size_t i = 0; i < seen.count; i++)
            is_new &= seen.items[i] != each->table;
        for (size_t i = 0; is_new && i < seen.count; i++)
            pair_tables(binder, seen.items[i], each->table);
        if (is_new)
            LIST_PUSH(binder->job, seen, each->table);
    }
}
