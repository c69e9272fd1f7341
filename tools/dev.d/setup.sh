# shellcheck shell=bash
# Installs what a task needs, as packages.txt lists it.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/perfmap

say() {
    printf 'tools/dev: %s\n' "$*" >&2
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        sudo "$@"
    fi
}

# Whether the machine has what a probe of packages.txt looks for.
probe() {
    local name=${1#*:}
    case $1 in
    program:*) PATH=$PATH:/usr/sbin:/sbin has "$name" ;;
    pkg-config:*) pkg-config --exists "$name" 2>/dev/null ;;
    header:*) cc -E -include "$name" -x c /dev/null >/dev/null 2>&1 ;;
    library:*) [[ $(cc -print-file-name="$name" 2>/dev/null) == /* ]] ;;
    file:*) compgen -G "$name" >/dev/null ;;
    runs:*) "$name" --version >/dev/null 2>&1 ;;
    esac
}

is_debian() {
    [[ -e /etc/debian_version ]] && has apt-get
}

# Ubuntu has one perf for each kernel, where Debian has one package.
local_package() {
    if [[ $1 == linux-perf ]] && grep -qis '^ID.*ubuntu' /etc/os-release; then
        echo "linux-tools-$(uname -r)"
    else
        echo "$1"
    fi
}

# Makes sure of the groups given as arguments. Where it cannot install, it lists what is missing:
# that ends the task, unless only tests need it, which skip themselves.
provide() {
    local group package test packages=() list='' essential=false
    while read -r group package test; do
        if [[ " $* " == *" $group "* ]] && ! probe "$test"; then
            packages+=("$(local_package "$package")")
            list+="  ${test#*:} (Debian's package is $package)"$'\n'
            [[ $group == test ]] || essential=true
        fi
    done < <(grep '^[a-z]' tools/dev.d/packages.txt)

    if ((${#packages[@]} == 0)); then
        return
    elif is_debian; then
        say "installing ${packages[*]}"
        as_root apt-get update -qq >&2
        as_root env DEBIAN_FRONTEND=noninteractive \
            apt-get install -y -qq --no-install-recommends "${packages[@]}" >&2
    else
        say "please install what provides:"$'\n'"$list"
        ! $essential
    fi
}

# Installs the conda-forge package $2 into the cache's directory $1, unless it is there or on PATH.
provide_from_conda() {
    if has "$1" || [[ -d $cache/$1/bin ]]; then
        return
    elif ! has micromamba; then
        say "$2 comes from conda-forge, which needs micromamba on PATH"
        return 1
    fi
    say "installing $2 from conda-forge into $cache/$1"
    micromamba create --yes --quiet --prefix "$cache/$1" --override-channels -c conda-forge "$2" >&2
}

# Installs the packages of tools/dev.d/package.json, if that has changed since the last time.
provide_from_npm() {
    local installed=tools/dev.d/node_modules/.package-lock.json
    if [[ ! $installed -nt tools/dev.d/package-lock.json ]]; then
        say "installing the npm packages of tools/dev.d/package.json into its node_modules"
        npm ci --prefix tools/dev.d --no-audit --no-fund --ignore-scripts --loglevel=error >&2
    fi
}
