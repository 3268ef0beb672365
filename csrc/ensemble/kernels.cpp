#include "ensemble/kernels.h"

#include "ensemble/accessibility.h"
#include "ensemble/encoder.h"
#include "ensemble/inside.h"
#include "ensemble/outside.h"
#include "ensemble/summary.h"

namespace rfold::RFOLD_LEVEL {

template <class T>
const Kernels<T>& ensemble_kernels() {
  static constexpr Kernels<T> kernels{
      footprint<T>(),
      [](Chart<T>& chart) {
        std::int32_t rank[4] = {};
        encode_bases(chart, {0, chart.length}, rank);
        encode_end(chart, rank);
        for (int code = 0; code < 4; ++code)
          std::fill_n(chart.mates[code] + rank[code], kMatesAtOnce, chart.padded);
      },
      [](Chart<T>& chart, bool rescale) {
        return chart.keep ? Inside<T, true>(chart, rescale).run()
                          : Inside<T, false>(chart, rescale).run();
      },
      [](Chart<T>& chart) {
        return chart.keep ? Outside<T, true>(chart).run() : Outside<T, false>(chart).run();
      },
      summarise<T>,
      sum_windows<T>,
      [](const Chart<T>& chart, int size, float* result) {
        Accessibility<T>(chart, size).run(result);
      },
  };
  return kernels;
}

template const Kernels<float>& ensemble_kernels();
template const Kernels<double>& ensemble_kernels();

}  // namespace rfold::RFOLD_LEVEL
