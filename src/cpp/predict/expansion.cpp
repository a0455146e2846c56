#include "predict/expansion.hpp"

#include <array>

#include "data/locality_tree.hpp"

namespace svmcore {
namespace {

constexpr Index kBundle = kBlockRows;
constexpr Index kBundlesAtOnce = 8;  // copied together, where only some vectors take part
constexpr Index kQueriesAtOnce = 256;
constexpr Index kNeighboursAtOnce = 128;
constexpr Index kValuesAtOnce = Index{1} << 18U;
constexpr Index kMoreForIndex = 4;
constexpr double kCyclesPerTerm = 0.1;
constexpr double kCyclesPerRun = 0.3;

Box box_of(const Axes& axes, Indices rows) {
  Box box(axes.size());
  std::vector<double> point(axes.size());
  for (const Index row : rows) {
    axes.read(row, point.data());
    box.include(point.data());
  }
  return box;
}

}  // namespace

Expansion::Expansion(const Support& support, std::vector<Index> vectors,
                     const std::function<std::vector<Share>(Index)>& shares_of)
    : support_(support), vectors_(std::move(vectors)) {
  auto& [narrow, wide] = term_coefficients_;
  const Axes axes = support.decay() ? support.decay()->axes(support.inputs()) : Axes{};
  std::vector<Share> shares;
  Index own = -1;
  for (Index first = 0; first < std::ssize(vectors_); first += kBundle) {
    const Indices bundle =
        Indices(vectors_).subspan(first, std::min(kBundle, std::ssize(vectors_) - first));
    first_run_.push_back(std::ssize(runs_));
    for (Index begin = 0, end = 0; begin < std::ssize(bundle); begin = end) {
      if (support.class_of(bundle[begin]) != own)
        shares = shares_of(own = support.class_of(bundle[begin]));
      while (end < std::ssize(bundle) && support.class_of(bundle[end]) == own) ++end;
      for (const Share& share : shares) {
        const Index first_term = std::ssize(wide);
        for (Index place = begin; place < end; ++place) {
          const double coefficient = share.coefficient(bundle[place]);
          if (coefficient == 0) continue;
          term_places_.push_back(static_cast<std::uint8_t>(place));
          wide.push_back(coefficient);
        }
        if (std::ssize(wide) > first_term)
          runs_.push_back({share.output, first_term, std::ssize(wide) - first_term});
      }
    }
    if (!support.decay()) continue;
    std::vector<Index> rows(bundle.size());
    std::ranges::transform(bundle, rows.begin(), [&](Index v) { return support.row(v); });
    boxes_.push_back(box_of(axes, rows));
  }
  first_run_.push_back(std::ssize(runs_));
  narrow.assign(wide.begin(), wide.end());
}

double Expansion::cycles() const {
  return static_cast<double>(vectors_.size()) * support_.plan().cycles_per_value() +
         static_cast<double>(term_places_.size()) * kCyclesPerTerm +
         static_cast<double>(runs_.size()) * kCyclesPerRun;
}

// The outputs of some queries.
template <class T>
class Expansion::Batch {
 public:
  Batch(const Expansion& expansion, const Inputs& queries, Indices picked, Index outputs, T least,
        Team& team)
      : expansion_(expansion),
        gram_(expansion.support_.plan()),
        outputs_(outputs),
        least_(least),
        stride_(round_up(std::ssize(picked), routines_.lanes)),
        values_(outputs * stride_, 0.0),
        team_(team) {
    Team alone(1);
    panels_ = gram_.panels(queries, {picked.begin(), picked.end()}, alone);
  }

  void add_bundles(Index begin, Index end) {
    const Support& support = expansion_.support_;
    const Indices vectors = expansion_.vectors_;
    const Points<T>& all = support.points<T>(team_);
    const Index last = std::min(end * kBundle, std::ssize(vectors));
    if (std::ssize(vectors) == support.size()) {
      gram_.scan(all, begin * kBundle, last, panels_, team_,
                 [&](const Block<T>& block) { add_block(block, 0); });
      return;
    }
    for (Index first = begin * kBundle; first < last; first += kBundlesAtOnce * kBundle) {
      const Index count = std::min(kBundlesAtOnce * kBundle, last - first);
      gram_.scan(subset(support.plan(), all, vectors.subspan(first, count)), 0, count, panels_,
                 team_, [&](const Block<T>& block) { add_block(block, first); });
    }
  }

