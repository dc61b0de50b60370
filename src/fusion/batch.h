// A batch: the pending nodes that are planned together. It is a stretch of the program in its own order, with all that
// those nodes depend on, and it ends where few values are live. So the steps of a loop make equal batches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "fusion/subgraph.h"
#include "graph/node.h"

namespace omnum::fusion {

// It is valid until the graph is unlocked or changed.
class Batch {
 public:
  // The first batch on the way to storing `goals`, which are pending. It may take in siblings: results that the program
  // holds and has not used yet, and that share inputs with the goals. If it `is_open_ended`, the goals are only what
  // the program holds in the middle of its work, and the batch ends well before them.
  //
  // With `takes_one_step` it ends with the first step of a loop. A GPU gains nothing from more, and the one short plan
  // then serves wherever the loop is interrupted.
  void collect(std::span<Node* const> goals, bool takes_siblings, bool is_open_ended, bool takes_one_step);

  // Oldest first.
  std::span<Node* const> pending() const { return {nodes_.data(), demands_.size()}; }
  // By vertex. The stored ones are added as they are read.
  std::span<Node* const> nodes() const { return nodes_; }
  Demand demand_of(std::size_t vertex) const { return demands_[vertex]; }
  bool contains(const Node& node) const { return node.mark.walk == walk_; }

  // Counts one reader within the batch, and gives the node's vertex.
  VertexId note_read(Node& node) {
    if (!contains(node)) number(node);
    ++node.mark.readers;
    return node.mark.vertex;
  }

 private:
  void begin_walk();
  void number(Node& node) {
    node.mark = {walk_, static_cast<VertexId>(nodes_.size()), 0};
    nodes_.push_back(&node);
  }
  void add(Node& node, Demand demand);
  void add_readers_in_the_way();
  void add_siblings(const Node& goal);
  bool is_cheap_sibling(const Node& node) const;
  std::size_t best_end(std::size_t last);
  std::size_t end_of_step(std::size_t usual_end);
  void finish(bool is_open_ended);

  std::vector<Node*> nodes_, stack_;
  std::vector<Demand> demands_;
  std::vector<std::int64_t> live_bytes_;
  std::vector<std::uint64_t> contexts_;
  bool takes_one_step_ = false;
  std::uint64_t walk_ = 0;
  std::uint64_t newest_goal_ = 0;
};

// A loop's steps make batches of up to so many nodes, and a step that has fewer than half as many is not split.
inline constexpr std::size_t kUsualBatch = 320;
// A batch grows up to this rather than end where many values are live.
inline constexpr std::size_t kLongestBatch = 1280;
// The names of a batch's temporaries are gone by so many nodes after it.
inline constexpr std::size_t kBatchMargin = 80;

// The nodes of the next batch: those of a step if the last one was that, and else kUsualBatch.
std::size_t expected_batch();

}  // namespace omnum::fusion
