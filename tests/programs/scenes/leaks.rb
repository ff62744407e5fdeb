# Programs that leak, and healthy ones that look like them. Usage: leaks.rb SCENE
require "fiddle"
require "tempfile"
require "zlib" if ARGV[0].end_with?("wrappers")
$stdout.sync = true

def c_function(name, result, *arguments)
  Fiddle::Function.new(Fiddle.dlopen(nil)[name], arguments, result)
end

LONG = Fiddle::TYPE_LONG
MALLOC = c_function("malloc", LONG, LONG)
FREE = c_function("free", Fiddle::TYPE_VOID, LONG)
MEMSET = c_function("memset", LONG, LONG, LONG, LONG)
MMAP = c_function("mmap", LONG, *[LONG] * 6)
MUNMAP = c_function("munmap", LONG, LONG, LONG)
BLOCK = 32_768

def allocate
  MEMSET.call(MALLOC.call(BLOCK), 1, BLOCK)
end

# The resident size goes up by 12 MiB and back, several times a second.
def rise_and_fall
  KEPT << MEMSET.call(MMAP.call(0, 1 << 20, 3, 0x22, -1, 0), 1, 1 << 20)
  KEPT.each { |pages| MUNMAP.call(pages, 1 << 20) }.clear if KEPT.size == 12
end

class Term
  def initialize
    @text = "term " * 1000
  end
end

class Registry
  def watch(value)
    ObjectSpace.define_finalizer(value, proc { |id| @freed = id }) # closes over the value
  end

  def self.cleaner
    proc {}
  end
end

module Audit
  TRAIL = []
end

KEPT = []
RECENT = {}
steps = {
  "malloc" => -> { allocate },
  "shared-memory" => -> { MEMSET.call(MMAP.call(0, BLOCK, 3, 0x21, -1, 0), 1, BLOCK) },
  "malloc-under-peaks" => -> { allocate; rise_and_fall },
  "malloc-and-objects" => -> { allocate; Audit::TRAIL << "entry" * 20 },
  "wrappers" => -> { KEPT << Zlib::Deflate.new },
  "finalizers" => -> { Registry.new.watch(Term.new) },
  "fibers" => -> { KEPT << Fiber.new { Fiber.yield }.tap(&:resume) },
  "threads" => -> { Thread.new { sleep } },
  "beside-a-table" => -> { Audit::TRAIL << "entry" * 200 },

  "freed-malloc" => -> { FREE.call(allocate) },
  "garbage" => -> { 20.times { "x" * 100_000 } },
  "slow-garbage" => -> { "x" * 20_000 },
  "closed-wrappers" => -> { Zlib::Deflate.new.close },
  "finalizers-that-run" => -> { 3.times { ObjectSpace.define_finalizer(Object.new, Registry.cleaner) } },
  "tempfiles" => -> { Tempfile.new.close! },
  "bounded-cache" => -> { RECENT[rand] = "x" * 10_000; RECENT.shift while RECENT.size > 100 },
  "bounded-native-pool" => -> { KEPT << allocate; FREE.call(KEPT.shift) while KEPT.size > 100 },
  "peaks" => -> { rise_and_fall },
  "short-threads" => -> { Thread.new {}.join },
  "many-objects" => -> { 400.times { Object.new } }
}
step = steps.fetch(ARGV[0])
TABLE = Array.new(20_000) { |row| "row #{row} " * 20 } if ARGV[0] == "beside-a-table"
120.times { step.call }
GC.start
puts "ready"
loop do
  step.call
  sleep 0.01
end
