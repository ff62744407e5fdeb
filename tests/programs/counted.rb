# Evaluates each line of its input, and has work whose calls it counts itself.
$stdout.sync = true
$calls = [] # unlike +=, appending loses nothing when threads switch

module Shop
  module Taxed
    def tax
      $calls << "Shop::Taxed#tax"
    end
  end

  class Cart
    include Taxed

    def self.find
      $calls << "Shop::Cart.find"
      new
    end

    def total(items)
      $calls << "Shop::Cart#total"
      items.each_slice(1) { price }
    end

    def price
      $calls << "Shop::Cart#price"
      $calls << "Integer#digits"
      12.digits
      tax
    end

    define_method(:generated) { price }

    def fail_deep(depth)
      $calls << "Shop::Cart#fail_deep"
      depth == 0 ? Integer("x") : [1].each_slice(1) { fail_deep(depth - 1) }
    end

    def leave_early
      catch(:out) { [1].cycle { throw :out } }
      [1].cycle { break }
      [1].cycle { return }
    end

    def after_trouble
      $calls << "Shop::Cart#after_trouble"
    end

    def checkout(pause)
      total([1, 2, 3])
      sleep pause
    end
  end

  class Other
    def checkout
      Cart.new.price
    end
  end
end

def round
  cart = Shop::Cart.find
  cart.total([1, 2, 3])
  cart.generated
  begin
    cart.fail_deep(3)
  rescue ArgumentError
    cart.leave_early
  end
  cart.after_trouble
end

def in_fibers
  fibers = Array.new(3) { Fiber.new { loop { round; Fiber.yield } } }
  10.times { fibers.each(&:resume) }
end

def short_lived
  Object.new.tap { |it| it.instance_eval("def fleeting; end") }.fleeting
  $calls << "fleeting"
end

def work
  threads = Array.new(3) { Thread.new { 200.times { round; Thread.pass } } }
  3.times do
    in_fibers
    short_lived
    GC.start
  end
  GC.compact if RUBY_VERSION >= "3"
  threads.each(&:join)
  "{#{$calls.tally.map { |name, count| "#{name.inspect}:#{count}" }.join(",")}}"
end

def shop
  loop do
    Shop::Other.new.checkout
    Shop::Cart.new.checkout(0.02)
  end
end

def hooks
  TracePoint.stat.values.sum(&:first) + ObjectSpace.each_object(TracePoint).count(&:enabled?)
end

# biopsy's own thread ends once the recording has begun.
def await_hooks
  sleep 0.005 until hooks > 0 && Thread.list.size == 1
  $calls.clear
end

puts "ready"
while (line = $stdin.gets)
  puts "=> #{eval(line)}"
end
