// Uninitialised memory that grows on demand and is reused from call to call.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <new>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#elif !defined(ASAN_POISON_MEMORY_REGION)
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace rfold {

// Under AddressSanitizer a buffer is handed out poisoned. Its user unpoisons each array that it
// places there and leaves this gap after it, so that an overrun into the next one is caught.
#ifdef __SANITIZE_ADDRESS__
inline constexpr std::size_t kRedZone = 256;
#else
inline constexpr std::size_t kRedZone = 0;
#endif

class Buffer {
 public:
  // At least `bytes`, aligned to a cache line. What it held before is lost.
  std::byte* hold(std::size_t bytes) {
    if (bytes > size_) grow(bytes);
    ASAN_POISON_MEMORY_REGION(memory_.get(), size_);
    return memory_.get();
  }
  std::size_t size() const { return size_; }

 private:
  void grow(std::size_t bytes) {
    constexpr std::size_t kHugePage = 2 << 20;
    const std::size_t alignment = bytes > kHugePage / 4 ? kHugePage : 4096;
    bytes = (bytes + alignment - 1) / alignment * alignment;
    *this = {};
    memory_.reset(static_cast<std::byte*>(std::aligned_alloc(alignment, bytes)));
    if (!memory_) throw std::bad_alloc();
    size_ = bytes;
#ifdef MADV_HUGEPAGE
    // Fewer page faults and TLB misses.
    if (alignment == kHugePage) madvise(memory_.get(), bytes, MADV_HUGEPAGE);
#endif
  }

  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  std::unique_ptr<std::byte, Free> memory_;
  std::size_t size_ = 0;
};

}  // namespace rfold
