/* C for a loop in lanes. Each stage is written twice: on whole vectors, and on single rounds for
 * those left over, which gives the same bits. */
#include "compiler/backend/native/stages.h"
#include "compiler/backend/native/writer.h"

#include <inttypes.h>

/* A processor follows only a few streams of memory by itself. When there are more, and they are too
 * long for its caches, each is fetched some rows ahead. */
enum { FEWEST_FETCHED_COLUMNS = 5, MOST_CACHED_SCALARS = 2 << 20, ROWS_AHEAD = 32 };
/* gcc takes cubic time to choose counters for a loop's addresses, and a strided access has one for
 * each lane. With more such accesses than this, it is not shown that they step evenly. */
enum { MOST_VISIBLE_STRIDES = 6 };

typedef struct {
    c_writer *w;
    staged_plan staged;
    size_t block_size;
    int stage;
    bool on_vectors, fetches_ahead, hides_strides;
    bool *is_present; /* By step: whether its value has a variable in this copy of the stage. */
} loop_writer;

static const lanes_step *step_at(const loop_writer *l, size_t position) {
    return &l->staged.plan.steps[position];
}

static const char *name_at(const loop_writer *l, size_t position) {
    return writer_name(l->w, step_at(l, position)->node);
}

static const char *vector_type(ir_type type) {
    return type == IR_REAL ? "reals" : "ints";
}

static const char *type_here(const loop_writer *l, ir_type type) {
    return l->on_vectors ? vector_type(type) : writer_type(type);
}

static const char *value_here(const loop_writer *l, const ir_node *node) {
    const char *name = writer_name(l->w, node);
    if (!l->on_vectors || lanes_varies(l->staged.plan.loop, node))
        return name;
    return job_format(l->w->job,
                      node->type == IR_REAL  ? "SPREAD_REAL(%s)"
                      : node->type == IR_INT ? "SPREAD_INT(%s)"
                                             : "SPREAD_INT(-(int64_t)%s)",
                      name);
}

/* The elements of an array that this round or vector of rounds has. */
static const char *elements(const loop_writer *l, ir_type type, const char *array, const char *at) {
    return l->on_vectors ? job_format(l->w->job, "*(%s *)(%s + %s)", vector_type(type), array, at)
                         : job_format(l->w->job, "%s[%s]", array, at);
}

static const char *suffixed(const loop_writer *l, size_t position, const char *suffix) {
    return job_format(l->w->job, "%s_%s", name_at(l, position), suffix);
}

static const char *in_block(const loop_writer *l, size_t position) {
    return elements(l, step_at(l, position)->node->type, suffixed(l, position, "block"), "j");
}

/* The element that one lane of a strided or indexed access names. */
static const char *lane_element(const loop_writer *l, size_t position, int lane) {
    job *job = l->w->job;
    const lanes_step *step = step_at(l, position);
    const char *base = suffixed(l, position, "at");
    if (step->pattern == PATTERN_STRIDED && l->on_vectors && l->hides_strides) {
        const char *stride = writer_name(l->w, step->stride);
        return job_format(job, "(%s + hidden * %s)[%d * %s]", base, stride, lane, stride);
    }
    if (step->pattern == PATTERN_STRIDED)
        return job_format(job, "%s[(start + j + %d) * %s]", base, lane,
                          writer_name(l->w, step->stride));
    ptrdiff_t source = step->sources[step->input_count - 1];
    if (source >= 0 && step_at(l, source)->kind == STEP_LOAD && l->staged.steps[source].is_repeated)
        return job_format(job, "%s[%s[start + j + %d]]", base, suffixed(l, source, "at"), lane);
    const char *place = writer_name(l->w, step->inputs[step->input_count - 1]);
    return l->on_vectors && source >= 0 ? job_format(job, "%s[%s[%d]]", base, place, lane)
                                        : job_format(job, "%s[%s]", base, place);
}

