# shellcheck shell=bash
# The emulated machines of tests/guests.

provide_guests() {
    local guests=${cache:?}/guests
    # Linux 6.1, the oldest that has all that the sampler uses.
    provide_root "$guests/x86_64" amd64 bookworm busybox-static linux-image-amd64
    # Pages of 16 KiB, libraries with pointer authentication, and JDKs with virtual threads.
    provide_root "$guests/aarch64" arm64 trixie busybox-static linux-image-arm64-16k linux-perf \
        openjdk-{21,25}-jre-headless base-files coreutils dash util-linux
    provide_root "$guests/debian-11" amd64 bullseye base-files busybox-static openjdk-11-jre-headless
}

task_guests() {
    provide build run gtest dist guests
    provide_guests
    task_dist
    configure build -DBUILD_TESTING=ON
    build build guests
    if (($# > 0)); then
        build/tests/guests "$@"
        return
    fi
    # A guest keeps about one CPU busy, so the two run side by side.
    local status=0
    build/tests/guests --gtest_filter='AArch64*' >build/guests-aarch64.log 2>&1 &
    build/tests/guests --gtest_filter='-AArch64*' || status=1
    wait $! || status=1
    cat build/guests-aarch64.log
    return $status
}
