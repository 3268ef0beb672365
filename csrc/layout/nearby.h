// Finds the discs that are near each other. It is quick if neighbours in the list mostly are.
#pragma once

#include <bit>

#include "layout/tree.h"

namespace rfold::layout {

// A binary tree of bounding boxes over the list: box k holds boxes 2k and 2k + 1.
class Nearby {
 public:
  Nearby(const std::vector<Disc>& discs, double reach)
      : leaves_(std::bit_ceil(discs.size())), boxes_(2 * leaves_) {
    for (int k = 0; k < std::ssize(discs); ++k) {
      const double x = discs[k].centre.real(), y = discs[k].centre.imag();
      const double half = discs[k].radius + reach / 2;
      boxes_[leaves_ + k] = {x - half, x + half, y - half, y + half};
    }
    for (int k = leaves_; --k;) {
      const Box &a = boxes_[2 * k], &b = boxes_[2 * k + 1];
      boxes_[k] = {std::min(a.left, b.left), std::max(a.right, b.right),
                   std::min(a.bottom, b.bottom), std::max(a.top, b.top)};
    }
  }

  // Calls visit(a, b) once for all discs a < b within reach, and for some that are a little
  // further.
  // Stops and returns false as soon as `visit` does.
  bool all_twos(auto&& visit) const {
    for (int k = leaves_; --k;) {
      if (meet(2 * k, 2 * k + 1) && !descend(2 * k, 2 * k + 1, visit)) return false;
    }
    return true;
  }

  // Calls visit(a) for all discs within reach / 2 of `point`, and for some that are a little
  // further.
  void each_around(Point point, auto&& visit, int k = 1) const {
    const auto [left, right, bottom, top] = boxes_[k];
    const double x = point.real(), y = point.imag();
    if (!(x > left && x < right && y > bottom && y < top)) return;
    if (k >= leaves_) return visit(k - leaves_);
    for (int half : {2 * k, 2 * k + 1}) each_around(point, visit, half);
  }

 private:
  struct Box {
    double left = INFINITY, right = -INFINITY, bottom = INFINITY, top = -INFINITY;
  };

  bool meet(int i, int j) const {
    const Box &a = boxes_[i], &b = boxes_[j];
    return std::min(std::min(a.right - b.left, b.right - a.left),
                    std::min(a.top - b.bottom, b.top - a.bottom)) > 0;
  }

  bool descend(int a, int b, auto& visit) const {
    if (a >= leaves_) return visit(a - leaves_, b - leaves_);
    for (int k = 0; k < 4; ++k) {
      const int i = 2 * a + k / 2, j = 2 * b + k % 2;
      if (meet(i, j) && !descend(i, j, visit)) return false;
    }
    return true;
  }

  int leaves_;
  std::vector<Box> boxes_;
};

// Points to keep away from.
class Obstacles {
 public:
  Obstacles(std::span<const Point> points, double limit)
      : limit_(limit), discs_(discs_at(points)), nearby_(discs_, 2 * limit) {}

  // To the nearest one, or the limit if that is less.
  double distance(Point point) const {
    double least = limit_;
    nearby_.each_around(
        point, [&](int k) { least = std::min(least, magnitude(discs_[k].centre - point)); });
    return least;
  }

 private:
  static std::vector<Disc> discs_at(std::span<const Point> points) {
    std::vector<Disc> discs;
    for (Point point : points) discs.push_back({point, 0});
    return discs;
  }

  double limit_;
  std::vector<Disc> discs_;
  Nearby nearby_;
};

}  // namespace rfold::layout
