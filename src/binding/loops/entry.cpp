#include "binding/loops/entry.h"

#include <algorithm>
#include <chrono>

#include "binding/loops/runtime/undo_log.h"
#include "binding/object/array_object.h"
#include "binding/object/boundary.h"
#include "runtime/faults.h"
#include "runtime/stats.h"

namespace omnum::binding::loops {
namespace {

using Clock = std::chrono::steady_clock;

// A chunk takes some tens of microseconds, and its log and its temporaries stay in the L2 cache.
constexpr Word kWorkOfChunk = 100'000, kLogOfChunk = 96 << 10, kArenaOfVisit = 384 << 10;
// One iteration may take some tens of milliseconds, and this much memory. The margin is for what is not checked.
constexpr Word kMostWork = 100'000'000, kMostBytes = 8 << 20, kMargin = 8 << 20;
// A visit ends when its copies of lists and cells have grown by so much.
constexpr Word kHeapOfVisit = 1 << 20;
// The first chunk unboxes most of what a visit needs, and leaving costs about as much. A visit lasts so many times that.
constexpr int kChunksToRepay = 8;
// As long as Python lets a thread keep the GIL.
constexpr std::chrono::milliseconds kUsualVisit{5}, kLongestVisit{200};
// A visit waits for so many arrays in turn.
constexpr int kMostWaits = 64;

// There is one, since no Python code runs while it is in use. Only the pages that are touched take memory.
struct Machine {
  std::unique_ptr<Word[]> log = std::make_unique_for_overwrite<Word[]>((kMostBytes + kMargin) / 8);
  std::unique_ptr<Word[]> arena = std::make_unique_for_overwrite<Word[]>((kMostBytes + kMargin) / 8);
  Heap heap;
  Cursor cursor;
};
bool is_running = false;

// The heap is open while this lives. The collector is off, since a finaliser must not see what is not written back.
class Session {
 public:
  Session() : was_collecting_(PyGC_Disable() != 0) { is_running = true; }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (was_collecting_) PyGC_Enable();
    machine().cursor.clear();
    machine().heap.clear();
    is_running = false;
  }

  static Machine& machine() {
    static auto* const only = new Machine;
    return *only;
  }

 private:
  bool was_collecting_;
};

class Chunks {
 public:
  Chunks(Machine& machine, Knowledge& knowledge, unsigned faults)
      : heap_(machine.heap), knowledge_(knowledge), faults_(faults) {
    const Word log = word_of(machine.log.get());
    const Word arena = word_of(machine.arena.get());
    run_ = {.log = {log, log + kLogOfChunk, log + kMostBytes},
            .arena = {arena, arena + kArenaOfVisit, arena + kMostBytes},
            .cursor = machine.cursor.items().data(),
            .heap = &heap_};
  }

  Visit run(const Version& version) {
    const Clock::time_point start = Clock::now();
    std::optional<Clock::time_point> deadline;
    Word most_bytes = 0;
    // Some iteration before the horizon fails. Where `is_exact`, that is the one at the limit.
    Word horizon = INT64_MAX;
    Word limit = INT64_MAX;
    bool is_exact = false;
    Visit failure;
    while (true) {
      const Run before = run_;
      const Word outcome = run_chunk(version, limit);
      // Hazard: an iteration that would warn is the interpreter's.
      run_.faults |= take_raised_faults();
      const bool has_faulted = (run_.faults & faults_) != 0;
      if (outcome >= kFirstExit || has_faulted) {
        const Word last = run_.position;
        is_exact = !has_faulted && last < limit;
        failure = has_faulted ? Visit{Visit::Exited, 0, 0, {.why = "a floating-point warning"}}
                              : exit_from(version.exits[outcome - kFirstExit]);
        undo_until(run_, before.log.now);
        run_ = before;
        horizon = std::min(last + 1, limit);
        if (horizon <= run_.position + 1) return ended(failure);
        limit = is_exact ? last : (run_.position + horizon) / 2;
        continue;
      }
      run_.log = before.log;
      if (outcome != kPaused) return ended({outcome == kBroken ? Visit::Broken : Visit::Exhausted});
      if (run_.position == limit) {
        if (is_exact || limit == horizon) return ended(failure);
        limit = std::max((limit + horizon) / 2, limit + 1);
      }
      const Clock::time_point now = Clock::now();
      if (!deadline) {
        deadline =
            start + std::clamp<Clock::duration>(kChunksToRepay * (now - start), kUsualVisit, kLongestVisit);
        most_bytes = std::max(kHeapOfVisit, kChunksToRepay * heap_.bytes());
      }
      if (run_.arena.now >= run_.arena.pause || heap_.bytes() > most_bytes || now > *deadline)
        return ended({Visit::Paused});
    }
  }

