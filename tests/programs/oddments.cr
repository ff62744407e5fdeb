# Keeps what a dump has to take care with: long and broken strings, long lists, blocks with free
# slots, and fibers whose names repeat or are too long for a label.
lib Blocking
  fun poll(descriptors : Void*, count : UInt64, timeout : Int32) : Int32
end

module Oddments
  class_getter strings = [] of String
  class_getter table = {} of Int32 => String
end

80_000.times { |i| Oddments.table[i] = "item #{i}" }
Oddments.table.reject! { |key, _| key.odd? }
Oddments.strings << "a😀é\"" * 40_000 << "<" * 200_000 + "\n" << "x" * 100_000 + "\xff"
["twin", "twin", "n" * 2000].each { |name| spawn(name: name) { sleep } }
Fiber.yield
GC.collect
puts "ready"
STDOUT.flush
# Not in the event loop, whose timers would change the heap between two dumps.
loop { Blocking.poll(nil, 0, -1) }
