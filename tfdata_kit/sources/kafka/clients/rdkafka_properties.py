"""The names of librdkafka's settings, which confluent-kafka does not list."""

import ctypes
import re

from confluent_kafka import cimpl


def property_names() -> list[str]:
    """Empty if librdkafka's functions are hidden."""
    table = ctypes.create_string_buffer(1 << 20)
    try:
        show, libc = ctypes.CDLL(cimpl.__file__).rd_kafka_conf_properties_show, ctypes.CDLL(None)
        libc.fmemopen.restype = ctypes.c_void_p
    except (AttributeError, OSError):
        return []
    if file := ctypes.c_void_p(libc.fmemopen(table, ctypes.c_size_t(len(table)), b"w")):
        show(file)
        libc.fclose(file)
    return re.findall(r"^([a-z][\w.]+) +\|", table.value.decode(errors="replace"), re.MULTILINE)