  void show(const Use<T>& use) const { use(panels_.points, values_.data(), stride_); }

 private:
  void add_block(Block<T> block, Index offset) {
    if (least_ > 0) {
      flushed_.make_room(block.shape.rows * block.shape.stride);
      routines_.flush(block.values, least_, block.shape, flushed_.data());
      block.values = flushed_.data();
    }
    const T* coefficients = std::get<std::vector<T>>(expansion_.term_coefficients_).data();
    for (Index row = 0; row < block.shape.rows; row += kBundle) {
      const Index bundle = (offset + block.first_row + row) / kBundle;
      for (Index r = expansion_.first_run_[bundle]; r < expansion_.first_run_[bundle + 1]; ++r) {
        const Run& run = expansion_.runs_[r];
        if (run.output >= outputs_) continue;
        routines_.combine_some(block.row(row), {run.terms, block.shape.vectors, block.shape.stride},
                               expansion_.term_places_.data() + run.first_term,
                               coefficients + run.first_term,
                               values_.data() + run.output * stride_ + block.first_column);
      }
    }
  }

  const simd::Routines<T>& routines_ = simd::routines<T>();
  const Expansion& expansion_;
  Gram<T> gram_;
  Index outputs_;
  T least_;
  Index stride_;
  Buffer<double> values_;
  Buffer<T> flushed_;
  Panels<T> panels_;
  Team& team_;
};

template <class T>
void Expansion::evaluate(const Inputs& queries, Indices picked, Index outputs, double negligible,
                         Team& team, const Use<T>& use) const {
  if (picked.empty()) return;
  support_.points<T>(team);
  const KernelPlan& plan = support_.plan();
  const Index bundles = std::ssize(first_run_) - 1;
  const double each = cycles() * sizeof(T) / sizeof(float) + plan.cycles_per_row() +
                      4 * static_cast<double>(outputs);
  if (!support_.decay()) {
    const Index group = simd::kPanelVectors * simd::routines<T>().lanes;
    // An inverted index is searched once for all of its queries, so it pays to have many.
    const Index more = plan.has_wide_sparse() ? kMoreForIndex : 1;
    const Index at_once =
        std::clamp(more * kValuesAtOnce / outputs / group * group, group, more * kQueriesAtOnce);
    const bool wants_many = plan.uses(Measure::Kind::callback) || plan.has_wide_sparse();
    team.split(std::ssize(picked), each, wants_many ? at_once : group, [&](Index begin, Index end) {
      for (Index first = begin; first < end; first += at_once) {
        Batch<T> batch(*this, queries, picked.subspan(first, std::min(at_once, end - first)),
                       outputs, 0, team);
        batch.add_bundles(0, bundles);
        batch.show(use);
      }
    });
    return;
  }

  const Decay& decay = *support_.decay();
  const Axes axes = decay.axes(queries);
  const LocalityTree tree(axes, picked, team);
  const std::vector<Index> ordered = take(picked, tree.order());
  const std::vector<Index> edges = tree.cut(index_range(0, std::ssize(picked)), kNeighboursAtOnce);
  const double reach = decay.reach(negligible / 2);
  const auto least = static_cast<T>(std::is_same_v<T, double> ? negligible : 0);
  team.split(std::ssize(edges) - 1, each * kBundle, 1, [&](Index begin, Index end) {
    for (Index k = begin; k < end; ++k) {
      const Indices rows = Indices(ordered).subspan(edges[k], edges[k + 1] - edges[k]);
      const Box box = box_of(axes, rows);
      const auto is_far = [&](Index bundle) {
        return decay.distance(box.low.data(), box.high.data(), boxes_[bundle]) >= reach;
      };
      Batch<T> batch(*this, queries, rows, outputs, least, team);
      for (Index first = 0, last = 0; first < bundles; first = ++last) {
        while (last < bundles && !is_far(last)) ++last;
        batch.add_bundles(first, last);
      }
      batch.show(use);
    }
  });
}

template void Expansion::evaluate(const Inputs&, Indices, Index, double, Team&,
                                  const Use<float>&) const;
template void Expansion::evaluate(const Inputs&, Indices, Index, double, Team&,
                                  const Use<double>&) const;

}  // namespace svmcore
