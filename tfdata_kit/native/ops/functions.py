"""The functions of `libtdk_ops`. `cc/ops` explains each, and a test compares the types."""

from tfdata_kit.native.library import Bytes, Handle, Int64s, exported_by

_native = exported_by("ops")


@_native
def state_hold(id: int) -> int: ...
@_native
def state_release(state: Handle) -> int: ...
@_native
def state_counts(state: Handle, counts: Int64s) -> int: ...
@_native
def state_tallies(state: Handle, tallies: Int64s, capacity: int) -> int: ...
@_native
def cache_map(state: Handle, descriptor: int, size: int) -> int: ...
@_native
def pool_version(state: Handle) -> int: ...
@_native
def pool_save(state: Handle, size: Int64s) -> int: ...
@_native
def pool_restore(
    state: Handle, limits: Bytes, limits_size: int, items: Bytes, size: int, replaces: int
) -> int: ...
@_native
def string_take(string: Handle, out: Bytes) -> int: ...
@_native
def misfit(
    config: Bytes,
    config_size: int,
    records: Int64s,
    sizes: Int64s,
    count: int,
    text: Bytes,
    capacity: int,
) -> int: ...
@_native
def python_open(callback: Handle) -> int: ...
@_native
def python_close() -> int: ...
@_native
def python_interrupts() -> int: ...
@_native
def python_dropped_token() -> int: ...
@_native
def python_string(request: Handle, index: int, data: Int64s) -> int: ...
@_native
def python_reply(
    request: Handle,
    records: Int64s,
    sizes: Int64s,
    count: int,
    bundle_size: int,
    state: Int64s,
    state_size: int,
) -> int: ...
@_native
def python_fail(request: Handle, code: int, message: Bytes) -> int: ...
