// The loop that turns goals into jobs: it collects a batch, finds or makes its plan, and hands out the plan's steps.
// Evaluation and `explain` differ only in what they do with those.
#pragma once

#include <memory>
#include <span>

#include "fusion/job.h"
#include "fusion/key.h"
#include "graph/lock.h"

namespace omnum::execute {

class Evaluator : public NonCopyable {
 public:
  Evaluator(Lock& lock, std::span<Node* const> goals, bool takes_siblings);
  ~Evaluator() override;

  // Does one batch, or its first part. False if no goal was left.
  bool advance();

 protected:
  // Each must store the job's outputs, or else change what stood in the way of that. It gives false if the graph has
  // changed in any other way, which voids the rest of the plan.
  virtual bool run(const fusion::Job& job, bool is_last) = 0;
  // Comes after the last step of a plan that `run` is given.
  virtual void end_plan() {}
  // A chance to do a batch, or some of it, without a plan. `key` is null for a batch of one node.
  virtual bool run_unplanned(const fusion::Batch& /*batch*/, const fusion::Key* /*key*/) { return false; }

  virtual std::shared_ptr<const fusion::FusionPlan> new_plan(const fusion::Key& key) = 0;

  void drop_goals() { work_->goals.clear(); }

  Lock& lock_;
  bool skips_waiting_ = false;
  bool is_open_ended_ = false;  // see Batch::collect

 private:
  // The lists are kept for the next evaluation, so that a steady loop allocates none.
  struct Workspace {
    std::vector<std::weak_ptr<Node>> goals;
    std::vector<Node*> pending_goals;
    fusion::Batch batch;
    fusion::Key key;
    std::unique_ptr<Workspace> next;
  };
  static std::unique_ptr<Workspace>& idle_workspaces();

  std::unique_ptr<Workspace> work_;
  bool takes_siblings_;
};

}  // namespace omnum::execute
