# Forks three workers that keep 10,000 Jobs each. The last keeps 20 MB more, and has a deadlock;
# with the argument "leak" it also fills $log without end.
Job = Struct.new(:note)
$stdout.sync = true

def deadlock
  locks = [Mutex.new, Mutex.new]
  held = Queue.new
  go = Queue.new
  threads = [locks, locks.reverse].map do |first, second|
    Thread.new { first.synchronize { held << 1; go.pop; second.lock } }
  end
  2.times { held.pop }
  2.times { go << 1 }
  Thread.pass until go.empty? && threads.all?(&:stop?)
end

3.times do |number|
  fork do
    $jobs = Array.new(10_000) { |i| Job.new(%(se"cr\\et-) + "token-#{i}") }
    if number == 2
      $extra = "x" * 20_000_000
      deadlock
    end
    if number == 2 && ARGV.include?("leak")
      $log = []
      Thread.new { loop { $log.concat(Array.new(50) { "y" * 1000 }) && sleep(0.02) } }
    end
    puts "worker #{number == 2 ? Process.pid : 0}"
    $stdin.read
    exit!
  end
end
Process.waitall
