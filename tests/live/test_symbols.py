"""Names and unwind rules of real compilers' and linkers' output, checked without the recorder."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import PROGRAMS, WHYSLOW, build, run

pytestmark = pytest.mark.unprivileged
TOOLS = WHYSLOW.parent / "tests"
SOURCE = PROGRAMS / "layers.c"


def describe(program, address, *root):
    """Returns (function, file, line) for the real function and each one inlined there."""
    fields = run(TOOLS / "describe_addresses", program, *root, input=f"{address:x}\n").stdout.rstrip("\n").split("\t")
    return list(zip(fields[::3], fields[1::3], map(int, fields[2::3])))


def call_of(program, callee):
    """The address of a call instruction, and that of its target."""
    found = re.search(rf"(\w+):\tcall +(\w+) <{callee}", run("objdump", "-d", "--no-show-raw-insn", program).stdout)
    return int(found[1], 16), int(found[2], 16)


def call_of_crunch():
    """What is true of the address that call_of(program, "crunch") finds."""
    lines = SOURCE.read_text().splitlines()
    return [(name, str(SOURCE), next(n for n, line in enumerate(lines, 1) if f"Line in {name}." in line))
            for name in ("worker", "prepare")]


def detach_debug_file(program, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program)


def is_nameless(locations):
    return len(locations) == 1 and re.fullmatch(r"layers\+0x\w+", locations[0][0]) and locations[0][1:] == ("", 0)


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5"), ("gcc", "-gdwarf64"), ("gcc", "-gz"), ("gcc", "-gz=zlib-gnu"),
    ("gcc", "-flto"), ("gcc", "-gsplit-dwarf -gdwarf-4"), ("gcc", "-gsplit-dwarf -gdwarf-5"),
    ("gcc", "-gsplit-dwarf -gz"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ("clang", "-gdwarf-4"), ("clang", "-gdwarf-5 -ffunction-sections"),
    ("clang", "-gsplit-dwarf -ffunction-sections"),
])
def test_every_kind_of_dwarf_gives_the_same_lines(compiler, flags):
    run(compiler, "-O2", "-g", "-D_GNU_SOURCE", *flags.split(), "-c", SOURCE)
    run(compiler, "-O2", "-g", *flags.split(), "layers.o", "-o", "layers")
    assert describe("layers", call_of("layers", "crunch")[0]) == call_of_crunch()


def test_lines_of_discarded_functions_are_ignored():
    Path("big.c").write_text("volatile int v;\nvoid unused(void) {\n" + "v++;\n" * 3000 + f'}}\n#include "{SOURCE}"\n')
    program = build(Path.cwd() / "big.c", "-ffunction-sections", "-Wl,--gc-sections")
    assert describe(program, call_of(program, "crunch")[0]) == call_of_crunch()


@pytest.mark.parametrize("place", ["layers.debug", ".debug/layers.debug"])
def test_debug_link_is_followed_only_if_its_checksum_fits(place):
    program = build("layers.c")
    address = call_of(program, "crunch")[0]
    detach_debug_file(program, Path(place))
    assert describe(program, address) == call_of_crunch()
    with open(place, "ab") as file:
        file.write(b"changed")
    assert is_nameless(describe(program, address))


def test_build_id_is_sought_inside_the_process_root():
    program = build("layers.c", "-Wl,--build-id=0xabcdef0123456789")
    address = call_of(program, "crunch")[0]
    detach_debug_file(program, Path("root/elsewhere/layers.debug"))
    link = Path("root/usr/lib/debug/.build-id/ab/cdef0123456789.debug")
    link.parent.mkdir(parents=True)
    link.symlink_to("/elsewhere/layers.debug")
    assert describe(program, address, "root") == call_of_crunch()

    link.unlink()
    link.symlink_to(Path("root/elsewhere/layers.debug").resolve())
    assert is_nameless(describe(program, address, "root"))


def fault_of(program, address):
    return run(TOOLS / "describe_addresses", program, input=f"{address:x}\n").stderr


@pytest.mark.parametrize("variable, folder", [("DEBUGINFOD_CACHE_PATH", ""), ("XDG_CACHE_HOME", "debuginfod_client")])
def test_debuginfod_cache_is_read(variable, folder, monkeypatch):
    program = build("layers.c", "-Wl,--build-id=0xabcdef0123456789")
    address = call_of(program, "crunch")[0]
    cached = Path("cache", folder, "abcdef0123456789/debuginfo")
    detach_debug_file(program, cached)
    monkeypatch.setenv(variable, str(Path("cache").resolve()))
    assert describe(program, address) == call_of_crunch()
    os.truncate(cached, 1000)
    assert f"{cached} is damaged" in fault_of(program, address)


@pytest.mark.parametrize("compiler, version, packer", [("gcc", 4, "dwp"), ("clang", 5, "llvm-dwp")])
@pytest.mark.parametrize("is_first", [True, False])
def test_package_of_split_dwarf_is_read_or_explained(compiler, version, packer, is_first):
    Path("other.c").write_text("struct pair { long a, b; };\nlong other(struct pair p) { return p.a; }\n")
    run(compiler, "-O2", "-g", f"-gdwarf-{version}", "-gsplit-dwarf", "-D_GNU_SOURCE", "-c", SOURCE, "other.c")
    run(compiler, "layers.o", "other.o", "-o", "layers")
    pieces = sorted(Path().glob("*.dwo"), reverse=not is_first)
    run(packer, "-o", "layers.dwp", *pieces)
    for piece in pieces:
        piece.unlink()
    address = call_of("layers", "crunch")[0]
    if not is_first and "reads only the first unit" in fault_of("layers", address):
        assert describe("layers", address) == [("worker", *call_of_crunch()[-1][1:])]
    else:
        assert describe("layers", address) == call_of_crunch()


@pytest.mark.parametrize("packing", ["zlib", "zstd"])
def test_section_that_does_not_unpack_is_reported(packing):
    program = build("layers.c", f"-Wl,--compress-debug-sections={packing}")
    address = call_of(program, "crunch")[0]
    assert not fault_of(program, address)
    with open(program, "r+b") as file:
        file.seek(int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", run("readelf", "-SW", program).stdout)[1], 16) + 24)
        file.write(bytes(16))
    assert ".debug_info does not unpack" in fault_of(program, address)
    assert describe(program, address) == [("worker", "", 0)]


def test_symbol_without_a_size_ends_with_its_code():
    Path("bare.s").write_text(".globl fill\nfill: test %edi, %edi\njz 1f\nret\n1: ret\nnameless: nop\nret\n")
    run("gcc", "-shared", "-nostdlib", "-s", "bare.s", "-o", "layers")
    start = int(re.search(r"(\w+) T fill", run("nm", "-D", "layers").stdout)[1], 16)
    assert describe("layers", start + 5) == [("fill", "", 0)]
    assert is_nameless(describe("layers", start + 6))


def test_file_shared_by_dwz():
    program = build("layers.c")
    shutil.copy(program, "twin")
    run("dwz", "-m", "shared.debug", program, "twin")
    assert describe(program, call_of(program, "crunch")[0]) == call_of_crunch()


@pytest.mark.parametrize("name", ["layers.debug", "layers.dwo", "shared.debug"])
def test_pipe_in_place_of_a_debug_file_is_not_opened(name):
    program = build("layers.c", *["-gsplit-dwarf"] * (name == "layers.dwo"))
    address = call_of(program, "crunch")[0]
    if name == "layers.debug":
        detach_debug_file(program, Path(name))
    elif name == "shared.debug":
        shutil.copy(program, "twin")
        run("dwz", "-m", Path(name).resolve(), program, "twin")
    os.unlink(name)
    os.mkfifo(name)
    assert re.fullmatch(r"worker|layers\+0x\w+", describe(program, address)[0][0])


def test_mini_debug_info():
    program = build("layers.c", "-g0")
    address = call_of(program, "crunch")[0]
    run("objcopy", "--only-keep-debug", program, "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program)
    assert describe(program, address) == [("worker", "", 0)]


def test_stripped_function_is_named_by_its_own_start():
    program = build("layers.c", "-rdynamic")
    start = call_of(program, "crunch")[1]
    run("strip", program)
    assert describe(program, start + 20) == [(f"layers+{start:#x}", "", 0)]


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold",
                                   "-fcf-protection -Wl,-z,ibtplt"])
def test_plt_stubs_are_named(flags):
    program = build("layers.c", *flags.split())
    stub = call_of(program, "pthread_cond_wait")[1]
    run("strip", program)
    assert describe(program, stub + 4) == [("pthread_cond_wait@plt", "", 0)]


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fuse-ld=lld", "-fuse-ld=mold", "-static",
                                   "-static -fno-asynchronous-unwind-tables"])
def test_stack_is_right_at_every_instruction(flags):
    stepped = run(TOOLS / "step_stacks", build("start_and_exit.c", *flags.split()), env={})
    counts = json.loads(stepped.stdout)
    assert counts["steps"] > 5000
    assert (counts["wrong"], counts["cut"]) == (0, 0), stepped.stderr
