#include "product/locality.hpp"

#include <map>

#include "base/tuning.hpp"
#include "product/affine_product.hpp"
#include "product/interpolated_product.hpp"
#include "product/nearby_product.hpp"

namespace svmcore {
namespace {

constexpr const NearbyTuning& kTuned = kTuning.nearby;

std::vector<Node> plus(std::vector<Node> sum, const std::vector<Node>& term) {
  const bool first = sum.empty();
  sum.insert(sum.end(), term.begin(), term.end());
  if (!first) sum.push_back({Node::Op::add});
  return sum;
}

std::vector<Node> nodes_of(const Gaussian& gaussian) {
  std::vector<Node> nodes;
  for (Index m = 0; m < std::ssize(gaussian.gammas); ++m) {
    if (gaussian.gammas[m] == 0) continue;
    nodes.push_back({Node::Op::gaussian, m, gaussian.gammas[m]});
    if (nodes.size() > 1) nodes.push_back({Node::Op::multiply});
  }
  nodes.push_back({Node::Op::affine, 0, gaussian.weight});
  return nodes;
}

}  // namespace

class Locality::SumOfParts final : public Product {
 public:
  SumOfParts(const TrainingRows& data, Precision precision, std::vector<Part> parts, Index leader)
      : data_(data), precision_(precision), parts_(std::move(parts)), leader_(leader) {}

  void set_targets(Indices members, Team& team) override {
    targets_ = std::ssize(members);
    for (const Part& part : parts_) part.product->set_targets(members, team);
  }
  void add(const Terms& terms, double* sums, Team& team) override {
    Terms shared = terms;
    shared.negligible /= static_cast<double>(parts_.size());
    std::vector<double> added(targets_, 0.0);
    for (const Part& part : parts_) part.product->add(shared, added.data(), team);
    for (Index t = 0; t < targets_; ++t) sums[t] += added[t];
  }
  std::vector<double> value_errors() const override {
    std::vector<double> errors(targets_, 0.0);
    for (const Part& part : parts_) {
      const std::vector<double> own = part.product->value_errors();
      std::ranges::transform(own, errors, errors.begin(), std::plus{});
    }
    return errors;
  }
  void fill_tile(Indices members, Tile& tile, Team& team) override {
    if (precision_ == Precision::float32) return data_.compute_tile<float>(members, tile, team);
    data_.compute_tile<double>(members, tile, team);
  }
  double relative_cost() const override {
    double cycles = 0;
    for (const Part& part : parts_) cycles += part.cycles * part.product->relative_cost();
    return cycles / data_.plan.cycles_per_value();
  }
  bool has_neighbourhoods() const override { return true; }
  std::vector<Index> nearest(Index member, Index count) const override {
    return parts_[leader_].product->nearest(member, count);
  }

