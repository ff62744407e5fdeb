# Dumps a heap of known objects whose names and paths trip up JSON parsers.
# Arguments: the file, then "full" or "since" for that kind of dump.
require "objspace"

class Marker; end

ObjectSpace.trace_object_allocations_start
PATHS = ["plain.rb", "5\" disk\\new.rb", "a\", \"b.rb", "two\nlines.rb", "caf\u00e9\"}.rb", "end\\"].freeze
GC.start
generation = GC.count
$kept = PATHS.each_with_index.map do |path, index|
  Object.class_eval("def make#{index}; Array.new(100) { Marker.new }; end", path, 7)
  send("make#{index}")
end
Object.class_eval("def gr\u00f6\u00dfe; i = 0; all = []; all << Marker.new while (i += 1) <= 5000; all; end", "umlaut.rb", 7)
$kept << send("gr\u00f6\u00dfe")
$kept << Marker.new.tap { |marker| def marker.special; end }
$kept << ["say \"hi\", \"memsize\":1}\n\\", "\t\u0001"].join

options = { "full" => { full: true }, "since" => { since: generation } }.fetch(ARGV[1], {})
File.open(ARGV[0], "w") { |file| ObjectSpace.dump_all(output: file, **options) }
puts ObjectSpace.each_object(Marker).count
