#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Run the oracle over a list of programs, and add the counts up.
#
# Usage: run.sh BUILD-DIRECTORY quick|full
set -uo pipefail

build=$1
bin=$build/bin
lib=/lib/x86_64-linux-gnu
log=$build/oracle/$2.log
failures=0

kinds=plain,realigned,edges,stale,signals,clocks,vforks,noreturn,blocking
sql="WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 99) SELECT sum(i) FROM n"

run()
{
	"$@" | tee -a "$log" || failures=$((failures + 1))
}

step()
{
	run "$build/oracle/step" ${VERBOSE:+-v} "$@"
}

# hide LIBRARY STEPS COMMAND...
hide()
{
	step -e -r 99 -h "$1" -n "$2" "hidden/$1/${3##*/}" "${@:3}"
}

rows()
{
	if [ -e "$1" ]; then
		run "$build/oracle/rows" "$1"
	else
		echo "# SKIP: there is no $1"
	fi
}

# The C runtime's start-up and exit stubs have no CFI.  In a run of a few thousand
# instructions, they and their callees are up to 5%.
quick()
{
	for file in libc.so.6 ld-linux-x86-64.so.2 libstdc++.so.6 libcrypto.so.3; do
		rows $lib/$file
	done
	rows /usr/bin/python3
	rows "$bin/kinds-static"

	step -c 99 -r 99.9 loader "$bin/kinds-bfd" $kinds,library 0
	for kind in gold lld mold nopie static staticpie debug zlib zdebug mini link sframe{1,2,3}; do
		if [[ $kind = sframe[23] && ! -e $bin/kinds-$kind ]]; then
			echo "# SKIP: $kind needs micromamba"
		else
			step -e -c 95 -r 99.9 "$kind" "$bin/kinds-$kind" $kinds 0
		fi
	done
	for kind in musl musl-stat bare; do
		step -r 99.9 "$kind" "$bin/kinds-$kind" $kinds,library 0
	done
	step -e -r 99.9 foreign "$bin/foreign" gmp,generated,ffi,context,fiber 0
	step -e -c 95 -r 99.8 throw "$bin/throw"
	# Its few guesses include the 33 instructions in which libgcc has replaced a frame.
	step -e -c 95 -r 99.8 -g 98 throw-framed "$bin/throw-framed"
	hide libc.so 100000 "$bin/kinds-bfd" $kinds,library 0
}

full()
{
	quick
	rows "$(command -v node || echo node)"

	step -e -c 99 crypto "$bin/foreign" crypto 0
	step -e -c 99 -n 300000 python3 /usr/bin/python3 -S -c pass
	step -e -c 99 -n 300000 perl perl -e 'print sort map { sqrt } 1..99'
	step -e -c 99 -n 300000 sqlite3 sqlite3 :memory: "$sql"

	step -r 99 -h ld-linux hidden/ld-linux/true true
	hide libc.so 300000 /usr/bin/python3 -S -c pass
	hide libc.so 300000 git version
	hide libcrypto 400000 "$bin/foreign" crypto 0
	hide libgmp 200000 "$bin/foreign" gmp 0
	hide libffi 100000 "$bin/foreign" ffi 0
	hide libstdc++ 200000 "$bin/throw"
	hide libsqlite3 400000 sqlite3 :memory: "$sql"
	hide liblzma 300000 xz -0 -c "$0"
}

: >"$log"
"$2"
awk '/^[^#]/ {
	group = / rows=/ ? "libdw" : /^hidden/ ? "hidden" : "stepped"
	for (i = 2; i <= NF; i++) {
		split($i, pair, "=")
		if (!((group, pair[1]) in sum))
			names[group] = names[group] " " pair[1]
		sum[group, pair[1]] += pair[2]
	}
} END {
	for (group in names) {
		printf "total %s:", group
		for (i = 1; i <= split(names[group], name); i++)
			printf " %s=%d", name[i], sum[group, name[i]]
		print ""
	}
}' "$log" | sort
echo "oracle: $failures failed"
[ "$failures" -eq 0 ]