 private:
  Word run_chunk(const Version& version, Word limit) {
    run_.limit = limit;
    run_.work.pause = run_.work.now + kWorkOfChunk;
    run_.work.end = run_.work.now + kMostWork;
    heap_.streams.start_chunk();
    set_raised_faults(0);
    return reinterpret_cast<Entry>(const_cast<void*>(version.function->entry()))(&run_,
                                                                                 version.constants.data());
  }

  // Comes before the undo, which may take the unexpected item away.
  Visit exit_from(const Exit& exit) {
    const bool wants_version =
        exit.kind == Exit::OtherInput ||
        (exit.kind == Exit::OtherItem && knowledge_.learn(heap_, *run_.unexpected, exit.region));
    return {wants_version ? Visit::Unfit : Visit::Exited, 0, 0, exit};
  }

  Visit ended(Visit visit) const {
    visit.iterations = run_.position;
    visit.work = run_.work.now;
    return visit;
  }

  Heap& heap_;
  Knowledge& knowledge_;
  unsigned faults_;
  Run run_{};
};

struct Awaited {
  nb::object array;
  Access access = kNoAccess;
};

Visit visit_once(std::vector<std::shared_ptr<const Version>>& versions, Knowledge& knowledge,
                 nb::handle iterator, Mode mode, unsigned faults, Awaited& awaited) {
  const Session session;
  Machine& machine = Session::machine();
  if (!machine.cursor.read(machine.heap, iterator))
    return {Visit::Exited, 0, 0, {Exit::TooLong, "an iterator of such a kind"}};
  Chunks chunks(machine, knowledge, faults);
  Visit visit;
  for (auto each = versions.begin(); each != versions.end(); ++each) {
    const Version& version = **each;
    if (version.cursor_shape != machine.cursor.shape() || version.globals != PyEval_GetGlobals() ||
        version.mode != mode || version.function->entry() == nullptr)
      continue;
    visit = chunks.run(version);
    if (visit.ending == Visit::Unfit && visit.exit.kind == Exit::OtherInput) continue;
    // A version that has met a new kind of item makes way for the next.
    visit.ending == Visit::Unfit ? void(versions.erase(each))
                                 : void(std::rotate(versions.begin(), each, each + 1));
    break;
  }
  if (visit.ending == Visit::Exited)
    awaited = {nb::borrow(machine.heap.awaited), machine.heap.awaited_access};
  if (visit.iterations > 0) {
    machine.heap.write_back();
    machine.cursor.advance(visit.iterations);
  }
  return visit;
}

}  // namespace

Visit run_compiled(std::vector<std::shared_ptr<const Version>>& versions, Knowledge& knowledge,
                   nb::handle iterator, Mode mode, unsigned faults) {
  Visit all;
  for (int waits = 0;; ++waits) {
    Awaited awaited;
    Visit visit = visit_once(versions, knowledge, iterator, mode, faults, awaited);
    visit.iterations += all.iterations;
    visit.work += all.work;
    visit.seconds_waiting = all.seconds_waiting;
    all = std::move(visit);
    if (!awaited.array || waits == kMostWaits) return all;
    const Clock::time_point start = Clock::now();
    const Word fetched = stats().bytes_to_host;
    {
      Lock lock;
      execute::reach_on_host(lock, *object_of(awaited.array).array.buffer,
                             awaited.access == kMayWrite ? Intent::Write : Intent::Read, Reason::Read);
    }
    settle();
    // The interpreter would have fetched only the elements that it needs.
    if (stats().bytes_to_host == fetched)
      all.seconds_waiting += std::chrono::duration<double>(Clock::now() - start).count();
  }
}

bool is_in_compiled_loop() { return is_running; }

bool let_others_run() {
  // Python hands the GIL only to a thread that has waited a whole switch interval, and each release starts that wait
  // again. So a loop that released it more often would take it straight back, and starve the others.
  static Clock::time_point last_taken;
  static PyObject* const switch_interval = Py_NewRef(PySys_GetObject("getswitchinterval"));
  const std::chrono::duration<double> interval(nb::cast<double>(nb::handle(switch_interval)()));
  if (Clock::now() - last_taken > 1.5 * interval) {
    or_park([] { return PyEval_RestoreThread(PyEval_SaveThread()), true; });
    last_taken = Clock::now();
  }
  // Hazard: Ctrl-C ends a compiled loop.
  check_status(or_park(Py_MakePendingCalls));
  return PyThreadState_Get()->async_exc == nullptr;
}

}  // namespace omnum::binding::loops
