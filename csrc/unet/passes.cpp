#include "unet/passes.h"

#include "simd/vec.h"

namespace rfold::RFOLD_LEVEL {
namespace {

using Floats = Vec<float>;
using Bits = Vec<std::uint32_t>;
using Bf16 = std::uint16_t;
typedef Bf16 Halves __attribute__((vector_size(kVectorBytes / 2), aligned(alignof(Bf16))));

RFOLD_INLINE Floats read(const float* from) { return load(from); }
RFOLD_INLINE void write(float* to, Floats value) { store(to, value); }

RFOLD_INLINE Floats read(const Bf16* from) {
  return (Floats)(__builtin_convertvector(*reinterpret_cast<const Halves*>(from), Bits) << 16);
}

RFOLD_INLINE void write(Bf16* to, Floats value) {
  const Bits bits = (Bits)value;
  const Bits nearest_even = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
  *reinterpret_cast<Halves*>(to) = __builtin_convertvector(nearest_even, Halves);
}

// Calls visit(T{}, channel, begin, end) for each vector of channels in each tile of pixels; that
// vector lies at begin, begin + channels, ... A tile stays in the first cache, and is short enough
// for fp32 sums.
template <class Visit>
RFOLD_INLINE void for_each_strip(Slab slab, Visit visit) {
  const std::size_t size = slab.pixels * slab.channels;
  const std::size_t tile = (1024 / slab.channels + 8) * slab.channels;
  for (std::size_t start = 0; start < size; start += tile) {
    const std::size_t end = min(start + tile, size);
    for (std::size_t channel = 0; channel < slab.channels; channel += kLanes<float>) {
      if (slab.bf16) {
        visit(Bf16{}, channel, start + channel, end);
      } else {
        visit(float{}, channel, start + channel, end);
      }
    }
  }
}

RFOLD_INLINE Activation<Floats> lanes_of(Affine affine, std::size_t channel) {
  return {load(affine.centre + channel), load(affine.scale + channel), load(affine.bias + channel)};
}

RFOLD_INLINE void add(float* total, Floats part) { store(total, load(total) + part); }

}  // namespace

void sum_moments(Slab slab, const float* centres, float* first, float* second) {
  for_each_strip(slab, [=]<class T>(T, std::size_t channel, std::size_t at, std::size_t end) {
    const Floats centre = load(centres + channel);
    Floats sum{}, squares{};
    for (; at < end; at += slab.channels) {
      const Floats deviation = read(static_cast<const T*>(slab.input) + at) - centre;
      sum += deviation;
      squares += deviation * deviation;
    }
    add(first + channel, sum);
    add(second + channel, squares);
  });
}

void write_activations(Slab slab, Affine affine) {
  for_each_strip(slab, [=]<class T>(T, std::size_t channel, std::size_t at, std::size_t end) {
    const auto lanes = lanes_of(affine, channel);
    for (; at < end; at += slab.channels) {
      const Floats deviation = read(static_cast<const T*>(slab.input) + at) - lanes.centre;
      write(static_cast<T*>(slab.output) + at, lanes(deviation));
    }
  });
}

void sum_gradients(Slab slab, Affine affine, float* first, float* second) {
  for_each_strip(slab, [=]<class T>(T, std::size_t channel, std::size_t at, std::size_t end) {
    const auto lanes = lanes_of(affine, channel);
    Floats sum{}, products{};
    for (; at < end; at += slab.channels) {
      const Floats deviation = read(static_cast<const T*>(slab.input) + at) - lanes.centre;
      const Floats passed =
          lanes.passed(deviation, read(static_cast<const T*>(slab.gradient) + at));
      sum += passed;
      products += passed * deviation;
    }
    add(first + channel, sum);
    add(second + channel, products);
  });
}

void write_gradients(Slab slab, Affine affine, const float* slopes, const float* offsets) {
  for_each_strip(slab, [=]<class T>(T, std::size_t channel, std::size_t at, std::size_t end) {
    const auto lanes = lanes_of(affine, channel);
    const Floats slope = load(slopes + channel), offset = load(offsets + channel);
    for (; at < end; at += slab.channels) {
      const Floats deviation = read(static_cast<const T*>(slab.input) + at) - lanes.centre;
      const Floats gradient = read(static_cast<const T*>(slab.gradient) + at);
      write(static_cast<T*>(slab.output) + at,
            lanes.input_gradient(deviation, gradient, slope, offset));
    }
  });
}

}  // namespace rfold::RFOLD_LEVEL
