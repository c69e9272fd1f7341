// A tree that interns paths of 32-bit labels. Node 0 is the root, and a node's id is greater than
// its parent's.
//
// A new stack adds its nodes in a row, so most nodes have one child, which is the next node. Only
// the other children go into a hash table.
#pragma once

#include "base/memory.h"

#include <stdint.h>

G_BEGIN_DECLS

#define PM_ROOT 0U

typedef struct {
    uint32_t parent, frame;
} pm_node;

typedef struct {
    uint32_t hash, node; // node 0 in an empty slot
} pm_branch;

typedef struct {
    GArray *nodes; // pm_node
    pm_branch *branches;
    uint32_t capacity; // a power of two
    uint32_t room;     // branches that may still be added before the table must grow
} pm_tree;

void pm_tree_init(pm_tree *tree);
void pm_tree_clear(pm_tree *tree);
void pm_tree_grow(pm_tree *tree);

static inline pm_node pm_tree_node(const pm_tree *tree, uint32_t node) {
    return g_array_index(tree->nodes, pm_node, node);
}

// Adds a node without asking whether the tree has its like. That is far quicker.
static inline uint32_t pm_tree_append(pm_tree *tree, uint32_t parent, uint32_t frame) {
    pm_node node = {parent, frame};
    *(pm_node *)pm_array_extend(tree->nodes, sizeof node) = node;
    return tree->nodes->len - 1;
}

// The hash of a path, from that of its beginning and its last label.
static inline uint64_t pm_tree_hash(uint64_t hash, uint32_t label) {
    return (hash ^ hash >> 29 ^ label) * UINT64_C(0x9e3779b97f4a7c15) + 1;
}

static inline uint32_t pm_tree_home(const pm_tree *tree, uint32_t hash) {
    return (uint32_t)((uint64_t)hash * tree->capacity >> 32);
}

// As pm_tree_child, with any hash that is the same whenever the path is. One that is known without
// the tree lets the caller prefetch. A node is only ever found again by the hash that added it.
static inline uint32_t pm_tree_child_by_hash(pm_tree *tree, uint32_t parent, uint32_t frame,
                                             uint32_t hash) {
    if (parent + 1 == tree->nodes->len) {
        return pm_tree_append(tree, parent, frame);
    }
    pm_node next = pm_tree_node(tree, parent + 1);
    if (next.parent == parent && next.frame == frame) {
        return parent + 1;
    }
    if (G_UNLIKELY(tree->room == 0)) {
        pm_tree_grow(tree);
    }
    uint32_t at = pm_tree_home(tree, hash);
    for (; tree->branches[at].node != 0; at = (at + 1) & (tree->capacity - 1)) {
        pm_branch branch = tree->branches[at];
        if (branch.hash == hash && pm_tree_node(tree, branch.node).parent == parent &&
            pm_tree_node(tree, branch.node).frame == frame) {
            return branch.node;
        }
    }
    tree->room--;
    tree->branches[at].hash = hash;
    return tree->branches[at].node = pm_tree_append(tree, parent, frame);
}

static inline uint32_t pm_tree_child(pm_tree *tree, uint32_t parent, uint32_t frame) {
    uint64_t hash = pm_tree_hash(pm_tree_hash(0, parent), frame);
    return pm_tree_child_by_hash(tree, parent, frame, (uint32_t)(hash >> 32));
}

enum { PM_LIKELY_PROBES = 3 };

// These bring what pm_tree_child_by_hash will need into the cache: first the one, later the other.
PM_PREFETCHER void pm_tree_prefetch_branch(const pm_tree *tree, uint32_t hash) {
    uint32_t at = pm_tree_home(tree, hash);
    __builtin_prefetch(&tree->branches[at]);
    __builtin_prefetch(&tree->branches[(at + PM_LIKELY_PROBES - 1) & (tree->capacity - 1)]);
}

PM_PREFETCHER void pm_tree_prefetch_node(const pm_tree *tree, uint32_t hash) {
    uint32_t at = pm_tree_home(tree, hash);
    uint32_t node = PM_ROOT;
    for (uint32_t probe = 0; probe < PM_LIKELY_PROBES; probe++) {
        pm_branch branch = tree->branches[(at + probe) & (tree->capacity - 1)];
        node = branch.hash == hash ? branch.node : node;
    }
    __builtin_prefetch(&g_array_index(tree->nodes, pm_node, node));
    __builtin_prefetch(&g_array_index(tree->nodes, pm_node, node) + 4);
}

G_END_DECLS
