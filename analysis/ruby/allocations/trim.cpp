#include "ruby/allocations/trim.h"

#include "ruby/injection/resident_script.h"

namespace biopsy::ruby {

Duration trim_malloc(Target& target, const native::TrimCall& trim, Monitor& monitor) {
  const auto add_call = [&](InjectedPages& pages, JobBuilder& job, Address /*result*/) {
    const Address text = trim.text.empty() ? Address() : pages.add_text(trim.text);
    const std::vector<uint64_t> arguments = trim.arguments(text);
    job.add_step({trim.function, {arguments.begin(), arguments.end()}});
    return Address();
  };
  const Interpreter ruby(target);
  target.check_intrusion(Intrusion::kInPlace);
  const std::unique_ptr<Injector> injector = target.open_injector(monitor);
  ResidentScript script = ResidentScript::find_or_install(
      target, ruby, {.name = "trim 1", .native = {.add = add_call}}, *injector);
  script.call("0", *injector, monitor);
  return injector->pause() + script.time_taken();
}

}  // namespace biopsy::ruby
