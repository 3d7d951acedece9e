"""Runs `flower_app/` across processes on 127.0.0.1: a Flower SuperLink and two SuperNodes.

On several machines, run these same commands there, with certificates in place of `--insecure`.
"""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOST = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def start(stack: contextlib.ExitStack, program: str, port: int, *flags: str) -> None:
    command = [program, "--insecure", "--host", HOST, "--port", str(port), *flags]
    process = stack.enter_context(subprocess.Popen(command, stdout=sys.stderr))
    stack.callback(process.terminate)
    while process.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection((HOST, port)):
            return
        time.sleep(0.2)
    sys.exit(f"{program} did not start.")


def main() -> int:
    link, *nodes = free_ports(3)
    with contextlib.ExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory())
        Path(home, "config.toml").write_text(
            '[superlink]\ndefault = "here"\n'
            f'[superlink.here]\naddress = "{HOST}:{link}"\ninsecure = true\n'
        )
        os.environ.update(FLWR_HOME=home, FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
        os.environ["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
        start(stack, "flower-superlink", link, "--disable-runtime-dependency-installation")
        for number, port in enumerate(nodes):
            flags = "--superlink", f"{HOST}:{link}", "--node-config", f"partition-id={number}"
            start(stack, "flower-supernode", port, *flags)
        return subprocess.call(["flwr", "run", Path(__file__).with_name("flower_app"), "--stream"])


if __name__ == "__main__":
    sys.exit(main())
