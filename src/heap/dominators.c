/* The method of Lengauer and Tarjan, with simple path compression. Nodes go by their places in a search by depth. */
#include "heap/dominators.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/progress.h"

typedef struct {
    uint32_t ancestor; /* at first its parent in the search */
    uint32_t best;     /* the place with the least semidominator on the way up to that ancestor */
    uint32_t semi;
    uint32_t waiting; /* the first of those whose semidominator this is, or 0; `dominators` links the rest */
} Vertex;

typedef struct {
    DominatorTree tree;
    uint32_t *after_place; /* by node; 0 if it has not been reached */
    Vertex *vertices;
    uint32_t *path;
} Finder;

static uint32_t discover(Finder *finder, const Digraph *graph, Node node, uint32_t parent)
{
    uint32_t place = (uint32_t)finder->tree.count++;
    finder->tree.nodes[place] = node;
    finder->after_place[node] = place + 1;
    finder->vertices[place] = (Vertex){parent, place, place, 0};
    finder->tree.dominators[place] = graph->first[node];
    return place;
}

/* For the later edges of a large table. */
static void foresee_discovery(const Finder *finder, const Digraph *graph, const Node *edge)
{
    __builtin_prefetch(&finder->after_place[edge[LOOKAHEAD]], 1);
    __builtin_prefetch(&graph->first[edge[LOOKAHEAD]]);
    __builtin_prefetch(&graph->to[graph->first[edge[LOOKAHEAD / 2]]]);
}

/* Meanwhile `dominators` holds the next edge of each. */
static void number_by_depth(Finder *finder, const Digraph *graph, Node start)
{
    uint32_t *next_edges = finder->tree.dominators, place = discover(finder, graph, start, 0);
    for (size_t steps = 1; KEEP_GOING("ordering the blocks", steps, 0); steps++) {
        if (next_edges[place] < graph->first[finder->tree.nodes[place] + 1]) {
            if (next_edges[place] + LOOKAHEAD < graph->first[finder->tree.nodes[place] + 1])
                foresee_discovery(finder, graph, &graph->to[next_edges[place]]);
            Node node = graph->to[next_edges[place]++];
            place = finder->after_place[node] ? place : discover(finder, graph, node, place);
        } else if (place > 0) {
            place = finder->vertices[place].ancestor;
        } else {
            break;
        }
    }
    next_edges[0] = 0;
}

/* The place with the least semidominator on the way up from this one, among those after `current`. */
static uint32_t evaluate(Finder *finder, uint32_t place, uint32_t current)
{
    Vertex *vertices = finder->vertices;
    size_t depth = 0;
    for (uint32_t at = place; vertices[at].ancestor > current; at = vertices[at].ancestor)
        finder->path[depth++] = at;
    while (depth > 0) {
        Vertex *vertex = &vertices[finder->path[--depth]];
        const Vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->best].semi < vertices[vertex->best].semi)
            vertex->best = above->best;
        vertex->ancestor = above->ancestor;
    }
    return vertices[place].best;
}

static void settle_waiting(Finder *finder, uint32_t current)
{
    uint32_t *dominators = finder->tree.dominators;
    for (uint32_t place = finder->vertices[current].waiting, next; place; place = next) {
        next = dominators[place];
        uint32_t best = evaluate(finder, place, current);
        dominators[place] = finder->vertices[best].semi < current ? best : current;
    }
}

static void find_semidominator(Finder *finder, const Digraph *reverse, uint32_t current)
{
    Vertex *vertices = finder->vertices;
    Node node = finder->tree.nodes[current];
    uint32_t semi = vertices[current].ancestor;
    if (reverse->first[node + 1] - reverse->first[node] > 1)
        EACH_EDGE (edge, reverse, node)
            if (finder->after_place[*edge])
                semi =
                    (uint32_t)min_u64(semi, vertices[evaluate(finder, finder->after_place[*edge] - 1, current)].semi);
    vertices[current].semi = semi;
    finder->tree.dominators[current] = vertices[semi].waiting;
    vertices[semi].waiting = current;
}

static void find_dominators(Finder *finder, const Digraph *reverse)
{
    const size_t count = finder->tree.count;
    for (uint32_t place = (uint32_t)count - 1; place > 0; place--) {
        if (!KEEP_GOING("finding the owners", count - place, count))
            return;
        __builtin_prefetch(&reverse->first[finder->tree.nodes[place > LOOKAHEAD ? place - LOOKAHEAD : 0]]);
        settle_waiting(finder, place);
        find_semidominator(finder, reverse, place);
    }
    settle_waiting(finder, 0);
    uint32_t *dominators = finder->tree.dominators;
    for (uint32_t place = 1; place < count; place++)
        if (dominators[place] != finder->vertices[place].semi)
            dominators[place] = dominators[dominators[place]];
}

DominatorTree dominators_find(const Digraph *graph, const Digraph *reverse, Node start)
{
    size_t count = graph->count;
    Finder finder = {{0, allocate_table(count, sizeof(Node)), allocate_table(count, sizeof(uint32_t))},
                     allocate_table(count, sizeof(uint32_t)),
                     allocate_table(count, sizeof(Vertex)),
                     allocate(count, sizeof(uint32_t))};
    number_by_depth(&finder, graph, start);
    find_dominators(&finder, reverse);
    free(finder.after_place);
    free(finder.vertices);
    free(finder.path);
    return finder.tree;
}

void dominator_tree_deinit(DominatorTree *tree)
{
    free(tree->nodes);
    free(tree->dominators);
    *tree = (DominatorTree){0};
}
