# Has the one leak, or the one healthy habit, that ARGV[0] names, beside a larger steady table and a
# cache that churns. It works 50 times a second, or with "paced" 100 times for each line of input.
Entry = Struct.new(:id, :text)

module Audit
  TABLE = Array.new(20_000) { |id| Entry.new(id, nil) }
  TRAIL = []
  CACHE = {}
  RECENT = {}
  SHELVES = { steady: Array.new(150) { |id| Entry.new(id, "steady") }, growing: [] }
end

class Registry
  @spare = Array.new(500) { |id| Entry.new(id, nil) }
  @seen = []

  def self.note(entry) = @seen << entry
end

class Bus
  def initialize
    @topics = Array.new(500) { |id| "topic #{id}" }
    @subscribers = []
  end

  def subscribe(&block) = @subscribers << block
end

class Prices
  def self.of(id) = (@memo ||= {})[id] ||= entry(id)
end

class Pool
  @parked = []

  def self.park = @parked << Fiber.new { Fiber.yield }.tap(&:resume)
end

def entry(id) = Entry.new(id, "entry #{id} " * 8) # allocates entries

def recorder
  recorded = []
  ->(item) { recorded << item }
end

def remember(cache, limit, id)
  cache[id] = Array.new(rand(1..40)) { "x" * rand(100) }
  cache.shift while cache.size > limit
end

BUS = Bus.new
RECORD = recorder
$cache = []
$batch = []
WORK = {
  "constant" => ->(id) { Audit::TRAIL << entry(id) },
  "global" => ->(id) { $cache << entry(id) },
  "class-level" => ->(id) { Registry.note(entry(id)) },
  "closure" => ->(id) { RECORD.call(entry(id)) },
  "thread-local" => ->(id) { (Thread.current[:log] ||= []) << entry(id) },
  "subscribers" => ->(id) { BUS.subscribe { id } },
  "memo" => ->(id) { Prices.of(id) },
  "fibers" => ->(_) { Pool.park },
  "classes" => ->(id) { Audit.const_set("Rule#{id}", Class.new) },
  "nested" => ->(id) { Audit::SHELVES[:growing] += [entry(id)] },
  "churn" => ->(_) {},
  "garbage" => ->(id) { Array.new(100) { entry(id) } },
  "replaced" => ->(id) { $batch = Array.new(200) { entry(id % 10) } },
  "filling" => ->(id) { remember(Audit::RECENT, 150, id) }
}.freeze

def work(id)
  remember(Audit::CACHE, 300, id)
  WORK.fetch(ARGV[0]).call(id)
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

srand(1)
300.times { |id| remember(Audit::CACHE, 300, -1 - id) }
$stdout.sync = true
work(done = 0)
puts "ready"
if ARGV[1] == "paced"
  while (line = $stdin.gets)
    require "objspace"
    ObjectSpace.trace_object_allocations_start if line == "trace\n"
    100.times { work(done += 1) }
    GC.verify_compaction_references(double_heap: true, toward: :empty) if line == "move\n"
    puts "done"
  end
else
  start = now
  # By the clock, so that a busy machine does not change the rate.
  (work(done += 1) while done < (now - start) * 50) until IO.select([$stdin], nil, nil, 0.02)
end
