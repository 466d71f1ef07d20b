#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: unmapped.sh DIRECTORY COMPILER ARGUMENT...
# Build DIRECTORY/KIND/chains for each way of keeping .debug_frame.  Each has a
# build id of its own, so that no table can serve for another.
set -eu

out=$1
shift
rm -rf "$out"
mkdir -p "$out"
"$@" -g -fno-asynchronous-unwind-tables -c -o "$out/chains.o"
cc=$1
cd "$out"

n=0
for kind in plain compressed mini build_id debuglink mismatched damaged; do
	n=$((n + 1))
	mkdir $kind
	"$cc" -pthread -Wl,--build-id="0x$(printf '7e57%036d' $n)" -o $kind/chains chains.o
	objcopy --only-keep-debug $kind/chains $kind/chains.debug
done

objcopy --compress-debug-sections=zlib compressed/chains

xz mini/chains.debug
objcopy --strip-debug --add-section .gnu_debugdata=mini/chains.debug.xz mini/chains

objcopy --strip-debug build_id/chains
mv build_id/chains.debug build_id/detached

objcopy --strip-debug --add-gnu-debuglink=debuglink/chains.debug debuglink/chains

cp plain/chains.debug mismatched
objcopy --strip-debug --add-gnu-debuglink=mismatched/chains.debug mismatched/chains

printf '\377\377\377\177 this is not call frame information' >garbage
objcopy --update-section .debug_frame=garbage damaged/chains

rm chains.o garbage mini/*.xz plain/*.debug compressed/*.debug damaged/*.debug
