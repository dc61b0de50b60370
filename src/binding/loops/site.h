// One loop of the program: when it is worth compiling, its compiled versions, and what they have done.
#pragma once

#include <memory>

#include "backends/cpu/jit/compiler.h"
#include "binding/loops/compiler/compile.h"

namespace omnum::binding::loops {

// For the types that its inputs had, or a range of them.
struct Version {
  std::shared_ptr<cpu::jit::Function> function;
  std::vector<const void*> constants;
  std::vector<Exit> exits;
  // What it takes for granted and does not check.
  std::string cursor_shape;
  PyObject* globals;
  Mode mode;
};

class Site {
 public:
  // `source` has the loop's `file` and `line`, and can `read` it.
  explicit Site(nb::object source);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  // The interpreter calls this at the loop's head, with the iterator of a `for`. It may run iterations. True if one of them
  // has ended the loop.
  bool at_head(nb::handle iterator);
  // False at most heads of a loop that is waiting or resting, which then need no more.
  bool is_due() { return --countdown_ <= 0; }
  // For a `for` over something that has no cursor.
  void note_other_iterable(nb::handle iterable) {
    other_iterable_ =
        Py_TYPE(iterable.ptr())->tp_flags & Py_TPFLAGS_HEAPTYPE ? "object" : Py_TYPE(iterable.ptr())->tp_name;
  }
  bool is_given_up() const { return state_ == State::GivenUp; }

  // For a benchmark that times NumPy on the same function.
  static inline bool is_paused = false;

  // For the profile: tuples of a source, its compiled iterations, its exits, its seconds in compiled code, and the file, the line
  // and the name of its chief obstacle.
  static nb::list reports();

 private:
  enum class State : std::uint8_t { Warming, Compiled, GivenUp };

  double seconds_since_last_head();
  void add_version(nb::handle iterator, Mode mode);
  void compile_version(nb::handle iterator, Mode mode);
  bool enter(nb::handle iterator, Mode mode, unsigned faults);
  bool has_its_variables() const;
  bool is_waiting() const;
  void await_code();
  void account(double seconds, Word work);
  void note_refusal(const Exit& why);
  void give_up(const Exit& why);
  Exit commonest_exit() const;

  nb::object source_;
  State state_ = State::Warming;
  Word countdown_ = 0;  // of heads, until the next look
  double last_head_ = 0, native_at_last_head_ = 0, interpreted_seconds_ = 0;
  double balance_ = 0;  // what compiled code has saved lately, or lost
  int setbacks_ = 0, compilations_ = 0, refusals_ = 0;
  bool is_busy_ = false, encloses_waiting_loop_ = false, has_long_code_ = false;
  Word waits_at_last_head_ = 0;
  std::size_t pending_at_last_head_ = 0;
  // Heads in a row that no version has fitted, and the times that there has been a first.
  int misses_ = 0;
  Word first_misses_ = 0;

  std::optional<Definition> loop_;
  Knowledge knowledge_;
  std::vector<std::shared_ptr<const Version>> versions_;  // the last to be used first
  std::shared_ptr<cpu::jit::Function> awaited_;           // the newest one's

  Word iterations_ = 0;
  double native_seconds_ = 0;
  std::vector<std::pair<Exit, Word>> exits_;
  std::optional<Exit> obstacle_;
  const char* other_iterable_ = nullptr;
};

}  // namespace omnum::binding::loops
