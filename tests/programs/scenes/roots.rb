# Has each kind of root hold objects of its own class. After a line of input, it collects and prints
# how many of each are left.
require "json"
$stdout.sync = true
KINDS = %w[ByFinalizerBlock ByFinalizerObject ByFinalizerMethod ByGlobal ByExitBlock ByTrap ByTracePoint
           ByTracedGlobal ByThreadLocal ByParkedFiber ByObjectId ByWeakMap ByNothing].map do |name|
  Object.const_set(name, Class.new)
end

class Cleaner
  def initialize(value)
    @value = value
  end

  def call(*); end
end

def holding(kind)
  values = Array.new(100) { kind.new }
  proc { values }
end

def finalize(kind)
  100.times { kind.new.then { |value| ObjectSpace.define_finalizer(value, yield(value)) } }
end

def closure(value)
  proc { value }
end

WEAK = ObjectSpace::WeakMap.new
GC.disable
Thread.new do
  finalize(ByFinalizerBlock) { |value| closure(value) }
  finalize(ByFinalizerObject) { |value| Cleaner.new(value) }
  finalize(ByFinalizerMethod) { |value| Cleaner.new(value).method(:call) }
  $global = holding(ByGlobal)
  at_exit(&holding(ByExitBlock))
  trap("USR2", holding(ByTrap))
  TracePoint.new(:class, &holding(ByTracePoint)).enable
  trace_var(:$traced, holding(ByTracedGlobal))
  Thread.main[:local] = holding(ByThreadLocal)
  100.times { ByObjectId.new.object_id }
  100.times { WEAK[ByWeakMap.new] = true }
  100.times { ByNothing.new }
end.join
PARKED = Fiber.new { holding(ByParkedFiber).tap { Fiber.yield } }.tap(&:resume)

puts "ready"
$stdin.gets
GC.enable
3.times { GC.start }
puts JSON.generate(KINDS.map { |kind| { type: kind.name, objects: ObjectSpace.each_object(kind).count } })
exit!(0)
