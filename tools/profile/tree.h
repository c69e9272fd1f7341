// A tree that interns each path of 32-bit labels. Node 0 is the root, and a node's id is greater
// than its parent's.
//
// A new stack adds its nodes in a row, so most nodes have one child, which is the next node. Only
// the other children go into a hash table.
#pragma once

#include "base/memory.h"
#include "base/table.h"

G_BEGIN_DECLS

#define PM_ROOT 0U

typedef struct {
    uint32_t parent, frame;
} pm_node;

typedef struct {
    GArray *nodes; // pm_node
    pm_table branches;
} pm_tree;

void pm_tree_init(pm_tree *tree);
void pm_tree_clear(pm_tree *tree);

static inline pm_node pm_tree_node(const pm_tree *tree, uint32_t node) {
    return g_array_index(tree->nodes, pm_node, node);
}

static inline uint32_t pm_tree_child(pm_tree *tree, uint32_t parent, uint32_t frame) {
    uint32_t fresh = tree->nodes->len;
    if (parent + 1 < fresh) {
        pm_node next = pm_tree_node(tree, parent + 1);
        if (next.parent == parent && next.frame == frame) {
            return parent + 1;
        }
        uint32_t *branch = pm_table_at(&tree->branches, pm_table_pair(parent, frame));
        if (*branch != 0) {
            return *branch;
        }
        *branch = fresh;
    }
    pm_node node = {parent, frame};
    *(pm_node *)pm_array_extend(tree->nodes, sizeof node) = node;
    return fresh;
}

G_END_DECLS
