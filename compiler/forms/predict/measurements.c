/* The nodes are the outcomes and the parameters that need new values, and a node's parents are
 * those that its statements read. A supplied outcome informs a prediction if a path of unknown
 * parents joins the two: the rule of d-separation. */
#include "compiler/forms/predict/measurements.h"

typedef struct {
    const ast_variable *variable;
    const bool *reads; /* By slot. */
    bool is_unknown, is_supplied;
} graph_node;

typedef LIST(graph_node) graph;

static bool is_parent(const graph *g, size_t parent, size_t child) {
    return parent != child && g->items[child].reads[g->items[parent].variable->slot];
}

static const bool *reads_of(const model_info *info, const ast_variable *variable) {
    slice reads = model_info_slice(info);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (t->is_distribution ? t->subject == variable
                               : variable->role != VARIABLE_PARAMETER &&
                                     model_info_reads_of(info, t)[variable->slot])
            LIST_PUSH(info->job, reads.roots, *t);
    slice_cut(&reads, info->body);
    return reads.needs;
}

/* The outcomes come first. One of another table is neither unknown nor supplied. */
static graph graph_new(const model_info *info, const row_clones *clones,
                       const bool *const *is_supplied, const bool *has_gaps) {
    graph g = {0};
    for (size_t i = 0; i < info->outcomes.count; i++) {
        const ast_variable *v = info->outcomes.items[i];
        bool is_new = clones_variable(clones, v);
        LIST_PUSH(
            info->job, g,
            ((graph_node){v, reads_of(info, v), is_new && has_gaps[i], is_new && is_supplied[i]}));
    }
    ast_variables saved = model_info_saved(info, BLOCK_PRIORS);
    for (size_t i = 0; i < saved.count; i++)
        if (saved.items[i]->role == VARIABLE_PARAMETER && clones_variable(clones, saved.items[i]))
            LIST_PUSH(info->job, g,
                      ((graph_node){saved.items[i], reads_of(info, saved.items[i]), true, false}));
    const ast_program *program = info->unit->options.program;
    for (size_t i = 0; i < program->processes.count; i++) {
        const ast_variable *rows = program->processes.items[i]->rows;
        if (rows->process->for_new_rows && clones_variable(clones, rows))
            LIST_PUSH(info->job, g, ((graph_node){rows, reads_of(info, rows), true, false}));
    }
    return g;
}

static void mark_unknown_ancestors(const graph *g, size_t child, bool *marks) {
    marks[child] = true;
    for (size_t i = 0; i < g->count; i++)
        if (!marks[i] && g->items[i].is_unknown && is_parent(g, i, child))
            mark_unknown_ancestors(g, i, marks);
}

static void mark_descendants(const graph *g, size_t parent, bool *marks) {
    for (size_t i = 0; i < g->count; i++) {
        if (marks[i] || !is_parent(g, parent, i))
            continue;
        marks[i] = true;
        mark_descendants(g, i, marks);
    }
}

/* A node that is not active has no supplied descendant, so it passes nothing on. */
static void mark_joined(const graph *g, const bool *is_active, size_t node, bool *marks) {
    marks[node] = true;
    for (size_t i = 0; i < g->count; i++)
        if (!marks[i] && ((g->items[i].is_unknown && is_parent(g, i, node)) ||
                          (g->items[node].is_unknown && is_active[i] && is_parent(g, node, i))))
            mark_joined(g, is_active, i, marks);
}

static bool has_unknown_parent(const graph *g, size_t child) {
    for (size_t i = 0; i < g->count; i++)
        if (g->items[i].is_unknown && is_parent(g, i, child))
            return true;
    return false;
}

const measurements *measurements_find(const outcome_tables *all, const row_clones *clones,
                                      const bool *is_wanted, const bool *const *is_supplied,
                                      const bool *has_gaps) {
    job *job = all->info->job;
    size_t count = all->info->outcomes.count;
    graph g = graph_new(all->info, clones, is_supplied, has_gaps);
    measurements found = {count, is_supplied, JOB_ARRAY(job, bool, count),
                          JOB_ARRAY(job, bool, count *count),
                          .descends = JOB_ARRAY(job, bool, count *count)};
    bool *is_active = JOB_ARRAY(job, bool, g.count), *is_measured = JOB_ARRAY(job, bool, g.count);
    for (size_t i = 0; i < count; i++)
        if (g.items[i].is_supplied)
            mark_unknown_ancestors(&g, i, is_active);
    for (size_t own = 0; own < count; own++) {
        if (!is_wanted[own])
            continue;
        bool *is_joined = JOB_ARRAY(job, bool, g.count), *is_below = JOB_ARRAY(job, bool, g.count);
        mark_joined(&g, is_active, own, is_joined);
        mark_descendants(&g, own, is_below);
        for (size_t i = 0; i < count; i++) {
            if (i == own || !is_joined[i] || !g.items[i].is_supplied ||
                !has_unknown_parent(&g, i) || (is_below[i] && !g.items[own].is_unknown))
                continue;
            found.is_used[i] = found.informs[own * count + i] = true;
            found.descends[own * count + i] = is_below[i];
            mark_unknown_ancestors(&g, i, is_measured);
        }
    }
    bool has_any = false;
    for (size_t i = 0; i < g.count; i++) {
        has_any |= is_measured[i];
        found.joins_rows |= is_measured[i] && !clones_have_rows(clones, g.items[i].variable);
    }
    return has_any ? job_copy(job, &found, 1, sizeof found) : NULL;
}
