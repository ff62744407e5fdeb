# Calls the extension ARGV[0], which is native_work.c. Each line of input is the name of a method and
# a number, and is answered with what that gives.
require ARGV.fetch(0)
$stdout.sync = true

def create_call
  leak_buffer(32_768) # the leak
end

def scratch
  "x" * 20_000
end

def calls(count)
  count.times do |number|
    create_call
    scratch if number % 4 == 0
    sleep 0.0005
  end
end

def calls_in_a_fiber(count)
  Thread.new { Fiber.new { calls(count) }.resume }.value
end

def calls_for_ever(_)
  Thread.new { loop { create_call && sleep(0.005) } } && 0
end

# It is nearly always inside realloc.
def grows_for_ever(bytes)
  Thread.new { loop { grow_buffer(bytes) } } && 0
end

def fills_a_string(bytes)
  $log = String.new(capacity: bytes)
  Thread.new { loop { ($log << "x" * 20_000) && sleep(0.01) } } && 0
end

def garbage(count)
  GC.disable
  count.times { scratch }
end

def half_empty_pages(count)
  $kept = Thread.new { Array.new(count) { Object.new }.select.with_index { |_, at| at % 100 == 0 } }.value
  3.times { GC.start }
end

def ruby_work(_)
  Thread.new { loop { 200.times { scratch } && sleep(0.005) } }
  Thread.new { loop { Process.wait2(fork { scratch && exit!(0) })[1].success? ? sleep(0.05) : abort } }
  0
end

puts "ready"
$stdin.each_line do |line|
  name, number = line.split
  puts send(name, Integer(number))
end
