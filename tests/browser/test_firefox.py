"""A short set of the page's checks, in Firefox. scripts/test-firefox runs it."""

from pages import build_page, in_browser, server_page


def test_firefox(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    in_browser(server_page(), "read", "links", "unaided", "dragging", "zoom", "path", "memory",
               build_page(12), "links", "processes", browser="firefox")
