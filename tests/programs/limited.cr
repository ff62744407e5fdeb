# As limited.rb, with one kind of work.
class Item
  getter name : String

  def initialize(number : Int32)
    @name = "item #{number}"
  end
end

ITEMS = Array.new(ARGV[0].to_i) { |number| Item.new(number) }
GC.collect
# A heap grows between collections, so its lasting size shows only after some.
collections = GC.prof_stats.gc_no + 2
while GC.prof_stats.gc_no < collections
  Item.new(0)
end
spawn do
  loop do
    50.times { |number| Item.new(number) }
    sleep 20.milliseconds
  end
end
puts "ready"
STDOUT.flush
while gets
  puts "done" if ITEMS.size == ARGV[0].to_i
  STDOUT.flush
end
