# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Paths and helpers that the harness scripts share.

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build=$top/.build
# Unpacked kernels are large and do not depend on the checkout.
# shellcheck disable=SC2034
kernels=${VUNWIND_KERNELS:-$build/kernels}

die()
{
	echo "${0##*/}: $*" >&2
	exit 1
}

# Print the first dependency of package $1 that matches the pattern $2.
dependency()
{
	apt-cache depends "$1" | awk -v want="$2" '
		$1 ~ /Depends:$/ && $2 ~ want && !found++ { print $2 }
		END { exit !found }' ||
		die "apt knows no package $1: is bookworm-security among its sources?"
}

# Unpack the packages $2... into the directory $1 without installing them.
unpack()
{
	local dir=$1 debs deb

	shift
	mkdir -p "$dir"
	debs=$(mktemp -d)
	(cd "$debs" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@") ||
		die "cannot download $*: run 'apt-get update' and try again"
	for deb in "$debs"/*.deb; do
		dpkg-deb -x "$deb" "$dir"
	done
	rm -r "$debs"
}

# Unpack Debian's kernel source, once, and print where it is.
kernel_source()
{
	local dir=$kernels/source

	if [ ! -e "$dir/ready" ]; then
		rm -rf "$dir"
		unpack "$dir" linux-source-6.12
		tar -C "$dir" -xf "$dir/usr/src/linux-source-6.12.tar.xz"
		rm -r "${dir:?}/usr"
		touch "$dir/ready"
	fi
	echo "$dir/linux-source-6.12"
}
