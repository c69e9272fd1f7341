#include "profile/tree.h"

enum { FIRST_CAPACITY = 64 };

void pm_tree_init(pm_tree *tree) {
    *tree = (pm_tree){.nodes = g_array_new(FALSE, FALSE, sizeof(pm_node))};
    pm_tree_append(tree, PM_ROOT, 0);
    pm_tree_grow(tree);
}

void pm_tree_clear(pm_tree *tree) {
    g_clear_pointer(&tree->nodes, g_array_unref);
    g_clear_pointer(&tree->branches, g_free);
}

void pm_tree_grow(pm_tree *tree) {
    g_autofree pm_branch *old = tree->branches;
    uint32_t old_capacity = tree->capacity;
    tree->capacity = MAX(old_capacity * 2, FIRST_CAPACITY);
    tree->branches = pm_memory_new_table(tree->capacity, sizeof(pm_branch));
    tree->room = tree->capacity / 3 * 2;
    for (const pm_branch *branch = old; branch != NULL && branch < old + old_capacity; branch++) {
        if (branch->node != 0) {
            uint32_t at = pm_tree_home(tree, branch->hash);
            while (tree->branches[at].node != 0) {
                at = (at + 1) & (tree->capacity - 1);
            }
            tree->branches[at] = *branch;
            tree->room--;
        }
    }
}
