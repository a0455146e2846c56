// Sums over the features, for a square of SIDE by SIDE pairs of points. Each thread keeps four by
// four of them in registers, and the features pass through shared memory.

constexpr int QUADS = SIDE / 4;
constexpr int DEPTH = 128 / sizeof(T);  // features at once
static_assert(QUADS * QUADS == THREADS && SIDE * SIDES_OF_TILE == LARGEST_TILE);

// This thread has the left points from 4 * left_quad() on, and the right ones likewise.
DEVICE int left_quad() { return thread() / QUADS; }
DEVICE int right_quad() { return thread() % QUADS; }

// Up to SIDE points of a table. The last one stands in for any that are missing.
struct Side {
  const T* table;
  Count stride;
  const int* points;  // null for those from `first` on
  int first;
  int count;

  DEVICE const T* row(int k) const {
    const int at = first + least(k, count - 1);
    return table + (points == nullptr ? at : points[at]) * stride;
  }
};

DEVICE Side side_of(const Space& space, const int* points, int first, int end) {
  return {space.table, space.stride, points, first, least(end - first, SIDE)};
}

using Square = T[4][4];

struct Stage {
  Four<T> left[DEPTH][QUADS + 1];  // the spare quad spreads a warp's stores over the banks
  Four<T> right[DEPTH][QUADS + 1];
};
DEVICE Stage& stage() {
  __shared__ Stage one;
  return one;
}

template <class Term>
DEVICE void sum_terms(const Side& left, const Side& right, Count begin, Count end, Term term,
                      Square& sums) {
  Stage& staged = stage();
  // Eight threads read adjacent features of one point.
  const int point = thread() / 8;
  const T* const lefts[2] = {left.row(point), left.row(point + SIDE / 2)};
  const T* const rights[2] = {right.row(point), right.row(point + SIDE / 2)};
#pragma unroll
  for (int k = 0; k < 16; ++k) sums[k / 4][k % 4] = 0;
  for (Count first = begin; first < end; first += DEPTH) {
    const int depth = static_cast<int>(least<Count>(end - first, DEPTH));
    __syncthreads();
#pragma unroll
    for (int k = 0; k < DEPTH / 4; ++k) {
      const int feature = thread() % 8 + k / 2 * 8;
      const int quad = point / 4 + k % 2 * (QUADS / 2);
      if (feature >= depth) continue;
      staged.left[feature][quad].at[point % 4] = lefts[k % 2][first + feature];
      staged.right[feature][quad].at[point % 4] = rights[k % 2][first + feature];
    }
    __syncthreads();
#pragma unroll 4
    for (int feature = 0; feature < depth; ++feature) {
      const Four<T> x = staged.left[feature][left_quad()];
      const Four<T> z = staged.right[feature][right_quad()];
#pragma unroll
      for (int r = 0; r < 4; ++r) {
#pragma unroll
        for (int c = 0; c < 4; ++c) sums[r][c] += term(x.at[r], z.at[c]);
      }
    }
  }
}
