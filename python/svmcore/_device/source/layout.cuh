// What the host and the device share. python/svmcore/_device/layout.py reads the integers and the
// structs of this file, so each stays on a line of its own. T is float or double.

using Count = long long;

constexpr int THREADS = 256;  // in every block
constexpr int SIDE = 64;      // a block computes this many by this many kernel values at once
constexpr int LARGEST_TILE = 1024;
constexpr int SIDES_OF_TILE = 16;
constexpr int MOST_TILES = 32;   // of one problem in one round; a warp weighs them
constexpr int MOST_RUNS = 256;   // into which a survey cuts the active rows
constexpr int CANDIDATES = 128;  // for the anchors
[[maybe_unused]] constexpr int MOST_DEPARTURES = 12;  // shrinks between two restores
[[maybe_unused]] constexpr int SLOTS_AT_ONCE = 4;     // for which a thread of a prediction sums

// A kernel on some points. A row of the table has the columns of each quantity, and then its
// extras.
struct Space {
  const T* table;
  Count stride;
  Count columns;        // without the extras
  const Count* starts;  // of each quantity's columns, and the end of the last
  const T* numbers;     // a and b of each step of the formula
};

// What the host says before a round. OwnRounds in src/cpp/smo/own_rounds.hpp has the meanings.
struct Order {
  struct Problem* problem;
  double tile_gap;
  Count steps_left;
  Count steps_per_variable;
  double negligible;
  Count shrinks;
};

// And what it hears afterwards.
struct Outcome {
  double lowest[2];  // gradients by group, as Extremes in src/cpp/smo/problem.hpp
  double highest[2];
  Count active;
  Count departures;
  Count tiles;
  Count steps;
  Count longest_steps;  // of one tile
  Count moved;
  Count computed;  // kernel values so far
  double spacing;  // the least squared distance between anchors, or zero until it is known
  // The changes in the sums of the variables' sizes and squares, and in the number that are not 0.
  double mass;
  double squares;
  Count nonzeros;
  // Of the first tile: TileScales in src/cpp/smo/inner_solver.hpp, and whether its steps ran out
  // before its gap had halved.
  double largest_kernel_value;
  double typical_kernel_value;
  double finest_resolution;
  double coarsest_resolution;
  Count finest_variable;
  Count is_slow;
};

// One working set, and the move d that solving it alone gives.
struct Tile {
  int size;
  int moved;
  Count steps;
  double slope;      // g'd
  double curvature;  // d'(K + D)d
  int variables[LARGEST_TILE];
  int points[LARGEST_TILE];
  int moved_variables[LARGEST_TILE];
  int moved_points[LARGEST_TILE];
  double amounts[LARGEST_TILE];
  double new_values[LARGEST_TILE];
  double crossed[MOST_TILES][SIDES_OF_TILE];  // d'K d of an earlier tile, in parts
};

// What the kernels of a round leave for each other. Lists 0 to 3 are the variables of group 0 that
// can rise and that can fall, and those of group 1. A score is the gradient, negated for falling.
struct Notes {
  double run_scores[4][MOST_RUNS];  // the least of each run
  int run_variables[4][MOST_RUNS];
  int worst_variables[4];
  int anchors[MOST_TILES];  // points
  int wants_more_anchors;
  int idle_rows;
  int sources;
  float distances[CANDIDATES][CANDIDATES];
};

// The programme of src/cpp/smo/problem.hpp. Rows that are adjacent lie close together in space.
struct Problem {
  const Space* space;
  int rows;
  int variables;
  int tile_size;  // a multiple of SIDE
  int most_tiles;
  const int* points;     // by row
  const double* linear;  // by variable, like the next five
  const double* lower;
  const double* upper;
  const double* ridge;         // null if it is zero
  const unsigned char* group;  // null if there is one
  double* values;
  double* sums;        // K c by row, which is current for the active rows
  int* active;         // rows, rising
  int* departure_of;   // by row, or -1 if it is active
  double* departures;  // [departure][row]: the coefficients that its rows' sums are current for
  unsigned* marks;     // by active row; see choose.cu
  Notes* notes;
  Tile* tiles;
  T* matrices;         // of the tiles
  int* source_points;  // of all moves of a round
  double* source_amounts;
  Outcome state;
};
