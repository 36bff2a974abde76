/* The whole text, and the top level of each function. A C compiler slows down sharply on a long
 * function, so a long one is cut into parts, which hand values on through the fixed memory. */
#include "compiler/backend/native/writer.h"

#include <inttypes.h>

_Static_assert(sizeof(void *) == sizeof(native_link), "the table of links has no padding");

enum { PART_COST = 700 };

static const char VECTOR_TEXT[] = {
#include "vector_text.inc"
    0};

static const char COMMON_TEXT[] =
    "#define RARELY(x) __builtin_expect(!!(x), 0)\n"
    "#define CLEAR_PARTS(parts) \\\n"
    "    for (int part = 0; part < 8; part += WIDTH) *(reals *)(parts + part) = (reals){0}\n"
    "#define REVERSED_LANE(lane) forward_[WIDTH - 1 - lane]\n"
    "#define REVERSED(x) ({ reals forward_ = x; (reals){EACH_LANE(REVERSED_LANE)}; })\n"
    "\n"
    "union value { int64_t integer; double real; void *pointer; };\n"
    "struct machine { union value *tape_top, *tape_end; const volatile _Bool *interrupt; };\n";

typedef struct {
    c_writer *w;
    int64_t next_slot;
    size_t part;
    size_t *last_part, *declared_in; /* By node id. Parts count from 1. */
} function_splitter;

static const ir_node *used_by(const ir_node *node, size_t i) {
    return i < node->operand_count ? node->operands[i] : node->need;
}

static void note_uses(void *context, ir_node *node) {
    function_splitter *s = context;
    for (size_t i = 0; i <= node->operand_count; i++)
        if (used_by(node, i))
            s->last_part[used_by(node, i)->id] = s->part;
}

static void declare_again(void *context, ir_node *node) {
    function_splitter *s = context;
    for (size_t i = 0; i <= node->operand_count; i++) {
        const ir_node *used = used_by(node, i);
        if (used && s->w->declarations[used->id] && s->declared_in[used->id] != s->part) {
            s->declared_in[used->id] = s->part;
            writer_line(s->w, "%s", s->w->declarations[used->id]);
        }
    }
}

static void hand_on(function_splitter *s, const ir_node *node) {
    c_writer *w = s->w;
    s->declared_in[node->id] = s->part;
    if (!w->outlives_part[node->id] || w->declarations[node->id])
        return;
    if (s->next_slot % LANES == 0)
        s->next_slot = writer_reserve(w, LANES);
    const char *place = job_format(w->job, "((union value *)fixed)[%" PRId64 "].%s", s->next_slot++,
                                   writer_member(node));
    writer_line(w, "%s = %s;", place, writer_name(w, node));
    w->declarations[node->id] =
        job_format(w->job, "%s %s%s = %s;", writer_type(node->type), ir_is_buffer(node) ? "*" : "",
                   writer_name(w, node), place);
}

/* A value is fetched just before its first use and saved as soon as it is made, so few are live at
 * once. Nodes with the same need stay together. */
static void write_part(function_splitter *s, ir_node *const *nodes, size_t count) {
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && nodes[first]->need && nodes[end]->need == nodes[first]->need)
            end++;
        for (size_t i = first; i < end; i++) {
            s->w->outlives_part[nodes[i]->id] = s->last_part[nodes[i]->id] > s->part;
            ir_walk_node(nodes[i], declare_again, s);
        }
        write_nodes(s->w, nodes + first, end - first);
        for (size_t i = first; i < end; i++)
            hand_on(s, nodes[i]);
    }
}

static size_t part_length(const c_writer *w, size_t first) {
    const ir_nodes *nodes = &w->function->body->nodes;
    double cost = 0;
    size_t end = first;
    while (end < nodes->count && (end == first || cost < PART_COST))
        cost += budget_cost(w->budgeted, nodes->items[end++]);
    return end - first;
}

