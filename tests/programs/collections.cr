# Keeps the collector busy with a small heap, in a fiber that yields far more often than it collects.
# Prints "ready". When its input ends it prints the start and end of each collection, and the start
# and end of its marking, in nanoseconds of the monotonic clock.

module Collections
  MOST = 500_000

  # From malloc, since the collector's callback must not allocate.
  class_getter times : Int64* = LibC.calloc(MOST * 4, sizeof(Int64)).as(Int64*)
  class_property count = 0

  def self.note(column : Int32) : Nil
    return if count == MOST
    LibC.clock_gettime(LibC::CLOCK_MONOTONIC, out now)
    times[4 * count + column] = now.tv_sec &* 1_000_000_000 &+ now.tv_nsec
    self.count += 1 if column == 1
  end
end

lib LibC
  fun calloc(count : SizeT, size : SizeT) : Void*
end

Collections.times
Collections.count
LibGC.set_on_collection_event(->(event : LibGC::EventType) {
  case event
  when .start?      then Collections.note(0)
  when .end?        then Collections.note(1)
  when .mark_start? then Collections.note(2)
  when .mark_end?   then Collections.note(3)
  end
})

kept = Array.new(200) { Array.new(200, &.to_s) }
spawn(name: "garbage") do
  loop do
    kept[0] = Array.new(200, &.to_s)
    Fiber.yield
  end
end

puts "ready"
STDOUT.flush
STDIN.gets_to_end
Collections.count.times { |index| puts Slice.new(Collections.times + 4 * index, 4).join(' ') }
