#include "bindings/convert.hpp"
#include "linear/combination.hpp"
#include "linear/fit.hpp"

namespace svmcore::bindings {
namespace {

using linear::Job;
using linear::LossKind;
using linear::Request;

// A linear::Outcome in NumPy's arrays.
struct LinearOutcome {
  Array<double> coef;
  Array<double> intercepts;
  Array<double> beta;
  Array<double> values;
  double sensitivity;
};

LossKind loss_named(const std::string& name) {
  if (name == "squared_error") return LossKind::squared_epsilon_insensitive;
  return enum_named<LossKind>(name, {"hinge", "squared_hinge", "epsilon_insensitive",
                                     "squared_epsilon_insensitive", "logistic", "multinomial"});
}

// From the option `dual`.
linear::Method method_of(const py::object& dual) {
  if (py::isinstance<py::str>(dual)) return linear::Method::automatic;
  return dual.cast<bool>() ? linear::Method::coordinate : linear::Method::newton;
}

Request request_of(const py::object& options, bool dual_answer) {
  const auto word = [&](const char* name) { return options.attr(name).cast<std::string>(); };
  const auto number = [&](const char* name) { return options.attr(name).cast<double>(); };
  const bool scaled = !options.attr("intercept_scaling").is_none();
  const linear::Bias bias = scaled ? linear::Bias::penalised : linear::Bias::free;
  return {.loss = loss_named(word("loss")),
          .epsilon = number("epsilon"),
          .l1 = word("penalty") == "l1",
          .bias = options.attr("fit_intercept").cast<bool>() ? bias : linear::Bias::none,
          .intercept_scaling = scaled ? number("intercept_scaling") : 1,
          .options = {.tol = number("tol"),
                      .max_iter = options.attr("max_iter").cast<Index>(),
                      .deadline = number("max_time"),
                      .dual_answer = dual_answer},
          .method = method_of(options.attr("dual"))};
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
  Job job{.signs = vector_of(source.attr("signs").cast<Array<Index>>()),
          .coef = view("coef"),
          .intercepts = view("intercepts"),
          .beta = view("beta"),
          .targets = view("targets"),
          .costs = view("costs")};
  for (const Doubles own : {job.targets, job.costs}) {
    require(own.empty() || own.size() == request.rows.size(), "a job needs a number for each row");
  }
  require(std::isfinite(std::reduce(job.costs.begin(), job.costs.end())),
          "C times the sum of the weights must be finite");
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
  require(job.signs.size() == job.members.size(), "each range of members needs a sign");
  const bool coef_fits = std::ssize(job.coef) == request.functions * features &&
                         std::ssize(job.intercepts) == request.functions;
  const bool beta_fits = std::ssize(job.beta) == rows && request.options.dual_answer;
  require(rows > 0 && (job.coef.empty() || coef_fits) && (job.beta.empty() || beta_fits),
          "the starting point does not match the data");
  return job;
}

py::tuple fit_linear(const py::object& table, const Array<Index>& rows,
                     const Array<double>& targets, const Array<double>& costs, Index functions,
                     const py::list& sources, const py::object& options, bool dual_answer,
                     const py::object& callback, Index threads) {
  const Matrix matrix = matrix_of(table);
  const std::vector<Index> used = rows_of(rows, matrix.rows);
  Request request = request_of(options, dual_answer);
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
    results.append(LinearOutcome{to_numpy(std::move(outcome.coef)),
                                 to_numpy(std::move(outcome.intercepts)),
                                 to_numpy(std::move(outcome.beta)),
                                 to_numpy(std::move(outcome.values)), outcome.sensitivity});
    reports.push_back(outcome.report);
  }
  return py::make_tuple(results, ReportTable(reports));
}

Array<double> linear_coef(const py::object& table, const py::object& source,
                          const Array<Index>& class_starts, const Array<double>& dual_coef,
                          const Array<double>& origin) {
  const Matrix vectors = matrix_of(table);
  const std::vector<Index> starts = class_starts_of(class_starts, vectors.rows);
  const Scheme scheme = scheme_of(source);
  require(std::ssize(starts) == scheme.classes() + 1 &&
              dual_coef.size() == scheme.slots() * vectors.rows && origin.size() == vectors.columns,
          "the coefficients do not match the vectors");
  const auto work = [&](Team& team) {
    return linear::combine_vectors(vectors, scheme, starts, span_of(dual_coef), span_of(origin),
                                   team);
  };
  return to_numpy(without_gil(1, work), {scheme.functions(), vectors.columns});
}

}  // namespace

void bind_linear(py::module_& module) {
  py::class_<LinearOutcome>(module, "LinearOutcome")
      .def_readonly("coef", &LinearOutcome::coef)
      .def_readonly("intercepts", &LinearOutcome::intercepts)
      .def_readonly("beta", &LinearOutcome::beta)
      .def_readonly("values", &LinearOutcome::values)
      .def_readonly("sensitivity", &LinearOutcome::sensitivity);
  module.def("fit_linear", &fit_linear);
  module.def("linear_coef", &linear_coef);
}

}  // namespace svmcore::bindings
