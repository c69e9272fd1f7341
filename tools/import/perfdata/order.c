#include "import/perfdata/order.h"

void pm_order_clear(pm_order *order) {
    for (size_t i = 0; i < order->count; i++) {
        pm_block_unref(order->heap[i].block);
    }
    pm_block_unref(order->spent);
    g_free(order->heap);
    *order = (pm_order){0};
}

void pm_order_add(pm_order *order, pm_block *block, const uint8_t *start, const uint8_t *end,
                  uint64_t time) {
    if (order->count == order->capacity) {
        order->capacity = MAX(2 * order->capacity, 64);
        order->heap = g_renew(pm_run, order->heap, order->capacity);
    }
    pm_run run = {time, order->added++, start, end, pm_block_ref(block)};
    size_t place = order->count++;
    while (place > 0 && pm_run_precedes(&run, &order->heap[(place - 1) / 2])) {
        order->heap[place] = order->heap[(place - 1) / 2];
        place = (place - 1) / 2;
    }
    order->heap[place] = run;
}

void pm_order_end_first(pm_order *order) {
    pm_block_unref(order->spent);
    order->spent = order->heap[0].block;
    order->count--;
    pm_order_sink(order, order->heap[order->count]);
}
