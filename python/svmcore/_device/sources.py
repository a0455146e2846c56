"""The CUDA source of the fused kernels. Each has a plain twin of the same name in `Device`.

No thread reads what another writes, so results do not depend on the schedule. The numbers in a
formula are arguments: a search over gamma compiles once.
"""

from ..kernels._program import LEAST_UNION, Arithmetic, Step
from .formula import LEAST_FLOAT32_UNION, Formula, Term

THREADS = 128
# A thread of `sum_terms` keeps this many sums in registers, to use each load several times.
SOURCES_PER_THREAD = 8
TARGETS_PER_THREAD = 4

_SUM_TERMS = """
extern "C" __global__ void sum_terms(const T* __restrict__ sources, const T* __restrict__ targets,
                                     T* __restrict__ block, Index features, Index rows,
                                     Index columns) {
  const Index row = (Index)blockIdx.y * ROWS;
  const Index column = (Index)blockIdx.x * THREADS * COLUMNS + threadIdx.x;
  T sums[ROWS][COLUMNS] = {};
  for (Index feature = 0; feature < features; ++feature, sources += rows, targets += columns) {
    T zs[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      zs[c] = column + c * THREADS < columns ? targets[column + c * THREADS] : 0;
    }
#pragma unroll
    for (int r = 0; r < ROWS; ++r) {
      const T x = row + r < rows ? sources[row + r] : 0;
#pragma unroll
      for (int c = 0; c < COLUMNS; ++c) sums[r][c] += term(x, zs[c]);
    }
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
#pragma unroll
    for (int c = 0; c < COLUMNS; ++c) {
      if (row + r < rows && column + c * THREADS < columns) {
        block[(row + r) * columns + column + c * THREADS] = sums[r][c];
      }
    }
  }
}
"""

_FINISH = """
extern "C" __global__ void finish(BLOCKS, const T* source_extras, const T* target_extras,
                                  const T* numbers, Index rows, Index columns) {
  const Index row = blockIdx.y;
  const Index column = (Index)blockIdx.x * THREADS + threadIdx.x;
  if (column >= columns) return;
  const Index at = row * columns + column;
  STEPS
}
"""

_ADD_ROWS = """
extern "C" __global__ void add_rows(double* __restrict__ sums, const T* __restrict__ block,
                                    const Index* __restrict__ rows,
                                    const double* __restrict__ amounts, Index count,
                                    Index columns) {
  const Index column = (Index)blockIdx.x * THREADS + threadIdx.x;
  if (column >= columns) return;
  double sum = 0;
#pragma unroll 8
  for (Index k = 0; k < count; ++k) sum += amounts[k] * block[rows[k] * columns + column];
  sums[column] += sum;
}
"""


def _prelude(real: str) -> str:
    return (
        f"typedef {real} T;\ntypedef long long Index;\n#define THREADS {THREADS}\n"
        f"#define ROWS {SOURCES_PER_THREAD}\n#define COLUMNS {TARGETS_PER_THREAD}\n"
    )


def sum_terms(real: str, term: Term) -> str:
    """`real` is "float" or "double", here and below."""
    return f"{_prelude(real)}__device__ T term(T x, T z) {{ return {term.source}; }}{_SUM_TERMS}"


def add_rows(real: str) -> str:
    return _prelude(real) + _ADD_ROWS


def _extras(row: int, sign: str) -> str:
    return f"source_extras[{row} * rows + row] {sign} target_extras[{row} * columns + column]"


class _AsSource(Arithmetic[str]):
    """Each operation adds a line, and gives the name of its result."""

    def __init__(self, formula: Formula, lines: list[str]) -> None:
        self._formula, self._lines = formula, lines

    def _named(self, expression: str) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"const T {name} = {expression};")
        return name

    def measure(self, step: Step) -> str:
        return f"q{self._formula.quantity_of(step)}"

    def tanimoto(self, step: Step, top: str) -> str:
        union = self._named(f"{_extras(self._formula.quantity_of(step), '+')} - {top}")
        least = self._named(f"sizeof(T) == 4 ? {LEAST_FLOAT32_UNION} : {LEAST_UNION}")
        return self._named(f"{top} / ({union} < {least} ? {least} : {union})")

    def exp(self, step: Step, top: str) -> str:
        return self._named(f"exp(numbers[{2 * step.position}] * {top})")

    def affine(self, step: Step, top: str) -> str:
        at = 2 * step.position
        return self._named(f"numbers[{at}] * {top} + numbers[{at + 1}]")

    def power(self, step: Step, top: str) -> str:
        general = f"pow({top}, numbers[{2 * step.position}])"
        return self._named(f"sqrt({top})" if step.a == 0.5 else general)

    def tanh(self, _: Step, top: str) -> str:
        return self._named(f"tanh({top})")

    def normalize(self, step: Step, top: str) -> str:
        return self._named(f"{top} * {_extras(self._formula.extra_of(step), '*')}")

    def add(self, left: str, right: str) -> str:
        return self._named(f"{left} + {right}")

    def multiply(self, left: str, right: str) -> str:
        return self._named(f"{left} * {right}")


def finish(real: str, formula: Formula, expanded: tuple[bool, ...]) -> str:
    """It writes over the first block. `numbers` holds a and b of each step."""
    lines = []
    for q in range(len(formula.quantities)):
        lines.append(f"T q{q} = block{q}[at];")
        if expanded[q]:
            lines += [f"q{q} = {_extras(q, '+')} - 2 * q{q};", f"if (q{q} < 0) q{q} = 0;"]
    source = _AsSource(formula, lines)
    lines.append(f"block0[at] = {source.run(formula.steps)};")
    blocks = ", ".join(f"T* block{q}" for q in range(len(formula.quantities)))
    return _prelude(real) + _FINISH.replace("BLOCKS", blocks).replace("STEPS", "\n  ".join(lines))
