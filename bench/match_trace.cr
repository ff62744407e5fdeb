# What one would write without biopsy: match each line of a trace, and add up each fiber's time.
LINE = /^(\w+\.[\w:.]+) (\d+) thread=(0x[0-9a-f]+):.*? fiber=(0x[0-9a-f]+):(.*)$/

active = Hash(String, UInt64).new(0)
resumed = Hash(String, UInt64).new
File.each_line(ARGV[0]) do |line|
  next unless (match = LINE.match(line)) && match[1] == "sched.resume"
  time = match[2].to_u64
  thread = match[3]
  active[match[4]] += time - resumed.fetch(thread, time)
  resumed[thread] = time
end
active.to_a.sort_by!(&.[1]).reverse_each { |fiber, time| puts "#{fiber} #{time / 1e6}" }
