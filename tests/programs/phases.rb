# Keeps a CPU busy in the method that its argument names, until a line tells it what to do next:
# "exec METHOD", "fork METHOD", "spawn METHOD", "daemon METHOD" or "exit STATUS".
require "rbconfig"

$stdout.sync = true

%w[first second third].each do |name|
  eval <<~RUBY, binding, __FILE__, __LINE__ + 1
    def #{name}_phase
      count = 0
      count += 1 while count < 100_000
    end
  RUBY
end

# It rests too, to leave the CPUs to the other tests.
def work(name)
  send("#{name}_phase")
  sleep 0.002
end

def work_until_orphaned(name, parent)
  work(name) while Process.ppid == parent
  exit!(0)
end

name = ARGV.fetch(0)
work_until_orphaned(name, Integer(ARGV[1])) if ARGV[1]
puts "ready #{Process.pid}"
loop do
  work(name) until IO.select([$stdin], nil, nil, 0)
  order, argument = ($stdin.gets || "exit 0").split
  parent = Process.pid
  case order
  when "exec" then exec(RbConfig.ruby, __FILE__, argument)
  when "fork" then puts "child #{fork { work_until_orphaned(argument, parent) }}"
  when "spawn" then puts "child #{spawn(RbConfig.ruby, __FILE__, argument, parent.to_s)}"
  when "daemon" then fork ? puts("parent") || sleep : name = argument
  when "exit" then exit(Integer(argument))
  end
end
