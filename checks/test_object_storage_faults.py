"""Odd keys, missing credentials and servers that lack a part of S3. Every address is on loopback."""

import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from common import CLAIM, MANIFEST, MANY_SHARDS, jsonl, parquet, records
from s3_server import KEY_ID, SECRET, TOKEN


def source_paths(s3, out):
    sources = json.loads((s3.folder / out / MANIFEST).read_text())["sources"]
    return [source["path"].removeprefix(f"{s3.url}/") for source in sources]


def is_signed_as_botocore_would(s3, request):
    headers = {name.lower(): value for name, value in request.headers.items()}
    fields = dict(part.split("=") for part in headers["authorization"].replace(",", "").split()[1:])
    signed = {name: headers[name] for name in fields["SignedHeaders"].split(";")}
    same = AWSRequest(request.method, s3.proxy.url + request.path, signed)
    same.context["timestamp"] = headers["x-amz-date"]
    signer = S3SigV4Auth(Credentials(KEY_ID, SECRET, TOKEN), "s3", "us-east-1")
    text = signer.string_to_sign(same, signer.canonical_request(same))
    return signer.signature(text, same) == fields["Signature"]


def test_keys_with_two_slashes_are_listed_and_read(s3):
    s3.put("in/a.jsonl", jsonl(records(3)))
    s3.put("in/day 1//b é.jsonl", jsonl(records(4)))
    s3.put("in/day 2//c.parquet", parquet(records(5)))
    s3.put("in/logs//", b"")
    s3.run("compile", f"{s3.url}/in/*.jsonl", "--out", "some")
    assert source_paths(s3, "some") == ["in/a.jsonl"]
    s3.run("compile", f"{s3.url}/in", "--out", "all")
    assert source_paths(s3, "all") == ["in/a.jsonl", "in/day 1//b é.jsonl", "in/day 2//c.parquet"]
    assert "12 rows" in s3.run("verify", "all")
    reads = [request for request in s3.proxy.requests if "?" not in request.path]
    assert any("//" in request.path for request in reads)
    assert all(is_signed_as_botocore_would(s3, request) for request in reads)
    assert "`//`" in s3.run("compile", f"{s3.url}/in", "--out", f"{s3.url}/a//b", status=2)


def test_expired_credentials_are_called_expired(s3):
    train = s3.put("train.jsonl", jsonl(records(3)))
    s3.proxy.fault = lambda _: "400 ExpiredToken"
    for command in [["compile", train, "--out", "out"], ["verify", f"{s3.url}/out"]]:
        assert "the credentials have expired" in s3.run(*command, status=1)


@pytest.fixture
def metadata_service():
    """Stands in for EC2's metadata service. `answers` maps the last part of a path to its body."""
    answers = {"token": "made-up"}

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            body = answers.get(self.path.rstrip("/").rpartition("/")[2])
            self.send_response_only(200 if body else 404)
            self.send_header("Content-Length", str(len(body or "")))
            self.end_headers()
            self.wfile.write((body or "").encode())

        do_GET = do_PUT = answer

    with HTTPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{service.server_port}", answers
        service.shutdown()


def test_a_machine_with_no_role_is_told_so_at_once(s3, metadata_service):
    address, answers = metadata_service
    job = ["compile", s3.put("train.jsonl", jsonl(records(3))), "--out"]
    # The endpoint is set first, so that no run without keys can ask the real service.
    s3.env["AWS_METADATA_ENDPOINT"] = address
    for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]:
        del s3.env[name]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for endpoint in [address, f"http://127.0.0.1:{closed.getsockname()[1]}"]:
            start = time.monotonic()
            message = s3.run(*job, "out", status=1, AWS_METADATA_ENDPOINT=endpoint)
            assert "this machine has no role" in message and "AWS_SKIP_SIGNATURE=true" in message
            assert "no such object" not in message and time.monotonic() - start < 15
    assert not s3.proxy.requests

    s3.client.put_object_acl(Bucket=s3.name, Key="train.jsonl", ACL="public-read")
    s3.run(*job, "unsigned", AWS_SKIP_SIGNATURE="true")
    role = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET, "Token": TOKEN}
    answers["security-credentials"] = "worker"
    answers["worker"] = json.dumps({**role, "Expiration": "2999-01-01T00:00:00Z"})
    s3.run(*job, "signed")
    assert is_signed_as_botocore_would(s3, s3.proxy.requests[-1])


@pytest.mark.parametrize("answer", [None, "501 NotImplemented"])
def test_a_server_without_conditional_puts_is_noticed(s3, answer):
    job = ["compile", s3.put("train.jsonl", jsonl(records(3))), "--out", f"{s3.url}/out"]
    s3.proxy.fault = lambda request: request.headers.pop("if-none-match", None) and answer
    assert "AWS_CONDITIONAL_PUT=disabled" in s3.run(*job, status=1)
    assert not s3.files("out")
    s3.run(*job, AWS_CONDITIONAL_PUT="disabled")
    s3.run("verify", f"{s3.url}/out")


def test_a_server_without_bulk_delete_is_left_clean(s3):
    job = ["compile", s3.put("train.jsonl", jsonl(records(2000))), *MANY_SHARDS, "--out", f"{s3.url}/out"]
    refused = ["?delete", "_SUCCESS"]
    s3.proxy.fault = lambda request: "501" if any(part in request.path for part in refused) else None
    s3.run(*job, status=1)
    assert not s3.files("out")
    refused.remove("_SUCCESS")
    s3.run(*job)
    assert CLAIM not in s3.files("out")


def test_only_the_status_and_the_code_decide_a_retry(s3):
    job = ["compile", s3.put("train.jsonl", jsonl(records(3))), "--out", "out"]
    # The code is spelled as XML allows, and not as a search of the text would expect.
    faults = iter(["400 <![CDATA[RequestTimeout]]>"])
    s3.proxy.fault = lambda request: next(faults, None) if request.range else None
    s3.run(*job)
    assert next(faults, None) is None
