# Runs canary.c, built as the library ARGV[0], on three threads. It answers each line of input with
# its complaints, once every thread has finished the work that it was doing. A line may name a
# library to load.
require "fiddle"

LIBRARY = Fiddle.dlopen(ARGV.fetch(0))
COMPLAINTS = []
LAPS = [0, 0, 0]

def work(thread, jobs)
  calls = jobs.merge(signal_mask: 0).map do |name, amount|
    [Fiddle::Function.new(LIBRARY[name.to_s], [Fiddle::TYPE_LONG], Fiddle::TYPE_VOIDP), amount]
  end
  loop do
    calls.each do |function, amount|
      complaint = function.call(amount).to_s
      COMPLAINTS << complaint unless complaint.empty?
    end
    LAPS[thread] += 1
  end
end

$stdout.sync = true
Thread.abort_on_exception = true
trap("CHLD") { COMPLAINTS << "SIGCHLD" }
Thread.new { work(1, timed_sleep: 5_000_000) }
Thread.new { work(2, blocking_read: 5_000_000) }
Thread.new do
  while (library = $stdin.gets&.chomp)
    require library unless library.empty?
    before = LAPS.dup
    sleep 0.001 until LAPS.zip(before).all? { |now, earlier| now > earlier }
    puts "complaints: #{COMPLAINTS.inspect}"
  end
end
work(0, checksum: 100_000, timed_sleep: 1_000_000, blocking_read: 1_000_000)
