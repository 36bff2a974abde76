/* The optimiser's pipeline: the passes, in order. */
#include "base/printable.h"
#include "compiler/ir/cost.h"
#include "compiler/passes/lanes/lanes.h"
#include "compiler/passes/pass.h"
#include "compiler/passes/threads/threads.h"

#include <assert.h>
#include <string.h>

/* In operations. Generated quantities that take so many cost a fit about a tenth of a second. */
#define LEAST_COSTLY 1e5

typedef struct {
    const char *name;
    pass *run;
    enum {
        ALWAYS,
        OPTIONAL,
        WHEN_HOT,    /* Needs valid data, and pays only in a function that has a derivative. */
        WHEN_COSTLY, /* The same, or in any function that takes long. */
    } when;
} pipeline_step;

/* These make a function's final form, from which its derivative is made. */
static const pipeline_step shaping[] = {
    {"running-sum", pass_running_sum, ALWAYS},
    {"prune", pass_prune, ALWAYS},
    {"sift", pass_sift, OPTIONAL},
    {"promote", pass_promote, OPTIONAL},
    {"repeats", pass_repeats, WHEN_HOT},
    {"stage", pass_stage, OPTIONAL},
    {"products", pass_products, WHEN_HOT},
    {"sums", pass_sums, WHEN_HOT},
    {"hoist", pass_hoist, OPTIONAL},
    {"prefix", pass_prefix, OPTIONAL},
    {"specialise", pass_specialise, WHEN_HOT},
    {"unroll", pass_unroll, OPTIONAL},
    {"pick", pass_pick, WHEN_HOT},
    {"promote", pass_promote, OPTIONAL},
    {"powers", pass_powers, WHEN_HOT},
    {"tabulate", pass_tabulate, OPTIONAL},
    {"flatten", pass_flatten, WHEN_HOT},
    {"forward", pass_forward, WHEN_HOT},
    {"split", pass_split, WHEN_HOT},
    {"relax", pass_relax, WHEN_HOT},
    {"sums", pass_sums, WHEN_HOT},
    {"tabulate", pass_tabulate, WHEN_HOT},
    {"fuse", pass_fuse, WHEN_HOT},
    {"squares", pass_squares, WHEN_HOT},
    {"collapse", pass_collapse, WHEN_HOT},
    {"rounds", pass_rounds, WHEN_HOT},
    {"factor", pass_factor, WHEN_COSTLY},
    {"fuse", pass_fuse, WHEN_HOT},
    {"relax", pass_relax, WHEN_HOT},
};

static const pipeline_step deriving[] = {
    {"differentiate", pass_differentiate, ALWAYS},
    {"sums", pass_sums, OPTIONAL},
    {"relax", pass_relax, OPTIONAL},
};

/* These prepare a function or a derivative for the engines. */
static const pipeline_step finishing[] = {
    {"strip", pass_strip, OPTIONAL},        {"unfill", pass_unfill, OPTIONAL},
    {"threads", threads_cut, WHEN_HOT},     {"lanes", lanes_mark, OPTIONAL},
    {"pool", lanes_pool, OPTIONAL},         {"carry", lanes_carry, OPTIONAL},
    {"contract", lanes_contract, OPTIONAL}, {"demand", lanes_demand, OPTIONAL},
};

static name_list list_names(job *job, bool only_optional) {
    const pipeline_step *const lists[] = {shaping, deriving, finishing};
    const size_t counts[] = {COUNT_OF(shaping), COUNT_OF(deriving), COUNT_OF(finishing)};
    name_list found = {0};
    if (!only_optional)
        LIST_PUSH(job, found, "lower");
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const pipeline_step *s = lists[i]; s < lists[i] + counts[i]; s++)
            if (!(only_optional && s->when == ALWAYS) && !text_is_among(s->name, found))
                LIST_PUSH(job, found, s->name);
    if (!only_optional)
        LIST_PUSH(job, found, "final");
    return found;
}

const char *const *passes_optional(job *job, size_t *count) {
    name_list found = list_names(job, true);
    *count = found.count;
    return found.items;
}

