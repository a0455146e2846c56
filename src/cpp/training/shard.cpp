#include "training/shard.hpp"

#include "training/local_backend.hpp"

namespace svmcore {

ShardRows::ShardRows(KernelStore& store, Problem part, std::vector<Index> members,
                     std::vector<double> values, Precision precision, double tol, Team& team)
    : store_(store),
      part_(std::move(part)),
      sums_(store, std::move(members), part_.coefficients(values), {},
            sums_options(part_, tol, precision), team),
      rows_(part_, std::move(values), sums_, team) {}

bool ShardRows::is_active(Index variable) const {
  const Index row = part_.row_of(variable);
  const Index position = sums_.position_of(row);
  return position < std::ssize(sums_.active()) && sums_.active()[position] == row;
}

void ShardRows::apply(Indices variables, Doubles values, Indices guests, Doubles coefficients) {
  const Index members = std::ssize(store_.data().rows);
  sums_.add_guests(index_range(store_.size() + guests_, members));
  guests_ = members - store_.size();

  std::vector<Index> guest_rows(guests.size());
  std::ranges::transform(guests, guest_rows.begin(), [&](Index g) { return part_.rows + g; });
  sums_.stage_coefficients(guest_rows, coefficients);
  rows_.apply(variables, values);
}

}  // namespace svmcore
