"""Run a dispatcher or a worker of the tf.data service, with tfdata_kit's ops loaded."""

import argparse
import signal
import socket
import sys
import threading

from tfdata_kit.cli.output import print_json, say, warn
from tfdata_kit.cli.quiet_start import load_tensorflow
from tfdata_kit.errors import UsageError, check_int

_EXPOSURE = (
    "This server has no authentication, and TensorFlow listens on all network interfaces. Whoever "
    "reaches its port can run code and read files as this user. Keep it behind a firewall."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("role", choices=["dispatcher", "worker"])
    add("--port", type=int, help="0 picks a free one (default: 5050, and 0 for a worker)")
    add("--dispatcher", metavar="HOST:PORT", help="the one that a worker joins")
    add("--host", help="the name by which others reach this machine")
    add("--work-dir", metavar="DIR", help="lets a dispatcher survive a restart")


def run(arguments: argparse.Namespace) -> int:
    is_worker, dispatcher = arguments.role == "worker", arguments.dispatcher
    if is_worker != bool(dispatcher) or (is_worker and arguments.work_dir):
        raise UsageError("A worker needs --dispatcher, and only a dispatcher takes --work-dir.")
    port = arguments.port if arguments.port is not None else 0 if is_worker else 5050
    check_int("--port", port, 0, 65535)
    dispatcher = dispatcher and dispatcher.removeprefix("grpc://")
    is_local = is_worker and dispatcher.rpartition(":")[0] in ("localhost", "127.0.0.1")
    host = arguments.host or ("127.0.0.1" if is_local else socket.gethostname())
    warn(_EXPOSURE)

    load_tensorflow()
    import tensorflow as tf

    import tfdata_kit.ops  # noqa: F401

    service = tf.data.experimental.service
    try:
        if is_worker:
            print(f"Joining {dispatcher} ...", file=sys.stderr, flush=True)
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # TensorFlow retries for ever, unheeding.
            port = port or _free_port()
            server = service.WorkerServer(service.WorkerConfig(dispatcher, f"{host}:{port}", port))
        else:
            config = service.DispatcherConfig(
                port, "grpc", arguments.work_dir, bool(arguments.work_dir)
            )
            server = service.DispatchServer(config)
            port = int(server.target.rpartition(":")[2])
    except tf.errors.OpError as error:
        raise OSError(f"Cannot serve on port {port}: {error.message}") from None

    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if arguments.json:
        print_json({"role": arguments.role, "address": f"{host}:{port}", "port": port})
    else:
        say(f"The {arguments.role} is serving at {host}:{port}. Ctrl-C stops it.")
    sys.stdout.flush()
    stop.wait()
    server.stop()
    return 0


def _free_port() -> int:
    """TensorFlow can pick one, but would not say which."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
