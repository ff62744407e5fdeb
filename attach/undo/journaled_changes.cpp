#include "attach/undo/journaled_changes.h"

#include "attach/debugger/debugger_memory.h"
#include "attach/procfs/proc.h"
#include "attach/undo/journal.h"

namespace biopsy {

JournaledChanges::JournaledChanges(std::string executable, const guardian::Subject& subject,
                                   ChangeKind kind, Debugger* debugger, Monitor& monitor)
    : executable_(std::move(executable)), subject_(subject), kind_(kind), debugger_(debugger) {
  open(monitor);
  undo_once();
}

JournaledChanges::~JournaledChanges() {
  try {
    undo();
  } catch (const std::exception&) {  // the journal keeps them for the next run
    return;
  }
}

void JournaledChanges::open(Monitor& monitor) {
  guardian_.emplace(executable_);
  guardian_->request(guardian::OpenJournal{subject_, kind_}, monitor);
}

bool JournaledChanges::apply(const std::vector<Change>& changes, Target& target, Monitor& monitor) {
  monitor.check();
  Monitor uncancellable;
  changed_ = true;
  if (debugger_ == nullptr) {
    const auto outcome = guardian_->request(guardian::Apply{changes}, uncancellable);
    pause_ += outcome.pause;
    return outcome.applied;
  }
  guardian_->request(guardian::Record{changes}, uncancellable);
  bool applied = false;
  target.while_stopped([&](const std::vector<Thread>& threads) {
    applied = apply_changes(changes, threads, DebuggerMemory(*debugger_, subject_.pid),
                            std::bind_front(&Debugger::write_memory, debugger_));
  });
  return applied;
}

void JournaledChanges::undo() {
  if (!std::exchange(changed_, false)) return;
  try {
    undo_once();
  } catch (const Error&) {  // the guardian is gone, and a new one reads its journal
    if (!proc::is_alive(subject_.pid)) return;
    Monitor uncancellable;
    open(uncancellable);
    undo_once();
  }
}

void JournaledChanges::undo_once() {
  Monitor uncancellable;
  if (debugger_ == nullptr) {
    pause_ += guardian_->request(guardian::Undo{}, uncancellable);
    return;
  }
  const auto changes = guardian_->request(guardian::ListChanges{}, uncancellable);
  undo_changes(changes, DebuggerMemory(*debugger_, subject_.pid),
               std::bind_front(&Debugger::write_memory, debugger_));
  guardian_->request(guardian::Forget{}, uncancellable);
}

}  // namespace biopsy
