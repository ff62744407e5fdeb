# Works without needing more memory, on several threads that often fall asleep, and echoes its input.
3.times do
  spawn do
    loop do
      GC.malloc_atomic(16)
      sleep 30.milliseconds
    end
  end
end
Array.new(100_000) { |number| number.to_s }.clear
sleep 100.milliseconds
GC.collect
puts "ready"
STDOUT.flush
while line = gets
  puts line
  STDOUT.flush
end
LibC._exit(0)
