#include "smo/free_system.hpp"

namespace svmcore {
namespace {

constexpr Index kRowsAtOnce = 512;

double bytes_in(Precision precision) { return precision == Precision::float32 ? 4 : 8; }

}  // namespace

double FreeSystem::cycles_to_factor(Index size, Precision precision) {
  const auto n = static_cast<double>(size);
  return n * n * (n / 320 + 1) * bytes_in(precision);
}

Index FreeSystem::largest_size(Index bytes, Precision precision) {
  return static_cast<Index>(std::sqrt(2 * static_cast<double>(bytes) / bytes_in(precision)));
}

FreeSystem::FreeSystem(const Problem& problem, Rows& rows, double damping, Deadline deadline,
                       Team& team)
    : problem_(problem),
      rows_(rows),
      damping_(damping),
      deadline_(deadline),
      team_(team),
      precision_(rows.precision()),
      row_of_(problem.variables(), -1) {
  if (precision_ == Precision::float64) factor_.emplace<GrowingFactor<double>>();
}

// A variable that was held and comes loose again gets a new row. The damping tells the two apart.
template <class T>
bool FreeSystem::append_variables(GrowingFactor<T>& factor, Indices variables) {
  const Index first = size();
  const Index count = std::ssize(variables);
  variable_in_.insert(variable_in_.end(), variables.begin(), variables.end());
  std::vector<Index> all = variable_in_;
  std::ranges::replace(all, kConstraint, variables[0]);
  Tile block;
  rows_.fill_block(all, variables, block);
  const auto line = [&](Index row) { return block.values<T>() + row * block.stride; };
  for (Index row = 0; row < first; ++row) {
    if (variable_in_[row] != kConstraint) continue;
    for (Index c = 0; c < count; ++c)
      line(row)[c] = sum_rows_[problem_.group_of(variables[c])] == row ? 1 : 0;
  }
  for (Index c = 0; c < count; ++c) {
    line(first + c)[c] += static_cast<T>(damping_ + problem_.ridge_of(variables[c]));
    row_of_[variables[c]] = first + c;
  }
  cycles_ += cycles_to_factor(size(), precision_) - cycles_to_factor(first, precision_);
  return factor.append(line(0), block.stride, count, 1, team_) && !deadline_.reached();
}

bool FreeSystem::append_constraints(Index count, const std::function<bool(Index, Index)>& has_one) {
  const Index first = size();
  variable_in_.resize(first + count, kConstraint);
  cycles_ += (cycles_to_factor(size(), precision_) - cycles_to_factor(first, precision_)) / 4;
  const auto append = [&]<class T>(GrowingFactor<T>& factor) {
    Buffer<T> entries(size() * count, T{0});
    for (Index row = 0; row < first; ++row) {
      for (Index c = 0; c < count; ++c) entries[row * count + c] = has_one(row, c) ? 1 : 0;
    }
    return factor.append(entries.data(), count, count, -1, team_);
  };
  return std::visit(append, factor_) && !deadline_.reached();
}

bool FreeSystem::loosen(Indices variables) {
  loose_.insert(loose_.end(), variables.begin(), variables.end());
  for (Index first = 0; first < std::ssize(variables); first += kRowsAtOnce) {
    const Indices some =
        variables.subspan(first, std::min(kRowsAtOnce, std::ssize(variables) - first));
    if (!std::visit([&](auto& factor) { return append_variables(factor, some); }, factor_))
      return false;
  }
  for (int group = 0; group < problem_.groups(); ++group) {
    const auto in_group = [&](Index v) {
      return v != kConstraint && problem_.group_of(v) == group;
    };
    if (sum_rows_[group] >= 0 || std::ranges::none_of(variables, in_group)) continue;
    sum_rows_[group] = size();
    if (!append_constraints(1, [&](Index row, Index) { return in_group(variable_in_[row]); }))
      return false;
  }
  return true;
}

bool FreeSystem::hold(Indices variables) {
  std::vector<Index> held = take(row_of_, variables);
  std::ranges::sort(held);
  for (Index k = 0; k < std::ssize(held); ++k) holds_.emplace_back(held[k], size() + k);
  for (const Index v : variables) row_of_[v] = -1;
  std::erase_if(loose_, [&](Index v) { return !is_loose(v); });
  for (Index first = 0; first < std::ssize(held); first += kRowsAtOnce) {
    const auto has_one = [&](Index row, Index c) { return held[first + c] == row; };
    if (!append_constraints(std::min(kRowsAtOnce, std::ssize(held) - first), has_one)) return false;
  }
  return true;
}

std::vector<double> FreeSystem::solve(std::vector<double> right_side) {
  std::visit([&](const auto& factor) { factor.solve(right_side, team_); }, factor_);
  cycles_ += static_cast<double>(size() * size()) * bytes_in(precision_) / 6;
  return right_side;
}

// Rounding lets the held variables move a little. Merely dropping those moves would upset the
// gradients far more than the rounding did, so the others make up for them.
void FreeSystem::enforce_constraints(std::vector<double>& step, std::array<double, 2> sums) {
  std::vector<double> misses(size(), 0.0);
  for (Index row = 0; row < size(); ++row) {
    if (variable_in_[row] != kConstraint) sums[problem_.group_of(variable_in_[row])] -= step[row];
  }
  put_sums(sums, misses);
  for (const auto& [held, constraint] : holds_) misses[constraint] = -step[held];
  std::ranges::transform(step, solve(std::move(misses)), step.begin(), std::plus{});
}

void FreeSystem::put_sums(std::array<double, 2> sums, std::vector<double>& right_side) const {
  for (int group = 0; group < 2; ++group) {
    if (sum_rows_[group] >= 0) right_side[sum_rows_[group]] = sums[group];
  }
}

std::vector<double> FreeSystem::step(Doubles gradients, std::array<double, 2> sums) {
  std::vector<double> downhill(size(), 0.0);
  for (Index k = 0; k < std::ssize(loose_); ++k) downhill[row_of_[loose_[k]]] = -gradients[k];
  put_sums(sums, downhill);
  std::vector<double> step = solve(std::move(downhill));
  enforce_constraints(step, sums);
  return take(step, take(row_of_, loose_));
}

}  // namespace svmcore
