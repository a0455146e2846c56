// The products of a design against plain loops, and whole fits against the textbook objectives.

#include "check.hpp"
#include "linear/fit.hpp"
#include "reference.hpp"

namespace svmcore::tests {
namespace {

using linear::Bias;
using linear::Design;
using linear::Method;
using linear::Request;
using linear::Vector;
using enum linear::LossKind;

double value_at(const Row& x, const double* coef, double intercept) {
  for (const Entry& entry : x) intercept += entry.value * coef[entry.column];
  return intercept;
}

// A design moves and renumbers its columns. Each is the function whose only coefficient is its own.
Vector column_of(const Design& design, Index column, const Table& table) {
  Vector w(design.columns(), 0.0);
  w[column] = column == 0 && design.bias() == Bias::none ? 0 : 1;
  Vector coef(table.matrix().columns, 0.0);
  const double intercept = design.export_function(w.data(), 1, coef.data());
  Vector values(table.size());
  for (Index i = 0; i < table.size(); ++i) values[i] = value_at(table[i], coef.data(), intercept);
  return values;
}

// Looks at every `stride`-th column.
void check_products(const Table& table, Bias bias, Index functions, Index stride) {
  Team threads(3);
  const Monitor monitor;
  linear::TimedTeam team(threads, monitor);
  Random random(1);
  const Index rows = table.size();
  const Matrix matrix = table.matrix();
  const Design design(matrix, index_range(0, rows), bias, team);
  const Vector factors = random.uniforms(rows * functions, -1, 1);
  Vector weights = random.uniforms(rows, -0.3, 1);
  for (double& weight : weights) weight = std::max(weight, 0.0);

  std::vector<Index> chosen;
  std::vector<Vector> columns;
  Vector w(design.columns() * functions, 0.0);
  for (Index j = 0; j < design.columns(); j += stride) {
    chosen.push_back(j);
    columns.push_back(column_of(design, j, table));
    for (Index k = 0; k < functions; ++k) w[j * functions + k] = random.uniform(-1, 1);
  }
  const Index size = std::ssize(chosen);
  Vector values;
  Vector sums(w.size(), 0.0);
  Vector gram(size * size, 0.0);
  design.multiply(w, values, team);
  design.add_transposed(factors, sums, team);
  design.add_gram(weights, chosen, gram, team);
  const Vector squares = design.weighted_squares(weights, team);

  for (Index a = 0; a < size; ++a) {
    CHECK_NEAR(squares[chosen[a]], gram[a * size + a], 1e-10);
    for (Index i = 0; i < rows; ++i) {
      for (Index k = 0; k < functions; ++k) {
        values[i * functions + k] -= columns[a][i] * w[chosen[a] * functions + k];
        sums[chosen[a] * functions + k] -= columns[a][i] * factors[i * functions + k];
      }
      for (Index b = 0; b <= a; ++b)
        gram[a * size + b] -= weights[i] * columns[a][i] * columns[b][i];
    }
    for (Index k = 0; k < functions; ++k) CHECK_NEAR(sums[chosen[a] * functions + k], 0, 1e-10);
  }
  for (const double error : values) CHECK_NEAR(error, 0, 1e-10);
  for (const double error : gram) CHECK_NEAR(error, 0, 1e-10);
}

TEST(linear_products_on_small_tables) {
  for (const Index rows : {1, 4, 131}) {
    for (const auto& [columns, nonzeros] : {std::pair(1, 1), {7, 7}, {33, 30}, {60, 3}}) {
      describe_case(std::to_string(rows) + " by " + std::to_string(columns));
      const std::vector<Row> data = random_rows(rows, columns, nonzeros, 2);
      check_products({data, columns, Form::dense64}, Bias::free, 1, 1);
      check_products({data, columns, Form::csr32}, Bias::free, 3, 2);
      check_products({data, columns, Form::dense32}, Bias::none, 3, 1);
      check_products({data, columns, Form::csr64}, Bias::penalised, 1, 2);
    }
  }
}

// From a million entries float32 is kept as it is, and the sums are cut into parts.
TEST(linear_products_on_large_tables) {
  check_products({random_rows(2100, 500, 500, 3), 500, Form::dense32}, Bias::free, 2, 61);
  check_products({random_rows(1100, 1000, 50, 4), 1000, Form::dense32}, Bias::free, 101, 199);
}

TEST(linear_loops_end_at_the_deadline_and_spare_the_team) {
  Team threads(2);
  const Monitor monitor;
  const Table table(random_rows(300, 9, 9, 2), 9, Form::dense64);
  const Matrix matrix = table.matrix();
  const std::vector<Index> rows = index_range(0, 300);
  linear::TimedTeam team(threads, monitor);
  const Design design(matrix, rows, Bias::free, team);
  const Vector ones(300, 1.0);
  Vector out(100, 0.0);

  team.set_deadline(0);
  const auto is_cut = [](auto action) { return throws<linear::OutOfTime>(action); };
  CHECK(is_cut([&] { return Design(matrix, rows, Bias::free, team).rows(); }));
  CHECK(is_cut([&] { design.add_gram(ones, index_range(0, 10), out, team); }));
  CHECK(is_cut([&] { design.transposed_exactly(ones, ones, true, team); }));
  CHECK(std::ranges::count(out, 0.0) == 100);
  team.set_deadline(kInfinity);
  design.add_gram(ones, index_range(0, 10), out, team);
  CHECK(out[0] == 300);
}

struct Sample {
  Sample(Index count, Index columns, Index nonzeros, Form form)
      : table(random_rows(count, columns, nonzeros, 5), columns, form),
        rows(index_range(0, count)) {
    Random random(6);
    const Vector truth = random.uniforms(columns, -2, 2);
    for (Index i = 0; i < count; ++i) {
      const double y = value_at(table[i], truth.data(), random.uniform(-0.5, 0.5));
      // The first rows bring every class.
      const Index label = i < 3 ? i : (y > 0.5 ? 1 : (y < -0.5 ? 2 : 0));
      numbers.push_back(y);
      labels.push_back(static_cast<double>(label));
      signs.push_back(label == 1 ? 1 : -1);
      costs.push_back(random.uniform(5, 20));
    }
  }

