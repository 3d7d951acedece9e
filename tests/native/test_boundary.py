"""What the native code does where the machine or its library falls short."""

import subprocess

from tests.support import ROOT, run_python

READER = """
#include <iostream>
#include "common/decimal.h"
int main() {
  for (std::string line; std::getline(std::cin, line);) {
    if (double value; tdk::ReadDouble(line, value)) std::cout << std::hexfloat << value;
    std::cout << "\\n";
  }
}
"""
NUMBERS = ["0.1", "-0", "17976931348623157e292", "49e-325", "9007199254740993e0", "-inf", "1E5"]
OTHERS = ["", " 1", "+1", "1 ", "0x10", "1,5", "1e", "1e999", "1e-999", "one"]


def test_doubles_are_read_without_from_chars(tmp_path):
    flags = ["-std=c++17", "-DTDK_WITHOUT_FROM_CHARS", "-I", ROOT / "tfdata_kit/native/cc"]
    command = ["c++", *flags, "-x", "c++", "-", "-o", tmp_path / "reader"]
    subprocess.run(command, input=READER, text=True, check=True)
    texts = "\n".join([*NUMBERS, *OTHERS, ""])
    lines = subprocess.check_output(tmp_path / "reader", input=texts, text=True).splitlines()
    expected = [float(text).hex() for text in NUMBERS] + [""] * len(OTHERS)
    assert [line and float.fromhex(line).hex() for line in lines] == expected


def test_running_out_of_memory_is_an_error_and_no_abort():
    code = """
import resource
from tfdata_kit.native.feature_stats import FeatureStats
from tfdata_kit.native.records import Records
from tfdata_kit.formats.messages.tf_example_pb2 import Example

example = Example()
for name in range(300):  # Each takes 4 MB of moments.
    example.features.feature[str(name)].int64_list.value.extend([1] * 65_536)
records, feature_stats = Records.of([example.SerializeToString()]), FeatureStats(5)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20),) * 2)
try:
    feature_stats.add(records)
except MemoryError as error:
    print(error)
"""
    assert run_python("-c", code).stdout == b"tdk_feature_stats_add ran out of memory.\n"
