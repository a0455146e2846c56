// What the linear solvers' losses report, against the textbook formulas.

#include "check.hpp"
#include "linear/logistic_loss.hpp"
#include "linear/quadratic_loss.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

using linear::Assessment;
using linear::QuadraticLoss;
using linear::QuadraticShape;
using linear::Vector;

constexpr Index kRows = 41;  // odd, so that the last row has no partner

// Feasible coefficients: some zero, some at their bound, and some free. Some rows have no cost.
struct Point {
  Vector y, costs, f, beta;

  explicit Point(QuadraticShape shape) {
    Random random(3);
    for (Index i = 0; i < kRows; ++i) {
      const double sign = random.uniform() < 0.5 ? -1 : 1;
      y.push_back(shape.one_sided ? sign : 4 * random.uniform() - 2);
      costs.push_back(i % 7 == 3 ? 0 : 0.5 + random.uniform());
      f.push_back(4 * random.uniform() - 2);
      beta.push_back(sign * costs[i] * std::clamp(2 * random.uniform() - 0.5, 0.0, 1.0));
    }
  }
};

Assessment by_the_book(const QuadraticLoss& loss, QuadraticShape shape, const Point& at) {
  Assessment sums;
  for (Index i = 0; i < kRows; ++i) {
    if (at.costs[i] == 0) continue;
    const double slack = std::max(
        shape.one_sided ? 1 - at.y[i] * at.f[i] : std::abs(at.y[i] - at.f[i]) - shape.epsilon, 0.0);
    const double primal = at.costs[i] * (shape.squared ? slack * slack : slack);
    const double beta = at.beta[i];
    const double dual = beta * at.y[i] - shape.epsilon * std::abs(beta) -
                        (shape.squared ? beta * beta / (4 * at.costs[i]) : 0);
    const auto [rising, falling] = loss.dual_slopes(i, at.f[i], beta);
    sums += {primal, 0, primal - dual + beta * at.f[i], rising, falling};
  }
  return sums;
}

TEST(quadratic_losses_are_assessed_by_the_book) {
  for (const QuadraticShape shape :
       {QuadraticShape{true, false}, {true, true}, {false, false, 0.3}, {false, true, 0.3}}) {
    Point at(shape);
    const QuadraticLoss loss(shape, at.y, at.costs);
    const Assessment expected = by_the_book(loss, shape, at);
    const Assessment found = loss.assess({0, kRows}, at.f.data(), at.beta.data(), nullptr);
    CHECK_NEAR(found.fenchel_gap, expected.fenchel_gap, 1e-12);
    for (const Assessment& each :
         {found, loss.assess_without_gap({0, kRows}, at.f.data(), at.beta.data())}) {
      CHECK_NEAR(each.loss, expected.loss, 1e-12);
      CHECK(each.lowest == expected.lowest && each.highest == expected.highest);
    }

    const Vector off(kRows, 0.05);
    const linear::Uncertainty uncertainty{off.data(), 0};
    const Assessment worst = loss.assess({0, kRows}, at.f.data(), at.beta.data(), &uncertainty);
    for (Index i = 0; i < kRows; ++i) {
      // Each row goes to the end at which its own gap is larger.
      at.f[i] += off[i];
      const double above = by_the_book(loss, shape, at).fenchel_gap;
      at.f[i] -= 2 * off[i];
      if (by_the_book(loss, shape, at).fenchel_gap < above) at.f[i] += 2 * off[i];
    }
    const Assessment moved = by_the_book(loss, shape, at);
    CHECK(moved.fenchel_gap <= worst.fenchel_gap && worst.fenchel_gap < moved.fenchel_gap + 1e-9);
    CHECK(worst.loss - worst.loss_error <= moved.loss);
    CHECK(worst.lowest <= moved.lowest && moved.highest <= worst.highest);
  }
}

TEST(logistic_losses_are_summed_by_the_book) {
  const Point at({.one_sided = true});
  Vector labels;
  Vector logits;
  double expected = 0;
  for (Index i = 0; i < kRows; ++i) {
    labels.push_back(at.y[i] > 0 ? 1 : 0);
    logits.insert(logits.end(), {3, 3 + at.f[i]});
    expected += at.costs[i] * std::log(1 + std::exp(-at.y[i] * at.f[i]));
  }
  const linear::LogisticLoss logistic(at.y, at.costs);
  const linear::SoftmaxLoss softmax(labels, 2, at.costs);
  CHECK_NEAR(logistic.assess_without_gap({0, kRows}, at.f.data(), nullptr).loss, expected, 1e-12);
  CHECK_NEAR(softmax.assess_without_gap({0, kRows}, logits.data(), nullptr).loss, expected, 1e-12);
}

}  // namespace
}  // namespace svmcore::tests
