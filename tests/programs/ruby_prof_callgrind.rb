# Has ruby-prof write a callgrind file into a folder, and prints its own figures for fib.
require "json"
require "ruby-prof"

def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)

profile = RubyProf::Profile.profile { 3.times { fib(15) } }
RubyProf::CallTreePrinter.new(profile).print(path: ARGV[0])
measured = profile.threads.first.methods.find { |method| method.method_name == :fib }
puts JSON.generate(self: measured.self_time, total: measured.total_time)
