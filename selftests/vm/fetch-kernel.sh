#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unpack one of Debian's kernels for the guest.  Nothing is installed.
#
# Usage: fetch-kernel.sh 6.1|6.12
#
# The result is a directory with vmlinuz, build (a KDIR) and modules (the
# ones that the guest may load).
set -euo pipefail
# shellcheck source=selftests/vm/lib.sh
. "$(dirname "$0")/lib.sh"

case ${1-} in
6.1) meta=linux-headers-amd64 ;;
6.12) meta=linux-headers-6.12-amd64 ;;
*) die "unknown kernel '${1-}': use 6.1 or 6.12" ;;
esac

dir=$kernels/$1
[ -e "$dir/ready" ] && exit 0

headers=$(dependency "$meta" '^linux-headers-')
common=$(dependency "$headers" '-common$')
kbuild=$(dependency "$headers" '^linux-kbuild-')
release=${headers#linux-headers-}

echo "Unpacking Linux $release into $dir"
rm -rf "$dir"
unpack "$dir/root" "linux-image-$release" "$headers" "$common" "$kbuild"

ln -s "root/usr/src/$headers" "$dir/build"
sed -i "s| /usr/src/| $dir/root/usr/src/|" "$dir/build/Makefile"
mv "$dir/root/boot/vmlinuz-$release" "$dir/vmlinuz"

base=$dir/root
[ -d "$base/lib/modules" ] || base=$base/usr
/sbin/depmod -b "$base" "$release"
mkdir "$dir/modules"
/sbin/modprobe -d "$base" -S "$release" --show-depends -a \
	virtio_pci 9pnet_virtio 9p overlay fuse |
	awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$dir/boot-modules"
while read -r module; do
	name=${module##*/}
	xz -dcf "$module" >"$dir/modules/${name%.xz}"
	echo "${name%.xz}"
done <"$dir/boot-modules" >"$dir/modules/order"
rm -r "$base/lib/modules" "$dir/boot-modules"
touch "$dir/ready"
