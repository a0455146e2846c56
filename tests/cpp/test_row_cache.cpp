#include <cstring>

#include "base/team.hpp"
#include "cache/row_cache.hpp"
#include "check.hpp"

namespace svmcore::tests {
namespace {

constexpr Index kBudget = 300'000;

Index row_bytes(Index series) { return 200 + 1500 * series; }
int mark_of(Index series, Index row) {
  return static_cast<int>(scramble(series * 9973 + row) % 256);
}

bool holds(const std::byte* memory, Index series, Index row) {
  return memory[0] == static_cast<std::byte>(mark_of(series, row)) &&
         std::memcmp(memory, memory + 1, row_bytes(series) - 1) == 0;
}

// Checks the rows that were found and fills those that were given room. Returns the number found.
Index use(RowCache::Lease& lease, Index series, Indices rows) {
  Index found = 0;
  for (Index at = 0; at < std::ssize(rows); ++at) {
    if (lease.found(at)) {
      CHECK(holds(lease.row(at), series, rows[at]));
      ++found;
    } else if (lease.row(at) != nullptr) {
      std::memset(lease.row(at), mark_of(series, rows[at]), row_bytes(series));
    }
  }
  lease.publish();
  return found;
}

Index visit(RowCache& cache, Index series, Index begin, Index end) {
  const std::vector<Index> rows = index_range(begin, end);
  auto lease = cache.lease(series, rows, row_bytes(series));
  return use(lease, series, rows);
}

TEST(cache_finds_only_published_rows_of_the_same_series) {
  RowCache cache(kBudget);
  const std::vector<Index> rows = index_range(0, 10);
  CHECK(cache.lease(1, rows, 0).row(0) == nullptr);
  CHECK(cache.lease(1, rows, row_bytes(1)).row(9) != nullptr);
  CHECK(visit(cache, 1, 0, 10) == 0);
  CHECK(visit(cache, 1, 5, 15) == 5);
  CHECK(visit(cache, 0, 0, 10) == 0);
  CHECK(!cache.crowded());
}

TEST(cache_grows_on_demand) {
  RowCache cache(Index{1} << 40U);
  CHECK(cache.bytes_held() == 0);
  visit(cache, 1, 0, 100);
  CHECK(cache.bytes_held() >= 100 * row_bytes(1) && cache.bytes_held() < 8'000'000);
}

TEST(cache_keeps_to_its_budget) {
  for (const Index budget : {Index{0}, Index{100}, Index{20'000}, kBudget}) {
    RowCache cache(budget);
    for (Index round = 0; round < 300; ++round) {
      const Index first = static_cast<Index>(scramble(round) % 500);
      visit(cache, round / 20 % 4, first, first + 1 + round % 90);
      describe_case(std::to_string(cache.bytes_held()) + " of " + std::to_string(budget));
      CHECK(cache.bytes_held() <= budget);
    }
    CHECK(cache.crowded());
  }
}

TEST(cache_keeps_what_is_in_use_and_drops_the_rest) {
  RowCache cache(kBudget);
  visit(cache, 1, 0, 60);
  for (Index first = 100; first < 1000; first += 5) {
    CHECK(visit(cache, 1, 0, 5) == 5);
    visit(cache, 1, first, first + 5);
  }
  CHECK(visit(cache, 1, 55, 60) == 0);
}

TEST(cache_never_moves_a_leased_row) {
  RowCache cache(kBudget);
  const std::vector<Index> rows = index_range(0, 20);
  auto pinned = cache.lease(1, rows, row_bytes(1));
  use(pinned, 1, rows);
  for (Index first = 0; first < 2000; first += 200) visit(cache, 2, first, first + 200);
  for (const Index row : rows) CHECK(holds(pinned.row(row), 1, row));
  CHECK(visit(cache, 1, 0, 20) == 20);
}

TEST(cache_is_safe_on_many_threads) {
  RowCache cache(kBudget);
  std::atomic<Index> found{0};
  Team(4).run(2000, [&](Index task) {
    const Index first = static_cast<Index>(scramble(task) % 120);
    found += visit(cache, task % 3, first, first + 12);
  });
  CHECK(found > 1000 && cache.crowded());
  CHECK(cache.bytes_held() <= kBudget);
}

}  // namespace
}  // namespace svmcore::tests
