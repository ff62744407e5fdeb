biopsy_layer(base LIBRARIES Threads::Threads PkgConfig::zlib PkgConfig::zstd PkgConfig::xxhash
                            PkgConfig::utf8proc)
# See base/budget/budget_hook.cpp. The standard library's templates have to bind to our own copies.
target_link_options(biopsy_base INTERFACE
                    LINKER:--wrap=_Znwm,--wrap=_Znam,--undefined=__wrap__Znwm,-Bsymbolic-functions)
biopsy_layer(arch USES base)
biopsy_layer(target USES arch LIBRARIES PkgConfig::elfutils PkgConfig::zlib ${UNWIND_LIBRARY}
                                        ${DISASSEMBLER_LIBRARY})

biopsy_layer(heap USES base LIBRARIES PkgConfig::xxhash)
biopsy_layer(fibers USES heap)
biopsy_layer(profile USES base LIBRARIES simdjson::simdjson)
biopsy_layer(frameworks USES fibers profile)
biopsy_layer(findings USES heap frameworks)

biopsy_layer(malloc USES target findings)
biopsy_layer(runtime USES malloc)
biopsy_layer(ruby USES runtime LIBRARIES PkgConfig::elfutils)
biopsy_embed(biopsy_ruby ruby/call_counter/aim.rb ruby/tracing/tracing.rb)
biopsy_agent(biopsy-exact-agent ruby/agents/call_counter start biopsy_ruby)
biopsy_agent(biopsy-job-agent ruby/agents/job run_job biopsy_ruby)
biopsy_agent(biopsy-lister-agent ruby/agents/lister list_heap biopsy_ruby)
add_executable(ruby-layout EXCLUDE_FROM_ALL ruby/vm/generator/main.cpp)
target_link_libraries(ruby-layout PRIVATE biopsy_ruby)
biopsy_layer(crystal USES runtime LIBRARIES PkgConfig::elfutils ${DISASSEMBLER_LIBRARY})
biopsy_layer(registry USES runtime HIDES ruby crystal)

biopsy_layer(workflows USES runtime)
biopsy_layer(report USES findings)
biopsy_embed(biopsy_report report/flames/flame_graph.js report/flames/flame_graph.css
             report/incident/incident_page.css)
biopsy_layer(commands USES workflows report LIBRARIES CLI11::CLI11)
biopsy_embed(biopsy_commands commands/help/json_keys.md)
target_compile_definitions(biopsy_commands PRIVATE BIOPSY_VERSION="${PROJECT_VERSION}")
