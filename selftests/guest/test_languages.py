# SPDX-License-Identifier: GPL-2.0
"""Perl, PHP and Ruby by name, with no flag."""

import re

import pytest
from guest import KERNELS
from languages import LANGUAGES, assert_known, backtraces, guest_has, is_native, need, while_working
from recording import assert_share, is_complete
from test_java import java
from test_jvm_node import is_generated
from test_node import node
from test_stacks_stock import reaches_root

OPCACHE = "-d zend_extension=opcache -d opcache.enable_cli=1 -d opcache.file_update_protection=0"
PHP_JIT = f"{OPCACHE} -d opcache.jit_buffer_size=16M -d opcache.jit="
TREES = {
    f"{name}-{debian}{suffix}": (language, f"$TOP/.build/debian-{debian}", f"{name} {flags} {LANGUAGES}/{script}")
    for debian in (12, 13) for language, name, suffix, flags, script in [
        ("perl", "perl", "", "", "tree.pl"),
        ("perl", "libperl", "", "", "tree.pl"),
        ("php", "php", "", "", "tree.php"),
        ("php", "php", "-tracing", PHP_JIT + "tracing", "tree.php"),
        ("php", "php", "-function", PHP_JIT + "function", "tree.php"),
        ("ruby", "ruby", "", "", "tree.rb"),
        ("ruby", "ruby", "-yjit", "--yjit", "tree.rb"),
    ]}
# Debian 13 builds it without.
del TREES["ruby-13-yjit"]


@pytest.mark.parametrize("name", guest_has(TREES, "perl-12", "php-12", "ruby-12"))
def test_frames_match_the_runtimes_backtrace(guest, name):
    language, debian, command = TREES[name]
    seconds = 1 if is_native(guest) else 2
    recording = guest.record(f"{debian}/{command} {seconds}", "-F 499", prefix=f"{debian}/enter")
    assert_known(while_working(guest, recording.of()), backtraces(language, f"{debian}/enter {debian}/{command}"), 0.99)
    if "jit" in command:
        assert_share(recording.of(), lambda s: any(map(is_generated, s.user)), 0.3)


@pytest.mark.native
@pytest.mark.parametrize("debian", [12, 13])
def test_a_worker_of_php_fpm(guest, debian):
    root, script = f"$TOP/.build/debian-{debian}", LANGUAGES / "tree.php"
    guest.run(f"""printf '%s\\n' [global] error_log=$PWD/log [www] listen=$PWD/socket pm=static pm.max_children=1 >fpm.conf
        cat >serve <<END
{root}/php-fpm -R -F -y fpm.conf &
until [ -S socket ]; do sleep 0.1; done
SCRIPT_FILENAME={script} QUERY_STRING=1 REQUEST_METHOD=GET cgi-fcgi -bind -connect $PWD/socket </dev/null
kill \\$!; wait
END""")
    recording = guest.record("sh serve", "-F 499", prefix=f"{root}/enter")
    assert_known(while_working(guest, recording.of()), backtraces("php", f"{root}/enter {root}/php {script}"), 0.99)


NAPS = {
    "perl": ("$TOP/.build/debian-12/perl", "main::nap", "sub nap {\nopen F, '>asleep'; sleep 1000 }\nnap();"),
    "php": ("$TOP/.build/debian-12/php", "nap", "<?php function nap() {\ntouch('asleep'); sleep(1000); }\nnap();"),
    "ruby": ("$TOP/.build/debian-12/ruby", "nap", "def nap\nFile.write('asleep', ''); sleep 1000 end\nnap"),
    "js": ("node22", "nap", "function nap() {\nrequire('fs').writeFileSync('asleep', ''); "
           "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0); }\nnap();"),
    "java": ("jdk21", "Nap.nap", ""),
}


