# shellcheck shell=bash
# The portable archives. Each is built against Debian 12's libraries for its processor, and carries
# them all, the C library and its loader included. See tools/packaging/launcher.c.

# Unpacks the Debian release $3 for the processor that Debian calls $2 into the folder $1, with the
# packages after that. A root that was made with the same arguments is kept.
provide_root() {
    local root=$1 packages
    [[ $(cat "$root/made-with" 2>/dev/null) != "${*:2}" ]] || return 0
    say "unpacking Debian $3 for $2 into $root"
    rm -rf "$root"
    mkdir -p "$(dirname "$root")"
    packages=$(IFS=, && echo "${*:4}")
    # shellcheck disable=SC2016 # mmdebstrap's shell expands the hook.
    mmdebstrap --quiet --variant=extract --arch="$2" --include="$packages" \
        --extract-hook='ls "$1/var/cache/apt/archives" | grep deb$ >"$1/packages"' "$3" "$root"
    symlinks_stay_inside "$root"
    echo "${*:2}" >"$root/made-with"
}

# A linker would follow an absolute link out of the root.
symlinks_stay_inside() {
    local link
    while IFS= read -r -d '' link; do
        ln --symbolic --force --relative --no-dereference "$1$(readlink "$link")" "$link"
    done < <(find "$1" -type l -lname '/*' -print0)
}

# Copies the library $2 of the root $1 into the folder $3, with all that it needs in turn.
carry_library() {
    local path needed
    [[ ! -e $3/$2 && $2 != ld-linux* ]] || return 0
    path=$(find "$1"/{,usr/}lib/{,*-linux-gnu} -maxdepth 1 -name "$2" -print -quit)
    install -m 644 "$path" "$3/$2"
    for needed in $(libraries_of "$path"); do
        carry_library "$1" "$needed" "$3"
    done
}

libraries_of() {
    readelf --dynamic "$1" | sed -nE 's/.*\(NEEDED\).*\[(.*)\]/\1/p'
}

# Copies the terms and versions of the root $1's packages into the folder $2.
carry_licences() {
    local file
    for file in "$1"/usr/share/doc/*/copyright; do
        install -D -m 644 "$file" "$2/$(basename "$(dirname "$file")")"
    done
    cp --recursive --dereference "$1/usr/share/common-licenses" "$2"
    install -m 644 "$1/packages" "$2/versions"
}

# Builds the archive for the processor $1, which Debian calls $2. It stays unpacked beside it.
build_archive() {
    local root=${cache:?}/libraries/$1 directory=build/dist/build-$1 libraries name top library
    mapfile -t libraries < <(awk '$1 == "build" && $2 ~ /-dev$/ { print $2 }' tools/dev.d/packages.txt)
    provide_root "$root" "$2" bookworm base-files "${libraries[@]}"
    export PKG_CONFIG_LIBDIR=$root/usr/lib/$1-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
    export PKG_CONFIG_SYSROOT_DIR=$root
    configure "$directory" -DBUILD_TESTING=OFF -DPERFMAP_WERROR="${CI:-OFF}" \
        -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O2 -DNDEBUG' \
        -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$1" -DCMAKE_SYSROOT="$root" \
        -DCMAKE_C_COMPILER="$1-linux-gnu-gcc" -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER \
        -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE,PACKAGE}=ONLY -DCMAKE_INSTALL_LIBDIR=lib \
        -DCMAKE_EXE_LINKER_FLAGS="-Wl,-rpath-link=$root/lib/$1-linux-gnu:$root/usr/lib/$1-linux-gnu"
    build "$directory" product launcher

    name=perfmap-$(sed -n 's/^CMAKE_PROJECT_VERSION:.*=//p' "$directory/CMakeCache.txt")-linux-$1
    top=build/dist/$name
    rm -rf "$top"
    cmake --install "$directory" --prefix "$top" --strip >/dev/null
    install -D "$top/bin/perfmap" "$top/libexec/program"
    install "$directory/tools/packaging/launcher" "$top/bin/perfmap"
    install "$root/lib/$1-linux-gnu"/ld-linux-*.so.? "$top/libexec/perfmap"
    # The last two are loaded on demand: by --push, and by the C library to end a thread.
    for library in $(libraries_of "$top/libexec/program") libcurl.so.4 libgcc_s.so.1; do
        carry_library "$root" "$library" "$top/libexec"
    done
    carry_licences "$root" "$top/share/doc/perfmap/licences"
    tar --create --gzip --owner=0 --group=0 --sort=name --directory=build/dist \
        --file="$top.tar.gz" "$name"
    say "made $top.tar.gz"
}

# Takes the processors to build for; by default, both.
task_dist() {
    provide build dist
    local -A debian_names=([x86_64]=amd64 [aarch64]=arm64)
    local arch
    (($# > 0)) || set -- x86_64 aarch64
    for arch in "$@"; do
        (build_archive "$arch" "${debian_names[$arch]:?is neither x86_64 nor aarch64}")
    done
}
