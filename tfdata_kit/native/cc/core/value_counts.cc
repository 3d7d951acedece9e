// Counts distinct values, in arrays that `native/value_counts.py` owns.
#include <algorithm>
#include <charconv>

#include "common/simd.h"
#include "core/text.h"

namespace tdk {
namespace {

// Most values are ids of at most 8 bytes, which are then compared without a look elsewhere.
struct Entry {
  uint64_t head;  // The first 8 bytes, after which come zeros.
  int64_t count;
  uint32_t size;
  uint32_t tail;  // The word at which the other bytes start.
};

struct Counts {
  Entry* entries;  // In the order in which they came.
  int64_t size;
  uint64_t* tails;
  int64_t tail_words;
  uint32_t* slots;  // An entry's number from 1, or 0. At most half are taken.
  int64_t slot_bits;

  Bytes TailOf(const Entry& entry) const {
    if (entry.size <= 8) return {};
    return {reinterpret_cast<const char*>(tails + entry.tail), entry.size - 8};
  }

  TDK_INLINE size_t Place(uint64_t head, size_t size, Bytes tail) const {
    const uint64_t key = head + size + (size > 8 ? HashBytes(tail) : 0);
    const uint64_t mixed = key * 0x9e3779b97f4a7c15;
    return (mixed ^ mixed >> 32) * 0xbf58476d1ce4e5b9 >> (64 - slot_bits);
  }
  TDK_INLINE size_t After(size_t place) const {
    return (place + 1) & ((size_t(1) << slot_bits) - 1);
  }

  char* Write(const Entry& entry, char* out) const {
    Store(out, entry.head);
    const Bytes tail = TailOf(entry);
    Copy(out + 8, tail.data(), tail.size());
    return out + entry.size;
  }
};

TDK_INLINE uint64_t HeadOf(Bytes value, const char* buffer_end) {
  const size_t size = std::min<size_t>(value.size(), 8);
  char padded[8] = {};
  const char* from = value.data();
  if (__builtin_expect(buffer_end - from < 8, 0)) Copy(padded, from, size), from = padded;
  return Load<uint64_t>(from) & ~(~uint64_t(0) << 4 * size << 4 * size);
}

// Values whose slots and entries are fetched from memory together.
constexpr int64_t kRun = 64;
constexpr int64_t kCachedEntries = 1 << 13;

struct Key {
  uint64_t head;
  uint32_t size, place;
  int32_t row;
};

TDK_INLINE Counts Add(Counts counts, const Text text, const bool* present, const int64_t* weights) {
  const int32_t* offsets = text.starts;
  const char* end = text.data + offsets[text.count];
  for (int64_t first = 0; first < text.count; first += kRun) {
    Key keys[kRun], *last = keys;
    for (int64_t row = first; row < std::min(first + kRun, text.count); ++row) {
      const Bytes value(text.data + offsets[row], uint32_t(offsets[row + 1] - offsets[row]));
      const uint64_t head = HeadOf(value, end);
      const uint32_t place = counts.Place(head, value.size(),
                                          {value.data() + std::min<size_t>(value.size(), 8),
                                           value.size() - std::min<size_t>(value.size(), 8)});
      __builtin_prefetch(counts.slots + place);
      *last = {head, uint32_t(value.size()), place, int32_t(row)};
      last += !present || present[row];
    }
    for (const Key* key = keys; counts.size > kCachedEntries && key < last; ++key) {
      const uint32_t slot = counts.slots[key->place];
      __builtin_prefetch(counts.entries + slot - (slot > 0));
    }
    for (const Key* key = keys; key < last; ++key) {
      const auto tail = [&] { return Bytes(text.data + offsets[key->row] + 8, key->size - 8); };
      const int64_t weight = weights ? weights[key->row] : 1;
      for (size_t place = key->place;; place = counts.After(place)) {
        if (!counts.slots[place]) {
          counts.entries[counts.size] = {key->head, weight, key->size, uint32_t(counts.tail_words)};
          counts.slots[place] = ++counts.size;
          if (key->size > 8) {
            std::memcpy(counts.tails + counts.tail_words, tail().data(), key->size - 8);
            counts.tail_words += (key->size - 1) / 8;
          }
          break;
        }
        Entry& entry = counts.entries[counts.slots[place] - 1];
        if (entry.head == key->head && entry.size == key->size &&
            (key->size <= 8 || counts.TailOf(entry) == tail())) {
          entry.count += weight;
          break;
        }
      }
    }
  }
  return counts;
}

}  // namespace

// Adds those of an Arrow array's values that are `present`, `weights` times each. Either may be
// null. There must be room for all as new ones.
TDK_EXPORT int64_t tdk_counts_add(Counts* state, const Text* values, const bool* present,
                                  const int64_t* weights) {
  *state = OnBestCpu([=]() TDK_INLINE_LAMBDA { return Add(*state, *values, present, weights); });
  return state->size;
}

// Fills slots that are all 0.
TDK_EXPORT int64_t tdk_counts_index(const Counts* state) {
  const Counts counts = *state;
  for (int64_t first = 0; first < counts.size; first += kRun) {
    const int64_t size = std::min(kRun, counts.size - first);
    size_t places[kRun];
    for (int64_t i = 0; i < size; ++i) {
      const Entry& entry = counts.entries[first + i];
      places[i] = counts.Place(entry.head, entry.size, counts.TailOf(entry));
      __builtin_prefetch(counts.slots + places[i]);
    }
    for (int64_t i = 0; i < size; ++i) {
      while (counts.slots[places[i]]) places[i] = counts.After(places[i]);
      counts.slots[places[i]] = first + i + 1;
    }
  }
  return counts.size;
}

// By falling count, then by rising value. The slots are wrong afterwards.
TDK_EXPORT int64_t tdk_counts_sort(const Counts* state, int64_t are_integers) {
  const Counts counts = *state;
  std::sort(counts.entries, counts.entries + counts.size, [=](const Entry& a, const Entry& b) {
    if (a.count != b.count) return a.count > b.count;
    if (are_integers) return int64_t(a.head) < int64_t(b.head);
    if (a.head != b.head) return __builtin_bswap64(a.head) < __builtin_bswap64(b.head);
    return std::pair(counts.TailOf(a), a.size) < std::pair(counts.TailOf(b), b.size);
  });
  return counts.size;
}

// Copies the values of some entries end to end. `out` needs 8 bytes more than they take.
TDK_EXPORT int64_t tdk_counts_values(const Counts* state, int64_t first, int64_t count, char* out) {
  for (int64_t i = first; i < first + count; ++i) out = state->Write(state->entries[i], out);
  return count;
}

// Writes `["value", count], ` for some entries, in at most 48 bytes each besides the values' own,
// and returns the size. Gives up with 0 at a value for which JSON has an escape.
TDK_EXPORT int64_t tdk_counts_json(const Counts* state, int64_t first, int64_t count,
                                   int64_t are_integers, char* out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  char* at = out;
  for (int64_t i = first; i < first + count; ++i) {
    const Entry& entry = state->entries[i];
    *at++ = '[';
    if (are_integers) {
      at = std::to_chars(at, at + 20, int64_t(entry.head)).ptr;
    } else {
      *at++ = '"';
      at = state->Write(entry, at);
      if (!std::all_of(at - entry.size, at, is_plain)) return 0;
      *at++ = '"';
    }
    at = Copy(at, ", ", 2);
    at = Copy(std::to_chars(at, at + 20, entry.count).ptr, "], ", 3);
  }
  return at - out;
}

}  // namespace tdk
