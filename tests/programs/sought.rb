# Holds objects that are to be found again. It writes a dump to ARGV[0], prints facts about the
# objects as JSON, and stays alive.
require "json"
require "objspace"

class Cart
  def initialize(items) = @items = items
end

def address_of(object) = JSON.parse(ObjectSpace.dump(object))["address"]

ObjectSpace.trace_object_allocations_start
GC.start
GC.disable
$long = "x" * 5000 + "eldeen".reverse + "y" * 5000
$carts = Array.new(7) { Cart.new([$long]) } # carts are made here
ObjectSpace.trace_object_allocations_stop
$foreign = "é" * 50 + "eldeen".reverse

facts = { long: address_of($long), cart: address_of($carts[0]), carts: address_of($carts),
          generation: GC.count }
File.open(ARGV[0], "w") { |file| ObjectSpace.dump_all(output: file) }
$stdout.syswrite "#{JSON.generate(facts)}\n"
sleep
