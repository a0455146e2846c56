// The rows of one worker of a cluster.

#include "training/shard.hpp"

#include "bindings/convert.hpp"

namespace svmcore::bindings {
namespace {

Precision precision_named(const std::string& name) {
  return enum_named<Precision>(name, {"float32", "float64"});
}

// Extremes whose levels are these.
Extremes extremes_at(const py::tuple& levels) {
  const std::array both{levels[0].cast<double>(), levels[1].cast<double>()};
  return {both, both};
}

template <class T>
std::vector<T> field_of(const py::object& start, const char* name, Index length) {
  const py::object field = start.attr(name);
  if (field.is_none()) return {};
  std::vector<T> values = vector_of(field.cast<Array<T>>());
  require(std::ssize(values) == length, "a problem's arrays differ in length");
  return values;
}

// `start` has the fields of a Python SubproblemStart.
Problem problem_of(const py::object& start, Index rows) {
  const auto variables = static_cast<Index>(py::len(start.attr("values")));
  Problem problem{.rows = rows,
                  .linear = field_of<double>(start, "linear", variables),
                  .lower = field_of<double>(start, "lower", variables),
                  .upper = field_of<double>(start, "upper", variables),
                  .ridge = field_of<double>(start, "ridge", variables),
                  .group = field_of<std::uint8_t>(start, "group", variables)};
  require(rows > 0 && (variables == rows || variables == 2 * rows) && !problem.linear.empty() &&
              !problem.lower.empty() && !problem.upper.empty() &&
              std::ranges::all_of(problem.group, [](int group) { return group < 2; }),
          "a problem needs one or two bounded variables on each row, in one or two groups");
  // Of the tasks that run on a cluster, only the hard margin has two groups.
  problem.relative_to_margin = problem.groups() == 2;
  return problem;
}

// A store, and the problem that is open on it. From `open` on, all calls but `abandon` come from
// one thread, to which the team belongs.
class Shard {
 public:
  Shard(py::tuple tables, const py::tuple& program, const Array<Index>& rows,
        const Array<Index>& class_starts, Index cache_bytes, Index threads)
      : tables_(std::move(tables)), threads_(threads) {
    const Inputs inputs = inputs_of(tables_);
    const Expression expression = expression_of(program);
    const std::vector<Index> used = rows_of(rows, inputs[0].matrix.rows);
    const std::vector<Index> starts = class_starts_of(class_starts, std::ssize(used));
    without_gil(threads, [&](Team& team) {
      store_.emplace(inputs, expression, used, starts, cache_bytes, Strategy::automatic, team,
                     std::vector<Index>{}, true);
    });
  }

  py::tuple scales() const {
    return py::make_tuple(store_->suits_float32(), store_->scales().fits_float32(),
                          store_->strategy() == Strategy::nearby);
  }
  py::tuple work() const {
    const WorkCounts& counts = store_->data().counts;
    return py::make_tuple(counts.computed.load(), counts.reused.load());
  }

  void admit(py::tuple longer) {
    Team alone(1);
    store_->admit_guests(inputs_of(longer), alone);
    tables_ = std::move(longer);
  }

  Array<Index> arrange(const Array<Index>& members) const {
    std::vector<Index> arranged = rows_of(members, store_->size());
    require(std::ranges::adjacent_find(arranged, std::greater_equal{}) == arranged.end(),
            "members must rise");
    store_->arrange(arranged);
    return to_numpy(std::move(arranged));
  }

  void open(const py::object& start, double tol) {
    std::vector<Index> members =
        rows_of(start.attr("members").cast<Array<Index>>(), store_->size());
    Problem problem = problem_of(start, std::ssize(members));
    std::vector<double> values = field_of<double>(start, "values", problem.variables());
    const Precision precision = precision_named(start.attr("precision").cast<std::string>());
    const ReleasedGil released;
    open_.reset();
    team_.emplace(threads_, [this] {
      if (abandoned_) throw std::runtime_error("the fit was abandoned");
    });
    open_.emplace(*store_, std::move(problem), std::move(members), std::move(values), precision,
                  tol, *team_);
  }

  void apply(const Array<Index>& variables, const Array<double>& values, const Array<Index>& guests,
             const Array<double>& coefficients) {
    require(variables.size() == values.size() && guests.size() == coefficients.size(),
            "there must be one value for each variable and guest");
    const std::vector<Index> moved = active_variables(variables);
    const std::vector<Index> visiting =
        rows_of(guests, std::ssize(store_->data().rows) - store_->size());
    const ReleasedGil released;
    opened().apply(moved, span_of(values), visiting, span_of(coefficients));
  }