  Request request(linear::LossKind loss, Method method) const {
    const bool regression = loss == epsilon_insensitive || loss == squared_epsilon_insensitive;
    return {.loss = loss,
            .epsilon = regression ? 0.05 : 0,
            .intercept_scaling = 2,
            .functions = loss == multinomial ? 3 : 1,
            .rows = rows,
            .targets = regression ? numbers : (loss == multinomial ? labels : signs),
            .costs = costs,
            .options = {.tol = 1e-6},
            .method = method};
  }

  linear::Outcome fit(const Request& request) const {
    Team team(2);
    Monitor monitor;
    const linear::Job job{.members = {{0, table.size()}}, .signs = {0}};
    linear::Outcome found = linear::fit(table.matrix(), request, {job}, monitor, team).at(0);
    CHECK(found.report.status == Status::optimal);
    return found;
  }

  Table table;
  std::vector<Index> rows;
  Vector numbers;
  Vector labels;
  Vector signs;
  Vector costs;
};

double sign_of(double label) { return label == 1 ? 1 : -1; }

double loss_at(const Request& request, double y, Doubles f) {
  const double short_by = std::max(1 - sign_of(y) * f[0], 0.0);
  const double beyond = std::max(std::abs(y - f[0]) - request.epsilon, 0.0);
  switch (request.loss) {
    case hinge: return short_by;
    case squared_hinge: return short_by * short_by;
    case epsilon_insensitive: return beyond;
    case squared_epsilon_insensitive: return beyond * beyond;
    case logistic: return std::log1p(std::exp(-sign_of(y) * f[0]));
    case multinomial: break;
  }
  return std::log(std::exp(f[0]) + std::exp(f[1]) + std::exp(f[2])) - f[static_cast<Index>(y)];
}

double objective(const Table& table, const Request& request, const linear::Outcome& model) {
  const auto penalty = [&](double w) { return request.l1 ? std::abs(w) : w * w / 2; };
  double sum = 0;
  for (const double w : model.coef) sum += penalty(w);
  for (const double b : model.intercepts) {
    if (request.bias == Bias::penalised) sum += penalty(b / request.intercept_scaling);
  }
  Vector f(request.functions);
  for (Index i = 0; i < table.size(); ++i) {
    for (Index k = 0; k < request.functions; ++k) {
      f[k] = value_at(table[i], &model.coef[k * table.matrix().columns], model.intercepts[k]);
    }
    sum += request.costs[i] * loss_at(request, request.targets[i], f);
  }
  return sum;
}

// With a smooth loss and a penalty that is a sum over the coefficients, a point is optimal if no
// single coefficient can lower the objective.
void check_smooth_fit(const Sample& sample, const Request& request) {
  linear::Outcome model = sample.fit(request);
  const double least = objective(sample.table, request, model);
  CHECK_NEAR(model.report.duality_gap - model.report.dual_objective, least, 1e-9 * least);
  CHECK(std::ranges::any_of(model.coef, [](double w) { return w != 0; }));
  CHECK(request.bias != Bias::none || model.intercepts[0] == 0);
  for (Vector* numbers : {&model.coef, &model.intercepts}) {
    if (numbers == &model.intercepts && request.bias == Bias::none) continue;
    for (double& number : *numbers) {
      const double found = number;
      for (const double step : {-1e-4, 1e-4}) {
        number = found + step;
        CHECK(objective(sample.table, request, model) >= least * (1 - 1e-11));
      }
      number = found;
    }
  }
}

// For any feasible beta, sum of (y beta - epsilon |beta|) - |X'beta|^2 / 2 is at most the minimum.
void check_kinked_fit(const Sample& sample, Request request) {
  const double primal = objective(sample.table, request, sample.fit(request));
  request.options.dual_answer = true;
  const Vector beta = sample.fit(request).beta;
  Vector w(sample.table.matrix().columns, 0.0);
  double dual = 0;
  for (Index i = 0; i < sample.table.size(); ++i) {
    const double y = request.loss == hinge ? sign_of(request.targets[i]) : request.targets[i];
    CHECK(std::abs(beta.at(i)) <= request.costs[i] && (request.loss != hinge || y * beta[i] >= 0));
    dual += y * beta[i] - request.epsilon * std::abs(beta[i]);
    for (const Entry& entry : sample.table[i]) w[entry.column] += beta[i] * entry.value;
  }
  for (const double entry : w) dual -= entry * entry / 2;
  CHECK_NEAR(std::accumulate(beta.begin(), beta.end(), 0.0), 0, 1e-9);
  CHECK(dual > 0);
  CHECK_NEAR(primal, dual, 1e-5 * primal);
}

void check_fits(const Sample& sample) {
  for (const auto loss : {hinge, squared_hinge, epsilon_insensitive, squared_epsilon_insensitive,
                          logistic, multinomial}) {
    for (const Method method : {Method::coordinate, Method::newton}) {
      describe_case("loss " + std::to_string(static_cast<int>(loss)) + ", method " +
                    std::to_string(static_cast<int>(method)));
      Request request = sample.request(loss, method);
      if (loss == hinge || loss == epsilon_insensitive) {
        check_kinked_fit(sample, request);
        continue;
      }
      for (const Bias bias : {Bias::none, Bias::penalised, Bias::free}) {
        request.bias = bias;
        request.l1 = false;
        check_smooth_fit(sample, request);
        request.l1 = true;
        if (loss != multinomial && method == Method::newton) check_smooth_fit(sample, request);
      }
    }
  }
}

TEST(linear_fits_on_four_rows) { check_fits({4, 2, 2, Form::dense64}); }
TEST(linear_fits_on_tall_rows) { check_fits({301, 9, 9, Form::dense32}); }
TEST(linear_fits_on_wide_rows) { check_fits({45, 70, 6, Form::csr64}); }

// So many columns that Newton's method runs conjugate gradients instead of factoring.
TEST(linear_fits_on_very_wide_rows) {
  const Sample sample(60, 600, 30, Form::csr32);
  check_kinked_fit(sample, sample.request(hinge, Method::newton));
  check_smooth_fit(sample, sample.request(logistic, Method::newton));
  check_smooth_fit(sample, sample.request(multinomial, Method::newton));
}

}  // namespace
}  // namespace svmcore::tests
