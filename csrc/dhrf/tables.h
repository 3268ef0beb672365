// Tables over a few discrete variables: indexing them, counting into them, and reading emissions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace rfold {

// A row of `width` symbols for each step.
template <class Symbol>
struct Observations {
  const Symbol* symbols;
  std::size_t rows, width;
};

// The axes of a C-ordered table: the variable along each, and the size of its alphabet.
struct Scope {
  std::vector<std::uint32_t> variables, sizes;
};

// One term of one state's log pseudo-likelihood.
struct Factor {
  int state;
  Scope scope;
  const double* log_table;
};

// All of these throw std::out_of_range on a symbol outside its alphabet.
template <class Symbol>
struct Tables {
  // Each row's index in a table over `scope`.
  static void index(Observations<Symbol> observed, const Scope& scope, std::uint32_t* cells,
                    int threads);
  // Adds each row's weight to its cell of `table`.
  static void count(Observations<Symbol> observed, const Scope& scope, const double* weights,
                    double* table);
  // Writes the (rows, states) sums of the factors.
  static void emit(Observations<Symbol> observed, const std::vector<Factor>& factors, int states,
                   double* log_emissions, int threads);
};

}  // namespace rfold
