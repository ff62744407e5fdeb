# Splits its CPU time between two methods, and tells its own clocks for each line of input.
require "fiddle"
require "json"
require "zlib" if ARGV[0] == "without-gvl"
$stdout.sync = true
LIBC = Fiddle.dlopen(nil)
USLEEP = Fiddle::Function.new(LIBC["usleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT, need_gvl: true)
NOISE = Random.new(1).bytes(300_000)
SCENE = ARGV[0]
SPENT = [0.0, 0.0]

def clock(which = Process::CLOCK_THREAD_CPUTIME_ID)
  Process.clock_gettime(which, :float_millisecond)
end

def count_to(limit)
  number = 0
  number += 1 while number < limit
end

def first_half
  return count_to(300_000) unless SCENE == "reading-the-clock"

  # The kernel preempts a thread as it reads this clock.
  stop = clock + 2
  count_to(2000) while clock < stop
end

def second_half
  SCENE == "without-gvl" ? Zlib.deflate(NOISE) : count_to(600_000)
end

def blocking_query
  USLEEP.call(8000)
end

def timed(index)
  start = clock
  yield
  SPENT[index] += clock - start
end

if SCENE == "native-thread"
  # pthread_spin_lock() never returns from a lock that is taken.
  lock = Fiddle::Pointer.malloc(8).tap { |it| it[0, 8] = "\0" * 8 }
  create = Fiddle::Function.new(LIBC["pthread_create"], [Fiddle::TYPE_VOIDP] * 4, Fiddle::TYPE_INT)
  take = Fiddle::Function.new(LIBC["pthread_spin_trylock"], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_INT)
  take.call(lock)
  create.call(Fiddle::Pointer.malloc(8), nil, LIBC["pthread_spin_lock"], lock)
else
  Thread.new do
    loop do
      timed(0) { first_half }
      timed(1) { second_half }
      blocking_query if SCENE == "blocking"
    end
  end
end
puts "ready"
puts JSON.generate([clock(Process::CLOCK_PROCESS_CPUTIME_ID), *SPENT]) while $stdin.gets
