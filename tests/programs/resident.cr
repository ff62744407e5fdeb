# Has 32 MiB of live objects, 16 MiB from malloc, and 100 fibers that each used 128 KiB of stack.
KEPT = Array.new(512) { Bytes.new(65_000, 1_u8) }
BLOCKS = Array.new(1024) { LibC.malloc(16_384).as(UInt8*).tap(&.to_slice(16_384).fill(1_u8)) }

100.times do
  spawn do
    buffer = uninitialized UInt8[131_072]
    buffer.to_slice.fill(1_u8)
    sleep
  end
end
Fiber.yield
puts "ready #{KEPT.size + BLOCKS.size}"
STDOUT.flush
sleep
