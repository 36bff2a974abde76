#include "base/printable.h"
#include "runtime/markov/analysis.h"
#include "runtime/markov/matrix_powers.h"
#include "runtime/page/spread.h"

#include "base/path.h"

#include <math.h>
#include <string.h>

enum { MOST_NODES = 16, MOST_ARROWS = 80, MOST_NUMBERED_ARROWS = 20, MOST_BARS = 24 };
enum { GRAPH_SIZE = 400, FLAT_GRAPH_HEIGHT = 140, LABEL_ROOM = 120 };
enum { NODE_LABEL_LENGTH = 12, INNER_LABEL_LENGTH = 3, FEW_NODES = 6 };
enum { MOST_POINTS = 61, FEWER_POINTS = 16, STATES_FOR_FEWER = 400, UNMIXED_STEPS = 24 };
enum { MOST_SPARSE_STEPS = 1200, MOST_ARC_VISITS = 300000000 };
#define CIRCLE_RADIUS 128.0

typedef struct {
    size_t state;
    plot_point centre;
    double radius, angle;
} node;

/* Chooses up to `most` of the likeliest states, and lists them in their original order. */
static size_t choose_states(job *job, const markov_analysis *a, size_t *states, size_t most) {
    double *keys = JOB_ARRAY(job, double, a->chain.count);
    for (size_t state = 0; state < a->chain.count; state++)
        keys[state] = -fmax(a->equilibrium.shares[state], 0);
    spread order = spread_new(job, keys, a->chain.count);
    bool *is_chosen = JOB_ARRAY(job, bool, a->chain.count);
    for (size_t i = 0; i < MIN(order.count, most); i++)
        is_chosen[order.places[i]] = true;
    size_t count = 0;
    for (size_t state = 0; state < a->chain.count; state++)
        if (is_chosen[state])
            states[count++] = state;
    return count;
}

static plot_point moved(plot_point from, double angle, double length) {
    return (plot_point){from.x + length * cos(angle), from.y + length * sin(angle)};
}

static double bearing(plot_point from, plot_point to) {
    return atan2(to.y - from.y, to.x - from.x);
}

/* A cubic curve through its four control points, with a head at the end. Returns its middle. */
static plot_point draw_arrow(page *page, const plot_point curve[4], double probability) {
    double back = bearing(curve[3], curve[2]), width = 0.6 + 2.6 * probability;
    plot_point neck = moved(curve[3], back, 7);
    plot_point left = moved(curve[3], back + 0.4, 8 + width),
               right = moved(curve[3], back - 0.4, 8 + width);
    page_markup(
        page,
        "<path class=\"arc\" stroke-width=\"%.1f\" d=\"M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1f\"/>"
        "<path class=\"head\" d=\"M%.1f %.1f %.1f %.1f %.1f %.1fz\"/>\n",
        width, curve[0].x, curve[0].y, curve[1].x, curve[1].y, curve[2].x, curve[2].y, neck.x,
        neck.y, curve[3].x, curve[3].y, left.x, left.y, right.x, right.y);
    return (plot_point){(curve[0].x + 3 * curve[1].x + 3 * curve[2].x + curve[3].x) / 8,
                        (curve[0].y + 3 * curve[1].y + 3 * curve[2].y + curve[3].y) / 8};
}

static void number_arrow(page *page, plot_point middle, double probability) {
    const char *number = job_format(page->job, "%.3g", probability);
    double width = 6.2 * (double)strlen(number) + 2;
    page_markup(page,
                "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"12\" rx=\"4\"/>"
                "<text x=\"%.1f\" y=\"%.1f\">%s</text>",
                middle.x - width / 2, middle.y - 6, width, middle.x, middle.y + 4, number);
}

/* Arrows bend to one side, which separates the two between a pair of states. In a crowded circle,
 * an arrow that would then cross other states bends inwards instead. */
