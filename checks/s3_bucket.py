"""A bucket on the loopback S3 server, and the command run against it."""

import collections
import os
import subprocess
import threading
import uuid

import boto3
from botocore.config import Config
from s3_server import FAULTS, KEY_ID, SECRET, TOKEN, Proxy


def s3_client(port):
    keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET, "region_name": "us-east-1"}
    config = Config(proxies={}, defaults_mode="standard")
    return boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", config=config, **keys)


class Bucket:
    """A fresh bucket, which the command reaches through a proxy and the test reaches directly."""

    def __init__(self, port, client, folder):
        self.client, self.name, self.folder = client, uuid.uuid4().hex, folder
        self.url, self.proxy = f"s3://{self.name}", Proxy(port)
        client.create_bucket(Bucket=self.name)
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.env = {
            "AWS_ACCESS_KEY_ID": KEY_ID,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_SESSION_TOKEN": TOKEN,
            "AWS_ENDPOINT_URL": self.proxy.url,
            "TMPDIR": str(self.temporary),
        }

    def close(self):
        self.proxy.shutdown()
        self.proxy.server_close()

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def files(self, prefix):
        listed = self.client.list_objects_v2(Bucket=self.name, Prefix=f"{prefix}/").get("Contents", [])
        keys = [found["Key"] for found in listed]
        return {
            key[len(prefix) + 1 :]: self.client.get_object(Bucket=self.name, Key=key)["Body"].read()
            for key in keys
        }

    def start(self, *args, **env):
        command = [os.environ["SHARDWRIGHT_BIN"], *map(str, args)]
        pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
        return subprocess.Popen(command, env={**self.env, **env}, cwd=self.folder, text=True, **pipes)

    def run(self, *args, status=0, stdin="", **env):
        process = self.start(*args, **env)
        out, err = process.communicate(stdin, timeout=120)
        assert process.returncode == status, err
        assert "hush" not in out + err
        return err if status else out

    def start_until(self, is_reached, *args):
        """Starts a run and holds its requests from the first that `is_reached`, until the event is set."""
        reached, go_on = threading.Event(), threading.Event()

        def hold(request):
            if request.method == "PUT" and (reached.is_set() or is_reached(request)):
                reached.set()
                go_on.wait(60)
                return "reset"

        self.proxy.fault = hold
        process = self.start(*args)
        assert reached.wait(60)
        self.proxy.fault = lambda _: None
        return process, go_on

    def misbehave(self):
        """Makes every other request fail, so that each kind of request meets each fault. Returns their counts."""
        seen, turns, counts = collections.Counter(), collections.Counter(), collections.Counter()

        def fault(request):
            same = (request.method, request.path, request.range)
            seen[same] += 1
            if seen[same] % 2:
                kind = (request.method, request.path.partition("?")[2][:8])
                turns[kind] += 1
                chosen = FAULTS[turns[kind] % len(FAULTS)]
                counts[chosen] += 1
                return chosen

        self.proxy.fault = fault
        return counts
