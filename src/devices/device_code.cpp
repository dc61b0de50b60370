#include "devices/device_code.h"

#include <algorithm>

#include "devices/registry.h"
#include "fusion/unwrap.h"

namespace omnum::devices {
namespace {

std::unique_ptr<fusion::DeviceCode> make_code(const fusion::Step& step, Device& device) {
  auto code = std::make_unique<fusion::DeviceCode>(
      fusion::DeviceCode{.device = &device, .is_brief = !step.nests.empty()});
  if (!device.capabilities.has_wrapped_loads) code->unwrapped = fusion::without_wraps(step.nests);
  for (const fusion::PlannedNest& planned : code->unwrapped.empty() ? step.nests : code->unwrapped) {
    LoopNest& nest =
        code->nests.emplace_back(LoopNest{device.program_for(planned.kernel), planned.arguments});
    nest.follows = planned.follows;
    nest.plan = device.plan(nest);
    code->is_brief &= nest.plan && nest.plan->is_brief;
  }
  return code;
}

}  // namespace

void bind(const fusion::PlannedNest& planned, const fusion::Bindings& bindings, KernelArguments& arguments) {
  for (std::size_t i = 0; i < planned.sources.size(); ++i)
    fusion::bind(planned, bindings, i, arguments.accesses[i]);
  for (std::size_t i = 0; i < planned.constants.size(); ++i)
    arguments.constants[i] = bindings.constants[planned.constants[i]];
}

fusion::DeviceCode& code_for(const fusion::Job& job, Device& device) {
  auto& all = job.step.code;
  const auto found = std::ranges::find(all, &device, &fusion::DeviceCode::device);
  fusion::DeviceCode& code = found != all.end() ? **found : *all.emplace_back(make_code(job.step, device));
  const std::vector<fusion::PlannedNest>& planned = code.unwrapped.empty() ? job.step.nests : code.unwrapped;
  for (std::size_t i = 0; i < planned.size(); ++i) bind(planned[i], job.bindings, code.nests[i].arguments);
  return code;
}

const char* tier_of(const fusion::Step& step, const Device& device) {
  if (&device != &host_device() || step.nests.empty()) return "";
  const auto code = std::ranges::find(step.code, &device, &fusion::DeviceCode::device);
  const auto is_compiled = [](const LoopNest& nest) { return nest.plan->is_compiled(); };
  return code != step.code.end() && std::ranges::any_of((*code)->nests, is_compiled) ? "compiled"
                                                                                     : "interpreted";
}

Events precompile(const fusion::Job& job, Device& device) try {
  const PendingOp& work = job.work();
  return work.routine ? device.precompile(*work.routine) : device.precompile(code_for(job, device).nests);
} catch (const std::exception&) {
  return {};  // The launch will meet it again.
}

}  // namespace omnum::devices
