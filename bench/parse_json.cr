# Parses JSON for ever. Each line of input is answered with the time and the documents parsed.
require "json"

DOCUMENT = (1..20).map { |i| {id: i, name: "user #{i}", tags: ["a", "b"], score: i / 3} }.to_json

parsed = 0_i64
spawn do
  while gets
    puts "#{Time.utc.to_unix_f} #{parsed}"
    STDOUT.flush
  end
  exit
end
loop do
  100.times { JSON.parse(DOCUMENT) }
  parsed += 100
  sleep 0.seconds
end
