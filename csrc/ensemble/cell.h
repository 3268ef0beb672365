// The model's arithmetic at the pairs (i, j...): a vector of them on the CPU, one on the GPU.
// The passes differ only in how they bring a cell its neighbours' values.
#pragma once

#include "ensemble/chart.h"
#include "ensemble/unroll.h"

#if defined(__CUDACC__) || defined(RFOLD_EMULATE_CUDA)
#include "ensemble/cuda_lanes.h"
#else
#include "ensemble/lanes.h"
#endif

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

// Scaled values past this, or below its inverse, mean that others have left the type's range.
template <class T>
inline constexpr T kSafeRange = sizeof(T) == 4 ? 1e28 : 1e290;

template <class T>
RFOLD_KERNEL_CODE bool is_safe(T value) {
  return value < kSafeRange<T> && value > 1 / kSafeRange<T>;
}

// Of the scale that brings a suffix's partition function back to about 1.
template <class T>
RFOLD_KERNEL_CODE int exponent_for(T suffix) {
  return is_safe(suffix) ? -std::ilogb(suffix) : 0;
}

// Row i's weights, for the vectors from column `first` on, within one panel.
template <class T>
class Row {
 public:
  RFOLD_KERNEL_CODE Row(const Chart<T>& chart, int i, int first) : i_(i), span_(chart.span) {
    const Weights<T>& weights = *chart.weights;
    const Base& base = chart.bases[i];
    const T* features = chart.features[i];
    unroll<kRoles - 1>([&](auto table) RFOLD_LAMBDA {
      constexpr int role = table + 1;
      const int mer = view_of(role) == kOutward ? base.outward : base.inward;
      context_[table].set(weights.context[mer][table], role < kFlankRoles ? features[role] : 1);
    });
    hairpin_.set(weights.hairpin[base.hairpin], 1);
    spans_ = weights.padded_span[0] + Weights<T>::kOverhang;
    origin_ = std::max(i, first - kSpans);
    code_ = base.code & 3;
    opens_ = base.code == kOtherBase ? 0 : features[kPair] * chart.scale[i];
    if (chart.evidence) {
      const Evidence& evidence = chart.evidence[i];
      if (const int j = evidence.partner; j > i && can_pair(base.code, chart.bases[j].code)) {
        partner_span_ = j - i;
        partner_weight_ = opens_ * evidence.partner_weight * chart.scale[j];
      }
      opens_ *= evidence.opens;
    }
  }

  RFOLD_KERNEL_CODE Indices<T> spans(int j) const { return iota<IntFor<T>>() + (j - i_); }

  // `column` has j's `pairable`, `flank` and `choice`.
  template <Role role>
  RFOLD_KERNEL_CODE Vec<T> weight(const auto& column, int j) const {
    Vec<T> weight;
    if constexpr (role == kPair) {
      weight = spans(j) == partner_span_ ? column.flank[kPair] * partner_weight_
                                         : column.pairable[code_] * opens_;
      weight = spans(j) <= span_ ? weight : 0;
    } else {
      weight = context_[role - 1][column.choice[view_of(role)]];
      if constexpr (role < kFlankRoles) weight *= column.flank[role];
    }
    if constexpr (role == kHairpin) {
      const Indices<T> size = min(spans(j) - kMinSpan, splat<IntFor<T>>(kChoices - 1));
      weight *= hairpin_[size & (kChoices - 1)];
    }
    if constexpr (role < kSpanRoles) {
      weight *= load(spans_ + role * Weights<T>::kPaddedSpans + (j - origin_));
    }
    return weight;
  }

 private:
  Choices<T> context_[kRoles - 1];
  Choices<T> hairpin_;
  const T* spans_;
  int i_, span_, origin_, code_;
  int partner_span_ = 0;
  T opens_, partner_weight_ = 0;
};

template <Role which>
using As = std::integral_constant<Role, which>;

// What the rows done so far leave to the next one, in one vector of columns.
template <class T>
struct Recent {
  Vec<T> interior[kSide];  // the interior loops' other pair, 1, 2, ... rows away
  Vec<T> pair[2];          // the next pair of a helix, 1 and 2 rows away
  Vec<T> one, two;         // one branch, and two or more
  Vec<T> extra;            // inside: a hairpin's unpaired bases; outside: the sum over prefixes
};

// What passes between a pair and its filling, by the kind of filling: inside values on their way
// out, or outside values on their way in.
template <class T>
struct Fillings {
  Vec<T> stack, bulge_left, bulge_right, mismatch, multi, interior;
};

