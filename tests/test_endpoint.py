"""HTTP models, against a real server on loopback."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import toy
from support import ROWS

import textspar
from textspar import TextsparError

TEXTS = [text for text, _ in ROWS[:24]]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((time.monotonic(), body, self.headers["Authorization"]))
            fault = server.faults.pop(0) if server.faults else None
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        time.sleep(1.5 if fault == "late" else server.delay)
        if "docs" in body:
            answer = {"out": [{"p": row.tolist()} for row in toy.model([each["body"] for each in body["docs"]])]}
        else:
            answer = [
                [{"label": toy.LABELS[i], "score": row[i]} for i in (-row).argsort()]
                for row in toy.model(body["inputs"])
            ]
            fault = 500 if any("poison" in text for text in body["inputs"]) else fault
        content = f"<html>{self.headers['Authorization']}" if fault else json.dumps(answer)
        with server.lock:
            server.open -= 1
        if fault != "late":
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("Retry-After", "1" if fault == 429 else "0")
            self.end_headers()
            self.wfile.write(content.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    vars(server).update(requests=[], faults=[], lock=threading.Lock(), open=0, most_open=0, delay=0)
    server.url = f"http://127.0.0.1:{server.server_port}/classify"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_an_audit_equals_the_local_models(server):
    remote, local = (textspar.audit(model, ROWS, "pwws", n=10) for model in (server.url, toy.model))
    assert remote.results == local.results


def test_faults_are_retried_and_retry_after_is_honoured(server):
    server.faults = [429, 500, "late", "malformed"]
    model = textspar.load(server.url, http="timeout=1,backoff=0.01")
    assert model.predict(TEXTS) == [toy.label(text) for text in TEXTS]
    assert len(server.requests) == 5
    assert server.requests[1][0] - server.requests[0][0] >= 0.99


def test_batches_concurrency_and_rate(server):
    server.delay = 0.1
    textspar.load(server.url, http="batch=3,concurrency=2").predict(TEXTS)
    assert ({len(body["inputs"]) for _, body, _ in server.requests}, server.most_open) == ({3}, 2)
    server.delay, started = 0, time.monotonic()
    textspar.load(server.url, http="batch=4,rate=20").predict(TEXTS)
    assert server.requests[-1][0] - started >= 5 / 20


def test_other_json_shapes(server):
    model = textspar.load(server.url, http="request=docs.*.body,response=out.*.p", labels=toy.LABELS)
    assert model.predict(TEXTS) == [toy.label(text) for text in TEXTS]


def test_secrets_are_sent_but_never_kept(server, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTSPAR_HTTP_TOKEN", "s3cret")
    (tmp_path / "d.csv").write_text("text,label\ngood film,positive\npoison,negative\n")
    status, out, errors = cli(
        "audit",
        f"{server.url}?key=s3cret",
        tmp_path / "d.csv",
        "-r",
        "pwws",
        "--http",
        "retries=1,backoff=0",
        "--out",
        tmp_path / "run",
    )
    assert status == 3
    assert {header for _, _, header in server.requests} == {"Bearer s3cret"}
    assert "status 500" in out.replace("\n", "")
    assert "s3cret" not in out + errors + "".join(path.read_text() for path in (tmp_path / "run").iterdir())


def test_a_refusal_stops_the_run(server):
    server.faults = [401]
    with pytest.raises(TextsparError, match="TEXTSPAR_HTTP_TOKEN"):
        textspar.audit(server.url, ROWS, "pwws")
