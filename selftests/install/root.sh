#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Make a minimal Debian root and install our packages in it, so that DKMS builds
# the module for the guests' kernels.  Nothing outside that root changes.
#
# Usage, as root in a private mount namespace: root.sh ROOT DEBS KERNEL_DIRECTORY...
set -euo pipefail

root=$1 debs=$2
shift 2

inside()
{
	chroot "$root" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive "$@"
}

# Stand in for a package of headers, and print the kernel's release.
add_headers()
{
	local release

	release=$(cut -d'"' -f2 "$1/build/include/generated/utsrelease.h")
	mkdir -p "$root$1" "$root/lib/modules/$release"
	mount --bind -o ro "$1" "$root$1"
	ln -s "$1/build" "$root/lib/modules/$release/build"
	echo "$release"
}

# shellcheck disable=SC2016
apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' | sort -u |
	mmdebstrap --variant=apt --skip=cleanup/apt/lists \
		--aptopt="$(apt-config dump Acquire::http Acquire::https) Acquire::Retries \"3\";" \
		--dpkgopt=force-unsafe-io --include=libelf1,libssl3,pahole,pkg-config,udev \
		bookworm "$root" -

mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
mkdir "$root/debs"
cp "$debs"/*.deb "$root/debs"

# One kernel is there first, and the others come later.
add_headers "$1"
shift
inside sh -c 'apt-get -y --no-install-recommends install /debs/*.deb'
for kernel; do
	release=$(add_headers "$kernel")
	inside /etc/kernel/header_postinst.d/dkms "$release"
done

# shellcheck disable=SC2016
inside sh -c 'gcc -O2 -o /usr/local/bin/program -x c - $(pkg-config --cflags --libs vunwind)' \
	<"$(dirname "$0")/program.c"
