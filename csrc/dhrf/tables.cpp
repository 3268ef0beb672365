#include "dhrf/tables.h"

#include <algorithm>
#include <stdexcept>

#include "parallel/parallel_for.h"

namespace rfold {
namespace {

constexpr std::size_t kBlockRows = 512;
constexpr std::size_t kTaskRows = 64 * kBlockRows;

// Calls body(first, rows) on blocks that are small enough to stay in the first-level cache.
template <class Body>
void for_blocks(std::size_t rows, int threads, Body body) {
  parallel_for((rows + kTaskRows - 1) / kTaskRows, threads, [&](std::size_t task, int) {
    const std::size_t end = std::min(rows, (task + 1) * kTaskRows);
    for (std::size_t first = task * kTaskRows; first < end; first += kBlockRows) {
      body(first, std::min(kBlockRows, end - first));
    }
  });
}

template <class Symbol>
void index_block(Observations<Symbol> observed, const Scope& scope, std::size_t first,
                 std::size_t rows, std::uint32_t* cells) {
  std::fill_n(cells, rows, 0);
  for (std::size_t axis = 0; axis < scope.variables.size(); ++axis) {
    const Symbol* column = observed.symbols + first * observed.width + scope.variables[axis];
    const std::uint32_t size = scope.sizes[axis];
    for (std::size_t row = 0; row < rows; ++row) {
      const auto symbol = static_cast<std::uint64_t>(column[row * observed.width]);
      if (symbol >= size) throw std::out_of_range("a symbol is outside its alphabet");
      cells[row] = cells[row] * size + static_cast<std::uint32_t>(symbol);
    }
  }
}

}  // namespace

template <class Symbol>
void Tables<Symbol>::index(Observations<Symbol> observed, const Scope& scope, std::uint32_t* cells,
                           int threads) {
  for_blocks(observed.rows, threads, [&](std::size_t first, std::size_t rows) {
    index_block(observed, scope, first, rows, cells + first);
  });
}

template <class Symbol>
void Tables<Symbol>::count(Observations<Symbol> observed, const Scope& scope, const double* weights,
                           double* table) {
  for_blocks(observed.rows, 1, [&](std::size_t first, std::size_t rows) {
    std::uint32_t cells[kBlockRows];
    index_block(observed, scope, first, rows, cells);
    for (std::size_t row = 0; row < rows; ++row) table[cells[row]] += weights[first + row];
  });
}

template <class Symbol>
void Tables<Symbol>::emit(Observations<Symbol> observed, const std::vector<Factor>& factors,
                          int states, double* log_emissions, int threads) {
  for_blocks(observed.rows, threads, [&](std::size_t first, std::size_t rows) {
    std::uint32_t cells[kBlockRows];
    double* sums = log_emissions + first * states;
    std::fill_n(sums, rows * states, 0.0);
    for (const Factor& factor : factors) {
      index_block(observed, factor.scope, first, rows, cells);
      for (std::size_t row = 0; row < rows; ++row) {
        sums[row * states + factor.state] += factor.log_table[cells[row]];
      }
    }
  });
}

template struct Tables<std::uint8_t>;
template struct Tables<std::int64_t>;

}  // namespace rfold
