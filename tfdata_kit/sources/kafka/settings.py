"""How to reach the brokers. Settings may hold secrets, so only `scrub`bed text leaves here."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from tfdata_kit.errors import UsageError, check_int, unknown_name

_SECRET = re.compile(
    r"password|secret|passphrase|jaas|token|key.pem|private.key|oauthbearer.config"
)
_RESETS = {"earliest": "earliest", "smallest": "earliest", "beginning": "earliest"}
_RESETS |= {"latest": "latest", "largest": "latest", "end": "latest", "error": "error"}


def names(argument: str, value: Any) -> list[str]:
    """From a list, or from text with commas."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(i, str) and i for i in items):
        raise UsageError(f"{argument} takes a list of names, not {value!r}.")
    if not items:
        raise UsageError(f"{argument} cannot be empty.")
    return list(dict.fromkeys(item.strip() for item in items))


class Connection:
    """Attributes:
    settings: By librdkafka's names, without those that the source must decide itself.
    reset: Where a group starts that has no offset: "earliest", "latest" or "error".
    commits: Whether offsets are committed to the group at all.
    """

    def __init__(
        self, servers: Any, group_id: str | None, configuration: Any, connect_timeout: int = 15_000
    ) -> None:
        settings = self.settings = _parse(configuration)
        self._secrets = [str(v) for key, v in settings.items() if v and _SECRET.search(key)]
        configured = settings.pop("bootstrap.servers", None)
        self.servers = ",".join(names("servers", configured if servers is None else servers))
        configured = settings.pop("group.id", None)
        self.group_id = configured if group_id is None else group_id
        reset = settings.pop("auto.offset.reset", "latest")
        if reset not in _RESETS:
            raise unknown_name("auto.offset.reset", reset, _RESETS)
        self.reset = _RESETS[reset]
        self.commits = str(settings.pop("enable.auto.commit", True)).lower() != "false"
        interval = str(settings.pop("auto.commit.interval.ms", 1000))
        self.commit_seconds = int(interval) / 1000 if interval.isdecimal() else 1.0
        self.timeout = check_int("connect_timeout", connect_timeout, 1) / 1000

    def __repr__(self) -> str:
        return f"Connection({self.servers!r})"

    def scrub(self, text: object) -> str:
        clean = str(text)
        for secret in self._secrets:
            clean = clean.replace(secret, "***")
        return clean

    def unreachable(self, seconds: float, cause: object) -> ConnectionError:
        return ConnectionError(
            f"No Kafka broker has answered at {self.servers} for {seconds:g} s. Check the address "
            f"and security.protocol. The last error: {self.scrub(cause)}"
        )

    def refused(self, cause: object) -> PermissionError:
        return PermissionError(
            f"Kafka at {self.servers} refused the login or the access. Check the SASL and TLS "
            f"settings in configuration=. {self.scrub(cause)}"
        )

    def unknown_topic(self, topic: str) -> FileNotFoundError:
        return FileNotFoundError(
            f"Kafka at {self.servers} has no topic {topic!r}. Check the name, or create it first."
        )

    def misconfigured(self, cause: object) -> UsageError:
        return UsageError(f"The Kafka client refuses its configuration: {self.scrub(cause)}")


def _parse(configuration: Any) -> dict[str, Any]:
    if isinstance(configuration, Mapping):
        pairs = list(configuration.items())
    elif configuration is None or isinstance(configuration, list | tuple):
        pairs = []
        for number, entry in enumerate(configuration or (), 1):
            # Nothing of a malformed entry is shown: it may hold a password.
            if not isinstance(entry, str) or not re.match(r"\s*[\w.-]+\s*=", entry):
                raise UsageError(f"Entry {number} of the configuration is not 'key=value'.")
            key, _, value = entry.partition("=")
            pairs.append((key, value))
    else:
        raise UsageError("configuration takes a list of 'key=value', or a dict.")
    return {_usual_name(str(key)): value for key, value in pairs}


def _usual_name(key: str) -> str:
    name = key.strip().removeprefix("conf.topic.").removeprefix("conf.")
    return name if name.endswith("_cb") or name == "log_level" else name.replace("_", ".")
