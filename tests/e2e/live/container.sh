#!/bin/sh
# Runs a command in a root of its own, in which the JDK is /jdk, the workloads are /classes, and the
# build directory does not exist. Start it in new mount and PID namespaces.
#
# Usage: container.sh EMPTY_DIRECTORY JDK CLASSES SETUP COMMAND...
# SETUP is shell text that runs in the new root before the command.
set -eu
root=$1 jdk=$2 classes=$3 setup=$4
shift 4

mount -t tmpfs -o mode=755 tmpfs "$root"
cd "$root"
for name in bin sbin lib lib64 usr etc dev sys; do
    if [ -L "/$name" ]; then
        cp -P "/$name" .
    elif [ -d "/$name" ]; then
        mkdir "$name"
        mount --rbind "/$name" "$name"
    fi
done
mkdir -p jdk classes proc old var/tmp tmp
chmod 1777 var/tmp tmp
mount --bind "$jdk" jdk
mount --bind "$classes" classes
mount -t proc proc proc
mount -t tmpfs tmpfs dev/shm
pivot_root . old
umount -l old
cd /
eval "$setup"
exec "$@"
