// Rounds on the rows around several anchors.

#include <set>

#include "check.hpp"
#include "reference.hpp"
#include "smo/local_rows.hpp"
#include "smo/working_sets.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kRows = 3000;

// Every variable is free, and the gradients are random.
struct Scene {
  explicit Scene(Index columns = 3)
      : table(random_rows(kRows, columns, columns, 1), columns, Form::dense64) {
    for (Index v = 0; v < kRows; ++v) values[v] = v % 2 == 0 ? 1e-3 : -1e-3;
    store.arrange(members);
    sums.emplace(store, members, values, RunningSums::Known{}, RunningSums::Options{}, team);
    rows.emplace(problem, values, *sums, team);
  }
  double kernel_between(Index a, Index b) const {
    return kernel.formula(table[members[a]], table[members[b]]);
  }

  Team team{3};
  KernelCase kernel = rbf(30);
  Table table;
  std::vector<Index> members = index_range(0, kRows);
  KernelStore store{
      table.inputs(), kernel.expression, members, {0, kRows}, 0, Strategy::nearby, team};
  Problem problem{.rows = kRows,
                  .linear = Random(2).uniforms(kRows, -1, 1),
                  .lower = std::vector(kRows, -1.0),
                  .upper = std::vector(kRows, 1.0)};
  std::vector<double> values = std::vector(kRows, 0.0);
  std::optional<RunningSums> sums;
  std::optional<LocalRows> rows;
};

void check_nearest(Index columns) {
  Scene scene(columns);
  for (const Index anchor : {0, 1234, 2999}) {
    std::vector<Index> order = index_range(0, kRows);
    std::ranges::sort(order, std::greater{},
                      [&](Index row) { return scene.kernel_between(anchor, row); });
    // So many that every cluster is searched.
    const std::vector<Index> half = scene.sums->product().nearest(scene.members[anchor], kRows / 2);
    CHECK(std::set(half.begin(), half.end()) == std::set(order.begin(), order.begin() + kRows / 2));

    const std::vector<Index> few = scene.sums->product().nearest(scene.members[anchor], 200);
    CHECK(few.size() == 200);
    const std::set close(order.begin(), order.begin() + 200);
    CHECK(std::ranges::count_if(few, [&](Index row) { return close.contains(row); }) > 100);
    CHECK(std::ranges::count(few, anchor) == 1);
  }
}

TEST(neighbourhoods_hold_the_nearest_rows) {
  check_nearest(3);
  check_nearest(5);
}

TEST(neighbourhoods_give_disjoint_sets_with_over_relaxed_gradients) {
  Scene scene;
  WorkingSets planner(scene.problem, scene.values, *scene.rows, {}, scene.team);
  planner.find_violators();
  CHECK(planner.kind() == WorkingSets::Kind::worst_violators);
  // As if every variable had just moved.
  planner.record({WorkingSet{}},
                 {.variables = index_range(0, kRows), .were_free = kRows, .are_free = kRows});
  planner.find_violators();
  CHECK(planner.kind() == WorkingSets::Kind::neighbourhoods);
  CHECK(planner.choose(1e-3, 100).size() == 1);  // the first anchors are picked in this round
  const double level = planner.find_violators().level(0);
  const std::vector<WorkingSet> sets = planner.choose(1e-3, 100);
  CHECK(sets.size() == 4);
  std::set<Index> seen;
  for (const WorkingSet& set : sets) {
    for (Index k = 0; k < std::ssize(set.variables); ++k) {
      const Index v = set.variables[k];
      CHECK(seen.insert(v).second);
      if (k % 20 != 0) continue;
      double gradient = scene.problem.linear[v];
      for (Index other = 0; other < kRows; ++other)
        gradient += scene.values[other] * scene.kernel_between(v, other);
      CHECK_NEAR(set.gradients[k] - level,
                 kTuning.neighbourhoods.over_relaxation * (gradient - level), 1e-10);
    }
  }
  planner.find_violators();
  CHECK(planner.choose(1e-3, 3).size() == 1);  // too few steps are left for four tiles
}

// Two tiles each move a pair of variables by one, and the kernel couples the pairs by `coupling`.
JointStep::Retreat judged(JointStep& step, double coupling) {
  const Problem problem{.rows = 4, .linear = std::vector(4, 0.0)};
  const std::vector<double> signs{1, -1, 1, -1};
  std::vector<double> given;
  std::vector<double> after;
  for (const double sign : signs) {
    given.push_back(-kTuning.neighbourhoods.over_relaxation * sign);
    after.push_back(coupling * sign);
  }
  step.record(2, {index_range(0, 4), std::vector(4, 0.0), signs, given});
  return step.judge(problem, after, {{0, 0}, {0, 0}});
}

TEST(tiles_that_overshoot_together_become_fewer_and_recover) {
  JointStep step;
  CHECK(step.tiles_allowed() == 4);
  CHECK(judged(step, 0.8).variables.empty());
  CHECK(step.tiles_allowed() == 2);
  for (Index round = 0; round < 40; ++round) CHECK(judged(step, 0.1).variables.empty());
  CHECK(step.tiles_allowed() == kTuning.neighbourhoods.most);
}

TEST(a_joint_step_that_climbs_is_cut_back_to_the_lowest_point) {
  JointStep step;
  const JointStep::Retreat back = judged(step, 3);  // the slope goes from -4 to 12
  CHECK(back.variables == index_range(0, 4));
  for (Index v = 0; v < 4; ++v) CHECK_NEAR(back.values[v], v % 2 == 0 ? 0.25 : -0.25, 1e-15);
}

}  // namespace
}  // namespace svmcore::tests
