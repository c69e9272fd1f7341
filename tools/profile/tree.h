// A tree that interns each path of 32-bit labels. Node 0 is the root, and a node's id is greater
// than its parent's.
//
// Most nodes of a call tree have one child. So a node points at its first child, which usually lies
// next to it in memory, and only later children go into a hash table.
#pragma once

#include "base/table.h"

G_BEGIN_DECLS

#define PM_ROOT 0U

typedef struct {
    uint32_t parent, frame;
} pm_node;

typedef struct {
    GArray *nodes; // pm_node
    uint32_t *first_child;
    uint32_t capacity;
    pm_table later_children;
} pm_tree;

void pm_tree_init(pm_tree *tree);
void pm_tree_clear(pm_tree *tree);
void pm_tree_grow(pm_tree *tree);

static inline pm_node pm_tree_node(const pm_tree *tree, uint32_t node) {
    return g_array_index(tree->nodes, pm_node, node);
}

static inline uint32_t pm_tree_child(pm_tree *tree, uint32_t parent, uint32_t frame) {
    if (G_UNLIKELY(tree->nodes->len == tree->capacity)) {
        pm_tree_grow(tree);
    }
    uint32_t *child = &tree->first_child[parent];
    if (*child != 0 && pm_tree_node(tree, *child).frame != frame) {
        child = pm_table_at(&tree->later_children, pm_table_pair(parent, frame));
    }
    if (*child == 0) {
        pm_node node = {parent, frame};
        *child = tree->nodes->len++;
        g_array_index(tree->nodes, pm_node, *child) = node;
        tree->first_child[*child] = 0;
    }
    return *child;
}

G_END_DECLS
