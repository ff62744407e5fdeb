# Makes a random graph of every kind of object from the seed in ARGV, keeps some of it, and sleeps.
require "objspace"
require "set"
DICE = Random.new(Integer(ARGV.fetch(0)))
Pair = Struct.new(:left, :right)
Wide = Struct.new(*("a".."l").map(&:to_sym))
class Plain; end
class Shifting; end # so many shapes that its variables go into a table
class Listing < Array; end
module Marked; end

def some(made, most)
  Array.new(DICE.rand(most + 1)) { DICE.rand(4).zero? ? DICE.rand(9) : made.last(40).sample(random: DICE) }
end

def with_variables(object, values, names = (0..20).to_a)
  values.zip(names) { |value, name| object.instance_variable_set("@v#{name}", value) }
  object
end

MAKERS = [
  ->(_) { "s" * DICE.rand(900) },
  ->(_) { ("shared" * 200)[DICE.rand(50)..] },
  ->(_) { "wide".encode("UTF-16LE") * DICE.rand(90) },
  ->(_) { "dynamic #{DICE.rand(10**6)}".to_sym },
  ->(_) { [2**(64 + DICE.rand(900)), DICE.rand * 1e300, Rational(1, 3**50), Complex(1e300, 2)] },
  ->(_) { /a{#{DICE.rand(9)}}(b)/.match("a" * 9 + "b") },
  ->(made) { some(made, 90) },
  ->(made) { (some(made, 9) * 20)[3..] },
  ->(made) { some(made, 30).each_with_index.to_h { |value, at| [at.even? ? "k#{at}" : :"k#{at}", value] } },
  ->(made) { some(made, 12).each_with_object({}.compare_by_identity) { |key, all| all[key] = key }.tap(&:shift) },
  ->(made) { Hash.new(made.last) },
  ->(made) { Set.new.compare_by_identity.merge(some(made, 20)) },
  ->(made) { Pair.new(*some(made, 2)) },
  ->(made) { with_variables(Wide.new(*some(made, 12)), some(made, 1)) },
  ->(made) { with_variables(Plain.new, some(made, 14)) },
  ->(made) { with_variables(Shifting.new, some(made, 5), (0..20).to_a.shuffle(random: DICE)) },
  ->(made) { with_variables(Listing.new(some(made, 5)), some(made, 3)) },
  ->(made) { with_variables(Plain.new, some(made, 2)).extend(Marked).tap(&:object_id) },
  ->(made) { with_variables(Class.new, some(made, 2)).tap { |klass| klass.const_set(:C, made.last) } },
  ->(made) { closure(some(made, 3)) },
  ->(made) { Queue.new.tap { |queue| some(made, 4).each { |value| queue << value } } },
  ->(_) { [Time.now, Mutex.new, ("a".."z"), RuntimeError.new("no")] },
].freeze

def closure(kept)
  inner = kept.first
  -> { [kept, inner] }
end

def grow(count)
  made = [Plain.new]
  count.times { made << MAKERS.sample(random: DICE).call(made) }
  made.select { DICE.rand(8).zero? }
end

def hold(on_stack)
  Thread.current[:local] = grow(700)
  fibers = Array.new(3) { |at| Fiber.new { kept = grow(30 << at); Fiber.yield; kept }.tap(&:resume) }
  Thread.stop
  [on_stack, fibers]
end

# On a thread that ends, so that no stack keeps a stale pointer.
Thread.new do
  CONSTANT = grow(9000)
  $global = grow(5000)
  Plain.instance_variable_set(:@of_class, grow(3000))
  nil
end.join
WAITER = Thread.new { hold(grow(1500)) }
Thread.pass until WAITER.stop?
GC.start
GC.disable
Thread.new { grow(2000) && nil }.join # garbage
puts "ready"
$stdout.flush
sleep
