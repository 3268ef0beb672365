// A first shape that is sure to have no overlap, at the price of large loops.
//
// From the leaves inwards, each branch gets a wedge of its loop to itself, and stays ahead of the
// line on which the loop's own helix starts, so that it cannot reach what is placed later. A loop
// grows until its branches fit, which they must in the end, as their wedges narrow.
#pragma once

#include "layout/tree.h"

namespace rfold::layout {

constexpr double kMargin = 0.55 * kClearance, kGrowth = 1.15;

// Discs that cover a helix and all beyond it. The helix starts at 0 and runs along +x.
using Branch = std::vector<Disc>;

// Covers far discs with fewer, or each loop of a deep tree would look at all that lies beyond it.
inline void coarsen(Branch& branch) {
  constexpr std::size_t kFew = 128;
  constexpr double kWidestAngle = 0.03;
  if (branch.size() <= kFew) return;
  std::size_t kept = 0;
  for (const Disc& disc : std::span(branch).subspan(1)) {
    Disc& last = branch[kept];
    const double apart = magnitude(disc.centre - last.centre);
    const double radius = (apart + last.radius + disc.radius) / 2;
    if (radius <= last.radius) continue;
    if (radius <= disc.radius) {
      last = disc;
    } else if (radius < kWidestAngle * magnitude(disc.centre)) {
      last = {last.centre + (disc.centre - last.centre) * ((radius - last.radius) / apart), radius};
    } else {
      branch[++kept] = disc;
    }
  }
  branch.resize(kept + 1);
}

// The angles that a branch takes on each side of its helix, and those at which it may leave.
struct Wedge {
  double left = 0, right = 0, lowest = -kPi, highest = 3 * kPi;
};

// False if the branch reaches the centre of the loop, whose own helix is `behind` long.
inline bool find_wedge(const Branch& branch, double apothem, double behind, Wedge& wedge) {
  for (const Disc& disc : branch) {
    const double radius = disc.radius + kMargin, distance = magnitude(disc.centre + apothem);
    if (radius >= distance) return false;
    const double bearing = std::arg(disc.centre + apothem), width = std::asin(radius / distance);
    wedge.left = std::max(wedge.left, width + bearing);
    wedge.right = std::max(wedge.right, width - bearing);
    // The parent's circle bulges over the line by up to half a pair.
    const double room = apothem + behind - kHalfPair - kMargin - radius;
    const double barred = std::acos(std::clamp(room / distance, -1.0, 1.0));
    wedge.lowest = std::max(wedge.lowest, barred + bearing);
    wedge.highest = std::min(wedge.highest, 2 * kPi - barred + bearing);
  }
  return true;
}

// Sets the angles of the children of loop n. False if it is too small for them.
inline bool fit(const Tree& tree, int n, const std::vector<Branch>& branches, Shape& shape) {
  const Node& node = tree[n];
  const int count = node.children.size();
  const double apothem = shape[n].apothem, behind = n ? node.length() : INFINITY;
  const double own = std::asin(std::min((kHalfPair + kMargin) / apothem, 1.0));
  const double helix = 2 * std::atan(kHalfPair / apothem);
  // Each child may turn on from its packed place, but no less than the child before it.
  std::vector<double> packed(count), least(count), most(count);
  double total = 0, right = own;
  const auto pass = [&](const Gap& gap, double left) {
    total += std::max(gap.steps / radius_of(apothem) + helix, right + left);
    return total <= 2 * kPi;
  };
  for (int k = 0; k < count; ++k) {
    Wedge wedge;
    if (!find_wedge(branches[node.children[k]], apothem, behind, wedge)) return false;
    if (!pass(node.gaps[k], wedge.left)) return false;
    packed[k] = total, right = wedge.right;
    least[k] = std::max(k ? least[k - 1] : 0, wedge.lowest - total);
    most[k] = wedge.highest - total;
  }
  if (!pass(node.gaps.back(), own)) return false;
  const double spare = 2 * kPi - total;
  double limit = spare;
  for (int k = count; k--;) {
    limit = std::min(limit, most[k]);
    if (least[k] > limit) return false;
    const double even = spare * packed[k] / total;
    shape[node.children[k]].angle = packed[k] + std::clamp(even, least[k], limit);
  }
  return true;
}

inline Shape spread(const Tree& tree) {
  Shape shape(tree.size());
  std::vector<Branch> branches(tree.size());
  for (int n = tree.size(); n--;) {
    const Node& node = tree[n];
    int steps = 0;
    for (const Gap& gap : node.gaps) steps += gap.steps;
    double& apothem = shape[n].apothem;
    apothem = (std::max(steps, 4) / 2.0 + node.gaps.size() * kHalfPair) / kPi;
    while (!fit(tree, n, branches, shape)) apothem *= kGrowth;

    Branch& branch = branches[n];
    const double centre = node.length() + apothem;
    for (int pair = 0; pair < node.size; ++pair) branch.push_back({node.offset(pair), kHalfPair});
    branch.push_back({centre, radius_of(apothem)});
    for (int child : node.children) {
      const Point turn = std::polar(1.0, -shape[child].angle);
      for (const Disc& disc : Branch(std::move(branches[child]))) {
        branch.push_back({centre - (disc.centre + apothem) * turn, disc.radius});
      }
    }
    coarsen(branch);
  }
  return shape;
}

}  // namespace rfold::layout
