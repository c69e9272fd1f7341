# shellcheck shell=bash
# Runs the libFuzzer targets of tests/fuzz. Each one's corpus grows in build-fuzz/corpus/NAME.

# Runs the target $1, passing the other arguments to libFuzzer.
fuzz_one() {
    local name=$1 log=build-fuzz/$1.log corpus=build-fuzz/corpus/$1 inputs=() scratch status=0
    [[ ! -d tests/fuzz/seeds/$name ]] || inputs+=("tests/fuzz/seeds/$name")
    [[ ! -e tests/fuzz/$name.dict ]] || inputs+=("-dict=tests/fuzz/$name.dict")
    mkdir -p "$corpus"
    scratch=$(mktemp -d)
    # GLib's own allocator would hide leaks and overruns from the sanitizers.
    TMPDIR=$scratch G_SLICE=always-malloc G_DEBUG=fatal-criticals UBSAN_OPTIONS=print_stacktrace=1 \
        "build-fuzz/tests/fuzz/${name}_fuzz" -timeout=30 -rss_limit_mb=2048 \
        -artifact_prefix="build-fuzz/$name-" "${@:2}" "$corpus" "${inputs[@]}" >"$log" 2>&1 ||
        status=$?
    rm -rf "$scratch"
    if ((status == 0)); then
        echo "$name: $(grep '^Done ' "$log")"
    else
        grep -v '^#[0-9]' "$log" | tail -n 80
        say "$name failed; the log is $log"
    fi
    ((status == 0))
}

task_fuzz() {
    local seconds=60 jobs options=() names=()
    jobs=$(nproc)
    while (($# > 0)); do
        case $1 in
        -t)
            seconds=${2:?-t needs a number of seconds}
            shift
            ;;
        -j)
            jobs=${2:?-j needs a number of targets}
            shift
            ;;
        -*) options+=("$1") ;;
        *) names+=("$1") ;;
        esac
        shift
    done
    ((${#names[@]} > 0)) || mapfile -t names < <(basename -s _fuzz.c tests/fuzz/*_fuzz.c)

    provide build fuzz
    configure build-fuzz -DCMAKE_C_COMPILER="$(command -v clang)" -DPERFMAP_FUZZ=ON
    build build-fuzz "${names[@]/%/_fuzz}"
    export -f fuzz_one say
    printf '%s\n' "${names[@]}" | xargs -P "$jobs" -I {} \
        bash -c 'fuzz_one "$@"' fuzz {} -max_total_time="$seconds" "${options[@]}"
}