static const char *loaded(const loop_writer *l, size_t position) {
    ir_type type = step_at(l, position)->node->type;
    if (step_at(l, position)->pattern == PATTERN_CONTIGUOUS)
        return elements(l, type, suffixed(l, position, "at"), "start + j");
    if (!l->on_vectors)
        return lane_element(l, position, 0);
    if (step_at(l, position)->pattern == PATTERN_STRIDED &&
        ir_is_integer(step_at(l, position)->stride, -1) && type == IR_REAL)
        return job_format(l->w->job, "REVERSED(*(reals *)(%s - (start + j + WIDTH - 1)))",
                          suffixed(l, position, "at"));
    text lanes = {0};
    for (int lane = 0; lane < l->w->width; lane++)
        text_append(l->w->job, &lanes, "%s%s", lane ? ", " : "", lane_element(l, position, lane));
    return job_format(l->w->job, "(%s){%s}", vector_type(type), text_string(&lanes));
}

static const char *arithmetic(const loop_writer *l, ir_op op, const char *const *operands) {
    static const char *const patterns[IR_OP_COUNT] = {
#define VECTOR_OP(op, result, first, second, third, value) [IR_##op] = #value,
#include "compiler/backend/vector/vector_ops.def"
    };
    return l->on_vectors ? writer_fill_in(l->w, patterns[op], operands)
                         : writer_arithmetic(l->w, op, operands);
}

static const char *computed(const loop_writer *l, size_t position) {
    const lanes_step *step = step_at(l, position);
    if (step->kind == STEP_INDEX)
        return l->on_vectors ? "start + j + LANE_NUMBERS" : "start + j";
    if (step->kind == STEP_LOAD)
        return loaded(l, position);
    const char *operands[3];
    for (size_t i = 0; i < step->input_count; i++)
        operands[i] = value_here(l, step->inputs[i]);
    return arithmetic(l, step->node->op, operands);
}

static void define(loop_writer *l, size_t position, const char *value) {
    writer_line(l->w, "%s %s = %s;", type_here(l, step_at(l, position)->node->type),
                name_at(l, position), value);
    l->is_present[position] = true;
}

/* Defines the inputs that come from other stages. */
static void fetch_inputs(loop_writer *l, size_t position) {
    for (size_t k = 0; k <= step_at(l, position)->input_count; k++) {
        ptrdiff_t source = step_at(l, position)->sources[k];
        if (source < 0 || l->is_present[source])
            continue;
        if (l->staged.steps[source].is_repeated)
            define(l, source, computed(l, source));
        else
            define(l, source, in_block(l, source));
    }
}

static void keep_in_block(const loop_writer *l, size_t position) {
    bool needs_mask = !l->on_vectors && step_at(l, position)->node->type == IR_BOOL;
    if (l->staged.steps[position].block != NO_BLOCK)
        writer_line(l->w, "%s = %s%s;", in_block(l, position), needs_mask ? "-(int64_t)" : "",
                    name_at(l, position));
}

static void write_write(const loop_writer *l, size_t position) {
    const lanes_step *step = step_at(l, position);
    const char *sign = step->node->op == IR_STORE ? "=" : "+=";
    const char *value = value_here(l, step->inputs[0]);
    if (step->pattern == PATTERN_CONTIGUOUS)
        writer_line(l->w, "%s %s %s;",
                    elements(l, step->inputs[0]->type, suffixed(l, position, "at"), "start + j"),
                    sign, value);
    else if (!l->on_vectors)
        writer_line(l->w, "%s %s %s;", lane_element(l, position, 0), sign, value);
    else
        for (int lane = 0; lane < l->w->width; lane++)
            writer_line(l->w, "%s %s %s[%d];", lane_element(l, position, lane), sign, value, lane);
}

static void write_sum(const loop_writer *l, size_t position) {
    const lanes_step *step = step_at(l, position);
    const char *sum = suffixed(l, position, l->on_vectors ? "sum" : "parts[j % 8]");
    const char *first = value_here(l, step->inputs[0]);
    if (step->input_count == 1)
        writer_line(l->w, "%s += %s;", sum, first);
    else
        writer_line(
            l->w, "%s = %s;", sum,
            arithmetic(l, IR_FMA, (const char *[]){first, value_here(l, step->inputs[1]), sum}));
}

static void write_step(loop_writer *l, size_t position) {
    const lanes_step *step = step_at(l, position);
    fetch_inputs(l, position);
    if (step->kind == STEP_WRITE) {
        write_write(l, position);
    } else if (step->kind == STEP_SUM) {
        write_sum(l, position);
    } else if (step->kind == STEP_CHECK) {
        writer_line(l->w, l->on_vectors ? "held &= %s;" : "failed |= !%s;",
                    value_here(l, step->inputs[0]));
    } else {
        if (!l->is_present[position])
            define(l, position, computed(l, position));
        keep_in_block(l, position);
    }
}

