// Sparse linear least squares with three unknowns a node, by block Cholesky of the normal
// equations.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <queue>
#include <vector>

namespace rfold::layout {

using Triple = std::array<double, 3>;
using Block = std::array<Triple, 3>;

inline double dot(const Triple& a, const Triple& b) {
  return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

inline void add_to(Triple& sum, const Triple& term, double factor) {
  for (int k = 0; k < 3; ++k) sum[k] += factor * term[k];
}

// A diagonal block's Cholesky factor. Its inverse would be too inexact beside the rigid rows.
class Triangle {
 public:
  explicit Triangle(const Block& m) {
    scale_[0] = 1 / std::sqrt(m[0][0]);
    yx_ = m[1][0] * scale_[0], zx_ = m[2][0] * scale_[0];
    scale_[1] = 1 / std::sqrt(m[1][1] - yx_ * yx_);
    zy_ = (m[2][1] - zx_ * yx_) * scale_[1];
    scale_[2] = 1 / std::sqrt(m[2][2] - zx_ * zx_ - zy_ * zy_);
  }

  Triple forward(const Triple& v) const {
    const double x = v[0] * scale_[0], y = (v[1] - yx_ * x) * scale_[1];
    return {x, y, (v[2] - zx_ * x - zy_ * y) * scale_[2]};
  }

  Triple backward(const Triple& v) const {
    const double z = v[2] * scale_[2], y = (v[1] - zy_ * z) * scale_[1];
    return {(v[0] - yx_ * y - zx_ * z) * scale_[0], y, z};
  }

 private:
  Triple scale_;
  double yx_, zx_, zy_;
};

// A linear function of the unknowns of up to four nodes.
struct Row {
  double constant = 0;
  int count = 0;
  std::array<int, 4> nodes = {};
  std::array<Triple, 4> slopes = {};

  void add(int node, const Triple& slope, double factor) {
    int k = 0;
    while (k < count && nodes[k] != node) ++k;
    if (k == count) nodes[count++] = node;
    add_to(slopes[k], slope, factor);
  }

  double at(const std::vector<Triple>& unknowns) const {
    double sum = constant;
    for (int k = 0; k < count; ++k) sum += dot(slopes[k], unknowns[nodes[k]]);
    return sum;
  }
};

using Graph = std::vector<std::vector<int>>;

inline void sort_unique(std::vector<int>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

// Each node's turn to be eliminated, by minimum degree. Hubs go last, as they are slow to update.
inline std::vector<int> elimination_turns(Graph graph) {
  const int size = graph.size();
  std::vector<int> turns(size, -1), merged;
  std::priority_queue<std::pair<int, int>> queue;
  int first = 0, last = size;
  for (int n = 0; n < size; ++n) {
    if (graph[n].size() > 16 + 4 * std::sqrt(size)) turns[n] = --last;
  }
  for (int n = 0; n < size; ++n) {
    std::erase_if(graph[n], [&](int other) { return turns[other] >= 0; });
    queue.emplace(-std::ssize(graph[n]), n);
  }
  while (first < last) {
    const auto [key, n] = queue.top();
    queue.pop();
    if (turns[n] >= 0 || -key != std::ssize(graph[n])) continue;
    turns[n] = first++;
    for (int other : graph[n]) {
      if (other == n) continue;
      std::vector<int>& list = graph[other];
      merged.clear();
      std::set_union(list.begin(), list.end(), graph[n].begin(), graph[n].end(),
                     std::back_inserter(merged));
      std::erase(merged, n);
      if (merged.size() != list.size()) queue.emplace(-std::ssize(merged), other);
      list = merged;
    }
  }
  return turns;
}

class LeastSquares {
 public:
  explicit LeastSquares(int nodes) : columns_(nodes), blocks_(nodes) {}

  // The unknowns that minimise the rows' squares plus `ridge` times their own.
  std::vector<Triple> solve(const std::vector<Row>& rows, double ridge) {
    // An order of elimination serves for as long as new rows do not make it much dearer.
    if (turns_.empty() || plan(rows) > 1.5 * work_when_ordered_) {
      order(rows);
      work_when_ordered_ = plan(rows);
    }
    assemble(rows, ridge);
    const int size = columns_.size();
    for (int k = 0; k < size; ++k) eliminate(k);
    for (int k = size; k--;) {
      for (int i = 1; i < std::ssize(columns_[k]); ++i) {
        for (int r = 0; r < 3; ++r) add_to(sides_[k], blocks_[k][i][r], -sides_[columns_[k][i]][r]);
      }
      sides_[k] = Triangle(blocks_[k][0]).backward(sides_[k]);
    }
    std::vector<Triple> unknowns(size);
    for (int n = 0; n < size; ++n) unknowns[n] = sides_[turns_[n]];
    return unknowns;
  }

 private:
  void order(const std::vector<Row>& rows) {
    Graph graph(columns_.size());
    for (const Row& row : rows) {
      for (int i = 0; i < row.count; ++i) {
        auto& list = graph[row.nodes[i]];
        list.insert(list.end(), row.nodes.begin(), row.nodes.begin() + row.count);
      }
    }
    for (auto& list : graph) sort_unique(list);
    turns_ = elimination_turns(std::move(graph));
  }

  // Finds where the factor has blocks, and returns a measure of the work of computing them.
  double plan(const std::vector<Row>& rows) {
    const int size = columns_.size();
    // It is enough to list a row under its first node, which passes the others on.
    for (int k = 0; k < size; ++k) columns_[k].assign(1, k);
    for (const Row& row : rows) {
      int first = size;
      for (int i = 0; i < row.count; ++i) first = std::min(first, turns_[row.nodes[i]]);
      for (int i = 0; i < row.count; ++i) include(columns_[first], turns_[row.nodes[i]]);
    }
    double work = 0;
    for (const auto& column : columns_) {
      work += column.size() * column.size();
      for (int i = 2; i < std::ssize(column); ++i) include(columns_[column[1]], column[i]);
    }
    return work;
  }

  static void include(std::vector<int>& sorted, int value) {
    const auto place = std::lower_bound(sorted.begin(), sorted.end(), value);
    if (place == sorted.end() || *place != value) sorted.insert(place, value);
  }

  void assemble(const std::vector<Row>& rows, double ridge) {
    sides_.assign(columns_.size(), {});
    for (int k = 0; k < std::ssize(columns_); ++k) {
      blocks_[k].assign(columns_[k].size(), {});
      for (int r = 0; r < 3; ++r) blocks_[k][0][r][r] = ridge;
    }
    for (const Row& row : rows) {
      for (int j = 0; j < row.count; ++j) {
        const int k = turns_[row.nodes[j]];
        add_to(sides_[k], row.slopes[j], -row.constant);
        for (int i = 0; i < row.count; ++i) {
          const int later = turns_[row.nodes[i]];
          if (later < k) continue;
          int place = 0;
          while (columns_[k][place] != later) ++place;
          for (int r = 0; r < 3; ++r) add_to(blocks_[k][place][r], row.slopes[j], row.slopes[i][r]);
        }
      }
    }
  }

  void eliminate(int k) {
    const std::vector<int>& column = columns_[k];
    std::vector<Block>& blocks = blocks_[k];
    const Triangle pivot(blocks[0]);
    sides_[k] = pivot.forward(sides_[k]);
    for (int j = column.size(); --j;) {
      const int target = column[j];
      Block transposed;
      for (int r = 0; r < 3; ++r) {
        blocks[j][r] = pivot.forward(blocks[j][r]);
        for (int c = 0; c < 3; ++c) transposed[c][r] = blocks[j][r][c];
        sides_[target][r] -= dot(blocks[j][r], sides_[k]);
      }
      for (int i = j, place = 0; i < std::ssize(column); ++i) {
        while (columns_[target][place] != column[i]) ++place;
        Block block = blocks_[target][place];
        for (int r = 0; r < 3; ++r) {
          for (int c = 0; c < 3; ++c) add_to(block[r], transposed[c], -blocks[i][r][c]);
        }
        blocks_[target][place] = block;
      }
    }
  }

  double work_when_ordered_ = 0;
  std::vector<int> turns_;
  // The rest is by turn. A column lists the rows of its blocks, from the diagonal down.
  Graph columns_;
  std::vector<std::vector<Block>> blocks_;
  std::vector<Triple> sides_;
};

}  // namespace rfold::layout
