"""Each function has a name of its own, and the program's code is told from the system's."""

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
    assert ask("report")["findings"][0]["function"] == names[0]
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
    assert ask("report")["findings"][0]["function"] == f"{scope}::update"
    assert ask("report", "--not-own", f"{scope}::*")["findings"][0]["function"] == "step"
    assert ask("report", "--not-own", "engine", "--own", "main")["findings"][0]["function"] == "main"


def test_library_named_like_a_system_one_is_own_until_disowned():
    library = build(write("pool.c", "FRAME void drain(void) { COMPUTE_US(60000); }"), "-shared", "-fPIC",
                    output="libpthreadpool.so")
    record(build(write("user.c", "void drain(void);\nFRAME int main(void) { drain(); }"), library))
    assert ask("report")["findings"][0]["function"] == "drain"
    assert ask("report", "--not-own", "libpthreadpool.*")["findings"][0]["function"] == "main"
    assert "matches 'libnone*'" in whyslow("report", "--own", "libnone*").stderr


@pytest.mark.parametrize("compiler, flags", [("gcc", "-static"), ("gcc", "-static-pie"), ("musl-gcc", "-static"),
                                             ("musl-gcc", "-g")])
def test_libc_is_system_code_however_it_is_linked(compiler, flags):
    source = write("printer.c", """
        static FRAME void render(void) { char text[999]; for (int i = 0; i < 30000; i++) sprintf(text, "%f", 1e200); }
        int main(void) { render(); return 0; }""")
    run(compiler, "-O2", "-fno-builtin", "-D_GNU_SOURCE", flags, f"-I{PROGRAMS}", source, "-o", "printer")
    record("./printer")
    assert ask("report")["findings"][0]["function"] == "render"