static bool is_in_stage(const loop_writer *l, size_t position) {
    const staged_step *staged = &l->staged.steps[position];
    return staged->stage == l->stage && step_at(l, position)->kind != STEP_CALL &&
           (!staged->is_repeated || staged->block != NO_BLOCK);
}

static size_t next_in_stage(const loop_writer *l, size_t position) {
    while (position < l->staged.plan.count && !is_in_stage(l, position))
        position++;
    return position;
}

#define EACH_IN_STAGE(position, l, first, end)                                                     \
    for (size_t position = next_in_stage(l, first); position < (end);                              \
         position = next_in_stage(l, position + 1))

/* Writes the steps from here on that have the same need, and returns the position after them. */
static size_t write_needed(loop_writer *l, size_t first) {
    enum { FEWEST_SKIPPED_STEPS = 6 };
    const ir_node *need = step_at(l, first)->node->need;
    size_t end = first, count = 0;
    for (; end < l->staged.plan.count && step_at(l, end)->node->need == need; count++)
        end = next_in_stage(l, end + 1);
    if (!need || count < FEWEST_SKIPPED_STEPS) {
        EACH_IN_STAGE (position, l, first, end) {
            writer_place(l->w, step_at(l, position)->node);
            write_step(l, position);
        }
        return end;
    }
    EACH_IN_STAGE (position, l, first, end) {
        fetch_inputs(l, position);
        define(l, position, "{0}");
    }
    writer_line(l->w, l->on_vectors ? "if (TRUE_LANES(%s)) {" : "if (%s) {", value_here(l, need));
    EACH_IN_STAGE (position, l, first, end) {
        writer_line(l->w, "%s = %s;", name_at(l, position), computed(l, position));
        /* A need for a later stage must be false where it was skipped, or it would cause work. */
        if (step_at(l, position)->node->type != IR_BOOL)
            keep_in_block(l, position);
    }
    writer_line(l->w, "}");
    EACH_IN_STAGE (position, l, first, end)
        if (step_at(l, position)->node->type == IR_BOOL)
            keep_in_block(l, position);
    return end;
}

static bool is_column(const loop_writer *l, size_t position) {
    const lanes_step *step = step_at(l, position);
    return step->kind == STEP_LOAD && step->pattern == PATTERN_CONTIGUOUS &&
           step->node->operands[0]->op == IR_DATA;
}

static bool should_fetch_ahead(const loop_writer *l) {
    size_t columns = 0, scalars = 0;
    for (size_t position = 0; position < l->staged.plan.count; position++) {
        if (is_column(l, position)) {
            columns++;
            scalars += step_at(l, position)->node->operands[0]->detail.data->count;
        }
    }
    return columns >= FEWEST_FETCHED_COLUMNS && scalars > MOST_CACHED_SCALARS;
}

static void fetch_ahead(const loop_writer *l) {
    for (size_t position = 0; position < l->staged.plan.count; position++)
        if (is_column(l, position) && l->staged.steps[position].stage == l->stage)
            writer_line(l->w, "__builtin_prefetch(%s + start + j + %d);",
                        suffixed(l, position, "at"), ROWS_AHEAD);
}

static void write_rounds(loop_writer *l, bool on_vectors, const char *header) {
    l->on_vectors = on_vectors;
    l->is_present = JOB_ARRAY(l->w->job, bool, l->staged.plan.count);
    writer_line(l->w, "for (int64_t j = %s) {", header);
    if (on_vectors && l->fetches_ahead)
        fetch_ahead(l);
    if (on_vectors && l->hides_strides)
        writer_line(l->w, "int64_t hidden = start + j; __asm__(\"\" : \"+r\"(hidden));");
    for (size_t position = next_in_stage(l, 0); position < l->staged.plan.count;)
        position = write_needed(l, position);
    writer_line(l->w, "}");
}

static bool stage_has(const loop_writer *l, lanes_step_kind kind) {
    EACH_IN_STAGE (position, l, 0, l->staged.plan.count)
        if (step_at(l, position)->kind == kind)
            return true;
    return false;
}

