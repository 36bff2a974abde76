/* An addition is split at its sums into parts. One of degree 0 is dropped, and a product of two
 * affine values is kept as that. Any other must reach the unknowns through one affine node, and the
 * parts that share such a node make one general term. A linear part joins the term of its node if
 * there is one, as y * eta joins -exp(eta). */
#include "compiler/forms/latent/term_sorter.h"

enum { MOST_OFFSETS = 8 };

term_sorter *term_sorter_new(job *job, latent_graph *g) {
    term_sorter *s = JOB_NEW(g->job, term_sorter);
    *s = (term_sorter){.g = g,
                       .expander.g = g,
                       .rows = row_list_new(job),
                       .predictors = row_list_new(job),
                       .templates.g = g,
                       .constant_row = -1};
    return s;
}

static int32_t add_row(term_sorter *s, row_list *rows, symbolic value) {
    expander_add(&s->expander, rows, value);
    return expander_end_row(&s->expander, rows);
}

static void add_product(term_sorter *s, symbolic scale, int32_t left, int32_t right) {
    if (!isfinite(scale.number))
        latent_graph_give_up(s->g, "a coefficient is not finite");
    latent_product product = {add_row(s, &s->rows, symbolic_of(1, 0, left)), 0, scale.factor,
                              scale.number};
    if (!right && s->constant_row < 0)
        s->constant_row = add_row(s, &s->rows, symbolic_of(1, 0, 0));
    product.right = right == left ? product.left
                    : right       ? add_row(s, &s->rows, symbolic_of(1, 0, right))
                                  : s->constant_row;
    LIST_PUSH_BLOCK(s->rows.job, s->products, product);
}

static int32_t core_of(const latent_graph *g, int32_t id) {
    for (int offsets = 0; offsets < MOST_OFFSETS; offsets++) {
        const latent_node *node = &g->nodes.items[id];
        const symbolic *x = latent_node_operands(g, node);
        if (node->count != 2 || (x[0].node && x[1].node))
            break;
        id = x[0].node | x[1].node;
    }
    return id;
}

/* Whether every path from an affine node to an unknown passes the core within so many steps. */
static bool is_function_of(const latent_graph *g, int32_t id, int32_t core, int steps) {
    const latent_node *node = &g->nodes.items[id];
    if (!id || id == core)
        return true;
    bool holds = steps > 0 && node->count == 2;
    for (size_t i = 0; holds && i < node->count; i++)
        holds = is_function_of(g, latent_node_operands(g, node)[i].node, core, steps - 1);
    return holds;
}

static void require_one_core(const latent_graph *g, predictor_use *use, int32_t id) {
    if (id == use->predictor.node || is_function_of(g, id, use->core, MOST_OFFSETS))
        return;
    int32_t core = core_of(g, id);
    if (!is_function_of(g, use->core, core, MOST_OFFSETS))
        latent_graph_give_up(g, "a term has more than one predictor");
    *use = (predictor_use){core, symbolic_of(1, 0, core)};
}

static void join_use(predictor_use *use, symbolic x) {
    symbolic *common = &use->predictor;
    if (common->node != x.node)
        *common = symbolic_of(1, 0, use->core);
    common->factor = common->factor == x.factor ? x.factor : LATENT_UNIT_FACTOR;
    common->number = common->number == x.number && isfinite(x.number) ? x.number : 1;
}

static void find_uses(term_sorter *s, latent_node *node, uint32_t stamp, size_t depth,
                      predictor_use *use) {
    latent_graph *g = s->g;
    if (depth > TEMPLATE_MOST_STEPS)
        latent_graph_give_up(g, "a term is too large");
    node->mark = stamp;
    const symbolic *x = latent_node_operands(g, node);
    for (size_t i = 0; i < node->count; i++) {
        latent_node *operand = &g->nodes.items[x[i].node];
        if (operand->degree > DEGREE_AFFINE && operand->mark != stamp)
            find_uses(s, operand, stamp, depth + 1, use);
        if (operand->degree != DEGREE_AFFINE)
            continue;
        if (!use->core)
            *use = (predictor_use){core_of(g, x[i].node), x[i]};
        require_one_core(g, use, x[i].node);
        join_use(use, x[i]);
    }
}

/* A core's mark is the number of its open term, if that term says so too. */
static general_term *term_with_room(const term_sorter *s, int32_t core) {
    size_t number = s->g->nodes.items[core].mark;
    general_term *term = number < s->open_terms.count ? &s->open_terms.items[number] : NULL;
    return term && term->use.core == core && term->count < TERM_MOST_PARTS ? term : NULL;
}

static void add_general_part(term_sorter *s, symbolic part) {
    latent_node *nodes = s->g->nodes.items;
    predictor_use use = {0};
    find_uses(s, &nodes[part.node], ++s->templates.next_mark, 0, &use);
    general_term *term = term_with_room(s, use.core);
    if (term) {
        join_use(&term->use, use.predictor);
        term->parts[term->count++] = part;
    } else {
        nodes[use.core].mark = (uint32_t)s->open_terms.count;
        LIST_PUSH_BLOCK(s->g->job, s->open_terms, (general_term){use, {part}, 1});
    }
}

static void add_linear_part(term_sorter *s, symbolic part) {
    general_term *term = term_with_room(s, core_of(s->g, part.node));
    if (term) {
        join_use(&term->use, symbolic_of(term->use.predictor.number, part.factor, part.node));
        term->parts[term->count++] = part;
    } else {
        add_product(s, part, part.node, 0);
    }
}

static bool rejects(symbolic x) {
    return symbolic_is_known(x) && !isfinite(x.number);
}

/* Where an addition is not finite the model rejects, so a choice of that is only a check. */
static void split(term_sorter *s, symbolic part) {
    latent_graph *g = s->g;
    const latent_node *node = &g->nodes.items[part.node];
    const symbolic *x = latent_node_operands(g, node);
    if (node->degree == DEGREE_AFFINE) {
        LIST_PUSH_BLOCK(g->job, s->linear_parts, part);
    } else if (node->op == IR_ADD) {
        latent_graph_spend(g, node->count);
        for (size_t i = node->count; i-- > 0;)
            if (x[i].node)
                LIST_PUSH_BLOCK(g->job, s->pending, symbolic_scale(g, x[i], part));
    } else if (node->degree == DEGREE_QUADRATIC) {
        add_product(s, part, x[0].node, x[1].node);
    } else if (node->op == IR_SELECT && (rejects(x[1]) || rejects(x[2]))) {
        LIST_PUSH_BLOCK(g->job, s->pending, symbolic_scale(g, x[rejects(x[1]) ? 2 : 1], part));
    } else if (part.node) {
        add_general_part(s, part);
    }
}

bool term_sorter_flush(term_sorter *s, size_t first, size_t lasting_nodes) {
    s->expander.deep_limit = lasting_nodes;
    s->linear_parts.count = s->open_terms.count = 0;
    size_t kept_deep = s->expander.kept_deep;
    while (s->pending.count > first)
        split(s, s->pending.items[--s->pending.count]);
    for (size_t i = 0; i < s->linear_parts.count; i++)
        add_linear_part(s, s->linear_parts.items[i]);
    for (size_t i = 0; i < s->open_terms.count; i++) {
        const general_term *term = &s->open_terms.items[i];
        int32_t number = add_row(s, &s->predictors, term->use.predictor);
        templates_add(&s->templates, term->parts, term->count, term->use.predictor, number);
    }
    return s->expander.kept_deep > kept_deep;
}
