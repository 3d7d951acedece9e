#pragma once

#include "common/base.h"

namespace tdk {

// The checksum of a TFRecord: CRC32C, rotated and offset.
uint32_t MaskedCrc32c(const char* data, size_t size);

}  // namespace tdk
