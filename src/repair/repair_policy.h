// The constants by which the repair of a vector index is decided.
//
// "Tuned" means on the first eight arrivals of `python -m benchmarks drift`, for the rows that a
// query scans and the time that repairs take. The other values rest on their reasons alone.
#pragma once

#include <cstdint>

namespace pilum {

struct RepairPolicy {
  // ---- What a split, join or recentring saves: see cost_model.h

  // One percent more loss makes queries scan this many percent more entries. It is a rough figure,
  // which matters only against rewrite_price.
  double loss_weight = 2;
  // Entries lie nearer to a centroid that they helped to place: in each partition, by about the
  // loss of this many entries in all.
  double overfit_entries = 8;
  // Queries follow new rows. So a partition in which they gather counts for up to this many more
  // of its size. Tuned: without it, queries for a new class scanned a quarter more on `bags`.
  double new_rows_weight = 6;
  // New rows gather in a partition if its share of recent entries is above this many times the
  // index's. Without drift the share climbs from none to twice the mean between two merges.
  double usual_recent_ratio = 2;

  // ---- What a rebalance may spend

  // A step must save this much for each entry that it rewrites. Tuned from 0.08 to 0.3: less took
  // more time on `photos`, and more scanned more on `topics`.
  double rewrite_price = 0.2;
  // The budget: entries that may be rewritten for each that came or went. Tuned from 4 to 12; less
  // leaves a new cluster among the older rows for longer.
  double rewrites_per_change = 8;
  // Entries of neighbours to read for each that may be rewritten, in search of those that are now
  // nearer to a new centroid. Tuned: 4 found little more.
  double reads_per_rewrite = 2;

  // ---- The number of partitions

  // Unless the user chose it, aim at this many times a fresh build's: centroids that are placed
  // locally fit the rows a little worse. Tuned.
  double extra_partitions = 1.12;
  // The number may stray from that aim by this factor. More lets new clusters have smaller
  // partitions, and slows the routing of every query. Tuned: at 1.25, `more` was never rebalanced.
  double count_tolerance = 1.2;

  // ---- Work on the whole index, which is put off until enough has changed

  // All rows are placed anew once this share of the guests were in partitions that were replaced
  // while their homes were not. Tuned: never doing it scanned a sixth more on `topics`.
  double stale_guest_share = 0.2;
  // The router's groups are formed again once the share of centroids that were placed since, times
  // the largest group's size over the mean, is above this. So one swelling group brings it forward.
  double regroup_load = 2;
  // The effort that queries need is measured again once this share of the entries came or went.
  double recalibrate_share = 0.2;

  // ---- Merging

  // A partition becomes one run again once its delta and its deleted entries are this share of it.
  // Less rewrites the main run more often; more, the delta, which each new entry extends.
  double merge_share = 0.18;
  // Each segment is a file that a handle opens and a version names.
  int64_t max_segments = 32;
  // Files are given up while less than this share of an index's bytes is in use. At a half, the
  // bytes that are copied are never more than those that are freed.
  double least_use_share = 0.5;

  // ---- Retraining, besides the caller's drift threshold

  // Fewer entries than this are too few to learn much from, to be worth a search's shortcuts, or to
  // free by rewriting a file. So many are sampled to measure the quantizer.
  int64_t few_entries = 256;
  // AUTO chooses again once the index has grown by this factor. Its choice changes slowly with
  // size.
  int64_t growth_to_choose_again = 16;
  // The quantizer is stale once later rows raise the index's mean CodeError by this share.
  double stale_error_growth = 0.1;
  // A CodeError this small does no harm, so a nearly exact quantizer is not retrained over it.
  double harmless_code_error = 0.01;
  // Short residuals show that codes are too coarse only if most of the index has such: once the
  // average loss is below the baseline by this factor.
  double coarse_code_factor = 4;

  // An entry that stays in a partition although a new centroid is nearer costs queries like the new
  // rows about its share of their work. So a run is worth rewriting if this share of it would
  // leave.
  constexpr double least_leaving_share() const { return rewrite_price / (1 + new_rows_weight); }
};

inline constexpr RepairPolicy kRepairPolicy;

}  // namespace pilum
