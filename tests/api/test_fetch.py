import hashlib
import http.server
import shutil
import socket
import threading
from pathlib import Path

import pytest

from fasttext_support import write_keyword_model
from shardrun import UsageError
from shardrun.api.fetch import download, local_file
from shardrun.api.files import cache_folder
from shardrun.api.tokenizer import find_file
from shardrun.stages import decontaminate, lang_filter
from shardrun.stages.language.identifier import GLOTLID, LID_176
from shardrun.stages.models.hub_model import files_for_inference, local_model
from support import verdict

CONTENT = b"weights" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


def model_file(name):
    return local_file(name, "fasttext")


def zero(path):
    path.write_bytes(bytes(path.stat().st_size))


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHARDRUN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def publisher():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests += 1
            server.asked.append((self.path, self.headers["Range"]))
            start = int((self.headers["Range"] or "bytes=0-")[6:-1])
            self.do_HEAD(start)
            self.wfile.write(server.content[start : server.cuts.pop() if server.cuts else None])

        def do_HEAD(self, start=0):
            self.send_response(404 if self.path == "/gone" else 206 if start else 200)
            self.send_header("ETag", hashlib.sha256(server.content).hexdigest())
            self.send_header("X-Repo-Commit", GLOTLID["revision"])
            self.send_header("Content-Length", str(len(server.content) - start + (self.path == "/cut")))
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.content, server.url = 0, CONTENT, f"http://127.0.0.1:{server.server_port}"
        server.asked, server.cuts = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def hub(publisher, tmp_path, monkeypatch):
    """The publisher, standing in for the hub."""
    constants = pytest.importorskip("huggingface_hub.hf_api").constants  # or it would keep this endpoint
    template = publisher.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", publisher.url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    return publisher


@pytest.fixture
def refusing_url():
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{not_listening.getsockname()[1]}"


@pytest.mark.parametrize("sha256", [SHA256, None])
def test_a_file_is_downloaded_once(publisher, sha256):
    first, second = (download(f"{publisher.url}/model.bin", sha256, "") for _ in range(2))
    assert first == second and first.is_relative_to(cache_folder())
    assert (first.read_bytes(), publisher.requests) == (CONTENT, 1)


@pytest.mark.parametrize("sha256", [SHA256, None])
@pytest.mark.parametrize("damaged", ["downloads/*/*", "checksums/*", "**/*"])
def test_a_damaged_download_is_fetched_again(publisher, sha256, damaged):
    download(f"{publisher.url}/model.bin", sha256, "")
    for file in filter(Path.is_file, cache_folder().glob(damaged)):
        zero(file)
    for _ in range(2):
        assert download(f"{publisher.url}/model.bin", sha256, "").read_bytes() == CONTENT
    assert publisher.requests == 2


@pytest.mark.parametrize(("content", "requests"), [(CONTENT, 1), (b"other", 2)], ids=["intact", "damaged"])
def test_a_download_with_no_recorded_checksum_is_checked_by_its_sha256(publisher, content, requests):
    download(f"{publisher.url}/model.bin", SHA256, "").write_bytes(content)
    shutil.rmtree(cache_folder() / "checksums")
    assert download(f"{publisher.url}/model.bin", SHA256, "").read_bytes() == CONTENT
    assert publisher.requests == requests


def test_a_damaged_hub_file_is_fetched_again(hub, monkeypatch):
    name = "hf://org/repo/model.bin"
    assert model_file(name) == model_file(name) and hub.requests == 1
    zero(model_file(name))
    assert (model_file(name).read_bytes(), hub.requests) == (CONTENT, 2)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    zero(model_file(name))
    with pytest.raises(UsageError, match="no intact copy"):
        model_file(name)
    assert hub.requests == 2


def test_a_hub_download_goes_on_from_where_its_connection_broke(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 1000)
    hub.cuts.append(3000)
    assert model_file("hf://org/repo/model.bin").read_bytes() == CONTENT
    assert [wanted for _, wanted in hub.asked] == [None, "bytes=3000-"]


@pytest.mark.parametrize(
    ("find", "name", "path"),
    [
        (model_file, "hf://org/repo/a/m.bin", "/org/repo/resolve/main/a/m.bin"),
        (model_file, "hf://datasets/org/repo/m.bin", "/datasets/org/repo/resolve/main/m.bin"),
        (
            model_file,
            "hf://datasets/org/repo@refs/pr/1/m.bin",
            "/datasets/org/repo/resolve/refs%2Fpr%2F1/m.bin",
        ),
        (model_file, "hf://datasets-org/repo/m.bin", "/datasets-org/repo/resolve/main/m.bin"),
        (find_file, "hf://gpt2", "/gpt2/resolve/main/tokenizer.json"),
        (find_file, "hf://datasets/org/repo", "/datasets/org/repo/resolve/main/tokenizer.json"),
        (find_file, "hf://datasets/org/repo/t.json", "/datasets/org/repo/resolve/main/t.json"),
    ],
)
def test_each_kind_of_name_reaches_its_repository(hub, find, name, path):
    assert find(name).read_bytes() == CONTENT
    assert hub.asked == [(path, None)]


