# Holds about ARGV[0] objects of a made-up shop. For each line of input it dumps its heap to
# /dev/null, and answers with the seconds that this took.
require "objspace"

Product = Struct.new(:sku, :title)

class Order
  def initialize(number, products, dice)
    @reference = "order-#{number}"
    @note = "leave it with the neighbour at number #{number}"
    @lines = Array.new(3) { { product: products.sample(random: dice), count: 2, gift: "for #{number}" } }
  end
end

dice = Random.new(1)
PRODUCTS = Array.new(1000) { |number| Product.new("sku-#{number}", "product #{number}") }
ORDERS = (0...Integer(ARGV.fetch(0)) / 11).to_h { |number| ["key-#{number}", Order.new(number, PRODUCTS, dice)] }
GC.start
$stdout.sync = true
puts RUBY_VERSION
while $stdin.gets
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  File.open(File::NULL, "w") { |file| ObjectSpace.dump_all(output: file) }
  puts Process.clock_gettime(Process::CLOCK_MONOTONIC) - began
end
