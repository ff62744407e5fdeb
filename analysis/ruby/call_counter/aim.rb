# Everything is in methods, since the program's top-level variables are in scope here. Modules are
# asked through Module's own methods, which the program may have overridden in them.
::Module.new do
  # Points a TracePoint at each method that the focus names, unless they are too few, and gives the
  # number of methods.
  def self.call(focus, *points)
    owner, separator, name = /\A(?:(.*)([#.]))?(.*)\z/m.match(focus).captures
    holders = ::ObjectSpace.each_object(::Module).to_a
    holders.select! { |each| "::#{ask(each, :name)}".b.end_with?("::#{owner}".b) } if owner
    holders.map! { |each| ask(each, :singleton_class) } if separator == "."
    bodies = holders.filter_map { |holder| body_in(holder, name.to_sym) }.uniq
    bodies.zip(points) { |body, point| point.enable(target: body) } if bodies.size <= points.size
    bodies.size
  end

  def self.body_in(holder, name)
    return unless ask(holder, :method_defined?, name, false) ||
                  ask(holder, :private_method_defined?, name, false)

    method = ask(holder, :instance_method, name)
    method = method.super_method while method && !holder.equal?(method.owner) # a prepended module's
    body = method&.original_name == name && ::RubyVM::InstructionSequence.of(method)
    body if body && !body.label.start_with?("block ")
  end

  def self.ask(receiver, question, *arguments)
    ::Module.instance_method(question).bind_call(receiver, *arguments)
  end
end
