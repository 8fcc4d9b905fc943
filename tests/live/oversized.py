"""Inputs that each pass one stated limit, and are as small as they can be. bench/limits.py times their refusal."""

import struct
import subprocess
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

MIB = 1 << 20
DAY_NS = 86400 * 10**9
UNDER_CAP = ["prlimit", f"--as={1 << 30}"]


def zstd(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-q", "-1"], input=data, stdout=subprocess.PIPE, check=True).stdout


# Traces, as docs/internals/trace-format.md describes them.

STRING, PROPERTY, MODULE, FRAME, STACK, THREAD, EVENTS = range(1, 8)
DEFINITION_CHUNK, EVENT_CHUNK, END_CHUNK = range(1, 4)
SWITCH, SAMPLE, MARKER, CLOCK = 3, 5, 9, 13
EVENT_FIELDS = ["thread", "other", "cpu", "detail", "syscall", "stack", "count", "value"]


class Chunk(NamedTuple):
    kind: int
    unpacked_size: int
    packed: bytes


def varints(*numbers: int) -> bytes:
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7f | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def record(kind: int, body: bytes) -> bytes:
    return varints(kind, len(body)) + body


def frame(address: int, location_count: int = 1) -> bytes:
    return record(FRAME, varints(1, address, 0, 0, 0, location_count) + varints(1, 0, 0, 0, 0, 0) * location_count)


def event(kind: int, after_ns: int = 0, **fields: int) -> bytes:
    mask = sum(1 << EVENT_FIELDS.index(name) for name in fields)
    return bytes([kind, mask]) + varints(2 * after_ns, *(fields[name] for name in EVENT_FIELDS if name in fields))


def chunk(kind: int, records: bytes) -> Chunk:
    return Chunk(kind, len(records), zstd(records))


def checked(header: bytes) -> bytes:
    return header + struct.pack("<I", zlib.crc32(header))


def trace(definitions: bytes = b"", events: bytes = b"", more: Iterable[Chunk] = (), padding: int = 0) -> bytes:
    """String 1, module 1, frame 1, stacks 1 to 4 and thread 1 are defined first."""
    first = (record(STRING, b"f") + record(MODULE, varints(1, 1, 0, 0)) + frame(0)
             + b"".join(record(STACK, varints(number, 1)) for number in range(1, 5))
             + record(THREAD, varints(1, 1, 1, 1, 0)))
    chunks = [chunk(DEFINITION_CHUNK, first + definitions), chunk(EVENT_CHUNK, record(EVENTS, event(CLOCK) + events)),
              *more, Chunk(99, 0, bytes(padding)), Chunk(END_CHUNK, 0, b"")]
    return checked(b"\x89WHYSLOW" + struct.pack("<I", 1)) + b"".join(
        checked(struct.pack("<5I", kind, sequence, len(packed), size, zlib.crc32(packed))) + packed
        for sequence, (kind, size, packed) in enumerate(chunks))


def stack_chain(depth: int, frame_id: int) -> bytes:
    return record(STACK, varints(1, frame_id)) * depth


def many_inlined_stacks() -> bytes:
    """Each stack adds 256 functions to stack 4."""
    stacks = b"".join(record(STACK, varints(distance, 2)) for distance in range(1, 20000))
    return trace(frame(1, 256) + stacks)


# perf.data, in the pipe form. Its one event is cpu-clock, whose samples have an address, ids, a time and a call chain.

MMAP, FORK, PERF_SAMPLE, ATTR, FINISHED_ROUND, COMPRESSED = 1, 7, 9, 64, 68, 81
USER_MODE, USER_CONTEXT = 2, 2**64 - 512


def perf_record(kind: int, body: bytes = b"") -> bytes:
    return struct.pack("<IHH", kind, USER_MODE, 8 + len(body)) + body


def attr(ids: Iterable[int] = ()) -> bytes:
    fields = struct.pack("<IIQQQ", 1, 64, 0, 1000, 0x27).ljust(64, b"\0")
    return perf_record(ATTR, fields + b"".join(struct.pack("<Q", number) for number in ids))


def sample(time_ns: int = 1, chain: bytes = b"") -> bytes:
    return perf_record(PERF_SAMPLE, struct.pack("<QIIQQ", 4096, 1, 1, time_ns, len(chain) // 8) + chain)


def mapping(start: int, path: bytes = b"/x", size: int = 4096) -> bytes:
    return perf_record(MMAP, struct.pack("<IIQQQ", 1, 1, start, size, 0) + path + b"\0")


def fork(pid: int, tid: int) -> bytes:
    return perf_record(FORK, struct.pack("<4IQ", pid, 1, tid, 1, 0))


def compressed(stream: bytes) -> bytes:
    return b"".join(perf_record(COMPRESSED, stream[at:at + 60000]) for at in range(0, len(stream), 60000))


def perf(*records: bytes, time_ns: int = 0) -> bytes:
    return b"PERFILE2" + struct.pack("<Q", 16) + attr() + sample(time_ns) + b"".join(records)


def packed_perf(records: Iterable[bytes]) -> bytes:
    return perf(compressed(zstd(b"".join(records))))


def many_forks(pid_of: Callable[[int], int]) -> bytes:
    return packed_perf([*(mapping(4096 * page) for page in range(1, 2050)),
                        *(fork(pid_of(tid), tid) for tid in range(2, 5000))])


def many_stacks() -> bytes:
    """Each chain differs from the others in its outermost frame."""
    inner = struct.pack("<Q", USER_CONTEXT) + struct.pack("<Q", 4097) * 2000
    return packed_perf([mapping(4096, size=MIB),
                        *(sample(0, inner + struct.pack("<Q", 5000 + outer)) for outer in range(2000))])


def switch(seconds: int = 1, cpu: int = 0) -> bytes:
    return f"a-1 [{cpu}] {seconds}.0: sched_switch: a:1 [120] S ==> b:2 [120]\n".encode()


def many_text_threads() -> bytes:
    return b"".join(b"a-%d [0] 1.0: sched_waking: b:%d [1]\n" % (tid, tid + 1) for tid in range(1, 530_000, 2))


class Case(NamedTuple):
    words: list[str]  # The input's name follows them.
    make: Callable[[], bytes]
    message: str


REPORT, IMPORT = ["report"], ["import", "-o", "/dev/null"]
CASES = {
    "trace chunk": Case(REPORT, lambda: trace(more=[Chunk(EVENT_CHUNK, 2**32 - 1, b"")]), "limit of 16 MiB"),
    "trace bomb": Case(REPORT, lambda: trace(more=[chunk(EVENT_CHUNK, bytes(16 * MIB))] * 1000), "times its size"),
    "trace bomb that hides its size": Case(
        REPORT, lambda: trace(more=[Chunk(EVENT_CHUNK, 100, zstd(bytes(16 * MIB)) * 1000)]), "its stated size"),
    "trace of empty records": Case(REPORT, lambda: trace(record(40, b"") * 8_000_000), "times its size"),
    "trace of dull events": Case(
        REPORT, lambda: trace(events=event(MARKER, thread=1) * 4_000_000), "times its size"),
    "trace string": Case(REPORT, lambda: trace(record(STRING, b"x" * 16385)), "limit of 16 KiB"),
    "trace stack": Case(REPORT, lambda: trace(stack_chain(4096, 1)), "limit of 4096 frames"),
    "trace inlining": Case(REPORT, lambda: trace(frame(1, 257)), "limit of 256 locations"),
    "trace inlined stack": Case(
        REPORT, lambda: trace(frame(1, 256) + stack_chain(4000, 2), event(SAMPLE, thread=1, stack=4004, count=1)),
        "limit of 16384 functions"),
    "trace inlined stacks": Case(REPORT, many_inlined_stacks, "functions for each of its bytes"),
    "trace CPUs": Case(REPORT, lambda: trace(events=event(SWITCH, cpu=1 << 16)), "limit of 8192 CPUs"),
    "trace duration": Case(REPORT, lambda: trace(events=event(CLOCK, 105 * DAY_NS)), "limit of 104 days"),
    "perf bomb": Case(
        IMPORT, lambda: perf(compressed(zstd(perf_record(99, bytes(65000)) * 1000) * 200)), "times its size"),
    "perf records": Case(
        IMPORT, lambda: perf(compressed(zstd(sample() * MIB) * 100)), "one record for each of its bytes"),
    "perf stacks": Case(IMPORT, many_stacks, "distinct stacks"),
    "perf paths": Case(
        IMPORT, lambda: packed_perf(mapping(4096, b"/%016000d" % number) for number in range(4500)), "32 MiB"),
    "perf threads": Case(
        IMPORT, lambda: packed_perf(fork(tid, tid) for tid in range(2, 530_000)), "524,288 threads"),
    "perf inherited mappings": Case(IMPORT, lambda: many_forks(lambda tid: tid), "4,194,304 mappings"),
    "perf replaced mappings": Case(IMPORT, lambda: many_forks(lambda tid: 2), "4,194,304 mappings"),
    "perf kinds of event": Case(IMPORT, lambda: perf(attr() * 8192), "8192 kinds of event"),
    "perf event ids": Case(
        IMPORT, lambda: perf(*(attr(range(at, at + 8000)) for at in range(0, 2_200_000, 8000))), "event ids"),
    "perf duration": Case(IMPORT, lambda: perf(sample(105 * DAY_NS), time_ns=1), "limit of 104 days"),
    "text line": Case(IMPORT, lambda: switch() + b"x" * MIB, "line 2 passes the limit of 64 KiB"),
    "text threads": Case(IMPORT, many_text_threads, "524,288 threads"),
    "text CPUs": Case(IMPORT, lambda: switch(cpu=2**40), "limit of 8192 CPUs"),
    "text duration": Case(IMPORT, lambda: switch() + switch(105 * 86400), "limit of 104 days"),
    "filter": Case(["compare", "--slow", "id>1," + " " * 100_000 + "x"], trace, "limit of 1024 bytes"),
}
