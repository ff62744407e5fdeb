biopsy_layer(base LIBRARIES Threads::Threads PkgConfig::zlib PkgConfig::zstd PkgConfig::xxhash)
# See base/budget_hook.cpp. The standard library's templates have to bind to our own copies.
target_link_options(biopsy_base INTERFACE
                    LINKER:--wrap=_Znwm,--wrap=_Znam,--undefined=__wrap__Znwm,-Bsymbolic-functions)
biopsy_layer(target USES base LIBRARIES PkgConfig::elfutils ${UNWIND_LIBRARY})

biopsy_layer(heap USES base LIBRARIES PkgConfig::xxhash)
biopsy_layer(fibers USES heap)
biopsy_layer(profile USES base LIBRARIES simdjson::simdjson)

biopsy_layer(ruby USES target heap fibers profile LIBRARIES PkgConfig::elfutils)
biopsy_embed(biopsy_ruby ruby/exact/aim.rb ruby/tracing/tracing.rb)
biopsy_agent(biopsy-exact-agent ruby/exact/x86_64 start biopsy_ruby)
biopsy_agent(biopsy-job-agent ruby/live/x86_64 run_job biopsy_ruby)
add_executable(ruby-layout EXCLUDE_FROM_ALL ruby/fibers/generator/main.cpp)
target_link_libraries(ruby-layout PRIVATE biopsy_ruby)
biopsy_layer(crystal USES target heap fibers profile
             LIBRARIES PkgConfig::elfutils ${DISASSEMBLER_LIBRARY})

biopsy_layer(report USES heap fibers profile)
biopsy_embed(biopsy_report report/flame_graph.js report/flame_graph.css report/incident_page.css)
biopsy_layer(commands USES report ruby crystal LIBRARIES CLI11::CLI11)
target_compile_definitions(biopsy_commands PRIVATE BIOPSY_VERSION="${PROJECT_VERSION}")
