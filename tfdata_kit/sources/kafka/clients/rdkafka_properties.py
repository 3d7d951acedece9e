"""The names of librdkafka's settings, which confluent-kafka does not list."""

import ctypes
import re


def property_names(extension: str) -> list[str]:
    """Empty if librdkafka cannot be reached through the `extension` that links it."""
    table = ctypes.create_string_buffer(1 << 20)
    try:
        show, libc = ctypes.CDLL(extension).rd_kafka_conf_properties_show, ctypes.CDLL(None)
        libc.fmemopen.restype = ctypes.c_void_p
    except (AttributeError, OSError):
        return []
    if file := ctypes.c_void_p(libc.fmemopen(table, ctypes.c_size_t(len(table)), b"w")):
        show(file)
        libc.fclose(file)
    return re.findall(r"^([a-z][\w.]+) +\|", table.value.decode(errors="replace"), re.MULTILINE)
