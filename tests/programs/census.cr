# Holds known numbers of ten types, among raw memory that is made to look like them.
# It prints "count N TYPE" for each, and what the collector says of its heap.

class Logger
  @@values = [] of String

  def self.log(value : String)
    @@values << value
  end
end

class User
  def initialize(@age : Int32, @name : String)
  end
end

class Point
  def initialize(@x : Int32, @y : Int32)
  end
end

class Order
  class Line
    def initialize(@order : Order, @price : Int64)
    end
  end

  getter lines = [] of Line

  def initialize(@user : User)
  end
end

class Wide
  @numbers = uninitialized Int64[100]
end

class Huge
  @users = uninitialized User?[1000]
end

class Pair(T)
  def initialize(@first : T, @second : T)
  end
end

class Sheet
  def initialize(@cells : Slice(Int32))
  end
end

class Secret
  def initialize(@text : String)
  end
end

module Kept
  class_getter users = {} of String => User
  class_getter points = Deque(Point).new
  class_getter orders = [] of Order
  class_getter others = [] of Wide | Huge | Pair(String) | Pair(Int16) | Sheet | IO::Memory
  class_getter numbers = [] of Array(Int32)
  class_getter queues = [] of Deque(Int32)
  class_getter slices = [] of Slice(Int32)
  class_getter tuples = [] of Array({Int32, String})
  class_getter procs = [] of -> Int32
  class_getter boxes = [] of Void*
  class_getter tails = [] of Bytes
end

def count(type, number, &)
  number.times { |i| yield i }
  STDOUT << "count " << number << ' ' << type.name << '\n'
end

def closure_over(number : Int32, text : String)
  ->{ number + text.size }
end

@[NoInline]
def make_objects
  (1..1000).each { |i| Logger.log("crystal" * i) }
  count(User, 1201) { |i| Kept.users["user #{i}"] = User.new(i, "name #{i}") }
  count(Point, 3002) { |i| Kept.points.unshift(Point.new(i, i)) }
  count(Order, 303) { |i| Kept.orders << Order.new(Kept.users["user #{i}"]) }
  count(Order::Line, 904) { |i| Kept.orders[i % 303].try { |o| o.lines << Order::Line.new(o, 5) } }
  count(Wide, 55) { Kept.others << Wide.new }
  count(Huge, 6) { Kept.others << Huge.new }
  count(Pair(String), 407) { |i| Kept.others << Pair.new(i.to_s, "second") }
  count(Pair(Int16), 508) { Kept.others << Pair.new(1_i16, 2_i16) }
  count(Box(Float64), 19) { Kept.boxes << Box.box(1.5) }
  count(Sheet, 110) do |i|
    Kept.others << Sheet.new(Slice[i < 10 ? Point.crystal_instance_type_id : -1, 1, 2])
  end
  Kept.orders.each { |order| order.lines.push(order.lines.shift) } # now it starts inside its buffer
  Kept.tails << ("only a slice holds " + "this" * 2).to_slice[5..]
end

# Each has the id, the size and the kind of memory of a real object.
@[NoInline]
def make_decoys
  point, user = Point.crystal_instance_type_id, User.crystal_instance_type_id
  40.times do
    Kept.numbers << [point, 1, 2]
    Kept.numbers << [1, 3, 0, 0x796f74] # the String "toy"
    Kept.queues << Deque(Int32).new(3, point)
    Kept.slices << Slice[point, 1, 2]
    Kept.tuples << [{user, "decoy"}]
    Kept.procs << closure_over(user, "decoy")
    Kept.others << IO::Memory.new(12).tap(&.write_bytes(point))
  end
end

# On a fiber of its own, so that no word is left on a stack that lives on.
def step(&block)
  done = Channel(Nil).new
  spawn { block.call; done.send(nil) }
  done.receive
end

ready = Channel(Nil).new
spawn(name: "worker 3") do
  secret = Secret.new("held by " + "a fiber")
  ready.send(nil)
  Channel(Nil).new.receive
  STDOUT << secret.object_id
end
ready.receive
step { make_objects }
step { make_decoys }
3.times { GC.collect }
stats = GC.stats
STDOUT << "heap_size " << stats.heap_size << "\nfree_bytes " << stats.free_bytes << "\nready\n"
STDOUT.flush
sleep
