# Writes a.json, b.json and c.json around known allocations: growth.rb FOLDER SCENARIO TRACING,
# where TRACING is on, off, or late (after the first dump).
require "objspace"

FOLDER, SCENARIO, TRACING = ARGV

class Old; end
class Fresh; end
class Brief; end

module Store
  OLD = []
  BRIEF = []
end

module Leak
  KEPT = []
end

def fill(list, type, count)
  count.times { list << type.new } # the site
end

def dump(name, collect: true, **options)
  GC.start if collect
  File.open("#{FOLDER}/#{name}.json", "w") { |file| ObjectSpace.dump_all(output: file, **options) }
end

def first_dump(**options)
  dump("a", **options)
  ObjectSpace.trace_object_allocations_start if TRACING == "late"
end

# Empties the list's buffer too, so that nothing stale keeps an object.
def drop(list)
  list.fill(nil).clear
  GC.start
end

# Objects that lie above many free slots, so that compaction moves them.
def scatter(type, list, count)
  fill(Store::BRIEF, Brief, 100_000)
  GC.start
  fill(list, type, count)
end

def addresses(list)
  list.map { |object| ObjectSpace.dump(object)[/0x\h+/].hex }
end

def compact
  drop(Store::BRIEF)
  GC.compact
end

ObjectSpace.trace_object_allocations_start if TRACING == "on"

case SCENARIO
when "compact", "compact-at-once"
  scatter(Old, Store::OLD, 20_000)
  places = addresses(Store::OLD) if TRACING == "off"
  first_dump(collect: SCENARIO == "compact")
  compact
  fill(Leak::KEPT, Fresh, 3000)
  dump("b")
  puts (addresses(Store::OLD) - places).size if places
when "reuse-other", "reuse-same"
  fill(Store::OLD, Old, 2000)
  first_dump
  drop(Store::OLD)
  fill(Leak::KEPT, SCENARIO == "reuse-same" ? Old : Fresh, 3000)
  dump("b")
when "three", "three-compact"
  fill(Store::OLD, Fresh, 500)
  first_dump
  scatter(Fresh, Leak::KEPT, 3000)
  dump("b")
  SCENARIO == "three" ? drop(Store::BRIEF) : compact
  fill(Store::OLD, Fresh, 700)
  dump("c")
when "garbage"
  first_dump
  GC.disable
  fill(Leak::KEPT, Fresh, 3000)
  4000.times { Brief.new }
  dump("b", collect: false)
when "collected"
  GC.disable
  9000.times { Brief.new }
  first_dump(collect: false)
  GC.enable
  fill(Leak::KEPT, Fresh, 3000)
  dump("b")
when "forks"
  { "a" => Old, "b" => Fresh }.each do |name, type|
    Process.wait(fork do
      fill(Leak::KEPT, type, 3000)
      (name == "a" ? 10 : 20).times { Store::OLD << GC.start.to_a }
      dump(name)
    end)
  end
when "running"
  fill(Leak::KEPT, Fresh, 3000)
  $stdout.syswrite "ready\n"
  $stdin.gets
when "since"
  fill(Store::OLD, Old, 2000)
  GC.start
  start = GC.count
  fill(Store::OLD, Old, 100)
  dump("a")
  dump("a-since", since: start)
  fill(Leak::KEPT, Fresh, 3000)
  dump("b")
  dump("b-since", since: start)
when "generations"
  GC.start
  GC.disable
  puts GC.count
  fill(Leak::KEPT, Fresh, 3000)
  400.times { Leak::KEPT << "<script>\"|\e[31m".dup } # the strings
  100.times { Leak::KEPT << [Old, Fresh, Brief] } # the arrays
  GC.enable
  dump("a")
end