 private:
  const TrainingRows& data_;
  Precision precision_;
  std::vector<Part> parts_;
  Index leader_;
  Index targets_ = 0;
};

// Terms that vanish with the same measure share a product, and so do those that never vanish.
Locality::Locality(const TrainingRows& data, Extents largest, bool takes_guests)
    : data_(data), summands_(data.plan.expression()) {
  if (data.plan.is_external() || (takes_guests && !is_one_gaussian())) return;
  const auto analysed = [&](const std::vector<Node>& nodes) {
    auto [plan, measures] = data.plan.part(nodes);
    auto decay = Decay::of(plan, data.inputs, data.rows, take(largest, measures), kTuned.most_axes);
    return BoxedTerms{std::move(plan), std::move(decay)};
  };
  std::vector<std::vector<Node>> others = summands_.others;
  for (const Gaussian& gaussian : summands_.gaussians) {
    Index axes = 0;
    for (Index m = 0; m < std::ssize(gaussian.gammas); ++m) {
      const Frame& frame = data.plan.frames()[m];
      if (gaussian.gammas[m] > 0) axes += takes_guests ? frame.columns : axes_of(frame);
    }
    if (axes == 0 || axes > kTuned.most_axes) {
      if (is_one_gaussian()) return;
      others.push_back(nodes_of(gaussian));
      continue;
    }
    gaussians_.emplace_back(data, gaussian, takes_guests);
    far_shares_.push_back(gaussians_.back().far_share);
  }
  std::map<Index, std::vector<Node>> by_measure;
  for (const std::vector<Node>& nodes : others) {
    const std::optional<Decay> decay = analysed(nodes).decay;
    std::vector<Node>& sum = by_measure[decay ? decay->identity() : -1];
    sum = plus(std::move(sum), nodes);
  }
  for (const auto& entry : by_measure) {
    const std::optional<Decay>& decay = boxed_.emplace_back(analysed(entry.second)).decay;
    far_shares_.push_back(decay ? decay->far_share() : -1);
  }
  const auto farthest = std::ranges::max_element(far_shares_);
  if (farthest != far_shares_.end() && *farthest >= 0) leader_ = farthest - far_shares_.begin();
}

std::unique_ptr<Locality> Locality::find(const TrainingRows& data, Extents largest,
                                         double cycles_otherwise, bool forced, bool takes_guests,
                                         Team& team) {
  auto found = std::make_unique<Locality>(data, largest, takes_guests);
  const double affordable = forced ? kInfinity : kTuned.worth * cycles_otherwise;
  if (found->leader_ < 0 || found->cycles_if(found->far_shares_) > affordable) return nullptr;
  const Index boxed = found->leader_ - std::ssize(found->gaussians_);
  found->tree_.emplace(boxed < 0 ? found->gaussians_[found->leader_].axes
                                 : found->boxed_[boxed].decay->axes(data.inputs),
                       data.rows, team);
  const std::vector<double> none(found->far_shares_.size(), 0.0);
  if (found->cycles_if(none) <= affordable) return found;
  return found->cycles_if(found->skipped_shares(team)) <= affordable ? std::move(found) : nullptr;
}

double Locality::cycles_of(Index part) const {
  const Index boxed = part - std::ssize(gaussians_);
  return boxed < 0 ? gaussians_[part].cycles : boxed_[boxed].plan.cycles_per_value();
}

double Locality::cycles_if(Doubles skipped_shares) const {
  double cycles = 0;
  for (Index part = 0; part < std::ssize(skipped_shares); ++part)
    cycles += cycles_of(part) * (1 - std::clamp(skipped_shares[part], 0.0, kTuned.most_skipped));
  return cycles;
}

// Boxes rule out fewer pairs than are far apart, and far fewer among many columns.
std::vector<double> Locality::skipped_shares(Team& team) const {
  std::vector<Index> members = index_range(0, std::ssize(data_.rows));
  const std::vector<Index> sources = evenly_spaced(members, kTuned.sample_rows);
  members = evenly_spaced(members, kTuned.measured_rows);
  std::ranges::sort(members, {}, [&](Index member) { return tree_->rank(member); });
  const std::vector<double> ones(sources.size(), 1.0);
  const Terms terms{sources, ones, kTuned.usual_negligible * static_cast<double>(sources.size())};
  std::vector<double> sums(members.size(), 0.0);
  std::vector<double> shares;
  for (const Part& part : parts<float>()) {
    const Index before = data_.counts.computed;
    part.product->set_targets(members, team);
    part.product->add(terms, sums.data(), team);
    const auto computed = static_cast<double>(data_.counts.computed.exchange(before) - before);
    shares.push_back(1 - computed / static_cast<double>(members.size() * sources.size()));
  }
  return shares;
}

template <class T>
auto Locality::parts() const -> std::vector<Part> {
  std::vector<Part> all;
  const auto append = [&](std::unique_ptr<Product> product) {
    all.push_back({std::move(product), cycles_of(std::ssize(all))});
  };
  for (const GaussianSpace& space : gaussians_) {
    if (space.has_few_axes()) {
      append(std::make_unique<InterpolatedProduct<T>>(data_, space, *tree_));
    } else {
      append(std::make_unique<NearbyProduct<T>>(data_, space, *tree_));
    }
  }
  for (const BoxedTerms& terms : boxed_)
    append(std::make_unique<BoxedProduct<T>>(data_, terms, *tree_));
  return all;
}

template <class T>
std::unique_ptr<Product> Locality::product() const {
  std::vector<Part> all = parts<T>();
  if (summands_.has_affine_part())
    all.push_back({std::make_unique<AffineProduct>(data_, summands_), 0});
  if (all.size() == 1) return std::move(all[0].product);
  const Precision precision = sizeof(T) == 4 ? Precision::float32 : Precision::float64;
  return std::make_unique<SumOfParts>(data_, precision, std::move(all), leader_);
}

// bound_values allows at least 16 roundings for each unit of the exponent. That has to cover a
// grid's error, and InterpolatedProduct's other errors. In NearbyProduct a cluster's centre lies in
// the box of its rows, and so no further from them than the root of the number of axes times the
// longest row, or than strays may lie.
double Locality::least_exponent(double steepest) const {
  double least = 0;
  for (const GaussianSpace& space : gaussians_) {
    const auto axes = static_cast<double>(space.axes.size());
    least = std::max(least, space.has_few_axes()
                                ? ChebyshevGrid<double>::kLargestError / kUnit64 / 16
                                : 16 * (axes + 1) * (std::min(steepest, kTuned.stray) + 1));
  }
  return gaussians_.empty() ? 0 : least + std::sqrt(steepest) + 1;
}

template std::unique_ptr<Product> Locality::product<float>() const;
template std::unique_ptr<Product> Locality::product<double>() const;

}  // namespace svmcore
