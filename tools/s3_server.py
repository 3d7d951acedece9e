"""Runs one real S3 server, SeaweedFS, on 127.0.0.1. It is installed with micromamba at first use.

python tools/s3_server.py [COMMAND ...]

A command gets the `AWS_*` variables, a bucket named "data", and the endpoint once more in
TFDATA_KIT_TEST_S3, which turns on the tests that need it. Without a command, they are printed.
"""

import ctypes
import json
import os
import random
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import obstore

PREFIX = Path(__file__).resolve().parent.parent / "build" / "seaweedfs"
KEY, SECRET, BUCKET = "local-test-key", "local-test-secret", "data"
_SERVICES = ("master", "volume", "filer", "s3")


def options_for(endpoint: str) -> dict[str, str]:
    keys = {"access_key_id": KEY, "secret_access_key": SECRET}
    return {"endpoint_url": endpoint, "region": "us-east-1", **keys}


def variables_for(endpoint: str) -> dict[str, str]:
    variables = {f"AWS_{name.upper()}": value for name, value in options_for(endpoint).items()}
    return variables | {"TFDATA_KIT_TEST_S3": endpoint}


def install() -> Path:
    if not (weed := PREFIX / "bin" / "weed").exists():
        command = ["micromamba", "create", "-qy", "-p", str(PREFIX), "-c", "conda-forge"]
        subprocess.run([*command, "seaweedfs"], check=True)
    return weed


def _end_with_parent() -> None:
    set_death_signal = 1
    ctypes.CDLL(None).prctl(set_death_signal, signal.SIGKILL)


def _free_ports(count: int) -> list[int]:
    """Below those that the system hands out, so that they are still free after a restart."""
    ports: list[int] = []
    while len(ports) < count:
        port = random.SystemRandom().randrange(12_000, 30_000)
        with socket.socket() as probe:
            if port not in ports and probe.connect_ex(("127.0.0.1", port)):
                ports.append(port)
    return ports


class Server:
    """Attributes:
    options: For `storage_options=`.
    environment: The same as `AWS_*` variables.
    """

    def __init__(self, directory: Path) -> None:
        self._directory, ports = directory, iter(_free_ports(2 * len(_SERVICES)))
        self._ports = {f"{s}.port{kind}": next(ports) for s in _SERVICES for kind in ("", ".grpc")}
        self.port = self._ports["s3.port"]
        self.options = options_for(f"http://127.0.0.1:{self.port}")
        self.environment = variables_for(self.options["endpoint_url"])
        keys = [{"accessKey": KEY, "secretKey": SECRET}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        self.start()

    def start(self) -> None:
        command = [
            *(str(install()), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=."),
            *("-master.telemetry=false", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *("-master.volumeSizeLimitMB=1024", "-volume.max=100", "-volume.minFreeSpace=0"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with open(self._directory / "server.log", "ab") as log:
            self._process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self._directory, preexec_fn=_end_with_parent
            )
        deadline = time.monotonic() + 120
        while not self._takes_writes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                log_text = (self._directory / "server.log").read_text(errors="replace")
                raise RuntimeError(f"SeaweedFS did not start:\n{log_text[-4000:]}")
            time.sleep(0.2)

    def _takes_writes(self) -> bool:
        """The first write makes the bucket."""
        store = obstore.store.S3Store(
            BUCKET,
            endpoint=self.options["endpoint_url"],
            access_key_id=KEY,
            secret_access_key=SECRET,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        try:
            store.put("ready", bytes(1 << 16))
        except (obstore.exceptions.BaseError, OSError):
            return False
        return True

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as work, Server(Path(work)) as server:
        if sys.argv[1:]:
            sys.exit(subprocess.call(sys.argv[1:], env=os.environ | server.environment))
        print("export", *(f"{n}={v}" for n, v in server.environment.items()), flush=True)
        signal.pause()
