#include "runtime/draws/stan_csv.h"

#include "base/files.h"
#include "base/list.h"
#include "base/number.h"
#include "base/parallel.h"
#include "base/printable.h"
#include "base/text.h"
#include "runtime/data/cell.h"
#include "runtime/data/labels.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A file is read a piece at a time, and threads share out the rows of each batch. */
enum { PIECE_BYTES = 1 << 20, BATCH_VALUES = 1 << 19, TASK_VALUES = 1 << 12 };
#define IGNORED_FIELD SIZE_MAX

typedef struct {
    const char *begin, *end;
} text_range;

typedef struct {
    text_range text;
    size_t line;
} pending_row;

typedef struct {
    job *job;
    draws *draws;
    const char *first_path;
    LIST(const char *) names; /* Every column of the first file. */
    size_t *fields;           /* Where each goes in a row. */
    size_t threads;
    bool takes_all_rows; /* Of any method, so the comments do not matter. */

    char *bytes;
    size_t byte_capacity;
    LIST(pending_row) pending;
    double *batch; /* Their values. */
    atomic_bool has_fault;
} stan_csv_reader;

typedef struct {
    const char *path;
    size_t chain, line;
    long samples, warmup, thin;
    bool saves_warmup, has_header, metric_follows;
    size_t row_count, skipped;
} chain_file;

static text_range trim(text_range text, const char *padding) {
    while (text.begin < text.end && *text.begin && strchr(padding, *text.begin))
        text.begin++;
    while (text.begin < text.end && text.end[-1] && strchr(padding, text.end[-1]))
        text.end--;
    return text;
}

/* Takes the next field off a line. After the last one, the line begins past its end. */
static text_range take_field(text_range *line) {
    const char *comma = memchr(line->begin, ',', (size_t)(line->end - line->begin));
    text_range field = {line->begin, comma ? comma : line->end};
    line->begin = field.end + 1;
    return trim(field, " \t\"");
}

static size_t count_fields(text_range line) {
    size_t count = 1;
    for (const char *c = line.begin; c < line.end; c++)
        count += *c == ',';
    return count;
}

/* The text after "key = ", or NULL if the comment sets something else. */
static const char *setting(text_range comment, const char *key) {
    size_t length = strlen(key);
    if (strncmp(comment.begin, key, length) != 0)
        return NULL;
    const char *equals = comment.begin + length + strspn(comment.begin + length, " ");
    return *equals == '=' ? equals + 1 + strspn(equals + 1, " ") : NULL;
}

static void read_count(text_range comment, const char *key, long *count) {
    const char *value = setting(comment, key);
    if (value)
        *count = MAX(strtol(value, NULL, 10), 0);
}

static void read_doubt(draws *draws, text_range comment) {
    job *job = draws->job;
    const char *doubt = setting(comment, STAN_CSV_DOUBT);
    const char *advice = setting(comment, STAN_CSV_ADVICE);
    if (doubt && doubt < comment.end) {
        char *message = job_string(job, doubt, (size_t)(comment.end - doubt));
        const char *cause = strsep(&message, ":");
        if (message)
            LIST_PUSH(job, draws->doubts, (draws_doubt){cause, message + (*message == ' '), ""});
    } else if (advice && advice < comment.end && draws->doubts.count) {
        draws->doubts.items[draws->doubts.count - 1].advice =
            job_string(job, advice, (size_t)(comment.end - advice));
    }
}

static void read_seconds(text_range comment, const char *phase, double *seconds) {
    const char *end =
        memmem(comment.begin, (size_t)(comment.end - comment.begin), phase, strlen(phase));
    const char *begin = end;
    while (end && begin > comment.begin && begin[-1] != ' ')
        begin--;
    if (end)
        number_read(begin, end, seconds);
}

static void read_comment(stan_csv_reader *reader, chain_file *file, text_range comment) {
    if (reader->takes_all_rows)
        return;
    draws_chain *chain = &reader->draws->chains[file->chain];
    read_seconds(comment, " seconds (Warm-up)", &chain->warmup_seconds);
    read_seconds(comment, " seconds (Sampling)", &chain->sampling_seconds);
    read_doubt(reader->draws, comment);
    if (file->metric_follows && comment.begin < comment.end)
        reader->draws->dimension = count_fields(comment);
    file->metric_follows = memmem(comment.begin, (size_t)(comment.end - comment.begin),
                                  "inverse mass matrix", strlen("inverse mass matrix"));
    const char *method = setting(comment, "method"), *saves = setting(comment, "save_warmup");
    if (method && strncmp(method, "sample", strlen("sample")) != 0)
        job_fail(reader->job, "%s:%zu: error: these are not MCMC draws: the method is not 'sample'",
                 file->path, file->line);
    if (saves)
        file->saves_warmup = *saves == '1' || *saves == 't';
    /* This algorithm has no warm-up, whatever the header says. */
    const char *algorithm = setting(comment, "algorithm");
    if (algorithm && strncmp(algorithm, "fixed_param", strlen("fixed_param")) == 0)
        file->warmup = 0;
    long max_depth = reader->draws->max_depth;
    read_count(comment, "max_depth", &max_depth);
    reader->draws->max_depth = (int)MIN(max_depth, INT16_MAX);
    read_count(comment, "num_samples", &file->samples);
    read_count(comment, "num_warmup", &file->warmup);
    read_count(comment, "thin", &file->thin);
}

