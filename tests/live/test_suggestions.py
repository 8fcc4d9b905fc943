"""Every command that an output suggests runs, and shows what it was suggested for."""

import pytest
from guards import assert_suggestions_work
from harness import build, record


@pytest.mark.parametrize("source, words, options, verbs", [
    ("holdups.c", ["sleep-under-lock"], [], {"bottlenecks"}),
    ("holdups.c", ["parallel"], [], {"hot"}),
    ("slow_requests.c", ["lock"], ["--execution", "handle_request"], {"compare", "path"}),
    ("slow_requests.c", ["sleep"], [], {"bottlenecks"}),
])
def test_suggested_commands_show_their_finding(source, words, options, verbs):
    record(build(source), *words, options=options, trace="odd name.trace")
    assert verbs <= assert_suggestions_work("odd name.trace")
    assert assert_suggestions_work("odd name.trace", "--from", "50ms")
