// Profiles whose every figure is known. The page_*.mjs scripts rely on them too.
#pragma once

#include "unit/output/profiles.h"

inline const std::string hostile_name =
    "</script><img src=x onerror=\"alert('1')\"> &amp; <!-- ]]> \\ %s 🔥";

constexpr uint64_t millisecond = 1000000;
constexpr uint64_t second = 1000 * millisecond;

inline Profile detailed_profile() {
    return Profile(pm_format_named("html")->detail);
}

inline Path operator+(Path callers, const Path &callees) {
    callers.insert(callers.end(), callees.begin(), callees.end());
    return callers;
}

inline void add_collection(const Profile &profile, uint64_t start, uint64_t length) {
    pm_span pause{start, start + length};
    g_array_append_val(profile.get()->collections, pause);
}

// 1000 samples in 10 seconds. In the graph, from the left:
//
//   all
//   java
//   hostile 50 | G1::collect 100 | app.Main.main 600 | app.Work.run 250
//                                | app.Cart.total 600 | app.Work.run 150 | write 100
//                                | app.Price.get 200  | app.Price.get 150 | sys_write 100
inline Profile shop_profile() {
    Profile profile = detailed_profile().event("cpu-clock");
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
              {"app.Cart.total", PM_FRAME_COMPILED, 97, 3, "Cart.java"},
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
    add_collection(profile, 5 * second, second / 5);
    raw->duration = 10 * second;
    raw->start_time = 1700000000 * second;
    raw->quality.lost = 3;
    pm_profile_describe(raw, PM_TOPIC_COMMAND, "run %s", hostile_name.c_str());
    pm_profile_note(raw, "A note on %s", hostile_name.c_str());
    return profile;
}

inline const std::string long_package = "com.example.commerce.platform.checkout.internal.";

inline Frame own(const std::string &name, uint32_t line = 0, pm_frame_kind kind = PM_FRAME_JAVA) {
    return {long_package + name, kind, line, 4,
            "com/example/commerce/platform/checkout/internal/Source.java"};
}

inline Path launcher() {
    return {{"java", PM_FRAME_PROCESS},
            {"start_thread"},
            {"thread_native_entry", PM_FRAME_JVM},
            {"JavaCalls::call_helper", PM_FRAME_JVM},
            {"call_stub", PM_FRAME_JVM},
            java("java.lang.Thread.run")};
}

// A sample every 20 ms for ten minutes, two thirds in Cart.total, but none in the 200 ms from 400
// s.
inline void add_service_cpu(Profile &profile, uint32_t worker) {
    Path handle = launcher() + Path{own("Handler.handle", 20, PM_FRAME_COMPILED)};
    Path total = handle + Path{own("Cart.total", 97, PM_FRAME_COMPILED),
                               {"java.util.HashMap.get", PM_FRAME_INLINED}};
    Path write =
        handle +
        Path{own("Json.write", 5, PM_FRAME_COMPILED), {"write"}, {"sys_write", PM_FRAME_KERNEL}};
    profile.event("cpu");
    for (uint64_t i = 0; i < 30000; i++) {
        if (i < 20000 || i >= 20010) {
            profile.add(i % 3 == 0 ? write : total, 1, worker, i * 20 * millisecond);
        }
    }
    profile.add(launcher(), 10, profile.thread(7, 30, "timer"), 50 * second);
}

