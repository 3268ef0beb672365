// A nested structure as a tree of circles joined by straight helices. Lengths are in backbone
// steps. Node 0 is the exterior loop, closed by an imaginary pair just beyond the two ends; every
// other node is a helix with the loop that it closes. Parents come before their children.
#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <span>
#include <stdexcept>
#include <vector>

namespace rfold::layout {

using Point = std::complex<double>;

constexpr double kPi = std::numbers::pi;
constexpr double kHalfPair = 0.8;   // Half the distance between two paired bases.
constexpr double kClearance = 0.8;  // No two bases come closer than this.

// Unlike std::abs and std::hypot, which are slow because they guard against overflow.
inline double magnitude(Point p) { return std::sqrt(p.real() * p.real() + p.imag() * p.imag()); }
inline double dot(Point p, Point q) { return p.real() * q.real() + p.imag() * q.imag(); }
inline Point left_of(Point p) { return {-p.imag(), p.real()}; }
inline double radius_of(double apothem) { return magnitude({apothem, kHalfPair}); }

struct Disc {
  Point centre;
  double radius;
};

// A run of backbone that goes round a loop from one helix to the next.
struct Gap {
  int before, after;  // The children at which it starts and ends, or 0 for the loop's own helix.
  int first, steps;   // It starts at the paired base `first`.
};

struct Node {
  int first, last, size, parent;  // The outermost pair, and the number of pairs.
  std::vector<int> children = {};
  std::vector<Gap> gaps = {};

  // A lone pair is given some length too, or the loops on its two sides would touch.
  double length() const { return std::max(size - 1.0, kClearance); }
  double offset(int pair) const { return size == 1 ? kClearance / 2 : pair; }
};

using Tree = std::vector<Node>;

// `ends` holds i and j of each pair in turn.
inline Tree tree_of(std::span<const std::int64_t> ends, int length) {
  Tree tree{{-1, length, 1, 0}};
  for (std::size_t k = 0; k + 1 < ends.size(); k += 2) {
    const std::int64_t i = ends[k], j = ends[k + 1];
    int loop = tree.size() - 1;
    while (loop && tree[loop].last < i) loop = tree[loop].parent;
    Node& outer = tree[loop];
    if (i <= (k ? ends[k - 2] : -1) || i >= j || j > outer.last - outer.size ||
        (!outer.children.empty() && i <= tree[outer.children.back()].last)) {
      throw std::invalid_argument("the pairs must be sorted, nested and within the sequence");
    }
    if (loop && i == outer.first + outer.size && j == outer.last - outer.size) {
      ++outer.size;
    } else {
      outer.children.push_back(tree.size());
      tree.push_back({static_cast<int>(i), static_cast<int>(j), 1, loop});
    }
  }
  for (Node& node : tree) {
    int before = 0, start = node.first + node.size - 1;
    for (int child : node.children) {
      node.gaps.push_back({before, child, start, tree[child].first - start});
      before = child, start = tree[child].last;
    }
    node.gaps.push_back({before, 0, start, node.last - node.size + 1 - start});
  }
  return tree;
}

// All that can vary at a node.
struct Joint {
  double apothem = 0;  // From the loop's centre to the middle of each pair on its circle.
  double angle = kPi;  // Where the helix leaves its parent, clockwise from the parent's own helix.
};

using Shape = std::vector<Joint>;

// Where a shape puts a node.
struct Place {
  Point direction, start, centre;
  double radius;
  double half_helix;  // Half the angle that a pair takes of the loop.
};

using Pose = std::vector<Place>;

inline Pose pose_of(const Tree& tree, const Shape& shape) {
  Pose pose(tree.size());
  for (int n = 0; n < std::ssize(tree); ++n) {
    const auto [apothem, angle] = shape[n];
    Place& place = pose[n];
    if (const int parent = tree[n].parent; n) {
      place.direction = pose[parent].direction * std::polar(1.0, kPi - angle);
      place.start = pose[parent].centre + place.direction * shape[parent].apothem;
      place.centre = place.start + place.direction * (tree[n].length() + apothem);
    } else {
      place.direction = {0, 1};
    }
    place.radius = radius_of(apothem);
    place.half_helix = std::atan(kHalfPair / apothem);
  }
  return pose;
}

struct Arc {
  double start, span;
};

inline Arc arc_of(const Gap& gap, const Shape& shape, const Place& loop) {
  const double start = (gap.before ? shape[gap.before].angle : 0) + loop.half_helix;
  return {start, (gap.after ? shape[gap.after].angle : 2 * kPi) - loop.half_helix - start};
}

}  // namespace rfold::layout
