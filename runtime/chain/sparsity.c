/* Runs of inputs are nudged, and each run is split while some output moves with it. Runs that share
 * no output are nudged at once, since an output that moves can then be moving with only one. */
#include "runtime/chain/sparsity.h"

#include "base/list.h"

#include <math.h>
#include <string.h>

/* Outputs computed or looked up. */
#define MOST_WORK 1e9
#define NUDGE 1e-5
enum { FIRST_PARTS = 16, LATER_PARTS = 4 };

typedef struct {
    size_t first, count;
    const size_t *outputs; /* All that may read these inputs. */
    size_t output_count;
} input_run;

typedef LIST(input_run) run_list;

typedef struct {
    job *job;
    const sparse_function *function;
    double *nudged;
    /* For each output: the last batch with a run that it may read, how many runs of this level it
     * moves with, and whether that is so many that it would keep every run apart. */
    size_t *claimed_in, *run_counts;
    bool *is_dense;
    size_t *moved; /* Room for every output. */
    size_t batch;
    double work;
    run_list finer;
} sparsity_prober;

static void split(sparsity_prober *p, input_run whole, size_t parts) {
    size_t length = (whole.count + parts - 1) / parts;
    for (size_t done = 0; done < whole.count; done += length)
        LIST_PUSH(p->job, p->finer,
                  (input_run){whole.first + done, MIN(length, whole.count - done), whole.outputs,
                              whole.output_count});
}

/* Adds the run to the batch, unless it shares an output with one that is there. */
static bool claim(sparsity_prober *p, const input_run *run) {
    for (size_t k = 0; k < run->output_count; k++) {
        p->work++;
        if (p->claimed_in[run->outputs[k]] == p->batch && !p->is_dense[run->outputs[k]])
            return false;
    }
    for (size_t k = 0; k < run->output_count; k++)
        p->claimed_in[run->outputs[k]] = p->batch;
    /* Equal nudges would cancel in a difference of two inputs. */
    for (size_t i = run->first; i < run->first + run->count; i++)
        p->nudged[i] +=
            NUDGE * (1 + fabs(p->nudged[i])) * (run->count > 1 ? 2 + sin((double)i) : 1);
    return true;
}

static bool has_moved(const sparse_function *function, const double *outputs, size_t output) {
    for (size_t i = output * function->width; i < (output + 1) * function->width; i++)
        if (outputs[i] != function->outputs[i])
            return true;
    return false;
}

static void observe(sparsity_prober *p, input_run run, const double *outputs) {
    const sparse_function *function = p->function;
    size_t count = 0;
    for (size_t k = 0; k < run.output_count; k++) {
        size_t output = run.outputs[k];
        if (p->is_dense[output] || !has_moved(function, outputs, output))
            continue;
        if (++p->run_counts[output] > SPARSITY_MOST_INPUTS)
            p->is_dense[output] = true;
        else if (run.count == 1)
            function->note(function->context, output, run.first, outputs + output * function->width,
                           p->nudged[run.first] - function->inputs[run.first]);
        else
            p->moved[count++] = output;
    }
    run.outputs = count ? job_copy(p->job, p->moved, count, sizeof *p->moved) : NULL;
    run.output_count = count;
    if (count > 0)
        split(p, run, LATER_PARTS);
}

/* Moves the runs of the batch to the end, and returns how many others there are. */
static size_t run_batch(sparsity_prober *p, input_run *runs, size_t count) {
    const sparse_function *function = p->function;
    size_t left = count;
    p->batch++;
    for (size_t k = count; k-- > 0;)
        if (claim(p, &runs[k])) {
            input_run taken = runs[k];
            runs[k] = runs[--left];
            runs[left] = taken;
        }
    const double *outputs = function->call(function->context, p->nudged);
    p->work += (double)function->output_count;
    for (const input_run *run = runs + left; run < runs + count; run++) {
        if (outputs)
            observe(p, *run, outputs);
        else if (run->count > 1)
            split(p, *run, LATER_PARTS);
        memcpy(p->nudged + run->first, function->inputs + run->first, run->count * sizeof(double));
    }
    return left;
}

const bool *sparsity_find(job *job, const sparse_function *function) {
    size_t count = function->output_count;
    sparsity_prober p = {.job = job,
                         .function = function,
                         .nudged =
                             job_copy(job, function->inputs, function->input_count, sizeof(double)),
                         .claimed_in = JOB_ARRAY(job, size_t, count),
                         .run_counts = JOB_ARRAY(job, size_t, count),
                         .is_dense = JOB_ARRAY(job, bool, count),
                         .moved = JOB_ARRAY(job, size_t, count)};
    size_t *all = JOB_ARRAY(job, size_t, count);
    for (size_t k = 0; k < count; k++)
        all[k] = k;
    split(&p, (input_run){0, function->input_count, all, count}, FIRST_PARTS);
    while (p.finer.count > 0) {
        run_list level = p.finer;
        p.finer = (run_list){0};
        memset(p.run_counts, 0, count * sizeof *p.run_counts);
        for (size_t left = level.count; left > 0; left = run_batch(&p, level.items, left))
            if (p.work > MOST_WORK || (double)p.batch > function->most_calls)
                return NULL;
    }
    return p.is_dense;
}
