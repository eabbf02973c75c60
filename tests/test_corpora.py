import hashlib
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from helpers import corpora
from helpers.settings import choose_scale


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A file on a loopback server, listed as the only source."""
    file = tmp_path / "rows.txt"
    file.write_bytes(b"some rows")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    source = {
        "url": f"http://127.0.0.1:{server.server_port}/rows.txt",
        "sha256": hashlib.sha256(b"some rows").hexdigest(),
    }
    monkeypatch.setattr(corpora, "sources", lambda: {"toy/rows.txt": source})
    monkeypatch.setenv("HELPERS_DATA", str(tmp_path / "cache"))
    yield file
    server.shutdown()
    server.server_close()


def test_a_corpus_is_downloaded_once(served, tmp_path):
    assert corpora.fetch("toy/rows.txt") == tmp_path / "cache/toy/rows.txt"
    served.unlink()
    assert corpora.fetch("toy/rows.txt").read_bytes() == b"some rows"


def test_a_changed_download_is_refused_and_not_kept(served, tmp_path):
    served.write_bytes(b"other rows")
    with pytest.raises(OSError, match="SHA256"):
        corpora.fetch("toy/rows.txt")
    assert not list((tmp_path / "cache/toy").iterdir())


def test_a_failed_download_says_what_to_do(served):
    served.unlink()
    with pytest.raises(OSError, match="(?s)404.*make data"):
        corpora.fetch("toy/rows.txt")


def test_the_window_shop_is_balanced_and_has_no_duplicate():
    shop = corpora.window_shop()
    assert set(Counter(shop["label"]).values()) == {80}
    assert len({text.lower() for text in shop["text"]}) == len(shop) == 320


def test_opinosis_and_its_split(opinosis):
    assert (len(opinosis), len(set(opinosis["label"]))) == (7086, 51)
    assert any("£" in text for text in opinosis["text"])
    parts = corpora.train_test(opinosis)
    assert (len(parts["train"]), len(parts["test"])) == (5314, 1772)
    assert sorted([*parts["train"]["row"], *parts["test"]["row"]]) == list(range(7086))


def test_the_scale_comes_from_the_argument_then_the_environment(monkeypatch):
    monkeypatch.setenv("HELPERS_SCALE", "full")
    assert (choose_scale(), choose_scale("quick")) == ("full", "quick")
    with pytest.raises(ValueError, match="quick, reduced, full"):
        choose_scale("large")