// One column's share of the interior loops with `right` unpaired bases on the row's side.
// `adjacent` joins the loops that have none. It is the same in both passes.
template <int right, class T>
RFOLD_KERNEL_CODE Vec<T> interior_term(const T (&loop)[kSide][kSide], const Vec<T> (&rows)[kSide],
                                       Vec<T> adjacent) {
  Vec<T> sum = right == 0 ? adjacent : rows[kSide - 1] * loop[kSide - 1][right];
  unroll<right == 0 ? kSide : kSide - 1>([&](auto back) RFOLD_LAMBDA {
    constexpr int left = (right == 0 ? kSide - 1 : kSide - 2) - back;
    if constexpr (is_tabled_loop(left, right)) sum += rows[left] * loop[left][right];
  });
  return sum;
}

// Makes room for a new row, past a base whose unpaired weight is `skip`.
template <class T>
RFOLD_KERNEL_CODE void age_rows(Vec<T> (&rows)[kSide], T skip) {
  unroll<kSide - 1>([&](auto step)
                        RFOLD_LAMBDA { rows[kSide - 1 - step] = rows[kSide - 2 - step] * skip; });
}

// The unpaired weights that a row's inside values need: of i, of i + 1, and of the least hairpin.
template <class T>
struct RowSkips {
  T own, next, least_hairpin;

  RFOLD_KERNEL_CODE explicit RowSkips(const T* skips)
      : own(skips[0]), next(skips[1]), least_hairpin(skips[1] * skips[2] * skips[3]) {}
};

template <class T>
struct InsideCell {
  Vec<T> paired, hairpin, exterior, branch;
};

template <class T>
RFOLD_KERNEL_CODE InsideCell<T> inside_cell(const Row<T>& row, RowSkips<T> skips,
                                            const auto& column, int j, const Fillings<T>& inner,
                                            Recent<T>& below) {
  const auto weight = [&](auto role)
                          RFOLD_LAMBDA { return row.template weight<role.value>(column, j); };
  below.extra = row.spans(j) == kMinSpan ? splat(skips.least_hairpin) : below.extra * skips.next;
  const Vec<T> hairpin = weight(As<kHairpin>{}) * below.extra;
  const Vec<T> continued =
      weight(As<kStack>{}) * inner.stack + weight(As<kBulgeLeft>{}) * inner.bulge_left +
      weight(As<kBulgeRight>{}) * inner.bulge_right + weight(As<kMismatch>{}) * inner.mismatch;
  const Vec<T> loops = hairpin + weight(As<kMultiClose>{}) * inner.multi +
                       weight(As<kInteriorClose>{}) * inner.interior;
  const Vec<T> paired = weight(As<kPair>{}) * (continued + loops);
  const Vec<T> exterior = paired * weight(As<kExterior>{});
  below.interior[0] = paired * weight(As<kInteriorInner>{});
  below.pair[1] = below.pair[0] * skips.own;
  below.pair[0] = paired;
  return {paired, hairpin, exterior, paired * weight(As<kBranch>{})};
}

template <class T>
struct OutsideCell {
  Vec<T> probability, filling;
  Fillings<T> inward;
};

// `branch` and `interior` are the pair's outside values in those roles, and `inside` its own.
template <class T>
RFOLD_KERNEL_CODE OutsideCell<T> outside_cell(const Row<T>& row, T prefix, const auto& column,
                                              int j, Vec<T> branch, Vec<T> interior, Vec<T> inside,
                                              Recent<T>& above) {
  const auto weight = [&](auto role)
                          RFOLD_LAMBDA { return row.template weight<role.value>(column, j); };
  const Vec<T> exterior = weight(As<kExterior>{}) * prefix;
  const Vec<T> paired = above.pair[0] + exterior * column.suffix +
                        weight(As<kInteriorInner>{}) * interior + weight(As<kBranch>{}) * branch;
  const Vec<T> filling = weight(As<kPair>{}) * paired;
  above.interior[0] = filling * weight(As<kInteriorClose>{});
  above.extra += exterior * inside;
  return {paired * inside,
          filling,
          {filling * weight(As<kStack>{}), filling * weight(As<kBulgeLeft>{}),
           filling * weight(As<kBulgeRight>{}), filling * weight(As<kMismatch>{}),
           filling * weight(As<kMultiClose>{}), above.interior[0]}};
}

// The outside values that reach a column from its right, for the next row or the one after.
template <class T>
struct Arrivals {
  Vec<T> next_pair, later_pair, interior, multi;
};

// Takes a column past base i, whose unpaired weight is `skip`, or `loose` beside a branch.
template <class T>
RFOLD_KERNEL_CODE void descend(Recent<T>& above, const Arrivals<T>& arrived, T skip, T loose,
                               T open_ended) {
  above.pair[0] = arrived.next_pair + above.pair[1] * skip;
  above.pair[1] = arrived.later_pair;
  above.one = above.one * loose + arrived.interior * open_ended;
  above.two = above.two * loose + arrived.multi;
}

}  // namespace rfold::RFOLD_LEVEL
