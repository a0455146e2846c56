#pragma once

#include "bindings/convert.hpp"
#include "product/kernel_scales.hpp"
#include "smo/audit.hpp"

namespace svmcore::bindings {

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
std::unique_ptr<AuditedSums> device_sums(py::handle rows, const HostKernel& kernel,
                                         const Problem& problem, Indices members, Doubles values,
                                         Precision precision, Team& team);

}  // namespace svmcore::bindings
