#include "predict/coupling.hpp"

#include <cmath>

#include "base/buffer.hpp"
#include "simd/dispatch.hpp"

namespace svmcore {
namespace {

constexpr double kResidual = 1e-14;

// Adding 1 to every entry of the quadratic form builds in the constraint and makes it positive
// definite. Scaled by its diagonal it is well conditioned, so conjugate gradients need few steps.
class Coupling {
 public:
  Coupling(Index classes, double least)
      : classes_(classes),
        pairs_(classes * (classes - 1) / 2),
        widest_(std::log((1 - least) / least)),
        entries_(round_up(pairs_, simd::kPadding), 0.0),
        diagonal_(classes),
        residual_(classes),
        direction_(classes),
        image_(classes) {}

  void solve(const double* log_odds, double* p) {
    build(log_odds);
    std::fill_n(p, classes_, 0.0);
    std::ranges::fill(residual_, 1.0);
    std::ranges::fill(direction_, 0.0);
    double last = 1;
    for (Index step = 0; step < 2 * classes_ + 20; ++step) {
      for (Index c = 0; c < classes_; ++c) image_[c] = residual_[c] / (diagonal_[c] + 1);
      const double energy = simd_.dot(residual_.data(), image_.data(), classes_);
      if (!(energy > kResidual * kResidual)) break;
      for (Index c = 0; c < classes_; ++c)
        direction_[c] = image_[c] + energy / last * direction_[c];
      multiply();
      const double length = energy / simd_.dot(direction_.data(), image_.data(), classes_);
      simd_.add_scaled(direction_.data(), length, classes_, p);
      simd_.add_scaled(image_.data(), -length, classes_, residual_.data());
      last = energy;
    }
    for (Index c = 0; c < classes_; ++c) p[c] = std::max(p[c], 0.0);
    const double sum = std::accumulate(p, p + classes_, 0.0);
    for (Index c = 0; c < classes_; ++c) p[c] /= sum;
  }

 private:
  // Leaves r_ij r_ji in each pair's entry.
  void build(const double* log_odds) {
    double* entries = entries_.data();
    for (Index k = 0; k < pairs_; ++k) entries[k] = std::clamp(log_odds[k], -widest_, widest_);
    std::fill(entries + pairs_, entries + entries_.size(), 0.0);
    simd_.exp(entries, -1, {1, entries_.size() / simd_.lanes, entries_.size()}, entries);
    std::ranges::fill(diagonal_, 0.0);
    for (Index a = 0; a < classes_; entries += classes_ - ++a) {
      const Index rivals = classes_ - a - 1;
      double* others = diagonal_.data() + a + 1;
      double* losses = image_.data();
      for (Index k = 0; k < rivals; ++k) {
        const double wins = 1 / (1 + entries[k]);
        losses[k] = entries[k] * wins;
        others[k] += wins * wins;
        entries[k] = wins * losses[k];
      }
      diagonal_[a] += simd_.dot(losses, losses, rivals);
    }
  }

  void multiply() {
    const double sum = std::accumulate(direction_.begin(), direction_.end(), 0.0);
    for (Index c = 0; c < classes_; ++c) image_[c] = sum + diagonal_[c] * direction_[c];
    const double* entries = entries_.data();
    for (Index a = 0; a < classes_; entries += classes_ - ++a) {
      image_[a] -= simd_.dot(entries, direction_.data() + a + 1, classes_ - a - 1);
      simd_.add_scaled(entries, -direction_[a], classes_ - a - 1, image_.data() + a + 1);
    }
  }

  const simd::Routines<double>& simd_ = simd::routines<double>();
  Index classes_;
  Index pairs_;
  double widest_;  // of the log-odds
  Buffer<double> entries_;
  std::vector<double> diagonal_;
  std::vector<double> residual_;
  std::vector<double> direction_;
  std::vector<double> image_;
};

}  // namespace

void couple(const double* log_odds, Index queries, Index classes, double least, double* out,
            Team& team) {
  const Index pairs = classes * (classes - 1) / 2;
  team.split(queries, 20 * static_cast<double>(pairs + 4 * classes), 1,
             [&](Index begin, Index end) {
               Coupling coupling(classes, least);
               for (Index q = begin; q < end; ++q)
                 coupling.solve(log_odds + q * pairs, out + q * classes);
             });
}

}  // namespace svmcore
