#include "kernel/summands.hpp"

#include <optional>

namespace svmcore {
namespace {

struct Term {
  double weight;
  std::vector<Node> nodes;                    // without the weight; none for a constant
  std::optional<std::vector<double>> gammas;  // if the nodes are a Gaussian
};

// A value of an expression, both as it was written and as a sum.
struct Sum {
  std::vector<Node> nodes;
  std::vector<Term> terms;

  const Term* lone_gaussian() const {
    return terms.size() == 1 && terms[0].gammas ? terms.data() : nullptr;
  }
};

Sum whole(std::vector<Node> nodes) { return {nodes, {{1, nodes, std::nullopt}}}; }

std::vector<Node> joined(std::vector<Node> first, const std::vector<Node>& second, Node last) {
  first.insert(first.end(), second.begin(), second.end());
  first.push_back(last);
  return first;
}

class Splitter {
 public:
  explicit Splitter(const Expression& expression) : measures_(expression.measures) {}

  static Sum similarity(Index m) { return whole({{Node::Op::similarity, m}}); }
  static Sum distance(Index m) { return whole({{Node::Op::distance, m}}); }
  static Sum tanimoto(Index m) { return whole({{Node::Op::tanimoto, m}}); }
  Sum gaussian(Index m, double gamma) const {
    Sum sum = whole({{Node::Op::gaussian, m, gamma}});
    if (measures_[m].kind != Measure::Kind::product || !(gamma > 0)) return sum;
    sum.terms[0].gammas.emplace(measures_.size(), 0.0)[m] = gamma;
    return sum;
  }
  static Sum exp(const Sum& in, double factor) {
    return whole(joined(in.nodes, {}, {Node::Op::exp, 0, factor}));
  }
  static Sum tanh(const Sum& in) { return whole(joined(in.nodes, {}, {Node::Op::tanh})); }
  static Sum affine(Sum in, double factor, double offset) {
    in.nodes.push_back({Node::Op::affine, 0, factor, offset});
    for (Term& term : in.terms) term.weight *= factor;
    if (offset != 0) in.terms.push_back({offset, {}, std::nullopt});
    return in;
  }
  static Sum power(const Sum& in, double exponent) {
    Sum sum = whole(joined(in.nodes, {}, {Node::Op::power, 0, exponent}));
    const Term* base = in.lone_gaussian();
    if (base == nullptr || !(exponent > 0 && base->weight > 0)) return sum;
    sum.terms[0] = {std::pow(base->weight, exponent), {}, base->gammas};
    for (double& gamma : *sum.terms[0].gammas) gamma *= exponent;
    return sum;
  }
  static Sum normalize(const Sum& in) {
    Sum sum = whole(joined(in.nodes, {}, {Node::Op::normalize}));
    const Term* base = in.lone_gaussian();
    if (base != nullptr && base->weight > 0) sum.terms[0].gammas = base->gammas;
    return sum;
  }
  static Sum add(Sum left, const Sum& right) {
    left.nodes = joined(std::move(left.nodes), right.nodes, {Node::Op::add});
    for (const Term& term : right.terms) {
      const auto same = std::ranges::find(left.terms, term.gammas, &Term::gammas);
      if (term.gammas && same != left.terms.end()) {
        same->weight += term.weight;
      } else {
        left.terms.push_back(term);
      }
    }
    return left;
  }
  static Sum multiply(const Sum& left, const Sum& right) {
    Sum sum = whole(joined(left.nodes, right.nodes, {Node::Op::multiply}));
    const Term* first = left.lone_gaussian();
    const Term* second = right.lone_gaussian();
    if (first == nullptr || second == nullptr) return sum;
    sum.terms[0] = {first->weight * second->weight, {}, first->gammas};
    std::vector<double>& gammas = *sum.terms[0].gammas;
    std::ranges::transform(gammas, *second->gammas, gammas.begin(), std::plus{});
    return sum;
  }

 private:
  const std::vector<Measure>& measures_;
};

}  // namespace

Summands::Summands(const Expression& expression) : linear(expression.measures.size(), 0.0) {
  Splitter splitter(expression);
  std::vector<Sum> stack(expression.nodes.size());
  for (Term& term : expression.evaluate(splitter, stack.data()).terms) {
    if (term.gammas) {
      gaussians.push_back({term.weight, std::move(*term.gammas)});
    } else if (term.nodes.empty()) {
      constant += term.weight;
    } else if (const Node& node = term.nodes[0];
               term.nodes.size() == 1 && node.op == Node::Op::similarity &&
               expression.measures[node.measure].kind == Measure::Kind::product) {
      linear[node.measure] += term.weight;
    } else {
      if (term.weight != 1) term.nodes.push_back({Node::Op::affine, 0, term.weight});
      others.push_back(std::move(term.nodes));
    }
  }
}

bool Summands::has_affine_part() const {
  return constant != 0 || std::ranges::any_of(linear, [](double weight) { return weight != 0; });
}

}  // namespace svmcore
