/* A node dominates another if every path from the start to that one leads through it. */
#pragma once

#include "heap/digraph.h"

/* The nodes that can be reached, each at a later place than its dominator. The start is at place 0. */
typedef struct {
    size_t count;
    Node *nodes;
    uint32_t *dominators; /* the place of the nearest */
} DominatorTree;

DominatorTree dominators_find(const Digraph *graph, const Digraph *reverse, Node start);
void dominator_tree_deinit(DominatorTree *tree);
