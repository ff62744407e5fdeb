# Random nested values in VALUES, from the seed in ARGV[0]. Writes what `inspect` makes of each to
# the file ARGV[1], one a line, and waits with some values in its frames.
require "set"
Encoding.default_external = Encoding::UTF_8
RANDOM = Random.new(Integer(ARGV[0]))

Point = Struct.new(:x, :y)
Wide = Struct.new(*("a".."z").map(&:to_sym))
Pair = Data.define(:left, :right) if RUBY_VERSION >= "3.2"
class Plain; end
class Child < Plain; end
class Shapeless; end

def pick(*choices)
  choices.sample(random: RANDOM)
end

def some(most, &make)
  Array.new(pick(0, 1, 2, 3, RANDOM.rand(most + 1)), &make)
end

def text
  some(300) { pick(*"az Z09\"\\\#{$@\n\t\e\0\x7f\u00e9\u65e5\u2028\u0080\u{1f600}".chars) }.join
end

def string
  case RANDOM.rand(8)
  when 0 then RANDOM.bytes(RANDOM.rand(40))
  when 1 then RANDOM.bytes(RANDOM.rand(9)).tr("\xc2-\xf4".b, "\xff".b).force_encoding("UTF-8")
  when 2 then text.encode(pick("UTF-16LE", "UTF-16BE", "UTF-32LE"))
  when 3 then text.encode(pick("ISO-8859-1", "Windows-31J", "EUC-JP"), undef: :replace)
  when 4 then (text + "x" * 900)[3..]
  else text
  end
end

def number
  pick(RANDOM.rand(2**RANDOM.rand(1..200)), RANDOM.rand * 10.0**RANDOM.rand(-300..300),
       RANDOM.rand(1000) / 8.0, 10.0**RANDOM.rand(-6..18), 0.0, Float::INFINITY,
       Rational(RANDOM.rand(99), RANDOM.rand(1..2**70))) * pick(1, -1)
end

def time
  moment = Time.at(RANDOM.rand(-2**31..2**33), pick(0, 500_000_000, RANDOM.rand(10**9)), :nsec)
  pick(moment.dup.utc, moment.dup.localtime("+05:30"), moment.dup.localtime("-08:00"), moment)
end

def leaf
  case RANDOM.rand(9)
  when 0, 1 then number
  when 2, 3 then string
  when 4 then pick(:a, :b?, :c=, :+, :[]=, :@d, :$e, :"two words", :"9", :"", :é, "s#{RANDOM.rand(999)}".to_sym)
  when 5 then time
  when 6 then pick(1..9, 1...2**70, (1..), (..2.5), "a".."e", /a+\/b/mi, /\d/x)
  when 7 then pick(proc { 1 }, -> { 2 }, Plain, Comparable, Class.new, ArgumentError.new("no"))
  else pick(nil, true, false)
  end
end

def with_variables(object, names, depth)
  names.each { |name| object.instance_variable_set("@v#{name}", value(depth)) }
  object
end

def hash_with_holes(depth)
  hash = some(30) { [leaf, value(depth)] }.to_h
  hash.delete_if { RANDOM.rand(4) == 0 }
end

def value(depth)
  return leaf if (depth -= 1) < 0

  case RANDOM.rand(11)
  when 0, 1 then some(30) { value(depth) }.tap { |list| list.shift if RANDOM.rand(3) == 0 }
  when 2, 3 then hash_with_holes(depth)
  when 4 then pick(Point, Struct.new(:only), *(Pair if defined?(Pair))).then { |c| c.new(*c.members.map { value(depth) }) }
  when 5 then Wide.new(value(depth), leaf)
  when 6 then with_variables(pick(Plain, Child).new, 0...pick(0, 1, 3, 4, 12), depth).tap(&pick(:itself, :freeze, :object_id, :singleton_class))
  when 7 then with_variables(Shapeless.new, (0..9).to_a.sample(3, random: RANDOM), depth)
  when 8 then some(12) { leaf }.to_set
  else leaf
  end
end

def cycles
  list = [1]
  map = {}
  [list << list, map.merge!(own: map), Point.new(1).tap { |point| point.y = point },
   Plain.new.tap { |plain| plain.instance_variable_set(:@me, plain) }]
end

VALUES = Array.new(300) { value(3) } + cycles
VALUES.each(&:inspect) # a Time works out its offset
3.times { Array.new(20_000) { +"garbage" } }
if RUBY_VERSION >= "3.2"
  GC.verify_compaction_references(expand_heap: true, toward: :empty)
else
  GC.compact
end
GC.disable
File.binwrite(ARGV[1], VALUES.map { |each| "#{each.inspect}\n".b }.join)

module Prices
  TABLE = { "tea" => [3, 4], milk: Point.new(5, 6) }.freeze
  @cache = { 1 => "x" * 70_000 }
end

class Till
  @@opened = [:monday]

  def initialize
    @drawer = [7]
  end

  def count(coins, *rest, unit: "cent", &block)
    total = 12
    [1].each do |coin|
      inner = coin + 40
      Thread.current[:log] = ["kept"]
      sleep
    end
  end
end

$settings = { level: 3 }
seen = [:top]
BLOCK = ->(caught) { -> { caught } }.call([:caught]) # the block
till = Thread.new { Till.new.count([2, 5], :a) { 1 } }
till.name = "till"
Thread.pass until till.stop?
puts "ready"
$stdout.flush
sleep
