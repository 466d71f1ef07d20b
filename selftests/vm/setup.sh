#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Install the Debian packages that the given files list, one to a line.
set -euo pipefail
# shellcheck source=selftests/vm/lib.sh
. "$(dirname "$0")/lib.sh"

mapfile -t wanted < <(sed 's/ *#.*//; /^$/d' "$@" | sort -u)

# shellcheck disable=SC1091
if [ "$(. /etc/os-release && echo "$ID ${VERSION_ID-}")" != "debian 12" ]; then
	die "the guest is made from Debian 12, so run this in a Debian 12 container or machine." \
		"It needs apt for the kernels, and these packages: ${wanted[*]}"
fi

missing=()
for package in "${wanted[@]}"; do
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
		missing+=("$package")
done
# The kernels are downloaded through apt's lists too.
[ ${#missing[@]} -eq 0 ] && [ -n "$(apt-cache search -n '^linux-source-6.12$')" ] && exit 0

as_root=()
if [ "$(id -u)" -ne 0 ]; then
	command -v sudo >/dev/null || die "ask root to run: apt-get install ${missing[*]}"
	as_root=(sudo)
fi
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get -qq update
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
	apt-get -qq -y --no-install-recommends install "${missing[@]}" >/dev/null
