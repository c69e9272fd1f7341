# shellcheck shell=bash
# The emulated machines of tests/guests.

# Unpacks the Debian release $3 for the processor $1, which Debian calls $2, with the packages after
# that. A root that was made with the same arguments is kept.
provide_guest() {
    local root=${cache:?}/guests/$1 packages
    [[ $(cat "$root/made-with" 2>/dev/null) != "$*" ]] || return 0
    say "unpacking Debian for the $1 guest into $root"
    rm -rf "$root"
    mkdir -p "$cache/guests"
    packages=$(IFS=, && echo "${*:4}")
    mmdebstrap --quiet --variant=extract --arch="$2" --include="busybox-static,$packages" "$3" "$root"
    echo "$*" >"$root/made-with"
}

provide_guests() {
    # Linux 6.1, the oldest that has all that the sampler uses.
    provide_guest x86_64 amd64 bookworm linux-image-amd64
    # Pages of 16 KiB, libraries with pointer authentication, and JDKs with virtual threads.
    provide_guest aarch64 arm64 trixie linux-image-arm64-16k linux-perf \
        openjdk-{21,25}-jre-headless base-files coreutils dash util-linux
}

task_guests() {
    provide build run gtest guests
    provide_guests
}
