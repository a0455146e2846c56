// Lets Python objects stand behind the seam. python/svmcore/_seam.py states what they must do.
// Whatever they return is checked here, because the solver indexes with it.

#include <cmath>

#include "bindings/training.hpp"
#include "product/kernel_scales.hpp"
#include "smo/audit.hpp"

namespace svmcore::bindings {
namespace {

const char* name_of(Precision precision) {
  return precision == Precision::float32 ? "float32" : "float64";
}

template <class Values>
auto copy_to_numpy(const Values& values) {
  return to_numpy(std::vector(values.begin(), values.end()));
}

template <class Values>
py::object numpy_or_none(const Values& values) {
  return values.empty() ? py::object(py::none()) : py::object(copy_to_numpy(values));
}

py::tuple levels_of(const Extremes& extremes) {
  return py::make_tuple(extremes.level(0), extremes.level(1));
}

py::sequence sequence_of(const py::object& value, Index length, const char* message) {
  require(py::isinstance<py::sequence>(value) && static_cast<Index>(py::len(value)) == length,
          message);
  return value;
}

// Only NumPy's own arrays are read: converting another library's would hide a transfer.
template <class T>
Array<T> array_of(const py::object& value, Index dimensions, const char* message) {
  require(py::isinstance<py::array>(value), message);
  const auto array = py::reinterpret_borrow<py::array>(value);
  const char kind = array.dtype().kind();
  require(array.ndim() == dimensions && kind == (std::is_integral_v<T> ? 'i' : 'f'), message);
  return array.cast<Array<T>>();
}

template <class T>
void require_finite(std::span<const T> values) {
  int finite = 1;
  for (const T value : values) finite &= std::isfinite(value) ? 1 : 0;
  require(finite != 0, "the kernel overflows on X: scale the features, or lower gamma or degree");
}

std::vector<double> finite_values(const py::object& value, Index length, const char* message) {
  const auto array = array_of<double>(value, 1, message);
  require(array.size() == length, message);
  require_finite(span_of(array));
  return vector_of(array);
}

// The kernel of a backend that leaves the audit to this process. See HostKernel in Python.
struct HostKernel {
  HostKernel(const py::object& kernel, Team& team)
      : tables(kernel.attr("tables")),
        data(inputs_of(tables), expression_of(kernel.attr("code")),
             rows_of(kernel.attr("rows").cast<Array<Index>>(), inputs_of(tables)[0].matrix.rows),
             vector_of(kernel.attr("copies").cast<Array<Index>>())),
        scales(data, team),
        least_exponent(kernel.attr("least_exponent").cast<double>()) {}

  py::tuple tables;
  TrainingRows data;
  KernelScales scales;
  double least_exponent;
};

// Sums that a device keeps. It knows no bound on their errors, and may add terms in any order.
class DeviceSums final : public AuditedSums {
 public:
  DeviceSums(py::handle rows, const HostKernel& kernel, const Problem& problem, Indices members,
             Doubles values, Precision precision, Team& team)
      : rows_(rows),
        kernel_(kernel),
        problem_(problem),
        members_(members),
        precision_(precision),
        team_(team) {
    for (Index row = 0; row < problem.rows; ++row) {
      if (problem.coefficient(row, values) == 0) continue;
      sources_.push_back(members[row]);
      coefficients_.push_back(problem.coefficient(row, values));
    }
  }

  Precision precision() const override { return precision_; }
  double error_scale(Index row) const override { return kernel_.scales.error_scale(members_[row]); }

  std::vector<Bounded> current_sums() override {
    return with_errors([&] { return rows_.attr("kernel_sums")(); },
                       std::vector(problem_.rows, kInfinity));
  }

  std::vector<Bounded> float64_sums(Indices rows, double /*negligible*/) override {
    KernelScales::Load load{.longest_batch = problem_.rows};
    kernel_.scales.add_terms(load, {sources_, coefficients_}, problem_.final_rounding());
    return with_errors([&] { return rows_.attr("float64_sums")(copy_to_numpy(rows)); },
                       kernel_.scales.errors(take(members_, rows), load, Precision::float64,
                                             kernel_.least_exponent));
  }

  std::vector<Bounded> precise_sums(Indices rows, double accuracy) override {
    return kernel_.scales.precise_sums(take(members_, rows), {sources_, coefficients_, accuracy},
                                       problem_.final_rounding(), team_);
  }

  void replace_sums(Indices rows, std::span<const Bounded> sums) override {
    std::vector<double> values(sums.size());
    std::ranges::transform(sums, values.begin(), &Bounded::value);
    with_gil([&] { rows_.attr("replace_sums")(copy_to_numpy(rows), to_numpy(std::move(values))); });
  }

