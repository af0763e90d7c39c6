"""What is sent to the team set-up's servers reaches the right one, and lasts."""

import json
import os
import re
import subprocess

import pytest

from labeler import storage
from tests.support import factories, servers, setups
from tests.support.processes import MANAGE, command


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """Each is its own authority, and is for 127.0.0.1 unless it is `misnamed`."""
    folder = tmp_path_factory.mktemp("certificates")
    for name, host in (("ours", "IP:127.0.0.1"), ("other", "IP:127.0.0.1"), ("misnamed", "DNS:redis.example.com")):
        about = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={host}"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *about, *files]
        subprocess.run(make, cwd=folder, check=True, capture_output=True)
    return folder


class RedisWithTls(servers.Redis):
    def __init__(self, certificate):
        plain, self.tls_port = servers.free_ports(2)
        super().__init__(plain)
        self.certificate = certificate

    def prepare(self):
        files = ["--tls-cert-file", f"{self.certificate}.crt", "--tls-key-file", f"{self.certificate}.key"]
        return [*super().prepare(), "--tls-port", str(self.tls_port), "--tls-auth-clients", "no", *files]


@pytest.mark.parametrize(
    ("shown", "trusted", "accepted"),
    [("ours", "ours", True), ("ours", None, False), ("other", "ours", False), ("misnamed", "misnamed", False)],
)
def test_rediss_sends_nothing_to_a_server_that_it_cannot_verify(
    team_servers, certificates, tmp_path, shown, trusted, accepted
):
    with RedisWithTls(certificates / shown) as server, server.client() as client:
        url = f"rediss://127.0.0.1:{server.tls_port}/0" + (
            f"?ssl_ca_certs={certificates / trusted}.crt" if trusted else ""
        )
        env = setups.new_installation(tmp_path, team=False) | {"PLUMBLINE_BROKER_URL": url}

        done = command("shell", "-c", "from labeler.services.jobs import jobs; jobs.wake('files')", env=env)

        assert (client.llen("files"), "certificate verify failed" in done.stderr) == (int(accepted), not accepted)


def test_a_worker_takes_its_job_over_tls(team_servers, certificates, tmp_path):
    (tmp_path / "frame.jpg").write_bytes(factories.picture(0))
    with RedisWithTls(certificates / "ours") as server:
        url = f"rediss://127.0.0.1:{server.tls_port}/0?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={certificates}/ours.crt"
        env = setups.new_installation(tmp_path / "data", team=False) | {"PLUMBLINE_BROKER_URL": url}
        command("create_project", "mill", env=env)
        done = command("import_images", "mill", tmp_path / "frame.jpg", "--json", env=env)
    assert json.loads(done.stdout)["added"] == 1


@pytest.mark.parametrize(
    "option", ["ssl_cert_reqs=none", "ssl_cert_reqs=requierd", "ssl_check_hostname=false", "ssl_ca_certs=absent.crt"]
)
def test_an_option_that_would_leave_the_certificate_unchecked_is_refused(tmp_path, option):
    url = f"rediss://127.0.0.1:{servers.free_ports(1)[0]}/0?{option}"
    env = setups.new_installation(tmp_path, team=False) | {"PLUMBLINE_BROKER_URL": url}
    done = command("check", check=False, env=env)
    assert done.returncode == 1
    assert re.match(f"PLUMBLINE_BROKER_URL must .*{option.partition('=')[0]}", done.stderr)


def test_the_s3_servers_disk_is_flushed_between_storing_images_and_recording_them(team_servers, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for number in range(20):
        (frames / f"{number}.jpg").write_bytes(factories.picture(number))
    with servers.S3() as server:
        env = setups.new_installation(tmp_path / "data", on=[server])
        env["PLUMBLINE_STORAGE_SERVER_FOLDER"] = str(server.folder)
        command("create_project", "mill", env=env)
        trace = [servers.program("strace"), "-f", "-y", "-s", "5000", "-o", tmp_path / "trace", "--seccomp-bpf"]
        traced = [*trace, "-e", "trace=sendto,syncfs,pwrite64", *MANAGE, "import_images", "mill", frames]
        subprocess.run(traced, env=os.environ | env, check=True, capture_output=True)

    calls = (tmp_path / "trace").read_text(errors="replace").splitlines()
    puts = [number for number, call in enumerate(calls) if re.search(r'"PUT /\S+/images/', call)]
    flushes = [number for number, call in enumerate(calls) if re.search(rf"syncfs\(\d+<{server.folder}>", call)]
    sha256 = re.search(r"/images/../(\w{64})", calls[puts[-1]])[1]
    recorded = next(number for number, call in enumerate(calls) if "sqlite3-wal" in call and sha256 in call)
    assert len(puts) >= 20  # boto3 may send one again.
    assert any(puts[-1] < flush < recorded for flush in flushes)
    assert len(flushes) < len(puts) / 2


def test_seaweedfs_holds_back_nothing_that_a_flush_would_miss(team_servers):
    """Its files as they are when it answers, which is what a flush puts on the disk, have the whole object."""
    with servers.S3() as server:
        bucket = server.new_bucket()
        server.client().put_object(Bucket=bucket, Key="frame", Body=factories.picture(0))
        server.kill()
        server.start()
        assert server.client().get_object(Bucket=bucket, Key="frame")["Body"].read() == factories.picture(0)


def test_a_server_folder_that_is_not_mounted_stops_the_start(tmp_path):
    keys = dict.fromkeys(["PLUMBLINE_STORAGE_ACCESS_KEY", "PLUMBLINE_STORAGE_SECRET_KEY"], "made-up")
    keys["PLUMBLINE_STORAGE_URL"] = f"http://127.0.0.1:{servers.free_ports(1)[0]}/plumbline"
    env = setups.new_installation(tmp_path, team=False) | keys | {"PLUMBLINE_STORAGE_SERVER_FOLDER": f"{tmp_path}/no"}
    assert "PLUMBLINE_STORAGE_SERVER_FOLDER must" in command("check", check=False, env=env).stderr


def test_the_data_folder_flushes_every_folder_that_leads_to_a_new_file(tmp_path, monkeypatch):
    flushed, flush = [], storage.flush_all
    monkeypatch.setattr(storage, "flush_all", lambda paths: flushed.extend(paths) or flush(paths))
    storage.WholeFileStorage(location=tmp_path).save_together({"images/ab/frame": [b"bytes"]})
    assert {tmp_path, tmp_path / "images", tmp_path / "images" / "ab"} <= set(flushed)
