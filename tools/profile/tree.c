#include "profile/tree.h"

void pm_tree_init(pm_tree *tree) {
    *tree = (pm_tree){.nodes = g_array_new(FALSE, FALSE, sizeof(pm_node))};
    *(pm_node *)pm_array_extend(tree->nodes, sizeof(pm_node)) = (pm_node){PM_ROOT, 0};
}

void pm_tree_clear(pm_tree *tree) {
    g_clear_pointer(&tree->nodes, g_array_unref);
    pm_table_clear(&tree->branches);
}