// One request waits for a lock during that stall, and allocates most just before it.
inline Profile service_profile() {
    Profile profile = detailed_profile();
    uint32_t worker = profile.thread(7, 11, "http-worker-1", "shop", "c0ffee");
    add_service_cpu(profile, worker);
    Path waits{{"pthread_cond_wait"}, {"schedule", PM_FRAME_KERNEL}};
    profile.event("wall", PM_PERIOD_NANOSECONDS, 20 * millisecond).weigh(60 * second);
    profile.add(launcher() +
                    Path{own("Handler.handle", 20, PM_FRAME_COMPILED),
                         own("Cart.total", 99, PM_FRAME_COMPILED), java("java.lang.Thread.sleep")} +
                    waits,
                1, worker, 300 * second);
    for (uint32_t i = 1; i <= 3; i++) {
        profile.weigh(599 * second)
            .add(launcher() + Path{java("java.util.concurrent.ThreadPoolExecutor.getTask")} + waits,
                 1, profile.thread(7, 20 + i, "idle-pool-" + std::to_string(i), "shop", "c0ffee"),
                 599 * second);
    }
    Path handle{{"java", PM_FRAME_PROCESS},
                {"java.lang.Thread.run", PM_FRAME_JAVA},
                own("Handler.handle", 20)};
    profile.event("alloc", PM_PERIOD_BYTES, 100000000)
        .add(handle + Path{own("Json.write", 5), {"new byte[]", PM_FRAME_LABEL}}, 12, worker,
             399 * second)
        .add(handle + Path{own("Cart.total", 98), {"new " + long_package + "Item", PM_FRAME_LABEL}},
             3, worker, 10 * second);
    profile.event("lock", PM_PERIOD_NANOSECONDS, 200 * millisecond)
        .add(handle +
                 Path{own("Cart.total", 96), {"lock " + long_package + "Till", PM_FRAME_LABEL}},
             1, worker, 400199 * millisecond);
    for (uint64_t at = 5; at < 600; at += 30) {
        add_collection(profile, at * second, (at == 95 ? 120 : 5) * millisecond);
    }
    profile.get()->duration = 600 * second;
    profile.get()->start_time = 1700000000 * second;
    pm_profile_describe(profile.get(), PM_TOPIC_COMMAND, "perfmap record -p 7 -e all -d 10m");
    pm_profile_describe(profile.get(), PM_TOPIC_JVM, "OpenJDK 64-Bit Server VM 21.0.4");
    return profile;
}

// 100 samples: the service shop has 60 in two containers, search 30, and a native program 10.
inline Profile host_profile() {
    Profile profile = detailed_profile();
    Frame process{"java", PM_FRAME_PROCESS};
    Path serve{process, own("Server.run"), own("Cart.total")};
    std::string first(64, 'a');
    profile.event("cpu")
        .add(serve, 30, profile.thread(100, 101, "http-1", "shop", first.c_str()))
        .add(serve, 10, profile.thread(100, 102, "timer", "shop", first.c_str()))
        .add(serve, 20, profile.thread(200, 201, "http-1", "shop", "bbbb"))
        .add({process, own("Server.run"), own("Index.find")}, 30,
             profile.thread(300, 301, "http-1", "search", "cccc"))
        .add({{"nginx", PM_FRAME_PROCESS}, {"ngx_worker"}}, 10,
             pm_profile_add_thread(profile.get(), 400, 400, "nginx", "nginx"));
    pm_profile_describe(profile.get(), PM_TOPIC_HOST, "node-1");
    return profile;
}

// From 3 s into a trace to 13 s. Shop.search has 4 s: three calls from Api.find that end at 5 s,
// and one of 1 s from Api.hint. One call of Shop.pay takes the first 8 s.
inline Profile trace_profile() {
    Profile profile = detailed_profile();
    Frame process{"java", PM_FRAME_PROCESS};
    uint32_t main = profile.thread(7, 0, "main");
    profile.event("trace", PM_PERIOD_NANOSECONDS, second)
        .add({process, own("Api.find", 8), own("Shop.search", 30)}, 3, main, 2 * second)
        .add({process, own("Api.hint", 9), own("Shop.search", 30)}, 1, main, 9 * second)
        .weigh(8 * second)
        .add({process, own("Shop.pay", 50)}, 1, profile.thread(7, 0, "payer"), 7999 * millisecond);
    profile.get()->time_offset = 3 * second;
    profile.get()->duration = 10 * second;
    pm_profile_describe(profile.get(), PM_TOPIC_FILTER, "--slower-than 20ms");
    pm_profile_describe(profile.get(), PM_TOPIC_FILTER, "--from 3");
    return profile;
}

// 100,000 samples with names that are hard to search for or to show.
inline Profile awkward_profile() {
    Profile profile;
    Frame main = own("Main.main");
    Path deep = Path{main} + Path(150, own("Walker.descend")) + Path{own("Walker.needle")};
    profile.add(deep, 1)
        .add({main, own("Main.lambda$run$0"), own("Main$$Lambda.run"), own("Main.lambda$run$1")},
             5600)
        .add({main, {"read"}, {"vfs_read", PM_FRAME_KERNEL}}, 6600)
        .add({main, {"Flags::operator|(int)"}}, 1000)
        .add({main, {"Map<" + std::string(533, 'T') + ">"}, {"memcpy"}}, 20000)
        .add({main}, 62799);
    for (int i = 0; i < 40; i++) {
        profile.add({main, own("Low.row" + std::to_string(10 + i))}, 100);
    }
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
