/* The communicating classes are the strongly connected components of the graph of positive
 * transitions. A class is closed if no arc leaves it. */
#include "runtime/markov/classes.h"

#include "base/components.h"

static uint32_t destination_of(const void *arcs, size_t number) {
    return ((const arc *)arcs)[number].to;
}

/* In the order of their first states. */
static void number_classes(job *job, const transitions *chain, class_partition *found) {
    size_t count = chain->count;
    graph_components components =
        components_find(job, &(directed_graph){count, chain->starts, chain->arcs, destination_of});
    uint32_t *numbers = JOB_ARRAY(job, uint32_t, components.count + 1);
    found->count = 0;
    for (size_t state = 0; state < count; state++) {
        if (!numbers[components.of_vertex[state]])
            numbers[components.of_vertex[state]] = (uint32_t)++found->count;
        found->class_of[state] = numbers[components.of_vertex[state]] - 1;
    }
}

static void list_members(job *job, size_t count, class_partition *found) {
    found->classes = JOB_ARRAY(job, state_class, found->count);
    for (size_t state = 0; state < count; state++)
        found->classes[found->class_of[state]].count++;
    uint32_t *members = JOB_ARRAY(job, uint32_t, count);
    for (state_class *each = found->classes; each < found->classes + found->count; each++) {
        size_t size = each->count;
        *each = (state_class){.states = members, .is_closed = true};
        members += size;
    }
    for (uint32_t state = 0; state < count; state++) {
        state_class *own = &found->classes[found->class_of[state]];
        own->states[own->count++] = state;
    }
}

static size_t common_divisor(size_t a, size_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* With levels from a breadth-first search, the period is the greatest common divisor of level(from)
 * + 1 - level(to) over the class's arcs. */
static void find_period(const transitions *chain, const uint32_t *class_of, state_class *subject,
                        uint32_t *levels, uint32_t *queue) {
    levels[queue[0] = subject->states[0]] = 1;
    for (size_t done = 0, queued = 1; done < queued; done++) {
        uint32_t state = queue[done];
        EACH_ARC (each, chain, state) {
            if (class_of[each->to] != class_of[state])
                subject->is_closed = false;
            else if (!levels[each->to])
                levels[queue[queued++] = each->to] = levels[state] + 1;
            else
                subject->period =
                    common_divisor(levels[state] + 1 - levels[each->to], subject->period);
        }
    }
}

class_partition partition_find(job *job, const transitions *chain) {
    class_partition found = {.count = 1, .class_of = JOB_ARRAY(job, uint32_t, chain->count)};
    if (!chain->jumps)
        number_classes(job, chain, &found);
    list_members(job, chain->count, &found);
    uint32_t *levels = JOB_ARRAY(job, uint32_t, chain->count);
    uint32_t *queue = JOB_ARRAY(job, uint32_t, chain->count);
    for (state_class *each = found.classes; each < found.classes + found.count; each++) {
        if (chain->jumps)
            each->period = 1;
        else
            find_period(chain, found.class_of, each, levels, queue);
        if (each->is_closed)
            found.period = !found.closed_count++ || found.period == each->period ? each->period : 0;
    }
    return found;
}
