// Runs the outer loop over shards. python/svmcore/distributed/_leader.py has the link to them.

#include "cluster/leader.hpp"

#include "bindings/seam_arrays.hpp"
#include "bindings/training.hpp"
#include "cluster/shard.hpp"

namespace svmcore::bindings {
namespace {

constexpr Index kLeastTile = 512;  // a round trip costs as much as a tile of this size

py::list bytes_of(const std::vector<std::string>& messages) {
  py::list all;
  for (const std::string& message : messages) all.append(py::bytes(message));
  return all;
}

std::vector<std::string> messages_of(const py::object& list, std::size_t count) {
  std::vector<std::string> all;
  for (const py::handle message : list) all.push_back(message.cast<std::string>());
  require(all.size() == count, "a link must answer every message");
  return all;
}

// Each method takes the GIL for itself, so that the worker can talk while the leader computes.
class PythonLink final : public Link {
 public:
  explicit PythonLink(py::handle link)
      : link_(link), expression_(expression_of(link.attr("code"))) {}

  void begin(Index function, Indices members, Doubles coefficients) override {
    with_gil([&] {
      link_.attr("begin")(function, copy_to_numpy(members), copy_to_numpy(coefficients));
    });
  }

  void note(const Standing& standing) override {
    with_gil([&] { link_.attr("note")(standing.unit, standing.intercept, standing.gap); });
  }

  Answers step(std::vector<std::string> orders, const Moves& moves, Indices anchors) override {
    return with_gil([&] {
      const py::tuple found = link_.attr("step")(
          bytes_of(orders), copy_to_numpy(moves.members), copy_to_numpy(moves.before),
          copy_to_numpy(moves.after), moves.negligible, copy_to_numpy(anchors));
      return Answers{messages_of(found[0], orders.size()),
                     vector_of(found[1].cast<Array<double>>())};
    });
  }

  std::vector<double> shares_around(Indices anchors, double share_of_rows) override {
    return with_gil([&] {
      return vector_of(
          link_.attr("shares_around")(copy_to_numpy(anchors), share_of_rows).cast<Array<double>>());
    });
  }

  void fill_tile(Indices members, Precision precision, Tile& tile, Team& team) override {
    with_gil([&] {
      const py::tuple tables = link_.attr("tables")(copy_to_numpy(members));
      const Inputs inputs = inputs_of(tables);
      const ReleasedGil released;
      fill_tile_of(inputs, index_range(0, inputs[0].matrix.rows), expression_, precision, tile,
                   team);
    });
  }

  std::vector<std::string> solve_tiles(std::vector<std::string> jobs,
                                       const std::vector<std::vector<Index>>& members) override {
    return with_gil([&] {
      py::list lists;
      for (const std::vector<Index>& own : members) lists.append(copy_to_numpy(own));
      return messages_of(link_.attr("solve_tiles")(bytes_of(jobs), lists), jobs.size());
    });
  }

 private:
  py::handle link_;
  Expression expression_;
};

class ClusterBackend final : public Backend {
 public:
  ClusterBackend(const py::object& chart, py::handle link)
      : link_(link),
        map_{.shards = static_cast<Index>(py::len(chart.attr("addresses"))),
             .shard_of = rows_of(chart.attr("shard_of").cast<Array<Index>>(), map_.shards),
             .has_neighbourhoods = chart.attr("has_neighbourhoods").cast<bool>(),
             .by_place = !chart.attr("places").is_none()},
        starts_(class_starts_of(chart.attr("class_starts").cast<Array<Index>>(),
                                std::ssize(map_.shard_of))),
        suits_float32_(chart.attr("suits_float32").cast<bool>()),
        fits_float32_(chart.attr("fits_float32").cast<bool>()) {}

  const std::vector<Index>& class_starts() const override { return starts_; }
  bool suits_float32() const override { return suits_float32_; }
  bool fits_float32() const override { return fits_float32_; }

  Solved solve_from(SubproblemStart start, const SolverOptions& options, Monitor& monitor,
                    Team& team) override {
    LeaderRows rows(map_, start, options.tol, link_, team);
    SolverOptions own = options;
    own.tiles.least = kLeastTile;
    return solve(start.problem, std::move(start.values), rows, own, monitor, team);
  }

 private:
  PythonLink link_;
  ShardMap map_;
  std::vector<Index> starts_;
  bool suits_float32_;
  bool fits_float32_;
};

DualSolution lead(const py::object& chart, const py::object& link, const py::object& request,
                  const py::object& callback, Index threads) {
  ClusterBackend backend(chart, link);
  return solve_on(backend, request, callback, threads);
}

}  // namespace

void bind_leader(py::module_& module) { module.def("lead", &lead); }

}  // namespace svmcore::bindings