static size_t thinned(const chain_file *file, long iterations) {
    size_t thin = (size_t)MAX(file->thin, 1);
    return ((size_t)iterations + thin - 1) / thin;
}

/* "m.1.2" belongs to m, and is shown as m[1, 2]. So does "m.1.2.real". A dot before anything
 * else is part of the name. */
static size_t variable_name_length(const char *name) {
    const char *last = strrchr(name, '.');
    bool is_part =
        last && last > name &&
        text_place(last + 1, complex_parts.labels, complex_parts.count) < complex_parts.count;
    size_t length = is_part ? (size_t)(last - name) : strlen(name);
    for (size_t i = length; i-- > 1 && strchr(".0123456789", name[i]);)
        if (name[i] == '.')
            length = i;
    return length;
}

static const char *label_of(job *job, const char *name, size_t length) {
    if (!name[length])
        return name;
    text label = {0};
    text_append(job, &label, "%.*s", (int)length, name);
    for (const char *dot = name + length; *dot; dot += 1 + strcspn(dot + 1, "."))
        text_append(job, &label, "%s%.*s", dot == name + length ? "[" : ", ",
                    (int)strcspn(dot + 1, "."), dot + 1);
    return job_format(job, "%s]", label.characters);
}

static size_t add_column(draws *draws, const char *name) {
    size_t length = variable_name_length(name);
    const char *last =
        draws->variable_count ? draws->variables[draws->variable_count - 1].name : "";
    if (strlen(last) != length || strncmp(last, name, length) != 0)
        draws->variables[draws->variable_count++] =
            (draws_variable){.name = job_string(draws->job, name, length),
                             .first_column = draws->column_count,
                             .is_saved = true,
                             .lower = -INFINITY,
                             .upper = INFINITY};
    draws->variables[draws->variable_count - 1].column_count++;
    draws->columns[draws->column_count] =
        (draws_column){name, label_of(draws->job, name, length), draws->variable_count - 1};
    return STAT_COUNT + draws->column_count++;
}

/* Parameters come first, and have at least as many columns as the metric has elements. */
static void guess_roles(draws *draws) {
    for (size_t v = 0; v < draws->variable_count; v++)
        if (draws->dimension && draws->variables[v].first_column >= draws->dimension)
            draws->variables[v].role = ROLE_GENERATED;
}

void stan_csv_name_columns(draws *draws, const char *const *names, size_t count) {
    draws->columns = JOB_ARRAY(draws->job, draws_column, count);
    draws->variables = JOB_ARRAY(draws->job, draws_variable, count);
    for (size_t k = 0; k < count; k++)
        add_column(draws, names[k]);
    guess_roles(draws);
}

static size_t field_for(draws *draws, const char *name) {
    for (size_t stat = 0; stat < STAT_COUNT; stat++)
        if (strcmp(name, draws_stat_names[stat]) == 0)
            return stat;
    size_t length = strlen(name);
    /* R and pandas leave their column of row numbers unnamed. */
    if (length == 0 || (length > 2 && strcmp(name + length - 2, "__") == 0))
        return IGNORED_FIELD;
    return add_column(draws, name);
}

static void read_first_header(stan_csv_reader *reader, const chain_file *file, text_range line) {
    job *job = reader->job;
    size_t count = count_fields(line);
    reader->draws->columns = JOB_ARRAY(job, draws_column, count);
    reader->draws->variables = JOB_ARRAY(job, draws_variable, count);
    reader->fields = JOB_ARRAY(job, size_t, count);
    bool has_lp = reader->takes_all_rows;
    for (size_t k = 0; k < count; k++) {
        text_range name = take_field(&line);
        LIST_PUSH(job, reader->names, job_string(job, name.begin, (size_t)(name.end - name.begin)));
        reader->fields[k] = field_for(reader->draws, reader->names.items[k]);
        has_lp |= reader->fields[k] == STAT_LP;
    }
    const char *ending = strrchr(file->path, '.');
    if (!has_lp && ending && (strcmp(ending, ".model") == 0 || strcmp(ending, ".stan") == 0))
        job_fail(job,
                 "%s: error: this is a model, not its draws\nName the folder that 'mcmcc fit' "
                 "writes for it.",
                 file->path);
    if (!has_lp)
        job_fail(job,
                 "%s:%zu: error: this is not a Stan CSV file: its first line that is not a comment "
                 "must name the columns, lp__ among them, with commas between",
                 file->path, file->line);
    label_dictionary seen = {0};
    for (const char **name = reader->names.items; name < reader->names.items + count; name++) {
        int64_t fresh = (int64_t)seen.labels.count;
        if (**name && labels_add(job, &seen, *name) != fresh)
            job_fail(job, "%s:%zu: error: two columns are named '%s'", file->path, file->line,
                     *name);
    }
}

