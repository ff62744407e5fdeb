# Holds objects of many kinds of class, and prints what the compiler knows of each:
#   class ID SIZE NAME
#   global ADDRESS NAME
require "json"

class User
  getter name : String

  def initialize(@name, @age : Int32)
  end
end

struct Point
  def initialize(@x : Float64, @label : String)
  end
end

abstract class Shape
  abstract def area : Float64
end

class Circle < Shape
  def initialize(@radius : Float64)
  end

  def area : Float64
    @radius * @radius * 3
  end
end

class Square < Shape
  def initialize(@side : Float64, @corner : Point)
  end

  def area : Float64
    @side * @side
  end
end

module Shop
  class Order
    class Line
      def initialize(@count : Int32, @order : Order?)
      end
    end

    @lines = [] of Line
    @note : Int64 | String | Nil = nil
    @bytes = Bytes.new(8)
    @callback : Proc(Int32)? = nil

    def initialize(@user : User)
      @lines << Line.new(1, self)
    end
  end
end

class Cache(K, V)
  @entries = {} of K => V

  def put(key : K, value : V)
    @entries[key] = value
    self
  end
end

class Timeout < Exception
end

private class Hidden
  @seen = Set(Int64).new
end

class Logger
  @@values = [] of String

  def self.log(text)
    @@values << text
  end

  def self.address
    pointerof(@@values).address
  end
end

module Config
  ALL = {"user" => User.new("root", ARGV.size)}
end

HELD = [] of Void*

def hold(object)
  HELD << object.as(Void*)
end

# A class's name is spelled by a macro, and backwards, so that the executable gives none away.
macro describe(*types)
  {% for type in types %}
    puts "class #{{{type}}.crystal_instance_type_id} #{instance_sizeof({{type}})} " +
         {{type.stringify.chars.reduce("") { |text, char| "#{char.id}#{text.id}" }}}.reverse
  {% end %}
end

user = User.new("ann", ARGV.size)
hold user
hold Circle.new(1.0)
hold Square.new(2.0, Point.new(1.0, "a"))
hold Shop::Order.new(user)
hold Shop::Order::Line.new(2, nil)
hold Cache(String, User).new.put("a", user)
hold Cache(Int32, String).new.put(1, "a")
hold Timeout.new("late")
hold Hidden.new
hold [user]
hold ["a", "b"]
hold [1, 2]
hold [Circle.new(2.0), Square.new(1.0, Point.new(0.0, "b"))].tap(&.sum(&.area))
hold({"a" => user})
hold JSON.parse(%({"a": [1]})).as_h
hold Deque{user}
hold Channel(User).new
hold IO::Memory.new
hold Fiber.current
Logger.log(Config::ALL.size.to_s)

describe User, Circle, Square, Shop::Order, Shop::Order::Line, Cache(String, User),
  Cache(Int32, String), Timeout, Hidden, Array(User), Array(String), Array(Int32), Array(Shape),
  Hash(String, User), Hash(String, JSON::Any), Deque(User), Channel(User), IO::Memory, Fiber
puts "global #{Logger.address} Logger.@@values"
puts "global #{pointerof(Config::ALL).address} Config::ALL"
puts "ready"
STDOUT.flush
STDIN.gets
