#include "bindings/python_rows.hpp"

#include "bindings/seam_arrays.hpp"
#include "product/training_rows.hpp"

namespace svmcore::bindings {
namespace {

py::tuple levels_of(const Extremes& extremes) {
  return py::make_tuple(extremes.level(0), extremes.level(1));
}

py::sequence sequence_of(const py::object& value, Index length, const char* message) {
  require(py::isinstance<py::sequence>(value) && static_cast<Index>(py::len(value)) == length,
          message);
  return value;
}

// Each method takes the GIL for itself, so that other threads run while the inner solver does.
class PythonRows final : public Rows {
 public:
  PythonRows(py::handle rows, const SubproblemStart& start, bool has_neighbourhoods, Team& team)
      : rows_(rows),
        problem_(start.problem),
        team_(team),
        values_(start.values),
        precision_(start.precision),
        active_(problem_.rows),
        has_neighbourhoods_(has_neighbourhoods) {}

  Survey survey(const Query& query) override {
    constexpr auto kShape = "Rows.survey must return two lists for each group, and the gradients";
    team_.rest();
    return with_gil([&] {
      py::object around = py::none();
      if (!query.anchors.empty()) {
        around = py::make_tuple(copy_to_numpy(query.anchors), query.neighbours, query.near_count);
      }
      const auto answer = sequence_of(
          rows_.attr("survey")(query.count, copy_to_numpy(query.watched), around), 2, kShape);
      Survey survey{.near = std::vector<Violators>(query.anchors.size())};
      const auto lists = sequence_of(
          answer[0], Index{2} * problem_.groups() * (1 + std::ssize(survey.near)), kShape);
      std::size_t next = 0;
      const auto read = [&](Violators& violators, Index count) {
        for (int group = 0; group < problem_.groups(); ++group) {
          violators.rising[group] = worst_of(lists[next++], group, 1, count);
          violators.falling[group] = worst_of(lists[next++], group, -1, count);
        }
      };
      read(survey.worst, query.count);
      for (Violators& near : survey.near) read(near, query.near_count);
      survey.watched_gradients =
          finite_values(answer[1], std::ssize(query.watched),
                        "Rows.survey must return a gradient for each watched variable");
      if (has_neighbourhoods_) {
        relative_cost_ = py::float_(rows_.attr("relative_cost"));
        require(relative_cost_ >= 0 && relative_cost_ <= 1, "Rows.relative_cost must be a share");
      }
      return survey;
    });
  }

  bool has_neighbourhoods() override { return has_neighbourhoods_; }
  double relative_cost() override { return relative_cost_; }

  void fill_tile(Indices variables, Tile& tile) override {
    with_gil([&] {
      const py::object answer = rows_.attr("tile")(copy_to_numpy(variables));
      if (precision_ == Precision::float32) {
        read_tile<float>(answer, std::ssize(variables), tile);
      } else {
        read_tile<double>(answer, std::ssize(variables), tile);
      }
    });
  }

  void apply(Indices variables, Doubles values) override {
    for (Index k = 0; k < std::ssize(variables); ++k) values_[variables[k]] = values[k];
    with_gil([&] { rows_.attr("apply")(copy_to_numpy(variables), copy_to_numpy(values)); });
  }

  Index active_rows() override { return active_; }

  void shrink(const Extremes& extremes, double slack, Indices pinned) override {
    with_gil([&] {
      const py::object left =
          rows_.attr("shrink")(levels_of(extremes), slack, copy_to_numpy(pinned));
      const Index active = PyIndex_Check(left.ptr()) != 0 ? left.cast<Index>() : 0;
      require(active > 0 && active <= active_,
              "Rows.shrink must return how many rows stay active: at least one, and no new ones");
      active_ = active;
    });
  }

  bool restore() override {
    if (active_ == problem_.rows) return false;
    return with_gil([&] {
      rows_.attr("restore")();
      active_ = problem_.rows;
      return true;
    });
  }

  double seconds_to_restore() override {
    if (active_ == problem_.rows) return 0;
    return with_gil([&] {
      const double seconds = py::float_(rows_.attr("seconds_to_restore")());
      require(seconds >= 0, "Rows.seconds_to_restore must return a number that is at least zero");
      return seconds;
    });
  }

