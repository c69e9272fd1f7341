#include "profile/tree.h"

enum { FIRST_CAPACITY = 1024 };

void pm_tree_init(pm_tree *tree) {
    *tree = (pm_tree){.nodes = g_array_new(FALSE, FALSE, sizeof(pm_node))};
    pm_node root = {PM_ROOT, 0};
    g_array_append_val(tree->nodes, root);
    pm_tree_grow(tree);
    tree->first_child[PM_ROOT] = 0;
}

void pm_tree_clear(pm_tree *tree) {
    g_clear_pointer(&tree->nodes, g_array_unref);
    g_clear_pointer(&tree->first_child, g_free);
    pm_table_clear(&tree->later_children);
}

void pm_tree_grow(pm_tree *tree) {
    tree->capacity = MAX(tree->capacity * 2, FIRST_CAPACITY);
    // A GArray keeps its allocation when it shrinks, and has no other way to reserve room.
    guint length = tree->nodes->len;
    g_array_set_size(tree->nodes, tree->capacity);
    g_array_set_size(tree->nodes, length);
    tree->first_child = g_renew(uint32_t, tree->first_child, tree->capacity);
}