static void require_pass(job *job, const char *name) {
    name_list all = list_names(job, false);
    if (!text_is_among(name, all))
        job_fail(job, "error: there is no pass '%s'; the passes are %s", name, text_join(job, all));
}

void pass_note_reduction(optimiser *o, span where, size_t rows, size_t fewer, const char *thing) {
    const char *words = job_format(o->job, "%s rows reduced to %s", printable_count(o->job, rows),
                                   printable_amount(o->job, fewer, thing));
    LIST_PUSH(o->job, o->session->findings, (finding){where, words});
}

static void dump_if_asked(optimiser *o, const char *name, const ir_function *function) {
    if (!o->session->dumped || strcmp(o->session->dumped, name) != 0)
        return;
    text_append(o->job, &o->session->dump, "// after %s\n", name);
    ir_print(o->job, &o->session->dump, function);
}

/* Each pass allocates its nodes in its own pool. `held` is the pool of the input function, and is
 * freed once the pass has made a new one. */
static const ir_function *run_pass(optimiser *o, pass *run, const ir_function *function,
                                   job_pool *held) {
    job_pool *own = JOB_NEW(o->job, job_pool), *outer = job_use_pool(o->job, own);
    uint32_t node_count = function->node_count;
    const ir_function *result = run(o, function);
    job_use_pool(o->job, outer);
    if (result != function) {
        job_empty_pool(o->job, held);
        *held = *own;
    } else if (result->node_count == node_count) {
        job_empty_pool(o->job, own);
    }
    return result;
}

static const ir_function *run_steps(optimiser *o, const pipeline_step *steps, size_t count,
                                    const ir_function *function, bool is_hot) {
    job_pool held = {0};
    name_list skipped = text_split(o->job, o->session->skipped);
    for (const pipeline_step *s = steps; s < steps + count; s++) {
        bool pays = is_hot || (s->when == WHEN_COSTLY &&
                               ir_function_cost(o->program, function) > LEAST_COSTLY);
        bool applies = s->when < WHEN_HOT || (pays && !o->data_is_invalid);
        if (s->when == ALWAYS || (applies && !text_is_among(s->name, skipped)))
            function = run_pass(o, s->run, function, &held);
        ir_column_store_sweep(&o->columns, function);
        dump_if_asked(o, s->name, function);
    }
    return function;
}

static optimiser *optimiser_new(job *job, const ir_program *program, pass_session *session) {
    return JOB_KEEP(
        job, (optimiser){.job = job,
                         .session = session,
                         .program = program,
                         .columns = {.job = job, .takes_few_as_many = session->takes_few_as_many}});
}

const ir_function *passes_stage(job *job, const ir_function *function) {
    optimiser *o = optimiser_new(job, NULL, JOB_NEW(job, pass_session));
    size_t count = 1;
    while (shaping[count - 1].run != pass_sums)
        count++;
    return run_steps(o, shaping, count, function, true);
}

const ir_function *passes_only(job *job, const ir_function *function, const char *names) {
    name_list wanted = text_split(job, names);
    pipeline_step *steps = JOB_ARRAY(job, pipeline_step, wanted.count);
    for (size_t i = 0; i < wanted.count; i++) {
        for (const pipeline_step *s = shaping; s < shaping + COUNT_OF(shaping); s++)
            steps[i] = strcmp(s->name, wanted.items[i]) == 0 ? *s : steps[i];
        assert(steps[i].run);
    }
    optimiser *o = optimiser_new(job, NULL, JOB_NEW(job, pass_session));
    return run_steps(o, steps, wanted.count, function, true);
}

static const ir_function *finish(optimiser *o, const ir_function *function) {
    function = run_steps(o, finishing, COUNT_OF(finishing), function, true);
    ir_column_store_keep(&o->columns, function);
    dump_if_asked(o, "final", function);
    return function;
}

static void note_costliest_line(optimiser *o, const ir_program *program) {
    for (size_t i = 0; i < program->entries.count; i++) {
        const ir_function *derivative = program->entries.items[i].derivative;
        if (!derivative || !ir_is_density(derivative))
            continue;
        double share;
        span where = ir_costliest_line(o->job, program, derivative, &share);
        const char *words =
            job_format(o->job, "costs most, at roughly %.0f%% of each gradient", 100 * share);
        if (where.source)
            LIST_PUSH(o->job, o->session->findings, (finding){where, words});
        return;
    }
}

