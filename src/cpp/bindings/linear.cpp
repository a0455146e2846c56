#include "base/class_pairs.hpp"
#include "bindings/convert.hpp"
#include "linear/combination.hpp"
#include "linear/fit.hpp"

namespace svmcore::bindings {
namespace {

using linear::Job;
using linear::LossKind;
using linear::Request;

Request request_of(const py::object& settings) {
  const auto word = [&](const char* name) { return settings.attr(name).cast<std::string>(); };
  const auto number = [&](const char* name) { return settings.attr(name).cast<double>(); };
  const bool scaled = !settings.attr("intercept_scaling").is_none();
  const linear::Bias bias = scaled ? linear::Bias::penalised : linear::Bias::free;
  return {.loss = enum_named<LossKind>(word("loss"),
                                       {"hinge", "squared_hinge", "epsilon_insensitive",
                                        "squared_epsilon_insensitive", "logistic", "multinomial"}),
          .epsilon = number("epsilon"),
          .l1 = word("penalty") == "l1",
          .bias = settings.attr("fit_intercept").cast<bool>() ? bias : linear::Bias::none,
          .intercept_scaling = scaled ? number("intercept_scaling") : 1,
          .options = {.tol = number("tol"),
                      .max_iter = settings.attr("max_iter").cast<Index>(),
                      .deadline = number("max_time"),
                      .dual_answer = settings.attr("dual_answer").cast<bool>()},
          .method = enum_named<linear::Method>(word("method"), {"auto", "coordinate", "newton"})};
}

void check(const Request& request) {
  const Index members = std::ssize(request.rows);
  require(std::ssize(request.targets) == members && std::ssize(request.costs) == members,
          "there must be one target and one weight for each row");
  require(std::isfinite(std::reduce(request.costs.begin(), request.costs.end())),
          "C times the sum of the weights must be finite");
  const auto is_class = [&](double y) {
    return y >= 0 && y < static_cast<double>(request.functions);
  };
  require(request.loss == LossKind::multinomial ? std::ranges::all_of(request.targets, is_class)
                                                : request.functions == 1,
          "the targets do not match the number of functions");
  const bool kinked =
      request.loss == LossKind::hinge || request.loss == LossKind::epsilon_insensitive;
  require(!request.l1 || (!kinked && request.functions == 1),
          "the L1 penalty needs a smooth loss of one function");
  require(!request.options.dual_answer || (request.loss < LossKind::logistic && !request.l1 &&
                                           request.bias == linear::Bias::free),
          "dual coefficients need a quadratic loss, the squared penalty and a free bias");
}

// `arrays` keeps alive what the job's views point to.
Job job_of(py::handle source, const Request& request, Index features,
           std::vector<Array<double>>& arrays) {
  const auto view = [&](const char* name) {
    const py::object value = source.attr(name);
    return value.is_none() ? Doubles{} : span_of(arrays.emplace_back(value.cast<Array<double>>()));
  };
  Job job{.positive_class = source.attr("positive_class").cast<Index>(),
          .coef = view("coef"),
          .intercepts = view("intercepts"),
          .beta = view("beta")};
  Index reached = 0;
  Index rows = 0;
  for (const py::handle item : source.attr("members")) {
    const auto [begin, end] = item.cast<std::pair<Index, Index>>();
    require(reached <= begin && begin < end && end <= std::ssize(request.rows),
            "the members of a problem must be rising ranges");
    job.members.push_back({begin, end});
    reached = end;
    rows += end - begin;
  }
  const bool coef_fits = std::ssize(job.coef) == request.functions * features &&
                         std::ssize(job.intercepts) == request.functions;
  const bool beta_fits = std::ssize(job.beta) == rows && request.options.dual_answer;
  require(rows > 0 && (job.coef.empty() || coef_fits) && (job.beta.empty() || beta_fits),
          "the starting point does not match the data");
  return job;
}

py::tuple fit_linear(const py::object& table, const Array<Index>& rows,
                     const Array<double>& targets, const Array<double>& costs, Index functions,
                     const py::list& sources, const py::object& settings,
                     const py::object& callback, Index threads) {
  const Matrix matrix = matrix_of(table);
  const std::vector<Index> used = rows_of(rows, matrix.rows);
  Request request = request_of(settings);
  request.functions = functions;
  request.rows = used;
  request.targets = span_of(targets);
  request.costs = span_of(costs);
  check(request);
  std::vector<Array<double>> arrays;
  std::vector<Job> jobs;
  for (const py::handle source : sources) {
    jobs.push_back(job_of(source, request, matrix.columns, arrays));
  }

  Monitor monitor(observer_of(callback));
  const auto work = [&](Team& team) { return linear::fit(matrix, request, jobs, monitor, team); };
  py::list results;
  std::vector<Report> reports;
  for (linear::Outcome& outcome : without_gil(threads, work, &monitor)) {
    py::dict result;
    result["coef"] = to_numpy(std::move(outcome.coef));
    result["intercepts"] = to_numpy(std::move(outcome.intercepts));
    result["beta"] = to_numpy(std::move(outcome.beta));
    result["values"] = to_numpy(std::move(outcome.values));
    results.append(result);
    reports.push_back(outcome.report);
  }
  return py::make_tuple(results, reports_to_python(reports));
}

Array<double> linear_coef(const py::object& table, const Array<Index>& class_starts,
                          const Array<double>& dual_coef, const Array<double>& origin) {
  const Matrix vectors = matrix_of(table);
  const std::vector<Index> starts = class_starts_of(class_starts, vectors.rows);
  const ClassPairs layout{std::ssize(starts) - 1};
  require(dual_coef.size() == layout.slots() * vectors.rows && origin.size() == vectors.columns,
          "the coefficients do not match the vectors");
  const auto work = [&](Team& team) {
    return linear::combine_vectors(vectors, starts, span_of(dual_coef), span_of(origin), team);
  };
  return to_numpy(without_gil(1, work), {layout.count(), vectors.columns});
}

}  // namespace

void bind_linear(py::module_& module) {
  module.def("fit_linear", &fit_linear);
  module.def("linear_coef", &linear_coef);
}

}  // namespace svmcore::bindings
