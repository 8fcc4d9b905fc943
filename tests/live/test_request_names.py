"""--request-names: what is kept of a request, what is not, and what the names are used for."""

import json
import re
import socket
from contextlib import contextmanager
from pathlib import Path

from background import started
from harness import WHYSLOW, ask, build, run, whyslow
from services import attached, postgres, redis

SECRET = "hunter2"


def names(*arguments):
    return {kind["name"]: kind["count"] for kind in ask("executions", *arguments)["names"]}


def strings():
    """All of a trace's text is in these."""
    return run(WHYSLOW.parent / "tests/dump_facts", "whyslow.trace", "strings").stdout


@contextmanager
def served(*flags):
    """Yields a function that asks for a path, and the recorder."""
    with started(build("kinds.c")) as server:
        with socket.create_connection(("127.0.0.1", int(server.stdout.readline()))) as client:
            def get(path):
                client.sendall(b"GET %b HTTP/1.1\r\nCookie: %b\r\n\r\n" % (path, SECRET.encode()))
                assert client.recv(2) == b"ok"
            with attached("-p", server.pid, *flags) as recorder:
                yield get, recorder


def test_a_kind_is_not_blamed_for_being_another():
    with served("--request-names") as (get, _):
        for n in range(100):
            get(b"/report" if n % 10 == 0 else b"/item/%d?%b" % (n, b"stall" if n % 10 == 5 else SECRET.encode()))
    assert names() == {"GET /report": 10, "GET /item/{id}": 90}
    assert "GET /report" in strings() and SECRET not in strings()
    assert re.search(r"\n +10 .* GET /report\n +90 .* GET /item/\{id\}\n", whyslow("executions").stdout)

    comparison = ask("compare")
    assert comparison["name"] == "GET /item/{id}" and comparison["causes"][0]["function"] == "stall"
    assert not any("render_report" in cause["stack"] for cause in comparison["causes"])
    report = ask("report")
    assert report["findings"][0]["function"] == "stall"
    assert '"GET /report": 10 requests' in report["service"]["headline"]

    unlike = ask("compare", "--slow", "name=*/report")
    assert unlike["causes"][0]["function"] == "render_report" and "different kinds" in unlike["headline"]
    assert "lists their names" in whyslow("compare", "--slow", "name=POST*", status=1).stderr


def test_names_stay_text_in_a_flight_recording():
    with served("--request-names", "--last", "5s") as (get, _):
        for n in range(20):
            get(b'/<img\x1b/\xff"\\%s><!--</script>' + (b"?stall" if n % 4 == 0 else b"") if n else b"/")
    name = 'GET /<img\\x1b/\ufffd"\\%s><!--</script>'
    assert names()[name] == 19 and ask("path", "--id", "slowest")["name"] == name
    for command in ["executions"], ["compare"], ["report"], ["path", "--id", "2"]:
        text = whyslow(*command).stdout
        assert "<img\\x1b" in text and "\x1b" not in text
    events = json.loads(whyslow("export", "--format", "chrome").stdout)["traceEvents"]
    assert name in {event["name"] for event in events}
    whyslow("report", "--html", "page.html")
    assert "<img" not in Path("page.html").read_text()


def payload_reads(recorder):
    """Counts the source lines that copy a payload, in the hooks on receiving as the kernel has loaded them."""
    descriptors = "".join(path.read_text() for path in Path(f"/proc/{recorder.pid}/fdinfo").iterdir() if path.exists())
    hooks = [run("bpftool", "prog", "dump", "xlated", "id", number).stdout
             for number in set(re.findall(r"prog_id:\s*(\d+)", descriptors))]
    hooks = [code for code in hooks if re.match(r"int on_(sock_recv_length|\w+_recvmsg)\b", code)]
    assert hooks
    return sum(code.count("bpf_probe_read_user(record->bytes") for code in hooks)


def test_no_payload_is_read_without_the_flag():
    with served("--request-names") as (get, recorder):
        get(b"/item")
        assert payload_reads(recorder)
    with served() as (get, recorder):
        for _ in range(8):
            get(b"/item")
        assert not payload_reads(recorder)
    assert len(ask("executions")["executions"]) == 8 and names() == {} and "/item" not in strings()
    assert "record --request-names" in whyslow("compare", "--slow", "name=GET*", status=1).stderr


def test_redis_commands_and_no_replies():
    """The client is recorded too, and what it reads looks like a command."""
    with redis():
        run("redis-cli", "-s", "redis.sock", "rpush", "list", "hunter")
        whyslow("record", "--request-names", "--", "redis-cli", "-s", "redis.sock", "-r", 3, "lrange", "list", 0, 1)
        assert "HUNTER" not in strings()
    with redis() as pid, attached("-p", pid, "--request-names"):
        run("redis-cli", "-s", "redis.sock", "-r", 5, "set", SECRET, SECRET)
    assert names()["SET"] == 5 and SECRET not in strings()


def test_postgres_in_each_of_its_protocols():
    Path("script").write_text(f"\\set n random(1, 1000)\nSELECT :n + 1, '{SECRET}';\n")
    pgbench = max(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
    with postgres() as (pid, port), attached("-p", pid, "--request-names"):
        for protocol in "simple", "extended", "prepared":
            run(pgbench, "-h", "127.0.0.1", "-p", port, "-U", "postgres", "-n", "-t", 10, "-M", protocol,
                "-f", "script", "postgres")
    found = names("--service", port)
    assert found["SELECT ? + ?"] == 30 and found["PREPARE SELECT ? + ?"] == 1 and SECRET not in strings()
