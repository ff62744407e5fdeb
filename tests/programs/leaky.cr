# Has the one leak that ARGV[0] names, or none, beside a larger steady table and a cache that churns.
class Entry
  def initialize(@id : Int32, @text : String)
  end
end

class Logger
  @@values = [] of Entry

  def self.log(entry)
    @@values << entry
  end
end

module Store
  TABLE    = Array.new(20_000) { |id| Entry.new(id, "row #{id}") }
  CACHE    = {} of Int32 => Entry
  SESSIONS = {} of Int32 => Entry
end

def remember(id)
  Store::CACHE[id] = Entry.new(id, "x" * rand(100))
  Store::CACHE.shift if Store::CACHE.size > 300
end

def work(id)
  remember(id)
  case ARGV[0]
  when "class-variable" then Logger.log(Entry.new(id, "entry #{id}"))
  when "constant"       then Store::SESSIONS[id] = Entry.new(id, "session #{id}")
  when "fibers"         then spawn { Channel(Int32).new.receive }
  end
end

2000.times { |id| remember(-1 - id) }
10.times { |id| work(id) }
puts "ready #{Store::TABLE.size}"
STDOUT.flush
start = Time.monotonic
done = 0
loop do
  while done < (Time.monotonic - start).total_seconds * 50
    work(10 + (done += 1))
  end
  sleep 20.milliseconds
end