static void check_header(const stan_csv_reader *reader, const chain_file *file, text_range line) {
    bool is_same = count_fields(line) == reader->names.count;
    for (size_t k = 0; is_same && k < reader->names.count; k++) {
        text_range name = take_field(&line);
        size_t length = (size_t)(name.end - name.begin);
        is_same = strlen(reader->names.items[k]) == length &&
                  memcmp(reader->names.items[k], name.begin, length) == 0;
    }
    if (!is_same)
        job_fail(reader->job,
                 "%s:%zu: error: the columns differ from those of %s, so these are not chains of "
                 "one fit",
                 file->path, file->line, reader->first_path);
}

/* Returns the first field that is not a number, or the count of the fields. */
static size_t parse_row(const stan_csv_reader *reader, text_range line, double *row,
                        text_range *field) {
    for (size_t stat = 0; stat < STAT_COUNT; stat++)
        row[stat] = NAN;
    size_t k = 0;
    for (; k < reader->names.count && line.begin <= line.end; k++) {
        double ignored,
            *value = reader->fields[k] == IGNORED_FIELD ? &ignored : &row[reader->fields[k]];
        const char *end = number_read(line.begin, line.end, value);
        if (end > line.begin && *end == ',') {
            line.begin = end + 1;
            continue;
        }
        *field = take_field(&line);
        const char *digits = field->begin + (*field->begin == '+');
        if (value != &ignored &&
            (digits >= field->end || number_read(digits, field->end, value) != field->end))
            return k;
    }
    return k + (line.begin <= line.end);
}

static void check_row(const stan_csv_reader *reader, const chain_file *file, pending_row row) {
    job *job = reader->job;
    size_t count = count_fields(row.text);
    if (count != reader->names.count)
        job_fail(job, "%s:%zu: error: the row has %s, but the header names %zu columns", file->path,
                 row.line, printable_amount(job, count, "value"), reader->names.count);
    text_range field = row.text;
    size_t k = parse_row(reader, row.text, reader->batch, &field);
    if (k < count)
        job_fail(job, "%s:%zu: error: %s in column '%s' is not a number", file->path, row.line,
                 cell_quoted(job, job_string(job, field.begin, (size_t)(field.end - field.begin))),
                 reader->names.items[k]);
}

static size_t rows_of_task(const stan_csv_reader *reader) {
    return TASK_VALUES / draws_width(reader->draws) + 1;
}

static size_t rows_of_batch(const stan_csv_reader *reader) {
    return MAX(BATCH_VALUES / draws_width(reader->draws), 1);
}

static void parse_rows(void *context, size_t index, size_t worker) {
    (void)worker;
    stan_csv_reader *reader = context;
    size_t count = rows_of_task(reader), width = draws_width(reader->draws);
    text_range field;
    for (size_t i = index * count; i < MIN((index + 1) * count, reader->pending.count); i++)
        if (parse_row(reader, reader->pending.items[i].text, reader->batch + i * width, &field) !=
            reader->names.count)
            reader->has_fault = true;
}

/* The first file sets the length. The rows of another beyond it are only counted. */
static void read_pending(stan_csv_reader *reader, chain_file *file) {
    draws *draws = reader->draws;
    size_t count = reader->pending.count, width = draws_width(draws);
    if (count == 0)
        return;
    if (!reader->batch)
        reader->batch = JOB_BLOCK(reader->job, double, rows_of_batch(reader) * width);
    parallel_run((count - 1) / rows_of_task(reader) + 1, reader->threads, parse_rows, reader);
    for (size_t i = 0; i < count && reader->has_fault; i++)
        check_row(reader, file, reader->pending.items[i]);
    if (file->chain == 0)
        draws_resize(draws, file->row_count + count);
    for (size_t i = 0; i < count; i++, file->row_count++)
        if (file->row_count < draws->length)
            memcpy(draws_place_row(draws, file->chain, file->row_count), reader->batch + i * width,
                   width * sizeof(double));
    reader->pending.count = 0;
    draws_check(draws);
}

