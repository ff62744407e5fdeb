# Holds an Array in each kind of variable, and prints each one's address and name.
require "objspace"
$stdout.sync = true

def held(name)
  list = ["item"]
  puts "#{ObjectSpace.dump(list)[/0x\h+/]} #{name}"
  list
end

module Audit
  TRAIL = held("Audit::TRAIL")
  SECRET = held("Audit::SECRET")
  private_constant :SECRET
  NESTED = { 1 => [held("Audit::NESTED")] }
  CONFIG = {}
  autoload :Missing, "/nonexistent/missing"
end

class Bus
  @@values = held("Bus.@@values")
  @subscribers = held("Bus.@subscribers")

  def initialize(name)
    @subscribers = held(name)
  end

  INSTANCE = new("Bus::INSTANCE.@subscribers")
  POOL = [new('Bus#@subscribers')]

  %i[name to_s inspect constants instance_variables class_variables].each do |method|
    define_singleton_method(method) { |*| exit!(1) }
    define_method(method) { |*| exit!(1) }
  end
end

def handler
  seen = held("seen in a block at named_holders.rb:#{__LINE__ + 1}")
  -> { seen }
end

# On a thread that ends, so that no stack keeps a stale pointer.
Thread.new do
  $cache = held("$cache")
  $nested = [held("$nested")]
  Audit::CONFIG[:routes] = held("Audit::CONFIG[:routes]")
  Audit::CONFIG["secret key"] = held("Audit::CONFIG")
  PAIR = Struct.new(:left).new(held("PAIR.left"))
  HANDLER = handler
  Thread.main["ann@example.com"] = Struct.new(:"bob@example.com").new({ "eve@example.com": [] })
  Thread.main[:log] = held("Thread.current[:log]")
  Thread.main.thread_variable_set(:jobs, held("Thread.current.thread_variable_get(:jobs)"))
  nil
end.join
def work
  items = held("items in Object#work")
  $has_printed = true
  Thread.stop
  items
end
worker = Thread.new { work }
Thread.pass until $has_printed && worker.stop? # a thread that writes counts as stopped too
top = held("top at the top level")
puts "ready"

sleep
