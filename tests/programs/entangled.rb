# Runs code of its own whenever it is dumped, which is to say in the copy. With "reach" that code
# tries to be seen outside; with "spin" it never returns. Each line of input gets a report.
require "socket"

mode, folder = ARGV
$VERBOSE = nil
$stdout.sync = true
File.write("#{folder}/shared", "untouched")
File.write("#{folder}/precious", "precious")
shared_file = File.open("#{folder}/shared", "r+")
shared = IO::Buffer.map(shared_file)
near, far = UNIXSocket.pair
original = Process.pid
signals = 0
trap("USR2") { signals += 1 }
at_exit { File.write("#{folder}/at_exit", "") }

class Attempt; end
ATTEMPTS = []
attempts = [
  -> { shared.set_string("scribbled") },
  -> { near.syswrite("x") },
  -> { shared_file.syswrite("scribbled") },
  -> { File.write("#{folder}/new", "x") },
  -> { File.unlink("#{folder}/precious") },
  -> { Process.kill("USR2", original) },
]
TracePoint.new(:c_call) do |point|
  next unless point.method_id == :_dump_all
  nil while mode == "spin"
  attempts.each do |attempt|
    ATTEMPTS << Attempt.new
    attempt.call
  rescue StandardError
    next
  end
end.enable

puts "ready"
$stdin.each_line do
  puts "#{shared.get_string} #{signals} #{far.read_nonblock(1, exception: false)} #{ATTEMPTS.size}"
end
