# Loaded before holder.rb: leaves 500 dead objects whose finalizers would be seen to have run.
class Doomed; end
class MadeByFinalizer; end

MADE = []
FINALIZER = proc { MADE << MadeByFinalizer.new }
GC.disable
Thread.new { 500.times { ObjectSpace.define_finalizer(Doomed.new, FINALIZER) } }.join
