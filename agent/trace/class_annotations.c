#include "class_annotations.h"

// Values nest, and this runs on the stack of a Java thread.
enum { MAX_DEPTH = 32 };

// A list of values that is being skipped. In an annotation each value follows its name.
typedef struct {
    uint32_t left;
    bool named;
} value_list;

uint32_t pm_annotation_skip(pm_class_reader *reader) {
    uint32_t type = pm_class_read(reader, 2);
    value_list lists[MAX_DEPTH] = {{pm_class_read(reader, 2), true}};
    for (size_t depth = 1; depth > 0 && !reader->failed;) {
        value_list *list = &lists[depth - 1];
        if (list->left-- == 0) {
            depth--;
            continue;
        }
        pm_class_split(reader, list->named ? 2 : 0);
        uint32_t tag = pm_class_read(reader, 1);
        if (tag != '@' && tag != '[') {
            pm_class_split(reader, tag == 'e' ? 4 : 2);
        } else if (depth == MAX_DEPTH) {
            reader->failed = true;
        } else {
            pm_class_split(reader, tag == '@' ? 2 : 0);
            lists[depth++] = (value_list){pm_class_read(reader, 2), tag == '@'};
        }
    }
    return type;
}