static void read_line(stan_csv_reader *reader, chain_file *file, text_range line) {
    text_range content = trim(line, " \t,\"");
    if (content.begin == content.end)
        return;
    /* A row may start with a spreadsheet's error value, such as #NUM!. */
    bool is_row = file->has_header && content.begin[1] != ' ' &&
                  memchr(content.begin, ',', (size_t)(content.end - content.begin));
    if (*content.begin == '#' && !is_row) {
        read_comment(reader, file, trim(content, "# "));
    } else if (!file->has_header) {
        if (reader->names.count)
            check_header(reader, file, line);
        else
            read_first_header(reader, file, line);
        file->has_header = true;
    } else if (file->saves_warmup && file->skipped < thinned(file, file->warmup)) {
        file->skipped++;
    } else {
        LIST_PUSH(reader->job, reader->pending, (pending_row){line, file->line});
        if (reader->pending.count == rows_of_batch(reader))
            read_pending(reader, file);
    }
}

/* Returns where the first unfinished line begins. A return at the very end may be half of a pair.
 */
static const char *read_lines(stan_csv_reader *reader, chain_file *file, const char *next,
                              const char *end, bool is_last) {
    while (next < end) {
        text_range line = {next, next + strcspn(next, "\r\n")};
        if (line.end < end && !*line.end)
            job_fail(reader->job, "%s: error: this is not a Stan CSV file: it is not UTF-8 text",
                     file->path);
        if (!is_last && line.end + 1 >= end)
            break;
        file->line++;
        /* A run that was killed may have stopped inside a number, which would read as another. */
        if (line.end == end && file->has_header &&
            file->row_count + reader->pending.count + 1 < thinned(file, file->samples))
            break;
        read_line(reader, file, line);
        next = line.end + (*line.end == '\r');
        next += *next == '\n';
    }
    read_pending(reader, file);
    return next;
}

static void read_pieces(stan_csv_reader *reader, chain_file *file) {
    const char *mark = "\xEF\xBB\xBF";
    FILE *stream = files_own(reader->job, fopen(file->path, "rbe"), file->path);
    for (size_t held = 0; !ferror(stream);) {
        /* Several lines must fit, for the threads to share. */
        if (held >= reader->byte_capacity / 4) {
            reader->byte_capacity = MAX(2 * reader->byte_capacity, PIECE_BYTES);
            reader->bytes =
                job_block_resize(reader->job, reader->bytes, reader->byte_capacity + 1, 1);
        }
        held += fread(reader->bytes + held, 1, reader->byte_capacity - held, stream);
        char *bytes = reader->bytes;
        bytes[held] = '\0';
        bool is_marked = file->line == 0 && strncmp(bytes, mark, strlen(mark)) == 0;
        const char *rest =
            read_lines(reader, file, bytes + is_marked * strlen(mark), bytes + held, feof(stream));
        if (feof(stream)) {
            job_release(reader->job, stream);
            return;
        }
        held -= (size_t)(rest - bytes);
        memmove(bytes, rest, held);
    }
    files_fail_to_read(reader->job, file->path);
}

static chain_file read_chain(stan_csv_reader *reader, const char *path, size_t chain) {
    job *job = reader->job;
    chain_file file = {.path = path, .chain = chain};
    read_pieces(reader, &file);
    if (file.row_count == 0)
        job_fail(job, "%s: error: the file holds no draws", path);
    if (file.samples && file.row_count != thinned(&file, file.samples))
        job_warn(job,
                 "%s: warning: the file holds %zu draws, but its header promises %zu; the run was "
                 "cut short, or the file was edited",
                 path, file.row_count, thinned(&file, file.samples));
    return file;
}

static draws *read_files(job *job, const char *const *paths, size_t count, size_t threads,
                         bool takes_all_rows) {
    draws *read = JOB_NEW(job, draws);
    *read = (draws){.job = job, .chain_count = count, .chains = JOB_ARRAY(job, draws_chain, count)};
    stan_csv_reader *reading = JOB_NEW(job, stan_csv_reader);
    *reading = (stan_csv_reader){.job = job,
                                 .draws = read,
                                 .first_path = paths[0],
                                 .threads = threads,
                                 .takes_all_rows = takes_all_rows};
    for (size_t c = 0; c < count; c++) {
        chain_file file = read_chain(reading, paths[c], c);
        if (file.row_count != read->length)
            job_fail(job,
                     "%s: error: the file holds %zu draws, but %s holds %zu; chains must be of one "
                     "length",
                     paths[c], file.row_count, paths[0], read->length);
    }
    job_block_free(job, reading->bytes);
    job_block_free(job, reading->batch);
    guess_roles(read);
    return read;
}

draws *stan_csv_read(job *job, const char *const *paths, size_t count, size_t threads) {
    return read_files(job, paths, count, threads, false);
}

draws *stan_csv_read_rows(job *job, const char *path) {
    return read_files(job, &path, 1, 1, true);
}
