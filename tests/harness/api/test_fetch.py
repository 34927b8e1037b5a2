"""`fetch`, against a server of the test's own on the loopback address."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cabinbench import Download, InputError
from cabinbench.api import fetching
from cabinbench.api.fetching import fetch
from cabinbench_datasets.public.muse import Muse
from cabinbench_plugins.preprocessors.face_track import FaceTrack


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path[1:]
        self.server.asked.append(name)
        self.server.agent = self.headers["User-Agent"]
        if name not in self.server.files:
            return self.send_error(404)
        body = self.server.files[name]
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if name in self.server.cut else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("CABINBENCH_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(Muse, "downloads", ())
    return tmp_path


@pytest.fixture
def publish(root):
    """Serve these files, and make them the downloads of `muse`."""
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:

        def offer(files):
            server.files, server.asked, server.cut = files, [], set()
            Muse.downloads = [
                Download(
                    f"http://127.0.0.1:{server.server_port}/{name}",
                    name,
                    f"sha256:{hashlib.sha256(body).hexdigest()}",
                )
                for name, body in files.items()
            ]
            return server

        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield offer
        server.shutdown()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, body in files.items():
            archive.writestr(name, body)
    return buffer.getvalue()


def test_only_what_is_missing_or_damaged_is_fetched_again(root, publish):
    server = publish({"a.csv": b"one", "b.csv": b"two"})
    assert fetch("muse") == root / "muse"
    (root / "muse/b.csv").write_text("damaged")
    fetch("muse")
    assert server.asked == ["a.csv", "b.csv", "b.csv"]
    held = {file.name: file.read_bytes() for file in (root / "muse").iterdir()}
    assert held == server.files


def test_an_archive_is_unpacked_and_fetched_again_only_if_a_file_is_lost(root, publish):
    server = publish({"all.zip": zipped({"Actor_01/a.wav": b"sound"})})
    clip = fetch("muse") / "Actor_01/a.wav"
    fetch("muse")
    assert server.asked == ["all.zip"] and not (root / "muse/all.zip").exists()
    clip.unlink()
    fetch("muse")
    assert clip.read_bytes() == b"sound"


def test_a_path_says_where_the_files_go(root, publish):
    publish({"a.csv": b"one"})
    (mine := root / "mine").mkdir()
    assert fetch(f'muse[path="{mine.as_posix()}"]') == mine
    assert (mine / "a.csv").read_bytes() == b"one"


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        (lambda server: server.files.update({"b.csv": b"other"}), "b.csv does not have the checks"),
        (lambda server: server.cut.add("b.csv"), "b.csv was cut short"),
        (lambda server: server.files.pop("b.csv"), "404"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(root, publish, mishap, message):
    mishap(publish({"a.csv": b"one", "b.csv": b"two" * 1000}))
    with pytest.raises(InputError, match=message):
        fetch("muse")
    assert not list(root.iterdir())


@pytest.mark.parametrize(
    ("body", "message"), [(zipped({"big": bytes(2000)}), "the limit is 1,000"), (b"no", "zip")]
)
def test_a_bad_archive_is_explained_and_leaves_nothing(root, publish, monkeypatch, body, message):
    monkeypatch.setattr(fetching, "MAX_UNPACKED", 1000)
    publish({"all.zip": body})
    with pytest.raises(InputError, match=message):
        fetch("muse")
    assert not list(root.iterdir())


def test_no_network_is_explained(root):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        Muse.downloads = [Download(f"http://127.0.0.1:{closed.getsockname()[1]}/a", "a", None)]
        with pytest.raises(InputError, match="cannot reach"):
            fetch("muse")
    assert not list(root.iterdir())


@pytest.mark.parametrize(("name", "why"), [("muse", "no download"), ("distraction_sim", "simul")])
def test_a_dataset_without_downloads_says_so(root, name, why):
    with pytest.raises(InputError, match=why):
        fetch(name)


def test_a_preprocessors_files_are_fetched_by_their_own_name(publish, root, monkeypatch):
    server = publish({"net.tflite": b"weights"})
    monkeypatch.setattr(FaceTrack, "downloads", {"face_models": Muse.downloads})
    assert fetch("face_models") == root / "face_models"
    assert (root / "face_models/net.tflite").read_bytes() == b"weights"
    assert server.agent.startswith("cabinbench/")
    with pytest.raises(InputError, match="did you mean 'face_models'"):
        fetch("face_model")
