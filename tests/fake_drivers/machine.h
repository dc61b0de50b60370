// The card behind the stand-in libraries. It is as strict as the vendors' documents allow: its pointers fault on the
// host, its work waits for a synchronisation, and a misuse aborts the process.
//
// Tests set it up through variables that start with STAND_IN_, which tests/cuda_like/fake_drivers.py lists.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <string>

namespace stand_in {

[[noreturn]] void refuse(const char* misuse);
inline void require(bool condition, const char* misuse) {
  if (!condition) refuse(misuse);
}
std::string setting(const std::string& name, const std::string& otherwise);
int setting(const std::string& name, int otherwise);

// Every entry point goes through this, one at a time. A call that is told to fail does nothing.
int call(const char* name, const std::function<int()>& body);

// This thread's, or -1.
int& current_device();

// Within a call: adds one to what `stand_in_calls` says of the name.
void count(const char* name);

// As ROCm 7 keeps it, for this thread.
int& last_error();

std::size_t free_bytes();
// Null if the card is full.
void* allocate(std::size_t bytes);
void release(void* pointer);
// The device whose live allocation holds it, or -1.
int owner_of(const void* pointer);
// Where the bytes really are.
std::byte* translate(const void* pointer, std::size_t bytes, int device);

class Stream {
 public:
  Stream();
  int device() const { return device_; }
  void require_current() const;

  void enqueue(std::function<void()> work);
  // Counts of work.
  std::size_t enqueued() const { return done_ + waiting_.size(); }
  std::size_t done() const { return done_; }
  void run_until(std::size_t count);

 private:
  int device_;
  std::deque<std::function<void()>> waiting_;
  std::size_t done_ = 0;
};

void finish_device();

}  // namespace stand_in

// How often a function has been called, or with "*" any.
extern "C" long stand_in_calls(const char* name);

// Defines an entry point, under the name of the vendor that this is built for.
#if STAND_IN_ROCM
#define STAND_IN_ENTRY(cuda, hip) extern "C" int hip
#else
#define STAND_IN_ENTRY(cuda, hip) extern "C" int cuda
#endif
