# Holds one count of Ruby's allocation tracing on biopsy's behalf. It stays in the target and may be
# evaluated twice. switch.cpp reads the globals and knows the numbers; raise its version with any
# change here.
module ::BiopsyTracing
  @codes = { off: 0, on: 1, time: 2, size: 3, compaction: 4, ractors: 5, no_watcher: 6,
             no_size: 7 }
  @lock ||= ::Thread::Mutex.new
  @wrappers ||= {}.compare_by_identity

  class << self
    # Under -w, a second definition warns unless the method is its own alias.
    [*instance_methods(false), *private_instance_methods(false)].each { |it| alias_method it, it }

    # A limit of 0 is none. Gives the code of :on, or of what stands in the way.
    def on(milliseconds, max_bytes)
      size = max_bytes > 0 ? resident_bytes : 0
      return @codes[:no_size] unless size

      exclusively do
        guard unless ours? # first, so that nothing slips in after the check
        if (obstacle = find_obstacle)
          unwrap unless ours?
          next @codes[obstacle]
        end
        follow_forks if milliseconds > 0 || max_bytes > 0
        $biopsy_tracing_deadline = milliseconds > 0 ? now + milliseconds : 0
        $biopsy_tracing_max_bytes = max_bytes
        @largest_size = size + max_bytes
        next abandon unless watch # before the start, or its stack would top the list of sites

        start
        @codes[:on]
      end
    end

    def off
      exclusively { ours? ? finish(:off) : clear_unless_tracing }
      $biopsy_tracing_state = @codes[:off]
    end

    private

    def ours?
      $biopsy_tracing_state == @codes[:on]
    end

    # Compaction loses or mixes up the sites before 3.4, and can crash.
    def fragile?
      (::RUBY_VERSION.split(".").map(&:to_i) <=> [3, 4]) < 0
    end

    def find_obstacle
      return :ractors if defined?(::Ractor) && ::Ractor.count > 1

      :compaction if fragile? && ::GC.respond_to?(:auto_compact) && ::GC.auto_compact
    end

    # A dead object's entry, left in the same slot, is from an earlier generation.
    def tracing?
      generation = ::GC.count
      (::ObjectSpace.allocation_generation(::Object.new) || -1) >= generation
    end

    def clear_unless_tracing
      ::ObjectSpace.trace_object_allocations_clear unless tracing?
    end

    def start
      return if ours? && tracing?

      clear_unless_tracing
      ::ObjectSpace.trace_object_allocations_start
      $biopsy_tracing_state = @codes[:on]
    end

    # Ruby counts starts and stops, so tracing that the program started goes on, with its sites.
    def finish(reason)
      ::ObjectSpace.trace_object_allocations_stop
      clear_unless_tracing
      $biopsy_tracing_state = @codes[reason]
      unwrap
      dismiss_watcher
    end

    def abandon
      ours? ? finish(:no_watcher) : unwrap
      @codes[:no_watcher]
    end

    def give_way(reason)
      exclusively { finish(reason) if ours? }
    end

    # The wrappers may run in a signal handler, where Mutex#lock raises. Looking at a file lets
    # other threads run; on 4.0, Thread.pass would end a sleep that we have interrupted.
    def exclusively
      return yield if @lock.owned?

      ::Thread.handle_interrupt(::Object => :never) do
        ::File.exist?("/".freeze) until @lock.try_lock
        begin
          yield
        ensure
          @lock.unlock
        end
      end
    end

    # Ends tracing just before the program does what Ruby cannot trace through.
    def guard
      wrap(::Ractor, :new) { |original| give_way(:ractors); original.call } if defined?(::Ractor)
      return unless fragile?

      [[::GC, :compact], [::GC, :verify_compaction_references], [::Process, :warmup]].each do |call|
        wrap(*call) { |original| give_way(:compaction); original.call }
      end
      wrap(::GC, :auto_compact=) { |original, on| give_way(:compaction) if on; original.call }
    end

    # No thread survives a fork, so the child needs a watcher of its own.
    def follow_forks
      rewatch = -> { exclusively { abandon if ours? && !watch } }
      wrap(::Process, :daemon) { |original| original.call.tap { rewatch.call } }
      if ::Process.respond_to?(:_fork)
        return wrap(::Process, :_fork) { |original| original.call.tap { |pid| rewatch.call if pid == 0 } }
      end

      [[::Process], [::Kernel], [::Kernel, ::Object]].each do |receiver, host|
        wrap(receiver, :fork, host) do |original, &body|
          next original.call { rewatch.call; body.call } if body

          original.call.tap { |pid| rewatch.call unless pid }
        end
      end
    end

    # Puts `around` in front of a method of `receiver`, or of the private one of `host`'s instances.
    def wrap(receiver, name, host = nil, &around)
      return unless receiver.respond_to?(name)

      owner = host || receiver.singleton_class
      wrapper = @wrappers[owner] ||= ::Module.new.tap { |it| owner.prepend(it) }
      return if wrapper.method_defined?(name) || wrapper.private_method_defined?(name)

      wrapper.define_method(name) do |*arguments, &block|
        around.call(->(&other) { super(*arguments, &(other || block)) }, *arguments, &block)
      end
      wrapper.__send__(:ruby2_keywords, name)
      wrapper.__send__(:private, name) if host
    end

    def unwrap
      @wrappers.each_value do |it|
        it.remove_method(*it.instance_methods(false), *it.private_instance_methods(false))
      end
    end

    # There is a thread only while there is a limit, since it hides deadlocks from Ruby.
    def watch
      dismiss_watcher
      return true if $biopsy_tracing_deadline == 0 && $biopsy_tracing_max_bytes == 0

      @watcher = ::Thread.new { keep_watch }
      @watcher.name = "biopsy tracing"
      # A program that joins every thread before it exits must not wait for this one.
      @watcher.define_singleton_method(:join) { |*| self }
      @watcher.define_singleton_method(:value) { nil }
      true
    rescue ::ThreadError
      false
    end

    # The watcher itself may be the thread that runs this, and then has to leave by its own steps.
    def dismiss_watcher
      watcher, @watcher = @watcher, nil
      watcher&.thread_variable_set(:biopsy_dismissed, true)
      watcher.kill if watcher && watcher != ::Thread.current
    end

    # However this thread ends, no tracing is left without its limit. It starts with interrupts
    # deferred, as `exclusively` has them.
    def keep_watch
      reason = ::Thread.handle_interrupt(::Object => :immediate) { await_limit }
    rescue ::Exception # with abort_on_exception it would reach the main thread
      nil
    ensure
      exclusively { finish(reason || :no_watcher) if ours? && @watcher == ::Thread.current }
    end

    def await_limit
      deadline, sized = $biopsy_tracing_deadline, $biopsy_tracing_max_bytes > 0
      until ::Thread.current.thread_variable_get(:biopsy_dismissed)
        left = deadline > 0 ? deadline - now : 60_000
        return :time if left <= 0
        return :size if sized && (resident_bytes || 0) >= @largest_size

        ::Kernel.sleep([left, sized ? 100 : 1000].min / 1000.0)
      end
    end

    def now
      ::Process.clock_gettime(::Process::CLOCK_MONOTONIC, :millisecond)
    end

    def resident_bytes
      ::File.binread("/proc/self/status")[/^VmRSS:\s*(\d+)/, 1]&.then { |it| it.to_i * 1024 }
    rescue ::SystemCallError
      nil
    end
  end

  @watcher ||= nil
end
0
