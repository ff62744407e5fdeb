# Allocates on command, in sizes that nothing else uses. Each command is answered by "done RESULT".

def descend(depth : Int32, count : Int32) : Nil
  return descend(depth - 1, count) if depth > 0
  count.times { GC.malloc_atomic(1234) }
end

class Bomb
  @@armed = true

  def finalize
    return unless @@armed
    @@armed = false
    raise "from a finalizer"
  end
end

# Some allocation runs the finalizers, so the exception passes through the allocator.
def catch_from_finalizer : String
  200_000.times do |i|
    Bomb.new if i < 20
    GC.malloc(5000)
  end
  "nothing"
rescue error
  error.message.to_s
end

module Work
  @@rounds = Atomic(Int64).new(0)

  def self.rounds
    @@rounds.get
  end

  # Uses all three allocators, and ends the process if any gives a wrong result.
  def self.forever
    loop do
      numbers = [] of Int32
      200.times { |i| numbers << i }
      words = numbers.map { |i| "w#{i}" }
      LibC._exit(9) unless words.sum(&.[1..].to_i) == 19_900
      @@rounds.add(1)
    end
  end
end

def obey(command : String, count : Int32)
  case command
  when "make"
    done = Channel(Nil).new
    spawn { descend(300, count); done.send(nil) }
    done.receive
  when "grow"
    count.times { GC.realloc(GC.realloc(Pointer(Void).null, 4321), 8765) }
  when "drop"
    count.times { GC.malloc_atomic(1230) }
  when "collect"
    GC.collect
  when "raise"
    catch_from_finalizer
  when "fork"
    child = LibC.fork
    if child == 0
      descend(0, count)
      LibC._exit(0)
    end
    LibC.waitpid(child, out status, 0)
    status
  when "exec"
    Process.exec(PROGRAM_NAME)
  when "work"
    count.times { Thread.new { Work.forever } }
  when "rounds"
    Work.rounds
  end
end

puts "ready"
STDOUT.flush
while line = gets
  words = line.split
  puts "done #{obey(words[0], words[1]?.try(&.to_i) || 0)}"
  STDOUT.flush
end
LibC._exit(0)