@pytest.mark.parametrize("language", NAPS)
def test_a_thread_that_sleeps_already(guest, language):
    program, name, source = NAPS[language]
    command = {"js": lambda: f"{need(program)}/bin/node --no-enable-lazy-source-positions nap.js",
               "java": lambda: f"{need(program)}/bin/java -cp $TOP/.build/bin Nap"}.get(
                   language, lambda: f"{program} nap.js")()
    out = guest.run(f"""cat >nap.js <<'END'\n{source}\nEND
        {command} & target=$!
        until [ -e asleep ] && ! grep -q 'State:.R' /proc/$target/task/*/status; do sleep 0.3; done
        vunwind stack $target
        [ "$VUNWIND_SOURCE" = signal ] || vunwind record -F 49 --off-cpu -p $target -- true
        kill $target""").out
    found = re.search(rf"^ +{language} (\S*nap) \((.*):(\d+)\)", out, re.M)
    assert found and found[1] == name and int(found[3]) == (6 if language == "java" else 2), out
    if not is_native(guest):
        assert any(is_complete(s) and (f"{language}::{name}:{found[2]}", int(found[3])) in s.logical
                   for s in guest.fetch().samples if s.event == "offcpu-time")


@pytest.mark.native
@pytest.mark.parametrize("runtime, command, notice", [
    ("jdk11", "java -cp $TOP/.build/bin Nap 1500", "Java 11.0"),
    ("node18", f"node {LANGUAGES}/tree.js 0.3", "V8 10.2"),
    ("ruby4", f"ruby {LANGUAGES}/tree.rb 0.3", "Ruby 4.0"),
    ("strangers", "perl -e '$x .= $_ % 7 for 1..5e6'", "Perl 5.32"),
    ("strangers", f"php {LANGUAGES}/tree.php 0.3", "PHP 8.5"),
    ("strangers", "python3 -c 'for i in range(8000000): pass'", "Python 3.7"),
])
def test_an_unknown_release_gets_native_frames_and_one_notice(guest, runtime, command, notice):
    recording = guest.record(f"{need(runtime)}/bin/{command}", "-F 499")
    notices = re.findall(r".*gets native frames only", recording.result.err)
    assert len(notices) == 1 and notice in notices[0], recording.result.err
    assert not any(s.logical for s in recording.samples)
    assert_share(recording.of(), lambda s: reaches_root(s) or not is_complete(s), 0.99)


@pytest.mark.parametrize("debian", guest_has([12, 13], 12))
@pytest.mark.parametrize("flags", ["", "-joff"])
def test_luajit_reaches_the_root(guest, debian, flags):
    """Its compiler can have truncated chains, and emulation gives that far more of the time."""
    root = f"$TOP/.build/debian-{debian}"
    samples = guest.record(f"{root}/luajit {flags} {LANGUAGES}/numbers.lua 2.5", prefix=f"{root}/enter").of("luajit")
    running = [s for s in samples if "lua_pcall" in s.chain or not reaches_root(s)]
    assert_share(running, lambda s: is_complete(s) and reaches_root(s) and s.chain.count("lua_cpcall") == 1,
                 0.99 if is_native(guest) else 0.97, 300)
    assert any(s.user[0].file.startswith(("//anon", "/tmp/perf-")) for s in running) == (not flags)


@pytest.mark.native
def test_the_newest_perf_shows_the_names(guest):
    perf = KERNELS / "newest/perf"
    if not perf.exists():
        pytest.skip("`make kernel-newest` fetches that perf")
    programs = [java(21), node(22), *("{1}/{2}".format(*TREES[f"{name}-12"]) for name in ("perl", "php", "ruby"))]
    guest.record("sh -ec '" + "; ".join(f"{program} 0.1" for program in programs) + "'", "-F 199")
    shown = guest.run(f"{perf} script -F ip,sym 2>&1").out
    assert not re.search(r"out of order|fe0\w{13} \[unknown", shown)
    assert set(re.findall(r" (\w+)::\S*spin:\S*[Tt]ree\.", shown)) == {"java", "js", "perl", "php", "ruby"}


@pytest.mark.native
def test_a_name_and_a_file_that_have_colons_are_told_apart(guest):
    guest.run("echo 'package A::B; sub spin { $n++ for 1..3e6 } spin' >a:b.pl")
    guest.record("$TOP/.build/debian-12/perl a:b.pl")
    profile = guest.run("vunwind report --pprof out.pb.gz; go tool pprof -raw out.pb.gz").out
    assert re.search(r"A::B::spin\S* a:b\.pl:1\b", profile), profile
