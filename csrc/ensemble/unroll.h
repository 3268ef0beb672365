// Loops whose index is a constant, so that arrays stay in registers.
#pragma once

#include <utility>

#include "cuda/portable.h"

#define RFOLD_LAMBDA RFOLD_INLINE_LAMBDA

namespace rfold::ensemble {

template <class Body, int... index>
RFOLD_KERNEL_CODE void unroll(Body& body, std::integer_sequence<int, index...>) {
  (body(std::integral_constant<int, index>{}), ...);
}

// body(std::integral_constant<int, 0>) ... body(<count - 1>)
template <int count, class Body>
RFOLD_KERNEL_CODE void unroll(Body&& body) {
  unroll(body, std::make_integer_sequence<int, count>{});
}

}  // namespace rfold::ensemble
