// A file that is mapped for reading. It stays readable if it is deleted or replaced.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "common/base.h"

namespace tdk {

class MappedFile {
 public:
  MappedFile(int descriptor, size_t size)
      : data_(static_cast<char*>(mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0))),
        size_(size) {
    if (data_ == MAP_FAILED) throw std::bad_alloc();
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() { munmap(data_, size_); }

  Bytes bytes() const { return {data_, size_}; }

  void ReadAhead(size_t start, size_t size) const {
    const size_t page = start - start % sysconf(_SC_PAGESIZE);
    madvise(data_ + page, start + size - page, MADV_WILLNEED);
  }

 private:
  char* data_;
  size_t size_;
};

}  // namespace tdk
