#!/bin/sh
# Usage: scratch-system.sh EMPTY-DIRECTORY COMMAND...
# Run in a mount namespace of its own. What COMMAND installs is lost when it ends.
set -eu
layers=$1
shift
mount -t tmpfs tmpfs "$layers"
for path in /usr /etc /var/lib /var/log /var/cache; do
    mkdir -p "$layers$path/upper" "$layers$path/work"
    mount -t overlay overlay \
        -o "lowerdir=$path,upperdir=$layers$path/upper,workdir=$layers$path/work" "$path"
done
exec "$@"
