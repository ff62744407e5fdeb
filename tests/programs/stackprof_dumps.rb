# Profiles itself with stackprof, writes the dumps into the folder ARGV[0], and prints what
# StackProf::Report says of each.
require "json"
require "stackprof"
require "stringio"

def churn = 2000.times { "x" * 100 }
def descend(depth) = depth.zero? ? churn : descend(depth - 1)
def naïve = 3.times { StackProf.sample }

def cpu_seconds = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID)

def work(seconds, collect)
  deadline = cpu_seconds + seconds
  3.times { naïve }
  descend(3)
  while cpu_seconds < deadline
    descend(3)
    GC.start if collect
  end
end

# While stackprof notes the collector's samples, its timer can overwrite them. Its stacks would then
# disagree with its own sums, so there is no collection where both are written.
def record(**options)
  options[:raw] ? GC.disable : GC.enable
  StackProf.start(metadata: { "note" => ["é".encode("ISO-8859-1"), 1.2, -70_000, 2**63] }, **options)
  work(%i[cpu wall].include?(options[:mode]) ? 0.06 : 0, !options[:raw])
  StackProf.stop
  StackProf.results
end

def copy(data) = Marshal.load(Marshal.dump(data))

def folded(data)
  $stdout = StringIO.new
  StackProf::Report.new(copy(data)).print_stackcollapse
  $stdout.string.lines(chomp: true).map { _1.rpartition(" ") }.map { { stack: _1[0], count: _1[2].to_i } }
ensure
  $stdout = STDOUT
end

dumps = {}
{ cpu: 1000, wall: 500, object: 50, custom: nil }.each do |mode, interval|
  dumps["#{mode}-raw"] = record(mode: mode, interval: interval, raw: true)
  dumps["#{mode}-graph"] = record(mode: mode, interval: interval)
end
dumps["flat"] = record(mode: :custom, aggregate: false)
dumps["merged"] = (StackProf::Report.new(record(mode: :custom)) + StackProf::Report.new(record(mode: :custom))).data

reports = dumps.map do |name, data|
  report = StackProf::Report.new(data)
  File.binwrite("#{ARGV[0]}/#{name}.dump", Marshal.dump(data))
  File.open("#{ARGV[0]}/#{name}.json", "w") { report.print_json(_1) }
  { name: name, mode: data[:mode], interval: data[:interval], samples: report.overall_samples,
    frames: report.frames.values, folded: data[:raw] ? folded(data) : [] }
end
puts JSON.generate(reports)
