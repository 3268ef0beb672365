// The learned weights of the ensemble model. docs/ensemble.md defines the model.
#pragma once

#include <cmath>
#include <cstddef>
#include <iterator>

namespace rfold::ensemble {

// What a pair (i, j) does in a structure. The order lets each table below cover a range of roles.
enum Role : int {
  kPair,           // any pair
  kHairpin,        // closes a hairpin
  kMultiClose,     // closes a multiloop
  kExterior,       // lies in the exterior loop
  kBranch,         // is a branch of a multiloop
  kInteriorClose,  // closes a bulge or interior loop
  kInteriorInner,  // is the inner pair of one
  kStack,          // continues the helix with (i+1, j-1)
  kBulgeLeft,      // ... with (i+2, j-1)
  kBulgeRight,     // ... with (i+1, j-2)
  kMismatch,       // ... with (i+2, j-2)
  kRoles,
};
inline constexpr int kSpanRoles = kInteriorClose + 1;
inline constexpr int kFlankRoles = kStack + 1;

// Which of its neighbours a role sees of j. It sees i and two neighbours, outward only if j's is.
enum View : int { kInward, kOutward, kSkipping, kViews };

constexpr View view_of(int role) {
  if (role == kExterior || role == kBranch || role == kInteriorInner) return kOutward;
  return role == kBulgeRight ? kSkipping : kInward;
}

inline constexpr int kOtherBase = 4;
inline constexpr int kMinSpan = 4;  // the least j - i
inline constexpr int kSpans = 640;  // longer spans weigh as the last of these
inline constexpr int kSide = 6;     // interior loops with both sides shorter have their own weight
inline constexpr int kChoices = 8;  // given base i, j is one of two bases, with four neighbours
inline constexpr int kFeatures = 2 * kFlankRoles;        // a base as i in each role, then as j
inline constexpr int kWindowStarts[] = {-4, -2, -1, 1};  // of the 4-mers that describe a base
inline constexpr int kWindows = std::size(kWindowStarts);
inline constexpr int kContextReach = 4;  // no weight looks further from a pair's bases

constexpr bool can_pair(int a, int b) { return a < 4 && b < 4 && (a + b == 3 || a + b == 5); }
// Smaller loops continue the helix instead.
constexpr bool is_tabled_loop(int left, int right) { return left > 1 || right > 1; }

// Holds log-weights, weights or expected counts.
template <class T>
struct alignas(64) Parameters {
  T window[kWindows][256][kFeatures];
  T context[64][kRoles - 1][kChoices];  // by the 3-mer at i, the role less one, and j's view
  T hairpin[1024][kChoices];            // by the 5-mer at i and the loop's size, from 3
  T span[kSpanRoles][kSpans];
  T loop[kSide][kSide];  // by the unpaired bases on the 5' and the 3' side
  T loose_base;          // an unpaired base in a multiloop or an open-ended interior loop
  T open_ended;          // an interior loop of any size, around one branch

  static constexpr std::size_t size() { return sizeof(Parameters) / sizeof(T); }
  T* data() { return reinterpret_cast<T*>(this); }
  const T* data() const { return reinterpret_cast<const T*>(this); }
};

template <class T>
struct Weights : Parameters<T> {
  // The most columns that one run of vector loads covers.
  static constexpr int kOverhang = 128;
  static constexpr int kPaddedSpans = kOverhang + kSpans + kOverhang;
  T padded_span[kSpanRoles][kPaddedSpans];

  explicit Weights(const float* log_weights) {
    for (std::size_t at = 0; at < this->size(); ++at)
      this->data()[at] = std::exp(T(log_weights[at]));
    for (int role = 0; role < kSpanRoles; ++role) {
      for (int span = -kOverhang; span < kSpans + kOverhang; ++span) {
        padded_span[role][kOverhang + span] =
            span < kMinSpan ? 0 : this->span[role][span < kSpans ? span : kSpans - 1];
      }
    }
  }
};

}  // namespace rfold::ensemble