/* What the lazy derivatives are made from, so that the work on the data is not repeated. */
typedef struct {
    ir_lazy_source shown;
    const ir_program *given;
    pass_session settings;
    LIST(const ir_function *) functions; /* After shaping. */
    bool *has_invalid_data;
} shaped_program;

const ir_function *passes_shaped(const ir_program *optimised, size_t number) {
    const shaped_program *shaped = (const shaped_program *)optimised->lazy;
    return shaped ? shaped->functions.items[number] : NULL;
}

static const ir_function *derive(optimiser *o, const ir_function *function) {
    return finish(o, run_steps(o, deriving, COUNT_OF(deriving), function, true));
}

static void add_entry(optimiser *o, const ir_function *shaped, ir_program *optimised) {
    ir_entry entry = o->program->entries.items[optimised->entries.count];
    o->routine = 2 * optimised->entries.count;
    entry.function = finish(o, shaped);
    o->routine++;
    if (entry.needs_derivative)
        entry.derivative = derive(o, shaped);
    LIST_PUSH(o->job, optimised->entries, entry);
}

static void add_second_order(optimiser *o, const ir_function *shaped, ir_program *made) {
    o->routine = 2 * made->entries.count + 1;
    const ir_function *tangent = ir_is_density(shaped) ? pass_tangent(o, shaped) : NULL;
    LIST_PUSH(o->job, made->entries, (ir_entry){.derivative = tangent ? derive(o, tangent) : NULL});
}

static void add_blocks(optimiser *o, ir_program *optimised) {
    for (size_t i = 0; i < o->blocks.count; i++) {
        ir_entry entry = o->blocks.items[i];
        entry.function = finish(o, entry.function);
        LIST_PUSH(o->job, optimised->entries, entry);
    }
}

static ir_program *make_lazy(job *job, const ir_lazy_source *source, ir_lazy_kind kind) {
    const shaped_program *shaped = (const shaped_program *)source;
    pass_session *session = job_copy(job, &shaped->settings, 1, sizeof *session);
    session->is_careful = kind == IR_CAREFUL;
    optimiser *o = optimiser_new(job, shaped->given, session);
    ir_program *made = JOB_NEW(job, ir_program);
    for (size_t i = 0; i < shaped->functions.count; i++) {
        o->data_is_invalid = shaped->has_invalid_data[i];
        (kind == IR_CAREFUL ? add_entry : add_second_order)(o, shaped->functions.items[i], made);
    }
    add_blocks(o, made);
    return made;
}

ir_program *passes_run(job *job, const ir_program *program, pass_session *session) {
    if (session->dumped)
        require_pass(job, session->dumped);
    ir_program *optimised = JOB_NEW(job, ir_program);
    optimiser *o = optimiser_new(job, program, session);
    shaped_program *kept = JOB_NEW(job, shaped_program);
    *kept = (shaped_program){
        .shown = {make_lazy},
        .given = job_copy(job, program, 1, sizeof *program),
        .settings = {.skipped = session->skipped, .takes_few_as_many = session->takes_few_as_many},
        .has_invalid_data = JOB_ARRAY(job, bool, program->entries.count)};
    for (size_t i = 0; i < program->entries.count; i++) {
        ir_entry entry = program->entries.items[i];
        o->data_is_invalid = false;
        dump_if_asked(o, "lower", entry.function);
        const ir_function *shaped = run_steps(o, shaping, COUNT_OF(shaping), entry.function,
                                              entry.needs_derivative || session->is_hot);
        session->data_is_invalid |= kept->has_invalid_data[i] = o->data_is_invalid;
        ir_column_store_keep(&o->columns, shaped);
        LIST_PUSH(job, kept->functions, shaped);
        add_entry(o, shaped, optimised);
        if (entry.needs_derivative && !session->is_careful)
            optimised->lazy = &kept->shown;
    }
    add_blocks(o, optimised);
    note_costliest_line(o, optimised);
    return optimised;
}
