"""Java methods, locks and pauses have their names. JAVA_HOME picks another JDK than Debian's."""

import base64
import os
import re
import zlib
from pathlib import Path

import pytest
from background import await_ready, started
from harness import PROGRAMS, ask, folded, record, run, time_under, whyslow

MS = 1_000_000
BIN = Path(os.environ.get("JAVA_HOME", "/usr")) / "bin"
SOURCE = PROGRAMS / "shop/Scenes.java"
UNKNOWN = "[unknown Java method]"


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    """Gives the command for a scene. The project is laid out as Maven's are."""
    project = tmp_path_factory.mktemp("project")
    source = project / "src/main/java/shop/Scenes.java"
    source.parent.mkdir(parents=True)
    source.write_text(SOURCE.read_text())
    run(BIN / "javac", "-J-XX:TieredStopAtLevel=1", "-d", project / "target/classes", source)
    return lambda scene, *flags: [BIN / "java", *flags, "-cp", project / "target/classes", "shop.Scenes", scene]


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if comment in line)


def under(stacks, *methods):
    return time_under(stacks, *(f"shop.Scenes.{method}" for method in methods))


def sound_share(stacks):
    stacks = [(frames, ns) for frames, ns in stacks if frames[0] == "java"]
    return sum(ns for frames, ns in stacks if not {"[truncated]", UNKNOWN} & set(frames)) / time_under(stacks)


def sentences():
    return [finding["sentence"] for finding in ask("report")["findings"]]


@pytest.mark.parametrize("flags", [["-Xint"], ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]],
                         ids=["interpreted", "compiled"])
def test_methods_take_the_time_that_they_measured(java, flags):
    truth = record(*java("timed", *flags))
    stacks = folded()
    for method, ns in truth.items():
        assert under(stacks, "main", "timed", method) == pytest.approx(ns, rel=0.05), method
    assert sound_share(stacks) >= 0.98

    hottest = ask("hot")["lines"][0]
    assert (hottest["function"], hottest["line"]) == ("shop.Scenes.mix", line_of("the hot line"))
    sleeps = [finding for finding in ask("bottlenecks")["findings"] if finding["function"] == "shop.Scenes.nap"]
    assert sleeps[0]["line"] == line_of("the sleeping line")
    assert Path(sleeps[0]["file"]).read_text() == SOURCE.read_text()


def test_attaching_names_methods_and_the_page_has_their_source(java):
    with started(*java("serve")) as server:
        await_ready(server)
        whyslow("record", "-p", server.pid, "--duration", "700ms")
    stacks = folded()
    assert under(stacks, "main", "light", "spin") > 50 * MS and under(stacks, "main", "nap") > 30 * MS
    assert sound_share(stacks) >= 0.98
    whyslow("report", "--html", "page.html")
    packed = re.search(r'id="data-source">([^<]*)<', Path("page.html").read_text())[1]
    assert b"the hot line" in zlib.decompress(base64.b64decode(packed))


@pytest.mark.parametrize("scene, title, taker, holder", [
    ("monitor", "a monitor", "readUnderMonitor", "rebuildUnderMonitor"),
    ("lock", "a ReentrantLock", "readUnderLock", "rebuildUnderLock")])
def test_lock_is_named_with_its_holder(java, scene, title, taker, holder):
    record(*java(scene))
    lock = ask("bottlenecks")["locks"][0]
    assert lock["name"] == title
    assert lock["sites"][0]["function"] == f"shop.Scenes.{taker}"
    held = [(it["stack"] + [it["thread"]], it["waited_ns"]) for it in lock["holders"]]
    assert under(held, holder) > 0.5 * time_under(held), held
    assert time_under(held, "client") < 0.1 * time_under(held), held


@pytest.mark.parametrize("collector", ["Serial", "G1"])
def test_collection_is_one_finding(java, collector):
    record(*java("garbage", f"-XX:+Use{collector}GC", "-Xmx128m", "-Xmn16m"))
    found = [sentence for sentence in sentences() if "garbage collection" in sentence]
    assert 1 <= len(found) <= 2, sentences()
    assert "waiting for a garbage collection" in " ".join(whyslow("path").stdout.split())
    assert time_under(folded("wait"), "shop.Scenes.hoard", "VMThread::wait_until_executed") > 10 * MS


def test_idle_jvm_has_nothing_to_fix(java):
    with started(*java("idle")) as server:
        await_ready(server)
        whyslow("record", "-p", server.pid, "--duration", "700ms")
    assert not [sentence for sentence in sentences() if re.search("libjvm|futex|Compiler|VM |GC |G1 ", sentence)]
    assert under(folded(), "main") > 500 * MS


def test_deep_recursion_is_counted_or_marked_as_cut(java):
    record(*java("deep", "-Xss16m"))
    spinning = [(frames, ns) for frames, ns in folded("cpu") if "shop.Scenes.mix" in frames]
    whole = [frames for frames, _ in spinning if "shop.Scenes.shallow" in frames]
    assert whole and {frames.count("shop.Scenes.descend") for frames in whole} == {501}
    cut = [frames for frames, _ in spinning if frames.count("shop.Scenes.descend") > 501]
    assert cut and all("[truncated]" in frames or frames.count("shop.Scenes.descend") == 6001 for frames in cut)


@pytest.mark.parametrize("flag", ["-Xint", "-Xbatch"])
def test_replaced_code_has_its_own_name_or_none(java, flag):
    truth = record(*java("churn", flag, "-XX:+UseSerialGC", "-Xmx16m"))
    assert truth["unloaded"] >= 50
    stacks = folded("cpu")
    for frames, _ in stacks:
        digits = re.findall(r"(?:\.host|\$Tenant|\.work)(\d)", " ".join(frames))
        assert len(set(digits)) <= 1, frames
    hosted_ns = sum(under(stacks, "churn", f"host{digit}") for digit in range(3))
    assert hosted_ns > 20 * MS


def test_processes_that_are_gone_at_once_leave_a_sound_trace(java):
    record("sh", "-c", 'for i in 1 2 3 4; do "$@"; done', "sh", *java("brief", "-XX:TieredStopAtLevel=1"))
    stacks = folded("cpu")
    assert time_under(stacks, "Threads::create_vm") > 0
    ours = {frame for frames, _ in stacks for frame in frames if frame.startswith("shop.")}
    assert ours <= {f"shop.Scenes.{method}" for method in ("main", "light", "spin", "mix", "<clinit>")}
