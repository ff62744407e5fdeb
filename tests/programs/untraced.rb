# Knows nothing of biopsy. Evaluates each line of its input, and prints the result.
class Early; end
class Traced; end
class Late; end

$stdout.sync = true
EARLY = Array.new(300) { Early.new }

def work
  $traced = Array.new(5000) { Traced.new } # traced site
  nil
end

# The new objects take the slots of traced ones.
def replace_work
  $traced = nil
  2.times { GC.start }
  $late = Array.new(20_000) { Late.new }
  nil
end

def tracing?
  return false unless ObjectSpace.respond_to?(:allocation_sourceline)

  ObjectSpace.allocation_sourceline(Object.new) == __LINE__
end

def with_sites(objects)
  objects.count { |object| ObjectSpace.allocation_sourcefile(object) }
end

def busy
  $rounds = 0
  $busy = Thread.new do
    loop do
      numbers = Array.new(50) { |number| number.to_s }
      abort "wrong sum" unless numbers.sum(&:to_i) == 1225
      $rounds += 1
    end
  end
  nil
end

# Gives the pid of a child that lives as long as this process.
def fork_worker
  reader, $lifeline = IO.pipe
  fork do
    $lifeline.close
    reader.read
    exit!
  end
end

puts "ready"
while (line = $stdin.gets)
  puts "=> #{eval(line).inspect}"
end