static plot_point draw_arc(page *page, const node *from, const node *to, double probability,
                           bool is_crowded) {
    bool is_loop = from == to;
    double ahead = bearing(from->centre, to->centre), turn = to->angle - from->angle;
    double bend = is_crowded && sin(turn) > 0 && cos(turn) > -0.3 ? -0.8 : 0.3;
    double out = is_loop ? from->angle - 0.55 : ahead - bend;
    double in = is_loop ? from->angle + 0.55 : ahead + M_PI + bend;
    double apart = hypot(to->centre.x - from->centre.x, to->centre.y - from->centre.y);
    double reach = is_loop ? 42 : (apart - from->radius - to->radius) / 3;
    plot_point curve[] = {
        moved(from->centre, out, from->radius), moved(from->centre, out, from->radius + reach),
        moved(to->centre, in, to->radius + reach), moved(to->centre, in, to->radius + 1)};
    return draw_arrow(page, curve, probability);
}

static const char *state_colour(const markov_analysis *a, size_t state) {
    return a->partition.classes[a->partition.class_of[state]].is_closed ? "c4" : "c1";
}

static void draw_node(page *page, const markov_analysis *a, const node *node,
                      bool is_label_outside) {
    plot_point place = node->centre;
    const char *class = "state";
    if (is_label_outside) {
        bool has_loop = transitions_between(&a->chain, node->state, node->state) > 0;
        place = moved(place, node->angle, node->radius + (has_loop ? 35 : 9));
        class = cos(node->angle) > 0.1 ? "start" : cos(node->angle) < -0.1 ? "end" : "middle";
    }
    page_markup(page,
                "<circle class=\"%s\" cx=\"%.1f\" cy=\"%.1f\" r=\"%.1f\"/>"
                "<text class=\"%s halo\" x=\"%.1f\" y=\"%.1f\">%s</text>\n",
                state_colour(a, node->state), node->centre.x, node->centre.y, node->radius, class,
                place.x, place.y + 4.5,
                page_escaped(page->job, a->chain.names[node->state], NODE_LABEL_LENGTH));
}

typedef struct {
    node nodes[MOST_NODES];
    size_t count;
    plot_point size;
    bool has_labels_outside; /* Long ones would cover the arrows between small circles. */
} layout;

static layout place_nodes(job *job, const markov_analysis *a) {
    size_t states[MOST_NODES], count = choose_states(job, a, states, MOST_NODES);
    layout made = {.count = count};
    double likeliest = 1e-300, largest = count > FEW_NODES ? 17 : 28;
    for (size_t i = 0; i < count; i++) {
        likeliest = fmax(likeliest, a->equilibrium.shares[states[i]]);
        made.has_labels_outside |=
            count > FEW_NODES && strlen(a->chain.names[states[i]]) > INNER_LABEL_LENGTH;
    }
    made.size = (plot_point){GRAPH_SIZE + (made.has_labels_outside ? LABEL_ROOM : 0),
                             count > 2 ? GRAPH_SIZE : FLAT_GRAPH_HEIGHT};
    plot_point middle = {made.size.x / 2, made.size.y / 2};
    for (size_t i = 0; i < count; i++) {
        double angle = 2 * M_PI * (double)i / (double)count - (count == 2 ? M_PI : M_PI / 2);
        double size = sqrt(fmax(a->equilibrium.shares[states[i]], 0) / likeliest);
        made.nodes[i] = (node){states[i], moved(middle, angle, count > 1 ? CIRCLE_RADIUS : 0),
                               largest * (0.5 + 0.5 * size), angle};
    }
    return made;
}

