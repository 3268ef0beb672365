// The weights of a vector of pairs (i, j...), split into what belongs to the row and the column.
#pragma once

#include "ensemble/tiles.h"

namespace rfold::RFOLD_LEVEL {

using namespace ensemble;

// What the rows done so far leave to the next one, in one vector of columns.
template <class T, Direction direction>
struct Pending {
  Scan<T, direction> trail;
  Vec<T> interior[kSide];  // the interior loops' other pair, 1, 2, ... rows away
  Vec<T> pair[2];          // the next pair of a helix, 1 and 2 rows away
  Vec<T> one, two;         // one branch, and two or more
  Vec<T> extra;            // inside: a hairpin's unpaired bases; outside: the sum over prefixes
};

template <class T>
struct Column {
  Vec<T> skip;
  Vec<T> suffix;       // from the next base on
  Vec<T> pairable[4];  // with A, C, G and U
  Vec<T> flank[kFlankRoles];
  Indices<T> choice[kViews];
  union {
    Pending<T, kRight> inside;
    Pending<T, kLeft> outside;
  };
};

template <class T>
RFOLD_INLINE Column<T>& column_at(const Chart<T>& chart, int j) {
  return static_cast<Column<T>*>(chart.columns)[static_cast<unsigned>(j) / kLanes<T>];
}

// Needs the block's scale.
template <class T>
void set_up_columns(const Chart<T>& chart, int block) {
  for (int first = block; first < block + kBlock; first += kLanes<T>) {
    Column<T>& column = column_at(chart, first);
    Indices<T> code;
    Vec<T> closes = load(chart.scale + first);
    for (int lane = 0; lane < kLanes<T>; ++lane) {
      const Base& base = chart.bases[first + lane];
      code[lane] = base.code;
      for (int view = 0; view < kViews; ++view) column.choice[view][lane] = base.choice[view];
      for (int role = 0; role < kFlankRoles; ++role) {
        column.flank[role][lane] = chart.features[first + lane][kFlankRoles + role];
      }
    }
    for (int lane = 0; chart.evidence && lane < kLanes<T> && first + lane < chart.length; ++lane) {
      closes[lane] *= chart.evidence[first + lane].closes;
    }
    closes *= column.flank[kPair];
    for (int mate = 0; mate < 4; ++mate) {
      column.pairable[mate] = (code < 4) & ((code == 3 - mate) | (code == 5 - mate)) ? closes : 0;
    }
    column.skip = load(chart.skip + first);
    column.suffix = Vec<T>{};
  }
}

template <Role which>
inline constexpr std::integral_constant<Role, which> role{};

// Row i's weights, for the vectors from column `first` on, within one panel.
template <class T>
class Row {
 public:
  RFOLD_INLINE Row(const Chart<T>& chart, int i, int first) : i_(i), span_(chart.span) {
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

  RFOLD_INLINE Indices<T> spans(int j) const { return iota<IntFor<T>>() + (j - i_); }

  template <Role role>
  RFOLD_INLINE Vec<T> weight(std::integral_constant<Role, role>, const Column<T>& column,
                             int j) const {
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

// Sums interior loops over the other pair's row and column. Each step along the row passes one
// unpaired base, so the sum over that side is Horner's rule. It is the same in both directions.
template <class T, Direction direction>
struct InteriorSum {
  Delay<T, direction> delays[kSide];

  // `adjacent` joins the loops that have no unpaired base on the row's side.
  RFOLD_INLINE Vec<T> operator()(const Weights<T>& weights, const Vec<T> (&rows)[kSide],
                                 Vec<T> skip, Vec<T> adjacent) {
    Vec<T> moved{};
    unroll<kSide>([&](auto step) RFOLD_LAMBDA {
      constexpr int right = kSide - 1 - step;
      Vec<T> sum = right == 0 ? adjacent : rows[kSide - 1] * weights.loop[kSide - 1][right];
      unroll<right == 0 ? kSide : kSide - 1>([&](auto back) RFOLD_LAMBDA {
        constexpr int left = (right == 0 ? kSide - 1 : kSide - 2) - back;
        if constexpr (is_tabled_loop(left, right)) sum += rows[left] * weights.loop[left][right];
      });
      moved = delays[right](step == 0 ? sum : sum + skip * moved);
    });
    return moved;
  }
};

// Makes room for a new row, past a base whose unpaired weight is `skip`.
template <class T>
RFOLD_INLINE void age_rows(Vec<T> (&rows)[kSide], T skip) {
  unroll<kSide - 1>([&](auto step)
                        RFOLD_LAMBDA { rows[kSide - 1 - step] = rows[kSide - 2 - step] * skip; });
}

// Calls body(carry, column, j, v) for the strip's vectors in turn. The carry starts a row as zeros,
// and waits in `saved` between panels.
template <Direction direction, class T, class Carry, class Body>
RFOLD_INLINE void sweep(const Chart<T>& chart, int i, Strip strip, Carry (&saved)[kBlock],
                        Body&& body) {
  const bool more_left = strip.first > i + kMinSpan,
             more_right = strip.last < chart.last_partner(i);
  Carry carry = (direction == kRight ? more_left : more_right) ? saved[i % kBlock] : Carry{};
  Column<T>* columns = &column_at(chart, strip.first);
  for (int step = 0; step < strip.count; ++step) {
    const int v = direction == kRight ? step : strip.count - 1 - step;
    body(carry, columns[v], strip.first + v * kLanes<T>, v);
  }
  if (direction == kRight ? more_right : more_left) saved[i % kBlock] = carry;
}

}  // namespace rfold::RFOLD_LEVEL
