#pragma once

// The kernel solver's heuristic numbers. They steer how fast a fit goes, and never whether its
// answer is right; the one exception is AuditTuning's sampling of float32 sums. The sizes of blocks
// and buffers stand beside the loops that they shape.

#include "base/types.hpp"

namespace svmcore {

// How far a tile is solved: to the larger of these shares of the whole gap and of the target gap.
// Going further would be undone by other rows. A tile that only just reached the target would be
// pushed back over it by the next.
struct TileDepth {
  double of_gap;
  double of_target;
};

struct OuterLoopTuning {
  TileDepth violators_depth{0.15, 0.65};
  // A neighbourhood holds the rows that would undo its work, so more of that work lasts.
  TileDepth neighbourhood_depth{0.08, 0.4};
  // Of a sample's work, only the moves to a bound last.
  TileDepth sample_depth{0.3, 0.65};
  // One tile of all active rows goes to just inside the target, or as far as its precision
  // resolves.
  double whole_tile_of_target = 0.98;
  double resolved_in_float32 = 1e-5;
  double resolved_in_float64 = 1e-12;
  // Until an audit, the loop aims at this share of the target, to leave room for rounding.
  double headroom = 0.92;
  // The target gives way to rounding errors, down to this share of the tolerance.
  double least_target = 1.0 / 16;
  // Within this many targets after a restore, the audit comes at once, so that the last rounds
  // start from exact gradients.
  double audit_within = 10;
  // Rows are shrunk this share of the gap beyond the level: exactly those in no violating pair.
  double shrink_slack = 0.5;
  // Asking for the time that a restore would take costs a pass, so it is done this seldom.
  Index rounds_between_estimates = 8;
};

// When to stop trying, in one precision or altogether.
struct StallTuning {
  // A round counts as progress if it takes the gap below this share of the best so far.
  double progress = 0.9;
  // So many failed audits show that float32, or any precision, keeps undoing them.
  Index audits_in_float32 = 5;
  Index most_audits = 16;
  // float32 is given up when its typical error exceeds both of these, or when the gap has lain
  // within `errors` of it for `rounds`, and for as long as the fit took to get there. A tile
  // of all active rows should close the gap, so it is also given up after a few of those in vain.
  struct {
    double tolerances = 20;
    double share_of_gap = 0.5;
    double errors = 1000;
    Index rounds = 400;
    Index whole_tiles = 3;
  } float32;
  // Within this many last places of the coefficients, a gap that has not fallen for so many rounds
  // will not fall again.
  double resolutions = 64;
  Index rounds = 12;
  // A margin of fewer rounding errors than this cannot be told from none.
  double least_margin = 1e3;
  // A problem without a solution runs off. It is ended when rounding errors are this many times its
  // targets, and a few rounds have brought no progress.
  double runaway = 1e6;
  Index runaway_rounds = 2;
  // The built-in limit on steps, which well-scaled problems never come near. Small ones get this
  // many for each entry of their matrix, up to `small_rows`.
  Index steps_per_entry = 1000;
  Index small_rows = 100;
  Index steps_per_row = 200;
  // A margin that has not shown itself after this many steps is too thin for them to find.
  Index margin_steps = 300'000;
  Index margin_steps_per_row = 50;
};

struct WorkingSetTuning {
  // This few rows always form one tile: choosing among them would cost more than it saves.
  Index small_problem = 256;
  // One tile of all active rows is made once rounds on them have cost this many times its entries.
  double whole_tile_cost = 2;
  // A float64 tile gets the bytes of a float32 one, and so this share of its variables.
  double float64_share = 0.71;
  // A tile of more than one variable for this many active rows costs more than the passes it saves.
  double rows_per_variable = 3.5;
  // A set is no larger than this times the variables that lately moved, since the others only
  // enlarge its tile.
  double variables_per_move = 3;
  // The last set's free variables fill up to this share of the next, which stops it zigzagging.
  double kept_share = 0.3;
  // The lists of those that can rise and that can fall overlap, so each is asked for this share of
  // the new variables.
  double asked_share = 0.75;
  // Shrinking copies the rows that stay, so it waits until this share can leave.
  double worth_shrinking = 0.2;
};

struct FirstPassTuning {
  // A sample has one variable for this many rows, and a pass has at least so many samples.
  double rows_per_variable = 10;
  Index fewest_samples = 8;
  // The worst violators of all rows take this share of a tile, and mend what the last one did.
  double worst_share = 0.1;
  // The pass ends when less than this share of a sample goes to a bound.
  double least_settled = 0.25;
};

struct LocalPairTuning {
  // Violators count as crowded once a tile could hold this many times the variables that move.
  double crowding = 8;
  // The worst violators of all rows keep this share of a tile.
  double worst_share = 0.16;
  // The better half of the runs give a pair. Shorter runs than this seldom have one.
  Index runs_per_pair = 2;
  Index rows_per_pair = 64;
  // Pairs carry variables to their bounds. Neighbourhoods take over when this share of the moves
  // are those of free variables.
  double free_share = 0.7;
};

struct NeighbourhoodTuning {
  // A round seeks one for this many free variables, within these limits. More of them would go to
  // spots that are hardly violated, and add work.
  Index free_per_anchor = 1500;
  Index fewest = 4;
  Index most = 64;
  // Variables in each: a larger tile leaves the second-level cache. Most of them do not move.
  Index largest = 1024;
  double variables_per_move = 6;
  // A set is worth its tile if its gap is this many times the one that it would be solved to.
  double worthwhile_gap = 3;
  // They pay only with this many times more free variables than one of them holds, or with so many
  // in all; and once there have been so many moves of free variables for each.
  Index free_per_variable = 2;
  Index enough_free = 512;
  double repeats_per_free = 0.3;
  // The rows around a neighbourhood will undo part of its step, so the step is made longer by this
  // factor, as in successive over-relaxation. Any factor below 2 lowers the objective.
  double over_relaxation = 1.3;
  // Where fewer of the active rows than this are free, they are searched more widely, up to a
  // limit.
  double usually_free = 0.3;
  double widest_search = 2;
  // The worst violators of all rows join them, to tie their levels together.
  Index violators_per_anchor = 32;
  // Kernel values beside the diagonal. Two violators above the first disturb each other, and share
  // a tile. Anchors lie below the second, so that their tiles hardly interact.
  double interacting = 1e-2;
  double independent = 1e-5;
  // Tiles have overshot together if the slope along their joint step has risen to this share of its
  // size before. At the second share the step is cut back.
  double overshoot = 0.65;
  double ruinous = 0.95;
  // Their number changes by these factors after overshooting, a good joint step, and a single tile.
  double decline = 0.7;
  double growth = 1.2;
  double growth_alone = 1.05;
};

struct InnerTuning {
  // The most steps on a tile, for each of its variables and besides. A tile of all active rows has
  // nothing better to wait for, and gets more.
  Index steps_per_variable = 10;
  Index steps_per_variable_if_whole = 100;
  Index extra_steps = 1000;
  // With two sums, the idle one is scanned only this seldom.
  Index steps_per_group = 4;
  // A well-conditioned tile is solved in fewer steps than these. After them, Newton steps join in.
  Index steps_per_variable_before_newton = 3;
  Index steps_before_newton = 100;
  // Newton steps in a row that meet no bound. The later ones only correct for the damping.
  Index newton_refinements = 3;
};

struct ActiveSetTuning {
  // A round repeats itself if fewer than this share of its moves start at a bound. In a tile that
  // takes many steps, so many of them count as a move.
  double new_share = 0.1;
  Index steps_per_move = 5;
  // A run costs about so many factors of the free variables, and passes over the active rows. With
  // the last run's factor it costs this share of that.
  double usual_factors = 2.5;
  double usual_iterations = 20;
  double warm_share = 0.15;
  // It starts when such rounds have cost the first share of that, and would cost the second to
  // finish.
  double spent_first = 0.3;
  double saved = 1.5;
  // Over the last share of the rounds' work, its cost may have changed by the second share of it.
  double lately = 0.3;
  double unsettled = 0.5;
  // It is given up at this many times its expected cost.
  double patience = 6;
  // Fewer free variables are left to a tile.
  Index fewest_free = 200;
  // As shares of the gap over a variable's size, and of the rounding errors in a row of the matrix.
  double first_damping = 0.04;
  double least_damping = 4;
  double most_momentum = 0.9;
  // The damping falls when iterations have cost this many factors. It falls by the changes to the
  // sets over their usual share of the loose variables, within these limits.
  double use_per_factor = 2.5;
  double usual_changes = 0.1;
  double fall = 0.5;
  double steepest_fall = 0.1;
  // float32 is given up when it has so often been too coarse for a fall.
  Index refused_falls = 3;
  // The sets swing if those that want to move grow by this factor, to this share of the loose ones.
  // After so many swings in a row the damping rises, as it does after a failed factor.
  double swinging_growth = 1.3;
  double swinging_share = 0.02;
  Index swings = 3;
  double rise = 4;
  Index attempts = 3;
  // An iteration loosens at most one variable for this many that are loose, and a few besides.
  Index loose_per_new = 4;
  Index few_changes = 16;
  // A new factor is made when the old one has this many rows for each loose variable.
  double most_growth = 1.6;
  // Sums in float32 are put right when the gap has fallen to this many times their typical error.
  double audit_at_errors = 5;
  // A group's sum may be off by this share of its variables' sizes, which is their rounding.
  double sum_error = 1e-12;
  // The factor may take the cache's budget, within these limits.
  Index fewest_bytes = Index{32} << 20U;
  Index most_bytes = Index{1} << 30U;
};

// The choice of precision and of a Product.
struct StrategyTuning {
  // Below this many rows, or this tolerance, float64 costs no more than float32 and its audit.
  Index fewest_rows_for_float32 = 400;
  double tightest_tolerance_for_float32 = 1e-5;
  // Rounding errors are multiplied by gamma |x|^2. These are its limits for float32, and for
  // float32 on sparse rows, which are not fully centred. This share of the rows may exceed them:
  // values between far rows come from their differences, and all their others vanish.
  double steepest_for_float32 = 1e4;
  double steepest_for_sparse_float32 = 1e3;
  double far_rows = 0.02;
  // Boxes cost more to make than they save on fewer rows than these.
  Index fewest_rows_for_nearby = 512;
  // A cached value is computed once for about this many uses.
  double uses_per_cached_value = 3;
  // Storing a kernel value, first touch included, and reading it back costs about this many cycles.
  double cycles_worth_caching = 10;
  // Pairs of classes this small cannot fill a block, or an inverted index. From this many such
  // classes on, they share blocks.
  Index largest_class_for_blocks = 200;
  Index largest_class_for_indexed_blocks = 600;
  Index fewest_classes_for_blocks = 8;
  // The share of the tolerance that one update may skip. An audit finds what has built up.
  double negligible_in_float32 = 0.1;
  double negligible_in_float64 = 1e-6;
};

// Squared distances are scaled so that a Gaussian is 2^(-squared distance / 2).
struct NearbyTuning {
  // Boxes rule out next to nothing among more axes, and take much room.
  Index most_axes = 1024;
  // Locality also gives better working sets, so it is taken at up to this many times the cost.
  double worth = 1.1;
  // So many sources meet so many targets to measure what is skipped, where a term is negligible
  // below this share of its coefficient. The tests of the boxes cost the rest of a value.
  Index sample_rows = 64;
  Index measured_rows = 32768;
  double usual_negligible = 1e-7;
  double most_skipped = 0.97;
  double usual_reach = 46;  // where a value falls to that share
  // A Gaussian costs this, and its sum of products, and this much for each axis to test and
  // prepare.
  double cycles_per_value = 0.7;
  double cycles_per_axis = 1.0 / 256;
  // Small clusters skip more. Where fewer pairs than this share are far apart, large ones prepare
  // each source less often.
  Index cluster_rows = 512;
  Index clusters_wanted = 48;
  double little_to_skip = 0.25;
  Index region_rows = 4096;
  Index regions_wanted = 24;
  // A row further than this from the middle of its cluster would spoil the precision of the others.
  double stray = 1e4;
  // An axis has a usual value if this share of the rows has it. Fewer such axes than these cost
  // less when they are treated like the others.
  double usual_share = 0.75;
  Index fewest_sparse_axes = 4;
  // The search for a row's neighbours.
  Index searched_per_neighbour = 2;
  Index fewest_searched_clusters = 4;
};

// Errors and distances are in units of the tolerance.
struct AuditTuning {
  // A sum that is known this well is left as it is: it fits in the outer loop's headroom.
  double harmless_error = 0.01;
  // A float64 sum that is known less well than this is summed precisely. Below it, a few more steps
  // cost less.
  double widest_error = 0.125;
  // What a float64 sum may skip.
  double negligible = 1e-5;
  // Rows this near to violating are recomputed. They are the ones that later steps will touch.
  double band = 4;
  // Other rows that are recomputed to find how large the errors of float32 are.
  Index sample = 16;
  // So are the rows with this share of all coefficients' sizes, which dominate the objective's
  // error.
  double heavy_share = 1.0 / 256;
  // An unchecked float32 sum is taken to be off by at most this many times the worst error found.
  double error_multiple = 16;
};

// How space is divided for a model with cells.
struct CellTuning {
  // Rows that a cell borrows from its neighbours, for each of its own.
  double overlap = 0.3;
  // A cut needs only a wide direction, not the widest: a few differences and power steps do.
  Index differences = 512;
  Index power_steps = 12;
  // The entries of a direction that are kept. They bound the size of the tree for wide rows.
  Index most_entries = 2048;
  // Differences above this quantile of length count as if they were not, so outliers do not steer.
  double unclipped_share = 0.9;
};

// Costs are in kernel values that take as long.
struct InterpolationTuning {
  // Distances come from differences, whose rounding errors grow only with the root of gamma |x|^2.
  // This is its limit for float32.
  double steepest_for_float32 = 1e6;
  // The error of a grid along one axis, as a share of a coefficient. In float32 it is about that of
  // rounding a row's coordinates; in float64 it is below the bound on the grid's own rounding.
  double truncation_float32 = 1e-6;
  double truncation_float64 = 1e-13;
  // The bound on a float64 grid's error may be this many times what a sum may skip. In an audit
  // that is AuditTuning's harmless error.
  double error_per_negligible = 1000;
  // Smaller leaves would skip more sources, but testing them would cost more than that saves.
  Index leaf_rows = 256;
  // Multiply-adds that take as long as a kernel value, whose exponential is longer in float64.
  double products_per_value_float32 = 12;
  double products_per_value_float64 = 18;
  // Testing one source against one box.
  double reach_test = 8;
  // One of Lagrange's basis functions at one target.
  double basis_function = 0.3;
  // Adding up the lanes of a vector, for each lane.
  double lane_sum = 0.5;
  // Allocating a grid's memory.
  double setting_up = 1000;
  // The halves of a box go to different threads if it has this many pairs of source and target.
  double pairs_to_share = 2e5;
};

struct Tuning {
  CellTuning cells;
  OuterLoopTuning outer;
  StallTuning stall;
  WorkingSetTuning working_sets;
  FirstPassTuning first_pass;
  LocalPairTuning local_pairs;
  NeighbourhoodTuning neighbourhoods;
  InnerTuning inner;
  ActiveSetTuning active_set;
  StrategyTuning strategy;
  NearbyTuning nearby;
  InterpolationTuning interpolation;
  AuditTuning audit;
};
inline constexpr Tuning kTuning;

}  // namespace svmcore
