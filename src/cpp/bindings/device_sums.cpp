#include "bindings/device_sums.hpp"

#include "bindings/seam_arrays.hpp"

namespace svmcore::bindings {
namespace {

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

}  // namespace

std::unique_ptr<AuditedSums> device_sums(py::handle rows, const HostKernel& kernel,
                                         const Problem& problem, Indices members, Doubles values,
                                         Precision precision, Team& team) {
  return std::make_unique<DeviceSums>(rows, kernel, problem, members, values, precision, team);
}

}  // namespace svmcore::bindings
