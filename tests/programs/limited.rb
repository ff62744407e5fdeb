# A service that lives inside limits. It holds ARGV[0] objects, and keeps doing the work that ARGV[1]
# names. A line of input names other work, and is answered once that has been done.
class Item
  def initialize(number)
    @name = "item #{number}"
  end

  def size
    @name.size
  end
end

WORK = {
  "nothing" => -> {},
  "churn" => -> { 2000.times { |number| Item.new(number).size } },
  "rewrite" => -> { ITEMS.each { |item| item.instance_variable_set(:@name, item) } },
  "leak" => -> { 4000.times { ITEMS << Object.new } },
  "threads" => -> { Array.new(4) { Thread.new { sleep 0.01 } }.each(&:join) },
  "map" => -> { ("x" * (100 << 20)).clear }
}.freeze

$stdout.sync = true
ITEMS = Array.new(Integer(ARGV.fetch(0))) { |number| Item.new(number) }
work = WORK.fetch(ARGV.fetch(1, "nothing"))
work.call
puts "ready"
loop do
  next work.call unless IO.select([$stdin], nil, nil, 0.02)

  work = WORK.fetch($stdin.gets&.chomp || exit)
  work.call
  puts "done"
end
