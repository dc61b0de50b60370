#include "binding/loops/site.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "binding/caller/bytecode.h"
#include "binding/functions/context.h"
#include "binding/loops/entry.h"
#include "binding/object/boundary.h"
#include "graph/node.h"
#include "runtime/background.h"
#include "runtime/policy.h"
#include "runtime/stats.h"

namespace omnum::binding::loops {
namespace {

// A loop is looked at once the interpreter has spent so long in it. A longer time between two heads counts only as this
// much: it may have been spent elsewhere, or in calls that compiling would not speed up.
constexpr double kHotSeconds = 400e-6, kLongestStep = 40e-6;
// Long code takes tens of milliseconds to write at each run, and LLVM far longer, so its loop must be so much hotter.
constexpr double kHotSecondsForLongCode = 0.1;
// A loop around one that waits for its code is worth more than that one, whose entries it saves, unless its iterations take
// longer than this.
constexpr double kLongestEnclosingStep = 400e-6;
// Looking at loops that then are not compiled may take so long, and this share of the program's time.
constexpr double kFreeSeconds = 4e-3, kWastedShare = 0.01;
// The interpreter takes about so long for a unit of a Run's work.
constexpr double kSecondsPerWork = 10e-9;
// A loop that has lost so much time rests, for ever longer. Earlier gains count up to the other amount.
constexpr double kMostLoss = 100e-6, kMostCredit = 5e-3;
constexpr int kMostSetbacks = 12, kMostRefusals = 3;
constexpr std::size_t kMostVersions = 6;
constexpr int kMostCompilations = 16;
// A loop is compiled for the types of its first iteration once so many of its runs have begun with others.
constexpr Word kMostFirstMisses = 16;
// While its code is made, a loop asks for it at every so many heads.
constexpr Word kHeadsBetweenAsking = 16;

double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// Of all loops. The GIL guards it.
struct Totals {
  double since = now();
  double native_seconds = 0;  // in compiled code and in the compiler
  double wasted_seconds = 0;
  Word waits = 0;  // the times that a loop has asked for its code
  std::set<const Site*> sites;
};
Totals& totals() {
  static auto* const all = new Totals;
  return *all;
}

std::size_t pending_operations() {
  const Lock lock;
  return graph.pending;
}

bool is_forced() { return settings().loops == Eagerness::Always; }

}  // namespace

Site::Site(nb::object source) : source_(std::move(source)) { totals().sites.insert(this); }
Site::~Site() { totals().sites.erase(this); }

double Site::seconds_since_last_head() {
  const double time = now();
  const double native =
      totals().native_seconds - std::exchange(native_at_last_head_, totals().native_seconds);
  return std::max(time - std::exchange(last_head_, time) - native, 0.0);
}

bool Site::at_head(nb::handle iterator) {
  if (state_ == State::Warming && !is_forced()) {
    const double step = seconds_since_last_head();
    encloses_waiting_loop_ =
        std::exchange(waits_at_last_head_, totals().waits) != totals().waits && step < kLongestEnclosingStep;
    interpreted_seconds_ += encloses_waiting_loop_ ? step : std::min(step, kLongestStep);
    // A loop that records work on large arrays would only exit, and to read it can take tens of milliseconds.
    const std::size_t pending = pending_operations();
    if (std::exchange(pending_at_last_head_, pending) != pending) interpreted_seconds_ = 0;
    if (interpreted_seconds_ < (has_long_code_ ? kHotSecondsForLongCode : kHotSeconds)) return false;
    interpreted_seconds_ = 0;
    if (totals().wasted_seconds > kFreeSeconds + kWastedShare * (last_head_ - totals().since))
      return countdown_ = 1024, false;
  }
  if (state_ == State::GivenUp) return countdown_ = INT64_MAX, false;
  if (cpu::jit::target() == nullptr || settings().loops == Eagerness::Never)
    return give_up({.why = "having no code generator"}), false;
  const std::optional<unsigned> faults = faults_that_show();
  const auto wait = [&] { return countdown_ = is_forced() ? 0 : 64, false; };
  // Hazard: a trace function sees every line.
  if (caller::is_watched()) return wait();
  if (is_busy_ || is_paused || !faults || is_in_compiled_loop()) return wait();
  if (loop_ && !has_its_variables()) return wait();
  // On a card that the program has named, even small arrays get its bits.
  const Context context = current_context(true);
  const Word least = context.force_deferred || context.fast_math ||
                             (context.device != nullptr && context.device->name() != "cpu")
                         ? 0
                         : policy::least_left_to_kernels();
  return enter(iterator, {least, context.strict}, *faults);
}

void Site::add_version(nb::handle iterator, Mode mode) {
  const double start = now();
  if (++compilations_ > kMostCompilations && !is_forced())
    return give_up({.why = "types that keep changing"});
  // Reading makes many small objects, for which the collector would go through all of the program's.
  const bool was_collecting = PyGC_Disable() != 0;
  const auto finish = [&](Site* site) {
    if (was_collecting) PyGC_Enable();
    site->is_busy_ = false;
    site->knowledge_.samples.clear();
    totals().native_seconds += now() - start;
    if (site->countdown_ > 0) totals().wasted_seconds += now() - start;
  };
  is_busy_ = true;
  const std::unique_ptr<Site, decltype(finish)> busy(this, finish);
  try {
    compile_version(iterator, mode);
  } catch (const LongCode&) {
    has_long_code_ = true;
    countdown_ = 1;
  } catch (const nb::python_error& error) {
    // Such as a stack that is too deep to read the source. The program has asked for none of this.
    if (is_forced() || !error.matches(PyExc_Exception)) throw;
    give_up({.why = "an error in reading its source"});
  }
}

void Site::compile_version(nb::handle iterator, Mode mode) {
  if (!loop_) {
    const nb::object read = call_python(nb::object(source_.attr("read")), {});
    if (PyUnicode_Check(read.ptr())) return give_up({.why = nb::str(read).c_str()});
    loop_ = read_definition(read);
  }
  if (!has_its_variables()) return give_up({.why = "variables that are not its module's"});
  const bool may_be_long = has_long_code_ || state_ != State::Warming || is_forced();
  Compiled compiled = compile(*loop_, iterator, knowledge_, *cpu::jit::target(), mode, may_be_long);
  if (compiled.ir.empty()) return note_refusal(compiled.exits.front());
  Version version{cpu::jit::Function::of(std::move(compiled.ir)),
                  std::move(compiled.constants),
                  std::move(compiled.exits),
                  compiled.cursor_shape,
                  PyEval_GetGlobals(),
                  mode};
  awaited_ = version.function;
  misses_ = 0;
  if (versions_.size() == kMostVersions) versions_.pop_back();
  versions_.insert(versions_.begin(), std::make_shared<const Version>(std::move(version)));
  state_ = State::Compiled;
  obstacle_.reset();
  ++stats().loops_compiled;
  last_head_ = now();
}

// `exec` can give a module's code locals that are not its globals.
bool Site::has_its_variables() const {
  return loop_ && (loop_->is_in_function || PyEval_GetLocals() == PyEval_GetGlobals());
}

bool Site::is_waiting() const { return awaited_ && awaited_->entry() == nullptr; }

void Site::await_code() {
  const std::shared_ptr<cpu::jit::Function> function = awaited_;
  ++totals().waits;
  // A compiled loop saves nearly all of its time, and a compiled kernel about a third.
  const double weight = encloses_waiting_loop_ ? 6 : 3;
  cpu::jit::Function::charge(function, is_forced() ? 1 : std::min(seconds_since_last_head(), 10e-3) * weight);
  if (is_forced()) embedder().while_blocked(background::wait_until_idle);
  if (function->has_failed()) give_up({.why = "a fault of the code generator"});
}

bool Site::enter(nb::handle iterator, Mode mode, unsigned faults) {
  for (bool has_compiled = false;;) {
    if (is_busy_ || is_in_compiled_loop()) return false;
    if (!knowledge_.is_current()) versions_.clear(), knowledge_.forget_classes();
    if (is_waiting()) await_code();
    if (countdown_ > 0) return false;
    if (is_waiting() && (versions_.size() == 1 || misses_ > 1))
      return misses_ = std::min(misses_, 1), countdown_ = encloses_waiting_loop_ ? 1 : kHeadsBetweenAsking,
             false;
    const double start = now();
    const Visit visit = run_compiled(versions_, knowledge_, iterator, mode, faults);
    const double seconds = now() - start;
    totals().native_seconds += seconds;
    native_seconds_ += seconds - visit.seconds_waiting;
    iterations_ += visit.iterations;
    stats().loop_iterations += visit.iterations;
    if (visit.iterations > 0) has_compiled = false, misses_ = 0;
    switch (visit.ending) {
      case Visit::Exhausted:
      case Visit::Broken: return account(seconds, visit.work), visit.ending == Visit::Broken;
      case Visit::Paused:
        account(seconds, visit.work);
        if (!let_others_run() || caller::is_watched() || faults_that_show() != faults || countdown_ > 0)
          return false;
        break;
      case Visit::Unfit:
        ++misses_;
        // A sum that starts as the integer 0 has its usual type after one iteration.
        if (is_waiting() ||
            (!is_forced() && !versions_.empty() && misses_ == 1 && ++first_misses_ % kMostFirstMisses != 0))
          return false;
        if (std::exchange(has_compiled, true)) return account(seconds, 0), false;
        add_version(iterator, mode);
        break;
      case Visit::Exited: {
        ++stats().loop_exits;
        const auto known = std::ranges::find(exits_, visit.exit, &std::pair<Exit, Word>::first);
        ++(known != exits_.end() ? *known : exits_.emplace_back(visit.exit, 0)).second;
        if (visit.exit.kind == Exit::TooLong) return give_up(visit.exit), false;
        return account(seconds - visit.seconds_waiting, visit.work), false;
      }
    }
  }
}

void Site::account(double seconds, Word work) {
  if (is_forced()) return;
  balance_ = std::min(balance_ + static_cast<double>(work) * kSecondsPerWork - seconds, kMostCredit);
  if (balance_ == kMostCredit) setbacks_ = 0;
  if (balance_ > -kMostLoss) return;
  balance_ = 0;
  countdown_ = Word{16} << (2 * setbacks_);
  if (++setbacks_ > kMostSetbacks)
    give_up(exits_.empty() ? Exit{.why = "runs that are too short to repay entering it"} : commonest_exit());
}

// The loop may be for other types or sizes another time, and may have versions for those already.
void Site::note_refusal(const Exit& why) {
  obstacle_ = why;
  if (++refusals_ == kMostRefusals && versions_.empty()) return give_up(why);
  countdown_ = is_forced() && refusals_ < kMostRefusals ? 1 : Word{256} << std::min(4 * refusals_, 40);
}

void Site::give_up(const Exit& why) {
  state_ = State::GivenUp;
  countdown_ = INT64_MAX;
  obstacle_ = why;
  versions_.clear();
}

Exit Site::commonest_exit() const {
  return std::ranges::max_element(exits_, {}, &std::pair<Exit, Word>::second)->first;
}

nb::list Site::reports() {
  nb::list all;
  for (const Site* const site : std::set(totals().sites)) {
    if (site->state_ == State::Warming && site->other_iterable_ == nullptr && !site->obstacle_) continue;
    Word exits = 0;
    for (const auto& [exit, count] : site->exits_) exits += count;
    Exit chief = site->obstacle_.value_or(exits > 0 ? site->commonest_exit() : Exit{});
    if (site->state_ == State::Warming && chief.why.empty())
      chief.why = format("an iterable of type {}", site->other_iterable_);
    all.append(nb::make_tuple(site->source_, site->iterations_, exits, site->native_seconds_,
                              chief.file.c_str(), chief.line, chief.why.c_str()));
  }
  return all;
}

}  // namespace omnum::binding::loops
