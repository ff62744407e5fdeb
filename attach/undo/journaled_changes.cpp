#include "attach/undo/journaled_changes.h"

#include "attach/debugger/debugger_memory.h"
#include "attach/undo/journal.h"
#include "attach/procfs/proc.h"

namespace biopsy {

using guardian::Kind;
using guardian::Message;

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
  guardian_->request(Message(Kind::kOpenJournal, subject_, kind_), monitor);
}

bool JournaledChanges::apply(const std::vector<Change>& changes, Target& target, Monitor& monitor) {
  monitor.check();
  Monitor uncancellable;
  changed_ = true;
  if (debugger_ == nullptr) {
    const auto outcome = guardian_->request(Message(Kind::kApply, changes), uncancellable)
                             .take<guardian::Journal::Outcome>();
    pause_ += outcome.pause;
    return outcome.applied;
  }
  guardian_->request(Message(Kind::kRecord, changes), uncancellable);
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
    pause_ += guardian_->request(Message(Kind::kUndo), uncancellable).take<Duration>();
    return;
  }
  const auto changes =
      guardian_->request(Message(Kind::kListChanges), uncancellable).take<std::vector<Change>>();
  undo_changes(changes, DebuggerMemory(*debugger_, subject_.pid),
               std::bind_front(&Debugger::write_memory, debugger_));
  guardian_->request(Message(Kind::kForget), uncancellable);
}

}  // namespace biopsy