 private:
  template <class Call>
  static std::vector<Bounded> with_errors(Call call, Doubles errors) {
    const std::vector<double> values = with_gil([&] {
      return finite_values(call(), std::ssize(errors),
                           "Rows must return a NumPy array with a sum for each row");
    });
    std::vector<Bounded> sums(values.size());
    for (Index k = 0; k < std::ssize(sums); ++k) sums[k] = {values[k], errors[k]};
    return sums;
  }

  py::handle rows_;
  const HostKernel& kernel_;
  const Problem& problem_;
  Indices members_;
  Precision precision_;
  Team& team_;
  std::vector<Index> sources_;
  std::vector<double> coefficients_;
};

// Each method takes the GIL for itself, so that other threads run while the inner solver does.
class PythonRows final : public Rows {
 public:
  PythonRows(py::handle rows, const PairStart& start, bool has_neighbourhoods,
             const HostKernel* host, Team& team)
      : rows_(rows),
        problem_(start.problem),
        members_(start.members),
        host_(host),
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
    if (host_ != nullptr) {
      DeviceSums sums(rows_, *host_, problem_, members_, values_, precision_, team_);
      return audit_.run(problem_, values_, extremes, tolerance, sums);
    }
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
  Indices members_;
  const HostKernel* host_;
  Team& team_;
  Audit audit_;
  std::vector<double> values_;
  Precision precision_;
  Index active_;
  bool has_neighbourhoods_;
  double relative_cost_ = 1;
};

// It is made and destroyed with the GIL held.
class PythonBackend final : public Backend {
 public:
  PythonBackend(py::handle backend, Index members)
      : backend_(backend),
        starts_(class_starts_of(backend.attr("class_starts").cast<Array<Index>>(), members)),
        suits_float32_(backend.attr("suits_float32").cast<bool>()),
        fits_float32_(backend.attr("fits_float32").cast<bool>()),
        has_neighbourhoods_(backend.attr("has_neighbourhoods").cast<bool>()),
        tiles_{.least = backend.attr("least_working_set").cast<Index>(),
               .most = backend.attr("working_set").cast<Index>(),
               .whole = backend.attr("whole_tile").cast<Index>()} {
    require(tiles_.least >= 128 && tiles_.most >= tiles_.least && tiles_.whole >= 1 &&
                std::max(tiles_.most, tiles_.whole) <= 16384,
            "a backend needs 128 <= least_working_set <= working_set <= 16384 and 1 <= whole_tile "
            "<= 16384");
    if (const py::object kernel = backend.attr("host_kernel"); !kernel.is_none()) {
      Team alone(1);
      host_ = std::make_unique<HostKernel>(kernel, alone);
      require(std::ssize(host_->data.rows) == members, "the host's kernel must have every member");
    }
  }

  const std::vector<Index>& class_starts() const override { return starts_; }
  bool suits_float32() const override { return suits_float32_; }
  bool fits_float32() const override { return fits_float32_; }

  Solved solve_from(PairStart start, const SolverOptions& options, Monitor& monitor,
                    Team& team) override {
    open(start);
    PythonRows rows(rows_, start, has_neighbourhoods_, host_.get(), team);
    SolverOptions own = options;
    own.tiles = tiles_;
    return solve(start.problem, std::move(start.values), rows, own, monitor, team);
  }

 private:
  void open(const PairStart& start) {
    with_gil([&] {
      rows_ = py::none();  // the last pair's memory is free before the next asks for its own
      const Problem& problem = start.problem;
      py::dict fields;
      fields["members"] = copy_to_numpy(start.members);
      fields["linear"] = copy_to_numpy(problem.linear);
      fields["lower"] = copy_to_numpy(problem.lower);
      fields["upper"] = copy_to_numpy(problem.upper);
      fields["ridge"] = numpy_or_none(problem.ridge);
      fields["group"] = numpy_or_none(problem.group);
      fields["values"] = copy_to_numpy(start.values);
      fields["known"] = py::none();
      if (!start.known_sums.empty()) {
        fields["known"] =
            py::make_tuple(copy_to_numpy(start.earlier), copy_to_numpy(start.known_sums));
      }
      fields["precision"] = name_of(start.precision);
      rows_ = backend_.attr("_open")(fields);
    });
  }

  py::handle backend_;
  py::object rows_;
  std::vector<Index> starts_;
  bool suits_float32_;
  bool fits_float32_;
  bool has_neighbourhoods_;
  TileLimits tiles_;
  std::unique_ptr<HostKernel> host_;
};

DualSolution solve_behind_seam(const py::object& backend, const py::object& request,
                               const py::object& callback, Index threads) {
  const auto weights = request.attr("weights").cast<Array<double>>();
  PythonBackend wrapped(backend, weights.shape(weights.ndim() - 1));
  return solve_on(wrapped, request, callback, threads);
}

}  // namespace

void bind_seam(py::module_& module) { module.def("solve_behind_seam", &solve_behind_seam); }

}  // namespace svmcore::bindings
