# System calls as a C library makes them, with nothing to hide an EINTR. Each prints how it ended.
require "fiddle"
require "io/nonblock"
require "socket"

LIBC = Fiddle.dlopen(nil)
KEPT = []

def call_c(name, *arguments)
  types = arguments.map { |each| each.is_a?(Integer) ? Fiddle::TYPE_LONG : Fiddle::TYPE_VOIDP }
  Fiddle::Function.new(LIBC[name], types, Fiddle::TYPE_INT).call(*arguments)
end

def patient(socket, seconds)
  KEPT << socket
  socket.nonblock = false
  socket.setsockopt(:SOCKET, :RCVTIMEO, [seconds, 0].pack("qq"))
  socket.fileno
end

def connected
  UNIXSocket.pair.tap { |pair| KEPT << pair }.first
end

# Each prepares a call that takes so many seconds.
BLOCKING_CALLS = {
  "read" => ->(seconds) { ["read", patient(connected, seconds), +" ", 1] },
  "accept" => ->(seconds) { ["accept", patient(UNIXServer.new("\0#{$$}"), seconds), nil, nil] },
  "epoll_wait" => ->(seconds) { ["epoll_wait", call_c("epoll_create1", 0), " " * 16, 1, seconds * 1000] },
  "sigtimedwait" => ->(seconds) { ["sigtimedwait", [1 << 40].pack("Qx120"), nil, [seconds, 0].pack("qq")] },
  "poll" => ->(seconds) { ["poll", nil, 0, seconds * 1000] },
  "nanosleep" => ->(seconds) { ["nanosleep", [seconds, 0].pack("qq"), nil] }
}.freeze

def make_call(name, seconds)
  arguments = BLOCKING_CALLS.fetch(name).call(seconds)
  yield if block_given?
  began = Process.clock_gettime(Process::CLOCK_MONOTONIC)
  result = call_c(*arguments)
  took = Process.clock_gettime(Process::CLOCK_MONOTONIC) - began
  $stdout.syswrite "#{name} #{result < 0 && Fiddle.last_error == Errno::EINTR::Errno ? 'EINTR' : 'ended'} #{took}\n"
end

def block_in_c(names, seconds)
  names.map do |name|
    prepared = Queue.new
    thread = Thread.new { make_call(name, seconds) { prepared << true } }
    prepared.pop
    Thread.pass until thread.stop?
    thread
  end
end
