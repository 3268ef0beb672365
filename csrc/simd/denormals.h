// Denormal numbers are up to a hundred times slower on x86, and too small to matter here.
#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace rfold::RFOLD_LEVEL {

// Treats denormals as zero on this thread, and restores the caller's mode afterwards.
class FlushDenormals {
#if defined(__x86_64__)
 public:
  FlushDenormals() { _mm_setcsr(saved_ | kFlushToZero | kDenormalsAreZero); }
  ~FlushDenormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;
  const unsigned saved_ = _mm_getcsr();
#else
 public:
  FlushDenormals() {}
#endif
};

}  // namespace rfold::RFOLD_LEVEL
