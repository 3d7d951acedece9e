"""What an object store's client is told: `storage_options=` first, then the `AWS_*` variables."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from tfdata_kit.errors import UsageError
from tfdata_kit.io.uris import is_secret

# An option that only sets a path's tag apart from all others.
NONCE = "nonce"
_VARIABLES = {
    "AWS_ACCESS_KEY_ID": "access_key_id",
    "AWS_SECRET_ACCESS_KEY": "secret_access_key",
    "AWS_SESSION_TOKEN": "session_token",
    "AWS_DEFAULT_REGION": "region",
    "AWS_REGION": "region",
    "AWS_ENDPOINT": "endpoint",
    "AWS_ENDPOINT_URL": "endpoint",
    "AWS_ENDPOINT_URL_S3": "endpoint",
}
# As pandas, boto3 and Arrow call them.
_S3_ALIASES = {
    "key": "access_key_id",
    "access_key": "access_key_id",
    "secret": "secret_access_key",
    "secret_key": "secret_access_key",
    "token": "session_token",
    "endpoint_url": "endpoint",
    "endpoint_override": "endpoint",
    "region_name": "region",
    "anon": "skip_signature",
    "anonymous": "skip_signature",
}
_CREDENTIALS = ("access_key_id", "secret_access_key", "session_token")
_OF_HTTP = (
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "proxy_url",
    "root_certificate",
    "timeout",
)


class Settings(NamedTuple):
    """The keywords of `obstore.store.from_url`."""

    config: dict[str, Any]
    client_options: dict[str, Any]
    retry_config: dict[str, Any] | None

    def scrubbed(self, text: str) -> str:
        """A store's replies may quote the request, with its keys."""
        for name, value in (self.config | self.client_options).items():
            if (is_secret(name) or name == "proxy_url") and isinstance(value, str) and value:
                text = text.replace(value, "***")
        return text


def s3_options(given: Mapping[str, Any]) -> dict[str, Any]:
    """With those of the environment, under one name each."""
    options = {name: value for v, name in _VARIABLES.items() if (value := os.environ.get(v))}
    own = {}
    for name, value in {**given, **given.get("client_kwargs", {})}.items():
        if name != "client_kwargs" and value is not None:
            name = name.lower().removeprefix("aws_")
            own[_S3_ALIASES.get(name, name)] = value
    if own.keys() & _CREDENTIALS:  # One account's token does not go with another's keys.
        options = {name: value for name, value in options.items() if name not in _CREDENTIALS}
    return options | own


def settings_of(is_s3: bool, given: Mapping[str, Any]) -> Settings:
    config = s3_options(given) if is_s3 else dict(given)
    config.pop(NONCE, None)
    for name in config.keys() & (*_CREDENTIALS, "region", "endpoint"):
        # A secret that was read from a file ends in a line break, on which obstore would panic.
        config[name] = str(config[name]).strip()
        if not (config[name].isascii() and config[name].isprintable()):
            raise UsageError(f"The store's {name} has a character that none can have. Check it.")
    http = {name: config.pop(name) for name in _OF_HTTP if name in config}
    if str(config.get("endpoint")).startswith("http://"):
        http.setdefault("allow_http", True)
    retries = config.pop("max_retries", None)
    return Settings(config, http, None if retries is None else {"max_retries": int(retries)})
