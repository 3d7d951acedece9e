"""Runs one real Apache Kafka broker on 127.0.0.1. Needs Java 17 or later, and Maven.

python tools/kafka_broker.py
"""

import ctypes
import os
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

VERSION = "4.1.2"
USER, PASSWORD = "trainer", "local=test-password"
JARS = Path(__file__).resolve().parent.parent / "build" / f"kafka-{VERSION}"

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>local</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""
_LOGIN = "org.apache.kafka.common.security.plain.PlainLoginModule"
_TOKEN_LOGIN = (
    "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required "
    'unsecuredLoginStringClaim_sub="broker";'
)


def resolve_jars() -> None:
    if JARS.exists():
        return
    JARS.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=JARS.parent) as work:
        Path(work, "pom.xml").write_text(_POM)
        goal = ["dependency:copy-dependencies", "-DoutputDirectory=jars", "-DincludeScope=runtime"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", *goal], cwd=work, check=True)
        os.rename(f"{work}/jars", JARS)


def _end_with_parent() -> None:
    """So that a test run that is killed leaves no broker behind."""
    set_death_signal = 1
    ctypes.CDLL(None).prctl(set_death_signal, signal.SIGKILL)


class Broker:
    """Attributes:
    servers: The plaintext listener.
    sasl_servers: The one that takes SASL: `USER` and `PASSWORD`, or an unsigned OAuth token.
    tls_servers: The one that speaks TLS, with the self-signed `certificate`.
    """

    def __init__(self, directory: Path) -> None:
        resolve_jars()
        probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]
        addresses = [f"127.0.0.1:{probe.getsockname()[1]}" for probe in probes]
        self.servers, self.sasl_servers, self.tls_servers, controller = addresses
        self._directory, self.certificate = directory, str(directory / "broker.pem")
        self._make_certificate()
        listeners = f"PLAIN://{self.servers},SASL://{self.sasl_servers},TLS://{self.tls_servers}"
        protocols = "PLAIN:PLAINTEXT,SASL:SASL_PLAINTEXT,TLS:SSL,CONTROLLER:PLAINTEXT"
        login = f'{_LOGIN} required user_{USER}="{PASSWORD}";'
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": protocols,
            "inter.broker.listener.name": "PLAIN",
            "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
            "listener.name.sasl.oauthbearer.sasl.jaas.config": _TOKEN_LOGIN,
            "listener.name.sasl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": directory / "broker.p12",
            "ssl.keystore.password": PASSWORD,
            "log.dirs": directory / "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
        }
        self._settings = directory / "server.properties"
        self._settings.write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
        formatting = ("format", "--cluster-id", "tfdata-kit-local-kafka", "--config")
        if self._java("kafka.tools.StorageTool", *formatting).wait():
            raise RuntimeError(self._log())
        for probe in probes:
            probe.close()
        self.start()

    def _make_certificate(self) -> None:
        store = ["-keystore", str(self._directory / "broker.p12"), "-storepass", PASSWORD]
        subject = ["-keyalg", "RSA", "-dname", "CN=127.0.0.1", "-ext", "SAN=IP:127.0.0.1"]
        for step in (["-genkeypair", *subject], ["-exportcert", "-rfc", "-file", self.certificate]):
            subprocess.run(["keytool", *step, *store], check=True, capture_output=True)

    def _java(self, *arguments: str) -> subprocess.Popen[bytes]:
        command = ["java", "-Xmx512m", "-cp", f"{JARS}/*", *arguments, str(self._settings)]
        with open(self._directory / "broker.log", "ab") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, preexec_fn=_end_with_parent)

    def _log(self) -> str:
        return (self._directory / "broker.log").read_text(errors="replace")

    def start(self) -> None:
        starts, deadline = self._log().count("Kafka Server started"), time.monotonic() + 120
        self._process = self._java("kafka.Kafka")
        while self._log().count("Kafka Server started") == starts:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"The broker did not start:\n{self._log()[-4000:]}")
            time.sleep(0.1)

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def __enter__(self) -> "Broker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as work, Broker(Path(work)) as broker:
        print(f"Plaintext: {broker.servers}\nTLS: {broker.tls_servers}, {broker.certificate}")
        print(f"SASL PLAIN: {broker.sasl_servers}, as {USER} with {PASSWORD}", flush=True)
        signal.pause()
