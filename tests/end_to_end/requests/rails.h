#pragma once

#include "servers.h"

namespace biopsy::test {

struct Storefront : Served {
  Storefront(const std::string& ruby, int workers, int threads, const Words& variables = {})
      : puma(Words{"env", "UPSTREAM_PORT=" + shoppers.upstream} + variables +
             Words{ruby, source_path("tests/programs/storefront.rb"), folder.path(),
                   std::to_string(workers), std::to_string(threads)}) {}

  Words selection() const override { return {"-p", puma.pid_text(), "--children"}; }
  void get(const std::string& how, const std::string& path) { shoppers.get(how, port, path); }

  Scratch folder;
  Shoppers shoppers;
  Process puma;
  std::string port = puma.wait_for("ready ");
};

}  // namespace biopsy::test
