"""How to reach the brokers. Settings may hold secrets, so only `scrub`bed text leaves here."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterable, Mapping
from typing import Any

from tfdata_kit.errors import UsageError, check_int, closest, unknown_name, warn_data

_SECRET = re.compile(
    r"password|secret|passphrase|jaas|token|key.pem|private.key|oauthbearer.config"
)
_RESETS = {"earliest": "earliest", "smallest": "earliest", "beginning": "earliest"}
_RESETS |= {"latest": "latest", "largest": "latest", "end": "latest", "error": "error"}
_TRUTHS = dict.fromkeys(("true", "t", "yes", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "0"), False)
# librdkafka's other names for what is decided here.
_ALIASES = {"metadata.broker.list": "bootstrap.servers"}
_ALIASES |= {"topic.auto.offset.reset": "auto.offset.reset"}
_ENTRY = re.compile(r"\s*[\w.-]+\s*=")
# A client would cut a value short at a NUL. Surrogates stand for bytes that were not UTF-8.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")


def names(argument: str, value: Any) -> list[str]:
    """From a list, or from text with commas."""
    items = value.split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(i, str) and i for i in items):
        raise UsageError(f"{argument} takes a list of names, not {value!r}.")
    if not items:
        raise UsageError(f"{argument} cannot be empty.")
    return list(dict.fromkeys(item.strip() for item in items))


def truth(key: str, value: Any) -> bool:
    if (answer := _TRUTHS.get(word(value))) is None:
        raise UsageError(f"The setting {key} must be true or false, not {value!r}.")
    return answer


def whole_number(key: str, value: Any) -> int:
    if not (match := re.fullmatch(r"(-?\d+)(\.0)?", word(value))):
        raise UsageError(f"The setting {key} must be a whole number, not {value!r}.")
    return int(match[1])


def word(value: Any) -> str:
    """As librdkafka compares a setting with its choices."""
    return str(value).strip().lower()


class Connection:
    """Attributes:
    settings: By librdkafka's names, without those that the source must decide itself.
    reset: Where a group starts that has no offset: "earliest", "latest", "error" or None.
    commits: Whether offsets are committed to the group at all.
    has_keys: Whether librdkafka's client gives each value as `protocol.with_key` makes it.
    """

    has_keys = False

    def __init__(
        self, servers: Any, group_id: str | None, configuration: Any, connect_timeout: int = 15_000
    ) -> None:
        settings = self.settings = parse_settings(configuration)
        self._secrets = [str(v) for key, v in settings.items() if v and _SECRET.search(key)]
        listed = settings.pop("bootstrap.servers", None)
        self.servers = ",".join(names("servers", listed if servers is None else servers))
        if listed and set(names("bootstrap.servers", listed)) != set(self.servers.split(",")):
            warn_unused("bootstrap.servers", listed, f"the servers are given as {self.servers}")
        group = settings.pop("group.id", None)
        self.group_id = group_id or group or None
        if group and group_id is None:
            warn_data(
                f"group_id is None, but the settings have group.id={group}, so that group's "
                "offsets are read and moved. To read without a group, leave the setting out."
            )
        elif group and str(group).strip() != group_id:
            warn_unused("group.id", group, f"group_id={group_id!r} decides on the group")
        reset = settings.pop("auto.offset.reset", None)
        if reset is not None and word(reset) not in _RESETS:
            raise unknown_name("auto.offset.reset", reset, _RESETS)
        self.reset = _RESETS.get(word(reset))
        self.commits = truth("enable.auto.commit", settings.pop("enable.auto.commit", True))
        key = "auto.commit.interval.ms"
        self.commit_seconds = check_int(key, whole_number(key, settings.pop(key, 1000)), 0) / 1000
        self.timeout = check_int("connect_timeout", connect_timeout, 1) / 1000

    def __repr__(self) -> str:
        return f"Connection({self.servers!r})"

    def overrule(self, key: str, value: bool, reason: str) -> None:
        """Takes out a setting that can have only this value, with a warning if it had another."""
        if truth(key, self.settings.pop(key, value)) != value:
            warn_unused(key, word(not value), reason)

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

    def unknown_topic(self, topic: str, known: Iterable[str] = ()) -> FileNotFoundError:
        close = closest(topic, set(known) - {topic})
        advice = f"Did you mean {close!r}?" if close else "Check the name, or create it first."
        return FileNotFoundError(f"Kafka at {self.servers} has no topic {topic!r}. {advice}")

    def misconfigured(self, cause: object) -> UsageError:
        return UsageError(f"The Kafka client refuses its configuration: {self.scrub(cause)}")


def warn_unused(key: str, value: Any, reason: str) -> None:
    warn_data(f"The Kafka setting {key}={value} is not used, since {reason}. Leave it out.")


def parse_settings(configuration: Any) -> dict[str, Any]:
    """Nothing of a malformed entry is shown: it may hold a password."""
    if isinstance(configuration, Mapping):
        pairs = list(configuration.items())
        if isinstance(nested := configuration.get("default.topic.config"), Mapping):
            pairs = [*nested.items(), *(pair for pair in pairs if pair[1] is not nested)]
    elif configuration is None or isinstance(configuration, list | tuple):
        pairs = []
        for number, entry in enumerate(configuration or (), 1):
            if not isinstance(entry, str) or not _ENTRY.match(entry):
                raise UsageError(f"Entry {number} of the configuration is not 'key=value'.")
            key, _, value = entry.partition("=")
            pairs.append((key, value))
    else:
        raise UsageError("configuration takes a list of 'key=value', or a dict.")
    settings: dict[str, Any] = {}
    for key, value in pairs:
        name = _usual_name(str(key))
        if isinstance(value, str) and _NOT_TEXT.search(value):
            raise UsageError(f"The value of the Kafka setting {name} is not UTF-8 text.")
        if settings.get(name, value) != value:
            warn_data(f"The Kafka setting {name} is given twice. Only the last value is used.")
        settings[name] = value
    return settings


def settings_in_file(path: str, content: bytes) -> dict[str, Any]:
    """Lines of key=value. Spaces around either do not count, nor do lines that start with #."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = content.decode("utf-16", "replace").replace("\ufffd", "\0")
    else:
        text = content.decode("utf-8-sig", "surrogateescape")
    entries = []
    # Not `splitlines` or a bare `strip`, which act on characters that a password may hold.
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not line.strip() or line.lstrip().startswith(("#", "!")):
            continue
        if _NOT_TEXT.search(line):
            raise UsageError(f"{path}, line {number} is not UTF-8 text. Save the file as UTF-8.")
        if not _ENTRY.match(line):
            raise UsageError(f"{path}, line {number} is not 'key=value'.")
        entries.append("=".join(part.strip(" \t") for part in line.split("=", 1)))
    return parse_settings(entries)


def _usual_name(key: str) -> str:
    name = key.strip().removeprefix("conf.topic.").removeprefix("conf.")
    if name.endswith("_cb") or name == "log_level":
        return name
    name = name.replace("_", ".")
    return _ALIASES.get(name, name)