@pytest.mark.parametrize("find", [model_file, find_file, local_model])
def test_a_data_sets_owner_is_not_taken_for_a_model(hub, find):
    with pytest.raises(UsageError, match="must have the form"):
        find("hf://datasets/org")


def test_an_evaluation_file_can_be_on_the_hub(hub):
    question = "Which of the planets in the solar system has the longest day of them all?"
    hub.content = f'{{"question": "{question}"}}\n'.encode()
    assert verdict(decontaminate("hf://datasets/org/quiz/test.jsonl"), question) == "contaminated"


def test_offline_a_model_is_found_in_a_folder_of_a_cached_data_set(hub, tmp_path, monkeypatch):
    for file in ("README.md", "small/config.json", "small/model.safetensors"):
        copy = model_file(f"hf://datasets/org/repo/{file}")
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert local_model("hf://datasets/org/repo/small") == copy.parent
    for absent in ("hf://datasets/org/repo/large", "hf://org/repo/small"):
        with pytest.raises(UsageError, match="Can't get"):
            local_model(absent)


def test_glotlid_comes_from_the_hub_and_must_match_its_sha256(hub, tmp_path, monkeypatch):
    with pytest.raises(UsageError, match=r"SHA-256 is.*lang_filter\.model=PATH"):
        lang_filter(model="glotlid").prepare()
    hub.content = write_keyword_model(tmp_path / "m.bin", {"en": "the", "de": "der"}).read_bytes()
    monkeypatch.setitem(GLOTLID, "sha256", hashlib.sha256(hub.content).hexdigest())
    assert verdict(lang_filter(model="glotlid"), "der") == "other_language"


@pytest.mark.parametrize(
    ("path", "sha256", "cause"),
    [("/model.bin", "0" * 64, SHA256), ("/cut", None, "early"), ("/gone", None, "Not Found")],
)
def test_a_failed_download_leaves_nothing(publisher, path, sha256, cause):
    with pytest.raises(UsageError, match=f"{cause}.*Do this"):
        download(publisher.url + path, sha256, "Do this.")
    assert not [file for file in cache_folder().rglob("*") if file.is_file()]


def test_a_named_model_comes_from_its_publisher(publisher, tmp_path, monkeypatch):
    publisher.content = write_keyword_model(tmp_path / "m.bin", {"en": "the", "de": "der"}).read_bytes()
    monkeypatch.setitem(LID_176, "url", publisher.url)
    monkeypatch.setitem(LID_176, "sha256", hashlib.sha256(publisher.content).hexdigest())
    assert [verdict(lang_filter(model="lid.176"), text) for text in ("the", "der")] == [
        None,
        "other_language",
    ]
    assert publisher.requests == 1


def test_offline_the_message_gives_both_ways_out(refusing_url, monkeypatch):
    monkeypatch.setitem(LID_176, "url", refusing_url)
    with pytest.raises(UsageError, match=r"lang_filter\.model=PATH.*--set lang_filter\.model=langid"):
        lang_filter(model="lid.176").prepare()


def test_local_paths_never_reach_the_hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    assert local_model(str(tmp_path)) == tmp_path
    for find, name, message in [
        (local_model, "models/slip", "is not a folder"),
        (local_model, "slip", "is not a folder"),
        (model_file, "models", "is a folder"),
        (model_file, "org/repo", "doesn't exist"),
        (model_file, "hf://org/repo", "names no file"),
    ]:
        with pytest.raises(UsageError, match=message):
            find(name)


def test_only_one_copy_of_the_weights_is_fetched():
    names = ["config.json", "vocab.txt", "README.md", "tf_model.h5", "onnx/config.json", "pytorch_model.bin"]
    assert files_for_inference(names) == ["config.json", "vocab.txt", "pytorch_model.bin"]
    assert files_for_inference([*names, "model.safetensors"]) == [
        "config.json",
        "vocab.txt",
        "model.safetensors",
    ]


@pytest.mark.heavy
def test_cached_hub_files_need_no_network(monkeypatch):
    import huggingface_hub

    file, model = "hf://openai-community/gpt2/tokenizer.json", "unitary/toxic-bert"
    fetched = model_file(file), local_model(model)
    assert (fetched[1] / "model.safetensors").is_file()

    def refuse():
        raise ConnectionError("no network")

    huggingface_hub.close_session()
    monkeypatch.setattr("huggingface_hub.utils._http._GLOBAL_CLIENT_FACTORY", refuse)
    assert (model_file(file), local_model(model)) == fetched
    with pytest.raises(UsageError, match="give its path"):
        local_model("hf://openai-community/gpt2@other")