static void write_graph(page *page, const markov_analysis *a) {
    job *job = page->job;
    layout layout = place_nodes(job, a);
    const node *nodes = layout.nodes;
    size_t count = layout.count;
    double keys[MOST_NODES * MOST_NODES];
    for (size_t i = 0; i < count * count; i++) {
        double probability =
            transitions_between(&a->chain, nodes[i / count].state, nodes[i % count].state);
        keys[i] = probability > 0 ? -probability : NAN;
    }
    spread arcs = spread_new(job, keys, count * count);
    page_section(page, "graph", "Transition graph",
                 "An arrow is a move in one step, and a thicker one is likelier. A larger circle "
                 "holds more of the stationary distribution.%s",
                 a->partition.count > 1 ? " The chain never leaves a closed class, and sooner or "
                                          "later leaves a transient state for good."
                                        : "");
    if (count < a->chain.count)
        page_paragraph(page, "note",
                       "Showing the %zu likeliest of %s states, and the moves among them.", count,
                       printable_count(job, a->chain.count));
    if (arcs.count > MOST_ARROWS)
        page_paragraph(page, "note", "Showing the %d likeliest of %zu moves.", MOST_ARROWS,
                       arcs.count);
    page_key kinds[] = {{"dots large c4", "in a closed class"}, {"dots large c1", "transient"}};
    page_begin_plots(page, layout.has_labels_outside ? "single roomy" : "single", kinds,
                     a->partition.closed_count < a->partition.count ? 2 : 0);
    plot plot =
        plot_begin_drawing(page, (plot_caption){.title = "Moves"}, layout.size.x, layout.size.y);
    plot_point middles[MOST_ARROWS];
    for (size_t i = 0; i < MIN(arcs.count, MOST_ARROWS); i++)
        middles[i] = draw_arc(page, &nodes[arcs.places[i] / count], &nodes[arcs.places[i] % count],
                              -arcs.sorted[i], count > FEW_NODES);
    for (size_t i = 0; count <= FEW_NODES && arcs.count <= MOST_NUMBERED_ARROWS && i < arcs.count;
         i++)
        number_arrow(page, middles[i], -arcs.sorted[i]);
    for (size_t i = 0; i < count; i++)
        draw_node(page, a, &nodes[i], layout.has_labels_outside);
    plot_end(&plot);
    page_end_plots(page);
}

static void write_stationary(page *page, const markov_analysis *a) {
    size_t states[MOST_BARS], count = choose_states(page->job, a, states, MOST_BARS);
    const char *labels[MOST_BARS];
    plot_axis x = {.title = "probability"};
    for (size_t i = 0; i < count; i++) {
        labels[i] = a->chain.names[states[i]];
        axis_cover(&x, 1.05 * a->equilibrium.shares[states[i]]);
        axis_cover(&x, a->frequencies ? 1.05 * a->frequencies[states[i]] : 0);
    }
    page_section(page, "stationary", "Stationary distribution",
                 "The share of a long path that is spent in each state.%s",
                 a->partition.closed_count > 1 ? " Each closed class has its own, which sums to 1."
                                               : "");
    page_key keys[] = {{"thick c0", "exact"}, {"dots c6", "in the simulated path"}};
    page_begin_plots(page, "single", keys, a->frequencies ? 2 : 0);
    plot_caption caption = {"States", NULL, false};
    if (count < a->chain.count)
        caption.remark = job_format(page->job, "the %zu likeliest", count);
    plot plot = plot_begin_rows(page, caption, x, labels, count);
    for (size_t i = 0; i < count; i++) {
        double y = -(double)i;
        plot_segment(&plot, "thick c0", (plot_point){0, y},
                     (plot_point){a->equilibrium.shares[states[i]], y});
        if (a->frequencies)
            plot_points(&plot, "dots c6", &(plot_point){a->frequencies[states[i]], y}, 1);
    }
    plot_end(&plot);
    page_end_plots(page);
}

typedef struct {
    plot_point worst[MOST_POINTS], from_start[MOST_POINTS];
    size_t count;
    bool has_worst;
} approach;

