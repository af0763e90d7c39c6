"""A real S3 server on loopback: SeaweedFS, from conda-forge."""

import json
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support.processes import wait_for

BUCKET = "frames"
KEYS = {"aws_access_key_id": "tests", "aws_secret_access_key": "a made-up secret"}
PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@contextmanager
def s3_server(folder):
    """Gives what `settings.S3` should be, and a client. The bucket BUCKET exists."""
    if not (weed := shutil.which("weed")):
        pytest.skip("SeaweedFS's `weed` is not on PATH (conda-forge has it as seaweedfs)")
    with ExitStack() as stack:
        ports = [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in PORTS]
    credentials = [{"accessKey": KEYS["aws_access_key_id"], "secretKey": KEYS["aws_secret_access_key"]}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-master.telemetry=false", "-master.peers=none"]
    options += ["-master.volumeSizeLimitMB=64", "-volume.max=20", "-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    options += [f"-{name}={port}" for name, port in zip(PORTS, ports, strict=True)]
    connection = {"endpoint_url": f"http://127.0.0.1:{ports[0]}", "region_name": "us-east-1", **KEYS}
    client = boto3.client("s3", config=Config(retries={"max_attempts": 0}), **connection)

    def is_ready():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(BotoCoreError, ClientError):
            return client.create_bucket(Bucket=BUCKET)

    with (folder / "log").open("w") as log:
        server = subprocess.Popen([weed, "server", *options], cwd=folder, stdout=log, stderr=log)
    try:
        wait_for(is_ready)
        yield connection, client
    finally:
        server.kill()
        server.wait()