  // `anchors` are members of the store, or guests.
  py::tuple survey(Index count, const Array<Index>& watched, const Array<Index>& anchors,
                   Index neighbours, Index near_count) {
    require(count > 0 && neighbours > 0 && near_count > 0,
            "a survey asks for at least one candidate");
    const Query query{.count = count,
                      .watched = active_variables(watched),
                      .neighbours = neighbours,
                      .near_count = near_count};
    const std::vector<Index> members = rows_of(anchors, std::ssize(store_->data().rows));
    Survey found = [&] {
      const ReleasedGil released;
      return rows().survey(query, members);
    }();
    found.near.insert(found.near.begin(), std::move(found.worst));
    std::vector<Index> variables;
    std::vector<double> gradients;
    std::vector<Index> edges{0};
    for (const Violators& violators : found.near) {
      for (int list = 0; list < 2 * opened().problem().groups(); ++list) {
        for (const Candidate& candidate :
             (list % 2 == 0 ? violators.rising : violators.falling)[list / 2]) {
          variables.push_back(candidate.variable);
          gradients.push_back(candidate.gradient);
        }
        edges.push_back(std::ssize(variables));
      }
    }
    return py::make_tuple(to_numpy(std::move(variables)), to_numpy(std::move(gradients)),
                          to_numpy(std::move(edges)), to_numpy(std::move(found.watched_gradients)));
  }

  void shrink(const py::tuple& levels, double slack, const Array<Index>& pinned) {
    const Extremes extremes = extremes_at(levels);
    const std::vector<Index> variables = active_variables(pinned);
    const ReleasedGil released;
    rows().shrink(extremes, slack, variables);
  }

  Array<double> audit(const py::tuple& levels, double tolerance) {
    const Extremes extremes = extremes_at(levels);
    const auto [lowest, highest] = [&] {
      const ReleasedGil released;
      rows().restore();
      return rows().audit(extremes, tolerance);
    }();
    return to_numpy(std::vector{lowest[0], lowest[1], highest[0], highest[1]}, {2, 2});
  }

  Array<double> kernel_sums() {
    require(rows().active_rows() == opened().problem().rows, "some rows are set aside");
    return to_numpy(rows().kernel_sums());
  }

  LocalRows& rows() { return opened().rows(); }
  void abandon() { abandoned_ = true; }

 private:
  ShardRows& opened() {
    if (!open_) throw std::logic_error("no problem is open on this shard");
    return *open_;
  }

  std::vector<Index> active_variables(const Array<Index>& variables) {
    std::vector<Index> checked = rows_of(variables, opened().problem().variables());
    require(std::ranges::all_of(checked, [&](Index v) { return opened().is_active(v); }),
            "a variable's row is set aside");
    return checked;
  }

  py::tuple tables_;
  Index threads_;
  std::atomic<bool> abandoned_{false};
  std::optional<KernelStore> store_;
  std::optional<Team> team_;
  std::optional<ShardRows> open_;
};

}  // namespace

void bind_shard(py::module_& module) {
  const py::call_guard<ReleasedGil> released;
  py::class_<Shard>(module, "Shard")
      .def(py::init<py::tuple, const py::tuple&, const Array<Index>&, const Array<Index>&, Index,
                    Index>())
      .def("scales", &Shard::scales)
      .def("work", &Shard::work)
      .def("admit", &Shard::admit)
      .def("arrange", &Shard::arrange)
      .def("open", &Shard::open)
      .def("apply", &Shard::apply)
      .def("survey", &Shard::survey)
      .def("shrink", &Shard::shrink)
      .def("audit", &Shard::audit)
      .def("kernel_sums", &Shard::kernel_sums)
      .def("abandon", &Shard::abandon)
      .def("active_rows", [](Shard& self) { return self.rows().active_rows(); })
      .def("relative_cost", [](Shard& self) { return self.rows().relative_cost(); })
      .def("seconds_to_restore", [](Shard& self) { return self.rows().seconds_to_restore(); })
      .def(
          "restore", [](Shard& self) { self.rows().restore(); }, released)
      .def("use_float64", [](Shard& self) { self.rows().use_float64(); }, released);
}

}  // namespace svmcore::bindings