static void follow_every_start(job *job, const markov_analysis *a, approach *found) {
    double last = isnan(a->mixing_time) ? fmax(UNMIXED_STEPS, 3 * (double)a->partition.period)
                                        : fmax(4 * a->mixing_time, 8);
    size_t most = a->chain.count > STATES_FOR_FEWER ? FEWER_POINTS : MOST_POINTS;
    double stride = ceil(last / (double)(most - 1));
    found->count = (size_t)(last / stride) + 1;
    found->has_worst = true;
    powers_distances distances[MOST_POINTS];
    powers_follow_distances(job, &a->chain, a->equilibrium.shares, (uint64_t)stride, a->start,
                            distances, found->count);
    for (size_t i = 0; i < found->count; i++) {
        found->worst[i] = (plot_point){(double)i * stride, distances[i].worst};
        found->from_start[i] = (plot_point){(double)i * stride, distances[i].from_start};
    }
}

static void follow_one_start(job *job, const markov_analysis *a, approach *found) {
    size_t count = a->chain.count, steps = 0;
    size_t most = MIN(MOST_SPARSE_STEPS, MOST_ARC_VISITS / (a->chain.starts[count] + count));
    double *turns[] = {JOB_ARRAY(job, double, count), JOB_ARRAY(job, double, count)};
    double distances[MOST_SPARSE_STEPS + 1];
    turns[0][a->start] = 1;
    for (;; steps++) {
        job_poll(job);
        distances[steps] = powers_distance(turns[steps % 2], a->equilibrium.shares, count);
        if (steps == most || distances[steps] < 0.002)
            break;
        transitions_advance(&a->chain, turns[steps % 2], turns[1 - steps % 2]);
    }
    for (size_t step = 0; step <= steps; step += steps / MOST_POINTS + 1)
        found->from_start[found->count++] = (plot_point){(double)step, distances[step]};
}

static void write_distance(page *page, const markov_analysis *a) {
    job *job = page->job;
    approach found = {0};
    (a->chain.count <= MOST_DENSE_STATES ? follow_every_start : follow_one_start)(job, a, &found);
    page_section(
        page, "distance", "Distance to stationarity",
        "The total variation distance between the stationary distribution and where the "
        "chain may be after each step. %s",
        a->partition.period > 1 ? "This chain is periodic, so the distance never reaches zero."
        : found.has_worst
            ? "The mixing time is the first step at which the worst start is within a quarter."
            : "With so many states, only one start is followed; choose it with --start.");
    page_key keys[] = {{"rule", "one quarter"},
                       {"line c1", job_format(job, "from %s", a->chain.names[a->start])},
                       {"line c0", "from the worst start"}};
    page_begin_plots(page, "single", keys, found.has_worst ? 3 : 2);
    plot_caption caption = {"Distance", NULL, false};
    if (!isnan(a->mixing_time))
        caption.remark =
            job_format(job, "mixes in %s", printable_amount(job, (size_t)a->mixing_time, "step"));
    plot_axis x = {
        .title = "steps", .high = fmax(found.from_start[found.count - 1].x, 1), .is_whole = true};
    plot plot =
        plot_begin_wide(page, caption, x, (plot_axis){.title = "total variation", .high = 1});
    plot_level(&plot, "rule", 0.25);
    plot_upright(&plot, "frame", a->mixing_time);
    plot_line(&plot, "line c0", found.worst, found.has_worst ? found.count : 0);
    plot_line(&plot, "line c1", found.from_start, found.count);
    plot_end(&plot);
    page_end_plots(page);
}

const char *markov_as_page(job *job, const markov_analysis *a) {
    page page = {.job = job};
    page_listing(&page, markov_as_text(job, a, false));
    write_graph(&page, a);
    if (a->equilibrium.is_found)
        write_stationary(&page, a);
    if (a->equilibrium.is_found && a->partition.closed_count == 1)
        write_distance(&page, a);
    else
        page_omit(&page, "Distance to stationarity",
                  a->equilibrium.is_found ? "each closed class has its own stationary distribution"
                                          : "the stationary distribution was not found");
    return page_finish(&page, job_format(job, "Markov chain: %s", path_name(a->options->path)));
}
