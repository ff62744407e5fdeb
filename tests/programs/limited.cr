# As limited.rb, with one kind of work.
class Item
  getter name : String

  def initialize(number : Int32)
    @name = "item #{number}"
  end
end

ITEMS = Array.new(ARGV[0].to_i) { |number| Item.new(number) }
GC.collect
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
