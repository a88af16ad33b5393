"""The real hub client against a small hub on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import close_session, constants

from streamproc.errors import ConfigError, ServiceError
from streamproc.llm.local import obtain

COMMIT = "c" * 40
GGUF_FILES = ["m-BF16.gguf", "m-F16.gguf", "m-Q2_K.gguf", "m-Q4_K_M.gguf", "m-q8_0.gguf", "mmproj-F16.gguf"]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(f"{self.command} {self.path}")
        if self.path.startswith("/api/"):
            siblings = [{"rfilename": name} for name in hub.files]
            body = json.dumps({"id": "owner/repo", "sha": COMMIT, "siblings": siblings}).encode()
        else:
            body = hub.files[self.path.partition(f"{COMMIT}/")[2]]
        self.send_response(hub.status if self.path.startswith(hub.status_under) else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.status = {name: name.encode() for name in GGUF_FILES}, [], 200
        server.status_under = "/"
        # The client derives both from HF_ENDPOINT when it is imported.
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
    close_session()


def publish(hub, toy):
    toy.save()
    hub.files = {file.name: file.read_bytes() for file in toy.folder.iterdir()}


@pytest.mark.parametrize(
    ("suffix", "file"),
    [("", "m-Q4_K_M.gguf"), (":Q8_0", "m-q8_0.gguf"), (":f16", "m-F16.gguf"), ("/m-Q2_K.gguf", "m-Q2_K.gguf")],
)
def test_only_the_chosen_gguf_file_is_downloaded(hub, suffix, file):
    assert obtain(f"owner/repo{suffix}").read_text() == file
    assert [each for each in hub.requests if each.startswith("GET /owner")] == [
        f"GET /owner/repo/resolve/{COMMIT}/{file}"
    ]


def test_the_parts_of_a_split_model_lie_side_by_side(hub):
    parts = ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]
    hub.files = {f"Q8_0/{part}": part.encode() for part in parts}
    first = obtain("owner/repo")
    assert [first.read_text(), first.with_name(parts[1]).read_text()] == parts


@pytest.mark.parametrize("suffix", [":Q3_K", ":Q4_K", "/absent.gguf"])
def test_a_wrong_choice_lists_the_right_ones(hub, suffix):
    with pytest.raises(ConfigError, match=r"matches no GGUF files.*m-Q2_K\.gguf"):
        obtain(f"owner/repo{suffix}")


def test_it_says_what_how_large_and_where(hub, tmp_path, capsys):
    hub.files = {"m.gguf": bytes(2_500_000)}
    obtain("owner/repo")
    assert f"Downloading owner/repo (2.5 MB) from {constants.ENDPOINT} to {tmp_path / 'hub'}" in capsys.readouterr().err


@pytest.mark.parametrize("converted", [True, False])
def test_a_second_call_needs_no_network(hub, toy, converted):
    if converted:
        publish(hub, toy)
    path = obtain("owner/repo")
    assert path.read_bytes().startswith(b"GGUF") == converted
    hub.requests.clear()
    assert obtain("owner/repo") == path
    assert hub.requests == []


def test_a_deleted_download_is_fetched_again(hub, tmp_path):
    obtain("owner/repo")
    shutil.rmtree(tmp_path / "hub")
    assert obtain("owner/repo").read_text() == "m-Q4_K_M.gguf"


def test_an_unsupported_model_is_refused_before_its_weights_are_downloaded(hub, toy):
    toy.config["model_type"] = "gemma"
    publish(hub, toy)
    with pytest.raises(ConfigError, match=r"owner/repo.*'gemma'.*GGUF"):
        obtain("owner/repo")
    assert f"GET /owner/repo/resolve/{COMMIT}/model.safetensors" not in hub.requests


def test_a_repository_without_a_model(hub):
    hub.files = {"README.md": b""}
    with pytest.raises(ConfigError, match="neither GGUF files nor a safetensors model"):
        obtain("owner/repo")


@pytest.mark.parametrize(("status", "error"), [(401, ConfigError), (404, ConfigError), (503, ServiceError)])
def test_a_refusal_blames_whoever_must_act(hub, status, error):
    hub.status = status
    with pytest.raises(error, match=f"owner/repo.*{status}"):
        obtain("owner/repo")


def test_a_gated_model_is_listed_but_its_files_are_refused(hub):
    hub.status, hub.status_under = 403, "/owner"
    with pytest.raises(ConfigError, match="HF_TOKEN"):
        obtain("owner/repo")


def test_an_unreachable_hub(hub):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ServiceError, match="Check the network"):
        obtain("owner/repo")


def test_a_download_goes_through_a_socks_proxy(hub, proxy, set_proxy):
    set_proxy(f"socks5://{proxy.login}@{proxy.address}")
    assert obtain("owner/repo").read_text() == "m-Q4_K_M.gguf"
    assert set(proxy.protocols) == {"socks"}


def test_a_proxy_that_wants_a_login_is_named(hub, proxy, set_proxy):
    set_proxy(f"http://{proxy.address}")
    with pytest.raises(ServiceError, match="proxy wants a login"):
        obtain("owner/repo")


def test_a_missing_certificate_file_is_named(hub, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    with pytest.raises(ConfigError, match="SSL_CERT_FILE names"):
        obtain("owner/repo")
