// Profiles whose every figure is known. page.mjs relies on them too.
#pragma once

#include "unit/output/profiles.h"

inline const std::string hostile_name =
    "</script><img src=x onerror=\"alert('1')\"> &amp; <!-- ]]> \\ %s 🔥";

// 1000 samples in 10 seconds. In the graph, from the left:
//
//   all
//   java
//   hostile 50 | G1::collect 100 | app.Main.main 600 | app.Work.run 250
//                                | app.Cart.total 600 | app.Work.run 150 | write 100
//                                | app.Price.get 200  | app.Price.get 150 | sys_write 100
inline Profile shop_profile() {
    constexpr uint64_t second = 1000000000;
    Profile profile(pm_format_named("html")->detail);
    pm_profile *raw = profile.get();
    uint32_t main = pm_profile_add_thread(raw, 7, 8, "java", "main");
    uint32_t worker1 = pm_profile_add_thread(raw, 7, 11, "java", "pool-1-thread-1");
    uint32_t worker2 = pm_profile_add_thread(raw, 7, 12, "java", "pool-1-thread-2");
    uint32_t collector = pm_profile_add_thread(raw, 7, 9, "java", hostile_name.c_str());
    Frame process{"java", PM_FRAME_PROCESS};
    Frame start = java("app.Main.main");
    Frame work = java("app.Work.run");
    profile
        .add({process, start, {"app.Cart.total", PM_FRAME_INTERPRETED, 10, 0, "Cart.java"}}, 100,
             main, second)
        .add({process, start, {"app.Cart.total", PM_FRAME_COMPILED, 12, 4, "Cart.java"}}, 300, main,
             8 * second)
        .add({process,
              start,
              {"app.Cart.total", PM_FRAME_COMPILED, 0, 3, "Cart.java"},
              {"app.Price.get", PM_FRAME_INLINED, 5, 3, "Price.java"}},
             200, main, 8 * second)
        .add({process, work, work, {"app.Price.get", PM_FRAME_COMPILED, 7, 4, "Price.java"}}, 150,
             worker1, 8 * second)
        .add({process,
              work,
              {"write", PM_FRAME_NATIVE, 0, 0, nullptr, "libc.so.6"},
              {"sys_write", PM_FRAME_KERNEL}},
             100, worker2, 8 * second)
        .add({process, {"G1::collect", PM_FRAME_JVM}}, 100, collector, 5 * second)
        .add({process, {hostile_name}}, 50, main, 8 * second);
    pm_span pause{5 * second, 5 * second + second / 5};
    g_array_append_val(raw->collections, pause);
    raw->duration = 10 * second;
    raw->start_time = 1700000000 * second;
    raw->quality.lost = 3;
    g_free(raw->event);
    raw->event = g_strdup("cpu-clock");
    pm_profile_note(raw, "A note on %s", hostile_name.c_str());
    return profile;
}

// From half to three quarters `grows`, a fifth for `same` throughout, and the rest vanishes.
inline Profile before_profile() {
    return Profile()
        .add({java("main"), java("grows")}, 500)
        .add({java("main"), {"same", PM_FRAME_INLINED}}, 200)
        .add({java("main"), java("vanishes")}, 300);
}

inline Profile after_profile() {
    return Profile()
        .add({java("main"), java("grows")}, 1500)
        .add({java("main"), {"same", PM_FRAME_INTERPRETED}}, 400)
        .add({java("main"), {hostile_name}}, 100);
}
