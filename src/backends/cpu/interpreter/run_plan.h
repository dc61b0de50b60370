// How a loop nest's tiles are shared among threads.
#pragma once

#include <cstdint>

#include "backends/cpu/interpreter/tile_plan.h"

namespace omnum::cpu {

// What each thread does between two chances to pause: 20 to 200 milliseconds.
inline constexpr double kRoundCost = 4e8;

// In float additions.
double cost_of(const LoopNest& nest);

struct RunPlan {
  RunPlan(TilePlan plan, const LoopNest& nest);

  TilePlan tile_plan;
  std::int64_t tiles;
  std::int64_t parts = 1;  // of each reduction
  std::int64_t rounds = 1;
  std::int64_t chunks = 1;  // of each round
  int workers = 1;
  double seconds = 0;  // roughly, on one thread
  // A run's memory has each worker's, then the partial results, and last the faults.
  std::size_t worker_bytes, faults_offset = 0, memory_needed = 0;
};

}  // namespace omnum::cpu
