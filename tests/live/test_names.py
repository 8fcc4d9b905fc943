"""Each function has a name of its own, and the program's code is told from the system's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, ask, build, folded, record, run, time_under, whyslow

MS = 1_000_000


def write(name, text):
    path = Path(name).resolve()
    path.parent.mkdir(exist_ok=True)
    path.write_text(f'#include "program.h"\n{text}\n')
    return path


def hot_names(*arguments):
    return [row["function"] for row in ask("hot", *arguments)["functions"] if row["raw_ns"] > 8 * MS]


def blamed(*arguments):
    """On a busy machine, a finding without a function, on the wait for a CPU, may come first."""
    return next(finding["function"] for finding in ask("report", *arguments)["findings"] if finding["function"])


def build_helpers(first, second, *flags, kind="static FRAME"):
    """Two files each have a static helper, on the same line. Any argument keeps the second from running."""
    helper = kind + " void helper(void) {{ COMPUTE_US({}); }}\n"
    other = write(second, helper.format(25000) + "void enter(void) { helper(); }")
    main = "void enter(void);\nint main(int count, char **words) { helper(); if (count == 1) enter(); }"
    return build(write(first, helper.format(75000) + main), other, *flags, output="program")


@pytest.mark.parametrize("first, second, flags, kind", [
    ("a.c", "b.c", "", "static FRAME"), ("a.c", "b.c", "-g0", "static FRAME"), ("a.c", "b.c", "-flto", "static FRAME"),
    ("a.c", "b.c", "-gsplit-dwarf", "INLINED"), ("net/util.c", "disk/util.c", "", "INLINED"),
])
def test_static_functions_of_one_name_are_kept_apart(first, second, flags, kind):
    record(build_helpers(first, second, *flags.split(), kind=kind))
    names = [f"helper[{first}]", f"helper[{second}]"]
    assert hot_names() == names
    assert time_under(folded("cpu"), names[0]) > 2 * time_under(folded("cpu"), names[1]) > 0
    assert blamed() == names[0]
    assert names[1] in whyslow("hot", "--annotate", "helper", status=1).stderr


def test_compared_traces_spell_names_alike():
    program = build_helpers("a.c", "b.c")
    record(program, "alone", trace="before")
    record(program, trace="after")
    assert hot_names("before") == ["helper"]
    causes = ask("compare", "before", "after")["causes"]
    assert "helper[b.c]" in [cause["function"] for cause in causes]
    assert "helper" not in [cause["function"] for cause in causes]


def test_overloads_are_kept_apart_and_copies_are_not():
    record(build(write("overloads.cpp", """
        FRAME void parse(int) { COMPUTE_US(90000); } FRAME void parse(const char *) { COMPUTE_US(20000); }
        INLINED void shared() { COMPUTE_US(25000); }
        FRAME void user() { shared(); }
        int main() { parse(1); parse(""); shared(); user(); }""")))
    assert hot_names() == ["parse(int)", "shared", "parse(char const*)"]


@pytest.mark.parametrize("flags", ["-g", "-g0"])
@pytest.mark.parametrize("scope", ["core", "alloc"])
def test_names_of_another_languages_runtime_are_free(scope, flags):
    record(build(write("engine.cpp", f"""
        namespace {scope} {{ FRAME void update() {{ COMPUTE_US(60000); }} }}
        FRAME void step() {{ {scope}::update(); }}
        int main() {{ step(); }}"""), flags))
    assert blamed() == f"{scope}::update"
    assert blamed("--not-own", f"{scope}::*") == "step"
    assert blamed("--not-own", "engine", "--own", "main") == "main"


def test_rust_trait_implemented_for_a_standard_type_is_own():
    Path("sums.rs").write_text("""
        trait Churn { fn churn(&self) -> u64; }
        impl Churn for String {
            #[inline(never)] fn churn(&self) -> u64 {
                let (mut sum, mut left) = (1u64, self.len() as u64 * 20_000_000);
                while left > 0 { sum = sum * sum + left; left -= 1; }
                sum
            }
        }
        fn main() { println!("{}", std::env::args().next().unwrap().churn()); }""")
    run("/usr/bin/rustc", "-O", "-g", "sums.rs")
    record("./sums")
    assert blamed() == "<alloc::string::String as sums::Churn>::churn"


def test_library_named_like_a_system_one_is_own_until_disowned():
    library = build(write("pool.c", "FRAME void drain(void) { COMPUTE_US(60000); }"), "-shared", "-fPIC",
                    output="libpthreadpool.so")
    record(build(write("user.c", "void drain(void);\nFRAME int main(void) { drain(); }"), library))
    assert blamed() == "drain"
    assert blamed("--not-own", "libpthreadpool.*") == "main"
    assert "matches 'libnone*'" in whyslow("report", "--own", "libnone*").stderr


@pytest.mark.parametrize("compiler, flags", [("gcc", "-static"), ("gcc", "-static-pie"), ("musl-gcc", "-static"),
                                             ("musl-gcc", "-g")])
def test_libc_is_system_code_however_it_is_linked(compiler, flags):
    source = write("printer.c", """
        static FRAME void render(void) { char text[999]; for (int i = 0; i < 30000; i++) sprintf(text, "%f", 1e200); }
        int main(void) { render(); return 0; }""")
    run(compiler, "-O2", "-fno-builtin", "-D_GNU_SOURCE", flags, f"-I{PROGRAMS}", source, "-o", "printer")
    record("./printer")
    assert blamed() == "render"


@pytest.mark.parametrize("linker", ["gold", "lld", "mold"])
def test_folded_functions_show_all_their_names(linker):
    source = write("folded.c", """
        FRAME void verify(void) { COMPUTE_US(60000); }
        FRAME void compress(void) { COMPUTE_US(60000); }
        int main(int count, char **words) { count > 5 ? compress() : verify(); return 0; }""")
    record(build(source, "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all"))
    assert hot_names() == ["compress or verify"]
    assert ask("hot", "--annotate", "verify")["annotation"]["function"] == "compress or verify"


def test_copied_code_is_named_only_if_it_is_the_same():
    program = build("moved_code.c")
    record(program, "same")
    assert time_under(folded("cpu"), "_start", "main", "serve", "crunch") > 250 * MS
    record(program, "changed")
    assert hot_names()[0] == "[generated]" and not time_under(folded("cpu"), "crunch")


def test_code_copied_before_attaching_is_named():
    with subprocess.Popen([build("moved_code.c"), "same", "60000"], stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            whyslow("record", "--duration", "200ms", "-p", target.pid)
        finally:
            target.kill()
    assert time_under(folded("cpu"), "_start", "main", "serve", "crunch") > 10 * MS


def test_address_reused_by_a_jit_gets_a_caveat():
    os.unlink(record(build("moved_code.c"), "reused")["map"])
    assert "reused the addresses" in " ".join(whyslow("report").stdout.split())
    assert len(hot_names()) == len(set(hot_names()))


def test_unreadable_debug_information_gets_a_caveat():
    program = build(write("busy.c", "int main(void) { COMPUTE_US(60000); }"), "-gsplit-dwarf")
    for piece in Path().glob("*.dwo"):
        piece.write_text("damaged")
    record(program)
    assert "of busy are missing, because a .dwo file" in " ".join(whyslow("report").stdout.split())


def test_import_takes_binaries_on_the_users_word():
    program = build(write("busy.c", "FRAME void spin(void) { COMPUTE_US(60000); }\nint main(void) { spin(); }"))
    run("perf", "record", "-o", "perf.data", "-z", "-B", "-N", "-e", "cpu-clock", program)
    copies = [Path("copies/busy"), Path(f"root{program}")]
    for copy in copies:
        copy.parent.mkdir(parents=True)
        shutil.copy(program, copy)
    program.unlink()
    assert "--binaries" in whyslow("import", "perf.data").stdout
    for place in (copies[0], "copies", "root"):
        whyslow("import", "perf.data", "--binaries", place)
        assert hot_names() == ["spin"]
    assert "cannot read absent" in whyslow("import", "perf.data", "--binaries", "absent", status=1).stderr
