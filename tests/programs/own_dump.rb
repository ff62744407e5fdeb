# Has Ruby itself dump holder.rb, asleep, to the file ARGV[0].
require "objspace"

file = ARGV.shift
ARGV.replace(["asleep"])
Thread.new do
  sleep 0.01 until Thread.main.backtrace.first.include?("sleep")
  GC.disable
  File.open(file, "w") { |out| ObjectSpace.dump_all(output: out) }
  exit!(0)
end
load File.join(__dir__, "holder.rb")
