#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/process.h"

namespace biopsy::test {

// The copy of tests/programs/NAME.cr that is compiled, and that frames name.
std::string crystal_source(const std::string& name);

// The executable that `crystal build FLAGS` makes of it. It is built once for each content of the
// source and shared by all checkouts; tests that run at the same time wait for one another.
std::string crystal_program(const std::string& name, const Words& flags = {});

// One way to build a program of tests/programs.
struct CrystalBuild {
  std::string version;   // "1.21", whose builds have execution contexts, all but "mt"
  std::string kind;      // default, release, debug, static, mt, musl, stripped or release-stripped
  std::string compiler;  // its path
  std::string source_name = "stuck";

  // The same way to build tests/programs/NAME.cr.
  CrystalBuild of(const std::string& name) const { return {version, kind, compiler, name}; }

  std::string name() const { return version + "-" + kind; }
  bool is_stripped() const { return kind.ends_with("stripped"); }

  // The executable, made on first use. All checkouts share it, under $XDG_CACHE_HOME/biopsy-tests.
  std::string program() const;

  // The same code with its symbols; program() itself unless that is stripped.
  std::string unstripped() const;

  // The copy of the source that was compiled, and that frames name.
  std::string source() const;
};

// Every kind on every installed version; a missing compiler is a skip(). Compiles nothing yet.
// BIOPSY_CRYSTAL_BUILDS="1.6-default 1.21-release" narrows it.
std::vector<CrystalBuild> crystal_builds();

// The one named "1.6-default", say. Nothing, after a skip(), without its compiler.
// From 1.14 on there are also the kinds "tracing" and "tracing-release", built with -Dtracing.
std::optional<CrystalBuild> crystal_build(const std::string& name);

}  // namespace biopsy::test
