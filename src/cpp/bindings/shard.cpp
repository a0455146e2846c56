// The rows of one worker of a cluster.

#include "cluster/shard.hpp"

#include <map>

#include "bindings/convert.hpp"
#include "cluster/outline.hpp"

namespace svmcore::bindings {
namespace {

// A store, and the problem that each lane has open on it. From the first step on, all calls but
// `abandon` come from one thread, to which the team belongs.
class Shard {
 public:
  Shard(py::tuple tables, const py::tuple& program, const Array<Index>& class_starts,
        Index cache_bytes, Index threads)
      : tables_(std::move(tables)), expression_(expression_of(program)), threads_(threads) {
    const Inputs inputs = inputs_of(tables_);
    const Index rows = inputs[0].matrix.rows;
    const std::vector<Index> starts = class_starts_of(class_starts, rows);
    without_gil(threads, [&](Team& team) {
      store_.emplace(inputs, expression_, index_range(0, rows), starts, cache_bytes,
                     Strategy::automatic, team, std::vector<Index>{}, true);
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

  void place_guests(py::tuple tables, const Array<Index>& guests, const Array<Index>& rows) {
    const Inputs inputs = inputs_of(tables);
    store_->place_guests(inputs, span_of(guests), rows_of(rows, inputs[0].matrix.rows), team());
    tables_ = std::move(tables);
  }

  Array<Index> sources() const {
    std::vector<Index> all;
    for (const auto& lane : open_) std::ranges::copy(lane.second.sources(), back_inserter(all));
    return to_numpy(std::move(all));
  }

  py::tuple step(Index lane, std::string_view bytes, const Array<Index>& guests,
                 const Array<double>& coefficients, const Array<Index>& anchors) {
    auto order = wire::unpacked<Order>(bytes);
    const Index members = std::ssize(store_->data().rows);
    const std::vector<Index> visiting = rows_of(guests, members);
    const std::vector<Index> around = rows_of(anchors, members);
    require(guests.size() == coefficients.size() && around.size() == order.anchor_shares.size() &&
                std::ranges::all_of(visiting, [&](Index m) { return m >= store_->size(); }),
            "an order does not match its guests and anchors");
    std::vector<Index> offered;
    const std::string reply = [&] {
      const ReleasedGil released;
      if (order.opening) {
        open_.erase(lane);
        open_.try_emplace(lane, *store_, *order.opening, team());
      }
      Reply found = open_.at(lane).take_steps(std::move(order),
                                              {visiting, span_of(coefficients), around}, offered);
      team().rest();
      return wire::packed(std::move(found));
    }();
    return py::make_tuple(py::bytes(reply), to_numpy(std::move(offered)));
  }

  // `lines` has the rows of all tiles in turn. Returns the packed results, and what moved in it.
  py::tuple solve_tiles(const py::list& packed, const py::tuple& tables,
                        const Array<Index>& lines) {
    const Inputs inputs = inputs_of(tables);
    const std::vector<Index> rows = rows_of(lines, inputs[0].matrix.rows);
    std::vector<TileJob> jobs;
    std::vector<Index> starts{0};
    for (const py::handle bytes : packed) {
      jobs.push_back(wire::unpacked<TileJob>(bytes.cast<std::string_view>()));
      starts.push_back(starts.back() + std::ssize(jobs.back().values));
    }
    require(starts.back() == std::ssize(rows), "a tile needs one row for each variable");
    std::vector<InnerResult> results(jobs.size());
    {
      const ReleasedGil released;
      tiles_.resize(std::min(std::ssize(jobs), threads_));
      std::atomic<Index> next{0};
      team().run(std::ssize(tiles_), [&](Index own) {
        for (Index k = next++; k < std::ssize(jobs); k = next++) {
          fill_tile_of(inputs, Indices(rows).subspan(starts[k], jobs[k].values.size()), expression_,
                       jobs[k].precision, tiles_[own], team());
          results[k] = solve_job(jobs[k], tiles_[own], team());
        }
      });
      team().rest();
    }
    py::list answers;
    std::vector<Index> moved;
    for (Index k = 0; k < std::ssize(jobs); ++k) {
      for (Index at = 0; at < std::ssize(jobs[k].values); ++at) {
        if (results[k].values[at] != jobs[k].values[at]) moved.push_back(starts[k] + at);
      }
      answers.append(py::bytes(wire::packed(std::move(results[k]))));
    }
    return py::make_tuple(answers, to_numpy(std::move(moved)));
  }

  void abandon() { abandoned_ = true; }

 private:
  Team& team() {
    if (team_) return *team_;
    return team_.emplace(threads_, [this] {
      if (abandoned_) throw std::runtime_error("the fit was abandoned");
    });
  }

  py::tuple tables_;
  Expression expression_;
  Index threads_;
  std::atomic<bool> abandoned_{false};
  std::optional<KernelStore> store_;
  std::optional<Team> team_;
  std::map<Index, ShardRows> open_;
  std::vector<Tile> tiles_;  // kept for their memory
};

// Boxes cross as an array [box, low or high, column].
class OutlineOfTable {
 public:
  OutlineOfTable(py::object table, Index count, Index threads)
      : table_(std::move(table)), matrix_(matrix_of(table_)), threads_(threads) {
    without_gil(threads, [&](Team& team) { outline_.emplace(matrix_, count, team); });
  }

  Array<Index> order() const { return to_numpy(outline_->order()); }

  Array<double> boxes() const {
    std::vector<double> corners;
    for (const Box& box : outline_->boxes()) {
      corners.insert(corners.end(), box.low.begin(), box.low.end());
      corners.insert(corners.end(), box.high.begin(), box.high.end());
    }
    return to_numpy(std::move(corners), {std::ssize(outline_->boxes()), 2, matrix_.columns});
  }

  Array<std::uint8_t> halvings(const Array<double>& corners, double gamma) const {
    const Index width = matrix_.columns;
    require(corners.ndim() == 3 && corners.shape(1) == 2 && corners.shape(2) == width,
            "the boxes are not as wide as the rows");
    std::vector<Box> others(corners.shape(0), Box(width));
    for (Index k = 0; k < 2 * corners.shape(0); ++k)
      others[k / 2].include(corners.data() + k * width);
    return to_numpy(
        without_gil(threads_, [&](Team& team) { return outline_->halvings(others, gamma, team); }));
  }

 private:
  py::object table_;
  Matrix matrix_;
  Index threads_;
  std::optional<Outline> outline_;
};

}  // namespace

void bind_shard(py::module_& module) {
  py::class_<Shard>(module, "Shard")
      .def(py::init<py::tuple, const py::tuple&, const Array<Index>&, Index, Index>())
      .def("scales", &Shard::scales)
      .def("work", &Shard::work)
      .def("place_guests", &Shard::place_guests)
      .def("sources", &Shard::sources)
      .def("step", &Shard::step)
      .def("solve_tiles", &Shard::solve_tiles)
      .def("abandon", &Shard::abandon);
  py::class_<OutlineOfTable>(module, "Outline")
      .def(py::init<py::object, Index, Index>())
      .def("order", &OutlineOfTable::order)
      .def("boxes", &OutlineOfTable::boxes)
      .def("halvings", &OutlineOfTable::halvings);
}

}  // namespace svmcore::bindings
