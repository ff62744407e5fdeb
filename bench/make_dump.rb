#!/usr/bin/env ruby
# frozen_string_literal: true

# Writes the heap dump of a made-up shop, with allocation tracing on.
#
#   ruby bench/make_dump.rb OBJECTS FILE [OBJECTS FILE]...
#
# The heap has what makes real ones hard to analyse: cycles, objects with many holders, a cache
# that is both a hash and a long linked list, very large arrays, closures and some garbage.
# Several dumps are of one process as it grows.
require "objspace"

abort "usage: make_dump.rb OBJECTS FILE [OBJECTS FILE]..." if ARGV.empty? || ARGV.size.odd?

# Compiled under the paths of a deployed application, since paths are much of a dump's bytes.
def define(path, source)
  TOPLEVEL_BINDING.eval(source, "/srv/shop/releases/20240611093000/#{path}", 1)
end

define "app/models/order.rb", <<~'RUBY'
  Product = Struct.new(:sku, :title, :tags)

  class Customer
    attr_reader :orders

    def initialize(id)
      @name = "Customer #{id}"
      @email = "customer-#{id}@example.com"
      @orders = []
    end
  end

  class Order
    class Line
      def initialize(order, product, random)
        @order = order
        @product = product
        @note = "gift wrap, card says \"for you\"\n" * random.rand(1..6) if random.rand(4).zero?
      end
    end

    def initialize(id, customer, products, random)
      @number = "R#{id.to_s.rjust(9, '0')}"
      @customer = customer
      @lines = Array.new(random.rand(1..5)) { Line.new(self, products.sample(random: random), random) }
      @attributes = { "state" => +"paid", "currency" => +"EUR", "token" => random.bytes(12).unpack1("H*") }
      @placed_at = Time.at(1_700_000_000 + id) if id.even?
      customer.orders << self
    end
  end
RUBY

define "vendor/bundle/ruby/gems/recent-2.4.1/lib/recent/cache.rb", <<~'RUBY'
  class RecentCache
    Entry = Struct.new(:key, :value, :older, :newer)

    def initialize
      @entries = {}
    end

    def store(key, value)
      entry = Entry.new(key.freeze, value, @newest)
      @newest&.newer = entry
      @newest = @entries[key] = entry
    end
  end
RUBY

define "app/services/checkout.rb", <<~'RUBY'
  class Checkout
    def initialize
      @random = Random.new(1)
      @products = Array.new(5000) { |i| Product.new("SKU-#{i}", "Product number #{i}", [+"new", +"sale"]) }
      @customers = []
      @cache = RecentCache.new
      @audit = []
      @callbacks = []
    end

    def call(id)
      @customers << Customer.new(id) if (id % 4).zero?
      order = Order.new(id, @customers.sample(random: @random), @products, @random)
      @cache.store("views/orders/#{id}", [order, "<li class=\"order\">#{id}</li>" * 4]) if (id % 3).zero?
      @audit << { event: :paid, order: order, products: @products.sample(8, random: @random) } if id.even?
      subscribe(order) if (id % 20).zero?
    end

    def subscribe(order)
      @callbacks << -> { order }
    end
  end
RUBY

ObjectSpace.trace_object_allocations_start
$checkout = Checkout.new
orders = 0
ARGV.each_slice(2) do |objects, path|
  wanted = Integer(objects)
  loop do
    GC.start
    missing = wanted - GC.stat(:heap_live_slots)
    break if missing < wanted / 50

    # An order keeps about 16 objects, so this nears the count from below.
    (missing / 17 + 1).times { $checkout.call((orders += 1) - 1) }
  end
  GC.disable
  (wanted - GC.stat(:heap_live_slots)).times { |i| i.to_s }
  ObjectSpace.trace_object_allocations_stop
  if ENV["BIOPSY"] # whose dumps have names
    system(ENV["BIOPSY"], "heap", "dump", path, "-q", "-p", Process.pid.to_s, "--max-pause", "1m", exception: true)
  else
    File.open(path, "w") { |file| ObjectSpace.dump_all(output: file) }
  end
  ObjectSpace.trace_object_allocations_start
  GC.enable
end
exit!(0)