  Extremes audit(const Extremes& extremes, double tolerance) override {
    return with_gil([&] {
      constexpr auto kShape =
          "Rows.audit must return the lowest and the highest gradient of two groups";
      const auto ends =
          array_of<double>(rows_.attr("audit")(levels_of(extremes), tolerance), 2, kShape);
      require(ends.shape(0) == 2 && ends.shape(1) == 2, kShape);
      return Extremes{{ends.at(0, 0), ends.at(0, 1)}, {ends.at(1, 0), ends.at(1, 1)}};
    });
  }

  Precision precision() override { return precision_; }

  void use_float64() override {
    with_gil([&] {
      rows_.attr("use_float64")();
      precision_ = Precision::float64;
      active_ = problem_.rows;
    });
  }

  std::vector<double> kernel_sums() override {
    return with_gil([&] {
      return finite_values(rows_.attr("kernel_sums")(), problem_.rows,
                           "Rows.kernel_sums must return a NumPy array with a sum for each row");
    });
  }

 private:
  // `sign` is 1 for the variables that can rise, and -1 for those that can fall.
  std::vector<Candidate> worst_of(const py::object& list, int group, double sign, Index count) {
    constexpr auto kShape = "each list of Rows.survey must be NumPy arrays (variables, gradients)";
    const auto parts = sequence_of(list, 2, kShape);
    const auto variables = array_of<Index>(parts[0], 1, kShape);
    const auto gradients = array_of<double>(parts[1], 1, kShape);
    require(variables.size() == gradients.size(), kShape);
    const Indices offered = span_of(variables);
    const Doubles slopes = span_of(gradients);
    std::vector<Candidate> candidates;
    candidates.reserve(offered.size());
    for (Index k = 0; k < std::ssize(offered); ++k) {
      const Index v = offered[k];
      if (sign * slopes[k] == kInfinity) continue;
      require_finite(slopes.subspan(k, 1));
      require(v >= 0 && v < problem_.variables() && problem_.group_of(v) == group &&
                  (sign > 0 ? values_[v] < problem_.upper[v] : values_[v] > problem_.lower[v]),
              "Rows.survey offered a variable that does not exist in its group, or cannot move");
      candidates.push_back({v, slopes[k]});
    }
    std::ranges::stable_sort(candidates, [&](const Candidate& a, const Candidate& b) {
      if (a.gradient != b.gradient) return sign * a.gradient < sign * b.gradient;
      return scramble(a.variable) < scramble(b.variable);
    });
    candidates.resize(std::min(count, std::ssize(candidates)));
    return candidates;
  }

  template <class T>
  void read_tile(const py::object& answer, Index size, Tile& tile) {
    constexpr auto kShape = "Rows.tile must return a NumPy matrix with a row for each variable";
    if (py::isinstance<py::tuple>(answer)) {
      const auto recipe = sequence_of(answer, 2, kShape);
      const py::tuple tables = recipe[0];
      Inputs inputs = inputs_of(tables);
      require(inputs[0].matrix.rows == size, kShape);
      const std::vector<Index> all = index_range(0, size);
      const TrainingRows data(std::move(inputs), expression_of(recipe[1]), all);
      const ReleasedGil released;
      data.compute_tile<T>(all, tile, team_);
      return;
    }
    const auto array = array_of<T>(answer, 2, kShape);
    require(array.shape(0) == size && array.shape(1) == size, kShape);
    require_finite(span_of(array));
    T* out = tile.reshape<T>(size);
    for (Index r = 0; r < size; ++r) {
      std::copy_n(array.data() + r * size, size, out + r * tile.stride);
    }
  }

  py::handle rows_;
  const Problem& problem_;
  Team& team_;
  std::vector<double> values_;
  Precision precision_;
  Index active_;
  bool has_neighbourhoods_;
  double relative_cost_ = 1;
};

}  // namespace

std::unique_ptr<Rows> python_rows(py::handle rows, const SubproblemStart& start,
                                  bool has_neighbourhoods, Team& team) {
  return std::make_unique<PythonRows>(rows, start, has_neighbourhoods, team);
}

}  // namespace svmcore::bindings