/* Narrow vectors take the parts of the sums in turn, so that each sum needs only one register. */
static void write_summing_rounds(loop_writer *l) {
    size_t count = l->staged.plan.count;
    writer_line(l->w, "for (int64_t part = 0; part < 8; part += WIDTH) {");
    EACH_IN_STAGE (position, l, 0, count)
        if (step_at(l, position)->kind == STEP_SUM)
            writer_line(l->w, "reals %s_sum = *(reals *)(%s_parts + part);", name_at(l, position),
                        name_at(l, position));
    write_rounds(l, true, "part; j < whole; j += 8");
    EACH_IN_STAGE (position, l, 0, count)
        if (step_at(l, position)->kind == STEP_SUM)
            writer_line(l->w, "*(reals *)(%s_parts + part) = %s_sum;", name_at(l, position),
                        name_at(l, position));
    writer_line(l->w, "}");
}

static void write_vector_rounds(loop_writer *l) {
    bool has_checks = stage_has(l, STEP_CHECK);
    if (has_checks) {
        writer_line(l->w, "{");
        writer_line(l->w, "ints held = ~(ints){0};");
    }
    if (stage_has(l, STEP_SUM))
        write_summing_rounds(l);
    else
        write_rounds(l, true, "0; j < whole; j += WIDTH");
    if (has_checks) {
        writer_line(l->w, "failed |= TRUE_LANES(~held);");
        writer_line(l->w, "}");
    }
}

/* A block with a call's input. One that every round shares is filled just before the call. */
static const char *call_input(const loop_writer *l, size_t position, size_t k) {
    ptrdiff_t source = step_at(l, position)->sources[k];
    if (source >= 0)
        return suffixed(l, source, "block");
    const char *block = job_format(l->w->job, "(fixed + %" PRId64 ")",
                                   writer_reserve(l->w, (int64_t)l->block_size));
    writer_line(l->w, "for (int64_t j = 0; j < size; j += WIDTH)");
    writer_line(l->w, "    *(reals *)(%s + j) = SPREAD_REAL(%s);", block,
                writer_name(l->w, step_at(l, position)->inputs[k]));
    return block;
}

static void write_call(const loop_writer *l, size_t position) {
    c_writer *w = l->w;
    const lanes_step *step = step_at(l, position);
    const ir_node *node = step->node;
    ptrdiff_t need_source = step->sources[step->input_count];
    const char *need = need_source >= 0 ? suffixed(l, need_source, "block") : "0";
    text inputs = {0};
    for (size_t k = 0; k < step->input_count; k++)
        text_append(w->job, &inputs, "%s%s", k ? ", " : "", call_input(l, position, k));
    const char *start = node->need && need_source < 0
                            ? job_format(w->job, "if (%s) ", writer_name(w, node->need))
                            : "";
    if (node->op == IR_SPECIAL) {
        const char *call = writer_link_function(
            w, "void (*%s)(const void *, double *, double *const *, const int64_t *, int64_t)",
            "each_special", (void (*)(void))w->routines->special);
        const char *special = writer_link(w, "const void *%s", node->detail.special->name,
                                          (native_link){.pointer = node->detail.special});
        writer_line(w, "%s%s(%s, %s, (double *[]){%s}, %s, size);", start, call, special,
                    suffixed(l, position, "block"), text_string(&inputs), need);
        return;
    }
    const char *call = writer_link_function(
        w, "void (*%s)(double *, const double *, const double *, const int64_t *, int64_t)",
        job_format(w->job, "%s_%s", node->detail.is_pooled ? "pooled" : "each",
                   ir_ops[node->op].name),
        (void (*)(void))lanes_maths_for(w->routines, node));
    writer_line(w, "%s%s(%s, %s%s, %s, size);", start, call, suffixed(l, position, "block"),
                text_string(&inputs), step->input_count == 1 ? ", 0" : "", need);
}

static void write_stage(loop_writer *l) {
    const ir_node *count = l->staged.plan.loop->operands[0];
    if (next_in_stage(l, 0) == l->staged.plan.count) {
        /* Only calls. */
    } else if (l->stage == l->staged.stage_count - 1) {
        write_rounds(l, false, "0; j < size; j++");
    } else {
        if (count->high >= l->w->width)
            write_vector_rounds(l);
        if (!ir_is_constant(count) || count->low % l->w->width)
            write_rounds(l, false, "whole; j < size; j++");
    }
    for (size_t position = 0; position < l->staged.plan.count; position++)
        if (step_at(l, position)->kind == STEP_CALL && l->staged.steps[position].stage == l->stage)
            write_call(l, position);
}

