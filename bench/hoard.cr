# Holds about ARGV[0] objects. For each line of input it collects, and prints the milliseconds.

class Customer
  def initialize(@name : String, @tags : Array(String), @referrer : Customer?)
  end
end

module Hoard
  class_getter customers = [] of Customer
end

random = Random.new(1)
(ARGV[0].to_i // 5).times do |i|
  referrer = i.zero? ? nil : Hoard.customers[random.rand(i)]
  Hoard.customers << Customer.new("customer #{i}", ["tag #{i}"], referrer)
end
while gets
  puts Time.measure { GC.collect }.total_milliseconds
  STDOUT.flush
end
