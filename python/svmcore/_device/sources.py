"""The two CUDA modules: one that knows a kernel's formula, and one for the rest of a round.

The numbers in a formula are data, so a search over gamma compiles once.
"""

from functools import cache

from ..kernels._program import LEAST_UNION, Arithmetic, Step
from .formula import Formula
from .layout import layout, source_file

_LEAST_FLOAT32_UNION = 1e-30  # stands in for LEAST_UNION, which float32 cannot hold
_LONGEST_INLINED = 6  # steps; a formula is used in about a hundred places, which compile slowly
# What one feature adds to a sum: by measure, and by whether the sum is its distance.
TERMS = {
    ("product", False): "x * z",
    ("product", True): "(x - z) * (x - z)",
    ("minimum", False): "x < z ? x : z",
    ("minimum", True): "fabs(x - z)",
    ("harmonic", False): "x + z == 0 ? 0 : 2 * x * z / (x + z)",
    ("harmonic", True): "x + z == 0 ? 0 : (x - z) * (x - z) / (x + z)",
}


@cache
def _prelude(precision: str) -> str:
    real = {"float32": "float", "float64": "double"}[precision]
    sizes = (f"static_assert(sizeof({n}) == {t.itemsize});" for n, t in layout().structs.items())
    files = map(source_file, ("layout.cuh", "block.cuh", "squares.cuh"))
    return "\n".join([f"using T = {real};", *files, *sizes, ""])


@cache
def solver_source(precision: str) -> str:
    files = map(source_file, ("survey.cu", "choose.cu", "solve.cu", "combine.cu"))
    return _prelude(precision) + "\n".join(files)


def formula_source(formula: Formula, precision: str) -> str:
    lines: list[str] = []
    result = _AsSource(formula, lines).run(formula.steps)
    terms = (TERMS[quantity.kind, quantity.is_distance] for quantity in formula.quantities)
    *others, last = terms
    return _prelude(precision) + _FORMULA.format(
        quantities=len(formula.quantities),
        qualifiers="DEVICE"
        if len(formula.steps) <= _LONGEST_INLINED
        else "__device__ __noinline__",
        decays=str(formula.decays).lower(),
        terms="".join(f"if (q == {q}) return {term};\n  " for q, term in enumerate(others)),
        last_term=last,
        lines="\n  ".join(lines),
        result=result,
        products=source_file("products.cu"),
    )


_FORMULA = """
constexpr int QUANTITIES = {quantities};
constexpr bool DECAYS = {decays};
DEVICE T term(int q, T x, T z) {{
  {terms}return {last_term};
}}
{qualifiers} T formula(const T* numbers, const T* sums, const T* left, const T* right) {{
  {lines}
  return {result};
}}
{products}"""


class _AsSource(Arithmetic[str]):
    """Each operation adds a line, and gives the name of its result.

    `numbers` holds a and b of each step, and `left` and `right` the extras of the two points.
    """

    def __init__(self, formula: Formula, lines: list[str]) -> None:
        self._formula, self._lines = formula, lines

    def _named(self, expression: str) -> str:
        name = f"v{len(self._lines)}"
        self._lines.append(f"const T {name} = {expression};")
        return name

    def measure(self, step: Step) -> str:
        return f"sums[{self._formula.quantity_of(step)}]"

    def tanimoto(self, step: Step, top: str) -> str:
        at = self._formula.extra_of(step)
        union = self._named(f"left[{at}] + right[{at}] - {top}")
        least = self._named(f"sizeof(T) == 4 ? {_LEAST_FLOAT32_UNION} : {LEAST_UNION}")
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
        at = self._formula.extra_of(step)
        return self._named(f"{top} * left[{at}] * right[{at}]")

    def add(self, left: str, right: str) -> str:
        return self._named(f"{left} + {right}")

    def multiply(self, left: str, right: str) -> str:
        return self._named(f"{left} * {right}")