static void declare_step(const loop_writer *l, size_t position) {
    c_writer *w = l->w;
    const lanes_step *step = step_at(l, position);
    const char *name = name_at(l, position);
    if (l->staged.steps[position].block != NO_BLOCK) {
        const char *type = step->node->type == IR_REAL ? "double" : "int64_t";
        writer_line(w, "%s *%s_block = (%s *)(fixed + %" PRId64 ");", type, name, type,
                    writer_reserve(w, (int64_t)l->block_size));
    }
    if (step->kind == STEP_LOAD || step->kind == STEP_WRITE) {
        const ir_node *buffer = step->node->operands[0];
        text offsets = {0};
        for (size_t i = 0; i < STEP_MOST_OFFSETS && step->offsets[i]; i++)
            text_append(w->job, &offsets, " + %s", writer_name(w, step->offsets[i]));
        writer_line(w, "%s%s *%s_at = %s%s;", step->kind == STEP_LOAD ? "const " : "",
                    writer_type(buffer->type), name, writer_name(w, buffer), text_string(&offsets));
    } else if (step->kind == STEP_SUM) {
        writer_line(w, "double *%s_parts = fixed + %" PRId64 ";", name, writer_reserve(w, LANES));
        writer_line(w, "CLEAR_PARTS(%s_parts);", name);
    }
}

/* Any failure is reported as the first check's; the user's message comes from a scalar replay. */
static void finish_loop(const loop_writer *l) {
    c_writer *w = l->w;
    bool has_failed = false;
    for (size_t position = 0; position < l->staged.plan.count; position++) {
        const ir_node *node = step_at(l, position)->node;
        if (step_at(l, position)->kind == STEP_SUM)
            writer_line(w, "%s[%s] += TOTAL(%s_parts);", writer_name(w, node->operands[0]),
                        writer_name(w, node->operands[1]), name_at(l, position));
        if (node->op == IR_CHECK && !has_failed)
            writer_line(w, "if (RARELY(failed)) return %s;", writer_perform(w, node, "0"));
        has_failed |= node->op == IR_CHECK;
    }
}

static bool has_many_strides(const loop_writer *l) {
    size_t count = 0;
    for (size_t position = 0; position < l->staged.plan.count; position++) {
        const lanes_step *step = step_at(l, position);
        count += (step->kind == STEP_LOAD || step->kind == STEP_WRITE) &&
                 step->pattern == PATTERN_STRIDED;
    }
    return count > MOST_VISIBLE_STRIDES;
}

void write_lanes(c_writer *w, const ir_node *loop) {
    loop_writer l = {w, .staged = stages_plan(w->job, loop, w->step_numbers)};
    l.block_size =
        lanes_block_size(loop, (size_t)l.staged.block_count + (size_t)l.staged.revisited_count);
    l.fetches_ahead = should_fetch_ahead(&l);
    l.hides_strides = has_many_strides(&l);
    const char *count = writer_name(w, loop->operands[0]);
    int64_t fixed_top = w->fixed_top;
    writer_line(w, loop->operands[0]->low > 0 ? "{" : "if (%s > 0) {", count);
    writer_line(w, "int failed = 0;");
    for (size_t position = 0; position < l.staged.plan.count; position++)
        declare_step(&l, position);
    if (loop->operands[0]->high <= (int64_t)l.block_size) {
        writer_line(w, "{");
        writer_line(w, "const int64_t start = 0, size = %s, whole = size & -WIDTH;", count);
    } else {
        writer_line(w, "for (int64_t start = 0; start < %s; start += %zu) {", count, l.block_size);
        writer_line(w, "int64_t size = %s - start < %zu ? %s - start : %zu, whole = size & -WIDTH;",
                    count, l.block_size, count, l.block_size);
    }
    for (l.stage = 0; l.stage < l.staged.stage_count; l.stage++)
        write_stage(&l);
    writer_poll(w, loop);
    writer_line(w, "}");
    finish_loop(&l);
    writer_line(w, "}");
    w->fixed_top = fixed_top;
}
