// Loops over text cells. `native/text.py` is the Python side.
#include "core/text.h"

#include <algorithm>

namespace tdk {

// Copies the cells end to end, and notes their borders. `size` is that of their buffer. `out` needs
// 16 bytes more than that, which is enough for cells that do not overlap; else this returns -1.
TDK_EXPORT int64_t tdk_text_join(const Text* cells, int64_t size, int32_t* offsets, char* out) {
  const Text text = *cells;  // A copy, which the stores cannot alias.
  int64_t at = offsets[0] = 0;
  for (int64_t i = 0; i < text.count; ++i) {
    const Bytes cell = text[i];
    const int64_t end = offsets[i + 1] = at + cell.size();
    if (end > size) return -1;
    if (cell.data() - text.data + 16 <= size) {
      CopyOver(out + at, cell.data(), cell.size());
    } else {
      std::memcpy(out + at, cell.data(), cell.size());
    }
    at = end;
  }
  return at;
}

// The same for the cells at `indices`, with empty ones where not `present`. With null `out` it only
// notes the borders. Returns -1 if an index is out of range, or the cells take over 2 GiB.
TDK_EXPORT int64_t tdk_text_gather(const Text* cells, int64_t size, const int32_t* indices,
                                   const bool* present, int64_t count, int32_t* offsets,
                                   char* out) {
  const Text text = *cells;
  for (int64_t i = 0, at = offsets[0] = 0; !out && i < count; ++i) {
    const uint32_t mask = -uint32_t(present[i]), index = indices[i] & mask;
    if (index >= text.count || (at += text[index].size() & mask) > INT32_MAX) return -1;
    offsets[i + 1] = at;
  }
  for (int64_t i = 0; out && i < count; ++i) {
    const char* from = text[indices[i] & -uint32_t(present[i])].data();
    const size_t length = offsets[i + 1] - offsets[i];
    if (from - text.data + 16 <= size) {
      CopyOver(out + offsets[i], from, length);
    } else {
      Copy(out + offsets[i], from, length);
    }
  }
  return offsets[count];
}

// Sets `found[i]` where cell i is `token`, and returns how many are.
TDK_EXPORT int64_t tdk_text_find(const Text* text, const char* token, int64_t size, bool* found) {
  int64_t count = 0;
  for (int64_t i = 0; i < text->count; ++i) {
    if ((*text)[i] == Bytes(token, size)) found[i] = true, ++count;
  }
  return count;
}

// Cuts each cell into items and returns their number. With null `spans` it only counts.
TDK_EXPORT int64_t tdk_text_split(const Text* text, const char* separator, int64_t size,
                                  const bool* present, int64_t* splits, int32_t* spans) {
  int64_t count = 0;
  for (int64_t i = 0; i < text->count; ++i) {
    splits[i] = count;
    if (!present[i]) continue;
    const Bytes cell = (*text)[i];
    for (size_t from = 0, to; from <= cell.size(); from = to + size, ++count) {
      to = std::min(cell.find(Bytes(separator, size), from), cell.size());
      if (!spans) continue;
      const Bytes item = Trim(cell.substr(from, to - from));
      spans[2 * count] = int32_t(item.data() - text->data);
      spans[2 * count + 1] = int32_t(item.data() + item.size() - text->data);
    }
  }
  return splits[text->count] = count;
}

TDK_EXPORT int64_t tdk_text_hash(const Text* text, uint64_t* hashes) {
  for (int64_t i = 0; i < text->count; ++i) hashes[i] = HashBytes((*text)[i]);
  return text->count;
}

}  // namespace tdk
