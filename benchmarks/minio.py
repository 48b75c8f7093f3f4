"""A real S3 server on loopback, for tests and benchmarks."""

import http.client
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BUCKET = "pilum"
MISSING = "MinIO is not installed: `make minio` installs it from conda-forge"


@dataclass(frozen=True)
class Minio:
    port: int
    access_key: str
    secret_key: str

    def new_uri(self) -> str:
        """Where a dataset can be created."""
        return f"s3://{BUCKET}/{secrets.token_hex(8)}"

    def storage_options(self, port: int | None = None) -> dict[str, str]:
        """`port` is that of a proxy in front of the server."""
        return {
            "aws_access_key_id": self.access_key,
            "aws_secret_access_key": self.secret_key,
            "aws_region": "us-east-1",
            "aws_endpoint": f"http://127.0.0.1:{port or self.port}",
            "allow_http": "true",
        }


def find_minio() -> str | None:
    """The program on the PATH, beside this Python, or where `make minio` puts it."""
    folders = [os.environ.get("PATH", ""), f"{sys.prefix}/bin", f"{sys.prefix}/minio/bin"]
    return shutil.which("minio", path=os.pathsep.join(folders))


@contextmanager
def run_minio() -> Iterator[Minio]:
    """Serves one empty bucket, and keeps the S3 clients of this process and of its children from
    asking for instance credentials."""
    program = find_minio()
    if program is None:
        raise FileNotFoundError(MISSING)
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    server = Minio(_free_port(), f"key{secrets.token_hex(8)}", f"secret{secrets.token_hex(16)}")
    with tempfile.TemporaryDirectory(prefix="pilum-minio-") as folder:
        Path(folder, "data", BUCKET).mkdir(parents=True)
        environment = {
            "HOME": folder,
            "MINIO_ROOT_USER": server.access_key,
            "MINIO_ROOT_PASSWORD": server.secret_key,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
            "MINIO_CI_CD": "on",  # allows the root drive, and reserves less memory
        }
        command = [program, "server", "--quiet", f"--address=127.0.0.1:{server.port}", "data"]
        if shutil.which("setpriv"):  # the server then ends with us, even if we crash
            command = [str(shutil.which("setpriv")), "--pdeathsig=KILL", *command]
        log = Path(folder, "log")
        with log.open("wb") as out:
            process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=out)
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(server.port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield server
        finally:
            process.kill()
            process.wait()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _is_ready(port: int) -> bool:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/minio/health/cluster")
        return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
    finally:
        connection.close()
