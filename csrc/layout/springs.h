// The energy of a shape, a sum of squared strains, and its linear model.
//
// Three kinds of spring act: backbone steps tend to unit length, helices tend to even angles round
// their loop, and parts that come near each other push apart, without limit at the clearance.
#pragma once

#include "layout/least_squares.h"
#include "layout/nearby.h"
#include "layout/tree.h"

namespace rfold::layout {

// The drawing is covered by a disc for each loop and one for each pair that lies on no loop.
struct Part {
  int node;
  double offset;  // Along the helix, or negative for the loop.

  bool is_loop() const { return offset < 0; }
};

struct Contact {
  Part a, b;
  Point across;  // The direction from b to a.
  double room;   // The space between them, less the clearance.
};

struct State {
  Shape shape;
  Pose pose = {};
  std::vector<Contact> contacts = {};
  double energy = 0;  // Infinite if anything overlaps.
};

// The model's unknowns are the changes of each loop's x, y and apothem. In angles, a contact would
// depend on every helix on the way between its two parts; in these, no row has over four nodes.
class Springs {
 public:
  explicit Springs(const Tree& tree) : tree_(tree), even_(tree.size(), kPi) {
    for (int n = 0; n < std::ssize(tree); ++n) {
      const Node& node = tree[n];
      if (n && node.size == 1) parts_.push_back({n, node.offset(0)});
      for (int pair = 1; pair < node.size - 1; ++pair) parts_.push_back({n, node.offset(pair)});
      parts_.push_back({n, -1});
      for (int k = 0; k < std::ssize(node.children); ++k) {
        even_[node.children[k]] = 2 * kPi * (k + 1) / node.gaps.size();
      }
    }
  }

  State measure(Shape shape) const {
    State state{std::move(shape)};
    state.pose = pose_of(tree_, state.shape);
    const auto add = [&](double strain) { state.energy += strain * strain; };
    for (int n = 0; n < std::ssize(tree_); ++n) {
      add(kEven * (state.shape[n].angle - even_[n]));
      for (const Gap& gap : tree_[n].gaps) {
        const double step = step_of(state, n, gap);
        const bool fits = state.shape[n].apothem > 0 && step > kShortestStep;
        add(fits ? step_strain(gap, step) : INFINITY);
      }
    }
    if (std::isfinite(state.energy) && !find_contacts(state)) state.energy = INFINITY;
    for (const Contact& contact : state.contacts) add(push_strain(contact.room));
    return state;
  }

  // The strains near `state`, with rows that resist any change in proportion to `damping`.
  void linearise(const State& state, double damping, std::vector<Row>& rows) const {
    rows.clear();
    for (int n = 0; n < std::ssize(tree_); ++n) {
      for (const Gap& gap : tree_[n].gaps) rows.push_back(gap_row(state, n, gap));
      rows.emplace_back().add(n, kApothem, std::sqrt(damping) / state.pose[n].radius);
      if (!n) continue;
      const double stiffness = std::sqrt(kEven * kEven + damping);
      Row bend{kEven * kEven * (state.shape[n].angle - even_[n]) / stiffness};
      add_angle(bend, state, n, stiffness);
      rows.push_back(bend);
      // A helix keeps its length.
      Row& rod = rows.emplace_back();
      const Point along = state.pose[n].direction;
      rod.add(n, {along.real(), along.imag(), -1}, kRigid);
      rod.add(tree_[n].parent, {along.real(), along.imag(), 1}, -kRigid);
    }
    for (const Triple& axis : {Triple{1, 0, 0}, Triple{0, 1, 0}}) {
      rows.emplace_back().add(0, axis, kRigid);
    }
    for (const auto& [a, b, across, room] : state.contacts) {
      Row row{push_strain(room)};
      const double stiffness = -kPush * kReach / (room * room);
      add_retreat(row, state, a, across, stiffness);
      add_retreat(row, state, b, -across, stiffness);
      rows.push_back(row);
    }
  }

  // The change of shape that a solution of the model stands for.
  Shape move_of(const State& state, const std::vector<Triple>& unknowns) const {
    Shape move(tree_.size());
    for (int n = 0; n < std::ssize(tree_); ++n) {
      Row angle;
      add_angle(angle, state, n, 1);
      move[n] = {dot(unknowns[n], kApothem), angle.at(unknowns)};
    }
    return move;
  }