/* Buffers never alias, and only parameters can tell that to a C compiler. */
static void begin_part(c_writer *w, size_t routine, size_t part, bool is_alone) {
    text parameters = {0};
    for (size_t i = 0; i < w->function->argument_count; i++)
        text_append(w->job, &parameters, ",\n        %s *restrict %s",
                    writer_type(w->function->arguments[i].type),
                    writer_name(w, &(ir_node){.op = IR_ARGUMENT, .detail.number = i}));
    writer_line(w,
                "\n%sstatic int part_%zu_%zu(const struct known *restrict known,\n"
                "        struct machine *restrict machine, double *restrict fixed%s) {",
                is_alone ? "" : "__attribute__((noinline))\n", routine, part,
                text_string(&parameters));
}

/* Returns how many there are. */
static size_t write_parts(c_writer *w, size_t routine) {
    const ir_nodes *nodes = &w->function->body->nodes;
    function_splitter s = {w, 0, 0, JOB_ARRAY(w->job, size_t, w->function->node_count),
                           JOB_ARRAY(w->job, size_t, w->function->node_count)};
    for (size_t i = 0; i < nodes->count;) {
        s.part++;
        for (size_t end = i + part_length(w, i); i < end; i++)
            ir_walk_node(nodes->items[i], note_uses, &s);
    }
    size_t part_count = s.part, first = 0;
    for (s.part = 1; s.part <= part_count; s.part++) {
        size_t length = part_length(w, first);
        begin_part(w, routine, s.part, part_count == 1);
        write_part(&s, nodes->items + first, length);
        writer_line(w, "return 0;");
        writer_line(w, "}");
        first += length;
    }
    return part_count;
}

static void write_function(c_writer *w, size_t routine) {
    size_t node_count = w->function->node_count;
    w->names = JOB_ARRAY(w->job, const char *, node_count);
    w->declarations = JOB_ARRAY(w->job, const char *, node_count);
    w->outlives_part = JOB_ARRAY(w->job, bool, node_count);
    w->step_numbers = JOB_ARRAY(w->job, uint32_t, node_count);
    w->fixed_top = w->fixed_count = w->local_count = 0;
    size_t part_count = write_parts(w, routine);

    text arguments = {0};
    for (size_t i = 0; i < w->function->argument_count; i++)
        text_append(w->job, &arguments, ", arguments[%zu]", i);
    writer_line(w,
                "\nstatic int entry_%zu(const struct known *known, struct machine *machine,\n"
                "        void *const *arguments) {",
                routine);
    if (w->fixed_count)
        writer_line(w, "double *fixed = known->take(machine, %" PRId64 ");", w->fixed_count);
    writer_line(w, w->fixed_count ? "int status = fixed ? 0 : FATAL;" : "int status = 0;");
    for (size_t part = 1; part <= part_count; part++)
        writer_line(w, "if (!status) status = part_%zu_%zu(known, machine, %s%s);", routine, part,
                    w->fixed_count ? "fixed" : "0", text_string(&arguments));
    writer_line(w, "return status;");
    writer_line(w, "}");
}

native_source native_generate(job *job, const ir_program *program, const lanes_routines *routines,
                              int width) {
    c_writer w = {.job = job, .routines = routines, .width = width};
    writer_link_function(&w, "void *(*%s)(struct machine *, int64_t)", "take",
                         (void (*)(void))machine_take);
    const budgeted_function *functions = budget_choose(job, program);
    text entries = {0}, whole = {0};
    bool lacks_derivative = false;
    for (size_t i = 0; i < machine_routine_count(program); i++) {
        w.budgeted = &functions[i];
        w.function = functions[i].function;
        text_append(job, &entries, w.function ? "entry_%zu, " : "0, ", i);
        if (w.function)
            write_function(&w, i);
        bool is_derivative = i % 2 || program->entries.items[i / 2].caller % 2;
        lacks_derivative |= is_derivative && machine_routine(program, i) && !w.function;
    }
    text_append(job, &whole,
                "/* Generated by mcmcc " MCMCC_VERSION ". */\n#define WIDTH %d\n\n%s\n"
                "#define FATAL %d\n%s\n/* Filled in when this code is loaded. */\n"
                "struct known {\n%s};\n%s\nvoid *const " NATIVE_ENTRIES "[] = {%s0};\n",
                width, VECTOR_TEXT, RUN_FATAL, COMMON_TEXT, text_string(&w.members),
                text_string(&w.body), text_string(&entries));
    return (native_source){text_string(&whole), w.links.items, lacks_derivative};
}
