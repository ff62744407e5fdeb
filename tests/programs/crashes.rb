# The thread "worker" dies in the extension ARGV[0], which is crashes.c, in the way ARGV[1].
# With "wait", nothing happens.
require ARGV.fetch(0)
$stdout.sync = true

def resize(how)
  die(how) # the crash
end

def upload(how)
  through_c(how) do |given|
    Integer(given) rescue nil # after which Ruby runs this block from another C function
    resize(given)
  end
end

idle = Thread.new { Thread::Queue.new.pop }
idle.name = "idle"
Thread.pass until idle.stop?
if ARGV.fetch(1) == "wait"
  puts "ready"
  sleep # the wait
end
Thread.new do
  Thread.current.name = "worker"
  Thread.pass until Thread.main.stop?
  upload(ARGV[1])
end.join