 private:
  static constexpr double kShortestStep = 0.85;
  static constexpr double kReach = 2.5;  // Parts push from this far beyond the clearance.
  static constexpr double kPull = 0.3, kSqueeze = 0.15, kPush = 0.12, kEven = 1.4, kRigid = 1e3;
  static constexpr Triple kApothem = {0, 0, 1};

  // A hairpin of fewer than three bases is drawn at the size of one with three.
  static int steps_of(const Gap& gap) {
    return gap.before || gap.after ? gap.steps : std::max(gap.steps, 4);
  }

  static double step_of(const State& state, int n, const Gap& gap) {
    return arc_of(gap, state.shape, state.pose[n]).span * state.pose[n].radius / steps_of(gap);
  }

  static double step_strain(const Gap& gap, double step) {
    const double squeeze = std::log((step - kShortestStep) / (1 - kShortestStep));
    return std::sqrt(steps_of(gap)) * (kPull * (step - 1) + kSqueeze * squeeze);
  }

  static double push_strain(double room) { return kPush * (kReach / room - 1); }

  // False if two parts overlap.
  bool find_contacts(State& state) const {
    std::vector<Disc> discs;
    discs.reserve(parts_.size());
    for (const Part& part : parts_) {
      const Place& place = state.pose[part.node];
      discs.push_back(part.is_loop()
                          ? Disc{place.centre, place.radius}
                          : Disc{place.start + place.direction * part.offset, kHalfPair});
    }
    return Nearby(discs, kClearance + kReach).all_twos([&](int i, int j) {
      const Part &a = parts_[i], &b = parts_[j];
      if (a.node == b.node || (a.is_loop() && a.node == tree_[b.node].parent)) return true;
      const Point apart = discs[i].centre - discs[j].centre;
      const double distance = magnitude(apart);
      const double room = distance - discs[i].radius - discs[j].radius - kClearance;
      if (room < kReach) state.contacts.push_back({a, b, apart / distance, room});
      return room > 0;
    });
  }

  Row gap_row(const State& state, int n, const Gap& gap) const {
    const double step = step_of(state, n, gap), steps = steps_of(gap),
                 radius = state.pose[n].radius;
    const double stiffness = std::sqrt(steps) * (kPull + kSqueeze / (step - kShortestStep));
    const double widen = (step * state.shape[n].apothem / radius + 2 * kHalfPair / steps) / radius;
    Row row{step_strain(gap, step)};
    row.add(n, kApothem, stiffness * widen);
    if (gap.before || gap.after) {
      add_turn(row, state, gap.before ? gap.before : n, stiffness * radius / steps);
      add_turn(row, state, gap.after ? gap.after : n, -stiffness * radius / steps);
    }
    return row;
  }

  // Adds `factor` times the anticlockwise turn of helix n.
  void add_turn(Row& row, const State& state, int n, double factor) const {
    if (!n) return;
    const int parent = tree_[n].parent;
    const double arm = state.shape[parent].apothem + tree_[n].length() + state.shape[n].apothem;
    const Point side = left_of(state.pose[n].direction) * (factor / arm);
    row.add(n, {side.real(), side.imag(), 0}, 1);
    row.add(parent, {side.real(), side.imag(), 0}, -1);
  }

  void add_angle(Row& row, const State& state, int n, double factor) const {
    add_turn(row, state, tree_[n].parent, factor);
    add_turn(row, state, n, -factor);
  }

  // Adds `factor` times the distance by which the near edge of a part moves `away`.
  void add_retreat(Row& row, const State& state, Part part, Point away, double factor) const {
    const int n = part.node, parent = tree_[n].parent;
    const Place& place = state.pose[n];
    if (part.is_loop()) {
      return row.add(n, {away.real(), away.imag(), -state.shape[n].apothem / place.radius}, factor);
    }
    row.add(parent, {away.real(), away.imag(), dot(away, place.direction)}, factor);
    const double arm = state.shape[parent].apothem + part.offset;
    add_turn(row, state, n, factor * arm * dot(away, left_of(place.direction)));
  }

  const Tree& tree_;
  std::vector<Part> parts_;  // In the order of the sequence.
  std::vector<double> even_;
};

}  // namespace rfold::layout
