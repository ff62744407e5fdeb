# Forks three workers that keep 10,000 Jobs each. The last keeps 20 MB more, and has a deadlock.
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
    puts "worker #{number == 2 ? Process.pid : 0}"
    $stdin.read
    exit!
  end
end
Process.waitall
