// What a kernel and the machine know of each other. It includes nothing, so that kernels compile quickly.
#pragma once

namespace stand_in {

struct Thread {
  struct {
    unsigned x, y, z;
  } thread, block, threads, blocks;
  int warp_size;
  void (*barrier)();
  int (*shuffle)(int word, int mask);
};

struct Kernel {
  unsigned most_threads;
  bool cooperates;
  const int* parameters;  // the size of each, or -1 for a pointer; then 0
  void (*run)(void** arguments);
  Thread* running;
};

}  // namespace stand_in
