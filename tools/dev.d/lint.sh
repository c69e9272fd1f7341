# shellcheck shell=bash
# The linters, one function for each language. Each takes the files to check.

node_tools=tools/dev.d/node_modules/.bin

lint_format() {
    clang-format --dry-run --Werror "$@"
}

# Headers are checked through the sources that include them.
lint_tidy() {
    configure build -DBUILD_TESTING=ON
    build build product || return # Makes the generated headers.
    # clang cannot read GCC's precompiled header.
    mkdir -p build/lint
    sed -E 's/ -include [^ ]*cmake_pch\.hxx//' build/compile_commands.json \
        >build/lint/compile_commands.json
    printf '%s\0' "$@" | { grep -zv '\.bpf\.c$' || true; } | xargs -0 -r -n 1 -P "$(nproc)" clang-tidy -p build/lint --quiet \
        --extra-arg=-Wno-unknown-warning-option 2>&1 | sed '/ warnings\? generated\.$/d'
}

# A folder under tools/ includes only from itself and from those before it. The agent and the headers
# that it shares include from none of them.
layers=(base record disasm host native jit unwind profile import sampler jvm resolve output events
    trace live cli)

lint_includes() {
    awk -v layers="${layers[*]}" '
        BEGIN { for (i = split(layers, names); i > 0; i--) rank[names[i]] = i }
        FNR == 1 { split(FILENAME, path, "/"); own = path[1] == "tools" ? path[2] : "" }
        FNR == 1 && own != "" && own != "packaging" && !(own in rank) {
            print FILENAME ": " own " has no place among the layers"; failed = 1
        }
        /^#include "[a-z]+\// {
            split($2, included, /["\/]/)
            folder = included[2]
            # The agent has folders of its own with these names.
            if (path[1] == "agent" && (folder == "events" || folder == "trace")) next
            if (folder in rank && !(own in rank && rank[folder] <= rank[own])) {
                print FILENAME ":" FNR ": must not include from " folder; failed = 1
            }
        }
        END { exit failed }' "$@"
}

lint_shell() {
    shellcheck --external-sources "$@"
}

lint_java() {
    checkstyle -c .checkstyle.xml "$@" | sed '/^Starting audit\|^Audit done/d'
}

lint_cmake() {
    cmake-lint --suppress-decorations --config-files .cmake-lint.json -- "$@"
}

# Types are checked over all scripts, which share their declarations.
lint_javascript() {
    provide_from_npm || return
    local status=0 project
    "$node_tools/eslint" --config tools/dev.d/eslint.config.mjs --max-warnings 0 "$@" || status=1
    "$node_tools/prettier" --config tools/dev.d/prettier.json --log-level warn --check "$@" ||
        status=1
    for project in tools/dev.d/tsconfig.*.json; do
        "$node_tools/tsc" --project "$project" || status=1
    done
    return $status
}

# Runs lint_$1 on those of the remaining arguments that match the regular expression $2.
lint_matching() {
    local files
    mapfile -t files < <(printf '%s\n' "${@:3}" | grep -E "$2")
    ((${#files[@]} > 0)) || return 0
    say "lint: $1, ${#files[@]} files"
    "lint_$1" "${files[@]}"
}

task_lint() {
    provide build gtest lint
    local files=("$@") failed=()
    (($# > 0)) || mapfile -t files < <(git ls-files --cached --others --exclude-standard)
    lint_matching format '\.(c|h|cc)$' "${files[@]}" || failed+=(clang-format)
    lint_matching includes '^(tools|agent|include)/.*\.[ch]$' "${files[@]}" || failed+=(includes)
    lint_matching shell '\.(sh|bash)$|^tools/dev$|^\.ci/' "${files[@]}" || failed+=(shellcheck)
    lint_matching java '\.java$' "${files[@]}" || failed+=(checkstyle)
    lint_matching cmake 'CMakeLists\.txt$|\.cmake$' "${files[@]}" || failed+=(cmake-lint)
    lint_matching javascript '\.[cm]?js$' "${files[@]}" || failed+=(eslint/prettier/tsc)
    lint_matching tidy '\.(c|cc)$' "${files[@]}" || failed+=(clang-tidy)
    if ((${#failed[@]} > 0)); then
        say "failed: ${failed[*]}"
        return 1
    fi
}
