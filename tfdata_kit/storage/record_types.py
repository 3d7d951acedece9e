"""The kinds of record."""

import enum


class PbType(enum.IntEnum):
    """A record's message type. PLAINTEXT stands for payloads that are passed on unread."""

    INSTANCE = 1
    EXAMPLEBATCH = 2
    EXAMPLE = 3
    PLAINTEXT = 4
    TF_EXAMPLE = 5

    def to_name(self) -> str:
        return self.name.lower()
