# Allocates what each line of its input asks for, and then says "done".
class Logger
  @@values = [] of String

  def self.log(value : String)
    @@values << value # the growth
  end
end

class Parcel
  property next_one : Parcel?
  @padding = StaticArray(Int64, 10).new(0)
end

module Depot
  class_property kept : Parcel?
  class_property passing : Parcel?

  @[NoInline]
  def self.keep
    parcel = Parcel.new # the kept
    parcel.next_one = kept
    self.kept = parcel
  end

  @[NoInline]
  def self.drop
    self.passing = Parcel.new # the dropped
  end
end

def obey(word)
  case word
  when "log"
    (1..1000).each do |i|
      Logger.log("crystal" * i) # the strings
    end
  when "parcels"
    # Of one size, so that the kept take the addresses of the dropped.
    200_000.times do
      Depot.keep
      9.times { Depot.drop }
    end
  when "drip"
    spawn do
      loop do
        Depot.keep
        sleep 1.millisecond
      end
    end
  end
  puts "done"
end

ARGV.each { |word| obey(word) }
exit 7 unless ARGV.empty?
puts "ready"
while word = gets
  obey(word)
end
