"""Fetches a store's blocks before the calls that need them, so that no core waits for a reply."""

import collections
import secrets
import threading
from concurrent.futures import Future

from tfdata_kit.catalog.manifest import Block
from tfdata_kit.catalog.shards import fetch_block
from tfdata_kit.io import requests

# A worker of the tf.data service gets other blocks next, so only this process fetches ahead.
PROCESS = secrets.token_hex(8)
BLOCKS_AHEAD = 48
_MOST_HELD = 256

_lock = threading.Lock()
_held: collections.OrderedDict[tuple[str, Block], Future[bytes]] = collections.OrderedDict()
_given: collections.deque[tuple[str, Block]] = collections.deque(maxlen=2 * BLOCKS_AHEAD)
# A call that ends inside a block shares it with the next.
_shared: collections.deque[tuple[tuple[str, Block], Future[bytes]]] = collections.deque(maxlen=4)


def fetch(now: list[tuple[str, Block]], soon: list[tuple[str, Block]]) -> list[Future[bytes]]:
    """Begins a request for each path and block that has none, and returns those of `now`."""
    with _lock:
        futures, shared = [], dict(_shared)
        for place in now:
            future = _held.pop(place, None) or shared.get(place)
            has_failed = future and future.done() and future.exception()
            futures.append(future if future and not has_failed else _request(place))
        _given.extend(now)
        _shared.extend([(now[-1], futures[-1])] if soon else [])
        # Calls run side by side, so a later one may have taken its blocks already.
        taken = set(_given)
        for place in soon:
            if place not in _held and place not in taken:
                _held[place] = _request(place)
        while len(_held) > _MOST_HELD:  # Of passes that were left unfinished.
            _held.popitem(last=False)[1].cancel()
    return futures


def _request(place: tuple[str, Block]) -> Future[bytes]:
    return requests.pool().submit(fetch_block, *place)
